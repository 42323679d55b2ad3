//! The document of `skilldelta tune --json`.

use std::path::Path;

use serde::Serialize;

use crate::experiments::prompt::PromptKind;
use crate::experiments::tune::{Comparison, DescriptionResults, Outcome, Tuning};
use crate::model::stats::Delta;
use crate::model::usage::Usage;
use crate::report::{DeltaReport, FiringRate, PartialReason};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TuneReport<'a> {
    skill: &'a str,
    file: &'a Path,
    outcome: &'static str,
    message: String,
    recommended: Option<&'a str>,
    written: bool,
    held_out: Option<HeldOutReport<'a>>,
    current: DescriptionReport<'a>,
    candidates: Vec<DescriptionReport<'a>>,
    winner: Option<usize>,
    notes: &'a [String],
    partial_reason: Option<PartialReason>,
    cost_usd: f64,
    tokens: u64,
}

#[derive(Serialize)]
struct HeldOutReport<'a> {
    delta: Option<DeltaReport>,
    current: DescriptionReport<'a>,
    winner: DescriptionReport<'a>,
}

/// One description on one side of the split. The lists of names compare it with the current one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DescriptionReport<'a> {
    description: &'a str,
    recall: FiringRate,
    false_fires: FiringRate,
    fixes: Vec<String>,
    breaks: Vec<String>,
    steals: Vec<&'a str>,
    prompts: Vec<TunedPromptReport<'a>>,
}

#[derive(Serialize)]
struct TunedPromptReport<'a> {
    case: &'a str,
    prompt: &'a str,
    kind: PromptKind,
    runs: usize,
    errors: usize,
    fired: usize,
    correct: usize,
}

impl<'a> TuneReport<'a> {
    pub fn new(tuning: &'a Tuning, written: bool, spent: Usage) -> Self {
        let (skill, description) = (&tuning.subject.skill, tuning.subject.description());
        let held_out =
            tuning.held_out.as_ref().zip(tuning.winner).map(|(Comparison { current, winner }, index)| HeldOutReport {
                delta: winner.against(current).overall.map(DeltaReport::from),
                current: DescriptionReport::new(description, current, current),
                winner: DescriptionReport::new(&tuning.candidates[index].description, winner, current),
            });
        let (outcome, partial_reason) = match tuning.outcome() {
            Some(Outcome::Better) => ("better", None),
            Some(Outcome::NoBetter) => ("no_better", None),
            Some(Outcome::NothingToMend) => ("nothing_to_mend", None),
            Some(Outcome::Stopped(reason)) => ("partial", Some(reason.into())),
            Some(Outcome::Inconclusive(_) | Outcome::NotHeldOut) | None => ("inconclusive", None),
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
            current: DescriptionReport::new(description, &tuning.current, &tuning.current),
            candidates: candidates
                .map(|each| DescriptionReport::new(&each.description, &each.results, &tuning.current))
                .collect(),
            winner: tuning.winner,
            notes: &tuning.notes,
            partial_reason,
            cost_usd: spent.usd,
            tokens: spent.tokens,
        }
    }
}

impl<'a> DescriptionReport<'a> {
    fn new(description: &'a str, results: &'a DescriptionResults, current: &'a DescriptionResults) -> Self {
        let flips = results.against(current);
        let names = |flips: Vec<(String, Delta)>| flips.into_iter().map(|(name, _)| name).collect();
        let prompts = results.0.iter().map(|result| TunedPromptReport {
            case: &result.prompt.name,
            prompt: &result.prompt.text,
            kind: result.prompt.kind,
            runs: result.firing.runs,
            errors: result.firing.errors,
            fired: result.fired(),
            correct: result.firing.correct,
        });
        Self {
            description,
            recall: results.skill().recall.into(),
            false_fires: results.skill().false_fires.into(),
            fixes: names(flips.fixed),
            breaks: names(flips.broke),
            steals: results.steals(current).map(|result| result.prompt.name.as_str()).collect(),
            prompts: prompts.collect(),
        }
    }
}
