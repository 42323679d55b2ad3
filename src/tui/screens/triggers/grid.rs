//! Prompts against skills: how often each fired, and what Claude did instead.

use std::collections::BTreeSet;
use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::Triggers;
use crate::engine::{Firing, Row};
use crate::model::arm::Arm;
use crate::model::case::Origin;
use crate::model::run::Purpose;
use crate::model::text::{counted, one_line};
use crate::tui::action::{Action, Pane};
use crate::tui::attempt::{marks, outdated, tick};
use crate::tui::captions;
use crate::tui::keymap::offer;
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::figures::pick;
use crate::tui::widgets::text::{Line, blank, dim, join, left, line, plain, span, spread, titled};
use crate::tui::widgets::theme;

const PROMPT_WIDTH: usize = 30;
const RUNS_WIDTH: usize = 7;
const ARM_WIDTH: usize = 13;
const SKILL_WIDTH: usize = 15;

/// The arms that have probes, the with-arm first.
pub fn arms(rows: &[Arc<Row>]) -> Vec<Arm> {
    let probed = rows.iter().flat_map(|row| &row.cells).filter(|cell| cell.purpose == Purpose::Probe);
    probed.map(|cell| &cell.arm).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

impl Triggers {
    /// With its frame, its heading and the line about the prompt in focus.
    pub(super) fn grid_height(&self) -> u16 {
        cells(self.rows.len().max(2) + 5)
    }

    pub(super) fn draw_grid(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let filter = span(if self.misfires_only { " misfiring" } else { "" }, theme::WARN);
        let title = titled("Prompts", self.rows.len()) + filter;
        let inner = canvas.pane(Pane::Prompts, area, title, dim("should it fire, and how often it did"));
        canvas.footnote(area, captions::identity(state));
        if self.rows.is_empty() {
            let advice = match self.misfires_only {
                true => [dim("No prompt misfires.").into(), offer(Action::Back, "lists them all")],
                false => [
                    dim("No case has a tool_used grader on Skill.").into(),
                    offer(Action::New, "tries a prompt at once"),
                ],
            };
            return canvas.paragraphs(inner, advice);
        }
        let arms = arms(&self.rows);
        let arm_width = |arm: &Arm| if *arm == Arm::With { RUNS_WIDTH } else { ARM_WIDTH };
        let room = usize::from(inner.width).saturating_sub(4 + arms.iter().map(arm_width).sum::<usize>());
        let fitting = (room.saturating_sub(PROMPT_WIDTH) / SKILL_WIDTH).max(1);
        let skills: Vec<_> =
            state.board.suite.skills().enumerate().skip(self.skill / fitting * fitting).take(fitting).collect();
        let prompt_width = room.saturating_sub(skills.len() * SKILL_WIDTH);

        let [heading, list, verdict] =
            inner.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(2)]));
        let arm_names = arms.iter().map(|arm| {
            let name = if arms.len() == 1 { "runs".to_owned() } else { arm.to_string() };
            left(dim(format!(" {name}")), arm_width(arm))
        });
        let skill_names = skills.iter().map(|&(index, skill)| {
            let style = if index == self.skill { theme::SKILL.underlined() } else { theme::DIM };
            left(line([blank(1), span(skill.short_id(), style)]), SKILL_WIDTH)
        });
        canvas.lines(heading, [join([blank(3 + prompt_width).into()].into_iter().chain(arm_names).chain(skill_names))]);
        canvas.list(list, &mut self.cursor, self.rows.len(), canvas.is_focused(Pane::Prompts), |index, style| {
            let row = &self.rows[index];
            let is_typed = row.case().is_some_and(|case| case.origin == Origin::Trigger);
            let prompt = span(one_line(row.case().map_or("", |case| &case.task.prompt), prompt_width), style);
            let prompt = spread(prompt, span(if is_typed { "unsaved" } else { "" }, theme::WARN), prompt_width);
            let runs = arms.iter().map(|arm| {
                let marks = row.cell(arm, Purpose::Probe).map(|cell| marks(cell, RUNS_WIDTH - 1, state.now));
                left(join([blank(1).into(), marks.unwrap_or_default()]), arm_width(arm))
            });
            let firing = latest_firing(row);
            let counts = skills.iter().map(|(_, skill)| left(count(row, &skill.id, &firing), SKILL_WIDTH));
            let picked = usize::from(!state.picks.skipped_cases.contains(&row.entry.id));
            join([pick(picked, 1).into(), prompt].into_iter().chain(runs).chain(counts))
        });
        for (from_end, &(index, _)) in skills.iter().rev().enumerate() {
            let x = inner.right().saturating_sub(1 + ((from_end + 1) * SKILL_WIDTH) as u16);
            canvas.spot(Rect { x, width: SKILL_WIDTH as u16, ..inner }, Action::Column(index));
        }
        let verdict = verdict.inner(Margin::new(1, 0));
        canvas.lines(
            verdict,
            [Line::default()].into_iter().chain(self.row().map(|row| account(row, verdict.width.into()))),
        );
    }
}

/// The with-arm's firing, and whether that comes from runs that an edit outdated.
fn latest_firing(row: &Row) -> (Firing, bool) {
    match row.cell(&Arm::With, Purpose::Probe) {
        Some(cell) if cell.runs().next().is_none() => (Firing::of(row, &cell.stale), true),
        _ => (Firing::in_arm(row, &Arm::With).unwrap_or_default(), false),
    }
}

/// `yes 2/3 ✗`: whether the skill should fire, how often it did, and whether that is right.
fn count(row: &Row, skill: &String, (firing, is_stale): &(Firing, bool)) -> Line {
    let fired = firing.fired.get(skill).copied().unwrap_or_default();
    let (wish, is_right) = match (row.should_fire.contains(skill), row.must_not_fire.contains(skill)) {
        (true, _) => (" yes ", Some(fired == firing.runs)),
        (_, true) => (" no  ", Some(fired == 0)),
        _ if fired == 0 => return dim("      ·").into(),
        _ => ("     ", None),
    };
    let mark = is_right.map_or_else(|| span("★", theme::WARN), |is_right| tick(Some(is_right)));
    let figure = span(format!("{fired}/{} {}", firing.runs, mark.content), mark.style);
    line([
        dim(wish),
        if firing.runs == 0 {
            dim(" –")
        } else if *is_stale {
            outdated(figure)
        } else {
            figure
        },
    ])
}

/// The prompt's result in words, and the key that comes next.
fn account(row: &Row, width: usize) -> Line {
    let firing = Firing::in_arm(row, &Arm::With).unwrap_or_default();
    let instead: Vec<_> = firing.instead.iter().map(|(instead, times)| format!("{instead} ×{times}")).collect();
    let errors =
        (firing.errors > 0).then(|| span(format!("{} not counted; ", counted(firing.errors, "error")), theme::WARN));
    let result = match firing.rate() {
        Some(rate) => {
            let right = format!("right in {}/{}", firing.correct, firing.runs);
            let instead = (!instead.is_empty()).then(|| span(format!("; Claude {}", instead.join(", ")), theme::WARN));
            line([plain(right), dim(format!(" ({})", rate.interval()))].into_iter().chain(instead))
        }
        None => dim("no answer yet").into(),
    };
    let key = match row.case().map(|case| case.origin) {
        _ if firing.runs == 0 => offer(Action::Run, "probe"),
        Some(Origin::Trigger) => offer(Action::Keep, "save as a case"),
        _ if !instead.is_empty() => offer(Action::Describe, "edit"),
        _ => Line::default(),
    };
    spread(line(errors.into_iter().chain(result)), key, width)
}
