//! Works out what one cell shows and what it still needs. It changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::estimates::RunEstimate;
use super::firing;
use super::index::{IndexedRun, RunIndex, RunOrigin, RunningRun, Tick};
use super::row::{Cell, Grade, Run, Slot};
use crate::engine::forecast::Forecast;
use crate::engine::plan::{CasePlan, CellPlan, ReachedSkills, RunSpec};
use crate::model::digest::Digest;
use crate::model::revision::{self, Revision};
use crate::model::run::{Loss, Purpose, Record, Series};
use crate::model::verdict::Outcome;

/// A run is not reused after this long, because models change behind their names.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A batch's permission to spend on one cell. The runs that an ordered cell lacks are the queued ones.
#[derive(Clone)]
pub struct Order {
    /// As it was when the batch started.
    pub spec: Arc<RunSpec>,
    pub series: Series,
    pub runs: usize,
    /// Errors from before this are tried again. Those after it stand.
    pub since: Tick,
    /// The checks for which a judge may be paid.
    pub checks: Arc<[Digest]>,
}

/// What is left to do in a cell.
#[derive(Clone, Default)]
pub struct CellState {
    /// The series that the cell shows, if it has any run.
    pub series: Option<Series>,
    /// What it would take to complete the cell.
    pub forecast: Forecast,
    /// The runs that its order has yet to start.
    pub queued: usize,
    pub running: usize,
    /// Runs with the graders, by index, that can and may be applied now.
    pub due: Vec<(Arc<Record>, Vec<usize>)>,
    /// For one run with its judges.
    pub estimate: Option<RunEstimate>,
    /// The series with a run that lacks what a grader needs. No further run can complete them.
    pub ungradable: Vec<Series>,
    /// Its order goes on with files that have since changed.
    pub shows_older_files: bool,
}

impl CellState {
    /// Of one run. One of which nothing is known may be the longest.
    pub fn expected_duration(&self) -> Duration {
        let known = self.estimate.and_then(|estimate| Duration::try_from_secs_f64(estimate.seconds).ok());
        known.unwrap_or(Duration::MAX)
    }
}

/// All that cells are worked out from, besides their plans and orders.
#[derive(Clone, Copy)]
pub struct KnownResults<'a> {
    pub index: &'a RunIndex,
    pub revisions: &'a [Revision],
    /// Whether runs of other processes count.
    pub reuse: bool,
    pub now: Timestamp,
}

impl<'a> KnownResults<'a> {
    pub fn new(index: &'a RunIndex, revisions: &'a [Revision], reuse: bool) -> Self {
        Self { index, revisions, reuse, now: Timestamp::now() }
    }
}

pub fn work_out(known: KnownResults, case: &CasePlan, plan: &CellPlan, order: Option<&Order>) -> (Cell, CellState) {
    CellInputs { known, case, plan, order }.work_out()
}

struct CellInputs<'a> {
    known: KnownResults<'a>,
    case: &'a CasePlan,
    plan: &'a CellPlan,
    order: Option<&'a Order>,
}

impl<'a> CellInputs<'a> {
    fn work_out(&self) -> (Cell, CellState) {
        let reached = self.known.index.reached_skills(self.spec());
        let mut ended = self.matching_runs(&reached);
        let mut running = self.matching_running_runs(&reached);
        let ungradable = ended.iter().filter(|run| !self.can_grade(&run.record));
        let ungradable: Vec<Series> = ungradable.map(|run| run.record.series).collect();
        // An order keeps its series whatever becomes of it, or the batch would make its runs again and again.
        let series = match self.order {
            Some(order) => Some(order.series),
            None => self.best_series(&ended, &running, &ungradable),
        };
        ended.retain(|run| Some(run.record.series) == series);
        running.retain(|run| Some(run.series) == series);

        let (mut lost, mut counted): (Vec<_>, Vec<_>) = ended.into_iter().partition(|run| is_lost(&run.record));
        if let Some(order) = self.order {
            lost.retain(|run| run.added > order.since);
        }
        let tried = counted.len() + running.len() + lost.len();
        let queued = self.order.map_or(0, |order| order.runs.saturating_sub(tried));
        let mut state = CellState {
            series,
            queued,
            running: running.len(),
            estimate: self.estimate(),
            shows_older_files: !self.plan.accepts(&self.plan.spec.key, &self.spec().key, &reached),
            ungradable,
            ..CellState::default()
        };

        // A lost run is shown only in a slot that nothing else fills.
        let wanted = self.size_of(series);
        counted.truncate(wanted);
        running.truncate(wanted - counted.len());
        let lacking = wanted - counted.len() - running.len();
        let lost = lost.split_off(lost.len().saturating_sub(lacking));

        let runs: Vec<Run> =
            counted.iter().chain(&lost).map(|run| self.run(&run.record, self.order, &mut state)).collect();
        state.forecast = if series.is_some_and(|series| state.ungradable.contains(&series)) {
            self.forecast(wanted, 0, &[], state.estimate)
        } else {
            self.forecast(lacking, counted.len(), &runs, state.estimate)
        };
        let mut stale = Vec::new();
        if counted.len() < wanted {
            for record in self.stale_records(&counted) {
                stale.push(self.run(record, None, &mut state));
            }
        }
        let cell = Cell {
            arm: self.plan.id.arm.clone(),
            purpose: self.plan.id.purpose,
            loaded: self.plan.spec.skills.loaded.clone(),
            model: self.plan.spec.key.model.clone(),
            slots: slots(runs, &running, queued, wanted),
            stale,
            confirms: series.is_some_and(|series| series.size.is_some()),
        };
        (cell, state)
    }

