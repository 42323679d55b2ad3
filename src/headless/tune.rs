//! `skilldelta tune`: shows the cost, tunes, and writes only what the user accepts.

use anyhow::{Result, anyhow, bail};
use serde_json::json;

use super::Exit;
use super::console::{self, Json, Stream};
use super::driver::{Driver, Job};
use super::tune_report::TuneReport;
use crate::engine::StopReason;
use crate::experiments::propose_prompts;
use crate::experiments::tune::{self, Outcome, TooFew, TuneRequest, Tuning};
use crate::model::case::TriggerPrompt;
use crate::model::run::Purpose;
use crate::model::text::{counted, one_line};
use crate::model::usage::Usage;
use crate::plugin;
use crate::report::PartialReason;
use crate::suite::MODEL_WRITTEN_TAG;
use crate::view::{Styled, Tone};

pub struct TuneOptions {
    /// Propose prompts, not descriptions.
    pub propose_prompts: bool,
    /// Spend without asking.
    pub yes: bool,
    pub writing: Writing,
    pub json: Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    Never,
    /// On a terminal.
    Ask,
    Always,
}

pub async fn tune(job: Job, request: TuneRequest, options: TuneOptions) -> Result<Exit> {
    let mut command = TuneCommand { driver: Driver::start(job)?, options };
    let exit = if command.options.propose_prompts {
        command.prompts(request).await
    } else {
        command.descriptions(request).await
    };
    command.driver.close(exit).await
}

struct TuneCommand {
    driver: Driver,
    options: TuneOptions,
}

impl TuneCommand {
    async fn descriptions(&mut self, request: TuneRequest) -> Result<Exit> {
        let (client, cancel) = (self.driver.session.client.clone(), self.driver.cancel.clone());
        let prepared = match self.driver.during(Purpose::Probe, tune::prepare(&client, request)).await? {
            Err(error) if error.is::<TooFew>() => {
                bail!("{error}; add cases, pass --set FILE, or have some written with --propose-prompts")
            }
            other => other?,
        };
        Stream::Err.print(&Styled::lines(prepared.tuning.offer()));
        self.driver.approve_spending(self.options.yes).await?;
        let show = |tuning: &Tuning| Stream::Err.line(tuning.headline());
        let tuning = self.driver.during(Purpose::Probe, prepared.run(&client, &cancel, show)).await?;
        let spent = client.budget().spent();
        self.options.json.other_stream().print(&Styled::lines(results(&tuning)));
        self.tell_of(spent);
        let written = self.write(&tuning).await;
        self.options.json.deliver(&TuneReport::new(&tuning, matches!(written, Ok(true)), spent))?;
        written?;
        if client.budget().is_spent() {
            return Ok(Exit::Partial);
        }
        Ok(match tuning.outcome() {
            Some(Outcome::Stopped(reason)) => exit_for(reason),
            Some(Outcome::Inconclusive(_)) | None => Exit::Failure,
            Some(Outcome::Better | Outcome::NoBetter | Outcome::NothingToMend) => Exit::Success,
        })
    }

    async fn write(&mut self, tuning: &Tuning) -> Result<bool> {
        let Some(description) = tuning.recommended() else { return Ok(false) };
        let file = &tuning.subject.skill.place.file;
        let shown = console::near(file);
        let question = format!("Write it to {shown}? [y/N] ");
        if !self.choice(&question, "yes").await?.is_some_and(|answer| console::is_yes(&answer)) {
            console::note(format!("nothing was written. The description is:\n{description}"));
            return Ok(false);
        }
        plugin::write_description(file, tuning.subject.opened_as(), description)
            .map_err(|why| anyhow!("{shown}: {why}. The description is:\n{description}"))?;
        Stream::Err.line(format!("Wrote {shown}."));
        Ok(true)
    }

    async fn prompts(&mut self, request: TuneRequest) -> Result<Exit> {
        let (client, cancel) = (self.driver.session.client.clone(), self.driver.cancel.clone());
        let prepared = self.driver.during(Purpose::Probe, propose_prompts::prepare(&client, &request.skill)).await??;
        Stream::Err.line(Styled::new(Tone::Bold, propose_prompts::OFFER));
        self.driver.approve_spending(self.options.yes).await?;
        let prompts = match self.driver.during(Purpose::Probe, prepared.run(&client, request.proposer, &cancel)).await?
        {
            Ok(prompts) => prompts,
            Err(error) => {
                return error.downcast().inspect(|reason| console::error(reason)).map(|reason| exit_for(&reason));
            }
        };
        for (number, TriggerPrompt { prompt, should_fire, .. }) in (1..).zip(&prompts) {
            let kind = if *should_fire { "should fire" } else { "near miss" };
            let line = Styled::new(Tone::Bold, format!("{number:>3} ")).and(Tone::Dim, format!("{kind:<12}"));
            self.options.json.other_stream().line(line.and(Tone::Plain, one_line(prompt, usize::MAX)));
        }
        self.tell_of(client.budget().spent());
        let picked = loop {
            let answer = self.choice("Keep which as cases? [all, numbers such as 1 4-7, or none] ", "all").await?;
            match picks(&answer.unwrap_or_default(), &prompts) {
                Some(picked) => break picked,
                None => console::note(format!("the numbers go from 1 to {}", prompts.len())),
            }
        };
        let suite = &self.driver.board().suite;
        let created = propose_prompts::keep(suite, &picked)?;
        Stream::Err.line(match created.len() {
            0 => "Nothing was saved.".to_owned(),
            count => format!(
                "Saved {} in {}, tagged {MODEL_WRITTEN_TAG}.",
                counted(count, "case"),
                console::near(&suite.eval_dir)
            ),
        });
        let listed = prompts.iter().map(|each| json!({"query": each.prompt, "should_trigger": each.should_fire}));
        self.options.json.deliver(&listed.collect::<Vec<_>>()).map(|()| Exit::Success)
    }

    fn tell_of(&self, spent: Usage) {
        let spent = spent.shown(self.driver.board().is_behind_gateway());
        self.options.json.other_stream().line(Styled::new(Tone::Dim, format!("Spent {spent}.")));
    }

    /// The answer to a question about writing; with `--write` it is `everything`.
    async fn choice(&mut self, question: &str, everything: &str) -> Result<Option<String>> {
        match self.options.writing {
            Writing::Always if !self.driver.was_signalled() => Ok(Some(everything.to_owned())),
            Writing::Ask => self.driver.inquire(question).await,
            Writing::Always | Writing::Never => Ok(None),
        }
    }
}

fn exit_for(reason: &StopReason) -> Exit {
    if PartialReason::from(reason) == PartialReason::CannotRun { Exit::Failure } else { Exit::Partial }
}

/// The answer comes last, where the eye ends.
fn results(tuning: &Tuning) -> Vec<Styled> {
    let candidates = (0..tuning.candidates.len()).map(|index| tuning.candidate_lines(index));
    let ending = [tuning.held_out_lines(), tuning.notes_lines(), vec![tuning.headline()]];
    let sections = [tuning.current_lines()].into_iter().chain(candidates).chain(ending);
    sections
        .filter(|section| !section.is_empty())
        .flat_map(|section| [vec![Styled::default()], section].concat())
        .collect()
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
