//! A batch: all that is wanted of the engine at one time, as a value.

use std::collections::BTreeSet;

use crate::model::arm::Arm;
use crate::model::case::{CaseId, TriggerPrompt};
use crate::model::run::Purpose;
use crate::model::settings::Settings;

/// Runs in each arm of a confirmation. Fixed beforehand, because adding runs until a result looks clear gives about
/// one false finding in four.
pub const CONFIRMATION_RUNS: u32 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BatchId(pub(super) u64);

/// The default is the scored runs that the board still lacks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub cases: Subset<CaseId>,
    /// Probed besides `cases`. The board does not show them.
    pub prompts: Vec<TriggerPrompt>,
    /// `Only` may name arms that the board does not show. If one of them cannot be prepared, nothing runs.
    pub arms: Subset<Arm>,
    pub purpose: Purpose,
    /// Of each case in each arm. `None` for the number in the settings or the case.
    pub runs: Option<u32>,
    pub mode: Mode,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subset<T> {
    /// All that the board shows, but for these.
    AllBut(BTreeSet<T>),
    Only(BTreeSet<T>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Only the runs and verdicts that the store cannot give.
    #[default]
    Missing,
    Afresh,
    /// A fresh series of `CONFIRMATION_RUNS`, after a question that shows its cost.
    Confirm,
}

impl Batch {
    pub fn probes(cases: impl IntoIterator<Item = CaseId>, arms: impl IntoIterator<Item = Arm>) -> Self {
        Self { cases: Subset::only(cases), arms: Subset::only(arms), purpose: Purpose::Probe, ..Self::default() }
    }

    /// The arms that it names outright.
    pub(super) fn named_arms(&self) -> impl Iterator<Item = &Arm> {
        let named = if let Subset::Only(arms) = &self.arms { Some(arms) } else { None };
        named.into_iter().flatten()
    }

    /// Whether it names an arm that the board does not have with these settings.
    pub(super) fn needs_more_arms(&self, settings: &Settings) -> bool {
        self.named_arms().any(|arm| ![Arm::WITH, Arm::WITHOUT].contains(arm) && !settings.comparisons.contains(arm))
    }
}

impl<T: Ord> Subset<T> {
    pub fn only(items: impl IntoIterator<Item = T>) -> Self {
        Self::Only(items.into_iter().collect())
    }

    pub fn contains(&self, item: &T) -> bool {
        match self {
            Self::AllBut(left_out) => !left_out.contains(item),
            Self::Only(items) => items.contains(item),
        }
    }
}

impl<T> Default for Subset<T> {
    fn default() -> Self {
        Self::AllBut(BTreeSet::new())
    }
}
