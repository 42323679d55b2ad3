//! What the next run should cost and how long it should take, from the runs before it.

use std::collections::HashMap;

use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Purpose, Record, RunKey, Series};
use crate::model::verdict::Verdict;

/// The weight of the newest judgement in the estimate for the next.
const RECENCY: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunEstimate {
    pub usd: f64,
    pub seconds: f64,
    /// It comes from other files or another case. An edit can make runs much dearer.
    pub is_guess: bool,
}

impl RunEstimate {
    /// The dearer price and the longer time.
    pub fn max(self, other: Self) -> Self {
        let is_guess = self.is_guess || other.is_guess;
        Self { usd: self.usd.max(other.usd), seconds: self.seconds.max(other.seconds), is_guess }
    }
}

/// Runs that are expected to cost alike. Models are never mixed, since their prices differ tenfold.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RunClass {
    model: Option<String>,
    scope: Scope,
    purpose: Purpose,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Case {
        id: CaseId,
        is_baseline: bool,
    },
    Arms {
        is_baseline: bool,
    },
    /// The runs in which a skill fired.
    Fired,
    All,
}

/// Sums over a class's latest series. A whole series is the unit because of the prompt cache: its first run pays to
/// write what its repeats then read.
#[derive(Default)]
struct Sample {
    series: Series,
    /// The files of the latest run.
    files: Digest,
    runs: f64,
    usd: f64,
    seconds: f64,
    /// The share of its turns that each run took up to its first Skill call.
    share_to_fire: f64,
}

impl Sample {
    fn mean(&self, is_guess: bool) -> RunEstimate {
        RunEstimate { usd: self.usd / self.runs, seconds: self.seconds / self.runs, is_guess }
    }
}

#[derive(Default)]
pub struct Estimates {
    samples: HashMap<RunClass, Sample>,
    judgement_usd: Option<f64>,
}

impl Estimates {
    /// For one judged grader on one run.
    pub fn judgement_usd(&self) -> Option<f64> {
        self.judgement_usd
    }

    /// A probe is the start of a scored run, so that stands in for it, but not the other way round.
    pub fn run(&self, case: &CaseId, arm: &Arm, key: &RunKey) -> Option<RunEstimate> {
        scopes(case, arm).into_iter().find_map(|scope| {
            let is_own_case = matches!(scope, Scope::Case { .. });
            if let Some(sample) = self.samples.get(&class(key, scope.clone(), key.purpose())) {
                return Some(sample.mean(!is_own_case || sample.files != files_of(key)));
            }
            let sample = self.samples.get(&class(key, scope, Purpose::Score))?;
            let scored = sample.mean(true);
            let share = sample.share_to_fire / sample.runs;
            // The later turns are mostly read from the cache, so skipping them saves less than their share.
            Some(RunEstimate { usd: scored.usd * f64::midpoint(1.0, share), seconds: scored.seconds * share, ..scored })
        })
    }

    /// From the runs of any case in which a skill fired.
    pub fn run_that_fires(&self, key: &RunKey) -> Option<RunEstimate> {
        self.samples.get(&class(key, Scope::Fired, key.purpose())).map(|sample| sample.mean(true))
    }

    pub fn learn_run(&mut self, record: &Record) {
        let activity = &record.activity;
        let first_call = activity.fired.first();
        let share_to_fire = first_call.map_or(1.0, |(_, turn)| f64::from(*turn) / activity.turns.max(1) as f64);
        let fired = first_call.map(|_| Scope::Fired);
        for scope in scopes(&record.case, &record.arm).into_iter().chain(fired) {
            let sample = self.samples.entry(class(&record.key, scope, record.key.purpose())).or_default();
            if record.series > sample.series {
                *sample = Sample { series: record.series, ..Sample::default() };
            }
            sample.files = files_of(&record.key);
            sample.runs += 1.0;
            sample.usd += record.usage.usd;
            sample.seconds += record.seconds;
            sample.share_to_fire += share_to_fire.min(1.0);
        }
    }

    pub fn learn_verdict(&mut self, verdict: &Verdict) {
        if !verdict.votes.is_empty() {
            let before = self.judgement_usd.unwrap_or(verdict.usage.usd);
            self.judgement_usd = Some(before + RECENCY * (verdict.usage.usd - before));
        }
    }
}

/// From the most alike to the least.
fn scopes(case: &CaseId, arm: &Arm) -> [Scope; 3] {
    let is_baseline = arm.is_baseline();
    [Scope::Case { id: case.clone(), is_baseline }, Scope::Arms { is_baseline }, Scope::All]
}

fn class(key: &RunKey, scope: Scope, purpose: Purpose) -> RunClass {
    RunClass { model: key.model.clone(), scope, purpose }
}

fn files_of(key: &RunKey) -> Digest {
    key.bodies.values().fold(key.base, |all, body| all.xor(*body))
}
