//! The picks and the layout, kept for the next time that this plugin is opened.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::App;
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::tui::action::{Tab, View};
use crate::tui::screens::cases::{Arrangement, Cases};
use crate::tui::state::State;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    skipped_cases: BTreeSet<CaseId>,
    /// Of with and without. Other arms last only as long as the explorer.
    skipped_arms: BTreeSet<Arm>,
    focus: Option<CaseId>,
    tab: Tab,
    view: View,
    arrangement: Arrangement,
}

impl Memory {
    pub(super) fn restore(self, state: &mut State) -> Cases {
        (state.picks.skipped_cases, state.picks.skipped_arms) = (self.skipped_cases, self.skipped_arms);
        (state.focus, state.view) = (self.tab.panes()[0], self.view);
        state.picks.focus = self.focus;
        Cases::new(self.arrangement)
    }
}

impl App {
    pub fn memory(&self) -> Memory {
        let picks = &self.state.picks;
        Memory {
            skipped_cases: picks.skipped_cases.clone(),
            skipped_arms: picks
                .skipped_arms
                .iter()
                .filter(|arm| matches!(arm, Arm::With | Arm::Without))
                .cloned()
                .collect(),
            focus: picks.focus.clone(),
            tab: self.state.focus.tab(),
            view: self.state.view,
            arrangement: self.screens.cases.outline.arrangement.clone(),
        }
    }
}
