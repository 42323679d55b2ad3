//! Gets an ablation's runs from the engine, and counts the outcomes that matter to it.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::ablation::{Successes, Trial, Trials};
use crate::engine::{Batch, Cell, Client, Firing, Mode, Row, Run, StopReason};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::run::Purpose;
use crate::model::verdict::Outcome;

pub struct EngineTrials<'a> {
    pub client: &'a Client,
    pub cancel: &'a CancellationToken,
    pub cases: Vec<CaseId>,
    pub measure: Measure,
}

pub enum Measure {
    /// Whether the skill with this id fires where it is wanted, and nowhere else.
    Firing(String),
    /// The verdict of each scored grader.
    Verdicts,
}

impl Trials for EngineTrials<'_> {
    async fn run(&self, trials: &[Trial], runs: u32, mode: Mode) -> Result<Vec<Vec<Successes>>, StopReason> {
        let purpose = match self.measure {
            Measure::Firing(_) => Purpose::Probe,
            Measure::Verdicts => Purpose::Score,
        };
        // A batch is cases times arms, so the arms that have the same cases go together.
        let mut cases_of: BTreeMap<&Arm, Vec<&CaseId>> = BTreeMap::new();
        for (arm, case) in trials {
            cases_of.entry(arm).or_default().push(&self.cases[*case]);
        }
        let mut arms_of: BTreeMap<Vec<&CaseId>, Vec<Arm>> = BTreeMap::new();
        for (arm, cases) in cases_of {
            arms_of.entry(cases).or_default().push(arm.clone());
        }
        let batches = arms_of.into_iter().map(|(cases, arms)| {
            let batch = Batch { purpose, runs: Some(runs), mode, ..Batch::probes(cases.into_iter().cloned(), arms) };
            self.client.run(batch, self.cancel)
        });

        let mut outcomes = HashMap::new();
        for result in join_all(batches).await {
            for row in result.into_result()?.rows {
                for cell in &row.cells {
                    outcomes.insert((cell.arm.clone(), row.entry.id.clone()), self.measure.of(&row, cell));
                }
            }
        }
        let outcome = |(arm, case): &Trial| outcomes.get(&(arm.clone(), self.cases[*case].clone())).cloned();
        Ok(trials.iter().map(|trial| outcome(trial).unwrap_or_default()).collect())
    }
}

impl Measure {
    fn of(&self, row: &Row, cell: &Cell) -> Vec<Successes> {
        match self {
            Self::Firing(skill) => {
                let fired = firing(skill, row, cell);
                let good = if row.should_fire.contains(skill) { fired.good } else { fired.runs - fired.good };
                vec![Successes { good, ..fired }]
            }
            Self::Verdicts => {
                let counted: Vec<&Run> = cell.runs().filter(|run| run.score().is_some()).collect();
                let graders = row.case().into_iter().flat_map(|case| &case.graders).enumerate();
                let passes = |grader: usize, run: &Run| {
                    run.grades.iter().any(|grade| grade.grader == grader && grade.outcome() == Some(Outcome::Pass))
                };
                let outcomes = graders.filter(|(_, grader)| !grader.is_trigger());
                let good = |grader| counted.iter().filter(|run| passes(grader, run)).count();
                outcomes.map(|(grader, _)| Successes { good: good(grader), runs: counted.len() }).collect()
            }
        }
    }
}

/// In how many of a probe cell's answers a skill fired.
pub fn firing(skill: &str, row: &Row, cell: &Cell) -> Successes {
    let firing = Firing::of(row, cell.runs());
    Successes { good: firing.fired.get(skill).copied().unwrap_or(0), runs: firing.runs }
}
