//! A case's diagnosis, with the key that leads to its fix.

use super::action::{Action, Landmark};
use super::keymap::offer;
use super::widgets::text::{Line, Span, span};
use super::widgets::theme;
use crate::engine::{CauseKind, Diagnosis, Firing, Instead, Row};
use crate::model::arm::Arm;

/// The likeliest cause in words, and the key to press. `None` if there is no cause.
pub fn advise(diagnosis: &Diagnosis) -> Option<(Span, Line)> {
    let cause = diagnosis.likeliest()?;
    let (action, what) = match cause.kind {
        CauseKind::Lost => (Action::Run, "retry"),
        CauseKind::Stolen | CauseKind::NotChosen | CauseKind::FalseFire => (Action::Describe, "edit description"),
        CauseKind::Aborted => (Action::Jump(Landmark::Error), "see it"),
        CauseKind::ToolDenied => (Action::Settings, "allow it"),
        CauseKind::TurnCap | CauseKind::TimedOut | CauseKind::AddsNothing => (Action::Edit, "edit the case"),
        CauseKind::JudgeSplit | CauseKind::FailsGrader if diagnosis.causes.len() == 1 => (Action::Evidence, "see why"),
        _ => (Action::Causes, "causes and fixes"),
    };
    Some((span(&cause.message, theme::WARN), offer(action, what)))
}

/// The skill whose description bears most on this case, by id.
pub fn skill_at_issue(row: &Row) -> Option<String> {
    let firing = Firing::in_arm(row, &Arm::WITH).unwrap_or_default();
    for instead in firing.instead.into_keys() {
        if let Instead::ChoseSkill(skill) = instead
            && (row.should_fire.is_empty() || row.must_not_fire.contains(&skill))
        {
            return Some(skill);
        }
    }
    row.should_fire.iter().chain(&row.must_not_fire).next().cloned()
}

/// It does not load, or some run failed, misfired or does not count. An indicator counts here, although it is not
/// scored.
pub fn is_failing(row: &Row) -> bool {
    let mut cells = row.cells.iter().filter(|cell| cell.arm == Arm::WITH);
    row.case().is_none()
        || cells.any(|cell| cell.runs().any(|run| !run.grading && run.succeeded(cell.purpose) != Some(true)))
}
