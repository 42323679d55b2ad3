//! Decides which run starts next and which must stop, for all batches under one budget and one limit on concurrency.
//! It starts no task itself: work leaves as values, and time comes as an argument.

mod cache;
mod gradings;
mod live_batch;
mod pace;
mod progress;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use self::cache::PromptCache;
pub use self::gradings::Gradings;
pub use self::live_batch::LiveBatch;
use self::pace::{Load, Pace};
use super::batch::BatchId;
use super::budget::Budget;
use super::event::Bottleneck;
use super::plan::{CasePlan, CellId, CellPlan, RunSpec};
use super::results::{CaseTable, CellState, ChangedCases, Facts, Order, RunEstimate, RunIndex, RunningRun};
use super::stop_reason::StopReason;
use super::tasks::{RunStage, RunStart};
use crate::agent::StartSignal;
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Loss, Purpose, Record, RunId, Series};
use crate::model::settings::Settings;

/// Reserved for each run until some run has shown what one costs.
const UNKNOWN_COST_USD: f64 = 1.0;

/// How much more than a guessed cost is reserved. Runs that the budget cuts short are paid for and count for nothing.
const MARGIN_ON_A_GUESS: f64 = 2.0;

/// A starting CLI keeps one core busy for at most about this long. After that it is waiting for something.
const START_UP: Duration = Duration::from_millis(500);

/// How many runs in a row may end on a rate limit, and be made again, before such a run is an error.
const RATE_LIMIT_RETRIES: usize = 2;

pub struct Scheduler {
    /// Oldest first.
    batches: Vec<LiveBatch>,
    /// In the order of their starts.
    runs: Vec<ActiveRun>,
    pace: Pace,
    cache: PromptCache,
    /// Makes run ids differ from those of every other process.
    seed: Digest,
    started_runs: u64,
    rate_limited_in_a_row: usize,
    bottleneck: Option<Bottleneck>,
    /// When the last run with hooks, real servers or a scaffold ended.
    programs_ended: Option<Timestamp>,
}

struct ActiveRun {
    id: RunId,
    batch: BatchId,
    spec: Arc<RunSpec>,
    series: Series,
    started: Instant,
    stage: RunStage,
    /// Its latest request was refused, and the CLI waits to try again.
    is_refused: bool,
    fate: Fate,
    may_send: StartSignal,
    cancel: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Wanted,
    /// Its batch was stopped, and will show it as interrupted.
    Interrupted,
    /// It is being stopped and will not be shown: it is outdated, or will be made again.
    Withdrawn,
}

/// The moment of a decision, on both clocks.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub time: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), time: Timestamp::now() }
    }
}

impl Scheduler {
    pub fn new(cores: usize, seed: Digest) -> Self {
        Self {
            batches: Vec::new(),
            runs: Vec::new(),
            pace: Pace::new(cores),
            cache: PromptCache::default(),
            seed,
            started_runs: 0,
            rate_limited_in_a_row: 0,
            bottleneck: None,
            programs_ended: None,
        }
    }

    pub fn configure(&mut self, settings: &Settings, is_subscription: bool) {
        self.pace.configure(settings, is_subscription);
    }

    pub fn concurrency(&self) -> usize {
        self.pace.limit().0
    }

    pub fn batches(&self) -> &[LiveBatch] {
        &self.batches
    }

    pub fn is_idle(&self) -> bool {
        self.batches.is_empty() && self.runs.is_empty()
    }

    pub fn is_active(&self, run: RunId) -> bool {
        self.runs.iter().any(|active| active.id == run)
    }

    /// The last moment at which a run had hooks, real servers or a scaffold going, which can write anywhere.
    pub fn programs_ran_until(&self, now: Timestamp) -> Option<Timestamp> {
        if self.runs.iter().any(|run| run.spec.starts_programs) { Some(now) } else { self.programs_ended }
    }

    /// They have to be prepared again with each load.
    pub fn arms_of_experiments(&self) -> impl Iterator<Item = &Arm> {
        self.batches.iter().filter(|batch| batch.is_experiment).flat_map(LiveBatch::orders).map(|(cell, _)| &cell.arm)
    }

    /// The judged graders of the runs under way, once none of those needs a core to start.
    pub fn judges_to_expect(&self) -> usize {
        if self.runs.iter().any(|run| run.stage == RunStage::Starting) {
            return 0;
        }
        let scored = self.runs.iter().filter(|run| run.spec.key.purpose() == Purpose::Score);
        scored.flat_map(|run| &run.spec.case.graders).filter(|grader| grader.check.is_judged()).count()
    }

    /// The newest order for a cell.
    pub fn order(&self, cell: &CellId) -> Option<&Order> {
        self.batches.iter().rev().find_map(|batch| batch.order(cell))
    }

    pub fn admit(&mut self, batch: LiveBatch, index: &mut RunIndex, now: Now) {
        self.cache.forget_expired(now.instant);
        for (cell, order) in batch.orders() {
            index.mark_changed(&cell.case);
            self.note_cached(&order.spec, index, now);
        }
        if !batch.is_experiment {
            for earlier in self.batches.iter_mut().filter(|earlier| !earlier.is_experiment) {
                earlier.give_way_to(&batch);
            }
        }
        self.batches.push(batch);
        self.cancel_unwanted(Fate::Withdrawn, index);
    }

