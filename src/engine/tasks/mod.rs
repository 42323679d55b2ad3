//! Runs and gradings as tokio tasks, which report back to the engine's loop.

mod grading;
mod run;

use std::io;
use std::sync::Arc;

use tokio::runtime;
use tokio::sync::mpsc::UnboundedSender;

pub use self::grading::{DueCheck, Grading};
pub use self::run::{FreshRun, RunStage, RunStart};
use super::archive::Archive;
use super::budget::{Budget, BudgetedModel};
use super::event::Event;
use super::project::Project;
use crate::agent::{Agent, ModelClient};
use crate::grade;
use crate::model::digest::Digest;
use crate::model::run::{Record, RunId};
use crate::model::verdict::Verdict;
use crate::workspace::Scratch;

pub enum TaskReport {
    Reached(RunId, RunStage),
    /// The provider asked a run to slow down.
    Refused(RunId),
    /// With whether it could be stored.
    Ended(FreshRun, io::Result<()>),
    Verdict(Arc<Record>, Digest, Arc<Verdict>),
    /// A grading ended. An error means that the run's files cannot be read.
    Graded(Arc<Record>, io::Result<()>),
}

/// What tasks need to run and grade.
#[derive(Clone)]
pub struct Tasks {
    pub runtime: runtime::Handle,
    pub agent: Arc<dyn Agent>,
    pub model: Arc<BudgetedModel>,
    pub budget: Budget,
    pub archive: Archive,
    pub scratch: Arc<Scratch>,
    pub report: Arc<dyn Fn(TaskReport) + Send + Sync>,
    /// A run's output goes straight to the reader, so that no token waits for the engine.
    pub events: UnboundedSender<Event>,
    pub streams_tokens: bool,
}

impl Tasks {
    pub fn start_run(&self, start: RunStart, project: Arc<Project>) {
        self.runtime.spawn(run::run(self.clone(), start, project));
    }

    pub fn start_grading(&self, grading: Grading) {
        self.runtime.spawn(grading::grade(self.clone(), grading));
    }

    /// Has judges start up while the agents wait for the model.
    pub fn expect_judges(&self, judge: &str, votes: usize) {
        if votes > 0 {
            let _in_runtime = self.runtime.enter();
            self.model.prewarm(&grade::judge_call(judge), votes);
        }
    }

    pub fn shut_down(&self) {
        self.runtime.block_on(self.model.shutdown());
    }
}
