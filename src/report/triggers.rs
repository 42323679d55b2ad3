//! The document of `skilldelta triggers`: which skill fired on which prompt.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::arm_name::ArmName;
use super::build::{ReportOptions, load_errors};
use super::causes::CauseReport;
use super::change::ChangeReport;
use super::document::LoadError;
use super::json::milliseconds;
use super::outcome::{self, FailureReason, PartialReason, Totals};
use super::provenance::Provenance;
use crate::engine::{Board, Diagnosis, Firing, FiringCount, Row, SkillFiring};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::listing::{DESCRIPTION_LIMIT, Listing};
use crate::model::run::Purpose;
use crate::model::stats::{Interval, Rate, reaches};
use crate::model::text::counted;
use crate::model::usage::Usage;
use crate::view::Mark;
use crate::view::triggers::{RankedTheft, TriggerTotals, wants};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TriggerReport {
    pub prompts: Vec<PromptReport>,
    pub skills: Vec<SkillReport>,
    /// The worst first.
    pub thefts: Vec<TheftReport>,
    pub listing: ListingReport,
    /// Present if only some of the prompts were probed.
    pub sample: Option<SampleReport>,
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
    pub claude_version: String,
    pub provenance: Provenance,
    pub change: ChangeReport,
    /// The plugin's name, or else the folder's.
    #[serde(skip)]
    pub title: String,
    /// Dollars are then only a guess, so tokens are shown too.
    #[serde(skip)]
    gateway: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptReport {
    pub case: String,
    pub prompt: String,
    #[serde(flatten)]
    pub with: FiringReport,
    pub passed: bool,
    pub should_fire: Vec<String>,
    pub must_not_fire: Vec<String>,
    /// Those two in brief.
    #[serde(skip)]
    pub wants: String,
    pub causes: Vec<CauseReport>,
    /// The other arms that have a plugin, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arms: BTreeMap<ArmName, FiringReport>,
}

#[derive(Debug, Serialize)]
pub struct SampleReport {
    pub size: usize,
    pub of: usize,
    pub seed: u64,
}

/// One prompt in one arm.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FiringReport {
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
    pub arm: ArmName,
    pub recall: FiringRate,
    pub false_fires: FiringRate,
}

/// The runs in which one skill fired on the prompts of another, which did not.
#[derive(Debug, Serialize)]
pub struct TheftReport {
    pub thief: String,
    pub victim: String,
    pub runs: usize,
    pub arm: ArmName,
    pub prompts: Vec<String>,
}

/// All that the model knows of the skills when it chooses.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListingReport {
    pub lines: Vec<ListedSkill>,
    pub description_limit: usize,
    #[serde(flatten)]
    pub with: ListingFigures,
    /// The other arms that were probed.
    pub arms: BTreeMap<ArmName, ListingFigures>,
}

/// Those of an arm's fullest listing, Claude Code's own skills included.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListingFigures {
    /// As sent.
    pub size: usize,
    /// What it would take with nothing crowded out.
    pub length: usize,
    pub budget: usize,
    /// The skills and commands that it has by name only.
    pub crowded_out: Vec<String>,
    /// The user's past use of skills may have had others cut instead.
    pub depends_on_usage: bool,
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
    pub fn new(board: &Board, probed: &[CaseId], options: &ReportOptions) -> Self {
        let probed: HashSet<_> = probed.iter().collect();
        let rows: Vec<_> = board.rows.iter().filter(|row| probed.contains(&row.entry.id)).cloned().collect();
        let totals = TriggerTotals::of(&rows);
        let mut skills = Vec::new();
        for skill in board.suite.skills() {
            for arm in totals.arms() {
                let SkillFiring { recall, false_fires } = totals.skill(&skill.id, arm);
                if recall.runs + false_fires.runs > 0 {
                    let (recall, false_fires) = (recall.into(), false_fires.into());
                    skills.push(SkillReport { skill: skill.id.clone(), arm: arm.into(), recall, false_fires });
                }
            }
        }
        let reason = outcome::reason(board);
        Self {
            prompts: rows.iter().filter_map(|row| PromptReport::of(row, board, options.threshold)).collect(),
            skills,
            thefts: totals.thefts().into_iter().map(|theft| TheftReport::of(theft, board)).collect(),
            listing: ListingReport::of(board, &rows, totals.arms()),
            sample: None,
            threshold: options.threshold,
            started_at: options.started,
            duration_seconds: options.seconds_so_far(),
            cost_usd: board.status.spent.usd,
            tokens: board.status.spent.tokens,
            partial: reason.is_some(),
            partial_reason: reason.as_ref().map(Into::into),
            partial_message: reason.as_ref().map(ToString::to_string),
            load_errors: load_errors(&board.suite),
            claude_version: board.identity.clone().and_then(Result::ok).unwrap_or_default().cli_version,
            provenance: Provenance::of(&rows, Purpose::Probe, board.status.spent),
            change: ChangeReport::new(&rows, &options.basis),
            title: match board.suite.only_plugin() {
                Some(plugin) => plugin.name.clone(),
                None => board.suite.root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            },
            gateway: board.is_behind_gateway(),
        }
    }

    /// `4 of 5 prompts passed · 12 s · $0.30`, and what was spared.
    pub fn totals(&self) -> String {
        let passed = self.prompts.iter().filter(|prompt| prompt.passed).count();
        let sample =
            self.sample.as_ref().map(|SampleReport { of, seed, .. }| format!(" (a sample of {of}, seed {seed})"));
        let mut parts = vec![
            format!("{passed} of {} passed{}", counted(self.prompts.len(), "prompt"), sample.unwrap_or_default()),
            format!("{} s", self.duration_seconds),
            Usage { usd: self.cost_usd, tokens: self.tokens, ..Usage::default() }.shown(self.gateway),
        ];
        parts.extend(self.provenance.savings(self.tokens).phrases());
        parts.join(" · ")
    }

    /// Empty if it passes.
    pub fn failures(&self) -> Vec<FailureReason> {
        let nothing = "there is no prompt to probe; give a case a `tool_used` grader on `Skill`, or pass --set FILE";
        let totals = Totals {
            partial_reason: self.partial_reason,
            partial_message: self.partial_message.as_deref(),
            load_errors: self.load_errors.len(),
            nothing_ran: self.prompts.is_empty().then_some(nothing),
            noun: "prompt",
            below_threshold: self.prompts.iter().filter(|prompt| prompt.mark() == Mark::Fail).count(),
            threshold: self.threshold,
            uncounted_runs: self.prompts.iter().map(PromptReport::errors).sum(),
        };
        let mut failures = totals.failures();
        let unanswered = self.prompts.iter().filter(|prompt| prompt.with.runs == 0).count();
        if failures.is_empty() && unanswered > 0 {
            failures.push(FailureReason::Unanswered(unanswered));
        }
        failures
    }
}

