//! `skilldelta triggers`: probes each prompt, and prints which skills fired.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::Exit;
use super::causes::CauseLines;
use super::console::{self, Json};
use super::driver::{CommandSetup, Driver};
use super::summary::{self, NAME_LIMIT};
use super::table::Table;
use crate::engine::{Batch, Subset};
use crate::model::case::{Case, CaseId, TriggerPrompt};
use crate::model::listing::USAGE_NOTE;
use crate::model::run::Purpose;
use crate::model::suite::Suite;
use crate::model::text::{counted, one_line};
use crate::report::{
    ChangeBasis, Destinations, FiringRate, FiringReport, ListingFigures, ListingReport, PromptReport, ReportOptions,
    SampleReport, TheftReport, TriggerReport,
};
use crate::suite;
use crate::view::sample::{self, USUAL_SIZE};
use crate::view::triggers::RIVAL_NOTE;
use crate::view::{Styled, Tone, cost};

pub struct TriggerOptions {
    pub report: ReportOptions,
    pub to: Destinations,
    pub json: Json,
    /// How many of the prompts to probe.
    pub sample: Option<usize>,
    pub seed: u64,
    /// Probe a large set without asking.
    pub yes: bool,
}

pub async fn triggers(setup: CommandSetup, options: TriggerOptions) -> Result<Exit> {
    let mut driver = Driver::start(setup)?;
    let exit = probe(&mut driver, &options).await;
    driver.close(exit).await
}

async fn probe(driver: &mut Driver, options: &TriggerOptions) -> Result<Exit> {
    let cases = cases_to_probe(&driver.board().suite, &driver.settings.prompts);
    let mut probed: Vec<CaseId> = cases.iter().map(|case| case.id.clone()).collect();
    let size = match options.sample {
        None if cases.len() > USUAL_SIZE && !options.yes => offer_sample(driver, &probed).await?,
        asked => asked,
    };
    let mut sample = None;
    if let Some(size) = size.filter(|size| *size < cases.len()) {
        probed = sample::draw(cases.iter().map(Arc::as_ref), size, options.seed);
        sample = Some(SampleReport { size, of: cases.len(), seed: options.seed });
    }
    driver.run(batch(driver, &probed)).await?;
    driver.refusal()?;

    let mut report_options = options.report.clone();
    if options.to.markdown.is_some() || !matches!(options.json, Json::No) {
        report_options.basis = ChangeBasis::gather(driver.board(), &driver.settings, &driver.session.client).await;
    }
    let mut report = TriggerReport::new(driver.board(), &probed, &report_options);
    report.sample = sample;
    options.json.other_stream().print(&render(&report, &driver.board().suite));
    let errors = report.save(&options.to);
    errors.iter().for_each(console::error);
    options.json.deliver(&report)?;
    Ok(Exit::of(&report.failures()).max(if errors.is_empty() { Exit::Success } else { Exit::Failure }))
}

fn batch(driver: &Driver, cases: &[CaseId]) -> Batch {
    Batch { cases: Subset::only(cases.iter().cloned()), purpose: Purpose::Probe, ..driver.whole_suite(false) }
}

/// The prompts alone if there are any, and otherwise the cases that have a trigger grader.
fn cases_to_probe(suite: &Suite, prompts: &[TriggerPrompt]) -> Vec<Arc<Case>> {
    if prompts.is_empty() {
        return suite.cases().filter(|case| case.trigger_graders().next().is_some()).cloned().collect();
    }
    let mut seen = HashSet::new();
    let cases = prompts.iter().filter_map(|prompt| suite::trigger_case(prompt, suite).ok());
    cases.filter(|case| seen.insert(case.id.clone())).map(Arc::new).collect()
}

