//! What the engine tells its readers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::batch::BatchId;
use super::forecast::Forecast;
use super::results::Row;
use super::stop_reason::StopReason;
use crate::model::allowance::Allowance;
use crate::model::arm::Arm;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::identity::{Identity, SetupError};
use crate::model::revision::Revision;
use crate::model::run::RunId;
use crate::model::settings::Grants;
use crate::model::suite::{Finding, Suite};
use crate::model::text::some_of;
use crate::model::transcript::Output;
use crate::model::usage::Usage;
use crate::workspace::RestorePlan;

#[derive(Clone, Debug)]
pub enum Event {
    /// The suite as it now is, with a row for each of its entries and then for each prompt in the settings.
    Planned {
        suite: Arc<Suite>,
        rows: Vec<Arc<Row>>,
    },
    Row(usize, Arc<Row>),
    Findings(Arc<[Finding]>),
    /// The CLI that will run, or one message that says why none can and what to do.
    Identified(Result<Identity, SetupError>),
    /// From a run in flight. Once its slot has ended, `Archive` has the whole transcript.
    Output(RunId, Output),
    Status(Box<Status>),
    Saved(Save),
    /// Oldest first.
    History(Arc<[Revision]>),
    /// The question that holds up a batch, or `None` once it is answered or withdrawn.
    Question(Option<Question>),
    Notice(String),
    RestorePlanned(Digest, Arc<RestorePlan>),
    /// What has changed since the user last had results, in this process or another.
    OutdatedBy(Vec<Change>),
    /// A batch of the user's or of a save has begun, or is about to be refused.
    Started(BatchId),
    /// Such a batch has nothing left to run or judge; if that is early, why.
    Finished(BatchId, Option<StopReason>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub spent: Usage,
    pub budget_usd: Option<f64>,
    /// A subscription's, as a run last reported it.
    pub allowance: Option<Allowance>,
    /// What running the picked cases would still take.
    pub forecast: Forecast,
    /// Present while a batch is under way.
    pub progress: Option<Progress>,
    pub watching: Watching,
    /// The files are being read, so rows and findings may be about to change.
    pub is_loading: bool,
    /// Why each arm that has no cells cannot run.
    pub arm_faults: BTreeMap<Arm, String>,
    pub revision: Digest,
    /// The commit that each compared git ref names.
    pub commits: BTreeMap<String, String>,
    /// Those in the settings, and those that the user gave when asked.
    pub grants: Grants,
    /// Whether all code that would run was trusted when the files were last read.
    pub trusted: bool,
    /// The model that the latest run of the with-arm reported.
    pub model: Option<String>,
}

/// A batch's cells as they were when it ended, or for a preview as they are before it starts.
#[derive(Clone, Debug, Default)]
pub struct BatchResult {
    /// One for each of its cases and then each of its prompts, with only the batch's own cells.
    pub rows: Vec<Arc<Row>>,
    /// What is still to do.
    pub forecast: Forecast,
    /// Why it ended early, or could not start.
    pub stop_reason: Option<StopReason>,
}

impl BatchResult {
    pub fn into_result(mut self) -> Result<Self, StopReason> {
        self.stop_reason.take().map_or(Ok(self), Err)
    }
}

impl From<StopReason> for BatchResult {
    fn from(reason: StopReason) -> Self {
        Self { stop_reason: Some(reason), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub started: Timestamp,
    /// What the whole batch was expected to take when it started.
    pub expected: Forecast,
    pub ended: usize,
    pub running: usize,
    pub queued: usize,
    /// When it should be over, once some run's duration is known.
    pub due: Option<Timestamp>,
    /// How many runs may be in flight just now; rate limits and free memory lower it.
    pub concurrency: usize,
    /// What keeps the queued runs waiting.
    pub bottleneck: Option<Bottleneck>,
}

impl Progress {
    pub fn total(&self) -> usize {
        self.ended + self.running + self.queued
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bottleneck {
    /// `-j`, or the most that there can be.
    Setting,
    RealServers,
    /// The cautious number that a subscription starts with.
    Subscription,
    RateLimit,
    /// Every core is starting a CLI.
    Cores,
    Memory,
    Budget,
}

/// It reads well after "limited by".
impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Setting => "the concurrency setting",
            Self::RealServers => "real MCP servers",
            Self::Subscription => "a subscription's slow start",
            Self::RateLimit => "the provider's rate limit",
            Self::Cores => "cores",
            Self::Memory => "memory",
            Self::Budget => "the budget",
        })
    }
}

/// Whether a save starts paid reruns. It always reloads and regrades.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Watching {
    /// Not until the first batch.
    #[default]
    Waiting,
    Armed,
    Off,
    /// Not until the next batch, for this reason.
    Paused(String),
}

/// What a save or a setting changed and what follows.
#[derive(Clone, Debug, PartialEq)]
pub struct Save {
    pub changes: Vec<Change>,
    pub forecast: Forecast,
    /// Whether the forecast's runs were started.
    pub rerunning: bool,
}

impl fmt::Display for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changed: {}", some_of(&self.changes), self.forecast)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// May code from this folder or git ref run as the user? No ends the batch.
    Trust {
        subject: String,
        /// The hooks, scaffolds and servers that it holds; with `again`, those that changed.
        code: Vec<String>,
        /// It was trusted, but git moved to other code.
        again: bool,
    },
    /// These cases, by name, need a grant. After no, they run without it.
    Grant { grant: Grant, cases: Vec<String> },
    /// The batch would pass the budget. Yes raises it to `raise_to_usd`; no ends the batch.
    Budget { forecast: Forecast, left_usd: f64, raise_to_usd: f64 },
    /// No ends the batch.
    Confirm(Forecast),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Tools(Vec<String>),
    Scaffolds,
    /// The plugin's servers, by name, that have no mock.
    RealServers(Vec<String>),
}
