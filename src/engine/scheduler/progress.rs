//! Sums up the batches under way for a reader.

use jiff::{SignedDuration, Timestamp};

use super::clock::Now;
use super::live_batch::LiveBatch;
use super::runs::ActiveRuns;
use crate::engine::event::{Bottleneck, Progress};
use crate::engine::results::Workload;

/// `None` while no batch is under way. `bottleneck` is what last kept a run from starting.
pub fn of(batches: &[LiveBatch], runs: &ActiveRuns, bottleneck: Option<Bottleneck>, now: Now) -> Option<Progress> {
    let started = batches.first()?.started();
    let queued = batches.iter().fold(Workload::default(), |all, batch| all + batch.table().workload());
    Some(Progress {
        started,
        expected: batches.iter().map(LiveBatch::expected).sum(),
        ended: batches.iter().map(LiveBatch::ended_runs).sum(),
        running: runs.shown().count(),
        queued: queued.queued,
        due: due(queued, batches, runs, now),
        concurrency: runs.limit(),
        bottleneck: if runs.is_any_refused() { Some(Bottleneck::RateLimit) } else { bottleneck },
    })
}

/// When the last run should end. `None` while some run has no estimate.
fn due(queued: Workload, batches: &[LiveBatch], runs: &ActiveRuns, now: Now) -> Option<Timestamp> {
    if queued.unestimated > 0 {
        return None;
    }
    let mut seconds = queued.seconds;
    let mut longest = queued.longest_seconds;
    for (spec, started) in runs.shown() {
        let cell = spec.cell();
        let (_, state) = batches.iter().find_map(|batch| batch.table().cell(&cell))?;
        let left = (state.estimate?.seconds - now.instant.duration_since(started).as_secs_f64()).max(0.0);
        seconds += left;
        longest = longest.max(left);
    }
    let left = SignedDuration::try_from_secs_f64(longest.max(seconds / runs.limit() as f64)).ok()?;
    // In whole seconds, so that the status is not new each time that it is worked out.
    Timestamp::from_second(now.time.checked_add(left).ok()?.as_second() + 1).ok()
}
