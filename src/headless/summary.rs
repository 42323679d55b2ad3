//! A report as tables for the terminal.

use super::causes::CauseLines;
use super::table::Table;
use crate::model::stats::Reading;
use crate::model::text::one_line;
use crate::model::usage::dollars;
use crate::report::{ArmFigures, FailureReason, Report};
use crate::view::{Mark, Styled, Tone};

pub const NAME_LIMIT: usize = 48;
pub const REMARK_LIMIT: usize = 300;

pub fn of(report: &Report) -> Styled {
    let mut text = Styled::default();
    let is_alone = !report.cases.is_empty() && report.aggregates.compared().next().is_none();
    for versus in report.aggregates.compared().map(Some).chain(is_alone.then_some(None)) {
        text = text.and(Tone::Plain, '\n').then(table(report, versus).render());
    }
    let mut causes = CauseLines::default();
    for case in &report.cases {
        causes.add(&case.name, case.mark(), case.why_not_passing(), &case.causes);
    }
    text = text.then(causes.render());
    text.then(labels(report)).then(verdict(&report.totals(), &report.failures()))
}

fn labels(report: &Report) -> Styled {
    let Some(agreement) = report.aggregates.labels else { return Styled::default() };
    let mut text = Styled::from(format!("\n{agreement}.\n"));
    for (case, label) in report.notable_labels() {
        let agreement = format!("{}: {}", label.grader, label.agreement_text());
        text = text.then(remark(Mark::of(label.is_matched()).styled(), &case.name, &agreement));
    }
    text
}

/// The with-arm beside one other, or alone.
fn table(report: &Report, versus: Option<&ArmFigures>) -> Table {
    let mut table = match versus {
        Some(versus) => {
            Table::new(["  case", "with", &one_line(versus.arm.as_str(), NAME_LIMIT), "Δ", "95% interval", "", "cost"])
        }
        None => Table::new(["  case", "score", "95% interval", "cost"]),
    };
    let pairing = versus.map(|versus| report.pairing(&versus.arm));
    let cells = |with: Option<&ArmFigures>, other: Option<&ArmFigures>| {
        let Some(versus) = versus else {
            let interval = with.and_then(|with| with.score).map(|score| score.interval.to_string());
            return vec![score(with), Styled::new(Tone::Dim, interval.unwrap_or_default()), cost(with).into()];
        };
        let costs = if versus.is_comparison() {
            format!("{} against {}", cost(with), cost(other))
        } else {
            dollars(with.into_iter().chain(other).map(|arm| arm.cost_usd).sum())
        };
        [score(with), score(other)].into_iter().chain(delta(other)).chain([costs.into()]).collect()
    };
    for case in &report.cases {
        let name = case.mark().styled().and(Tone::Plain, ' ').and(Tone::Plain, one_line(&case.name, NAME_LIMIT));
        table.row([name].into_iter().chain(cells(case.with(), versus.and_then(|versus| case.figures(&versus.arm)))));
    }
    let total = |title: &str, with, other| {
        [Styled::new(Tone::Bold, format!("  {title}"))].into_iter().chain(cells(with, other)).collect::<Vec<_>>()
    };
    match &pairing {
        _ if report.cases.len() < 2 => {}
        Some(pairing) if (1..report.cases.len()).contains(&pairing.cases) => {
            table.row(total(&format!("on the {} with a Δ", pairing.cases), Some(&pairing.with), Some(&pairing.other)));
        }
        _ => table.row(total("on these cases", report.aggregates.with(), versus)),
    }
    table
}

/// The mean, and how many runs passed.
fn score(arm: Option<&ArmFigures>) -> Styled {
    match arm.filter(|arm| arm.score.is_some()) {
        Some(arm) => Styled::from(arm.mean()).and(Tone::Dim, format!(" {}/{}", arm.runs_passed, arm.runs_counted)),
        None => Styled::new(Tone::Dim, "–"),
    }
}

fn cost(arm: Option<&ArmFigures>) -> String {
    arm.map_or_else(|| "–".to_owned(), |arm| dollars(arm.cost_usd))
}

fn delta(arm: Option<&ArmFigures>) -> [Styled; 3] {
    let Some(delta) = arm.and_then(|arm| arm.delta.as_ref()) else {
        return [
            Styled::new(Tone::Dim, "    –"),
            Styled::default(),
            Styled::new(Tone::Dim, arm.map_or("", ArmFigures::reading)),
        ];
    };
    let style = match delta.between.reading() {
        Reading::LikelyBetter => Tone::Good,
        Reading::LikelyWorse => Tone::Bad,
        _ => Tone::Plain,
    };
    let value = Styled::new(style, format!("{:>5}", delta.between));
    [value, Styled::new(Tone::Dim, format!("{:>13}", delta.interval)), Styled::new(style, &delta.reading)]
}

pub fn remark(mark: Styled, subject: &str, text: &str) -> Styled {
    let subject = format!(" {}: ", one_line(subject, NAME_LIMIT));
    mark.and(Tone::Bold, subject).and(Tone::Plain, one_line(text, REMARK_LIMIT)).and(Tone::Plain, '\n')
}

/// The last lines: the totals, and each reason why the command fails.
pub fn verdict(totals: &str, failures: &[FailureReason]) -> Styled {
    let text = Styled::new(if failures.is_empty() { Tone::Good } else { Tone::Plain }, format!("\n{totals}\n"));
    failures.iter().fold(text, |text, why| text.and(Tone::Bad, "failed: ").and(Tone::Plain, format!("{why}\n")))
}