impl TheftReport {
    fn of(RankedTheft { theft, arm, runs, prompts }: RankedTheft, board: &Board) -> Self {
        let text =
            |(id, _): &(CaseId, usize)| Some(board.rows().find(|row| row.entry.id == *id)?.case()?.task.prompt.clone());
        let prompts = prompts.iter().filter_map(text).collect();
        Self { thief: theft.thief, victim: theft.victim, runs, arm: ArmName::from(&arm), prompts }
    }
}

impl PromptReport {
    fn of(row: &Row, board: &Board, threshold: f64) -> Option<Self> {
        let case = row.case()?;
        let with = FiringReport::of(row, &Arm::WITH)?;
        let others = row.cells.iter().filter(|cell| cell.purpose == Purpose::Probe && cell.arm != Arm::WITH);
        Some(Self {
            case: case.name.clone(),
            prompt: case.task.prompt.clone(),
            passed: Rate::share(with.correct, with.runs).is_some_and(|rate| reaches(rate.mean, threshold)),
            with,
            should_fire: row.should_fire.clone(),
            must_not_fire: row.must_not_fire.clone(),
            wants: wants(&row.should_fire, &row.must_not_fire, &board.suite),
            causes: CauseReport::all(Diagnosis::of(row, Purpose::Probe, board), &board.suite.root),
            arms: others
                .filter_map(|cell| Some((ArmName::from(&cell.arm), FiringReport::of(row, &cell.arm)?)))
                .collect(),
        })
    }

    fn errors(&self) -> usize {
        self.with.errors + self.arms.values().map(|firing| firing.errors).sum::<usize>()
    }

    /// In one line. `None` if it passes.
    pub fn why_not_passing(&self) -> Option<String> {
        let unanswered = [&self.with].into_iter().chain(self.arms.values()).find(|firing| firing.errors > 0);
        match (self.mark(), unanswered) {
            (Mark::Pass, _) => None,
            (Mark::Error, Some(firing)) => {
                let why = firing.first_error.as_deref().unwrap_or("aborted");
                Some(format!("{} gave no answer: {why}", counted(firing.errors, "run")))
            }
            _ => Some(self.causes.first().map_or("not run", |cause| &cause.message).to_owned()),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark::of_runs((self.with.runs > 0).then_some(self.passed), self.errors())
    }
}

impl FiringReport {
    fn of(row: &Row, arm: &Arm) -> Option<Self> {
        let firing = Firing::in_arm(row, arm)?;
        Some(Self {
            interval: firing.rate().map(Rate::interval),
            runs: firing.runs,
            errors: firing.errors,
            fired: firing.fired,
            correct: firing.correct,
            instead: firing.instead.into_iter().map(|(what, times)| (what.to_string(), times)).collect(),
            first_error: firing.first_error,
        })
    }
}

impl ListingReport {
    fn of<'a>(board: &Board, rows: &[Arc<Row>], arms: impl IntoIterator<Item = &'a Arm>) -> Self {
        let listings = |arm: &Arm| board.listings(rows.iter().map(Arc::as_ref), arm);
        let fullest = |listings: &[Listing]| listings.first().map(ListingFigures::from).unwrap_or_default();
        let with = listings(&Arm::WITH);
        let lines = board.suite.skills().filter_map(|skill| with.iter().find_map(|listing| listing.line(&skill.id)));
        let lines = lines.map(|line| ListedSkill {
            skill: line.id.clone(),
            line: line.to_string(),
            length: line.length,
            crowded_out: line.crowded_out,
        });
        let others = arms.into_iter().filter(|arm| **arm != Arm::WITH);
        Self {
            lines: lines.collect(),
            description_limit: DESCRIPTION_LIMIT,
            with: fullest(&with),
            arms: others.map(|arm| (arm.into(), fullest(&listings(arm)))).collect(),
        }
    }
}

impl From<&Listing> for ListingFigures {
    fn from(listing: &Listing) -> Self {
        let crowded_out = listing.crowded_out().map(|line| line.id.clone()).collect();
        Self {
            size: listing.size,
            length: listing.wanted,
            budget: listing.budget,
            crowded_out,
            depends_on_usage: listing.depends_on_usage(),
        }
    }
}

impl From<FiringCount> for FiringRate {
    fn from(count: FiringCount) -> Self {
        Self { fired: count.fired, runs: count.runs, interval: count.rate().map(Rate::interval) }
    }
}