    /// Stored runs of the last minutes, also those of another process, have left their requests in the cache.
    fn note_cached(&mut self, spec: &RunSpec, index: &RunIndex, now: Now) {
        let alike = index.runs_for(spec).map(|run| &run.record).filter(|record| record.key.model == spec.key.model);
        for record in alike.filter(|record| record.ending.loss().is_none()) {
            let shared = if record.key.base == spec.key.base { &spec.prefixes[..] } else { &spec.prefixes[..1] };
            self.cache.note_response(shared, now.time.duration_since(record.started).unsigned_abs(), now.instant);
        }
    }

    pub fn replan(&mut self, index: &mut RunIndex, mut replan: impl FnMut(&CasePlan) -> Option<CasePlan>) {
        for batch in &mut self.batches {
            batch.replan(index, &mut replan);
        }
        self.cancel_unwanted(Fate::Withdrawn, index);
    }

    pub fn note_files_changed(&mut self, board: &CaseTable) {
        for batch in &mut self.batches {
            batch.note_files_changed(board);
        }
    }

    pub fn stop(&mut self, which: impl Fn(&LiveBatch) -> bool, reason: &StopReason, index: &mut RunIndex) {
        for batch in self.batches.iter_mut().filter(|batch| which(batch)) {
            batch.stop(reason, index);
        }
        self.cancel_unwanted(Fate::Interrupted, index);
    }

    /// Stops the runs that no batch wants any more. Their cost still counts.
    fn cancel_unwanted(&mut self, fate: Fate, index: &mut RunIndex) {
        for run in self.runs.iter_mut().filter(|run| run.fate == Fate::Wanted) {
            let cell = run.spec.cell();
            let mut orders =
                self.batches.iter().filter(|batch| batch.keeps_running()).filter_map(|batch| batch.order(&cell));
            if !orders.any(|order| order.series == run.series && order.spec.key.base == run.spec.key.base) {
                // A run that has sent nothing is no result at all.
                run.cancel(if run.may_send.is_given() { fate } else { Fate::Withdrawn }, index);
            }
        }
    }

    pub fn refresh(&mut self, facts: Facts, changed: &ChangedCases) {
        for batch in &mut self.batches {
            batch.refresh(facts, changed);
        }
    }

    /// Lets each started run send its prompt, once the cache and the provider allow.
    pub fn release_prompts(&mut self, now: Instant) {
        let wanted = || self.runs.iter().filter(|run| run.fate == Fate::Wanted);
        let mut sending = wanted().filter(|run| run.may_send.is_given()).count();
        for run in wanted().filter(|run| !run.may_send.is_given()) {
            if sending < self.pace.limit().0 && !self.cache.is_being_written(&run.spec.prefixes, now) {
                self.cache.note_request(&run.spec.prefixes, now);
                run.may_send.give();
                sending += 1;
            }
        }
    }

    /// The next run to start, if there is one and room for it. Call `refresh` before the next call.
    pub fn start_run(
        &mut self,
        focus: Option<&CaseId>,
        budget: &Budget,
        free_memory: impl FnOnce() -> Option<u64>,
        index: &mut RunIndex,
        now: Now,
    ) -> Option<RunStart> {
        self.bottleneck = None;
        if !self.batches.iter().any(LiveBatch::has_queued_runs) {
            return None;
        }
        self.bottleneck = self.pace.bottleneck(self.load(now.instant), free_memory);
        if self.bottleneck.is_some() {
            return None;
        }
        let (batch, order, estimate) = self.most_urgent(focus, now.instant)?;
        let Some(reservation) = budget.reserve(cost_to_reserve(estimate)) else {
            self.bottleneck = Some(Bottleneck::Budget);
            return None;
        };
        let (spec, series) = (order.spec.clone(), order.series);
        self.started_runs += 1;
        let id = RunId(Digest::of(&(self.seed, self.started_runs)));
        let (may_send, cancel) = (StartSignal::pending(), CancellationToken::new());
        index.start(RunningRun { id, spec: spec.clone(), series, since: now.time });
        self.runs.push(ActiveRun {
            id,
            batch,
            spec: spec.clone(),
            series,
            started: now.instant,
            stage: RunStage::Starting,
            is_refused: false,
            fate: Fate::Wanted,
            may_send: may_send.clone(),
            cancel: cancel.clone(),
        });
        self.release_prompts(now.instant);
        Some(RunStart { id, spec, series, since: now.time, may_send, cancel, reservation: Arc::new(reservation) })
    }

    fn load(&self, now: Instant) -> Load {
        let wanted = || self.runs.iter().filter(|run| run.fate == Fate::Wanted);
        let starting = wanted().filter(|run| run.stage == RunStage::Starting && now < run.started + START_UP).count();
        Load { runs: wanted().count(), starting, stopping: self.runs.len() - wanted().count() }
    }

