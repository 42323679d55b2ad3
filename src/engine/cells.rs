//! Works out, from the plan and the ledger, what each cell shows and what it still needs. It changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::estimates::Estimate;
use super::firing;
use super::flight::Flight;
use super::ledger::{CaseRuns, Known, Ledger, Tenure};
use super::plan::{CasePlan, Setup, Trial};
use super::row::{Cell, Grade, Row, Run, Slot};
use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId};
use crate::model::run::{Purpose, Record, RunId, Series};

/// Models change behind their names.
const SHELF_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CellId {
    pub case: CaseId,
    pub arm: Arm,
    pub purpose: Purpose,
}

impl CellId {
    pub fn of(setup: &Setup) -> Self {
        Self { case: setup.case.id.clone(), arm: setup.arm.clone(), purpose: setup.key.purpose() }
    }
}

/// Leave to spend on a cell until it is full. There is no queue: what is queued is what ordered cells lack.
#[derive(Clone)]
pub(super) struct Order {
    pub setup: Arc<Setup>,
    pub series: Series,
}

/// A case's row, and per cell what is left to do.
pub(super) struct Sheet {
    pub row: Arc<Row>,
    pub needs: Vec<Need>,
}

#[derive(Default)]
pub(super) struct Need {
    /// The series that the cell shows, if it has any run.
    pub series: Option<Series>,
    pub missing: usize,
    /// Judged verdicts that its ended runs lack.
    pub judgements: usize,
    /// Runs with the graders, by index, that can and may be applied now.
    pub due: Vec<(Arc<Record>, Vec<usize>)>,
    /// For one run with its judges.
    pub estimate: Option<Estimate>,
    pub order: Option<Order>,
}

pub(super) struct Survey<'a> {
    pub ledger: &'a Ledger,
    pub orders: &'a HashMap<CellId, Order>,
    pub flights: &'a HashMap<RunId, Flight>,
    /// Runs whose whole evidence is still in memory.
    pub fresh: &'a HashSet<RunId>,
    pub reuse: bool,
    /// A run that started before this is shown as kept.
    pub epoch: Timestamp,
    pub now: Timestamp,
}

