//! `skilldelta run`: one batch and its reports, or with `--watch` one after each save.

use anyhow::Result;
use jiff::Timestamp;

use super::console::{self, Json, Stream};
use super::driver::{CommandSetup, Driver, DriverEvent};
use super::{Exit, summary};
use crate::engine::{Batch, Board, Cell, Command, Event, Save, Subset, Watching};
use crate::experiments::labels;
use crate::model::run::Purpose;
use crate::model::text::counted;
use crate::report::{ChangeBasis, Destinations, Report, ReportOptions, ResultsFolder, SavedFiles};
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

pub async fn run(setup: CommandSetup, mut options: RunOptions) -> Result<Exit> {
    let mut driver = Driver::start(setup)?;
    let exit =
        if options.watch { follow(&mut driver, &mut options).await } else { once(&mut driver, &mut options).await };
    driver.close(exit).await
}

async fn once(driver: &mut Driver, options: &mut RunOptions) -> Result<Exit> {
    let cases = options.terms.shard.map(|shard| shard.cases(&driver.board().suite));
    let cases = cases.map(Subset::only).unwrap_or_default();
    driver.run(Batch { cases, ..driver.whole_suite(!options.skip_baseline) }).await?;
    report(driver, options).await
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
            DriverEvent::Event(Event::Finished(..)) => is_finished = driver.board().status.progress.is_none(),
            // Our output may be going to a file in the plugin, where telling of each change would cause the next.
            DriverEvent::Event(Event::Saved(save)) if needs_enter(&save) && told.as_ref() == Some(&save) => {}
            DriverEvent::Event(Event::Saved(save)) => {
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
            DriverEvent::Enter(_) => {
                options.terms.started = Timestamp::now();
                driver.send(Command::Run(driver.whole_suite(true)));
            }
            DriverEvent::Signal if driver.board().status.progress.is_none() => return Ok(Exit::Success),
            DriverEvent::Signal | DriverEvent::EndOfInput | DriverEvent::Event(_) => {}
        }
        let board = driver.board();
        let is_idle =
            || board.status.progress.is_none() && board.rows().flat_map(|row| &row.cells).all(Cell::is_settled);
        if is_finished || (is_regrading && is_idle()) {
            is_regrading = false;
            let exit = report(driver, options).await?;
            if driver.board().stop_reason.is_some() || driver.was_signalled() {
                return Ok(exit);
            }
            Stream::Err.line(Styled::new(Tone::Dim, "\nWatching for saves. Ctrl-C quits."));
        }
    }
}

async fn report(driver: &mut Driver, options: &mut RunOptions) -> Result<Exit> {
    driver.refusal()?;
    // The engine may go on while the judge is asked about labels, and nothing of that may reach a score or the exit code.
    let board = driver.board().clone();
    options.terms.basis = ChangeBasis::gather(&board, &driver.settings, &driver.session.client).await;
    let mut report = Report::new(&board, &driver.settings, &options.terms);
    add_labels(&mut report, &board, driver).await?;
    let saved = report.save(&board, &driver.session.archive, &driver.settings, &options.to);
    if let Some(folder) = saved.folder.clone() {
        options.to.results = Some(ResultsFolder::Again { folder, traces: report.traces() });
    }
    conclude(&report, &saved, &options.json)
}

async fn add_labels(report: &mut Report, board: &Board, driver: &mut Driver) -> Result<()> {
    let (client, archive) = (driver.session.client.clone(), driver.session.archive.clone());
    let judge = driver.settings.judge().to_owned();
    let mut labels = labels::read(board, &judge, &archive);
    labels.retain(|checked| report.cases.iter().any(|case| case.dir == checked.case));
    let count = labels::count_to_ask(&labels, board);
    if count > 0 && !report.partial {
        console::note(format_args!("asking the judge about {}, at two votes each", counted(count, "label")));
        let cancel = driver.cancel.clone();
        let asking = labels::ask_judge(&mut labels, board, &judge, &client, &archive, &cancel);
        let usage = driver.during(Purpose::Score, asking).await?;
        report.cost_usd += usage.usd;
        report.tokens += usage.tokens;
    }
    report.add_labels(&labels);
    Ok(())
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
