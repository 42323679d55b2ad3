//! `skilldelta tune --propose-prompts`: shows the cost, lists what a model wrote, and saves what the user picks.

use anyhow::Result;
use serde_json::{Value, json};

use super::Exit;
use super::console::{self, Stream};
use super::driver::{CommandSetup, Driver};
use super::tune::TuneOptions;
use crate::engine::StopReason;
use crate::experiments::propose_prompts::{self, ProposedPrompts};
use crate::model::case::TriggerPrompt;
use crate::model::run::Purpose;
use crate::model::text::{counted, one_line};
use crate::suite::MODEL_WRITTEN_TAG;
use crate::view::{Styled, Tone};

pub async fn propose_prompts(
    setup: CommandSetup,
    skills: &[String],
    model: Option<String>,
    options: TuneOptions,
) -> Result<Exit> {
    let mut driver = Driver::start(setup)?;
    let exit = match propose(&mut driver, skills, model, options.yes).await {
        Ok(proposed) => pick_and_save(&mut driver, &proposed, skills.len() > 1, &options).await,
        Err(error) => error.downcast().map(|reason: StopReason| {
            console::error(&reason);
            Exit::after(&reason)
        }),
    };
    driver.close(exit).await
}

async fn propose(driver: &mut Driver, skills: &[String], model: Option<String>, yes: bool) -> Result<ProposedPrompts> {
    let client = driver.session.client.clone();
    let cancel = driver.cancel.clone();
    let prepared = driver.during(Purpose::Probe, propose_prompts::prepare(&client, skills)).await??;
    Stream::Err.line(Styled::new(Tone::Bold, propose_prompts::offer(skills.len())));
    driver.approve_spending(yes).await?;
    driver.during(Purpose::Probe, prepared.run(&client, model, &cancel, |_| {})).await?
}

async fn pick_and_save(
    driver: &mut Driver,
    proposed: &ProposedPrompts,
    names_skills: bool,
    options: &TuneOptions,
) -> Result<Exit> {
    let prompts = &proposed.prompts;
    options.json.other_stream().print(&numbered(prompts, names_skills));
    if let Some(shortfall) = proposed.shortfall() {
        console::warning(shortfall);
    }
    driver.tell_of_spending(&options.json);
    let picked = loop {
        let question = "Keep which as cases? [all, numbers such as 1 4-7, or none] ";
        let answer = driver.ask_about_writing(options.writing, question, "all").await?;
        match picks(&answer.unwrap_or_default(), prompts) {
            Some(picked) => break picked,
            None => console::note(format!("the numbers go from 1 to {}", prompts.len())),
        }
    };
    let suite = &driver.board().suite;
    Stream::Err.line(match propose_prompts::keep(suite, &picked)?.len() {
        0 => "Nothing was saved.".to_owned(),
        count => {
            let folder = console::near(&suite.eval_dir);
            format!("Saved {} in {folder}, tagged {MODEL_WRITTEN_TAG}.", counted(count, "case"))
        }
    });
    options.json.deliver(&as_set(prompts, names_skills))?;
    Ok(match &proposed.stop_reason {
        Some(reason) => Exit::after(reason),
        None if driver.session.client.budget().is_spent() => Exit::Partial,
        None if proposed.failures.is_empty() => Exit::Success,
        None => Exit::Failure,
    })
}

fn numbered(prompts: &[TriggerPrompt], names_skills: bool) -> Styled {
    let mut lines = Vec::new();
    let mut heading = &None;
    for (number, TriggerPrompt { prompt, skill, should_fire }) in (1..).zip(prompts) {
        if names_skills && skill != heading {
            heading = skill;
            lines.push(Styled::new(Tone::Bold, skill.as_deref().unwrap_or_default()));
        }
        let kind = if *should_fire { "should fire" } else { "near miss" };
        let line = Styled::new(Tone::Bold, format!("{number:>3} ")).and(Tone::Dim, format!("{kind:<12}"));
        lines.push(line.and(Tone::Plain, one_line(prompt, usize::MAX)));
    }
    Styled::lines(lines)
}

/// As `--set` reads them.
fn as_set(prompts: &[TriggerPrompt], names_skills: bool) -> Vec<Value> {
    let entry = |each: &TriggerPrompt| {
        let mut entry = json!({"query": each.prompt, "should_trigger": each.should_fire});
        if names_skills {
            entry["skill"] = json!(each.skill);
        }
        entry
    };
    prompts.iter().map(entry).collect()
}

/// `None` if the answer cannot be read.
fn picks<T: Clone>(answer: &str, offered: &[T]) -> Option<Vec<T>> {
    let range = |word: &str| match word {
        "all" => Some(1..=offered.len()),
        _ => {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let (first, last) = (first.parse().ok()?, last.parse().ok()?);
            (1 <= first && first <= last && last <= offered.len()).then_some(first..=last)
        }
    };
    let answer = answer.to_lowercase().replace(',', " ");
    let ranges: Vec<_> = answer.split_whitespace().filter(|word| *word != "none").map(range).collect::<Option<_>>()?;
    let picked = (1..).zip(offered).filter(|(number, _)| ranges.iter().any(|range| range.contains(number)));
    Some(picked.map(|(_, item)| item.clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_are_numbers_and_ranges() {
        for (answer, expected) in [
            ("", Some("")),
            ("none", Some("")),
            ("All", Some("abcd")),
            ("4, 1-2 2", Some("abd")),
            ("0", None),
            ("3-5", None),
            ("y", None),
        ] {
            assert_eq!(picks(answer, &['a', 'b', 'c', 'd']).map(String::from_iter).as_deref(), expected, "{answer}");
        }
    }
}
