//! What a reader can ask of the engine.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::batch::{Batch, BatchId, Mode, Subset};
use super::plan::CellId;
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Purpose, RunId};
use crate::model::settings::{Grants, Settings};
use crate::workspace::RestorePlan;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Files may have changed: load again, regrade, and if watching is armed, rerun what the author's saves outdated.
    Reload,
    Pick(Picks),
    /// Starts a batch, which ends with an `Event::Finished` of its own.
    Run(Batch),
    /// Adds votes to a judged verdict.
    AskJudgeAgain {
        case: CaseId,
        run: RunId,
        grader: String,
    },
    /// Answers the open question.
    Answer(bool),
    /// Stops every batch. Runs are interrupted, so that they report their cost.
    Stop,
    StopBatch(BatchId),
    /// Other runs, models, arms, prompts, grants or concurrency. Starts nothing.
    Configure(Box<Settings>),
    /// Withdraws the grants given in answers, now and earlier, but for these. It takes effect with the next `Configure`.
    ForgetGrants {
        except: Grants,
    },
    /// Sets the budget in dollars.
    Budget(f64),
    /// Whether saves start paid reruns.
    Watch(bool),
    /// Asks what restoring a revision would change. The answer is `Event::RestorePlanned`, or a notice of why it cannot.
    PlanRestore(Digest),
    /// The present revision is in the history, so this can be undone.
    Restore(Arc<RestorePlan>),
    /// An empty name removes it.
    NameRevision(Digest, String),
    /// A line for the user from beside the engine, such as the file watcher.
    Notify(String),
    /// Stops all runs, cleans up, and closes the event stream.
    Quit,
}

/// The cells that a save may rerun, and that the status forecasts. It holds what is left out, so that a new case or
/// arm is picked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picks {
    pub skipped_cases: BTreeSet<CaseId>,
    pub skipped_arms: BTreeSet<Arm>,
    pub purpose: Purpose,
    /// Its runs start first.
    pub focus: Option<CaseId>,
}

impl Picks {
    pub fn batch(&self, mode: Mode) -> Batch {
        Batch {
            cases: Subset::AllBut(self.skipped_cases.clone()),
            arms: Subset::AllBut(self.skipped_arms.clone()),
            purpose: self.purpose,
            mode,
            ..Batch::default()
        }
    }

    pub(super) fn has(&self, cell: &CellId) -> bool {
        cell.purpose == self.purpose
            && !self.skipped_arms.contains(&cell.arm)
            && !self.skipped_cases.contains(&cell.case)
    }
}
