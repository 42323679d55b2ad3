//! Which prompts are listed, which of them has the focus, and the totals over all of them.

use std::sync::Arc;

use crate::engine::{Firing, Row};
use crate::model::case::{CaseId, Origin};
use crate::model::diagnostic::Code;
use crate::model::run::Purpose;
use crate::tui::state::State;
use crate::tui::widgets::cursor::Cursor;
use crate::view::triggers::{RankedTheft, TriggerTotals};

#[derive(Clone, Default, PartialEq)]
pub struct PromptFilter {
    /// To be found in the prompt, or in the name of a skill that it is about.
    pub text: String,
    pub misfires_only: bool,
}

impl PromptFilter {
    fn admits(&self, row: &Row) -> bool {
        let Some(case) = row.case() else { return is_unsaved(row) };
        if case.trigger_graders().next().is_none() {
            return false;
        }
        if self.misfires_only && !misfires(row) {
            return false;
        }
        let wanted = self.text.to_lowercase();
        let mut texts = [&case.task.prompt].into_iter().chain(&row.should_fire).chain(&row.must_not_fire);
        wanted.is_empty() || texts.any(|text| text.to_lowercase().contains(&wanted))
    }
}

/// It was typed or loaded, and has no folder. If its skill is gone, it has no case either.
pub fn is_unsaved(row: &Row) -> bool {
    match row.case() {
        Some(case) => case.origin == Origin::Trigger,
        None => row.entry.problems.iter().any(|problem| problem.code == Code::UnknownSkill),
    }
}

/// In any arm.
fn misfires(row: &Row) -> bool {
    row.cells.iter().filter(|cell| cell.purpose == Purpose::Probe).any(|cell| {
        let firing = Firing::of(row, cell.runs());
        firing.correct < firing.runs + firing.errors
    })
}

/// There can be thousands of prompts, so only the rows that change are looked at again.
#[derive(Default)]
pub struct PromptList {
    pub filter: PromptFilter,
    pub cursor: Cursor,
    pub totals: TriggerTotals,
    pub thefts: Vec<RankedTheft>,
    /// Indices into the board's rows, in order.
    listed: Vec<usize>,
    /// What `listed` was made from.
    edition: Option<u64>,
    applied: PromptFilter,
}

impl PromptList {
    pub fn len(&self) -> usize {
        self.listed.len()
    }

    pub fn get(&self, index: usize) -> Option<&Arc<Row>> {
        self.totals.rows().get(*self.listed.get(index)?)
    }

    pub fn in_focus(&self) -> Option<&Arc<Row>> {
        self.get(self.cursor.index)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.listed.iter().map(|&index| &self.totals.rows()[index])
    }

    pub fn refresh(&mut self, state: &mut State) {
        let before = self.in_focus().map(|row| row.entry.id.clone());
        if self.edition != Some(state.edition) {
            self.edition = Some(state.edition);
            self.follow_board(&state.board.rows);
        }
        let has_arrived = |id: &mut CaseId| state.board.rows().any(|row| row.entry.id == *id);
        let awaited = state.new_case.take_if(has_arrived);
        if awaited.is_some() {
            self.filter = PromptFilter::default();
        }
        if self.filter != self.applied {
            self.applied = self.filter.clone();
            let rows = self.totals.rows();
            self.listed = (0..rows.len()).filter(|&index| self.filter.admits(&rows[index])).collect();
        }
        let wanted = [awaited, state.picks.focus.clone(), before];
        let found = wanted.iter().flatten().find_map(|id| self.position(id));
        self.cursor.select(found.unwrap_or(self.cursor.index), self.len());
    }

    fn follow_board(&mut self, rows: &[Arc<Row>]) {
        let had_rows = self.totals.rows().len();
        let changed = self.totals.update(rows);
        if !changed.is_empty() || had_rows != rows.len() {
            self.thefts = self.totals.thefts();
        }
        self.listed.truncate(self.listed.partition_point(|&index| index < rows.len()));
        for index in changed {
            match (self.listed.binary_search(&index), self.applied.admits(&rows[index])) {
                (Err(at), true) => self.listed.insert(at, index),
                (Ok(at), false) => {
                    self.listed.remove(at);
                }
                _ => {}
            }
        }
    }

    fn position(&self, id: &CaseId) -> Option<usize> {
        if self.in_focus().is_some_and(|row| row.entry.id == *id) {
            return Some(self.cursor.index);
        }
        self.rows().position(|row| row.entry.id == *id)
    }
}
