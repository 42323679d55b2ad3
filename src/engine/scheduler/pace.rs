//! How many runs may go at once. Without `-j` the number finds its own level: it is as high as the machine allows
//! until the provider refuses, and on a subscription it starts low and grows.

use crate::engine::event::Bottleneck;
use crate::grade::VOTES_AT_ONCE;
use crate::model::settings::{MAX_JOBS, Servers, Settings};

/// People report throttling on a subscription beyond three to six sessions.
const SUBSCRIPTION_START: usize = 4;

/// Twice what an agent takes.
const MEMORY_PER_RUN: u64 = 300 << 20;

/// The runs under way, as far as starting another depends on them.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunCounts {
    pub runs: usize,
    /// The cores that they need on the way to their first requests.
    pub starting: usize,
    /// Those that are being stopped, besides `runs`.
    pub stopping: usize,
    /// Those that have ended and are with their judges, besides `runs`.
    pub judged: usize,
}

pub struct Pace {
    cores: usize,
    /// What the settings allow.
    ceiling: (usize, Bottleneck),
    is_cautious: bool,
    /// What the provider was last seen to allow, or is being tried with.
    window: Option<(usize, Bottleneck)>,
    /// Since the window last changed.
    good_runs: usize,
}

impl Pace {
    pub fn new(cores: usize) -> Self {
        Self { cores, ceiling: (MAX_JOBS, Bottleneck::Setting), is_cautious: false, window: None, good_runs: 0 }
    }

    pub fn configure(&mut self, settings: &Settings, is_subscription: bool) {
        let is_for_servers = settings.jobs.is_none() && settings.grants.servers != Servers::Mocked;
        let reason = if is_for_servers { Bottleneck::RealServers } else { Bottleneck::Setting };
        self.ceiling = (settings.max_concurrency(), reason);
        let is_cautious = is_subscription && settings.jobs.is_none();
        if is_cautious != self.is_cautious {
            self.is_cautious = is_cautious;
            self.window = is_cautious.then_some((SUBSCRIPTION_START, Bottleneck::Subscription));
        }
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The most runs at once, and what sets that.
    pub fn limit(&self) -> (usize, Bottleneck) {
        match self.window {
            Some(window) if window.0 < self.ceiling.0 => window,
            _ => self.ceiling,
        }
    }

    /// The most calls of judges and mocks at once, beside `runs`. Once the provider has refused, runs and calls share
    /// what it serves.
    pub fn call_limit(&self, runs: usize) -> usize {
        match self.limit() {
            (limit, Bottleneck::RateLimit) => limit.saturating_sub(runs).max(1),
            (limit, _) => VOTES_AT_ONCE * limit,
        }
    }

    /// What keeps another run from starting now.
    pub fn bottleneck(&self, counts: RunCounts, free_memory: impl FnOnce() -> Option<u64>) -> Option<Bottleneck> {
        let (limit, reason) = self.limit();
        let taken = if reason == Bottleneck::RateLimit { counts.runs + counts.judged } else { counts.runs };
        // A real server may hold its port until its run is quite gone.
        let is_full = taken >= limit || (self.ceiling.0 == 1 && counts.stopping > 0);
        if is_full {
            Some(reason)
        } else if counts.starting >= self.cores {
            // More would only delay the first, which is the one that the user is looking at or the longest.
            Some(Bottleneck::Cores)
        } else if counts.runs > 0
            && free_memory().is_some_and(|free| free < MEMORY_PER_RUN * (1 + counts.starting as u64))
        {
            Some(Bottleneck::Memory)
        } else {
            None
        }
    }

    /// The provider refused a run with 429 or 529, while it was serving `served` others.
    pub fn note_refusal(&mut self, served: usize) {
        self.window = Some((served.clamp(1, self.limit().0), Bottleneck::RateLimit));
        self.good_runs = 0;
    }

    /// The window grows by one each time that as many runs as it holds have ended well.
    pub fn note_good_run(&mut self) {
        let Some((window, _)) = &mut self.window else { return };
        self.good_runs += 1;
        if self.good_runs >= *window {
            *window += 1;
            self.good_runs = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(jobs: Option<usize>, is_subscription: bool) -> Pace {
        let mut pace = Pace::new(2);
        pace.configure(&Settings { jobs, ..Settings::default() }, is_subscription);
        pace
    }

    #[test]
    fn a_run_waits_for_a_slot_a_core_and_memory() {
        let counts = |runs, starting, stopping| RunCounts { runs, starting, stopping, judged: 8 };
        for (jobs, is_subscription, counts, free_memory, expected) in [
            (None, false, counts(40, 1, 0), None, None),
            (None, true, counts(4, 0, 0), None, Some(Bottleneck::Subscription)),
            (Some(8), true, counts(4, 0, 0), None, None),
            (Some(8), false, counts(8, 0, 0), None, Some(Bottleneck::Setting)),
            (Some(1), false, counts(0, 0, 1), None, Some(Bottleneck::Setting)),
            (None, false, counts(2, 2, 0), None, Some(Bottleneck::Cores)),
            (None, false, counts(2, 1, 0), Some(MEMORY_PER_RUN), Some(Bottleneck::Memory)),
            (None, false, counts(0, 0, 0), Some(0), None),
        ] {
            assert_eq!(pace(jobs, is_subscription).bottleneck(counts, || free_memory), expected, "{jobs:?} {counts:?}");
        }
    }

    #[test]
    fn after_a_refusal_judges_and_runs_share_what_the_provider_serves() {
        let mut pace = pace(None, false);
        pace.note_refusal(4);
        for (runs, judged, bottleneck, calls) in
            [(2, 1, None, 2), (3, 1, Some(Bottleneck::RateLimit), 1), (4, 0, Some(Bottleneck::RateLimit), 1)]
        {
            let counts = RunCounts { runs, judged, ..RunCounts::default() };
            assert_eq!((pace.bottleneck(counts, || None), pace.call_limit(runs)), (bottleneck, calls), "{counts:?}");
        }
    }

    #[test]
    fn refusals_bring_the_limit_down_to_what_is_served_and_good_runs_raise_it() {
        let mut pace = pace(None, false);
        for served in (4..12).rev() {
            pace.note_refusal(served);
        }
        assert_eq!(pace.limit(), (4, Bottleneck::RateLimit));
        for _ in 0..4 + 5 {
            pace.note_good_run();
        }
        assert_eq!(pace.limit().0, 6);
        pace.note_refusal(0);
        assert_eq!(pace.limit().0, 1);
    }
}
