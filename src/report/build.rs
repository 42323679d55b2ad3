//! From the engine's board to the document, apart from what only the stored evidence can tell.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::arm_name::ArmName;
use super::causes::CauseReport;
use super::change::ChangeReport;
use super::document::{
    Arms, CaseAggregates, CaseReport, GraderReport, LoadError, MinDelta, PluginReport, Report, RunReport,
    SCHEMA_VERSION, SuiteAggregates, SuiteReport, VerdictReport,
};
use super::gather::ChangeBasis;
use super::outcome;
use super::provenance::Provenance;
use super::shard::{Shard, ShardStamp};
use crate::engine::{Board, Diagnosis, Grade, Row, Run, StopReason};
use crate::model::arm::{Arm, Version};
use crate::model::case::{Case, CaseId};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::grader::{CallPattern, Check, Grader, Role, Source};
use crate::model::plugin::Plugin;
use crate::model::run::{Ending, Purpose};
use crate::model::settings::{Ablation, Settings};
use crate::model::stats::reaches;
use crate::model::suite::{Finding, Suite};
use crate::model::verdict::Outcome;
use crate::os::secrets::Secrets;

/// What a command asks of the results. None of it shapes a run.
#[derive(Clone, Debug)]
pub struct ReportOptions {
    pub started: Timestamp,
    pub threshold: f64,
    /// The least Δ against the git arm.
    pub min_delta: Option<f64>,
    pub shard: Option<Shard>,
    pub basis: ChangeBasis,
}

impl ReportOptions {
    /// Every case must pass, starting now.
    pub fn strict() -> Self {
        Self { started: Timestamp::now(), threshold: 1.0, min_delta: None, shard: None, basis: ChangeBasis::default() }
    }

    pub(super) fn seconds_so_far(&self) -> u64 {
        Timestamp::now().duration_since(self.started).as_secs_f64().round() as u64
    }
}

impl Report {
    pub fn new(board: &Board, settings: &Settings, options: &ReportOptions) -> Self {
        let share: Option<HashSet<_>> = options.shard.map(|shard| shard.cases(&board.suite).into_iter().collect());
        let mut rows = board.rows.clone();
        rows.retain(|row| share.as_ref().is_none_or(|share| share.contains(&row.entry.id)));
        let advisories = advisories_by_case(&board.findings);
        let reason = outcome::reason(board);
        let cases = rows.iter().filter_map(|row| {
            case_report(row, board, advisories.get(&row.entry.id).map_or(&[], Vec::as_slice), reason.as_ref(), options)
        });
        let mut cases: Vec<_> = cases.collect();
        mask_definitions(&mut cases);
        let identity = board.identity.clone().and_then(Result::ok).unwrap_or_default();
        let (suite, selection) = (&board.suite, &settings.selection);
        let has_baseline = suite.cases().any(|case| case.has_baseline(selection.ablation));
        let under_test = |plugin: &&Arc<Plugin>| suite.cases().any(|case| case.plugins.contains(&plugin.id));
        let git_arm = settings.comparisons.iter().find(|arm| matches!(arm.version, Version::GitRef(_)));
        Self {
            schema_version: SCHEMA_VERSION,
            claude_version: identity.cli_version,
            started_at: options.started,
            duration_seconds: options.seconds_so_far(),
            is_export: false,
            cost_usd: board.status.spent.usd,
            partial: reason.is_some(),
            partial_reason: reason.as_ref().map(Into::into),
            suite: SuiteReport {
                root: suite.root.clone(),
                ablation: if has_baseline { Ablation::WithWithout } else { Ablation::None },
                model_override: settings.model.clone(),
                judge_model: settings.judge_model.clone(),
                case_filter: selection.name.clone(),
                tag_filters: selection.tags.clone(),
                threshold: options.threshold,
                concurrency: settings.max_concurrency(),
                plugins: suite.plugins.iter().filter(under_test).map(|plugin| plugin_report(plugin)).collect(),
                gate: git_arm
                    .zip(options.min_delta)
                    .map(|(arm, min_delta)| MinDelta { against: arm.into(), min_delta }),
                revision: board.status.revision,
                commits: board.status.commits.clone(),
                host: identity.host,
                gateway: identity.is_gateway,
            },
            aggregates: SuiteAggregates::of(&cases),
            cases,
            tokens: board.status.spent.tokens,
            partial_message: reason.as_ref().map(ToString::to_string),
            load_errors: load_errors(suite),
            shard: options.shard.map(|shard| ShardStamp::new(shard, board, settings, options)),
            skilldelta_version: env!("CARGO_PKG_VERSION").to_owned(),
            provenance: Provenance::of(&rows, Purpose::Score, board.status.spent),
            change: ChangeReport::new(&rows, &options.basis),
        }
    }
}

