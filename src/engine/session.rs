//! Starts an engine.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::Context;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;

use super::archive::Archive;
use super::board::Board;
use super::budget::{Budget, BudgetedModel};
use super::client::{BatchIds, Client};
use super::command::Command;
use super::event::Event;
use super::gate::{AnswerFolder, Gate};
use super::main_loop::{Engine, EngineParts};
use super::message::EngineMessage;
use super::outbox::Outbox;
use super::policy::Policy;
use super::project::{Loader, ProjectReader};
use super::tasks::Tasks;
use crate::agent::{Agent, ModelClient};
use crate::model::settings::Settings;
use crate::os::matcher::Matcher;
use crate::os::{Helper, dirs};
use crate::store::{self, Store};
use crate::suite;
use crate::workspace::{Scanner, Scratch};

/// What an engine needs from outside.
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

pub struct Session {
    pub client: Client,
    /// Closes after `Command::Quit`, once every child and scratch folder is gone. Dropping it is a `Quit`.
    pub events: UnboundedReceiver<Event>,
    pub board: Board,
    pub archive: Archive,
}

/// Call it inside a tokio runtime. It returns as soon as the suite is loaded; planning follows as events.
pub fn start(services: Services, settings: Settings, policy: Policy) -> anyhow::Result<Session> {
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

    let answers = AnswerFolder::new(&services.data_dir);
    let mut ours = archive.store.outputs(&settings.outputs);
    ours.extend([archive.store.dir().to_owned(), answers.dir().to_owned()]);
    ours.extend(["stores", dirs::VERSION_FILE].map(|name| services.data_dir.join(name)));

    let (inbox, messages) = mpsc::channel();
    let (suites, latest_suite) = watch::channel(suite.clone());
    let scanner = Scanner::new(scratch.clone(), archive.store.hashes_file());
    let client = Client {
        inbox: inbox.clone(),
        suite: latest_suite,
        watched: scanner.watched(),
        model: Arc::new(BudgetedModel::new(services.model_client, services.budget.clone())),
        budget: services.budget.clone(),
        ids: BatchIds::default(),
    };
    let loads = inbox.clone();
    let mut reader = ProjectReader::new(suite.clone(), services.agent.clone(), archive.clone(), scanner, ours);
    let loader = Loader::start(
        move |request, quit| reader.load(request, quit),
        move |load| {
            let _ = loads.send(EngineMessage::Loaded(load));
        },
    )?;
    let tasks = Tasks {
        runtime: tokio::runtime::Handle::current(),
        agent: services.agent,
        model: client.model.clone(),
        budget: services.budget,
        archive: archive.clone(),
        scratch,
        report: Arc::new(move |report| {
            let _ = inbox.send(EngineMessage::Task(report));
        }),
        events: events.clone(),
        streams_tokens: policy.has_screen,
    };
    let outbox = Outbox::new(events.clone(), suites);
    let parts = EngineParts { loader, gate: Gate::new(policy, answers), tasks, outbox, ids: client.ids.clone() };
    let engine = Engine::new(policy, settings, suite.clone(), parts);

    let (ended, has_ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::Builder::new().name("engine".into()).spawn(move || {
        let sweeping = std::thread::spawn(Scratch::sweep);
        engine.run(&messages);
        let _ = sweeping.join();
        drop(ended);
    })?;
    // This task holds the stream open until the engine has cleaned up.
    let quitter = client.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = events.closed() => quitter.send(Command::Quit),
            _ = has_ended => {}
        }
    });
    Ok(Session { client, events: receiver, board: Board::new(suite), archive })
}
