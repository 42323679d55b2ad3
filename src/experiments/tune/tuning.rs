//! All that one tuning has learned so far.

use super::compare::{Candidate, DescriptionResults};
use super::plan::Plan;
use crate::engine::StopReason;
use crate::experiments::subject::Subject;

#[derive(Clone, Debug, PartialEq)]
pub struct Tuning {
    pub subject: Subject,
    /// Worked out again once the current description has shown what a probe costs.
    pub plan: Plan,
    pub stage: Stage,
    /// The current description on the working prompts.
    pub current: DescriptionResults,
    pub candidates: Vec<Candidate>,
    /// An index into `candidates`.
    pub winner: Option<usize>,
    pub held_out: Option<Comparison>,
    pub notes: Vec<String>,
}

/// The two descriptions on fresh runs of the held-out prompts.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub current: DescriptionResults,
    pub winner: DescriptionResults,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Nothing has been spent.
    Planned,
    Measuring,
    Proposing,
    Probing,
    Comparing,
    Ended(Outcome),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The winner is likely better on the held-out prompts.
    Better,
    NoBetter,
    /// The winner leads on the prompts that it was written for, and there were no others to try it on.
    NotHeldOut,
    /// The current description gets every working prompt right, so there is nothing to propose from.
    NothingToMend,
    /// Errors left a step without the answers that it needs.
    Inconclusive(String),
    Stopped(StopReason),
}

impl Tuning {
    pub fn outcome(&self) -> Option<&Outcome> {
        if let Stage::Ended(outcome) = &self.stage { Some(outcome) } else { None }
    }

    /// The description that is worth writing, if there is one.
    pub fn recommended(&self) -> Option<&str> {
        self.winner
            .filter(|_| self.outcome() == Some(&Outcome::Better))
            .map(|index| &*self.candidates[index].description)
    }
}
