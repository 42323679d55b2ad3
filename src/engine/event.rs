//! What the engine tells its readers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::row::Row;
use crate::model::allowance::Allowance;
use crate::model::digest::Digest;
use crate::model::identity::{Identity, SetupError};
use crate::model::revision::Revision;
use crate::model::run::{Loss, RunId};
use crate::model::settings::{Grants, Settings};
use crate::model::suite::{Finding, Suite};
use crate::model::text::counted;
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
    Status(Status),
    Saved(Save),
    /// Oldest first.
    History(Arc<[Revision]>),
    /// The question that holds up a batch, or `None` once it is answered or withdrawn.
    Question(Option<Question>),
    Notice(String),
    RestorePlanned(Digest, Arc<RestorePlan>),
    /// The last `Configure` could not be carried out, so these settings stay.
    Reverted(Box<Settings>),
    /// Nothing is left to run or judge; if that is early, why.
    Finished(Option<Halt>),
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Forecast {
    pub runs: usize,
    /// Judged graders to be asked about stored runs.
    pub judgements: usize,
    /// `None` while no cost is known.
    pub usd: Option<f64>,
    /// Stored runs that still hold, apart from the baseline's.
    pub kept: usize,
    pub kept_baseline: usize,
}

impl Forecast {
    /// Whether it would take any model call.
    pub fn has_work(&self) -> bool {
        self.runs + self.judgements > 0
    }
}

/// `24 runs, about $0.90; 24 baseline runs kept`.
impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = |parts: [(usize, &str); 2]| {
            let parts = parts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
            Some(parts.collect::<Vec<_>>().join(" and ")).filter(|text| !text.is_empty())
        };
        match (parts([(self.runs, "run"), (self.judgements, "judgement")]), self.usd) {
            (None, _) => f.write_str("nothing to run")?,
            (Some(work), Some(usd)) => write!(f, "{work}, about ${usd:.2}")?,
            (Some(work), None) => write!(f, "{work}, cost not known yet")?,
        }
        parts([(self.kept, "run"), (self.kept_baseline, "baseline run")])
            .map_or(Ok(()), |kept| write!(f, "; {kept} kept"))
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

/// What a save changed and what follows.
#[derive(Clone, Debug, PartialEq)]
pub struct Save {
    /// Such as `word-count description` or `casual-ask graders`.
    pub changes: Vec<String>,
    pub forecast: Forecast,
    /// Whether the forecast's runs were started.
    pub rerunning: bool,
}

impl fmt::Display for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.changes.as_slice() {
            [first, second, rest @ ..] if !rest.is_empty() => write!(f, "{first}, {second} and {} more", rest.len())?,
            few => f.write_str(&few.join(" and "))?,
        }
        write!(f, " changed: {}", self.forecast)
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

/// Why a batch ended with work left.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error("stopped")]
    Stopped,
    #[error("the budget has no room for another run")]
    Budget,
    #[error("{0} is not trusted; answer the question in a terminal, or pass --trust-plugin")]
    Untrusted(String),
    #[error("the login was refused ({0}); check the key, or run `claude auth login`")]
    Auth(String),
    /// The provider refuses the account.
    #[error("{0}")]
    Refused(String),
    #[error(
        "the plan's allowance is used up, and further runs are billed as extra usage; pass --allow-overage to go on"
    )]
    Overage,
    #[error("the plan's usage limit is reached{}", .0.map(resets).unwrap_or_default())]
    UsageLimit(Option<Timestamp>),
    /// The CLI is refused by its surroundings, or the plugin cannot be staged.
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Setup(SetupError),
}

impl Halt {
    /// For a loss that every further call would meet too.
    pub fn after(loss: &Loss) -> Option<Self> {
        match loss {
            Loss::Auth(why) => Some(Self::Auth(why.clone())),
            Loss::Refused(why) => Some(Self::Refused(why.clone())),
            Loss::Overage => Some(Self::Overage),
            Loss::UsageLimit { resets } => Some(Self::UsageLimit(*resets)),
            Loss::Blocked(why) => Some(Self::Unusable(why.clone())),
            Loss::Budget => Some(Self::Budget),
            Loss::Setup(_)
            | Loss::Api(_)
            | Loss::Throttled(_)
            | Loss::ModelChanged { .. }
            | Loss::Crash(_)
            | Loss::Interrupted => None,
        }
    }
}

fn resets(at: Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("; it resets %a %H:%M %Z").to_string()
}
