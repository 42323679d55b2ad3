//! Sums up the batches under way for a reader.

use jiff::{SignedDuration, Timestamp};

use super::{Fate, Now, Scheduler};
use crate::engine::event::{Bottleneck, Progress};

impl Scheduler {
    /// `None` while no batch is under way.
    pub fn progress(&self, now: Now) -> Option<Progress> {
        let started = self.batches.first()?.started;
        let cells = || {
            self.batches.iter().flat_map(|batch| batch.table().cases()).flat_map(|case| case.distinct_cells(|_| true))
        };
        let running = || self.runs.iter().filter(|run| run.fate != Fate::Withdrawn);

        let queued = cells().filter(|(_, state)| state.queued > 0);
        let queued_seconds = queued.map(|(_, state)| Some((state.estimate?.seconds, state.queued)));
        let running_seconds = running().map(|run| {
            let cell = run.spec.cell();
            let (_, state) = self.batches.iter().find_map(|batch| batch.table().cell(&cell))?;
            let left = state.estimate?.seconds - now.instant.duration_since(run.started).as_secs_f64();
            Some((left.max(0.0), 1))
        });
        let seconds_left: Option<Vec<(f64, usize)>> = queued_seconds.chain(running_seconds).collect();

        let is_refused = running().any(|run| run.is_refused);
        Some(Progress {
            started,
            expected: self.batches.iter().map(|batch| batch.expected).sum(),
            ended: self.batches.iter().map(|batch| batch.ended_runs).sum(),
            running: running().count(),
            queued: cells().map(|(_, state)| state.queued).sum(),
            due: seconds_left.and_then(|runs| due(&runs, self.concurrency(), now.time)),
            concurrency: self.concurrency(),
            bottleneck: if is_refused { Some(Bottleneck::RateLimit) } else { self.bottleneck },
        })
    }
}

/// `runs` holds durations, each with how many runs have that long to go.
fn due(runs: &[(f64, usize)], concurrency: usize, now: Timestamp) -> Option<Timestamp> {
    let spread = runs.iter().map(|(seconds, count)| seconds * *count as f64).sum::<f64>() / concurrency as f64;
    let seconds = runs.iter().map(|(seconds, _)| *seconds).fold(spread, f64::max);
    let end = now.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
    // In whole seconds, so that the status is not new each time that it is worked out.
    Timestamp::from_second(end.as_second() + 1).ok()
}
