//! The document of `skilldelta triggers`: which skill fired on which prompt.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use super::build::{Terms, load_errors};
use super::document::LoadError;
use super::json::milliseconds;
use super::outcome::{Objection, PartialReason, Standing};
use crate::engine::{Board, Firing, FiringCount, Row, SkillFiring};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::listing::{DESCRIPTION_LIMIT, Line, Listing};
use crate::model::run::Purpose;
use crate::model::settings::Settings;
use crate::model::stats::{Interval, Rate, reaches};
use crate::model::suite::Suite;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TriggerReport {
    pub prompts: Vec<PromptReport>,
    pub skills: Vec<SkillReport>,
    pub listing: ListingReport,
    pub threshold: f64,
    #[serde(serialize_with = "milliseconds")]
    pub started_at: Timestamp,
    pub duration_seconds: u64,
    pub cost_usd: f64,
    pub tokens: u64,
    pub partial: bool,
    pub partial_reason: Option<PartialReason>,
    pub partial_message: Option<String>,
    pub load_errors: Vec<LoadError>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptReport {
    pub case: String,
    pub prompt: String,
    #[serde(flatten)]
    pub with: Tally,
    pub passed: bool,
    pub should_fire: Vec<String>,
    pub must_not_fire: Vec<String>,
    /// The other arms that have a plugin, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arms: BTreeMap<String, Tally>,
}

/// One prompt in one arm.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// Only those that gave an answer.
    pub runs: usize,
    pub errors: usize,
    pub fired: BTreeMap<String, usize>,
    pub correct: usize,
    pub interval: Option<Interval>,
    /// What Claude did in the runs that were not correct.
    pub instead: BTreeMap<String, usize>,
    pub first_error: Option<String>,
}

/// One skill in one arm.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SkillReport {
    pub skill: String,
    pub arm: String,
    pub recall: FiringRate,
    pub false_fires: FiringRate,
}

/// All that the model knows of the skills when it chooses.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListingReport {
    pub lines: Vec<ListedSkill>,
    pub description_limit: usize,
    /// What the whole list would take, with Claude Code's own skills.
    pub length: usize,
    pub budget: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedSkill {
    pub skill: String,
    /// As the model is shown it.
    pub line: String,
    /// Of the description, before any cut.
    pub length: usize,
    pub crowded_out: bool,
}

#[derive(Debug, Serialize)]
pub struct FiringRate {
    pub fired: usize,
    pub runs: usize,
    pub interval: Option<Interval>,
}

impl TriggerReport {
    /// Covers these cases and prompts.
    pub fn new(board: &Board, settings: &Settings, probed: &[CaseId], terms: &Terms) -> Self {
        let probed: HashSet<_> = probed.iter().collect();
        let rows: Vec<_> = board.rows().filter(|row| probed.contains(&row.entry.id)).collect();
        let arms = board.arms();
        let skills = board.suite.skills().flat_map(|skill| arms.iter().map(move |arm| (&skill.id, arm)));
        let skills = skills.filter_map(|(skill, arm)| {
            let SkillFiring { recall, false_fires } = SkillFiring::of(skill, arm, rows.iter().copied());
            (recall.runs + false_fires.runs > 0).then(|| SkillReport {
                skill: skill.clone(),
                arm: arm.to_string(),
                recall: recall.into(),
                false_fires: false_fires.into(),
            })
        });
        Self {
            prompts: rows.iter().filter_map(|row| PromptReport::of(row, terms.threshold)).collect(),
            skills: skills.collect(),
            listing: ListingReport::of(&board.suite, settings.model.as_deref()),
            threshold: terms.threshold,
            started_at: terms.started,
            duration_seconds: terms.seconds_so_far(),
            cost_usd: board.status.spent.usd,
            tokens: board.status.spent.tokens,
            partial: board.halt.is_some(),
            partial_reason: board.halt.as_ref().map(Into::into),
            partial_message: board.halt.as_ref().map(ToString::to_string),
            load_errors: load_errors(&board.suite),
        }
    }

