//! A case's diagnosis, with the key that leads to its fix.

use super::action::{Action, Landmark};
use super::keymap::offer;
use super::widgets::text::{Line, Span, span};
use super::widgets::theme;
use crate::engine::{Diagnosis, Row};

/// The diagnosis in words, and the key to press.
pub fn advise(diagnosis: &Diagnosis) -> (Span, Line) {
    let (action, what) = match diagnosis {
        Diagnosis::Passes => return (span(format!("✓ {diagnosis}"), theme::GOOD), Line::default()),
        Diagnosis::Lost { .. } => (Action::Run, "retry"),
        Diagnosis::Stolen { .. } | Diagnosis::NotFiring { .. } | Diagnosis::FalseFire { .. } => {
            (Action::Describe, "describe")
        }
        Diagnosis::Aborted { .. } => (Action::Jump(Landmark::Error), "see it"),
        Diagnosis::ToolDenied { .. } => (Action::Settings, "grant it"),
        Diagnosis::TurnCap { .. } | Diagnosis::TimedOut { .. } | Diagnosis::AddsNothing => (Action::Edit, "edit"),
        Diagnosis::JudgeSplit { .. } | Diagnosis::FailsGrader { .. } => (Action::Evidence, "evidence"),
    };
    (span(diagnosis.to_string(), theme::WARN), offer(action, what))
}

/// The skill whose description bears most on this case, by id.
pub fn skill_at_issue(row: &Row) -> Option<String> {
    match Diagnosis::of(row) {
        Some(Diagnosis::FalseFire { skill, .. }) => Some(skill),
        _ => row.should_fire.iter().chain(&row.must_not_fire).next().cloned(),
    }
}

/// It does not load, or some run failed or misfired. An indicator counts here, although it is not scored.
pub fn is_failing(row: &Row) -> bool {
    row.case().is_none() || !matches!(Diagnosis::of(row), None | Some(Diagnosis::Passes | Diagnosis::AddsNothing))
}
