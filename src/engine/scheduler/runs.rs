//! The runs under way: whether there is room for another, when each may send its prompt, and which are made again.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::cache::PromptCache;
use super::clock::Now;
use super::pace::{Pace, RunCounts};
use super::waits::CacheWait;
use crate::agent::{Priority, StartSignal};
use crate::engine::batch::BatchId;
use crate::engine::budget::Reservation;
use crate::engine::event::Bottleneck;
use crate::engine::plan::RunSpec;
use crate::engine::results::{Order, RunIndex, RunningRun};
use crate::engine::tasks::{RunStage, RunStart};
use crate::grade::VOTES_AT_ONCE;
use crate::model::digest::Digest;
use crate::model::run::{Loss, Purpose, Record, RunId, Series};
use crate::model::settings::Settings;

/// A starting CLI keeps one core busy for at most about this long. After that it is waiting for something.
const START_UP: Duration = Duration::from_millis(500);

/// The same for a started CLI, from its prompt to its first request.
const PROMPT_TO_REQUEST: Duration = Duration::from_millis(150);

/// How many runs in a row may end on a rate limit, and be made again, before such a run is an error.
const RATE_LIMIT_RETRIES: usize = 2;

pub struct ActiveRuns {
    /// In the order of their starts.
    runs: Vec<ActiveRun>,
    pace: Pace,
    cache: PromptCache,
    /// Makes run ids differ from those of every other process.
    seed: Digest,
    started_runs: u64,
    rate_limited_in_a_row: usize,
    /// When the last run with hooks, real servers or a scaffold ended.
    programs_ended: Option<Timestamp>,
}

struct ActiveRun {
    id: RunId,
    batch: BatchId,
    spec: Arc<RunSpec>,
    series: Series,
    started: Instant,
    /// When it was allowed to send its prompt.
    released: Option<Instant>,
    expected_duration: Duration,
    stage: RunStage,
    wait: CacheWait,
    /// As `NextRun::is_urgent`, for one run at a time.
    is_urgent: bool,
    /// Its latest request was refused, and the CLI waits to try again.
    is_refused: bool,
    /// `None` while a batch wants it.
    cancellation: Option<Cancellation>,
    may_send: StartSignal,
    cancel: CancellationToken,
}

/// A run that the scheduler has chosen to start.
pub struct NextRun<'a> {
    pub batch: BatchId,
    pub order: &'a Order,
    pub expected_duration: Duration,
    pub wait: CacheWait,
    /// It is a probe of the case in focus, and its batch has no result yet.
    pub is_urgent: bool,
}

/// What becomes of a run that is being stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    /// Its batch was stopped, and will show it as interrupted.
    Interrupted,
    /// It will not be shown: it is outdated, or will be made again.
    Withdrawn,
}

impl ActiveRuns {
    pub fn new(cores: usize, seed: Digest) -> Self {
        Self {
            runs: Vec::new(),
            pace: Pace::new(cores),
            cache: PromptCache::default(),
            seed,
            started_runs: 0,
            rate_limited_in_a_row: 0,
            programs_ended: None,
        }
    }

    pub fn configure(&mut self, settings: &Settings, is_subscription: bool) {
        self.pace.configure(settings, is_subscription);
    }

    /// How many may be under way just now.
    pub fn limit(&self) -> usize {
        self.pace.limit().0
    }

