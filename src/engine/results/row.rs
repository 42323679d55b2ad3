//! One case's results. Scores are computed here and nowhere else.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::plugin::LoadedPlugins;
use crate::model::run::{Ending, Purpose, Record, RunId};
use crate::model::stats::{Delta, Rate, reaches};
use crate::model::suite::Entry;
use crate::model::usage::Usage;
use crate::model::verdict::{Outcome, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub entry: Arc<Entry>,
    /// A scored cell for each of the case's arms, and if it has trigger graders a probe cell for each arm that has
    /// a plugin. A case that does not load has none.
    pub cells: Vec<Cell>,
    /// The ids of the skills that its trigger graders want to fire.
    pub should_fire: Vec<String>,
    /// The ids of the skills that they forbid.
    pub must_not_fire: Vec<String>,
}

/// The runs of one case in one arm.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub arm: Arm,
    pub purpose: Purpose,
    pub loaded: LoadedPlugins,
    /// The one that its runs ask for; `None` is the default.
    pub model: Option<String>,
    /// One for each run that is wanted.
    pub slots: Vec<Slot>,
    /// While slots are open, the latest runs from before an edit outdated them.
    pub stale: Vec<Run>,
    /// The runs are a confirmation: a fresh batch of fixed size.
    pub confirms: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Missing,
    Queued,
    Running {
        id: RunId,
        since: Timestamp,
    },
    /// The agent has ended; verdicts may still be coming.
    Ended(Run),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub record: Arc<Record>,
    /// The graders that apply in this arm, in the case's order. Empty for a run that was lost or aborted.
    pub grades: Vec<Grade>,
    /// Some verdict is on its way.
    pub grading: bool,
    /// It was made before the last save or batch, and kept.
    pub reused: bool,
    /// Only skills of other plugins fired, so it is no correct probe even if a loose trigger grader passes.
    pub chose_rival: bool,
    /// A skill that the case wants was called, and did not load.
    pub call_failed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grade {
    /// An index into the case's graders.
    pub grader: usize,
    /// `None` for an indicator, which is shown but not scored.
    pub weight: Option<f64>,
    /// `None` until graded. A judge costs money, so its verdict may wait for the next batch.
    pub verdict: Option<Arc<Verdict>>,
}

impl Grade {
    pub fn outcome(&self) -> Option<Outcome> {
        self.verdict.as_ref().map(|verdict| verdict.outcome)
    }
}

impl Run {
    /// `None` if the run does not count: it was lost, or a scored grader has no verdict.
    pub fn score(&self) -> Option<f64> {
        match self.record.ending {
            Ending::Lost(_) => return None,
            Ending::Aborted(_) => return Some(0.0),
            _ => {}
        }
        let mut earned = 0.0;
        let mut possible = 0.0;
        for (grade, weight) in self.grades.iter().filter_map(|grade| Some((grade, grade.weight?))) {
            match grade.outcome()? {
                Outcome::Pass => earned += weight,
                Outcome::Fail => {}
                Outcome::Ungraded => return None,
            }
            possible += weight;
        }
        if possible > 0.0 { Some(earned / possible) } else { None }
    }

    pub fn passed(&self) -> bool {
        self.score().is_some_and(|score| reaches(score, 1.0))
    }

    /// For a run in a probe cell, whether the skills did as expected. `None` if the run gave no answer.
    pub fn fired_as_expected(&self) -> Option<bool> {
        if self.score().is_none() || !self.record.ending.settles_triggers() {
            return None;
        }
        Some(self.passed() && !self.chose_rival && !self.call_failed)
    }

    /// Whether it passed, or as a probe, whether the skills did as expected. `None` if it does not count.
    pub fn succeeded(&self, purpose: Purpose) -> Option<bool> {
        match purpose {
            Purpose::Score => self.score().map(|_| self.passed()),
            Purpose::Probe => self.fired_as_expected(),
        }
    }

    /// Why the run ended early or does not count.
    pub fn error(&self, case: &Case) -> Option<String> {
        let unjudged = |grade: &Grade| {
            let why = match &grade.verdict {
                _ if grade.weight.is_none() || self.grading => return None,
                Some(verdict) if verdict.outcome != Outcome::Ungraded => return None,
                Some(verdict) => &verdict.reason,
                None => "the judge was not asked",
            };
            Some(format!("{} is ungraded: {why}", case.graders[grade.grader].name))
        };
        self.grades.iter().find_map(unjudged).or_else(|| self.record.ending.error())
    }

    pub fn judge_usage(&self) -> Usage {
        self.grades.iter().filter_map(|grade| grade.verdict.as_ref()).map(|verdict| verdict.usage).sum()
    }

    /// The agent, its mocks and its judges.
    pub fn usage(&self) -> Usage {
        self.record.usage + self.judge_usage()
    }
}

impl Cell {
    pub fn runs(&self) -> impl Iterator<Item = &Run> + Clone {
        self.slots.iter().filter_map(|slot| if let Slot::Ended(run) = slot { Some(run) } else { None })
    }

    /// Nothing in it is queued, running or being graded.
    pub fn is_settled(&self) -> bool {
        self.slots.iter().all(|slot| matches!(slot, Slot::Missing | Slot::Ended(Run { grading: false, .. })))
    }

    /// The mean of the runs that count.
    pub fn score(&self) -> Option<Rate> {
        Rate::of(self.runs().filter_map(Run::score))
    }

    pub fn stale_score(&self) -> Option<Rate> {
        Rate::of(self.stale.iter().filter_map(Run::score))
    }

    pub fn pass_rate(&self) -> Option<Rate> {
        Rate::of(self.runs().filter(|run| run.score().is_some()).map(|run| f64::from(run.passed())))
    }

    pub fn usage(&self) -> Usage {
        self.runs().map(Run::usage).sum()
    }
}

impl Row {
    /// A row that has not been planned yet, or a case that does not load.
    pub fn empty(entry: Arc<Entry>) -> Self {
        Self { entry, cells: Vec::new(), should_fire: Vec::new(), must_not_fire: Vec::new() }
    }

    pub fn case(&self) -> Option<&Arc<Case>> {
        self.entry.case.as_ref()
    }

    pub fn cell(&self, arm: &Arm, purpose: Purpose) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.arm == *arm && cell.purpose == purpose)
    }

    pub fn scored(&self, arm: &Arm) -> Option<&Cell> {
        self.cell(arm, Purpose::Score)
    }

    pub fn score(&self, arm: &Arm) -> Option<Rate> {
        self.scored(arm)?.score()
    }

    /// Whether a Δ against this arm could come out only one way, and so says nothing.
    pub fn is_foregone(&self, against: &Arm) -> bool {
        *against == Arm::WITHOUT && self.case().is_some_and(|case| case.has_foregone_baseline())
    }

    /// The score without the plugin, if it is worth comparing with.
    pub fn baseline(&self) -> Option<Rate> {
        self.delta_basis(&Arm::WITHOUT)
    }

    /// The with-arm against another. `None` until both have a score, and for a foregone Δ.
    pub fn delta(&self, against: &Arm) -> Option<Delta> {
        Delta::between(self.score(&Arm::WITH), self.delta_basis(against))
    }

    fn delta_basis(&self, against: &Arm) -> Option<Rate> {
        if self.is_foregone(against) { None } else { self.score(against) }
    }
}
