//! What a reader can ask of the engine.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::Purpose;
use crate::model::settings::{Grants, Settings};
use crate::workspace::RestorePlan;

/// Runs in each arm of a confirmation. Fixed beforehand, because adding runs until a result looks clear gives about
/// one false finding in four.
pub const CONFIRMATION_RUNS: u32 = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Files may have changed: load again, regrade, and if watching is armed, rerun what the change outdated.
    Reload,
    Pick(Picks),
    /// Start a batch. It ends with one `Event::Finished`, shared with any batch that it overlaps.
    Run(Batch),
    /// Answers the open question.
    Answer(bool),
    /// Interrupts all runs, so that they report their cost.
    Stop,
    /// Other runs, models, arms, prompts, grants or concurrency. Starts nothing by itself.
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
    Restore(Arc<RestorePlan>),
    /// A line for the user from beside the engine, such as the file watcher.
    Notify(String),
    /// Stops all runs, cleans up, and closes the event stream.
    Quit,
}

/// Stored as what is left out, so that a new case or arm is picked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picks {
    pub skipped_cases: BTreeSet<CaseId>,
    pub skipped_arms: BTreeSet<Arm>,
    /// Its runs start first.
    pub focus: Option<CaseId>,
    /// What a save reruns, and what the forecast is for.
    pub purpose: Purpose,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    /// `None` for the picked cases. The arms are always the picked ones.
    pub cases: Option<Vec<CaseId>>,
    pub purpose: Purpose,
    pub mode: Mode,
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
