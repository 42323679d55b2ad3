//! When the next run may start.

use std::time::{Duration, Instant};

/// How long the provider keeps a prompt cached.
pub(super) const CACHE_LIFE: Duration = Duration::from_secs(300);

/// The others do not wait longer than this for the first run to warm the cache.
const WARM_UP_PATIENCE: Duration = Duration::from_secs(20);

/// A starting CLI keeps one core busy for at most about this long. Starting more than there are cores would only
/// delay the first, which is the one that the user is looking at or the longest.
const START_UP: Duration = Duration::from_millis(500);

/// Runs that were in flight together are refused together, which is one signal and not many.
const THROTTLE_ECHO: Duration = Duration::from_secs(5);

/// Twice what an agent takes.
const MEMORY_PER_RUN: u64 = 300 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Starting,
    Requested,
    Answered,
}

pub(super) struct Pace {
    cores: usize,
    /// Set while rate limits keep concurrency below what the user asked for.
    window: Option<usize>,
    throttled: Option<Instant>,
    warm_until: Option<Instant>,
}

impl Pace {
    pub fn new(cores: usize) -> Self {
        Self { cores, window: None, throttled: None, warm_until: None }
    }

    pub fn concurrency(&self, wanted: usize) -> usize {
        self.window.map_or(wanted, |window| window.min(wanted))
    }

    /// `flights` holds the stage and start of each run in flight.
    pub fn admits(
        &self,
        wanted: usize,
        flights: &[(Stage, Instant)],
        free_memory: impl Fn() -> Option<u64>,
        now: Instant,
    ) -> bool {
        let Some(first) = flights.iter().map(|(_, started)| *started).min() else { return true };
        let starting = || flights.iter().filter(|(stage, _)| *stage == Stage::Starting);
        let warm = self.warm_until.is_some_and(|until| now < until) || now >= first + WARM_UP_PATIENCE;
        warm && flights.len() < self.concurrency(wanted)
            && starting().filter(|(_, started)| now < *started + START_UP).count() < self.cores
            && free_memory().is_none_or(|free| free > MEMORY_PER_RUN * (1 + starting().count() as u64))
    }

    /// The model answered a request `ago`.
    pub fn answered(&mut self, ago: Duration, now: Instant) {
        self.warm_until = self.warm_until.max(Some(now + CACHE_LIFE.saturating_sub(ago)));
    }

    /// The provider answered 429 or 529.
    pub fn throttle(&mut self, in_flight: usize, now: Instant) {
        if self.throttled.is_none_or(|last| now >= last + THROTTLE_ECHO) {
            self.window = Some((self.concurrency(in_flight) / 2).max(1));
            self.throttled = Some(now);
        }
    }

    /// A run ended well.
    pub fn recover(&mut self, now: Instant) {
        self.answered(Duration::ZERO, now);
        if self.throttled.is_some_and(|last| now >= last + THROTTLE_ECHO) {
            self.window = self.window.map(|window| window + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cold_cache_lets_one_run_go_ahead() {
        let (mut pace, now) = (Pace::new(2), Instant::now());
        let leader = [(Stage::Requested, now)];
        assert!(pace.admits(8, &[], || None, now));
        assert!(!pace.admits(8, &leader, || None, now));
        assert!(pace.admits(8, &leader, || None, now + WARM_UP_PATIENCE));
        pace.answered(CACHE_LIFE, now);
        assert!(!pace.admits(8, &leader, || None, now));
        pace.answered(Duration::ZERO, now);
        assert!(pace.admits(8, &leader, || None, now));
    }

    #[test]
    fn starts_wait_for_a_core_a_slot_and_memory() {
        let (mut pace, now) = (Pace::new(2), Instant::now());
        pace.answered(Duration::ZERO, now);
        let starting = [(Stage::Starting, now); 2];
        assert!(!pace.admits(8, &starting, || None, now));
        assert!(pace.admits(8, &starting, || None, now + START_UP));
        assert!(!pace.admits(2, &starting, || None, now + START_UP));
        assert!(!pace.admits(8, &starting, || Some(MEMORY_PER_RUN), now + START_UP));
    }

    #[test]
    fn rate_limits_halve_concurrency_once_and_good_runs_restore_it() {
        let (mut pace, now) = (Pace::new(2), Instant::now());
        (0..8).for_each(|_| pace.throttle(8, now));
        pace.recover(now);
        assert_eq!(pace.concurrency(8), 4);
        (0..6).for_each(|_| pace.recover(now + THROTTLE_ECHO));
        assert_eq!(pace.concurrency(8), 8);
    }
}