/// A test for a leak may spell out the secret that it looks for.
fn mask_definitions(cases: &mut [CaseReport]) {
    let secrets = Secrets::of_this_process();
    for case in cases {
        case.prompt_markdown = secrets.masked_text(&case.prompt_markdown);
        for grader in &mut case.graders {
            grader.config = secrets.masked_json(&grader.config);
            grader.grader_markdown = grader.grader_markdown.as_ref().map(|text| secrets.masked_text(text));
        }
    }
}

fn plugin_report(plugin: &Plugin) -> PluginReport {
    PluginReport {
        name: plugin.name.clone(),
        version: plugin.version.clone(),
        path: plugin.root.clone(),
        problem: plugin.manifest_fault.as_ref().map(|_| "manifest_invalid".to_owned()),
    }
}

pub(super) fn load_errors(suite: &Suite) -> Vec<LoadError> {
    let refused = suite.entries.iter().filter(|entry| entry.case.is_none());
    let of_cases = refused.flat_map(|entry| entry.problems.iter().map(|problem| (Some(&entry.name), problem)));
    let all = suite.problems.iter().map(|problem| (None, problem)).chain(of_cases);
    all.filter(|(_, problem)| problem.is_error())
        .map(|(case, problem)| load_error(case, problem, &suite.root))
        .collect()
}

fn load_error(
    case: Option<&String>,
    Diagnostic { code, place, message, help, .. }: &Diagnostic,
    root: &Path,
) -> LoadError {
    LoadError {
        case: case.cloned(),
        code: code.to_string(),
        file: place.file.strip_prefix(root).unwrap_or(&place.file).to_string_lossy().into_owned(),
        line: place.line,
        column: place.column,
        message: message.clone(),
        help: help.clone(),
    }
}

/// `None` for a case of which no run started.
fn case_report(
    row: &Row,
    board: &Board,
    advisories: &[&Diagnostic],
    reason: Option<&StopReason>,
    options: &ReportOptions,
) -> Option<CaseReport> {
    let case = row.case()?;
    let scored = row.cells.iter().filter(|cell| cell.purpose == Purpose::Score);
    let cells: Vec<_> = scored.filter(|cell| cell.runs().next().is_some()).collect();
    if cells.is_empty() {
        return None;
    }
    let mut arms = Arms::default();
    for cell in &cells {
        let runs = match ArmName::from(&cell.arm) {
            ArmName::With => &mut arms.with,
            ArmName::Without => &mut arms.without,
            other => arms.others.entry(other).or_default(),
        };
        runs.extend(cell.runs().map(|run| run_report(run, case, reason)));
    }
    let causes = CauseReport::all(Diagnosis::of(row, Purpose::Score, board), &board.suite.root);
    Some(CaseReport {
        name: case.name.clone(),
        dir: case.id.clone(),
        source: case.origin,
        prompt_markdown: case.task.prompt.clone(),
        model: case.task.model.clone(),
        runs_per_case: case.runs,
        timeout_seconds: case.task.timeout_seconds,
        max_turns: case.task.max_turns,
        graders: case.graders.iter().map(grader_report).collect(),
        arms,
        advisories: advisories.iter().map(|advisory| advisory_text(advisory, case)).collect(),
        aggregates: CaseAggregates::of(row, &cells),
        passed: row.score(&Arm::WITH).is_some_and(|score| reaches(score.mean, options.threshold)),
        diagnosis: causes.first().map(|cause| cause.message.clone()),
        causes,
        tags: case.tags.clone(),
        labels: Vec::new(),
    })
}

fn advisories_by_case(findings: &[Finding]) -> HashMap<&CaseId, Vec<&Diagnostic>> {
    let mut by_case: HashMap<_, Vec<_>> = HashMap::new();
    for Finding { case, diagnostic } in findings {
        if let Some(case) = case
            && diagnostic.code == Code::NeedsGrant
        {
            by_case.entry(case).or_default().push(diagnostic);
        }
    }
    by_case
}

