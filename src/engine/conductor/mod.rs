//! The engine's loop. It owns all state and runs on a thread of its own, so it may block on the disk; agents and
//! graders run as tasks and report to it.
//!
//! A message only changes facts: the plan, the ledger, the orders. After each round of messages the cells that they
//! touched are worked out anew, and whatever those lack is started.

mod gate;
mod reload;
mod schedule;
mod status;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use super::cells::{CellId, Order, Sheet, Survey};
use super::command::{Command, Picks};
use super::consent::{Consent, Subject};
use super::echo::Echo;
use super::event::{Event, Halt, Status, Watching};
use super::flight::{Crew, Flight, Fresh};
use super::history::History;
use super::ledger::Ledger;
use super::message::Message;
use super::pace::Pace;
use super::plan::CasePlan;
use super::project::Project;
use super::{Audience, Services};
use crate::agent::ModelClient;
use crate::model::case::CaseId;
use crate::model::diagnostic::Code;
use crate::model::identity::{Identity, SetupError};
use crate::model::run::RunId;
use crate::model::settings::Settings;
use crate::model::suite::{Finding, Suite};
use crate::model::trigger::SkillNames;
use crate::workspace::Scanner;

/// How often to look again while runs wait for something that sends no message: a core, memory, a shared budget.
const PATIENCE: Duration = Duration::from_millis(50);

pub(super) struct Conductor {
    runtime: runtime::Handle,
    crew: Crew,
    budget: Budget,
    audience: Audience,
    /// As the user gave them.
    given: Settings,
    /// With the grants that the user gave when asked.
    settings: Settings,
    picks: Picks,
    consent: Consent,

    pub scanner: Scanner,
    names: SkillNames,
    /// The store and our outputs.
    ours: BTreeSet<PathBuf>,
    suite: watch::Sender<Arc<Suite>>,
    project: Project,
    subjects: Vec<Subject>,
    trusted: bool,
    identity: Option<Result<Identity, SetupError>>,
    /// Why the files as they now are cannot be run.
    fault: Option<String>,
    findings: Arc<[Finding]>,
    /// Errors that the user has started a batch in spite of, by code and file.
    overridden: HashSet<(Code, PathBuf)>,

    plans: Vec<CasePlan>,
    positions: HashMap<CaseId, usize>,
    sheets: Vec<Sheet>,
    /// The positions of the sheets that are out of date.
    dirty: BTreeSet<usize>,
    ledger: Ledger,
    history: History,

    request: Option<gate::Request>,
    batch: Option<Underway>,
    orders: HashMap<CellId, Order>,
    flights: HashMap<RunId, Flight>,
    /// Runs that just ended, until their first grading starts.
    landed: HashMap<RunId, Fresh>,
    /// The same runs, until that grading ends.
    fresh: HashSet<RunId>,
    gradings: HashMap<RunId, CancellationToken>,
    launched: u64,
    pace: Pace,
    watching: Watching,
    echo: Echo,
    /// When the last save or batch began.
    epoch: Timestamp,
    published: Status,
    /// Something changed since the history was last brought up to date.
    untallied: bool,
    quitting: bool,
}

/// The batches since the engine was last idle.
struct Underway {
    started: Timestamp,
    expected: super::event::Forecast,
    ended_runs: usize,
    halt: Option<Halt>,
}

