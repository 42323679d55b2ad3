//! How many probes a tuning takes, what they should cost, and how many candidates the budget has room for.

use crate::model::text::counted;
use crate::model::usage::dollars;

pub const DEFAULT_CANDIDATES: usize = 3;
pub const MAX_CANDIDATES: usize = 8;

/// Room for the proposer's call and for probes that cost more than those before them.
const MARGIN: f64 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub working: usize,
    pub held_out: usize,
    /// Of each working prompt under each description.
    pub runs: u32,
    pub candidates: usize,
    /// Stored runs of the current description on the working prompts that still hold.
    pub kept: usize,
    /// `None` while no cost is known.
    pub usd_per_probe: Option<f64>,
    pub left_usd: Option<f64>,
}

impl Plan {
    /// Of each held-out prompt under each of the two descriptions. More than in the search, since they decide.
    pub fn held_out_runs(&self) -> u32 {
        2 * self.runs
    }

    /// At most: the search may end before the comparison.
    pub fn probes(&self) -> usize {
        let search = (1 + self.candidates) * self.working * self.runs as usize;
        search.saturating_sub(self.kept) + 2 * self.held_out * self.held_out_runs() as usize
    }

    pub fn usd(&self) -> Option<f64> {
        self.usd_per_probe.map(|each| MARGIN * each * self.probes() as f64)
    }

    /// The most candidates that leave enough for the comparison, without which trying them tells nothing.
    pub fn affordable(&self) -> usize {
        let fits = |&candidates: &usize| {
            Self { candidates, ..*self }.usd().zip(self.left_usd).is_none_or(|(usd, left)| usd <= left)
        };
        (1..=self.candidates).rev().find(fits).unwrap_or_default()
    }

    /// What the user should know if the budget is too small for the whole plan.
    pub fn shortfall(&self) -> Option<String> {
        let (usd, left) = (dollars(self.usd()?), dollars(self.left_usd?));
        let room = match self.affordable() {
            all if all == self.candidates => return None,
            0 => "no candidate".to_owned(),
            some => format!("only {}", counted(some, "candidate")),
        };
        Some(format!("With {left} left the budget has room for {room}; the whole plan takes about {usd}."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn candidates_give_way_to_the_comparison() {
        let plan =
            Plan { working: 12, held_out: 8, runs: 3, candidates: 3, kept: 0, usd_per_probe: None, left_usd: None };
        assert_eq!((plan.probes(), Plan { kept: 36, ..plan }.probes()), (240, 204));

        for (usd_per_probe, left_usd, expected) in [
            (None, Some(0.5), 3),
            (Some(0.03), None, 3),
            (Some(0.03), Some(10.0), 3),
            (Some(0.04), Some(10.0), 2),
            (Some(0.05), Some(10.0), 1),
            (Some(0.06), Some(10.0), 0),
        ] {
            assert_eq!(Plan { usd_per_probe, left_usd, ..plan }.affordable(), expected, "{usd_per_probe:?}");
        }
    }
}
