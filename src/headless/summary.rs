//! A report as tables for the terminal.

use super::console::{BAD, BOLD, DIM, GOOD, PLAIN, Styled};
use super::table::Table;
use crate::model::stats::Reading;
use crate::model::text::{counted, one_line};
use crate::model::usage::dollars;
use crate::report::{ArmFigures, Objection, Report};

pub const NAME_LIMIT: usize = 48;
pub const REMARK_LIMIT: usize = 300;

pub fn of(report: &Report) -> Styled {
    let mut text = Styled::default();
    let is_alone = !report.cases.is_empty() && report.aggregates.rivals().next().is_none();
    for rival in report.aggregates.rivals().map(Some).chain(is_alone.then_some(None)) {
        text = text.and(PLAIN, '\n').then(table(report, rival).render());
    }
    let troubled: Vec<_> = report.cases.iter().filter_map(|case| Some((case, case.trouble()?))).collect();
    text = text.and(PLAIN, if troubled.is_empty() { "" } else { "\n" });
    for (case, trouble) in troubled {
        text = text.then(remark(Styled::mark(case.standing()), &case.name, &trouble));
    }
    let reused = report.runs().filter(|run| run.reused).count();
    let totals = format!(
        "{} of {} passed · {}{} · {} s · {}",
        report.aggregates.cases_passed,
        counted(report.cases.len(), "case"),
        counted(report.runs().count(), "run"),
        if reused > 0 { format!(", {reused} reused") } else { String::new() },
        report.duration_seconds,
        report.spend(report.cost_usd, report.tokens),
    );
    text.then(verdict(&totals, &report.objections()))
}

/// The with-arm beside one other, or alone.
fn table(report: &Report, rival: Option<&ArmFigures>) -> Table {
    let mut table = match rival {
        Some(rival) => {
            Table::new(["  case", "with", &one_line(&rival.arm, NAME_LIMIT), "Δ", "95% interval", "", "cost"])
        }
        None => Table::new(["  case", "score", "95% interval", "cost"]),
    };
    let pairing = rival.map(|rival| report.pairing(&rival.arm));
    let cells = |with: Option<&ArmFigures>, other: Option<&ArmFigures>| {
        let Some(rival) = rival else {
            let interval = with.and_then(|with| with.score).map(|score| score.interval.to_string());
            return vec![score(with), Styled::new(DIM, interval.unwrap_or_default()), cost(with).into()];
        };
        let costs = if rival.is_comparison() {
            format!("{} against {}", cost(with), cost(other))
        } else {
            dollars(with.into_iter().chain(other).map(|arm| arm.cost_usd).sum())
        };
        [score(with), score(other)].into_iter().chain(delta(other)).chain([costs.into()]).collect()
    };
    for case in &report.cases {
        let name = Styled::mark(case.standing()).and(PLAIN, ' ').and(PLAIN, one_line(&case.name, NAME_LIMIT));
        table.row([name].into_iter().chain(cells(case.with(), rival.and_then(|rival| case.figures(&rival.arm)))));
    }
    let total = |title: &str, with, other| {
        [Styled::new(BOLD, format!("  {title}"))].into_iter().chain(cells(with, other)).collect::<Vec<_>>()
    };
    match &pairing {
        _ if report.cases.len() < 2 => {}
        Some(pairing) if (1..report.cases.len()).contains(&pairing.cases) => {
            table.row(total(&format!("on the {} with a Δ", pairing.cases), Some(&pairing.with), Some(&pairing.other)));
        }
        _ => table.row(total("on these cases", report.aggregates.with(), rival)),
    }
    table
}

/// The mean, and how many runs passed.
fn score(arm: Option<&ArmFigures>) -> Styled {
    match arm.filter(|arm| arm.score.is_some()) {
        Some(arm) => Styled::from(arm.mean()).and(DIM, format!(" {}/{}", arm.runs_passed, arm.runs_counted)),
        None => Styled::new(DIM, "–"),
    }
}

fn cost(arm: Option<&ArmFigures>) -> String {
    arm.map_or_else(|| "–".to_owned(), |arm| dollars(arm.cost_usd))
}

fn delta(arm: Option<&ArmFigures>) -> [Styled; 3] {
    let Some(delta) = arm.and_then(|arm| arm.delta.as_ref()) else {
        return [Styled::new(DIM, "    –"), Styled::default(), Styled::new(DIM, arm.map_or("", ArmFigures::reading))];
    };
    let style = match delta.between.reading() {
        Reading::LikelyBetter => GOOD,
        Reading::LikelyWorse => BAD,
        _ => PLAIN,
    };
    let value = Styled::new(style, format!("{:>5}", delta.between));
    [value, Styled::new(DIM, format!("{:>13}", delta.interval)), Styled::new(style, &delta.reading)]
}

pub fn remark(mark: Styled, subject: &str, text: &str) -> Styled {
    let subject = format!(" {}: ", one_line(subject, NAME_LIMIT));
    mark.and(BOLD, subject).and(PLAIN, one_line(text, REMARK_LIMIT)).and(PLAIN, '\n')
}

/// The last lines: the totals, and each reason why the command fails.
pub fn verdict(totals: &str, objections: &[Objection]) -> Styled {
    let text = Styled::new(if objections.is_empty() { GOOD } else { PLAIN }, format!("\n{totals}\n"));
    objections.iter().fold(text, |text, why| text.and(BAD.bold(), "failed: ").and(PLAIN, format!("{why}\n")))
}
