//! What a batch is expected to cost, and what was spared.

use crate::engine::Forecast;
use crate::model::run::Purpose;
use crate::model::text::counted;
use crate::model::usage::{Usage, dollars};

/// At list prices for a mid-priced model: one request of about 9,000 tokens, most of them read from the cache, and a run of a few turns.
const TYPICAL_PROBE_USD: f64 = 0.015;
const TYPICAL_RUN_USD: f64 = 0.10;
/// One call that reads a skill and writes a page.
const TYPICAL_PROPOSAL_USD: f64 = 0.04;

/// `about $0.90`, or a guess that says it is one.
pub fn expected(forecast: &Forecast, purpose: Purpose) -> String {
    of_share(forecast, purpose, 1.0)
}

/// What is to be paid for, and how much: `24 runs, about $0.90`.
pub fn work(forecast: &Forecast, purpose: Purpose) -> String {
    let work = match (forecast.runs, forecast.judgements) {
        (runs, 0) => counted(runs, "run"),
        (0, judgements) => counted(judgements, "judgement"),
        (runs, judgements) => format!("{} and {}", counted(runs, "run"), counted(judgements, "judgement")),
    };
    format!("{work}, {}", expected(forecast, purpose))
}

/// Of so many calls that each propose prompts.
pub fn of_proposals(calls: usize) -> String {
    format!("about {} at a guess", dollars(TYPICAL_PROPOSAL_USD * calls as f64))
}

/// Like `expected`, for a part of the batch, from 0 to 1.
pub fn of_share(forecast: &Forecast, purpose: Purpose, share: f64) -> String {
    if let Some(usd) = forecast.usd {
        return format!("about {}", dollars(usd * share));
    }
    guess(forecast.runs.max(1) as f64 * share, purpose)
}

/// For so many runs, before any has been priced.
pub fn guess(runs: f64, purpose: Purpose) -> String {
    let each = match purpose {
        Purpose::Probe => TYPICAL_PROBE_USD,
        Purpose::Score => TYPICAL_RUN_USD,
    };
    format!("about {} at a guess", dollars(each * runs))
}

/// What the prompt cache and stored runs have spared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Savings {
    pub spent: Usage,
    pub reused_runs: usize,
    /// What the reused runs cost when they were made.
    pub reused_usd: f64,
}

impl Savings {
    /// Such as `62% of tokens from the cache` and `9 runs reused, saving $1.20`. What spared nothing is left out.
    pub fn phrases(&self) -> Vec<String> {
        let mut phrases =
            Vec::from_iter(cached_percent(self.spent).map(|share| format!("{share}% of tokens from the cache")));
        if self.reused_runs > 0 {
            phrases.push(format!("{} reused, saving {}", counted(self.reused_runs, "run"), dollars(self.reused_usd)));
        }
        phrases
    }
}

/// `None` if nothing was read from the prompt cache.
pub fn cached_percent(usage: Usage) -> Option<u64> {
    if usage.cache_read == 0 { None } else { (100 * usage.cache_read).checked_div(usage.tokens) }
}
