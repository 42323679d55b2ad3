//! `skilldelta run`: one batch and its reports, or with `--watch` one after each save.

use anyhow::Result;
use jiff::Timestamp;

use super::console::{self, Json, Stream};
use super::driver::{Driver, Job, Step};
use super::{Exit, summary};
use crate::engine::{Batch, Cell, Command, Event, Save, Subset, Watching};
use crate::report::{Destinations, Report, ReportOptions, ResultsFolder, SavedFiles};
use crate::view::{Styled, Tone};
use crate::watch;

pub struct RunOptions {
    pub terms: ReportOptions,
    pub to: Destinations,
    pub json: Json,
    pub watch: bool,
    /// Leaves out the runs without the plugin, and scores the others as ever.
    pub skip_baseline: bool,
}

pub async fn run(job: Job, mut options: RunOptions) -> Result<Exit> {
    let mut driver = Driver::start(job)?;
    let exit =
        if options.watch { follow(&mut driver, &mut options).await } else { once(&mut driver, &mut options).await };
    driver.close(exit).await
}

async fn once(driver: &mut Driver, options: &mut RunOptions) -> Result<Exit> {
    let cases = options.terms.shard.map(|shard| shard.cases(&driver.board().suite));
    let cases = cases.map(Subset::only).unwrap_or_default();
    driver.run(Batch { cases, ..driver.whole_suite(!options.skip_baseline) }).await?;
    report(driver, options)
}

/// Ends only on a signal, or when nothing more can be run.
async fn follow(driver: &mut Driver, options: &mut RunOptions) -> Result<Exit> {
    watch::spawn(&driver.session.client);
    let has_keyboard = driver.listen_to_keyboard();
    let how_to_run = if has_keyboard { "press Enter" } else { "start again" };
    driver.send(Command::Run(driver.whole_suite(true)));
    // A save that needs no run starts no batch, so only the cells tell when its regrading is over.
    let mut is_regrading = false;
    let mut told = None;
    let needs_enter = |save: &Save| !save.rerunning && save.forecast.has_work();
    loop {
        let mut is_finished = false;
        match driver.step().await? {
            Step::Event(Event::Finished(..)) => is_finished = driver.board().status.progress.is_none(),
            // Our output may be going to a file in the plugin, where telling of each change would cause the next.
            Step::Event(Event::Saved(save)) if needs_enter(&save) && told.as_ref() == Some(&save) => {}
            Step::Event(Event::Saved(save)) => {
                told = Some(save.clone());
                Stream::Err.line(format!("\n{save}"));
                options.terms.started = Timestamp::now();
                is_regrading = !save.rerunning && !needs_enter(&save);
                match &driver.board().status.watching {
                    _ if !needs_enter(&save) => {}
                    Watching::Paused(why) => console::note(format_args!("{why}; {how_to_run} to run")),
                    _ => console::note(format_args!("this change starts no run by itself; {how_to_run} to run")),
                }
            }
            Step::Enter(_) => {
                options.terms.started = Timestamp::now();
                driver.send(Command::Run(driver.whole_suite(true)));
            }
            Step::Signal if driver.board().status.progress.is_none() => return Ok(Exit::Success),
            Step::Signal | Step::EndOfInput | Step::Event(_) => {}
        }
        let board = driver.board();
        let is_idle =
            || board.status.progress.is_none() && board.rows().flat_map(|row| &row.cells).all(Cell::is_settled);
        if is_finished || (is_regrading && is_idle()) {
            is_regrading = false;
            let exit = report(driver, options)?;
            if board.stop_reason.is_some() || driver.was_signalled() {
                return Ok(exit);
            }
            Stream::Err.line(Styled::new(Tone::Dim, "\nWatching for saves. Ctrl-C quits."));
        }
    }
}

fn report(driver: &Driver, options: &mut RunOptions) -> Result<Exit> {
    driver.refusal()?;
    let mut report = Report::new(driver.board(), &driver.settings, &options.terms);
    let saved = report.save(driver.board(), &driver.session.archive, &driver.settings, &options.to);
    if let Some(folder) = saved.folder.clone() {
        options.to.results = Some(ResultsFolder::Again { folder, traces: report.traces() });
    }
    conclude(&report, &saved, &options.json)
}

/// Prints a report and where its files went.
pub fn conclude(report: &Report, saved: &SavedFiles, json: &Json) -> Result<Exit> {
    json.other_stream().print(&summary::of(report));
    saved.warnings.iter().for_each(console::warning);
    saved.errors.iter().for_each(console::error);
    for (title, path) in [("New mock recordings: ", &saved.recordings), ("Report: ", &saved.html)] {
        if let Some(path) = path {
            Stream::Err.line(Styled::new(Tone::Dim, title).and(Tone::Plain, console::near(path)));
        }
    }
    let exit = Exit::of(&report.failures()).max(if saved.errors.is_empty() { Exit::Success } else { Exit::Failure });
    json.deliver(report).map(|()| exit)
}