impl Survey<'_> {
    pub fn sheet(&self, plan: &CasePlan) -> Sheet {
        let (cells, needs) = plan.trials.iter().map(|trial| self.cell(plan, trial)).unzip();
        let (should_fire, must_not_fire) = (plan.should_fire.clone(), plan.must_not_fire.clone());
        Sheet { row: Arc::new(Row { entry: plan.entry.clone(), cells, should_fire, must_not_fire }), needs }
    }

    fn cell(&self, plan: &CasePlan, trial: &Trial) -> (Cell, Need) {
        let Setup { case, arm, .. } = &*trial.setup;
        let order = self.orders.get(&CellId::of(&trial.setup));
        let key = &order.map_or(&trial.setup, |order| &order.setup).key;
        let CaseRuns { runs, touched } = self.ledger.case(&case.id);
        let visible = || runs.iter().filter(|known| self.reuse || known.tenure != Tenure::Stored);

        let is_young = |record: &Record| self.now.duration_since(record.series.started) < SHELF_LIFE;
        let mut ended: Vec<&Known> = visible()
            .filter(|known| trial.accepts(key, &known.record.key, touched) && is_young(&known.record))
            .collect();
        // A whole series goes, since the runs that wrote much may be the ones that did well.
        let blind: Vec<Series> = ended
            .iter()
            .filter(|known| !self.can_grade(&known.record, plan, trial))
            .map(|known| known.record.series)
            .collect();
        ended.retain(|known| !blind.contains(&known.record.series));
        let mut flying: Vec<_> = self
            .flights
            .iter()
            .filter(|(_, flight)| !flight.outdated && trial.accepts(key, &flight.setup.key, touched))
            .collect();

        let seen = ended.iter().map(|known| known.record.series).chain(flying.iter().map(|(_, flight)| flight.series));
        let series = order.map(|order| order.series).or(seen.max());
        ended.retain(|known| Some(known.record.series) == series);
        flying.retain(|(_, flight)| Some(flight.series) == series);
        ended.sort_by_key(|known| known.record.started);

        let mut need = Need { series, order: order.cloned(), estimate: self.estimate(trial), ..Need::default() };
        let wanted = series.and_then(|series| series.size).unwrap_or(trial.runs) as usize;
        let mut slots: Vec<(Timestamp, Slot)> =
            flying.iter().map(|&(&id, flight)| (flight.since, Slot::Running { id, since: flight.since })).collect();
        for known in ended.iter().take(wanted) {
            let run = self.run(&known.record, plan, trial, order.is_some(), &mut need.due);
            need.judgements +=
                run.grades.iter().filter(|grade| grade.verdict.is_none() && is_judged(case, grade.grader)).count();
            slots.push((known.record.started, Slot::Ended(run)));
        }
        slots.sort_by_key(|(started, _)| *started);
        need.missing = wanted.saturating_sub(slots.len());
        let mut slots: Vec<Slot> = slots.into_iter().map(|(_, slot)| slot).collect();
        slots.resize(wanted, if order.is_some() { Slot::Queued } else { Slot::Missing });

        let mut stale = Vec::new();
        if ended.iter().filter(|known| known.record.ending.loss().is_none()).count() < wanted {
            let outdated = visible().filter(|known| !ended.iter().any(|shown| shown.record.id == known.record.id));
            for record in latest_series(outdated, trial, wanted) {
                stale.push(self.run(record, plan, trial, false, &mut need.due));
            }
        }
        let confirms = series.is_some_and(|series| series.size.is_some());
        (
            Cell {
                arm: arm.clone(),
                purpose: key.purpose(),
                loaded: trial.loaded.clone(),
                model: key.model.clone(),
                slots,
                stale,
                confirms,
            },
            need,
        )
    }

    /// A grader that reads what the store did not keep needs a rerun, not a guess.
    fn can_grade(&self, record: &Record, plan: &CasePlan, trial: &Trial) -> bool {
        let answerable = |&(index, _): &(usize, _)| {
            record.can_regrade(&trial.setup.case.graders[index].check)
                || self.ledger.verdict(record.id, plan.checks[index]).is_some()
        };
        !record.ending.is_graded() || self.fresh.contains(&record.id) || trial.graders.iter().all(answerable)
    }

    fn run(
        &self,
        record: &Arc<Record>,
        plan: &CasePlan,
        trial: &Trial,
        may_judge: bool,
        due: &mut Vec<(Arc<Record>, Vec<usize>)>,
    ) -> Run {
        let applied = trial.graders.iter().filter(|_| record.ending.is_graded());
        let grade = |&(grader, weight)| Grade {
            grader,
            weight,
            verdict: self.ledger.verdict(record.id, plan.checks[grader]).cloned(),
        };
        let grades: Vec<Grade> = applied.map(grade).collect();
        let open = grades.iter().filter(|grade| grade.verdict.is_none()).map(|grade| grade.grader);
        let open: Vec<usize> = open.filter(|&grader| may_judge || !is_judged(&trial.setup.case, grader)).collect();
        let grading = !open.is_empty() && self.can_grade(record, plan, trial);
        due.extend(grading.then(|| (record.clone(), open)));
        let chose_rival = firing::chose_rival(&trial.setup.case, &plan.should_fire, record);
        let call_failed = firing::failed_call(&plan.should_fire, record).is_some();
        Run { record: record.clone(), grades, grading, reused: record.started < self.epoch, chose_rival, call_failed }
    }

    fn estimate(&self, trial: &Trial) -> Option<Estimate> {
        let Setup { case, arm, key, .. } = &*trial.setup;
        let estimates = &self.ledger.estimates;
        let judges = trial.graders.iter().filter(|(grader, _)| is_judged(case, *grader)).count();
        let run = estimates.run(&case.id, arm, key)?;
        Some(Estimate { usd: run.usd + judges as f64 * estimates.judgement_usd.unwrap_or_default(), ..run })
    }
}

fn is_judged(case: &Case, grader: usize) -> bool {
    case.graders[grader].check.is_judged()
}

/// The cell's latest outdated series that was finished, or failing that its latest.
fn latest_series<'a>(known: impl Iterator<Item = &'a Known>, trial: &Trial, wanted: usize) -> Vec<&'a Arc<Record>> {
    let Setup { arm, key, .. } = &*trial.setup;
    let suits = |record: &&Arc<Record>| {
        let usable = record.key.purpose() == Purpose::Score || key.purpose() == Purpose::Probe;
        record.arm == *arm && usable && record.ending.loss().is_none()
    };
    let mut records: Vec<_> = known.map(|known| &known.record).filter(suits).collect();
    records.sort_by_key(|record| (record.series, record.key.base, record.started));
    let series = records.chunk_by(|a, b| (a.series, a.key.base) == (b.series, b.key.base));
    let latest = series.max_by_key(|series| series.len() >= wanted.min(trial.runs as usize)).unwrap_or_default();
    latest.iter().take(wanted).copied().collect()
}
