//! `skilldelta tune`: shows the cost, tunes, and writes only what the user accepts.

use anyhow::{Result, anyhow, bail};

use super::Exit;
use super::console::{self, Json, Stream};
use super::driver::{Driver, Job};
use super::tune_report::TuneReport;
use crate::engine::StopReason;
use crate::experiments::tune::{self, Outcome, TooFew, TuneRequest, Tuning};
use crate::model::run::Purpose;
use crate::plugin;
use crate::report::PartialReason;
use crate::view::{Styled, Tone};

pub struct TuneOptions {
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

impl Writing {
    /// The answer to a question about writing; with `--write` it is `everything`.
    pub(super) async fn answer(self, driver: &mut Driver, question: &str, everything: &str) -> Result<Option<String>> {
        match self {
            Self::Always if !driver.was_signalled() => Ok(Some(everything.to_owned())),
            Self::Ask => driver.inquire(question).await,
            Self::Always | Self::Never => Ok(None),
        }
    }
}

pub async fn tune(job: Job, request: TuneRequest, options: TuneOptions) -> Result<Exit> {
    let mut command = TuneCommand { driver: Driver::start(job)?, options };
    let exit = command.descriptions(request).await;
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
        tell_of_spending(&self.driver, &self.options.json);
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
        if !self
            .options
            .writing
            .answer(&mut self.driver, &question, "yes")
            .await?
            .is_some_and(|answer| console::is_yes(&answer))
        {
            console::note(format!("nothing was written. The description is:\n{description}"));
            return Ok(false);
        }
        plugin::write_description(file, tuning.subject.opened_as(), description)
            .map_err(|why| anyhow!("{shown}: {why}. The description is:\n{description}"))?;
        Stream::Err.line(format!("Wrote {shown}."));
        Ok(true)
    }
}

pub(super) fn tell_of_spending(driver: &Driver, json: &Json) {
    let spent = driver.session.client.budget().spent().shown(driver.board().is_behind_gateway());
    json.other_stream().line(Styled::new(Tone::Dim, format!("Spent {spent}.")));
}

pub(super) fn exit_for(reason: &StopReason) -> Exit {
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
