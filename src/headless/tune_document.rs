//! The document of `skilldelta tune --json`.

use std::path::Path;

use serde::Serialize;

use crate::model::stats::Delta;
use crate::model::usage::Usage;
use crate::report::{Difference, FiringRate, PartialReason};
use crate::tune::{Comparison, Kind, Outcome, Results, Tuning};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document<'a> {
    skill: &'a str,
    file: &'a Path,
    outcome: &'static str,
    message: String,
    recommended: Option<&'a str>,
    written: bool,
    held_out: Option<HeldOut<'a>>,
    current: Entry<'a>,
    candidates: Vec<Entry<'a>>,
    winner: Option<usize>,
    notes: &'a [String],
    partial_reason: Option<PartialReason>,
    cost_usd: f64,
    tokens: u64,
}

#[derive(Serialize)]
struct HeldOut<'a> {
    delta: Option<Difference>,
    current: Entry<'a>,
    winner: Entry<'a>,
}

/// One description on one side of the split. The lists of names compare it with the current one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    description: &'a str,
    recall: FiringRate,
    false_fires: FiringRate,
    fixes: Vec<String>,
    breaks: Vec<String>,
    steals: Vec<&'a str>,
    prompts: Vec<PromptEntry<'a>>,
}

#[derive(Serialize)]
struct PromptEntry<'a> {
    case: &'a str,
    prompt: &'a str,
    kind: Kind,
    runs: usize,
    errors: usize,
    fired: usize,
    correct: usize,
}

impl<'a> Document<'a> {
    pub fn new(tuning: &'a Tuning, written: bool, spent: Usage) -> Self {
        let (skill, description) = (&tuning.subject.skill, tuning.subject.description());
        let held_out =
            tuning.held_out.as_ref().zip(tuning.winner).map(|(Comparison { current, winner }, index)| HeldOut {
                delta: winner.against(current).overall.map(Difference::from),
                current: Entry::new(description, current, current),
                winner: Entry::new(&tuning.candidates[index].description, winner, current),
            });
        let (outcome, partial_reason) = match tuning.outcome() {
            Some(Outcome::Better) => ("better", None),
            Some(Outcome::NoBetter) => ("no_better", None),
            Some(Outcome::NothingToMend) => ("nothing_to_mend", None),
            Some(Outcome::Halted(halt)) => ("partial", Some(halt.into())),
            Some(Outcome::Inconclusive(_)) | None => ("inconclusive", None),
        };
        let candidates = tuning.candidates.iter();
        Self {
            skill: &skill.id,
            file: &skill.place.file,
            outcome,
            message: tuning.headline().text(),
            recommended: tuning.recommended(),
            written,
            held_out,
            current: Entry::new(description, &tuning.current, &tuning.current),
            candidates: candidates.map(|each| Entry::new(&each.description, &each.results, &tuning.current)).collect(),
            winner: tuning.winner,
            notes: &tuning.notes,
            partial_reason,
            cost_usd: spent.usd,
            tokens: spent.tokens,
        }
    }
}

impl<'a> Entry<'a> {
    fn new(description: &'a str, results: &'a Results, current: &'a Results) -> Self {
        let flips = results.against(current);
        let names = |flips: Vec<(String, Delta)>| flips.into_iter().map(|(name, _)| name).collect();
        let prompts = results.0.iter().map(|tally| PromptEntry {
            case: &tally.prompt.name,
            prompt: &tally.prompt.text,
            kind: tally.prompt.kind,
            runs: tally.runs,
            errors: tally.errors,
            fired: tally.fired,
            correct: tally.correct,
        });
        Self {
            description,
            recall: results.firing(true).into(),
            false_fires: results.firing(false).into(),
            fixes: names(flips.fixed),
            breaks: names(flips.broke),
            steals: results.steals(current).map(|tally| tally.prompt.name.as_str()).collect(),
            prompts: prompts.collect(),
        }
    }
}
