//! A summary for a CI job's page, and the evidence for a pull request.

mod change;
mod format;

use self::format::{bullets, cell, code, paragraphs, section, table};
use super::causes::CauseReport;
use super::document::{CaseReport, LoadError, Report};
use super::figures::ArmFigures;
use super::outcome::FailureReason;
use super::triggers::TriggerReport;
use crate::model::text::counted;
use crate::view::Mark;

// With those of `change`, these keep a summary within the 65,536 characters of a comment on GitHub.
const TABLE_BYTES: usize = 15_000;
const TROUBLE_BYTES: usize = 7_000;
const LIST_BYTES: usize = 2_500;

pub(super) fn render(report: &Report) -> String {
    let mut cases: Vec<_> = report.cases.iter().collect();
    cases.sort_by_key(|case| case.mark());
    let troubles = cases.iter().flat_map(|case| remarks(&case.name, case.mark(), case.why_not_passing(), &case.causes));
    let results = [arms_table(report), cases_table(report, &cases), trouble_list(&report.load_errors, troubles)];
    let parts = [
        heading(&report.title(), &report.totals(), &report.failures()),
        change::change(&report.change),
        section("Cases", paragraphs(results)),
        labels(report),
        change::provenance(&report.provenance, &report.change, &report.claude_version),
        "Δ is today's plugin minus the other arm. Intervals are 95%, and speak of these cases only.".to_owned(),
    ];
    paragraphs(parts) + "\n"
}

pub(super) fn render_triggers(report: &TriggerReport) -> String {
    let mut prompts: Vec<_> = report.prompts.iter().collect();
    prompts.sort_by_key(|prompt| prompt.mark());
    let rows = prompts.iter().map(|prompt| {
        let interval = prompt.with.interval.map(|interval| format!(" ({interval})")).unwrap_or_default();
        let correct = format!("{}/{}{interval}", prompt.with.correct, prompt.with.runs);
        vec![prompt.mark().glyph().to_owned(), cell(&prompt.prompt), cell(&prompt.wants), correct]
    });
    let thefts = report.thefts.iter().map(|theft| {
        format!("{} fired in place of {} in {}", code(&theft.thief), code(&theft.victim), counted(theft.runs, "run"))
    });
    let troubles = prompts
        .iter()
        .flat_map(|prompt| remarks(&prompt.case, prompt.mark(), prompt.why_not_passing(), &prompt.causes));
    let results = [
        table(&["", "Prompt", "Wants", "Right skill"], rows, TABLE_BYTES),
        trouble_list(&report.load_errors, troubles),
    ];
    let parts = [
        heading(&report.title, &report.totals(), &report.failures()),
        change::change(&report.change),
        section("Prompts", paragraphs(results)),
        section("Thefts", bullets(thefts, LIST_BYTES)),
        change::provenance(&report.provenance, &report.change, &report.claude_version),
        "Intervals are 95%, and speak of these prompts only.".to_owned(),
    ];
    paragraphs(parts) + "\n"
}

fn heading(title: &str, totals: &str, failures: &[FailureReason]) -> String {
    let verdict = if failures.is_empty() { "✓ passed" } else { "✗ failed" };
    let failures = bullets(failures.iter().map(|failure| code(&failure.to_string())), LIST_BYTES);
    paragraphs([format!("## {} {verdict}", code(title)), totals.to_owned(), failures])
}

/// Why a case does not pass or its result is in doubt, each with what to do.
fn remarks(name: &str, mark: Mark, why_not_passing: Option<String>, causes: &[CauseReport]) -> Vec<String> {
    let mut remarks = Vec::new();
    let causes = CauseReport::worth_telling(causes, mark);
    if let Some(why) = why_not_passing
        && causes.iter().all(|cause| cause.message != why)
    {
        remarks.push(format!("{}: {}", code(name), code(&why)));
    }
    for cause in causes {
        remarks.push(format!("{}: {}\n  - {}", code(name), code(&cause.message), code(&cause.remedy_with_place())));
    }
    remarks
}

fn trouble_list(load_errors: &[LoadError], remarks: impl Iterator<Item = String>) -> String {
    let load_errors = load_errors
        .iter()
        .map(|error| format!("{}: {}", code(&format!("{}:{}", error.file, error.line)), code(&error.message)));
    bullets(load_errors.chain(remarks), TROUBLE_BYTES)
}

fn labels(report: &Report) -> String {
    let Some(agreement) = report.aggregates.labels else { return String::new() };
    let notable = report
        .notable_labels()
        .map(|(case, label)| format!("{} in {}: {}", code(&label.grader), code(&case.name), label.agreement_text()));
    section("Judge", paragraphs([format!("{agreement}."), bullets(notable, LIST_BYTES)]))
}

/// Each Δ is over the cases that have one, so where those are not all, the row gives the plugin's score on them.
fn arms_table(report: &Report) -> String {
    let rows = report.aggregates.by_arm.iter().map(|arm| {
        let score = arm.score.map_or_else(|| arm.mean(), |score| score.to_string());
        let mut delta = delta(arm);
        let pairing = report.pairing(&arm.arm);
        if (1..report.cases.len()).contains(&pairing.cases) {
            let cases = counted(pairing.cases, "case");
            delta += &format!(" ({} against {} on {cases})", pairing.with.mean(), pairing.other.mean());
        }
        vec![cell(arm.arm.as_str()), score, passed(arm), delta, report.spend(arm.cost_usd, arm.tokens)]
    });
    table(&["Arm", "Score", "Runs passed", "Δ", "Cost"], rows, LIST_BYTES)
}

fn cases_table(report: &Report, cases: &[&CaseReport]) -> String {
    let compared = || report.aggregates.compared().map(|versus| &versus.arm);
    let arm_names: Vec<_> = compared().map(|arm| cell(arm.as_str())).collect();
    let mut head = vec!["", "Case", "Score", "Runs passed"];
    head.extend(arm_names.iter().flat_map(|arm| [arm, "Δ"]));
    let rows = cases.iter().map(|case| {
        let with = case.with().map(|with| [with.mean(), passed(with)]).unwrap_or_default();
        let compared =
            compared().flat_map(|arm| case.figures(arm).map(|arm| [arm.mean(), delta(arm)]).unwrap_or_default());
        [case.mark().glyph().to_owned(), cell(&case.name)].into_iter().chain(with).chain(compared).collect()
    });
    table(&head, rows, TABLE_BYTES)
}

fn passed(arm: &ArmFigures) -> String {
    format!("{}/{}", arm.runs_passed, arm.runs_counted)
}

fn delta(arm: &ArmFigures) -> String {
    match &arm.delta {
        Some(delta) => format!("{delta}, {}", delta.reading),
        None if arm.foregone => arm.reading().to_owned(),
        None => String::new(),
    }
}
