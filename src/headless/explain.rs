//! `skilldelta explain`: shows the cost, runs the experiment, and writes only what the user accepts.

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::console::{self, Json, Stream};
use super::driver::{CommandSetup, Driver};
use super::{Exit, Writing};
use crate::engine::Diagnosis;
use crate::experiments::explain::{self, ExplainStage, Explanation, Miss, PartEffect, TextPart, Topic};
use crate::model::run::Purpose;
use crate::model::usage::Usage;
use crate::plugin;
use crate::report::PartialReason;
use crate::view::Styled;

pub struct ExplainOptions {
    pub skill: String,
    pub topic: Topic,
    /// Ask the model that missed why it did.
    pub ask_why: bool,
    /// Spend without asking.
    pub yes: bool,
    pub writing: Writing,
    pub json: Json,
}

pub async fn explain(setup: CommandSetup, options: ExplainOptions) -> Result<Exit> {
    let mut driver = Driver::start(setup)?;
    let exit = carry_out(&mut driver, &options).await;
    driver.close(exit).await
}

async fn carry_out(driver: &mut Driver, options: &ExplainOptions) -> Result<Exit> {
    let (client, cancel) = (driver.session.client.clone(), driver.cancel.clone());
    let purpose = options.topic.purpose();
    let prepared = driver.during(purpose, explain::prepare(&client, &options.skill, options.topic.clone())).await??;
    Stream::Err.print(&Styled::lines(prepared.explanation.lines()));
    Stream::Err.print(&Styled::lines(prepared.explanation.offer()));
    if prepared.explanation.prompts.is_empty() {
        options.json.deliver(&document(&prepared.explanation, false, Usage::default()))?;
        return Ok(Exit::Failure);
    }
    driver.approve_spending(options.yes).await?;
    let show = |explanation: &Explanation| Stream::Err.line(explanation.headline());
    let mut explanation = driver.during(purpose, prepared.run(&client, &cancel, show)).await?;
    if options.ask_why {
        for miss in &mut explanation.misses {
            match driver.during(purpose, explain::ask_why(miss, &client, &cancel)).await? {
                Ok(account) => miss.account = Some(account),
                Err(error) => console::warning(error),
            }
        }
    }
    note_known_causes(&mut explanation, driver);

    let spent = client.budget().spent();
    let out = options.json.other_stream();
    out.print(&Styled::lines(
        [Styled::default()].into_iter().chain(explanation.lines()).chain([Styled::default(), explanation.headline()]),
    ));
    driver.tell_of_spending(&options.json);
    let written = write(&explanation, options.writing, driver).await;
    options.json.deliver(&document(&explanation, matches!(written, Ok(true)), spent))?;
    written?;
    Ok(match &explanation.stage {
        ExplainStage::Stopped(reason) => Exit::after(reason),
        _ if client.budget().is_spent() => Exit::Partial,
        ExplainStage::Done => Exit::Success,
        _ => Exit::Failure,
    })
}

fn note_known_causes(explanation: &mut Explanation, driver: &Driver) {
    let board = driver.board();
    for miss in &explanation.misses {
        let Some(row) = board.rows().find(|row| row.entry.id == miss.prompt.case) else { continue };
        let causes = Diagnosis::of(row, Purpose::Probe, board).causes;
        for cause in causes.iter().filter(|cause| cause.kind.is_loading_fault()) {
            explanation.notes.push(format!("{}: {}; {}", miss.prompt.name, cause.message, cause.remedy));
        }
    }
}

async fn write(explanation: &Explanation, writing: Writing, driver: &mut Driver) -> Result<bool> {
    let Some(trimmed) = explanation.trimmed.as_ref().filter(|_| explanation.stage == ExplainStage::Done) else {
        return Ok(false);
    };
    let file = &explanation.subject.skill.place.file;
    let shown = console::near(file);
    let answer =
        driver.ask_about_writing(writing, &format!("Write the shorter text to {shown}? [y/N] "), "yes").await?;
    if !answer.is_some_and(|answer| console::is_yes(&answer)) {
        return Ok(false);
    }
    plugin::write_edits(file, explanation.subject.opened_as(), &trimmed.edits)
        .map_err(|why| anyhow!("{shown}: {why}"))?;
    Stream::Err.line(format!("Wrote {shown}."));
    Ok(true)
}

fn document(explanation: &Explanation, written: bool, spent: Usage) -> Value {
    let partial_reason = match &explanation.stage {
        ExplainStage::Stopped(reason) => Some(PartialReason::from(reason)),
        _ => None,
    };
    let (tested, untested): (Vec<_>, Vec<_>) = explanation.parts.iter().partition(|part| part.tested.is_some());
    json!({
        "skill": explanation.subject.skill.id,
        "message": explanation.headline().text(),
        "parts": Vec::from_iter(tested.into_iter().map(part_document)),
        "untestedParts": Vec::from_iter(untested.into_iter().map(part_document)),
        "trimmed": explanation.trimmed.as_ref().map(|trimmed| &trimmed.text),
        "savedTokens": explanation.trimmed.as_ref().map(|trimmed| trimmed.saved_tokens),
        "written": written,
        "limitOfDetection": explanation.limit_of_detection(),
        "misses": Vec::from_iter(explanation.misses.iter().map(miss_document)),
        "unreadFiles": explanation.unread_files,
        "notes": explanation.notes,
        "partialReason": partial_reason,
        "costUsd": spent.usd,
        "tokens": spent.tokens,
    })
}

fn part_document(part: &TextPart) -> Value {
    let result = part.tested.clone().unwrap_or_default();
    let shifts = if part.effect() == Some(PartEffect::Harmful) { &result.harmful_to } else { &result.needed_for };
    let counts = result.needed_for.iter().chain(&result.harmful_to).map(|shift| {
        json!({"case": shift.prompt.name, "prompt": shift.prompt.text, "with": shift.with, "without": shift.without})
    });
    json!({
        "skill": part.skill,
        "field": part.field,
        "text": part.text.trim(),
        "tokens": part.tokens(),
        "effect": part.effect(),
        "prompts": Vec::from_iter(shifts.iter().map(|shift| &shift.prompt.text)),
        "counts": Vec::from_iter(counts),
        "meanEffect": result.overall.map(|delta| delta.interval()),
        "untested": result.untested,
    })
}

fn miss_document(miss: &Miss) -> Value {
    json!({
        "case": miss.prompt.name,
        "prompt": miss.prompt.text,
        "asWritten": miss.as_written,
        "whenNamed": miss.when_named,
        "whenAlone": miss.when_alone,
        "cause": miss.cause(),
        "modelsOwnAccount": miss.account,
    })
}