    /// Empty if it passes.
    pub fn objections(&self) -> Vec<Objection> {
        let some = |count: usize| Some(count).filter(|count| *count > 0);
        let failed = self.prompts.iter().filter(|prompt| prompt.standing() == Standing::Fail).count();
        let nothing = "there is no prompt to probe; give a case a `tool_used` grader on `Skill`, or pass --set FILE";
        [
            Objection::partial(self.partial_reason, self.partial_message.as_ref()),
            some(self.load_errors.len()).map(Objection::LoadErrors),
            self.prompts.is_empty().then_some(Objection::NothingRan(nothing)),
            some(failed).map(|count| Objection::BelowThreshold { count, noun: "prompt", threshold: self.threshold }),
            some(self.prompts.iter().map(PromptReport::errors).sum()).map(Objection::Uncounted),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl PromptReport {
    fn of(row: &Row, threshold: f64) -> Option<Self> {
        let case = row.case()?;
        let with = Tally::of(row, &Arm::With)?;
        let others = row.cells.iter().filter(|cell| cell.purpose == Purpose::Probe && cell.arm != Arm::With);
        Some(Self {
            case: case.name.clone(),
            prompt: case.task.prompt.clone(),
            passed: Rate::share(with.correct, with.runs).is_some_and(|rate| reaches(rate.mean, threshold)),
            with,
            should_fire: row.should_fire.clone(),
            must_not_fire: row.must_not_fire.clone(),
            arms: others.filter_map(|cell| Some((cell.arm.to_string(), Tally::of(row, &cell.arm)?))).collect(),
        })
    }

    fn errors(&self) -> usize {
        self.with.errors + self.arms.values().map(|tally| tally.errors).sum::<usize>()
    }

    pub fn standing(&self) -> Standing {
        match self.passed {
            false if self.with.runs > 0 => Standing::Fail,
            true if self.errors() == 0 => Standing::Pass,
            _ => Standing::Error,
        }
    }
}

impl Tally {
    fn of(row: &Row, arm: &Arm) -> Option<Self> {
        let (case, cell) = (row.case()?, row.cell(arm, Purpose::Probe)?);
        let firing = Firing::of(row, cell.runs());
        Some(Self {
            interval: firing.rate().map(Rate::interval),
            runs: firing.runs,
            errors: firing.errors,
            fired: firing.fired,
            correct: firing.correct,
            instead: firing.instead.into_iter().map(|(what, times)| (what.to_string(), times)).collect(),
            first_error: cell.runs().filter(|run| run.fired_as_expected().is_none()).find_map(|run| run.error(case)),
        })
    }
}

impl ListingReport {
    fn of(suite: &Suite, model: Option<&str>) -> Self {
        // A run loads one plugin, so each has the list to itself.
        let listings: Vec<_> = suite.plugins.iter().map(|plugin| Listing::of(&plugin.components, model)).collect();
        let lines = suite.skills().filter_map(|skill| {
            let line = Line::of(skill)?;
            let crowded_out = listings.iter().any(|listing| listing.crowded_out.contains(&skill));
            let shown = if crowded_out { line.label.clone() } else { line.to_string() };
            Some(ListedSkill { skill: skill.id.clone(), line: shown, length: line.length, crowded_out })
        });
        let fullest = listings.iter().max_by_key(|listing| listing.wanted);
        let (length, budget) = fullest.map(|listing| (listing.wanted, listing.budget)).unwrap_or_default();
        Self { lines: lines.collect(), description_limit: DESCRIPTION_LIMIT, length, budget }
    }
}

impl From<FiringCount> for FiringRate {
    fn from(count: FiringCount) -> Self {
        Self { fired: count.fired, runs: count.runs, interval: count.rate().map(Rate::interval) }
    }
}