    /// How many calls of judges and mocks may be under way just now.
    pub fn call_limit(&self) -> usize {
        // A run makes no request while it waits for a mock, so the mock's call takes its place.
        self.pace.call_limit(self.wanted().filter(|run| !run.spec.case.mocks.asks_a_model()).count())
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn contains(&self, id: RunId) -> bool {
        self.runs.iter().any(|run| run.id == id)
    }

    fn wanted(&self) -> impl Iterator<Item = &ActiveRun> {
        self.runs.iter().filter(|run| run.is_wanted())
    }

    /// Those that the reader is shown, each with when it started.
    pub fn shown(&self) -> impl Iterator<Item = (&RunSpec, Instant)> {
        let shown = self.runs.iter().filter(|run| run.cancellation != Some(Cancellation::Withdrawn));
        shown.map(|run| (&*run.spec, run.started))
    }

    pub fn is_any_refused(&self) -> bool {
        self.wanted().any(|run| run.is_refused)
    }

    /// Whether a run of this batch is being stopped, and has yet to report its cost.
    pub fn is_stopping_any_of(&self, batch: BatchId) -> bool {
        self.runs.iter().any(|run| run.batch == batch && !run.is_wanted())
    }

    /// The last moment at which a run had hooks, real servers or a scaffold going, which can write anywhere.
    pub fn programs_ran_until(&self, now: Timestamp) -> Option<Timestamp> {
        if self.runs.iter().any(|run| run.spec.starts_programs) { Some(now) } else { self.programs_ended }
    }

    /// The votes that the runs with a response will want at once, when no run needs a core to start any more.
    pub fn votes_to_expect(&self) -> usize {
        if self.runs.iter().any(|run| run.stage == RunStage::Starting) {
            return 0;
        }
        let answered = self.wanted().filter(|run| run.stage == RunStage::Answered);
        let scored = answered.filter(|run| run.spec.key.purpose() == Purpose::Score);
        let judged = scored.flat_map(|run| &run.spec.case.graders).filter(|grader| grader.check.is_judged());
        (VOTES_AT_ONCE * judged.count()).min(self.pace.call_limit(0))
    }

    /// What keeps another run from starting now, while `judged` runs are with their judges.
    pub fn bottleneck(
        &self,
        judged: usize,
        free_memory: impl FnOnce() -> Option<u64>,
        now: Instant,
    ) -> Option<Bottleneck> {
        let runs = self.wanted().count();
        let mut starting = self.wanted().filter(|run| run.is_starting(now)).count();
        // A start-up has several threads, so the urgent one is left a second core.
        if self.wanted().any(|run| run.is_urgent && run.is_starting(now)) {
            starting += 1;
        }
        let counts = RunCounts { runs, starting, stopping: self.runs.len() - runs, judged };
        self.pace.bottleneck(counts, free_memory)
    }

    /// Whether such a run would wait for another to write the prompt cache.
    pub fn would_wait_for_cache(&self, spec: &RunSpec, wait: CacheWait, now: Instant) -> bool {
        self.cache.is_being_written(wait.prefixes(spec), now)
    }

    pub fn begin_batch(&mut self, now: Instant) {
        self.rate_limited_in_a_row = 0;
        self.cache.forget_expired(now);
    }

    /// Probes that start beside an urgent one get a low priority, so that they do not delay its verdict.
    pub fn start(&mut self, next: NextRun, reservation: Reservation, index: &mut RunIndex, now: Now) -> RunStart {
        let NextRun { batch, order, expected_duration, wait, is_urgent } = next;
        if is_urgent {
            // The focus may have moved.
            for run in self.runs.iter_mut().filter(|run| run.spec.case.id != order.spec.case.id) {
                run.is_urgent = false;
            }
        }
        let is_another_urgent = self.wanted().any(|run| run.is_urgent);
        let priority = if is_another_urgent && may_be_slowed(&order.spec) { Priority::Low } else { Priority::Normal };
        self.started_runs += 1;
        let start = RunStart {
            id: RunId(Digest::of(&(self.seed, self.started_runs))),
            spec: order.spec.clone(),
            series: order.series,
            since: now.time,
            may_send: StartSignal::pending(),
            priority,
            cancel: CancellationToken::new(),
            reservation: Arc::new(reservation),
        };
        index.start(RunningRun { id: start.id, spec: order.spec.clone(), series: order.series, since: now.time });
        self.runs.push(ActiveRun {
            id: start.id,
            batch,
            spec: order.spec.clone(),
            series: order.series,
            started: now.instant,
            released: None,
            expected_duration,
            stage: RunStage::Starting,
            wait,
            is_urgent: is_urgent && !is_another_urgent,
            is_refused: false,
            cancellation: None,
            may_send: start.may_send.clone(),
            cancel: start.cancel.clone(),
        });
        self.release_prompts(now.instant);
        start
    }

    /// Lets each started run send its prompt, once the cache and the provider allow. Many may have waited for one
    /// response. They go one for each core and the longest first, since that one decides when the batch ends.
    pub fn release_prompts(&mut self, now: Instant) {
        let mut sending = self.wanted().filter(|run| run.may_send.is_given()).count();
        let mut preparing = self.wanted().filter(|run| run.is_preparing_request(now)).count();
        let mut held: Vec<_> = self.runs.iter_mut().filter(|run| run.is_wanted() && !run.may_send.is_given()).collect();
        held.sort_by_key(|run| (!run.is_urgent, Reverse(run.expected_duration)));
        for run in held {
            let lacks_room = sending >= self.pace.limit().0 || preparing >= self.pace.cores();
            if lacks_room || self.cache.is_being_written(run.wait.prefixes(&run.spec), now) {
                continue;
            }
            self.cache.note_request(&run.spec.prefixes, now);
            run.may_send.give();
            run.released = Some(now);
            sending += 1;
            preparing += usize::from(run.stage == RunStage::Ready);
        }
    }

    /// Stops the runs that no batch wants any more. Their cost still counts.
    pub fn cancel_unwanted(
        &mut self,
        is_ordered: impl Fn(&RunSpec, Series) -> bool,
        cancellation: Cancellation,
        index: &mut RunIndex,
    ) {
        for run in self.runs.iter_mut().filter(|run| run.is_wanted() && !is_ordered(&run.spec, run.series)) {
            // A run that has sent nothing is no result at all.
            run.cancel(if run.may_send.is_given() { cancellation } else { Cancellation::Withdrawn }, index);
        }
    }

    pub fn note_stage(&mut self, id: RunId, stage: RunStage, now: Instant) {
        let Some(run) = self.runs.iter_mut().find(|run| run.id == id) else { return };
        run.stage = run.stage.max(stage);
        if stage == RunStage::Answered {
            run.is_refused = false;
            self.cache.note_response(&run.spec.prefixes, Duration::ZERO, now);
        }
    }

    /// The provider answered 429 or 529, while `judged` runs were with their judges.
    pub fn note_refusal(&mut self, id: RunId, judged: usize, index: &mut RunIndex) {
        let others = self.wanted().filter(|run| run.id != id);
        let served = judged + others.filter(|run| run.stage >= RunStage::Requested && !run.is_refused).count();
        let Some(run) = self.runs.iter_mut().find(|run| run.id == id && run.is_wanted()) else { return };
        run.is_refused = true;
        self.pace.note_refusal(served);
        // The CLI would wait ever longer between tries. A run that has cost nothing goes back to the queue instead,
        // and starts again as soon as another ends.
        if run.stage < RunStage::Answered && served > 0 {
            run.cancel(Cancellation::Withdrawn, index);
        }
    }

    /// Returns the run's batch if the run is to be shown. One that is not is made again if it is still wanted.
    pub fn end(&mut self, record: &Record, index: &mut RunIndex, now: Now) -> Option<BatchId> {
        index.remove_running(record.id);
        let run = self.runs.remove(self.runs.iter().position(|run| run.id == record.id)?);
        if run.spec.starts_programs {
            self.programs_ended = Some(now.time);
        }
        let Some(loss) = record.ending.loss() else {
            self.cache.note_response(&run.spec.prefixes, now.instant.duration_since(run.started), now.instant);
            self.pace.note_good_run();
            self.rate_limited_in_a_row = 0;
            return Some(run.batch);
        };
        if run.may_send.is_given() {
            self.cache.note_failure(&run.spec.prefixes);
        }
        if run.cancellation == Some(Cancellation::Withdrawn) {
            return None;
        }
        if matches!(loss, Loss::Throttled(_)) {
            self.note_rate_limit();
            if self.rate_limited_in_a_row <= RATE_LIMIT_RETRIES {
                return None;
            }
        }
        Some(run.batch)
    }

    /// A run that is refused while others go on does not count towards giving up: fewer at once may do.
    fn note_rate_limit(&mut self) {
        let others = self.wanted().filter(|run| run.may_send.is_given()).count();
        self.pace.note_refusal(others);
        if others == 0 {
            self.rate_limited_in_a_row += 1;
        }
    }
}

/// Whether a low priority cannot change the run's result. On a busy machine, a hook or command might run out of time,
/// and so might a run that goes on to its end.
fn may_be_slowed(spec: &RunSpec) -> bool {
    spec.key.purpose() == Purpose::Probe && !spec.starts_programs && !spec.grants.offers("Bash")
}

/// If the engine panics, no run goes on spending, or waiting to send its prompt.
impl Drop for ActiveRuns {
    fn drop(&mut self) {
        for run in &self.runs {
            run.cancel.cancel();
        }
    }
}

impl ActiveRun {
    fn is_wanted(&self) -> bool {
        self.cancellation.is_none()
    }

    /// Whether it keeps a core busy on the way to its first request.
    fn is_starting(&self, now: Instant) -> bool {
        let rests_at = if self.may_send.is_given() { RunStage::Requested } else { RunStage::Ready };
        (self.stage < rests_at && now < self.started + START_UP) || self.is_preparing_request(now)
    }

    fn is_preparing_request(&self, now: Instant) -> bool {
        self.stage == RunStage::Ready && self.released.is_some_and(|released| now < released + PROMPT_TO_REQUEST)
    }

    fn cancel(&mut self, cancellation: Cancellation, index: &mut RunIndex) {
        self.cancellation = Some(cancellation);
        self.cancel.cancel();
        if cancellation == Cancellation::Withdrawn {
            index.remove_running(self.id);
        }
    }
}
