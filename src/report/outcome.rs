//! Whether a report passes, and if not, why. The exit code and every format go by this.

use serde::{Deserialize, Serialize};

use super::arm_name::ArmName;
use super::document::{CaseReport, MinDelta, Report};
use crate::engine::{Board, StopReason};
use crate::model::identity::SetupError;
use crate::model::stats::reaches;
use crate::model::text::counted;
use crate::view::Mark;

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

impl From<&StopReason> for PartialReason {
    fn from(reason: &StopReason) -> Self {
        match reason {
            StopReason::Stopped | StopReason::Outdated => Self::Interrupted,
            StopReason::Budget => Self::CostCeiling,
            StopReason::Auth(_) | StopReason::Refused(_) | StopReason::Setup(SetupError::LoggedOut) => Self::AuthFailed,
            StopReason::UsageLimit(_) | StopReason::Overage => Self::UsageLimit,
            StopReason::Untrusted(_) | StopReason::Unusable(_) | StopReason::StoreFailed(_) | StopReason::Setup(_) => {
                Self::CannotRun
            }
        }
    }
}

/// Why the results are partial. Reaching the budget counts even if no run was left to start.
pub(super) fn reason(board: &Board) -> Option<StopReason> {
    let spent = board.status.spent.usd;
    let is_budget_reached = spent > 0.0 && board.status.budget_usd.is_some_and(|budget| reaches(spent, budget));
    board.stop_reason.clone().or(is_budget_reached.then_some(StopReason::Budget))
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FailureReason {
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
    #[error("{} got no answer", counted(*.0, "prompt"))]
    Unanswered(usize),
    #[error("Δ against {against} is {delta}, and at least {min_delta:+} is required")]
    MinDelta { against: ArmName, delta: String, min_delta: f64 },
}

/// What `run` and `triggers` both judge their results by.
pub(super) struct Totals<'a> {
    pub partial_reason: Option<PartialReason>,
    pub partial_message: Option<&'a str>,
    pub load_errors: usize,
    /// What to say, if there was nothing to run.
    pub nothing_ran: Option<&'static str>,
    /// `case` or `prompt`.
    pub noun: &'static str,
    pub below_threshold: usize,
    pub threshold: f64,
    pub uncounted_runs: usize,
}

impl Totals<'_> {
    pub fn failures(&self) -> Vec<FailureReason> {
        let mut failures = Vec::new();
        if let Some(reason) = self.partial_reason {
            let message = self.partial_message.unwrap_or_default().to_owned();
            failures.push(FailureReason::Partial { reason, message });
        }
        if self.load_errors > 0 {
            failures.push(FailureReason::LoadErrors(self.load_errors));
        }
        failures.extend(self.nothing_ran.map(FailureReason::NothingRan));
        if self.below_threshold > 0 {
            let Self { below_threshold: count, noun, threshold, .. } = *self;
            failures.push(FailureReason::BelowThreshold { count, noun, threshold });
        }
        if self.uncounted_runs > 0 {
            failures.push(FailureReason::Uncounted(self.uncounted_runs));
        }
        failures
    }
}

impl CaseReport {
    pub fn mark(&self) -> Mark {
        let passed = self.with().and_then(|with| with.score).map(|_| self.passed);
        Mark::of_runs(passed, self.arms.runs().filter(|run| !run.counted).count())
    }

    /// In one line. `None` if it passes.
    pub fn why_not_passing(&self) -> Option<String> {
        let lost = || {
            self.arms.iter().find_map(|(arm, runs)| {
                let why = runs.iter().find(|run| !run.counted)?.error.as_ref()?;
                Some(format!("a run does not count ({arm}): {why}"))
            })
        };
        match self.mark() {
            Mark::Fail => self.diagnosis.clone(),
            Mark::Error => lost().or_else(|| Some("it was not run with the plugin".to_owned())),
            Mark::Pass => None,
        }
    }
}

impl Report {
    /// Empty if it passes.
    pub fn failures(&self) -> Vec<FailureReason> {
        // With more shards than cases, some have nothing to do.
        let is_idle_shard = self.shard.as_ref().is_some_and(|shard| shard.cases_in_suite > 0);
        let totals = Totals {
            partial_reason: self.partial_reason,
            partial_message: self.partial_message.as_deref(),
            load_errors: self.load_errors.len(),
            nothing_ran: (self.cases.is_empty() && !self.partial && !is_idle_shard).then_some("no case was run"),
            noun: "case",
            below_threshold: self.cases.iter().filter(|case| case.mark() == Mark::Fail).count(),
            threshold: self.suite.threshold,
            uncounted_runs: self.runs().filter(|run| !run.counted).count(),
        };
        let mut failures = totals.failures();
        // The least Δ is about the whole suite, so a shard leaves it to `merge`.
        if self.shard.is_none() {
            failures.extend(self.missed_min_delta());
        }
        failures
    }

    fn missed_min_delta(&self) -> Option<FailureReason> {
        let MinDelta { against, min_delta } = self.suite.gate.clone()?;
        let delta = match self.aggregates.figures(&against).and_then(|arm| arm.delta.as_ref()) {
            Some(delta) if reaches(delta.value, min_delta) => return None,
            Some(delta) => delta.to_string(),
            None => "not known".to_owned(),
        };
        Some(FailureReason::MinDelta { against, delta, min_delta })
    }
}
