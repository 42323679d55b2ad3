//! `aggregate-result.json`. In each type the fields of `claude plugin eval` come first, in its order, and ours follow.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arm_name::ArmName;
use super::causes::CauseReport;
use super::change::ChangeReport;
use super::figures::ArmFigures;
use super::json::milliseconds;
use super::labels::LabelReport;
use super::outcome::PartialReason;
use super::page_steps::PageStep;
use super::provenance::Provenance;
use super::shard::ShardStamp;
use crate::model::case::{CaseId, Origin};
use crate::model::digest::Digest;
use crate::model::label::Agreement;
use crate::model::mock::Abort;
use crate::model::run::RunId;
use crate::model::settings::Ablation;
use crate::model::text::counted;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    pub claude_version: String,
    #[serde(serialize_with = "milliseconds")]
    pub started_at: Timestamp,
    pub duration_seconds: u64,
    /// The explorer wrote it from runs that it had, so the duration is not theirs.
    #[serde(skip)]
    pub is_export: bool,
    /// What this command spent. A reused run shows its own cost but adds nothing here.
    pub cost_usd: f64,
    pub partial: bool,
    pub partial_reason: Option<PartialReason>,
    pub suite: SuiteReport,
    pub cases: Vec<CaseReport>,
    pub aggregates: SuiteAggregates,

    pub tokens: u64,
    pub partial_message: Option<String>,
    pub load_errors: Vec<LoadError>,
    pub shard: Option<ShardStamp>,
    pub skilldelta_version: String,
    #[serde(default)]
    pub provenance: Provenance,
    #[serde(default)]
    pub change: ChangeReport,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteReport {
    pub root: PathBuf,
    pub ablation: Ablation,
    pub model_override: Option<String>,
    pub judge_model: Option<String>,
    pub case_filter: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tag_filters: Vec<String>,
    pub threshold: f64,
    pub concurrency: usize,
    pub plugins: Vec<PluginReport>,

    pub gate: Option<MinDelta>,
    pub revision: Digest,
    /// The commit that each compared git ref named.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub commits: BTreeMap<String, String>,
    pub host: String,
    /// Dollars are then only a guess, so tokens are shown too.
    pub gateway: bool,
}

