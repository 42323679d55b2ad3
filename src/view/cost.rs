//! What a batch is expected to cost, said before it starts.

use crate::engine::Forecast;
use crate::model::run::Purpose;
use crate::model::usage::dollars;

/// At list prices for a mid-priced model: one request of about 9,000 tokens, and a run of a few turns.
const TYPICAL_PROBE_USD: f64 = 0.03;
const TYPICAL_RUN_USD: f64 = 0.10;
/// One call that reads a skill and writes a page.
const TYPICAL_PROPOSAL_USD: f64 = 0.04;

/// `about $0.90`, or a guess that says it is one.
pub fn expected(forecast: &Forecast, purpose: Purpose) -> String {
    of_share(forecast, purpose, 1.0)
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
    let each = match purpose {
        Purpose::Probe => TYPICAL_PROBE_USD,
        Purpose::Score => TYPICAL_RUN_USD,
    };
    format!("about {} at a guess", dollars(each * forecast.runs.max(1) as f64 * share))
}
