//! `skilldelta tune`: shows the cost, tunes, and writes only what the user accepts.

use anyhow::{Result, anyhow, bail};

use super::Exit;
use super::console::{self, Json, Stream};
use super::driver::{CommandSetup, Driver, Writing};
use super::tune_report::TuneReport;
use crate::experiments::tune::{self, Outcome, TooFew, TuneRequest, Tuning};
use crate::model::run::Purpose;
use crate::plugin;
use crate::view::Styled;

pub struct TuneOptions {
    /// Spend without asking.
    pub yes: bool,
    pub writing: Writing,
    pub json: Json,
}

pub async fn tune(setup: CommandSetup, request: TuneRequest, options: TuneOptions) -> Result<Exit> {
    let mut command = TuneCommand { driver: Driver::start(setup)?, options };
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
        self.driver.tell_of_spending(&self.options.json);
        let written = self.write(&tuning).await;
        self.options.json.deliver(&TuneReport::new(&tuning, matches!(written, Ok(true)), spent))?;
        written?;
        if client.budget().is_spent() {
            return Ok(Exit::Partial);
        }
        Ok(match tuning.outcome() {
            Some(Outcome::Stopped(reason)) => Exit::after(reason),
            Some(Outcome::Inconclusive(_) | Outcome::NotHeldOut) | None => Exit::Failure,
            Some(Outcome::Better | Outcome::NoBetter | Outcome::NothingToMend) => Exit::Success,
        })
    }

    async fn write(&mut self, tuning: &Tuning) -> Result<bool> {
        let Some(description) = tuning.recommended() else { return Ok(false) };
        let file = &tuning.subject.skill.place.file;
        let shown = console::near(file);
        let question = format!("Write it to {shown}? [y/N] ");
        let answer = self.driver.ask_about_writing(self.options.writing, &question, "yes").await?;
        if !answer.is_some_and(|answer| console::is_yes(&answer)) {
            console::note(format!("nothing was written. The description is:\n{description}"));
            return Ok(false);
        }
        plugin::write_description(file, tuning.subject.opened_as(), description)
            .map_err(|why| anyhow!("{shown}: {why}. The description is:\n{description}"))?;
        Stream::Err.line(format!("Wrote {shown}."));
        Ok(true)
    }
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
