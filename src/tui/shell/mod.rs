//! The explorer's edge: one loop that waits for keys, signals, the engine and jobs, and carries out effects.

mod clipboard;
mod editor;
mod tty;

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::AssertUnwindSafe;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use rustix::process::{Signal, kill_current_process_group};
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use self::tty::Tty;
use super::app::{App, Input};
use super::effect::Effect;
use super::job::JobRunner;
use super::options::Options;
use super::saved::SavedState;
use super::widgets::figures::SPINNER_STEP_MS;
use crate::engine::{self, Command, Policy, Services, Session};
use crate::model::diagnostic::Place;
use crate::model::settings::Settings;
use crate::watch;

/// Streamed tokens are drawn no more often than this. Urgent input is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
const TICK: Duration = Duration::from_millis(SPINNER_STEP_MS as u64);
/// Few enough that a key never waits long behind them.
const EVENTS_PER_UPDATE: usize = 512;
/// Each update goes over the whole board, so the events of a busy engine are left to gather for this long.
const GATHERING: Duration = Duration::from_millis(8);

/// Runs the explorer until the user quits or a signal ends it. By then the terminal is restored and every child gone.
/// Returns the number of the signal that ended it, if one did.
pub async fn explore(services: Services, mut settings: Settings, options: Options) -> Result<Option<u8>> {
    settings.reuse = true;
    let signals = Signals::new()?;
    let session = engine::start(services, settings.clone(), Policy::EXPLORER)?;
    watch::spawn(&session.client);

    let jobs = JobRunner::new(session.client.clone(), session.archive.clone());
    let saved = SavedState::load(session.archive.dir());
    if let Some(usd) = saved.settings.budget_usd
        && !options.is_budget_given
    {
        session.client.send(Command::Budget(usd));
    }
    let mut app = App::new(session.board.clone(), settings, saved, options.demo.clone(), Timestamp::now());
    if let Some(conversations) = &options.conversations {
        app.allow_conversations(conversations.clone());
    }
    let mut shell = Shell { app, session, jobs, options, signals, tty: None, editor: None, heard: Instant::now() };

    tty::restore_on_panic();
    let ending = AssertUnwindSafe(shell.run()).catch_unwind().await;
    shell.tty = None;
    shell.session.client.send(Command::Stop);
    shell.jobs.end().await;
    shell.session.client.send(Command::Quit);
    while shell.session.events.recv().await.is_some() {}
    // A store that cannot be written has been reported already, and a layout is not worth an error.
    shell.app.saved_view().save(shell.session.archive.dir()).ok();
    ending.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Shell {
    app: App,
    session: Session,
    jobs: JobRunner,
    options: Options,
    signals: Signals,
    /// `None` while the editor has the terminal.
    tty: Option<Tty>,
    editor: Option<Child>,
    /// When the engine was last listened to.
    heard: Instant,
}

impl Shell {
    async fn run(&mut self) -> Result<Option<u8>> {
        self.take_terminal()?;
        let mut input = Input::Tick;
        let mut drawn: Option<Instant> = None;
        if self.options.watch {
            self.session.client.send(Command::Watch(true));
        }
        loop {
            let is_urgent = self.app.is_urgent(&input);
            for effect in self.app.update(input, Timestamp::now()) {
                if let Effect::Quit = effect {
                    return Ok(None);
                }
                self.perform(effect)?;
            }
            let is_due = drawn.is_none_or(|drawn| is_urgent || drawn.elapsed() >= FRAME);
            if let Some(tty) = &mut self.tty
                && is_due
                && self.app.is_dirty()
            {
                tty.draw(&mut self.app).context("cannot write to the terminal")?;
                drawn = Some(Instant::now());
            }
            let wait = if self.app.is_dirty() { Some(FRAME) } else { self.app.is_animated().then_some(TICK) };
            let tick = match (drawn, wait) {
                (Some(drawn), Some(wait)) if self.tty.is_some() => Some(drawn + wait),
                _ => None,
            };
            input = match self.next(tick).await? {
                Continue(input) => input,
                Break(signal) => return Ok(Some(signal)),
            };
        }
    }

    /// The next input, or the number of a signal that ends the explorer.
    async fn next(&mut self, tick: Option<Instant>) -> Result<ControlFlow<u8, Input>> {
        let mut events = Vec::new();
        let is_editing = self.editor.is_some();
        let gathered = async {
            sleep_until(self.heard + GATHERING).await;
            self.session.events.recv_many(&mut events, EVENTS_PER_UPDATE).await
        };
        Ok(Continue(tokio::select! {
            biased;
            () = tty::panicked() => bail!("the explorer stopped because of the fault above"),
            signal = self.signals.next() => match signal {
                Signal::CONT if !is_editing => self.take_terminal().map(|()| Input::Tick)?,
                // While the editor runs, Ctrl-C is meant for it.
                Signal::CONT | Signal::INT if is_editing => Input::Tick,
                _ => return Ok(Break(signal.as_raw() as u8)),
            },
            Some(event) = OptionFuture::from(self.tty.as_mut().map(Tty::event)) => {
                Input::Terminal(event.context("cannot read the terminal")?)
            }
            Some(status) = OptionFuture::from(self.editor.as_mut().map(Child::wait)) => self.edited(status?)?,
            () = self.jobs.progressed() => Input::Jobs,
            Some(()) = OptionFuture::from(tick.map(sleep_until)) => Input::Tick,
            count = gathered => {
                self.heard = Instant::now();
                ensure!(count > 0, "the engine stopped");
                Input::Engine(events)
            }
        }))
    }

    fn perform(&mut self, effect: Effect) -> Result<()> {
        match (effect, &mut self.tty) {
            (Effect::Engine(command), _) => self.session.client.send(command),
            (Effect::Start(job), _) => self.jobs.start(job),
            (Effect::StopJobs, _) => self.jobs.stop_all(),
            (Effect::Remember(settings), _) => {
                if let Err(error) = settings.save(self.session.archive.dir()) {
                    let warning = format!("typed prompts and settings are not kept for next time: {error}");
                    self.session.client.send(Command::Notify(warning));
                }
            }
            (Effect::Edit(place), _) => self.edit(&place)?,
            (Effect::Copy(text), Some(tty)) => {
                tty.copy(&text)?;
                clipboard::copy(text);
            }
            (Effect::Bell, Some(tty)) if self.options.bell => tty.ring()?,
            (Effect::Redraw, _) => self.take_terminal()?,
            (Effect::Suspend, _) => {
                self.tty = None;
                // The whole group, as the terminal would, so that `cargo run` stops too. It returns on `fg`.
                kill_current_process_group(Signal::TSTP)?;
                self.take_terminal()?;
            }
            (Effect::Copy(_) | Effect::Bell | Effect::Quit, _) => {}
        }
        Ok(())
    }

    fn take_terminal(&mut self) -> Result<()> {
        self.tty = None;
        self.tty = Some(Tty::take(self.options.mouse).context("cannot set up the terminal")?);
        Ok(())
    }

    fn edit(&mut self, place: &Place) -> Result<()> {
        self.tty = None;
        self.editor = Some(editor::command(place).spawn().context("cannot start a shell for the editor")?);
        Ok(())
    }

    fn edited(&mut self, status: ExitStatus) -> Result<Input> {
        self.editor = None;
        self.take_terminal()?;
        self.session.client.send(Command::Reload);
        if status.success() {
            return Ok(Input::Tick);
        }
        Ok(Input::Failed(format!("The editor `{}` failed ({status}). Set $VISUAL or $EDITOR.", editor::chosen())))
    }
}

struct Signals(Vec<(Signal, tokio::signal::unix::Signal)>);

impl Signals {
    fn new() -> io::Result<Self> {
        let listen = |which: Signal| Ok((which, signal(SignalKind::from_raw(which.as_raw()))?));
        [Signal::HUP, Signal::TERM, Signal::INT, Signal::CONT]
            .into_iter()
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    async fn next(&mut self) -> Signal {
        std::future::poll_fn(|task| {
            let arrived =
                self.0.iter_mut().find_map(|(which, stream)| stream.poll_recv(task).is_ready().then_some(*which));
            arrived.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}
