//! The demo's hints. Which one shows follows from the results, so the user may stray and come back.

use super::action::{Action, Tab};
use super::context::Context;
use super::keymap::offer;
use super::widgets::text::{Line, bold, join, plain, span};
use super::widgets::theme;
use crate::engine::{Diagnosis, Firing, Row};
use crate::model::arm::Arm;

#[derive(Clone, Debug)]
pub struct Tour {
    /// A sentence that fixes the example's miss when it is added to the description.
    pub words: String,
}

impl Tour {
    pub(super) fn hint(&self, cx: &Context) -> Line {
        let board = &cx.board;
        let says = |text: &str| Line::from(plain(text));
        let has_run = |row: &Row| Firing::in_arm(row, &Arm::With).is_some_and(|firing| firing.runs > 0);
        let misses =
            |row: &&Row| matches!(Diagnosis::of(row), Some(Diagnosis::NotFiring { .. } | Diagnosis::Stolen { .. }));
        let in_focus = board.rows().filter(|row| Some(&row.entry.id) == cx.picks.focus.as_ref()).find(misses);
        let hint = match in_focus.or_else(|| board.rows().find(misses)) {
            _ if board.status.progress.is_some() => says("The runs stream in. ↑ and ↓ choose a case, ← and → a run."),
            _ if !board.rows().any(has_run) => offer(Action::Run, "runs the cases, with the plugin and without."),
            Some(miss) => {
                let opening =
                    if in_focus.is_some() { " misses its skill. " } else { " misses its skill. Move to it; " };
                let edit = offer(Action::Describe, "edits the description. Add: ");
                join([bold(&miss.entry.name).into(), says(opening), edit, bold(&self.words).into()])
            }
            None if cx.focus.tab() == Tab::History => {
                says("That is the loop. Now try `skilldelta` in a plugin of your own.")
            }
            None => join([
                says("The skill fires now. "),
                offer(Action::Show(Tab::History), "shows the edit and what it fixed."),
            ]),
        };
        join([span("Demo: ", theme::WARN.bold()).into(), hint])
    }
}
