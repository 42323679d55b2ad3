//! Reads the engine's events for a command: shows progress, asks about trust, and turns a signal into a stop.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::{env, future, thread};

use anyhow::{Context, Result, bail, ensure};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::console::{self, Json, Stream};
use super::notices::Notices;
use super::progress::ProgressMeter;
use crate::engine::{self, Batch, Board, Command, Event, Policy, Question, Services, Session, Subset};
use crate::model::arm::Arm;
use crate::model::run::{Purpose, RunId};
use crate::model::settings::Settings;
use crate::model::text::one_line;
use crate::model::transcript::{Line, Output, Transcript};
use crate::report::PartialReason;
use crate::view::steps::{StepKind, StepReader};
use crate::view::{Styled, Tone};

/// All that a headless command needs to start the engine.
pub struct CommandSetup {
    pub services: Services,
    pub settings: Settings,
    pub logging: Logging,
}

#[derive(Clone, Debug, Default)]
pub struct Logging {
    /// Tell each reply and tool call on stderr.
    pub verbose: bool,
    /// Write every line from the CLI here.
    pub file: Option<PathBuf>,
}

/// Whether a command writes what it has found to the user's files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    Never,
    /// On a terminal.
    Ask,
    Always,
}

pub struct Driver {
    pub session: Session,
    pub settings: Settings,
    purpose: Purpose,
    meter: ProgressMeter,
    notices: Notices,
    verbose: bool,
    log: Option<File>,
    signals: [(SignalKind, Signal); 3],
    /// The first one decides the exit code.
    signal: Option<u8>,
    /// Cancelled by a signal, to stop an experiment.
    pub cancel: CancellationToken,
    /// Started only when needed, because reading the terminal suspends a background setup.
    keyboard: Option<UnboundedReceiver<String>>,
}

/// What happened, after the driver has done its own part about it.
pub enum DriverEvent {
    Event(Event),
    /// A line, typed with no question open.
    Enter(String),
    EndOfInput,
    Signal,
}

