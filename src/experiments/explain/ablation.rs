//! Finds the variants of a skill that change an outcome. It screens every variant on every case with few runs, and
//! marks only what a fresh batch of fixed size then confirms, so the screening's many chances to be fooled do not count.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use crate::engine::{CONFIRMATION_RUNS, Mode, StopReason};
use crate::model::arm::Arm;
use crate::model::stats::{Delta, Rate, Reading, reaches};

/// Of the skill as it is, on each case.
pub const UNCHANGED_RUNS: u32 = 3;
pub const SCREENING_RUNS: u32 = 2;

/// The steps of the screening: the runs that a variant is brought up to on a case, and how far it must then be from the
/// usual rate to go on.
const SCREENING_STEPS: [(u32, f64); 2] = [(SCREENING_RUNS, 0.3), (5, 0.42)];

/// A confirmed difference is at least this, points the way that the screening did, and has an interval that leaves out 0.
const LEAST_EFFECT: f64 = 0.5;

/// How often one outcome of a case, such as a grader's verdict, was as it should be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Successes {
    pub good: usize,
    pub runs: usize,
}

/// One case, by its index, in one arm.
pub type Trial = (Arm, usize);

/// Where the runs come from.
pub trait Trials {
    /// For each trial, each of its case's outcomes.
    async fn run(&self, trials: &[Trial], runs: u32, mode: Mode) -> Result<Vec<Vec<Successes>>, StopReason>;
}

/// Only what is sought is paid to be confirmed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    AnyChange,
    ChangeForTheWorse,
}

/// A confirmed difference between the skill as it is and a variant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub case: usize,
    pub unchanged: Successes,
    pub variant: Successes,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VariantResult {
    /// At most one for each case and direction.
    pub shifts: Vec<Shift>,
    /// The variant against the skill as it is, over all cases, from the first screening.
    pub overall: Option<Delta>,
    /// The cases on which errors left it untested.
    pub untested: Vec<usize>,
}

/// What is known so far of one skill's variants on one list of cases.
pub struct Ablation {
    unchanged: Vec<Vec<Successes>>,
    /// For each case, what each variant gave in the first screening.
    screened: Vec<Vec<(Arm, Vec<Successes>)>>,
}

impl Successes {
    pub fn rate(self) -> Option<Rate> {
        Rate::share(self.good, self.runs)
    }

    /// 0 unless both have runs.
    fn lead_over(self, other: Self) -> f64 {
        Delta::between(self.rate(), other.rate()).map_or(0.0, Delta::value)
    }
}

impl Sought {
    fn size_of(self, deviation: f64) -> f64 {
        if self == Self::AnyChange { deviation.abs() } else { -deviation }
    }
}

impl Shift {
    pub fn is_worse(&self) -> bool {
        self.variant.lead_over(self.unchanged) < 0.0
    }
}

impl Ablation {
    pub async fn measure(source: &impl Trials, cases: usize) -> Result<Self, StopReason> {
        let trials: Vec<Trial> = (0..cases).map(|case| (Arm::WITH, case)).collect();
        let unchanged = source.run(&trials, UNCHANGED_RUNS, Mode::Missing).await?;
        Ok(Self { unchanged, screened: vec![Vec::new(); cases] })
    }

    /// Whether any run of the skill as it is gave an answer.
    pub fn has_answers(&self) -> bool {
        self.unchanged.iter().flatten().any(|outcome| outcome.runs > 0)
    }

    pub async fn test(
        &mut self,
        source: &impl Trials,
        variants: &[Arm],
        sought: Sought,
    ) -> Result<Vec<VariantResult>, StopReason> {
        let cases = 0..self.unchanged.len();
        let mut open: Vec<Trial> =
            variants.iter().flat_map(|arm| cases.clone().map(|case| (arm.clone(), case))).collect();
        let mut apparent = HashMap::new();
        for (step, (runs, least_deviation)) in SCREENING_STEPS.into_iter().enumerate() {
            // A text that is to be offered may equal a variant, and must not pass on the runs that chose it.
            let is_offer = step == 0 && sought == Sought::ChangeForTheWorse;
            let outcomes = source.run(&open, runs, if is_offer { Mode::Afresh } else { Mode::Missing }).await?;
            if step == 0 {
                for ((arm, case), outcomes) in open.iter().zip(&outcomes) {
                    self.screened[*case].push((arm.clone(), outcomes.clone()));
                }
            }
            apparent =
                open.iter().zip(outcomes).map(|(trial, seen)| (trial.clone(), self.deviations(trial, &seen))).collect();
            open.retain(|trial| {
                apparent[trial].iter().any(|deviation: &f64| sought.size_of(*deviation) >= least_deviation)
            });
        }

        let unchanged: BTreeSet<Trial> = open.iter().map(|(_, case)| (Arm::WITH, *case)).collect();
        let trials: Vec<Trial> = unchanged.into_iter().chain(open).collect();
        let outcomes = source.run(&trials, CONFIRMATION_RUNS, Mode::Afresh).await?;
        let fresh = trials.into_iter().zip(outcomes).collect();
        Ok(variants.iter().map(|arm| self.result(arm, &apparent, &fresh)).collect())
    }

