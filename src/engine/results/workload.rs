//! What is left to do in some cells, summed so that a change to one case costs the same in a suite of any size.

use std::ops::Add;

use super::cell::CellState;
use crate::engine::forecast::Forecast;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Workload {
    pub forecast: Forecast,
    pub queued: usize,
    /// How many of the queued runs have no estimate.
    pub unestimated: usize,
    /// What the other queued runs should take together, and the longest of them.
    pub seconds: f64,
    pub longest_seconds: f64,
}

impl Workload {
    pub fn of(cell: &CellState) -> Self {
        let mut workload = Self { forecast: cell.forecast, queued: cell.queued, ..Self::default() };
        match cell.estimate {
            None => workload.unestimated = cell.queued,
            Some(estimate) if cell.queued > 0 => {
                workload.seconds = estimate.seconds * cell.queued as f64;
                workload.longest_seconds = estimate.seconds;
            }
            Some(_) => {}
        }
        workload
    }
}

impl Add for Workload {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            forecast: self.forecast + other.forecast,
            queued: self.queued + other.queued,
            unestimated: self.unestimated + other.unestimated,
            seconds: self.seconds + other.seconds,
            longest_seconds: self.longest_seconds.max(other.longest_seconds),
        }
    }
}

/// A workload for each case, and their total. Subtracting a case's old share from a running total would leave
/// rounding errors in the dollars, so this is a segment tree: node `n` is the sum of nodes `2n` and `2n + 1`, node 1
/// is the total, and the second half holds the cases.
#[derive(Default)]
pub struct Workloads(Vec<Workload>);

impl Workloads {
    pub fn new(cases: usize) -> Self {
        Self(vec![Workload::default(); 2 * cases])
    }

    pub fn set(&mut self, case: usize, workload: Workload) {
        let mut node = self.0.len() / 2 + case;
        self.0[node] = workload;
        while node > 1 {
            node /= 2;
            self.0[node] = self.0[2 * node] + self.0[2 * node + 1];
        }
    }

    pub fn total(&self) -> Workload {
        self.0.get(1).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_total_follows_each_case() {
        for cases in 0..10 {
            let mut workloads = Workloads::new(cases);
            for queued in [3, 1] {
                for case in 0..cases {
                    workloads.set(case, Workload { queued, ..Workload::default() });
                }
                assert_eq!(workloads.total().queued, queued * cases);
            }
        }
    }
}