impl Conductor {
    pub fn new(
        services: &Services,
        crew: Crew,
        settings: Settings,
        audience: Audience,
        suite: watch::Sender<Arc<Suite>>,
    ) -> Self {
        let store = &crew.archive.store;
        let consent = Consent::new(&services.data_dir);
        let mut ours = store.outputs(&settings.outputs);
        ours.extend([store.dir().to_owned(), consent.dir().to_owned(), services.data_dir.join("stores")]);
        Self {
            runtime: runtime::Handle::current(),
            budget: services.budget.clone(),
            audience,
            given: settings.clone(),
            settings,
            picks: Picks::default(),
            consent,
            scanner: Scanner::new(crew.scratch.clone(), store.hashes_file()),
            names: SkillNames::default(),
            ours,
            suite,
            project: Project::default(),
            subjects: Vec::new(),
            trusted: false,
            identity: None,
            fault: None,
            findings: Arc::default(),
            overridden: HashSet::new(),
            plans: Vec::new(),
            positions: HashMap::new(),
            sheets: Vec::new(),
            dirty: BTreeSet::new(),
            ledger: Ledger::new(store.journal()),
            history: History::default(),
            request: None,
            batch: None,
            orders: HashMap::new(),
            flights: HashMap::new(),
            landed: HashMap::new(),
            fresh: HashSet::new(),
            gradings: HashMap::new(),
            launched: 0,
            pace: Pace::new(std::thread::available_parallelism().map_or(1, usize::from)),
            watching: Watching::default(),
            echo: Echo::default(),
            epoch: Timestamp::now(),
            published: Status::default(),
            untallied: false,
            quitting: false,
            crew,
        }
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        self.open();
        loop {
            self.advance();
            if self.quitting && self.flights.is_empty() && self.gradings.is_empty() {
                break;
            }
            let first = if self.orders.is_empty() { inbox.recv().ok() } else { inbox.recv_timeout(PATIENCE).ok() };
            let mut messages: Vec<Message> = first.into_iter().chain(inbox.try_iter()).collect();
            let is_reload = |message: &Message| matches!(message, Message::Command(Command::Reload));
            messages.dedup_by(|a, b| is_reload(a) && is_reload(b));
            messages.into_iter().for_each(|message| self.receive(message));
        }
        // A second engine shares the agent of the first, which is still using it.
        if self.audience != Audience::Task {
            self.runtime.block_on(self.crew.model_client.shutdown());
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Command(_) if self.quitting => {}
            Message::Command(command) => self.obey(command),
            Message::Reached(run, stage) => self.reached(run, stage),
            Message::Throttled => self.pace.throttle(self.flights.len(), std::time::Instant::now()),
            Message::Landed(landing) => self.land(landing),
            Message::Verdict(record, check, verdict) => {
                self.history.charge(record.revision, verdict.usage.usd);
                self.ledger.add_verdict(record.id, check, verdict);
                self.touch(&record.case);
            }
            Message::Graded(record, outcome) => self.graded(&record, outcome),
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Reload => self.saved(),
            Command::Pick(picks) => self.picks = picks,
            Command::Run(batch) => self.request_batch(&batch),
            Command::Answer(yes) => self.answer(yes),
            Command::Stop => self.halt(Halt::Stopped),
            Command::Configure(settings) => self.configure(*settings),
            Command::ForgetGrants { except } => {
                if let Err(error) = self.consent.forget_grants(&self.project.suite.root, &except) {
                    self.notice(format!("cannot withdraw the remembered grants: {error}"));
                }
            }
            Command::Budget(usd) => self.budget.set_limit(usd),
            Command::Watch(on) => self.watching = if on { Watching::Armed } else { Watching::Off },
            Command::PlanRestore(revision) => self.plan_restore(revision),
            Command::Restore(plan) => self.restore(&plan),
            Command::Notify(text) => self.notice(text),
            Command::Quit => {
                self.halt(Halt::Stopped);
                self.quitting = true;
            }
        }
    }

    /// A reader that has gone needs no events, and its going is a `Quit`.
    fn emit(&self, event: Event) {
        let _ = self.crew.events.send(event);
    }

    fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice(text.into()));
    }

    fn touch(&mut self, case: &CaseId) {
        self.dirty.extend(self.positions.get(case));
    }

    fn touch_all(&mut self) {
        self.dirty.extend(0..self.plans.len());
    }

    fn survey(&self) -> Survey<'_> {
        let Self { ledger, orders, flights, fresh, .. } = self;
        Survey { ledger, orders, flights, fresh, reuse: self.settings.reuse, epoch: self.epoch, now: Timestamp::now() }
    }

    /// Works out the sheets that are out of date, and tells the readers of each row that changed.
    fn refresh(&mut self) {
        for position in std::mem::take(&mut self.dirty) {
            let sheet = self.survey().sheet(&self.plans[position]);
            if sheet.row.cells != self.sheets[position].row.cells {
                self.emit(Event::Row(position, sheet.row.clone()));
                self.untallied = true;
            }
            self.sheets[position] = sheet;
        }
    }
}
