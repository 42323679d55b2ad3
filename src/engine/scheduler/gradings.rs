//! Which runs are being graded. Grading holds no agent's slot.

use std::collections::{BTreeSet, HashMap};

use tokio_util::sync::CancellationToken;

use super::LiveBatch;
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
    cancel: CancellationToken,
}

impl Gradings {
    pub fn is_idle(&self) -> bool {
        self.active.is_empty()
    }

    pub fn concerns(&self, batch: &LiveBatch) -> bool {
        self.active.values().any(|grading| grading.concerns(batch))
    }

    pub fn add_fresh(&mut self, run: FreshRun) {
        self.fresh.insert(run.record.id, run);
    }

    /// The gradings that are due in these tables and can start now.
    pub fn start<'a>(&mut self, tables: impl Iterator<Item = &'a CaseTable>, index: &mut RunIndex) -> Vec<Grading> {
        let mut starting: HashMap<RunId, Grading> = HashMap::new();
        for case in tables.flat_map(CaseTable::cases) {
            for (plan, state) in case.cells() {
                for (record, graders) in &state.due {
                    let has_room = self.fresh.contains_key(&record.id) || self.active.len() < MAX_REGRADINGS;
                    if has_room && !self.active.contains_key(&record.id) {
                        let cancel = CancellationToken::new();
                        self.active.insert(record.id, ActiveGrading { cases: BTreeSet::new(), cancel: cancel.clone() });
                        let fresh = self.fresh.remove(&record.id);
                        let judge = plan.spec.judge.clone();
                        starting.insert(
                            record.id,
                            Grading { record: record.clone(), checks: Vec::new(), judge, fresh, cancel },
                        );
                    }
                    let Some((grading, active)) = starting.get_mut(&record.id).zip(self.active.get_mut(&record.id))
                    else {
                        continue;
                    };
                    active.cases.insert(plan.id.case.clone());
                    // One run can be in several cells, and two graders can be the same check.
                    for &grader in graders {
                        let key = case.plan.checks[grader];
                        if grading.checks.iter().all(|other| other.key != key) {
                            let grader = plan.spec.case.graders[grader].clone();
                            let passed_before = index.last_judged(record.id, &grader.name).map(|last| last.passed());
                            grading.checks.push(DueCheck { key, grader, passed_before, votes: Vec::new() });
                        }
                    }
                }
            }
        }
        for (_, ungraded) in self.fresh.drain() {
            index.release_evidence(&ungraded.record);
        }
        starting.into_values().collect()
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
        let cancel = CancellationToken::new();
        self.active.insert(run, ActiveGrading { cases: [case.plan.entry.id.clone()].into(), cancel: cancel.clone() });
        Some(Grading { record, checks: vec![check], judge: spec.judge.clone(), fresh: None, cancel })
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