    fn size_of(&self, series: Option<Series>) -> usize {
        series.and_then(|series| series.size).unwrap_or(self.plan.runs) as usize
    }

    fn visible_runs(&self) -> impl Iterator<Item = &'a IndexedRun> {
        let KnownResults { index, reuse, .. } = self.known;
        index.runs_for(&self.plan.spec).filter(move |run| reuse || run.origin != RunOrigin::Earlier)
    }

    /// What a run that started now would be made with.
    fn spec(&self) -> &'a RunSpec {
        self.order.map_or(&self.plan.spec, |order| &order.spec)
    }

    /// The ended runs that are as good as one started now, in any series, oldest first.
    fn matching_runs(&self, reached: &ReachedSkills) -> Vec<&'a IndexedRun> {
        let mut runs: Vec<&IndexedRun> = self.visible_runs().collect();
        runs.retain(|run| self.plan.accepts(&self.spec().key, &run.record.key, reached));
        runs.retain(|run| self.is_own(run) || !self.is_in_doubt(&run.record));
        runs.sort_by_key(|run| run.record.started);
        runs
    }

    fn matching_running_runs(&self, reached: &ReachedSkills) -> Vec<&'a RunningRun> {
        let spec = self.spec();
        self.known.index.running_for(spec).filter(|run| self.plan.accepts(&spec.key, &run.spec.key, reached)).collect()
    }

    /// A batch keeps its own runs, in doubt or not, or it might never end.
    fn is_own(&self, run: &IndexedRun) -> bool {
        self.order.is_some_and(|order| run.added > order.since)
    }

    /// Its programs may have read other files than its key says; or another model has since answered to the same
    /// name, so that a Δ against it would compare two models.
    fn is_in_doubt(&self, record: &Record) -> bool {
        let index = self.known.index;
        let has_other_model = match (&record.model, index.model_behind(&record.key.model)) {
            (Some(then), Some(now)) => then != now,
            _ => false,
        };
        record.key.saw_changing_files || (has_other_model && record.started < index.reused_before())
    }

    /// The latest series that was run to its end, or failing that the longest. An ungradable one is left out whole,
    /// since the runs that cannot be graded may be the ones that did well, or badly.
    fn best_series(&self, ended: &[&IndexedRun], running: &[&RunningRun], ungradable: &[Series]) -> Option<Series> {
        let mut lengths: BTreeMap<Series, usize> = BTreeMap::new();
        for IndexedRun { record, .. } in ended {
            let was_cut_short = matches!(record.ending.loss(), Some(Loss::Interrupted | Loss::Budget));
            *lengths.entry(record.series).or_default() += usize::from(!was_cut_short);
        }
        for run in running {
            *lengths.entry(run.series).or_default() += 1;
        }
        lengths.retain(|series, _| self.known.now.duration_since(series.started) < MAX_AGE);
        lengths.retain(|series, _| !ungradable.contains(series));
        let complete = lengths.iter().rfind(|(series, length)| **length >= self.size_of(Some(**series)));
        complete.or(lengths.iter().max_by_key(|(_, length)| **length)).map(|(series, _)| *series)
    }

    /// A grader that would need what the store did not keep calls for a rerun, not a guess.
    fn can_grade(&self, record: &Record) -> bool {
        if !record.ending.is_graded() || self.known.index.is_fresh(record.id) {
            return true;
        }
        self.plan.graders.iter().all(|&(grader, _)| {
            record.can_regrade(&self.plan.spec.case.graders[grader].check)
                || self.known.index.verdict(record.id, self.case.checks[grader]).is_some()
        })
    }

    fn is_judged(&self, grader: usize) -> bool {
        self.plan.spec.case.graders[grader].check.is_judged()
    }

    /// A run with its verdicts. Those that it lacks and may have are added to `state.due`.
    fn run(&self, record: &Arc<Record>, order: Option<&Order>, state: &mut CellState) -> Run {
        let graders = if record.ending.is_graded() { self.plan.graders.as_slice() } else { &[] };
        let mut grades = Vec::new();
        let mut due = Vec::new();
        for &(grader, weight) in graders {
            let check = self.case.checks[grader];
            let order = order.filter(|order| order.checks.contains(&check));
            let verdict = self.known.index.verdict(record.id, check).filter(|found| {
                found.verdict.outcome != Outcome::Ungraded || order.is_none_or(|order| found.added > order.since)
            });
            if verdict.is_none() && (order.is_some() || !self.is_judged(grader)) {
                due.push(grader);
            }
            grades.push(Grade { grader, weight, verdict: verdict.map(|found| found.verdict.clone()) });
        }
        let grading = !due.is_empty() && self.can_grade(record);
        if grading {
            state.due.push((record.clone(), due));
        }
        Run {
            record: record.clone(),
            grades,
            grading,
            reused: record.started < self.known.index.reused_before(),
            chose_rival: firing::chose_rival(
                &self.plan.spec.case,
                &self.case.should_fire,
                &self.plan.spec.skills.loaded,
                record,
            ),
            call_failed: firing::failed_call(&self.case.should_fire, record).is_some(),
        }
    }

    fn estimate(&self) -> Option<RunEstimate> {
        let RunSpec { case, arm, key, .. } = &*self.plan.spec;
        let estimates = self.known.index.estimates();
        let judges = self.plan.graders.iter().filter(|(grader, _)| self.is_judged(*grader)).count();
        let mut run = estimates.run(&case.id, arm, key)?;
        if self.may_fire_for_the_first_time() {
            run = run.max(estimates.run_that_fires(key).unwrap_or(run));
        }
        Some(RunEstimate { usd: run.usd + judges as f64 * estimates.judgement_usd().unwrap_or_default(), ..run })
    }

    /// Whether the latest run missed a skill that the case wants, and whose description has changed since.
    fn may_fire_for_the_first_time(&self) -> bool {
        let spec = &*self.plan.spec;
        if spec.arm.is_baseline() {
            return false;
        }
        let records = self.known.index.runs_for(spec).map(|run| &run.record).filter(|record| record.arm == spec.arm);
        let Some(latest) = records.max_by_key(|record| record.started) else { return false };
        let description = |id: Digest, skill: &String| {
            self.known.revisions.iter().rfind(|revision| revision.id == id)?.descriptions.get(skill)
        };
        let has_fired = |skill: &String| latest.activity.fired.iter().any(|(fired, _)| fired == skill);
        let mut missed = self.case.should_fire.iter().filter(|skill| !has_fired(skill));
        missed.any(|skill| description(latest.revision, skill) != description(spec.revision, skill))
    }

    fn forecast(&self, lacking: usize, kept: usize, runs: &[Run], estimate: Option<RunEstimate>) -> Forecast {
        let grades = runs.iter().flat_map(|run| &run.grades).filter(|grade| self.is_judged(grade.grader));
        let judgements = grades.filter(|grade| matches!(grade.outcome(), None | Some(Outcome::Ungraded))).count();
        let cost = |count: usize, each: Option<f64>| if count == 0 { Some(0.0) } else { Some(each? * count as f64) };
        let runs_usd = cost(lacking, estimate.map(|estimate| estimate.usd));
        let judgements_usd = cost(judgements, self.known.index.estimates().judgement_usd());
        let usd = runs_usd.zip(judgements_usd).map(|(runs, judgements)| runs + judgements);
        let (kept, kept_baseline) = if self.plan.id.arm.is_baseline() { (0, kept) } else { (kept, 0) };
        Forecast { runs: lacking, judgements, usd, kept, kept_baseline }
    }

    /// What to show until the cell is full: the series that the user last saw, else the latest whole one, else the
    /// latest.
    fn stale_records(&self, current: &[&IndexedRun]) -> Vec<&'a Arc<Record>> {
        let wanted = self.plan.runs as usize;
        let mut records: Vec<&Arc<Record>> = self.visible_runs().map(|run| &run.record).collect();
        records.retain(|record| {
            record.arm == self.plan.id.arm
                && !is_lost(record)
                && (record.key.purpose() == Purpose::Score || self.plan.id.purpose == Purpose::Probe)
                && current.iter().all(|run| run.record.id != record.id)
        });
        records.sort_by_key(|record| (record.series, record.key.base, record.started));
        let last_seen = revision::last_seen(self.known.revisions, &self.plan.id.case);
        let all_series = records.chunk_by(|a, b| (a.series, a.key.base) == (b.series, b.key.base));
        let best = all_series.max_by_key(|series| (series.len() >= wanted, last_seen.contains(&series[0].series)));
        best.unwrap_or_default().iter().take(wanted).copied().collect()
    }
}

fn is_lost(record: &Record) -> bool {
    record.ending.loss().is_some()
}

/// In the order of their starts, so that a run keeps its place when it ends.
fn slots(ended: Vec<Run>, running: &[&RunningRun], queued: usize, wanted: usize) -> Vec<Slot> {
    let mut started: Vec<(Timestamp, Slot)> =
        ended.into_iter().map(|run| (run.record.started, Slot::Ended(run))).collect();
    started.extend(running.iter().map(|run| (run.since, Slot::Running { id: run.id, since: run.since })));
    started.sort_by_key(|(since, _)| *since);
    let mut slots: Vec<Slot> = started.into_iter().map(|(_, slot)| slot).collect();
    slots.resize(slots.len() + queued, Slot::Queued);
    slots.resize(wanted, Slot::Missing);
    slots
}