/// How far the plugin must be ahead of one arm.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MinDelta {
    pub against: ArmName,
    pub min_delta: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PluginReport {
    pub name: String,
    pub version: Option<String>,
    pub path: PathBuf,
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadError {
    pub case: Option<String>,
    pub code: String,
    /// Relative to the suite's root, if it lies there.
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub help: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteAggregates {
    pub cases_total: usize,
    pub cases_passed: usize,
    pub overall_score: f64,
    pub overall_pass_rate: f64,
    pub mean_delta: Option<f64>,

    pub by_arm: Vec<ArmFigures>,
    pub labels: Option<Agreement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CaseReport {
    pub name: String,
    pub dir: CaseId,
    pub source: Origin,
    pub prompt_markdown: String,
    pub model: Option<String>,
    /// The case's own number, even under `--runs`.
    pub runs_per_case: u32,
    pub timeout_seconds: u32,
    pub max_turns: u32,
    pub graders: Vec<GraderReport>,
    pub arms: Arms,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advisories: Vec<String>,
    pub aggregates: CaseAggregates,

    /// It has a run that counts, and reaches the threshold.
    pub passed: bool,
    /// The message of the first cause.
    pub diagnosis: Option<String>,
    #[serde(default)]
    pub causes: Vec<CauseReport>,
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<LabelReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GraderReport {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub weight: f64,
    pub grader_markdown: Option<String>,
    pub config: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arms {
    pub with: Vec<RunReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<RunReport>,
    #[serde(flatten)]
    pub others: BTreeMap<ArmName, Vec<RunReport>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CaseAggregates {
    pub score: f64,
    pub pass_rate: f64,
    pub score_without: Option<f64>,
    pub pass_rate_without: Option<f64>,
    pub delta: Option<f64>,

    pub by_arm: Vec<ArmFigures>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    pub score: f64,
    pub passed: bool,
    pub turns: usize,
    pub cost_usd: f64,
    pub judge_cost_usd: f64,
    pub duration_seconds: u64,
    #[serde(serialize_with = "milliseconds")]
    pub started_at: Timestamp,
    pub error: Option<String>,
    /// Empty if the agent never started.
    pub trace_path: PathBuf,
    pub skipped_paid_graders: bool,
    pub aborted: Option<Abort>,
    pub mocks: Option<MockReport>,
    pub graders: Vec<VerdictReport>,

    pub counted: bool,
    pub reused: bool,
    pub model: Option<String>,
    pub tokens: u64,
    pub skills_fired: Vec<String>,
    pub id: RunId,
    /// The trace in brief. The JSON points at the whole instead.
    #[serde(skip)]
    pub steps: Vec<PageStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VerdictReport {
    pub name: String,
    pub passed: bool,
    pub weight: f64,
    pub explanation: String,
    pub with_only: bool,
    pub scored: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judge_votes: Vec<bool>,
    /// All that an `llm` grader was shown.
    pub evidence: Option<String>,

    pub graded: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judge_reasons: Vec<String>,
    /// For a free grader that failed, some of what it read.
    pub excerpt: Option<Excerpt>,
}

/// A stretch of text around its first match, if there is one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub title: String,
    pub before: String,
    pub marked: String,
    pub after: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MockReport {
    pub servers: Vec<MockServerReport>,
    pub warnings: Vec<String>,
    pub calls: MockCalls,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MockServerReport {
    pub server: String,
    pub kind: String,
    pub replay_pinned: Option<usize>,
    pub withheld: Option<bool>,
    pub tools: Vec<MockToolReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MockToolReport {
    pub tool: String,
    pub responder: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MockCalls {
    pub total: usize,
    pub errors: usize,
    pub unmocked: Vec<UnmockedCalls>,
    pub cost_usd: f64,
    pub replay: ReplayCounts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnmockedCalls {
    pub tool: String,
    pub count: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplayCounts {
    pub hits: usize,
    pub misses: usize,
}

impl Arms {
    /// The arms that have runs, by name, with and without first.
    pub fn iter(&self) -> impl Iterator<Item = (ArmName, &[RunReport])> {
        let usual = [(ArmName::With, &self.with), (ArmName::Without, &self.without)];
        let others = self.others.iter().map(|(arm, runs)| (arm.clone(), runs));
        usual.into_iter().chain(others).map(|(arm, runs)| (arm, &runs[..])).filter(|(_, runs)| !runs.is_empty())
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunReport> {
        self.with.iter().chain(&self.without).chain(self.others.values().flatten())
    }

    pub fn runs_mut(&mut self) -> impl Iterator<Item = &mut RunReport> {
        self.with.iter_mut().chain(&mut self.without).chain(self.others.values_mut().flatten())
    }
}

impl Report {
    pub fn runs(&self) -> impl Iterator<Item = &RunReport> {
        self.cases.iter().flat_map(|case| case.arms.runs())
    }

    /// `length-guard 0.1.0`, or the folder's name if no one plugin is under test.
    pub fn title(&self) -> String {
        match &self.suite.plugins[..] {
            [PluginReport { name, version: Some(version), .. }] => format!("{name} {version}"),
            [PluginReport { name, .. }] => name.clone(),
            _ => self.suite.root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    /// `4 of 5 cases passed · 30 runs · 12 s · $1.20`, and what was spared.
    pub fn totals(&self) -> String {
        let mut parts = vec![
            format!("{} of {} passed", self.aggregates.cases_passed, counted(self.cases.len(), "case")),
            counted(self.runs().count(), "run"),
        ];
        if !self.is_export {
            parts.push(format!("{} s", self.duration_seconds));
        }
        parts.push(self.spend(self.cost_usd, self.tokens));
        parts.extend(self.provenance.savings(self.tokens).phrases());
        parts.join(" · ")
    }

    /// Dollars, and behind a gateway tokens too.
    pub fn spend(&self, usd: f64, tokens: u64) -> String {
        crate::model::usage::Usage { usd, tokens, ..Default::default() }.shown(self.suite.gateway)
    }
}