    /// How far each of a trial's outcomes is above what is usual for its case. Most variants change nothing, so those
    /// that look unchanged add to what is known of that.
    fn deviations(&self, (arm, case): &Trial, seen: &[Successes]) -> Vec<f64> {
        let deviations = self.unchanged[*case].iter().zip(seen).enumerate().map(|(outcome, (unchanged, seen))| {
            let mut usual = *unchanged;
            let others = self.screened[*case].iter().filter(|(other, _)| other != arm);
            for other in others.filter_map(|(_, outcomes)| outcomes.get(outcome)) {
                if other.lead_over(*unchanged).abs() < 0.75 {
                    usual.good += other.good;
                    usual.runs += other.runs;
                }
            }
            seen.lead_over(usual)
        });
        deviations.collect()
    }

    fn result(
        &self,
        arm: &Arm,
        apparent: &HashMap<Trial, Vec<f64>>,
        fresh: &HashMap<Trial, Vec<Successes>>,
    ) -> VariantResult {
        let mut result = VariantResult::default();
        let mut deltas = Vec::new();
        for (case, unchanged) in self.unchanged.iter().enumerate() {
            let screened =
                self.screened[case].iter().rfind(|(other, _)| other == arm).map_or(&[][..], |(_, seen)| seen);
            let known = deltas.len();
            deltas.extend(
                screened.iter().zip(unchanged).filter_map(|(one, other)| Delta::between(one.rate(), other.rate())),
            );
            let mut is_tested = deltas.len() > known;

            let trial = (arm.clone(), case);
            if let (Some(with), Some(without)) = (fresh.get(&(Arm::WITH, case)), fresh.get(&trial)) {
                for ((&unchanged, &variant), deviation) in with.iter().zip(without).zip(&apparent[&trial]) {
                    is_tested &= 2 * unchanged.runs.min(variant.runs) >= CONFIRMATION_RUNS as usize;
                    let shift = Shift { case, unchanged, variant };
                    let is_as_screened = deviation * variant.lead_over(unchanged) > 0.0;
                    let is_new =
                        result.shifts.iter().all(|other| (other.case, other.is_worse()) != (case, shift.is_worse()));
                    if is_as_screened && is_new && is_confirmed(&shift) {
                        result.shifts.push(shift);
                    }
                }
            }
            if !is_tested {
                result.untested.push(case);
            }
        }
        result.overall = Delta::across(deltas);
        result
    }
}

fn is_confirmed(shift: &Shift) -> bool {
    Delta::between(shift.variant.rate(), shift.unchanged.rate()).is_some_and(|delta| {
        reaches(delta.value().abs(), LEAST_EFFECT)
            && matches!(delta.reading(), Reading::LikelyBetter | Reading::LikelyWorse)
    })
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures_util::FutureExt;

    use super::*;

    const PROMPTS: usize = 20;
    const CLAUSES: usize = 6;

    /// For each prompt.
    type Chances = fn(usize) -> f64;

    /// Fires at random. Leaving out clause 0 moves prompt 0 from `planted[0]` to `planted[1]`.
    struct Simulation {
        state: Cell<u64>,
        usual: Chances,
        planted: [f64; 2],
        stored: RefCell<HashMap<Trial, Vec<bool>>>,
    }

    fn without(clause: usize) -> Arm {
        Arm::on_model(clause.to_string())
    }

    impl Simulation {
        /// SplitMix64.
        fn draw(&self) -> f64 {
            self.state.set(self.state.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
            let z = self.state.get();
            let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            ((z ^ (z >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
        }
    }

    impl Trials for Simulation {
        async fn run(&self, trials: &[Trial], runs: u32, mode: Mode) -> Result<Vec<Vec<Successes>>, StopReason> {
            let run = |trial: &Trial| {
                let chance =
                    if trial.1 == 0 { self.planted[usize::from(trial.0 == without(0))] } else { (self.usual)(trial.1) };
                let mut stored = self.stored.borrow_mut();
                let series = stored.entry(trial.clone()).or_default();
                if mode == Mode::Afresh {
                    series.clear();
                }
                series.resize_with(runs as usize, || self.draw() < chance);
                vec![Successes { good: series.iter().filter(|good| **good).count(), runs: series.len() }]
            };
            Ok(trials.iter().map(run).collect())
        }
    }

    #[test]
    fn few_idle_clauses_are_marked_and_most_large_effects_are_found() {
        const SEEDS: u64 = 400;
        let noises: [(&str, Chances); 3] =
            [("steady", |_| 0.9), ("mixed", |prompt| [0.95, 0.8, 0.5, 0.2][prompt % 4]), ("coin tosses", |_| 0.5)];
        for ((noise, usual), planted) in noises.into_iter().flat_map(|noise| [(noise, [0.9, 0.1]), (noise, [0.1, 0.9])])
        {
            let (mut found, mut marked) = (0, 0);
            for seed in 0..SEEDS {
                let source = Simulation { state: Cell::new(seed << 32), usual, planted, stored: RefCell::default() };
                let variants: Vec<Arm> = (0..CLAUSES).map(without).collect();
                let work = async {
                    Ablation::measure(&source, PROMPTS).await?.test(&source, &variants, Sought::AnyChange).await
                };
                let results = work.now_or_never().unwrap().unwrap();
                let is_planted = |shift: &Shift| shift.case == 0 && shift.is_worse() == (planted[1] < planted[0]);
                found += usize::from(results[0].shifts.iter().any(is_planted));
                marked += results[1..].iter().filter(|result| !result.shifts.is_empty()).count();
            }
            let found = found as f64 / SEEDS as f64;
            let marked = marked as f64 / (SEEDS as f64 * (CLAUSES - 1) as f64);
            println!("{noise} {planted:?}: found {found:.3}, idle marked {marked:.3}");
            assert!(found >= 0.9 && marked <= 0.05, "{noise} {planted:?}: found {found}, idle marked {marked}");
        }
    }
}
