//! `skilldelta triggers`: probes each prompt, and prints which skills fired.

use anyhow::Result;

use super::Exit;
use super::causes::CauseLines;
use super::console::Json;
use super::driver::{Driver, Job};
use super::summary::{self, NAME_LIMIT};
use super::table::Table;
use crate::engine::{Batch, Board, Subset};
use crate::model::case::{CaseId, TriggerPrompt};
use crate::model::plugin::short_id;
use crate::model::run::Purpose;
use crate::model::suite::Suite;
use crate::model::text::{counted, one_line};
use crate::model::usage::Usage;
use crate::report::{
    FiringRate, FiringReport, ListingFigures, ListingReport, PromptReport, ReportOptions, TheftReport, TriggerReport,
};
use crate::suite;
use crate::view::triggers::wants;
use crate::view::{Mark, Styled, Tone};

pub async fn triggers(job: Job, terms: &ReportOptions, json: &Json) -> Result<Exit> {
    let mut driver = Driver::start(job)?;
    let probed = cases_to_probe(&driver.board().suite, &driver.settings.prompts);
    driver
        .run(Batch { cases: Subset::only(probed.clone()), purpose: Purpose::Probe, ..driver.whole_suite(false) })
        .await?;
    let exit = driver.refusal().and_then(|()| {
        let report = TriggerReport::new(driver.board(), &probed, terms);
        json.other_stream().print(&render(&report, driver.board()));
        json.deliver(&report).map(|()| Exit::of(&report.failures()))
    });
    driver.close(exit).await
}

/// The prompts alone if there are any, and otherwise the cases that have a trigger grader.
fn cases_to_probe(suite: &Suite, prompts: &[TriggerPrompt]) -> Vec<CaseId> {
    if prompts.is_empty() {
        suite.cases().filter(|case| case.trigger_graders().next().is_some()).map(|case| case.id.clone()).collect()
    } else {
        prompts.iter().filter_map(|prompt| Some(suite::trigger_case(prompt, suite).ok()?.id)).collect()
    }
}

fn render(report: &TriggerReport, board: &Board) -> Styled {
    let mut text = Styled::default();
    if !report.prompts.is_empty() {
        text = text.and(Tone::Plain, '\n').then(prompts_table(&report.prompts).render());
    }
    if !report.skills.is_empty() {
        text = text.and(Tone::Plain, '\n').then(skills_table(report).render()).then(listing(&report.listing));
    }
    if !report.thefts.is_empty() {
        text = text.and(Tone::Plain, '\n').then(thefts_table(&report.thefts).render());
    }
    let mut causes = CauseLines::default();
    for prompt in &report.prompts {
        causes.add(&prompt.case, prompt.mark(), trouble(prompt), &prompt.causes);
    }
    text = text.then(causes.render());
    let totals = format!(
        "{} of {} passed · {} s · {}",
        report.prompts.iter().filter(|prompt| prompt.passed).count(),
        counted(report.prompts.len(), "prompt"),
        report.duration_seconds,
        Usage { usd: report.cost_usd, tokens: report.tokens, ..Usage::default() }.shown(board.is_behind_gateway()),
    );
    text.then(summary::verdict(&totals, &report.failures()))
}

fn prompts_table(prompts: &[PromptReport]) -> Table {
    let mut table = Table::new(["  prompt", "wants", "correct", "95% interval", "fired"]);
    let cells = |firing: &FiringReport| {
        let fired = firing.fired.iter().map(|(skill, times)| format!("{} {times}/{}", short_id(skill), firing.runs));
        [
            format!("{}/{}", firing.correct, firing.runs).into(),
            Styled::new(Tone::Dim, firing.interval.map(|interval| interval.to_string()).unwrap_or_default()),
            one_line(&fired.collect::<Vec<_>>().join(", "), 2 * NAME_LIMIT).into(),
        ]
    };
    for prompt in prompts {
        let wants = wants(&prompt.should_fire, &prompt.must_not_fire);
        let name = prompt.mark().styled().and(Tone::Plain, ' ').and(Tone::Plain, one_line(&prompt.case, NAME_LIMIT));
        table.row([name, one_line(&wants, NAME_LIMIT).into()].into_iter().chain(cells(&prompt.with)));
        for (arm, firing) in &prompt.arms {
            let arm = Styled::new(Tone::Dim, format!("    {}", one_line(arm.as_str(), NAME_LIMIT)));
            table.row([arm, Styled::default()].into_iter().chain(cells(firing)));
        }
    }
    table
}

