//! What History lists: each save, and each time that results were replaced with no edit to the plugin.

use jiff::Timestamp;

use crate::model::digest::Digest;
use crate::model::revision::{Remeasurement, Revision};
use crate::model::stats::Rate;

#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub revision: &'a Revision,
    /// How often the revision had been measured again by then; 0 for its save.
    pub round: usize,
}

/// Newest first.
pub fn moments(history: &[Revision]) -> Vec<Moment<'_>> {
    let mut moments = Vec::new();
    for revision in history.iter().rev() {
        moments.extend((0..=revision.remeasured.len()).rev().map(|round| Moment { revision, round }));
    }
    moments
}

impl<'a> Moment<'a> {
    pub fn id(self) -> (Digest, usize) {
        (self.revision.id, self.round)
    }

    /// `None` for a save.
    pub fn remeasurement(self) -> Option<&'a Remeasurement> {
        self.revision.remeasured.get(self.round.checked_sub(1)?)
    }

    pub fn at(self) -> Timestamp {
        self.remeasurement().map_or(self.revision.saved, |again| again.at)
    }

    /// Whether its figures are still the revision's.
    pub fn is_latest(self) -> bool {
        self.round == self.revision.remeasured.len()
    }

    pub fn score(self) -> Option<Rate> {
        self.revision.remeasured.get(self.round).map_or_else(|| self.revision.score(), |next| next.score)
    }

    pub fn triggers(self) -> Option<Rate> {
        self.revision.remeasured.get(self.round).map_or_else(|| self.revision.triggers(), |next| next.triggers)
    }
}
