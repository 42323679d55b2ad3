//! When the hooks, servers and scaffolds of runs were at work.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::os::lock;

/// A change is looked at by the next scan, so only the latest periods can matter.
const KEPT_PERIODS: usize = 32;

/// From the scan that some runs were planned on until the last of them ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Period {
    start: Timestamp,
    end: Timestamp,
}

#[derive(Clone, Default)]
pub(super) struct ProgramClock(Arc<Mutex<Periods>>);

#[derive(Default)]
struct Periods {
    last_scan: Timestamp,
    running: usize,
    /// When the period that has not ended began.
    open_since: Timestamp,
    ended: Vec<Period>,
}

/// Says that a run's programs may be at work, until it is dropped.
#[must_use]
pub struct RunningPrograms(ProgramClock);

impl ProgramClock {
    pub fn note_scan(&self) {
        lock(&self.0).last_scan = Timestamp::now();
    }

    pub fn start(&self) -> RunningPrograms {
        let mut periods = lock(&self.0);
        if periods.running == 0 {
            periods.open_since = periods.last_scan;
        }
        periods.running += 1;
        RunningPrograms(self.clone())
    }

    pub fn were_running_at(&self, time: Timestamp) -> bool {
        let periods = lock(&self.0);
        let in_open_period = periods.running > 0 && periods.open_since <= time;
        in_open_period || periods.ended.iter().any(|period| (period.start..=period.end).contains(&time))
    }

    pub fn ended_periods(&self) -> Vec<Period> {
        lock(&self.0).ended.clone()
    }

    /// Takes up the periods of an earlier process.
    pub fn recall(&self, earlier: &[Period]) {
        lock(&self.0).ended.splice(..0, earlier.iter().copied());
    }
}

impl Drop for RunningPrograms {
    fn drop(&mut self) {
        let mut periods = lock(&self.0.0);
        periods.running -= 1;
        if periods.running == 0 {
            let period = Period { start: periods.open_since, end: Timestamp::now() };
            periods.ended.retain(|earlier| earlier.start != period.start);
            periods.ended.push(period);
            if periods.ended.len() > KEPT_PERIODS {
                periods.ended.remove(0);
            }
        }
    }
}