impl Driver {
    pub fn start(CommandSetup { services, settings, logging }: CommandSetup) -> Result<Self> {
        let listen = |kind| signal(kind).map(|signal| (kind, signal)).context("cannot listen for signals");
        let signals =
            [listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?, listen(SignalKind::hangup())?];
        let create = |path: PathBuf| {
            let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(&path));
            file.with_context(|| format!("cannot write {}", path.display()))
        };
        let log = logging.file.map(create).transpose()?;
        let session = engine::start(services, settings.clone(), Policy::COMMAND)?;
        let mut notices = Notices::default();
        notices.tell_of_suite(&session.board.suite, &settings);
        let (purpose, meter, verbose) = (Purpose::default(), ProgressMeter::default(), logging.verbose);
        Ok(Self {
            session,
            settings,
            purpose,
            meter,
            notices,
            verbose,
            log,
            signals,
            signal: None,
            cancel: CancellationToken::new(),
            keyboard: None,
        })
    }

    pub fn board(&self) -> &Board {
        &self.session.board
    }

    pub fn send(&self, command: Command) {
        self.session.client.send(command);
    }

    pub fn was_signalled(&self) -> bool {
        self.signal.is_some()
    }

    /// Every case in every arm. It names the arms, so that nothing is spent if one of them cannot be prepared.
    pub fn whole_suite(&self, with_baseline: bool) -> Batch {
        let mut arms = vec![Arm::WITH];
        if with_baseline {
            arms.push(Arm::WITHOUT);
        }
        Batch { arms: Subset::only(arms.into_iter().chain(self.settings.comparisons.clone())), ..Batch::default() }
    }

    /// Shows progress and answers the engine's questions until a step of an experiment is done.
    pub async fn during<T>(&mut self, purpose: Purpose, work: impl Future<Output = T>) -> Result<T> {
        self.purpose = purpose;
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                           // The events that came before the result go first.
                           biased;
                           step = self.step() => {
            step?;
            }
                           result = &mut work => {
                               self.meter.clear();
                               return Ok(result);
                           }
                       }
        }
    }

    /// The answer to a question about writing a file. With `--write` it is `everything`.
    pub async fn ask_about_writing(
        &mut self,
        writing: Writing,
        question: &str,
        everything: &str,
    ) -> Result<Option<String>> {
        match writing {
            Writing::Always if !self.was_signalled() => Ok(Some(everything.to_owned())),
            Writing::Ask => self.inquire(question).await,
            Writing::Always | Writing::Never => Ok(None),
        }
    }

    pub fn tell_of_spending(&self, json: &Json) {
        let spent = self.session.client.budget().spent().shown(self.board().is_behind_gateway());
        json.other_stream().line(Styled::new(Tone::Dim, format!("Spent {spent}.")));
    }

    /// Fails unless the user agrees to spend what was just shown, or has with `--yes`.
    pub async fn approve_spending(&mut self, yes: bool) -> Result<()> {
        if yes {
            return Ok(());
        }
        ensure!(self.listen_to_keyboard(), "nothing was spent; answer the question in a terminal, or pass --yes");
        let answer = self.inquire("Go ahead? [y/N] ").await?;
        ensure!(answer.is_some_and(|answer| console::is_yes(&answer)), "nothing was spent");
        Ok(())
    }

    /// Runs a batch to its end, which a signal brings forward.
    pub async fn run(&mut self, batch: Batch) -> Result<()> {
        self.purpose = batch.purpose;
        self.send(Command::Run(batch));
        while !matches!(self.step().await?, DriverEvent::Event(Event::Finished(..))) {}
        Ok(())
    }

    /// An error if the batch could not start at all, which leaves nothing to report.
    pub fn refusal(&self) -> Result<()> {
        let mut cells = self.board().rows().flat_map(|row| &row.cells);
        match &self.board().stop_reason {
            Some(reason)
                if PartialReason::from(reason) == PartialReason::CannotRun
                    && cells.all(|cell| cell.runs().all(|run| run.reused)) =>
            {
                Err(reason.clone().into())
            }
            _ => Ok(()),
        }
    }

    /// Waits until no child or scratch folder is left. A signal outranks whatever else happened.
    pub async fn close(mut self, exit: Result<Exit>) -> Result<Exit> {
        self.meter.clear();
        self.send(Command::Quit);
        while let Some(event) = self.session.events.recv().await {
            if let Event::Notice(notice) = event {
                console::note(notice);
            }
        }
        let Some(signal) = self.signal else { return exit };
        exit.err().into_iter().for_each(console::error);
        Ok(Exit::Signal(signal))
    }

    /// From now on Enter is reported, if someone is there to press it.
    pub fn listen_to_keyboard(&mut self) -> bool {
        let is_attended = io::stdin().is_terminal() && io::stderr().is_terminal() && env::var_os("CI").is_none();
        if is_attended && self.keyboard.is_none() {
            let (sender, lines) = unbounded_channel();
            // Not a task: the runtime could not shut down while one waits for a line.
            thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
            self.keyboard = Some(lines);
        }
        is_attended
    }

    /// Asks a question of the command's own. `None` if nobody is there to answer, or after a signal.
    pub async fn inquire(&mut self, question: &str) -> Result<Option<String>> {
        if self.was_signalled() || !self.listen_to_keyboard() {
            return Ok(None);
        }
        Stream::Err.print(&Styled::new(Tone::Bold, question));
        loop {
            match self.step().await? {
                DriverEvent::Event(_) => {}
                DriverEvent::Enter(line) => return Ok(Some(line)),
                DriverEvent::EndOfInput | DriverEvent::Signal => {
                    Stream::Err.line("");
                    return Ok(None);
                }
            }
        }
    }

    pub async fn step(&mut self) -> Result<DriverEvent> {
        loop {
            let typed = async {
                match &mut self.keyboard {
                    Some(lines) => lines.recv().await,
                    None => future::pending().await,
                }
            };
            let signal = async {
                let signals = self.signals.iter_mut();
                let signals = signals.map(|(kind, signal)| Box::pin(async { signal.recv().await.map(|()| *kind) }));
                futures_util::future::select_all(signals).await.0
            };
            tokio::select! {
                biased;
                Some(kind) = signal => {
                    self.stop(kind);
                    return Ok(DriverEvent::Signal);
                }
                event = self.session.events.recv() => {
                    let Some(event) = event else { bail!("the engine stopped unexpectedly") };
                    self.session.board.apply(&event);
                    self.show(&event);
                    return Ok(DriverEvent::Event(event));
                }
                line = typed => {
                    if line.is_none() {
                        self.keyboard = None;
                    }
                    if self.board().question.is_some() {
                        self.send(Command::Answer(line.is_some_and(|line| console::is_yes(&line))));
                    } else {
                        return Ok(line.map_or(DriverEvent::EndOfInput, DriverEvent::Enter));
                    }
                }
            }
        }
    }

    fn stop(&mut self, kind: SignalKind) {
        if self.signal.is_none() && self.board().status.progress.is_some() {
            self.meter.above(|| console::note("stopping the runs in flight"));
        }
        self.signal = self.signal.or(kind.as_raw_value().try_into().ok());
        self.cancel.cancel();
        self.send(Command::Watch(false));
        self.send(Command::Stop);
    }

    fn show(&mut self, event: &Event) {
        let board = &self.session.board;
        match event {
            Event::Planned { suite, rows } => {
                self.meter.above(|| self.notices.tell_of_suite(suite, &self.settings));
                rows.iter().for_each(|row| self.meter.show_runs(row, self.purpose));
            }
            Event::Row(_, row) => self.meter.show_runs(row, self.purpose),
            Event::Findings(findings) => self.meter.above(|| self.notices.tell_of_findings(findings)),
            Event::Status(_) => {
                self.notices.tell_of_batch(board, &self.settings, self.purpose);
                if let Some(news) = self.notices.news_of_allowance(&board.status) {
                    self.meter.above(|| console::note(news));
                }
                self.meter.show_status(board);
            }
            Event::Output(run, Output::Line(line)) => self.trace(*run, line),
            Event::Notice(notice) => self.meter.above(|| console::note(notice)),
            Event::Question(Some(question)) => self.ask(question),
            Event::Finished(..) => self.meter.clear(),
            _ => {}
        }
    }

    fn ask(&mut self, question: &Question) {
        self.meter.clear();
        let (Question::Trust { subject, code, again }, true) = (question, self.listen_to_keyboard()) else {
            return self.send(Command::Answer(false));
        };
        let why = if *again { "git has moved to other code in" } else { "Evals run code as you, from" };
        Stream::Err.line(Styled::from(why).and(Tone::Bold, format!(" {subject}")));
        code.iter().for_each(|line| Stream::Err.line(format!("  {}", one_line(line, 500))));
        Stream::Err.print(&Styled::new(Tone::Bold, "Do you trust it? [y/N] "));
    }

    fn trace(&mut self, run: RunId, line: &Line) {
        if let Some(Err(error)) =
            self.log.as_mut().map(|log| log.write_all(format!("{run} {}\n", line.json).as_bytes()))
        {
            self.log = None;
            self.meter.above(|| console::warning(format_args!("the debug file ends here: {error}")));
        }
        if !self.verbose {
            return;
        }
        for event in Transcript::default().push(line.clone()) {
            let text = match StepReader::default().read(event, &[]).map(|step| step.kind) {
                Some(StepKind::Reply(text)) => one_line(text, 200),
                Some(StepKind::Call(_, call)) => one_line(&format!("{} {}", call.tool, call.input), 200),
                _ => continue,
            };
            self.meter.above(|| {
                Stream::Err.line(Styled::new(Tone::Dim, format!("  {} ", run.0.short())).and(Tone::Plain, text))
            });
        }
    }
}
