//! What the tests of the scheduler share.

mod batches;
mod gradings;
mod order;
mod priority;
mod refusals;

use std::sync::Arc;
use std::time::Instant;

use jiff::SignedDuration;

use crate::engine::batch::{Batch, BatchId, Mode, Subset};
use crate::engine::budget::Budget;
use crate::engine::event::Bottleneck;
use crate::engine::results::{KnownResults, RunIndex, RunOrigin};
use crate::engine::scheduler::{Gradings, LiveBatch, Now, Scheduler};
use crate::engine::stop_reason::StopReason;
use crate::engine::tasks::{FreshRun, Grading, RunStage, RunStart};
use crate::engine::tests::builder::{Orchard, hour, known, name_of, record};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::model::run::{Ending, Record};
use crate::model::verdict::Verdict;

/// A scheduler, with the test in the place of the engine's loop and its tasks.
struct Scheduling {
    scheduler: Scheduler,
    gradings: Gradings,
    orchard: Orchard,
    index: RunIndex,
    budget: Budget,
    focus: Option<CaseId>,
    now: Now,
    revisions: Vec<Revision>,
    batches: u64,
}

impl Scheduling {
    fn new(jobs: usize) -> Self {
        let mut orchard = Orchard::new();
        orchard.settings.jobs = Some(jobs);
        let mut scheduler = Scheduler::new(64, Digest::default());
        scheduler.configure(&orchard.settings, false);
        Self {
            scheduler,
            gradings: Gradings::default(),
            orchard,
            index: RunIndex::default(),
            budget: Budget::default(),
            focus: None,
            now: Now { instant: Instant::now(), time: hour(0) },
            revisions: Vec::new(),
            batches: 0,
        }
    }

    fn admit_as(&mut self, batch: &Batch, is_experiment: bool) -> BatchId {
        self.batches += 1;
        self.now.time += SignedDuration::from_secs(1);
        let id = BatchId(self.batches);
        let plans = self.orchard.with_planner(|planner| planner.batch(batch)).unwrap();
        let known = KnownResults { now: self.now.time, revisions: &self.revisions, ..known(&self.index) };
        let live = LiveBatch::new(id, is_experiment, plans, batch.mode, known, |cell| self.scheduler.order(cell));
        self.scheduler.admit(live, &mut self.index, self.now);
        id
    }

    fn admit(&mut self, batch: &Batch) -> BatchId {
        self.admit_as(batch, false)
    }

    fn refresh(&mut self) {
        let changed = self.index.take_changed();
        self.scheduler.refresh(KnownResults { revisions: &self.revisions, ..known(&self.index) }, &changed);
    }

    fn start_runs(&mut self) -> Vec<RunStart> {
        let mut started = Vec::new();
        loop {
            self.refresh();
            match self.scheduler.start_run(
                self.focus.as_ref(),
                &self.budget,
                &self.gradings,
                || None,
                &mut self.index,
                self.now,
            ) {
                Some(start) => started.push(start),
                None => return started,
            }
        }
    }

    /// Starts runs, and has the provider answer until all of them have sent their prompts.
    fn start_answered_runs(&mut self) -> Vec<RunStart> {
        let runs = self.start_runs();
        for run in &runs {
            self.scheduler.note_stage(run.id, RunStage::Answered, self.now.instant);
        }
        assert!(self.start_runs().is_empty());
        runs
    }

    /// Returns whether the run is shown.
    fn end(&mut self, run: RunStart, ending: Ending) -> bool {
        let record = Arc::new(Record { id: run.id, ending, ..record(&run.spec, run.series) });
        let is_shown = self.scheduler.end_run(&record, &mut self.index, self.now);
        if is_shown {
            self.index.add_fresh(record.clone(), RunOrigin::ThisSession);
            let (evidence, unmasked) = (Arc::default(), Arc::default());
            self.gradings.add_fresh(FreshRun { record, evidence, unmasked, _reservation: run.reservation });
        }
        is_shown
    }

    fn start_gradings(&mut self) -> Vec<Grading> {
        self.refresh();
        let tables: Vec<_> = self.scheduler.batches().iter().map(LiveBatch::table).collect();
        let gradings = self.gradings.start(&tables, &self.index);
        self.gradings.release_ungraded(&mut self.index);
        gradings
    }

    fn grade(&mut self, gradings: Vec<Grading>) {
        for grading in gradings {
            for due in &grading.checks {
                self.index.add_verdict(grading.record.id, due.key, Arc::new(Verdict::new(true, "")));
            }
            self.gradings.end(&grading.record, &mut self.index);
        }
    }

    /// Ends each run at once, until none is left. Returns their cells in the order of their starts.
    fn run_to_the_end(&mut self, ending: &Ending) -> Vec<String> {
        let mut cells = Vec::new();
        loop {
            let runs = self.start_runs();
            if runs.is_empty() {
                return cells;
            }
            assert!(cells.len() < 100, "it goes on for ever");
            for run in runs {
                cells.push(name_of(&run.spec.cell()));
                self.end(run, ending.clone());
            }
            let gradings = self.start_gradings();
            self.grade(gradings);
        }
    }

    fn finished(&mut self) -> Vec<(BatchId, Option<StopReason>)> {
        self.refresh();
        let finished = self.scheduler.take_finished(&self.gradings, &mut self.index);
        finished.iter().map(|batch| (batch.id(), batch.result().stop_reason)).collect()
    }

    fn bottleneck(&self) -> Option<Bottleneck> {
        self.scheduler.progress(self.now).unwrap().bottleneck
    }
}

fn plain(mode: Mode) -> Batch {
    Batch { cases: Subset::only([CaseId::new("plain")]), arms: Subset::only([Arm::WITH]), mode, ..Batch::default() }
}

fn cells_of<'a>(runs: impl IntoIterator<Item = &'a RunStart>) -> String {
    Vec::from_iter(runs.into_iter().map(|run| name_of(&run.spec.cell()))).join(" ")
}

fn cancelled(runs: &[RunStart]) -> usize {
    runs.iter().filter(|run| run.cancel.is_cancelled()).count()
}