/// Says what a large set should cost. Returns the size of the sample, if the user chooses one. With nobody to ask, the
/// whole set is probed, as the command said.
async fn offer_sample(driver: &mut Driver, cases: &[CaseId]) -> Result<Option<usize>> {
    let client = driver.session.client.clone();
    let whole = batch(driver, cases);
    let preview = driver.during(Purpose::Probe, client.preview(whole)).await?;
    if preview.stop_reason.is_some() || !sample::is_worth_offering(&preview.forecast, &driver.settings) {
        return Ok(None);
    }
    let cost = |share| cost::of_share(&preview.forecast, Purpose::Probe, share);
    console::note(format_args!(
        "all {} prompts take {}, {}; `--sample {USUAL_SIZE}` would cost {}",
        cases.len(),
        counted(preview.forecast.runs, "run"),
        cost(1.0),
        cost(USUAL_SIZE as f64 / cases.len() as f64),
    ));
    if !driver.listen_to_keyboard() {
        return Ok(None);
    }
    let answer = driver.inquire("Probe a sample, all, or nothing? [s/a/N] ").await?.unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "s" | "sample" => Ok(Some(USUAL_SIZE)),
        "a" | "all" => Ok(None),
        _ => bail!("nothing was spent"),
    }
}

fn render(report: &TriggerReport, suite: &Suite) -> Styled {
    let mut text = Styled::default();
    if !report.prompts.is_empty() {
        text = text.and(Tone::Plain, '\n').then(prompts_table(&report.prompts, suite).render());
    }
    if !report.skills.is_empty() {
        text = text.and(Tone::Plain, '\n').then(skills_table(report, suite).render()).then(listing(&report.listing));
    }
    if !report.thefts.is_empty() {
        text = text.and(Tone::Plain, '\n').then(thefts_table(&report.thefts).render());
        text = text.and(Tone::Dim, format!("  {RIVAL_NOTE}\n"));
    }
    let mut causes = CauseLines::default();
    for prompt in &report.prompts {
        causes.add(&prompt.case, prompt.mark(), prompt.why_not_passing(), &prompt.causes);
    }
    text = text.then(causes.render());
    text.then(summary::verdict(&report.totals(), &report.failures()))
}

fn prompts_table(prompts: &[PromptReport], suite: &Suite) -> Table {
    let mut table = Table::new(["  prompt", "wants", "correct", "95% interval", "fired"]);
    let cells = |firing: &FiringReport| {
        let fired =
            firing.fired.iter().map(|(skill, times)| format!("{} {times}/{}", suite.brief_id(skill), firing.runs));
        [
            format!("{}/{}", firing.correct, firing.runs).into(),
            Styled::new(Tone::Dim, firing.interval.map(|interval| interval.to_string()).unwrap_or_default()),
            one_line(&fired.collect::<Vec<_>>().join(", "), 2 * NAME_LIMIT).into(),
        ]
    };
    for prompt in prompts {
        let name = prompt.mark().styled().and(Tone::Plain, ' ').and(Tone::Plain, one_line(&prompt.case, NAME_LIMIT));
        table.row([name, one_line(&prompt.wants, NAME_LIMIT).into()].into_iter().chain(cells(&prompt.with)));
        for (arm, firing) in &prompt.arms {
            let arm = Styled::new(Tone::Dim, format!("    {}", one_line(arm.as_str(), NAME_LIMIT)));
            table.row([arm, Styled::default()].into_iter().chain(cells(firing)));
        }
    }
    table
}

fn skills_table(report: &TriggerReport, suite: &Suite) -> Table {
    let mut table = Table::new(["  skill", "arm", "fires when it should", "fires when it must not"]);
    let rate = |rate: &FiringRate| match rate.interval {
        Some(interval) => {
            Styled::from(format!("{}/{}", rate.fired, rate.runs)).and(Tone::Dim, format!(" ({interval})"))
        }
        None => Styled::new(Tone::Dim, "–"),
    };
    for skill in &report.skills {
        let (name, arm) =
            (one_line(suite.brief_id(&skill.skill), NAME_LIMIT), one_line(skill.arm.as_str(), NAME_LIMIT));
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
        let (tone, meter) = if skill.crowded_out {
            (Tone::Warning, "crowded out of the list".to_owned())
        } else if skill.length > listing.description_limit {
            (Tone::Warning, format!("{meter}, cut"))
        } else {
            (Tone::Dim, meter)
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
    if listing.arms.values().chain([&listing.with]).any(|figures| figures.depends_on_usage) {
        text = text.and(Tone::Warning, format!("  {USAGE_NOTE}\n"));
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