fn skills_table(report: &TriggerReport) -> Table {
    let mut table = Table::new(["  skill", "arm", "fires when it should", "fires when it must not"]);
    let rate = |rate: &FiringRate| match rate.interval {
        Some(interval) => {
            Styled::from(format!("{}/{}", rate.fired, rate.runs)).and(Tone::Dim, format!(" ({interval})"))
        }
        None => Styled::new(Tone::Dim, "–"),
    };
    for skill in &report.skills {
        let (name, arm) = (one_line(short_id(&skill.skill), NAME_LIMIT), one_line(skill.arm.as_str(), NAME_LIMIT));
        table.row([format!("  {name}").into(), arm.into(), rate(&skill.recall), rate(&skill.false_fires)]);
    }
    table
}

fn thefts_table(thefts: &[TheftReport]) -> Table {
    let mut table = Table::new(["  thief → victim", "runs", "arm", "such as"]);
    for theft in thefts {
        let example = theft.prompts.first().map_or("", String::as_str);
        table.row([
            format!("  {} → {}", one_line(&theft.thief, NAME_LIMIT), one_line(&theft.victim, NAME_LIMIT)).into(),
            theft.runs.into(),
            one_line(theft.arm.as_str(), NAME_LIMIT).into(),
            Styled::new(Tone::Dim, one_line(example, NAME_LIMIT)),
        ]);
    }
    table
}

fn listing(listing: &ListingReport) -> Styled {
    let size = |figures: &ListingFigures| format!("a list of {} of {} characters", figures.size, figures.budget);
    let mut text = Styled::new(Tone::Dim, format!("\n  as the model is shown them, in {}\n", size(&listing.with)));
    for skill in &listing.lines {
        let meter = format!("{}/{}", skill.length, listing.description_limit);
        let (tone, meter) = match skill.crowded_out {
            true => (Tone::Warning, "crowded out of the list".to_owned()),
            false if skill.length > listing.description_limit => (Tone::Warning, format!("{meter}, cut")),
            false => (Tone::Dim, meter),
        };
        text =
            text.and(Tone::Plain, format!("  {} ", skill.line)).and(tone, format!("({meter})")).and(Tone::Plain, '\n');
    }
    let is_shown = |id: &String| listing.lines.iter().any(|line| line.skill == *id);
    if !listing.with.crowded_out.iter().all(is_shown) {
        text = text.then(crowded_out(&listing.with));
    }
    for (arm, figures) in listing.arms.iter().filter(|(_, figures)| **figures != listing.with) {
        text = text.and(Tone::Dim, format!("  {arm}: {}\n", size(figures))).then(crowded_out(figures));
    }
    text
}

fn crowded_out(figures: &ListingFigures) -> Styled {
    match figures.crowded_out.len() {
        0 => Styled::default(),
        count => {
            Styled::new(Tone::Warning, format!("  {count} shown by name only: {}\n", figures.crowded_out.join(", ")))
        }
    }
}

/// Why the prompt does not pass, if it does not.
fn trouble(prompt: &PromptReport) -> Option<String> {
    let unanswered = [&prompt.with].into_iter().chain(prompt.arms.values()).find(|firing| firing.errors > 0);
    match (prompt.mark(), unanswered) {
        (Mark::Pass, _) => None,
        (Mark::Error, Some(firing)) => {
            let why = firing.first_error.as_deref().unwrap_or("aborted");
            Some(format!("{} gave no answer: {why}", counted(firing.errors, "run")))
        }
        _ => Some(prompt.causes.first().map_or("not run", |cause| &cause.message).to_owned()),
    }
}