/// The lint points at its grader's file, which a report's reader may not have.
fn advisory_text(Diagnostic { place, message, help, .. }: &Diagnostic, case: &Case) -> String {
    let grader = case.graders.iter().find(|grader| grader.place == *place);
    format!("{}{message}; {help}", grader.map(|grader| format!("{}: ", grader.name)).unwrap_or_default())
}

fn run_report(run: &Run, case: &Case, reason: Option<&StopReason>) -> RunReport {
    let record = &run.record;
    let graders: Vec<_> = run.grades.iter().map(|grade| verdict_report(grade, &case.graders[grade.grader])).collect();
    let unjudged =
        |(grade, verdict): (&Grade, &VerdictReport)| !verdict.graded && case.graders[grade.grader].check.is_judged();
    RunReport {
        score: run.score().unwrap_or_default(),
        passed: run.passed(),
        turns: record.activity.turns as usize,
        cost_usd: run.usage().usd,
        judge_cost_usd: run.judge_usage().usd,
        duration_seconds: record.seconds.round() as u64,
        started_at: record.started,
        error: run.error(case),
        trace_path: PathBuf::new(),
        skipped_paid_graders: reason == Some(&StopReason::Budget) && run.grades.iter().zip(&graders).any(unjudged),
        aborted: if let Ending::Aborted(abort) = &record.ending { Some(abort.clone()) } else { None },
        mocks: None,
        graders,
        counted: run.score().is_some(),
        reused: run.reused,
        model: record.model.clone(),
        tokens: run.usage().tokens,
        skills_fired: record.activity.fired.iter().map(|(skill, _)| skill.clone()).collect(),
        id: record.id,
        steps: Vec::new(),
    }
}

fn verdict_report(grade: &Grade, grader: &Grader) -> VerdictReport {
    let votes = || grade.verdict.iter().flat_map(|verdict| &verdict.votes);
    VerdictReport {
        name: grader.name.clone(),
        passed: grade.outcome() == Some(Outcome::Pass),
        weight: grader.weight,
        explanation: grade.verdict.as_ref().map_or("not graded", |verdict| &verdict.reason).to_owned(),
        with_only: grade.weight.is_none(),
        scored: grade.weight.is_some(),
        judge_votes: votes().map(|vote| vote.passed).collect(),
        evidence: None,
        graded: matches!(grade.outcome(), Some(Outcome::Pass | Outcome::Fail)),
        judge_reasons: votes().map(|vote| vote.reason.clone()).collect(),
        excerpt: None,
    }
}

fn grader_report(grader: &Grader) -> GraderReport {
    let mut config = config(&grader.check);
    if let Some(role) = grader.role {
        config["arm"] = json!(if role == Role::Both { "both" } else { "with-only" });
    }
    GraderReport {
        name: grader.name.clone(),
        kind: grader.check.kind().to_owned(),
        weight: grader.weight,
        grader_markdown: config["criteria"].as_str().map(str::to_owned),
        config,
    }
}

/// The grader's keys as a suite spells them.
fn config(check: &Check) -> Value {
    let call = |call: &CallPattern| json!({"tool": call.tool, "input_match": call.input_match});
    match check {
        Check::Regex { pattern, flags, expect, target } => {
            json!({"target": source(target), "pattern": pattern, "flags": flags, "match": expect.to_string()})
        }
        Check::ToolUsed { call, min, max } => {
            json!({"tool": call.tool, "input_match": call.input_match, "min": min, "max": max})
        }
        Check::ToolOrder { before, after } => json!({"before": call(before), "after": call(after)}),
        Check::FileExists { path, exists } => json!({"path": path, "exists": exists}),
        Check::Llm { criteria, focus } => json!({"criteria": criteria, "focus": source(focus)}),
        Check::Baseline { baseline_file, criteria, .. } => {
            json!({"baseline_file": baseline_file, "criteria": criteria})
        }
    }
}

fn source(source: &Source) -> Value {
    match source {
        Source::LastMessage => json!("last_message"),
        Source::Trace => json!("trace"),
        Source::Files => json!("files"),
        Source::MockCalls => json!("mock_calls"),
        Source::File(path) => json!({"source": "file", "path": path}),
    }
}
