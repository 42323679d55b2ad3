//! Starts an engine, and the handle by which readers talk to it.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::Context;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;

use super::archive::Archive;
use super::board::Board;
use super::budget::{Budget, BudgetedModel};
use super::command::Command;
use super::conductor::Conductor;
use super::event::Event;
use super::flight::Crew;
use super::message::Message;
use crate::agent::{Agent, ModelClient};
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::os::Helper;
use crate::os::matcher::Matcher;
use crate::store::{self, Store};
use crate::suite;
use crate::workspace::{Scratch, Watched};

/// What an engine needs from outside. Engines started from clones share one agent and one budget.
#[derive(Clone)]
pub struct Services {
    pub agent: Arc<dyn Agent>,
    pub model_client: Arc<dyn ModelClient>,
    pub helper: Helper,
    pub budget: Budget,
    /// Holds the user's trust and, unless `store_dir` is set, the stores.
    pub data_dir: PathBuf,
    pub store_dir: Option<PathBuf>,
    pub store_limit: u64,
}

/// Who is there to answer questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Explorer,
    /// Asked only about trust, and given no grant that its flags and config do not name.
    Script,
    /// Work that goes on beside another engine, and leaves the agent and the history to that one.
    Task,
}

pub struct Session {
    pub handle: Handle,
    /// Closes after `Command::Quit`, once every child and scratch folder is gone. Dropping it is a `Quit`.
    pub events: UnboundedReceiver<Event>,
    pub board: Board,
    pub archive: Archive,
}

#[derive(Clone)]
pub struct Handle {
    inbox: mpsc::Sender<Message>,
    suite: watch::Receiver<Arc<Suite>>,
    watched: watch::Receiver<Arc<Watched>>,
}

impl Handle {
    /// An engine that has ended ignores commands.
    pub fn send(&self, command: Command) {
        let _ = self.inbox.send(Message::Command(command));
    }

    /// The suite as last loaded. The channel closes with the engine.
    pub fn suite(&self) -> watch::Receiver<Arc<Suite>> {
        self.suite.clone()
    }

    /// Where a change can matter. The channel closes with the engine.
    pub fn watched(&self) -> watch::Receiver<Arc<Watched>> {
        self.watched.clone()
    }
}

/// Call it inside a tokio runtime. It returns as soon as the suite is loaded; planning follows as events.
pub fn start(services: Services, settings: Settings, audience: Audience) -> anyhow::Result<Session> {
    let suite = Arc::new(suite::load(&settings.selection)?);
    let scratch = Arc::new(Scratch::create().context("cannot make a temporary folder; check TMPDIR")?);
    let (events, receiver) = unbounded_channel();
    let store = match &services.store_dir {
        Some(dir) => Store::open(dir, services.store_limit)?,
        None => {
            let dir = store::location(&services.data_dir, &suite.root);
            // The reference needs no writable home, so a CI job may have none.
            Store::open(&dir, services.store_limit).or_else(|error| {
                anyhow::ensure!(!dir.exists(), error);
                let _ = events.send(Event::Notice(format!("results are not kept: {error:#}")));
                Store::open(&scratch.folder()?, services.store_limit)
            })?
        }
    };
    let archive = Archive { store: Arc::new(store), matcher: Arc::new(Matcher::new(services.helper.clone())) };

    let (inbox, messages) = mpsc::channel();
    let (suites, suite_receiver) = watch::channel(suite.clone());
    let crew = Crew {
        agent: services.agent.clone(),
        model_client: Arc::new(BudgetedModel::new(services.model_client.clone(), services.budget.clone(), &settings)),
        archive: archive.clone(),
        scratch,
        judge: settings.judge().to_owned(),
        keep_temp: settings.keep_temp,
        inbox: inbox.clone(),
        events: events.clone(),
    };
    let conductor = Conductor::new(&services, crew, settings, audience, suites);
    let handle = Handle { inbox, suite: suite_receiver, watched: conductor.scanner.watched() };

    let (ended, has_ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::Builder::new().name("engine".into()).spawn(move || {
        let sweeping = std::thread::spawn(Scratch::sweep);
        conductor.run(&messages);
        drop((sweeping.join(), ended));
    })?;
    // This task holds the stream open until the engine has cleaned up.
    let quitter = handle.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = events.closed() => quitter.send(Command::Quit),
            _ = has_ended => {}
        }
    });
    Ok(Session { handle, events: receiver, board: Board::new(suite), archive })
}
