//! Which runs are being graded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::live_batch::LiveBatch;
use crate::engine::results::{CaseState, CaseTable, RunIndex};
use crate::engine::tasks::{DueCheck, FreshRun, Grading};
use crate::model::case::CaseId;
use crate::model::run::{Record, RunId};

/// Each grading of a stored run holds its transcript in memory.
const MAX_REGRADINGS: usize = 8;

#[derive(Default)]
pub struct Gradings {
    active: HashMap<RunId, ActiveGrading>,
    /// Runs that have just ended, until their first grading starts.
    fresh: HashMap<RunId, FreshRun>,
}

struct ActiveGrading {
    /// The cases that show the run.
    cases: BTreeSet<CaseId>,
    is_judged: bool,
    cancel: CancellationToken,
}

impl Gradings {
    pub fn is_idle(&self) -> bool {
        self.active.is_empty()
    }

    /// The runs that are with their judges, or have just ended and may be about to be.
    pub fn judged(&self) -> usize {
        self.active.values().filter(|grading| grading.is_judged).count() + self.fresh.len()
    }

    pub fn concerns(&self, batch: &LiveBatch) -> bool {
        self.active.values().any(|grading| grading.concerns(batch))
    }

    pub fn add_fresh(&mut self, run: FreshRun) {
        self.fresh.insert(run.record.id, run);
    }

    /// The gradings that are due in these tables and can start now. Fresh runs never wait.
    pub fn start(&mut self, tables: &[&CaseTable], index: &RunIndex) -> Vec<Grading> {
        let mut starting = HashMap::new();
        let fresh: Vec<Arc<Record>> = self.fresh.values().map(|run| run.record.clone()).collect();
        for table in tables {
            for case in fresh.iter().flat_map(|record| table.cases_of(record)) {
                self.start_in(case, index, &mut starting);
            }
        }
        for case in tables.iter().flat_map(|table| table.cases_to_grade()) {
            if self.active.len() >= MAX_REGRADINGS {
                break;
            }
            self.start_in(case, index, &mut starting);
        }
        starting.into_values().collect()
    }

    fn start_in(&mut self, case: &CaseState, index: &RunIndex, starting: &mut HashMap<RunId, Grading>) {
        for (plan, state) in case.cells() {
            for (record, graders) in &state.due {
                let has_room = self.fresh.contains_key(&record.id) || self.active.len() < MAX_REGRADINGS;
                if has_room && !self.active.contains_key(&record.id) {
                    starting.insert(record.id, self.begin(record, &plan.spec.judge));
                }
                let Some(grading) = starting.get_mut(&record.id) else { continue };
                // One run can be in several cells, and two graders can be the same check.
                for &position in graders {
                    let key = case.plan.checks[position];
                    if grading.checks.iter().all(|other| other.key != key) {
                        let grader = plan.spec.case.graders[position].clone();
                        let passed_before = index.last_judged(record.id, &grader.name).map(|last| last.passed());
                        grading.checks.push(DueCheck { key, grader, passed_before, votes: Vec::new() });
                    }
                }
                self.note_checks(grading, case);
            }
        }
    }

    /// A grading with no checks yet.
    fn begin(&mut self, record: &Arc<Record>, judge: &str) -> Grading {
        let cancel = CancellationToken::new();
        self.active
            .insert(record.id, ActiveGrading { cases: BTreeSet::new(), is_judged: false, cancel: cancel.clone() });
        let fresh = self.fresh.remove(&record.id);
        Grading { record: record.clone(), checks: Vec::new(), judge: judge.to_owned(), fresh, cancel }
    }

    /// A grading has been given its checks for one case.
    fn note_checks(&mut self, grading: &Grading, case: &CaseState) {
        if let Some(active) = self.active.get_mut(&grading.record.id) {
            active.cases.insert(case.plan.entry.id.clone());
            active.is_judged = grading.checks.iter().any(|due| due.grader.check.is_judged());
        }
    }

    /// Lets go of the fresh runs that `start` found nothing to grade in.
    pub fn release_ungraded(&mut self, index: &mut RunIndex) {
        for (_, run) in self.fresh.drain() {
            index.release_evidence(&run.record);
        }
    }

    /// A grading that adds votes to a judged verdict. `None` if there is no such verdict, or the run is being graded.
    pub fn ask_again(&mut self, case: &CaseState, run: RunId, grader: &str, index: &RunIndex) -> Option<Grading> {
        if self.active.contains_key(&run) {
            return None;
        }
        let spec = &case.plan.cells.first()?.spec;
        let position = spec.case.graders.iter().position(|each| each.name == grader)?;
        let key = case.plan.checks[position];
        let earlier = &index.verdict(run, key)?.verdict;
        let mut shown = case.row.cells.iter().flat_map(|cell| cell.runs().chain(&cell.stale));
        let record = shown.find(|shown| shown.record.id == run)?.record.clone();
        let check = DueCheck {
            key,
            grader: spec.case.graders[position].clone(),
            passed_before: Some(earlier.passed()),
            votes: earlier.votes.clone(),
        };
        let grading = Grading { checks: vec![check], ..self.begin(&record, &spec.judge) };
        self.note_checks(&grading, case);
        Some(grading)
    }

    /// A verdict has come for this run.
    pub fn note_verdict(&self, run: RunId, index: &mut RunIndex) {
        for case in self.active.get(&run).into_iter().flat_map(|grading| &grading.cases) {
            index.mark_changed(case);
        }
    }

    pub fn end(&mut self, record: &Record, index: &mut RunIndex) {
        self.note_verdict(record.id, index);
        self.active.remove(&record.id);
        index.release_evidence(record);
    }

    /// Interrupts the judges that none of these batches is waiting for.
    pub fn cancel_unwanted(&self, batches: &[LiveBatch]) {
        for grading in self.active.values() {
            if !batches.iter().any(|batch| batch.keeps_running() && grading.concerns(batch)) {
                grading.cancel.cancel();
            }
        }
    }
}

impl ActiveGrading {
    fn concerns(&self, batch: &LiveBatch) -> bool {
        self.cases.iter().any(|case| batch.table().case(case).is_some())
    }
}
