//! JUnit XML: a test for each case or prompt, and one for each other reason why the suite fails.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::arm_name::ArmName;
use super::document::{CaseReport, LoadError, Report};
use super::outcome::FailureReason;
use super::triggers::{PromptReport, TriggerReport};
use crate::model::text::{counted, one_line, printable};
use crate::view::Mark;

const LINE_LIMIT: usize = 1000;

pub(super) fn render(report: &Report) -> Result<String> {
    let tests = report.cases.iter().map(|case| case_test(case, report.suite.threshold));
    document(&report.title(), tests, &report.load_errors, &report.failures(), report.duration_seconds)
}

pub(super) fn render_triggers(report: &TriggerReport) -> Result<String> {
    let tests = report.prompts.iter().map(prompt_test);
    document(&report.title, tests, &report.load_errors, &report.failures(), report.duration_seconds)
}

fn document(
    title: &str,
    tests: impl Iterator<Item = TestCase>,
    load_errors: &[LoadError],
    failures: &[FailureReason],
    seconds: u64,
) -> Result<String> {
    let mut suite = TestSuite::new(line(title));
    suite.add_test_cases(tests);
    suite.add_test_cases(load_errors.iter().map(load_test));
    suite.add_test_cases(failures.iter().filter_map(|reason| {
        let (name, kind) = match reason {
            FailureReason::Partial { .. } | FailureReason::NothingRan(_) => ("the suite runs", NonSuccessKind::Error),
            FailureReason::MinDelta { .. } => ("the minimum Δ is met", NonSuccessKind::Failure),
            FailureReason::LoadErrors(_)
            | FailureReason::BelowThreshold { .. }
            | FailureReason::Uncounted(_)
            | FailureReason::Unanswered(_) => {
                return None;
            }
        };
        Some(test(name, "suite", failure(kind, &reason.to_string(), "")))
    }));
    let mut junit = quick_junit::Report::new("skilldelta");
    junit.set_time(Duration::from_secs(seconds)).add_test_suite(suite);
    Ok(junit.to_string()?)
}

fn case_test(case: &CaseReport, threshold: f64) -> TestCase {
    let trouble = case.why_not_passing().unwrap_or_default();
    let status = match case.mark() {
        Mark::Pass => TestCaseStatus::success(),
        Mark::Error => failure(NonSuccessKind::Error, &trouble, &failure_details(case)),
        Mark::Fail => {
            let message = format!("scored {:.2}, below {threshold}: {trouble}", case.aggregates.score);
            failure(NonSuccessKind::Failure, &message, &failure_details(case))
        }
    };
    let figures = case.aggregates.by_arm.iter().map(|arm| {
        let delta = arm.delta.as_ref().map(|delta| format!(", Δ {delta}, {}", delta.reading)).unwrap_or_default();
        line(&format!("{}: {}, {}/{} passed{delta}", arm.arm, arm.mean(), arm.runs_passed, arm.runs_counted))
    });
    let mut test = test(&case.name, case.dir.as_str(), status);
    test.set_time(Duration::from_secs(case.arms.runs().map(|run| run.duration_seconds).sum()));
    test.set_system_out(figures.collect::<Vec<_>>().join("\n"));
    test
}

fn prompt_test(prompt: &PromptReport) -> TestCase {
    let counts = format!("fired as expected in {} of {}", prompt.with.correct, counted(prompt.with.runs, "run"));
    let trouble = prompt.why_not_passing().unwrap_or_default();
    let status = match prompt.mark() {
        Mark::Pass => TestCaseStatus::success(),
        Mark::Error => failure(NonSuccessKind::Error, &trouble, &prompt.prompt),
        Mark::Fail => failure(NonSuccessKind::Failure, &format!("{counts}: {trouble}"), &prompt.prompt),
    };
    let mut test = test(&prompt.case, "triggers", status);
    test.set_system_out(line(&format!("wants {}: {counts}", prompt.wants)));
    test
}

/// Each error, and each grader that the plugin failed.
fn failure_details(case: &CaseReport) -> String {
    let mut lines = Vec::new();
    for (arm, runs) in case.arms.iter() {
        for (number, run) in (1..).zip(runs) {
            let aborted = run.aborted.as_ref().map(|abort| format!("aborted by a mock: {}", abort.reason));
            let failed = run.graders.iter().filter(|verdict| verdict.graded && !verdict.passed && arm == ArmName::With);
            let failed = failed.map(|verdict| format!("{}: {}", verdict.name, verdict.explanation));
            let problems = run.error.clone().into_iter().chain(aborted).chain(failed);
            lines.extend(problems.map(|problem| line(&format!("{arm}, run {number}: {problem}"))));
        }
    }
    lines.join("\n")
}

fn load_test(error: &LoadError) -> TestCase {
    let place = format!("{}:{}:{}", error.file, error.line, error.column);
    let status = failure(NonSuccessKind::Error, &error.message, &format!("{place}\n{}", error.help));
    test(error.case.as_deref().unwrap_or("the suite loads"), &error.file, status)
}

fn test(name: &str, class: &str, status: TestCaseStatus) -> TestCase {
    let mut test = TestCase::new(line(name), status);
    test.set_classname(line(class));
    test
}

fn failure(kind: NonSuccessKind, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(line(message)).set_description(printable(details));
    status
}

fn line(text: &str) -> String {
    one_line(text, LINE_LIMIT)
}
