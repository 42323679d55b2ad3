//! A summary for a CI job's page or a pull request's comment.

use super::document::{CaseReport, Report};
use super::figures::ArmFigures;
use crate::model::text::{counted, one_line};

/// A comment on GitHub holds 65,536 characters. The table and the list of troubles each get this many bytes.
const SECTION_BYTES: usize = 28_000;
const TEXT_LIMIT: usize = 200;

pub(super) fn render(report: &Report) -> String {
    let failures = report.failures();
    let verdict = if failures.is_empty() { "✓ passed" } else { "✗ failed" };
    let mut cases: Vec<_> = report.cases.iter().collect();
    cases.sort_by_key(|case| case.mark());

    let troubles =
        cases.iter().filter_map(|case| Some(format!("- {}: {}", code(&case.name), code(&case.why_not_passing()?))));
    let load_errors = report
        .load_errors
        .iter()
        .map(|error| format!("- {}: {}", code(&format!("{}:{}", error.file, error.line)), code(&error.message)));
    let sections = [
        format!("## {} {verdict}", code(&report.title())),
        format!(
            "{} of {} passed · {} · {} s",
            report.aggregates.cases_passed,
            counted(cases.len(), "case"),
            report.spend(report.cost_usd, report.tokens),
            report.duration_seconds,
        ),
        lines(failures.iter().map(|failure| format!("- {}", code(&failure.to_string())))),
        arms_table(report),
        cases_table(report, &cases),
        lines(load_errors.chain(troubles)),
        "Δ is the plugin's score minus the other arm's. Intervals are 95%, and speak of these cases only.".to_owned(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn arms_table(report: &Report) -> String {
    let rows = report.aggregates.by_arm.iter().map(|arm| {
        let score = arm.score.map_or_else(|| arm.mean(), |score| score.to_string());
        vec![cell(arm.arm.as_str()), score, passed(arm), delta(arm), report.spend(arm.cost_usd, arm.tokens)]
    });
    table(["Arm", "Score", "Runs passed", "Δ", "Cost"].map(str::to_owned).into(), rows)
}

fn cases_table(report: &Report, cases: &[&CaseReport]) -> String {
    let compared = || report.aggregates.compared().map(|versus| &versus.arm);
    let mut head = ["", "Case", "Score", "Runs passed"].map(str::to_owned).to_vec();
    head.extend(compared().flat_map(|arm| [cell(arm.as_str()), "Δ".to_owned()]));
    let rows = cases.iter().map(|case| {
        let with = case.with().map(|with| [with.mean(), passed(with)]).unwrap_or_default();
        let compared =
            compared().flat_map(|arm| case.figures(arm).map(|arm| [arm.mean(), delta(arm)]).unwrap_or_default());
        [case.mark().glyph().to_owned(), cell(&case.name)].into_iter().chain(with).chain(compared).collect()
    });
    table(head, rows)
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

fn table(head: Vec<String>, rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    let rule = vec!["---".to_owned(); head.len()];
    lines([head, rule].into_iter().chain(rows).map(|cells| format!("| {} |", cells.join(" | "))))
}

/// As many as fit in a section.
fn lines(all: impl Iterator<Item = String>) -> String {
    let mut bytes = 0;
    let (shown, rest): (Vec<_>, Vec<_>) = all.partition(|line| {
        bytes += line.len() + 1;
        bytes <= SECTION_BYTES
    });
    let more = if rest.is_empty() { String::new() } else { format!("\n\nThe HTML report has {} more.", rest.len()) };
    shown.join("\n") + &more
}

/// Only a code span also keeps GitHub from making links, mentions and emoji out of text.
fn code(text: &str) -> String {
    let text = one_line(text, TEXT_LIMIT);
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or_default());
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A bar ends a cell even inside a code span.
fn cell(text: &str) -> String {
    code(text).replace('|', r"\|")
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser};

    use super::*;

    #[test]
    fn a_cell_reads_back_as_the_text_that_went_in() {
        for text in ["a | b", r"a \| b", "`a` ``b``", "<img src=x> **b** [c](d) @e", r"ends with \", "# đủ dài"] {
            let table = table(vec!["Case".to_owned()], [vec![cell(text)]].into_iter());
            let spans = Parser::new_ext(&table, Options::ENABLE_TABLES).filter_map(|event| match event {
                Event::Code(code) => Some(code.into_string()),
                _ => None,
            });
            assert_eq!(spans.collect::<Vec<_>>(), [text]);
        }
    }

    #[test]
    fn a_long_list_says_how_much_it_leaves_out() {
        let list = lines((0..300).map(|_| "x".repeat(99)));
        assert!(list.ends_with("The HTML report has 20 more."));
    }
}