    /// The focused case first. Then a run that need not wait for the cache, and of those the longest, so that none
    /// is left to run alone at the end.
    fn most_urgent(&self, focus: Option<&CaseId>, now: Instant) -> Option<(BatchId, &Order, Option<RunEstimate>)> {
        let urgency = |plan: &CellPlan, state: &CellState| {
            let has_leader = state.running > 0 && self.cache.is_being_written(&plan.spec.prefixes, now);
            let seconds = state.estimate.map_or(f64::INFINITY, |estimate| estimate.seconds);
            (focus == Some(&plan.id.case), !has_leader, seconds, !plan.id.arm.is_baseline())
        };
        let cells =
            self.batches.iter().flat_map(|batch| batch.table().cells().map(move |(plan, state)| (batch, plan, state)));
        let queued = cells.filter(|(_, _, state)| state.queued > 0).map(|cell| (urgency(cell.1, cell.2), cell));
        // Among equals, the first.
        let (_, (batch, plan, state)) = queued.reduce(|best, next| if next.0 > best.0 { next } else { best })?;
        Some((batch.id, batch.order(&plan.id)?, state.estimate))
    }

    pub fn note_stage(&mut self, id: RunId, stage: RunStage, now: Instant) {
        let Some(run) = self.runs.iter_mut().find(|run| run.id == id) else { return };
        run.stage = run.stage.max(stage);
        if stage == RunStage::Answered {
            run.is_refused = false;
            self.cache.note_response(&run.spec.prefixes, Duration::ZERO, now);
        }
    }

    /// The provider answered 429 or 529.
    pub fn note_refusal(&mut self, id: RunId, index: &mut RunIndex) {
        let is_served = |run: &&ActiveRun| {
            run.id != id && run.fate == Fate::Wanted && run.stage >= RunStage::Requested && !run.is_refused
        };
        let served = self.runs.iter().filter(is_served).count();
        let Some(run) = self.runs.iter_mut().find(|run| run.id == id && run.fate == Fate::Wanted) else { return };
        run.is_refused = true;
        self.pace.note_refusal(served);
        // The CLI would wait ever longer between tries. A run that has cost nothing goes back to the queue instead,
        // and starts again as soon as another ends.
        if run.stage < RunStage::Answered && served > 0 {
            run.cancel(Fate::Withdrawn, index);
        }
    }

    /// Returns whether the run is to be shown. One that is not is made again if it is still wanted.
    pub fn end_run(&mut self, record: &Record, index: &mut RunIndex, now: Now) -> bool {
        index.remove_running(record.id);
        let Some(run) = self.runs.extract_if(.., |run| run.id == record.id).next() else { return false };
        if run.spec.starts_programs {
            self.programs_ended = Some(now.time);
        }
        match record.ending.loss() {
            None => {
                self.cache.note_response(&run.spec.prefixes, now.instant.duration_since(run.started), now.instant);
                self.pace.note_good_run();
                self.rate_limited_in_a_row = 0;
            }
            Some(loss) => {
                if run.may_send.is_given() {
                    self.cache.note_failure(&run.spec.prefixes);
                }
                if run.fate == Fate::Withdrawn || (matches!(loss, Loss::Throttled(_)) && self.retries_rate_limit()) {
                    return false;
                }
            }
        }
        if let Some(batch) = self.batches.iter_mut().find(|batch| batch.id == run.batch) {
            batch.ended_runs += 1;
        }
        true
    }

    /// Runs that are refused while others go on are always made again, with fewer at once.
    fn retries_rate_limit(&mut self) -> bool {
        let others = self.runs.iter().filter(|run| run.fate == Fate::Wanted && run.may_send.is_given()).count();
        self.pace.note_refusal(others);
        if others == 0 {
            self.rate_limited_in_a_row += 1;
        }
        self.rate_limited_in_a_row <= RATE_LIMIT_RETRIES
    }

    /// Removes the batches that have nothing left to do. `is_grading` says whether a case's runs are being graded.
    pub fn take_finished(&mut self, is_grading: impl Fn(&LiveBatch) -> bool, index: &mut RunIndex) -> Vec<LiveBatch> {
        let is_finished = |batch: &mut LiveBatch| {
            // A stopped run reports its cost as it ends.
            let awaits_cost = self.runs.iter().any(|run| run.batch == batch.id && run.fate != Fate::Wanted);
            batch.is_settled() && !awaits_cost && !is_grading(batch)
        };
        let finished: Vec<LiveBatch> = self.batches.extract_if(.., is_finished).collect();
        for (cell, _) in finished.iter().flat_map(LiveBatch::orders) {
            index.mark_changed(&cell.case);
        }
        finished
    }
}

impl ActiveRun {
    fn cancel(&mut self, fate: Fate, index: &mut RunIndex) {
        self.fate = fate;
        self.cancel.cancel();
        if fate == Fate::Withdrawn {
            index.remove_running(self.id);
        }
    }
}

fn cost_to_reserve(estimate: Option<RunEstimate>) -> f64 {
    match estimate {
        None => UNKNOWN_COST_USD,
        Some(estimate) if estimate.is_guess => estimate.usd * MARGIN_ON_A_GUESS,
        Some(estimate) => estimate.usd,
    }
}
