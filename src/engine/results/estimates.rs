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

/// Runs that are expected to cost alike. Models are never mixed, since their prices differ tenfold.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RunClass {
    model: Option<String>,
    case: Option<CaseId>,
    is_baseline: Option<bool>,
    purpose: Purpose,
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
        let own = classes(case, arm, key, key.purpose());
        let scored = classes(case, arm, key, Purpose::Score);
        own.iter().zip(&scored).find_map(|(own, scored)| {
            if let Some(sample) = self.samples.get(own) {
                let is_guess = own.case.is_none() || sample.files != files_of(key);
                return Some(RunEstimate {
                    usd: sample.usd / sample.runs,
                    seconds: sample.seconds / sample.runs,
                    is_guess,
                });
            }
            let sample = self.samples.get(scored)?;
            let share = sample.share_to_fire / sample.runs;
            // The later turns are mostly read from the cache, so skipping them saves less than their share.
            let usd = sample.usd / sample.runs * f64::midpoint(1.0, share);
            Some(RunEstimate { usd, seconds: sample.seconds / sample.runs * share, is_guess: true })
        })
    }

    pub fn learn_run(&mut self, record: &Record) {
        let activity = &record.activity;
        let first_call = activity.fired.first();
        let share_to_fire = first_call.map_or(1.0, |(_, turn)| f64::from(*turn) / activity.turns.max(1) as f64);
        for class in classes(&record.case, &record.arm, &record.key, record.key.purpose()) {
            let sample = self.samples.entry(class).or_default();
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
fn classes(case: &CaseId, arm: &Arm, key: &RunKey, purpose: Purpose) -> [RunClass; 3] {
    let is_baseline = Some(arm.is_baseline());
    [(Some(case.clone()), is_baseline), (None, is_baseline), (None, None)].map(|(case, is_baseline)| RunClass {
        model: key.model.clone(),
        case,
        is_baseline,
        purpose,
    })
}

fn files_of(key: &RunKey) -> Digest {
    key.bodies.values().fold(key.base, |all, body| all.xor(*body))
}
