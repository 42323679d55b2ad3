//! Whether a report passes, and if not, why. The exit code and every format go by this.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::document::{CaseReport, Report};
use crate::engine::Halt;
use crate::model::identity::SetupError;
use crate::model::stats::reaches;
use crate::model::text::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartialReason {
    CostCeiling,
    AuthFailed,
    Interrupted,
    UsageLimit,
    /// No more runs could be started on this machine.
    CannotRun,
}

impl From<&Halt> for PartialReason {
    fn from(halt: &Halt) -> Self {
        match halt {
            Halt::Stopped => Self::Interrupted,
            Halt::Budget => Self::CostCeiling,
            Halt::Auth(_) => Self::AuthFailed,
            Halt::Setup(SetupError::LoggedOut) => Self::AuthFailed,
            Halt::UsageLimit(_) => Self::UsageLimit,
            Halt::Untrusted(_) | Halt::Unusable(_) | Halt::Setup(_) => Self::CannotRun,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The runs that count miss the threshold.
    Fail,
    /// Some run does not count, and the others show no failure.
    Error,
    Pass,
}

impl Standing {
    pub fn of(is_known: bool, passed: bool) -> Self {
        match (is_known, passed) {
            (false, _) => Self::Error,
            (true, false) => Self::Fail,
            (true, true) => Self::Pass,
        }
    }

    pub fn glyph(self) -> &'static str {
        match self {
            Self::Fail => "✗",
            Self::Error => "!",
            Self::Pass => "✓",
        }
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fail => "fail",
            Self::Error => "error",
            Self::Pass => "pass",
        })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Objection {
    #[error("the results are partial: {message}")]
    Partial { reason: PartialReason, message: String },
    #[error("{} in loading the suite", counted(*.0, "error"))]
    LoadErrors(usize),
    #[error("{0}")]
    NothingRan(&'static str),
    #[error("{} below the threshold of {threshold}", counted(*count, noun))]
    BelowThreshold { count: usize, noun: &'static str, threshold: f64 },
    #[error("{} ended in an error and did not count", counted(*.0, "run"))]
    Uncounted(usize),
    #[error("Δ against {against} is {delta}, and at least {min_delta:+} is required")]
    Gate { against: String, delta: String, min_delta: f64 },
}

impl Objection {
    pub(super) fn partial(reason: Option<PartialReason>, message: Option<&String>) -> Option<Self> {
        Some(Self::Partial { reason: reason?, message: message.cloned().unwrap_or_default() })
    }
}

impl CaseReport {
    pub fn standing(&self) -> Standing {
        match self.with().and_then(|with| with.score) {
            Some(_) if !self.passed => Standing::Fail,
            Some(_) if self.arms.runs().all(|run| run.counted) => Standing::Pass,
            _ => Standing::Error,
        }
    }

    /// In one line, why the case does not pass.
    pub fn trouble(&self) -> Option<String> {
        let lost = || {
            self.arms.iter().find_map(|(arm, runs)| {
                let why = runs.iter().find(|run| !run.counted)?.error.as_ref()?;
                Some(format!("a run does not count ({arm}): {why}"))
            })
        };
        match self.standing() {
            Standing::Fail => self.diagnosis.clone(),
            Standing::Error => lost().or_else(|| Some("it was not run with the plugin".to_owned())),
            Standing::Pass => None,
        }
    }
}

impl Report {
    /// Empty if it passes.
    pub fn objections(&self) -> Vec<Objection> {
        let some = |count: usize| Some(count).filter(|count| *count > 0);
        let failed = self.cases.iter().filter(|case| case.standing() == Standing::Fail).count();
        // With more shards than cases, some have nothing to do.
        let idle_shard = self.shard.as_ref().is_some_and(|shard| shard.cases_in_suite > 0);
        let threshold = self.suite.threshold;
        [
            Objection::partial(self.partial_reason, self.partial_message.as_ref()),
            some(self.load_errors.len()).map(Objection::LoadErrors),
            (self.cases.is_empty() && !self.partial && !idle_shard).then_some(Objection::NothingRan("no case was run")),
            some(failed).map(|count| Objection::BelowThreshold { count, noun: "case", threshold }),
            some(self.runs().filter(|run| !run.counted).count()).map(Objection::Uncounted),
            self.gate_objection(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// The gate is about the whole suite, so a shard leaves it to `merge`.
    pub(super) fn gate_objection(&self) -> Option<Objection> {
        let gate = self.suite.gate.as_ref().filter(|_| self.shard.is_none())?;
        let delta = self.aggregates.figures(&gate.against).and_then(|arm| arm.delta.as_ref());
        (!delta.is_some_and(|delta| reaches(delta.value, gate.min_delta))).then(|| Objection::Gate {
            against: gate.against.clone(),
            delta: delta.map_or_else(|| "not known".to_owned(), ToString::to_string),
            min_delta: gate.min_delta,
        })
    }
}
