//! A part of a large set of prompts, for a first look at a fraction of the cost.

use std::collections::HashMap;

use crate::engine::Forecast;
use crate::model::case::{Case, CaseId};
use crate::model::digest::Digest;
use crate::model::settings::Settings;

/// A set with more prompts than this counts as large, and a sample has this many unless the user says otherwise.
pub const USUAL_SIZE: usize = 100;
pub const USUAL_SEED: u64 = 1;

/// Whether what is left to probe takes more runs than a whole sample would.
pub fn is_worth_offering(forecast: &Forecast, settings: &Settings) -> bool {
    forecast.runs > USUAL_SIZE * settings.runs.unwrap_or(Case::DEFAULT_RUNS) as usize
}

/// Takes prompts from each expectation in turn, so that no skill is left out while another has two. The same seed
/// and prompts give the same sample, in any order and on any machine.
pub fn draw<'a>(cases: impl IntoIterator<Item = &'a Case>, size: usize, seed: u64) -> Vec<CaseId> {
    let mut shuffled: Vec<_> = cases.into_iter().map(|case| (Digest::of(&(seed, &case.task.prompt)), case)).collect();
    shuffled.sort_by_key(|(lot, case)| (*lot, &case.id));

    let mut taken: HashMap<Digest, usize> = HashMap::new();
    let mut turns = Vec::new();
    for (_, case) in shuffled {
        let checks: Vec<_> = case.trigger_graders().map(|grader| &grader.check).collect();
        let turn = taken.entry(Digest::of(&checks)).or_default();
        *turn += 1;
        turns.push((*turn, &case.id));
    }
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().take(size).map(|(_, id)| id.clone()).collect()
}
