//! What the next run should cost and how long it should take, from the runs before it.

use std::collections::HashMap;

use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::run::{Purpose, Record, RunKey};
use crate::model::verdict::Verdict;

/// The weight of the newest sample, so that estimates follow an edit within a few runs.
const RECENCY: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Estimate {
    pub usd: f64,
    pub seconds: f64,
    /// How long it takes to its first Skill call, or to its end if it makes none.
    pub seconds_to_fire: f64,
}

/// The runs that a sample speaks for. Models are never mixed, since their prices differ tenfold.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Class {
    model: Option<String>,
    case: Option<CaseId>,
    baseline: Option<bool>,
    purpose: Purpose,
}

#[derive(Default)]
pub(super) struct Estimates {
    runs: HashMap<Class, Estimate>,
    /// For one judged grader.
    pub judgement_usd: Option<f64>,
}

/// From the most alike to the least.
fn classes(case: &CaseId, arm: &Arm, key: &RunKey, purpose: Purpose) -> [Class; 3] {
    let baseline = Some(*arm == Arm::Without);
    [(Some(case.clone()), baseline), (None, baseline), (None, None)].map(|(case, baseline)| Class {
        model: key.model.clone(),
        case,
        baseline,
        purpose,
    })
}

fn blend(old: f64, new: f64) -> f64 {
    old + RECENCY * (new - old)
}

impl Estimates {
    pub fn learn_run(&mut self, record: &Record) {
        let Record { usage, seconds, activity, .. } = record;
        let share = activity.fired.first().map_or(1.0, |(_, turn)| f64::from(*turn) / activity.turns.max(1) as f64);
        let sample = Estimate { usd: usage.usd, seconds: *seconds, seconds_to_fire: seconds * share };
        for class in classes(&record.case, &record.arm, &record.key, record.key.purpose()) {
            let known = self.runs.entry(class).or_insert(sample);
            *known = Estimate {
                usd: blend(known.usd, sample.usd),
                seconds: blend(known.seconds, sample.seconds),
                seconds_to_fire: blend(known.seconds_to_fire, sample.seconds_to_fire),
            };
        }
    }

    pub fn learn_verdict(&mut self, verdict: &Verdict) {
        if !verdict.votes.is_empty() {
            self.judgement_usd = Some(blend(self.judgement_usd.unwrap_or(verdict.usage.usd), verdict.usage.usd));
        }
    }

    /// A probe costs at most what a scored run does, so that stands in for it, but not the other way round.
    pub fn run(&self, case: &CaseId, arm: &Arm, key: &RunKey) -> Option<Estimate> {
        let [own, scored] = [key.purpose(), Purpose::Score].map(|purpose| classes(case, arm, key, purpose));
        let cut_short = |scored: &Estimate| Estimate { seconds: scored.seconds_to_fire, ..*scored };
        let known = |(own, scored)| self.runs.get(own).copied().or(self.runs.get(scored).map(cut_short));
        own.iter().zip(&scored).find_map(known)
    }
}
