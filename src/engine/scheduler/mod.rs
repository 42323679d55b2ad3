//! Decides which run starts next and which must stop, for all batches under one budget and one limit on concurrency.
//! It starts no task itself: work leaves as values, and time comes as an argument.

mod cache;
mod clock;
mod gradings;
mod live_batch;
mod pace;
mod progress;
mod runs;
mod waits;

use std::cmp::Reverse;
use std::time::Instant;

pub use self::clock::Now;
pub use self::gradings::Gradings;
pub use self::live_batch::LiveBatch;
use self::runs::{ActiveRuns, Cancellation, NextRun};
use super::budget::Budget;
use super::event::{Bottleneck, Progress};
use super::plan::{CasePlan, CellId, CellPlan, RunSpec};
use super::results::{CaseTable, CellState, ChangedCases, KnownResults, Order, RunEstimate, RunIndex};
use super::stop_reason::StopReason;
use super::tasks::{RunStage, RunStart};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Purpose, Record, RunId, Series};
use crate::model::settings::Settings;

/// Reserved for each run until some run has shown what one costs.
const UNKNOWN_COST_USD: f64 = 1.0;

/// How much more than a guessed cost is reserved. Runs that the budget cuts short are paid for and count for nothing.
const MARGIN_ON_A_GUESS: f64 = 2.0;

pub struct Scheduler {
    /// Oldest first.
    batches: Vec<LiveBatch>,
    runs: ActiveRuns,
    /// What last kept a queued run from starting.
    bottleneck: Option<Bottleneck>,
}

impl Scheduler {
    /// `seed` makes run ids differ from those of every other process.
    pub fn new(cores: usize, seed: Digest) -> Self {
        Self { batches: Vec::new(), runs: ActiveRuns::new(cores, seed), bottleneck: None }
    }

    pub fn configure(&mut self, settings: &Settings, is_subscription: bool) {
        self.runs.configure(settings, is_subscription);
    }

    pub fn batches(&self) -> &[LiveBatch] {
        &self.batches
    }

    pub fn runs(&self) -> &ActiveRuns {
        &self.runs
    }

    pub fn is_idle(&self) -> bool {
        self.batches.is_empty() && self.runs.is_empty()
    }

    pub fn progress(&self, now: Now) -> Option<Progress> {
        progress::of(&self.batches, &self.runs, self.bottleneck, now)
    }

    /// They have to be prepared again with each load.
    pub fn arms_of_experiments(&self) -> impl Iterator<Item = &Arm> {
        let experiments = self.batches.iter().filter(|batch| batch.is_experiment());
        experiments.flat_map(LiveBatch::orders).map(|(cell, _)| &cell.arm)
    }

    /// The newest order for a cell.
    pub fn order(&self, cell: &CellId) -> Option<&Order> {
        self.batches.iter().rev().find_map(|batch| batch.order(cell))
    }

    pub fn admit(&mut self, mut batch: LiveBatch, index: &mut RunIndex, now: Now) {
        self.runs.begin_batch(now.instant);
        batch.shorten_waits(self.runs.limit(), index);
        batch.mark_cases(index);
        for earlier in &mut self.batches {
            earlier.give_way_to(&batch);
        }
        self.batches.push(batch);
        self.cancel_unwanted(Cancellation::Withdrawn, index);
    }

    pub fn replan(&mut self, index: &mut RunIndex, mut replan: impl FnMut(&CasePlan) -> Option<CasePlan>) {
        for batch in &mut self.batches {
            batch.replan(index, &mut replan);
        }
        self.cancel_unwanted(Cancellation::Withdrawn, index);
    }

    pub fn note_files_changed(&mut self, board: &CaseTable) {
        for batch in &mut self.batches {
            batch.note_files_changed(board);
        }
    }

    /// Returns whether there was any such batch.
    pub fn stop(&mut self, which: impl Fn(&LiveBatch) -> bool, reason: &StopReason, index: &mut RunIndex) -> bool {
        let mut was_any = false;
        for batch in self.batches.iter_mut().filter(|batch| which(batch)) {
            batch.stop(reason, index);
            was_any = true;
        }
        self.cancel_unwanted(Cancellation::Interrupted, index);
        was_any
    }

    fn cancel_unwanted(&mut self, cancellation: Cancellation, index: &mut RunIndex) {
        let is_ordered = |spec: &RunSpec, series: Series| self.batches.iter().any(|batch| batch.wants(spec, series));
        self.runs.cancel_unwanted(is_ordered, cancellation, index);
    }

