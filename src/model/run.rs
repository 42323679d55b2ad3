//! What is known about a finished run without opening its transcript.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::arm::Arm;
use super::case::CaseId;
use super::digest::Digest;
use super::evidence::{EvidencePart, is_env_file};
use super::grader::Check;
use super::mock::Abort;
use super::usage::Usage;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub Digest);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Runs to its end and meets every grader.
    #[default]
    Score,
    /// Only finds out which skills fire, and stops as soon as that is decided.
    Probe,
}

/// Runs that are shown and averaged together. Running afresh starts a new series; filling a gap joins the old one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Series {
    pub started: Timestamp,
    /// A confirmation's size, fixed before its first run.
    pub size: Option<u32>,
}

/// All that was known, before a run started, to be able to shape it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunKey {
    /// Everything but the skills' bodies.
    pub base: Digest,
    /// Each skill's body and files, by skill id. They matter only to cases that can reach the skill.
    pub bodies: Arc<BTreeMap<String, Digest>>,
    /// The model that was asked for. It is in `base` too; estimates need it apart.
    pub model: Option<String>,
    /// The model and its tools, which start every request. They are in `base` too; the prompt cache needs them apart.
    #[serde(default)]
    pub request_start: Digest,
    /// For a probe, the trigger graders that decide when it stops.
    pub stop_rule: Option<Digest>,
    /// The run also serves any case that is made from its prompt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_typed_prompt: bool,
    /// Files that its programs could read were no longer those in `base`, so it is never reused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub saw_changing_files: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: RunId,
    pub case: CaseId,
    pub arm: Arm,
    pub key: RunKey,
    pub series: Series,
    pub revision: Digest,
    pub started: Timestamp,
    pub seconds: f64,
    pub ending: Ending,
    /// The agent and its mocks. Judges are charged to their verdicts.
    pub usage: Usage,
    pub model: Option<String>,
    pub cli_version: String,
    pub activity: Activity,
    /// If the workspace was not kept whole, the only paths that a file grader can still be answered on.
    pub kept_only: Option<BTreeSet<String>>,
    /// The parts of the stored evidence in which a secret was masked.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub masked: BTreeSet<EvidencePart>,
}

impl RunKey {
    pub fn purpose(&self) -> Purpose {
        if self.stop_rule.is_some() { Purpose::Probe } else { Purpose::Score }
    }
}

impl Record {
    /// Whether the stored evidence would get the verdict that the run got when fresh. A free grader needs what was
    /// masked; a judge is never shown it.
    pub fn can_regrade(&self, check: &Check) -> bool {
        let has_file = check.file().is_none_or(|path| self.keeps(path));
        has_file && (check.is_judged() || !self.masked.contains(&check.reads()))
    }

    /// Whether the store can say what this workspace path held.
    fn keeps(&self, path: &str) -> bool {
        !is_env_file(path) && self.kept_only.as_ref().is_none_or(|kept| kept.contains(path))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    /// This and a timeout may be the plugin's doing, so the run is graded and counts.
    TurnCap,
    TimedOut {
        seconds: u32,
    },
    /// A probe that had its answer.
    Decided,
    /// Scores 0 and counts.
    Aborted(Abort),
    /// Says nothing about the plugin: it is never graded, counted or reused.
    Lost(Loss),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    #[error("{0}")]
    Setup(String),
    /// The surroundings refuse to start the CLI, so no other run would fare better.
    #[error("{0}")]
    Blocked(String),
    #[error("the login was refused: {0}")]
    Auth(String),
    /// The provider refuses the account, as when it has no credit. The message ends with the remedy.
    #[error("{0}")]
    Refused(String),
    #[error("the plan's allowance is used up")]
    Overage,
    /// The provider had no capacity (429 or 529), so the run is worth trying again.
    #[error("{0}")]
    Throttled(String),
    #[error("{to} answered in place of {from}; name a model that takes this request")]
    ModelChanged { from: String, to: String },
    #[error("the plan's usage limit is reached")]
    UsageLimit { resets: Option<Timestamp> },
    #[error("{0}")]
    Api(String),
    #[error("{0}")]
    Crash(String),
    #[error("the budget is spent")]
    Budget,
    #[error("interrupted")]
    Interrupted,
}

impl Ending {
    pub fn loss(&self) -> Option<&Loss> {
        if let Self::Lost(loss) = self { Some(loss) } else { None }
    }

    pub fn is_graded(&self) -> bool {
        !matches!(self, Self::Aborted(_) | Self::Lost(_))
    }

    /// Whether a skill that has not fired by now would not have fired.
    pub fn settles_triggers(&self) -> bool {
        matches!(self, Self::Completed | Self::TurnCap | Self::Decided)
    }

    /// The report's `error`.
    pub fn error(&self) -> Option<String> {
        match self {
            Self::Completed | Self::Decided | Self::Aborted(_) => None,
            Self::TurnCap => Some("reached the turn cap".to_owned()),
            Self::TimedOut { seconds } => Some(format!("timed out after {seconds}s")),
            Self::Lost(loss) => Some(loss.to_string()),
        }
    }
}