    pub fn refresh(&mut self, known: KnownResults, changed: &ChangedCases) {
        for batch in &mut self.batches {
            batch.refresh(known, changed);
        }
    }

    /// Lets started runs send their prompts, and returns the next run to start, if there is one and room for it. Call
    /// `refresh` before the next call.
    pub fn start_run(
        &mut self,
        focus: Option<&CaseId>,
        budget: &Budget,
        gradings: &Gradings,
        free_memory: impl FnOnce() -> Option<u64>,
        index: &mut RunIndex,
        now: Now,
    ) -> Option<RunStart> {
        self.runs.release_prompts(now.instant);
        self.bottleneck = None;
        let (batch, plan, state) = next_cell(&self.batches, &self.runs, focus, now.instant)?;
        self.bottleneck = self.runs.bottleneck(gradings.judged(), free_memory, now.instant);
        if self.bottleneck.is_some() {
            return None;
        }
        let Some(reservation) = budget.reserve(cost_to_reserve(state.estimate)) else {
            self.bottleneck = Some(Bottleneck::Budget);
            return None;
        };
        let is_focused_probe = focus == Some(&plan.id.case) && plan.spec.key.purpose() == Purpose::Probe;
        let next = NextRun {
            batch: batch.id(),
            order: batch.order(&plan.id)?,
            expected_duration: state.expected_duration(),
            wait: batch.wait_of(&plan.id),
            is_urgent: is_focused_probe && batch.ended_runs() == 0,
        };
        Some(self.runs.start(next, reservation, index, now))
    }

    pub fn note_stage(&mut self, id: RunId, stage: RunStage, now: Instant) {
        self.runs.note_stage(id, stage, now);
    }

    /// The provider answered 429 or 529.
    pub fn note_refusal(&mut self, id: RunId, gradings: &Gradings, index: &mut RunIndex) {
        self.runs.note_refusal(id, gradings.judged(), index);
    }

    /// Returns whether the run is to be shown. One that is not is made again if it is still wanted.
    pub fn end_run(&mut self, record: &Record, index: &mut RunIndex, now: Now) -> bool {
        let Some(id) = self.runs.end(record, index, now) else { return false };
        if let Some(batch) = self.batches.iter_mut().find(|batch| batch.id() == id) {
            batch.count_ended_run();
        }
        true
    }

    /// Removes the batches that have nothing left to run or grade.
    pub fn take_finished(&mut self, gradings: &Gradings, index: &mut RunIndex) -> Vec<LiveBatch> {
        let is_finished = |batch: &mut LiveBatch| {
            batch.table().is_settled() && !self.runs.is_stopping_any_of(batch.id()) && !gradings.concerns(batch)
        };
        let finished: Vec<LiveBatch> = self.batches.extract_if(.., is_finished).collect();
        for batch in &finished {
            batch.mark_cases(index);
        }
        finished
    }
}

/// The cell whose run starts next: the focused case first, then a run that need not wait for the cache, then the
/// longest, and the baseline last. Among equals, the first.
fn next_cell<'a>(
    batches: &'a [LiveBatch],
    runs: &ActiveRuns,
    focus: Option<&CaseId>,
    now: Instant,
) -> Option<(&'a LiveBatch, &'a CellPlan, &'a CellState)> {
    let would_wait = |batch: &LiveBatch, plan: &CellPlan, state: &CellState| {
        state.running > 0 && runs.would_wait_for_cache(&plan.spec, batch.wait_of(&plan.id), now)
    };
    let mut candidates = Vec::new();
    for batch in batches {
        let table = batch.table();
        let focused = focus.and_then(|case| table.case(case)).into_iter().flat_map(|case| case.cells());
        let ready = table.queued_cells().find(|(plan, state)| !would_wait(batch, plan, state));
        for (plan, state) in focused.chain(ready).chain(table.queued_cells().next()) {
            if state.queued > 0 {
                candidates.push((batch, plan, state));
            }
        }
    }
    candidates.into_iter().min_by_key(|(batch, plan, state)| {
        let is_focused = focus == Some(&plan.id.case);
        (!is_focused, would_wait(batch, plan, state), Reverse(state.expected_duration()), plan.id.arm.is_baseline())
    })
}

fn cost_to_reserve(estimate: Option<RunEstimate>) -> f64 {
    match estimate {
        None => UNKNOWN_COST_USD,
        Some(estimate) if estimate.is_guess => estimate.usd * MARGIN_ON_A_GUESS,
        Some(estimate) => estimate.usd,
    }
}
