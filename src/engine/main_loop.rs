//! The engine's loop, on a thread of its own. It hands each message to the part that owns the matter, and then does
//! all that can be done: loads, admits batches, starts runs and gradings, and tells the reader.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use jiff::Timestamp;

use super::autorun::Autorun;
use super::batch::Mode;
use super::client::BatchIds;
use super::command::Command;
use super::event::{BatchResult, Event, Save, Status};
use super::gate::{BatchRequest, Gate, Proposal, Requester};
use super::history::History;
use super::message::Message;
use super::outbox::Outbox;
use super::plan::Planner;
use super::policy::Policy;
use super::project::{Load, LoadRequest, Loader, Project, Writer};
use super::results::{CaseTable, Facts, RunIndex, RunOrigin};
use super::scheduler::{Gradings, LiveBatch, Now, Scheduler};
use super::stop_reason::StopReason;
use super::storage::Storage;
use super::tasks::{FreshRun, RunStage, TaskReport, Tasks};
use crate::model::arm::Arm;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::run::Loss;
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::model::trigger::SkillNames;
use crate::model::verdict::Outcome;
use crate::os::memory;

/// How often to look again while runs wait for something that sends no message, such as a core or memory.
const POLL: Duration = Duration::from_millis(50);

pub struct Engine {
    policy: Policy,
    /// As the user gave them.
    settings: Settings,
    loader: Loader,
    /// The last that could be loaded.
    project: Arc<Project>,
    /// Why the target cannot be loaded now.
    fault: Option<String>,
    names: SkillNames,
    board: CaseTable,
    index: RunIndex,
    history: History,
    storage: Storage,
    autorun: Autorun,
    gate: Gate,
    scheduler: Scheduler,
    gradings: Gradings,
    tasks: Tasks,
    outbox: Outbox,
    ids: BatchIds,
    /// A revision to plan the restoring of, after the load with this number.
    restoring: Option<(Digest, u64)>,
    is_quitting: bool,
}

/// The parts that need something from outside.
pub struct EngineParts {
    pub loader: Loader,
    pub gate: Gate,
    pub tasks: Tasks,
    pub outbox: Outbox,
    pub ids: BatchIds,
}

impl Engine {
    pub fn new(policy: Policy, settings: Settings, suite: Arc<Suite>, parts: EngineParts) -> Self {
        let EngineParts { loader, gate, tasks, outbox, ids } = parts;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let store = tasks.archive.store.clone();
        Self {
            policy,
            settings,
            loader,
            project: Arc::new(Project::unread(suite)),
            fault: None,
            names: SkillNames::default(),
            board: CaseTable::default(),
            index: RunIndex::new(Timestamp::now()),
            history: History::default(),
            storage: Storage::new(store),
            autorun: Autorun::default(),
            gate,
            scheduler: Scheduler::new(cores, Digest::of(&(tasks.scratch.dir().to_string_lossy(), Timestamp::now()))),
            gradings: Gradings::default(),
            tasks,
            outbox,
            ids,
            restoring: None,
            is_quitting: false,
        }
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        // The store is read while the loader reads the files.
        self.start_load();
        self.history = self.storage.read_history();
        self.catch_up();
        loop {
            self.advance();
            if self.is_quitting && self.scheduler.is_idle() && self.gradings.is_idle() {
                break;
            }
            let first = if self.scheduler.is_idle() { inbox.recv().ok() } else { inbox.recv_timeout(POLL).ok() };
            // Those that come meanwhile wait for the next round, so that no stream of them keeps it from ending.
            let messages: Vec<Message> = first.into_iter().chain(inbox.try_iter()).collect();
            for message in messages {
                match message {
                    Message::Command(_) | Message::Request(_) | Message::Loaded(_) if self.is_quitting => {}
                    Message::Command(command) => self.handle_command(command),
                    Message::Request(request) => self.queue(request),
                    Message::Spent => {}
                    Message::Loaded(load) => self.handle_load(load),
                    Message::Task(report) => self.handle_report(report),
                }
            }
        }
        self.loader.shut_down();
        self.tasks.shut_down();
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Reload => _ = self.loader.request(),
            Command::Pick(picks) => self.autorun.pick(picks),
            Command::Run(batch) => self.queue(BatchRequest::new(self.ids.next(), batch, Requester::User)),
            Command::AskJudgeAgain { case, run, grader } => {
                let again =
                    self.board.case(&case).and_then(|case| self.gradings.ask_again(case, run, &grader, &self.index));
                match again {
                    Some(grading) => self.tasks.start_grading(grading),
                    None => self.outbox.notice("the judge was not asked again, since this run is still being graded"),
                }
            }
            Command::Answer(yes) => self.answer(yes),
            Command::Stop => self.stop_all(&StopReason::Stopped),
            Command::StopBatch(id) => {
                self.refuse_waiting(|request| request.id == id, &StopReason::Stopped);
                self.stop(|batch| batch.id == id, &StopReason::Stopped);
            }
            Command::Configure(settings) => {
                self.settings = *settings;
                self.loader.request();
            }
            Command::ForgetGrants { except } => {
                let forgotten = self.gate.forget_grants(&self.project.suite.root, &except);
                self.outbox.report_failure("cannot withdraw the remembered grants", forgotten);
            }
            Command::Budget(usd) => self.tasks.budget.set_limit(usd),
            Command::Watch(on) => self.autorun.switch(on),
            Command::PlanRestore(revision) => self.restoring = Some((revision, self.loader.request())),
            Command::Restore(plan) => {
                self.outbox.report_failure("nothing was restored", plan.apply());
                self.loader.request();
            }
            Command::NameRevision(id, name) => {
                self.history.rename(id, &name);
                self.save_history();
            }
            Command::Notify(text) => self.outbox.notice(text),
            Command::Quit => {
                self.stop_all(&StopReason::Stopped);
                self.is_quitting = true;
            }
        }
    }

    fn handle_report(&mut self, report: TaskReport) {
        match report {
            TaskReport::Reached(run, stage) => {
                self.scheduler.note_stage(run, stage, Now::read().instant);
                if stage == RunStage::Answered {
                    self.tasks.expect_judges(self.settings.judge(), self.scheduler.judges_to_expect());
                }
            }
            TaskReport::Refused(run) => self.scheduler.note_refusal(run, &mut self.index),
            TaskReport::Ended(run, stored) => self.end_run(run, stored),
            TaskReport::Verdict(record, check, verdict) => {
                self.history.charge(record.revision, verdict.usage.usd);
                let standing = self.index.verdict(record.id, check).filter(|known| !known.verdict.votes.is_empty());
                if standing.is_some() && verdict.outcome == Outcome::Ungraded {
                    self.outbox.notice(format!("the earlier votes stand: {}", verdict.reason));
                }
                self.index.add_verdict(record.id, check, verdict);
                self.gradings.note_verdict(record.id, &mut self.index);
            }
            TaskReport::Graded(record, outcome) => {
                self.gradings.end(&record, &mut self.index);
                if let Err(error) = outcome {
                    self.outbox
                        .notice(format!("a stored run of {} cannot be read, and is set aside: {error}", record.case));
                    self.index.discard(record.id);
                }
            }
        }
    }

    fn end_run(&mut self, run: FreshRun, stored: io::Result<()>) {
        let record = run.record.clone();
        self.history.charge(record.revision, record.usage.usd);
        if !self.scheduler.end_run(&record, &mut self.index, Now::read()) {
            return self.index.note_skill_use(&record);
        }
        let loss = record.ending.loss();
        let origin = if loss.is_none() && stored.is_ok() { RunOrigin::ThisSession } else { RunOrigin::Unsaved };
        self.index.add_fresh(record.clone(), origin);
        self.gradings.add_fresh(run);
        if let Some(loss) = loss {
            self.give_up_after(loss);
        }
        if let Err(error) = stored {
            self.give_up(&StopReason::StoreFailed(format!(
                "cannot keep a run in {}: {error}",
                self.storage.dir().display()
            )));
        }
    }

    /// Ends every batch after a loss that each further call would meet too.
    fn give_up_after(&mut self, loss: &Loss) {
        match StopReason::after(loss) {
            None => {}
            // Reruns stay on, since the next one asks whether to raise the budget.
            Some(StopReason::Budget) => self.stop(|batch| batch.expected.has_work(), &StopReason::Budget),
            Some(reason) => self.give_up(&reason),
        }
    }

    fn give_up(&mut self, reason: &StopReason) {
        if *reason == StopReason::Overage {
            // The user is about to be told, so the next batch is their choice.
            self.tasks.budget.allow_overage();
        }
        self.autorun.pause(reason.to_string());
        self.stop_all(reason);
    }

    fn stop_all(&mut self, reason: &StopReason) {
        self.autorun.forget_owed();
        self.refuse_waiting(|_| true, reason);
        self.stop(|_| true, reason);
    }

    fn stop(&mut self, which: impl Fn(&LiveBatch) -> bool, reason: &StopReason) {
        self.scheduler.stop(which, reason, &mut self.index);
        self.gradings.cancel_unwanted(self.scheduler.batches());
    }

    fn refuse_waiting(&mut self, which: impl Fn(&BatchRequest) -> bool, reason: &StopReason) {
        for request in self.gate.withdraw(which) {
            self.outbox.reply(request, reason.clone().into());
        }
    }

    /// The user may be faster than the watcher, so a batch waits for the files to be read again.
    fn queue(&mut self, request: BatchRequest) {
        let is_known = |arm: &Arm| [Arm::WITH, Arm::WITHOUT].contains(arm) || self.settings.comparisons.contains(arm);
        let is_being_read = self.loader.finished() == 0 && request.batch.named_arms().all(is_known);
        let needs_load = if is_being_read { self.loader.wanted() } else { self.loader.request() };
        self.gate.push(request, needs_load);
    }

    fn answer(&mut self, yes: bool) {
        let outcome = self.gate.answer(yes, &self.project.suite.root, &self.tasks.budget, self.loader.next());
        self.outbox.set_question(None);
        self.outbox.report_failure("cannot remember this answer", outcome.not_remembered.map_or(Ok(()), Err));
        if outcome.changed_grants {
            self.loader.request();
        }
        if let Some((request, reason)) = outcome.refused {
            self.outbox.reply(request, reason.into());
        }
    }

    fn start_load(&mut self) {
        self.loader.start_if_wanted(|| {
            let waiting = self.gate.waiting().flat_map(|request| request.batch.named_arms());
            let more_arms: BTreeSet<&Arm> = waiting.chain(self.scheduler.arms_of_experiments()).collect();
            let grants = self.gate.grants(&self.project.suite.root, &self.settings.grants);
            LoadRequest {
                settings: Settings { grants, ..self.settings.clone() },
                more_arms: more_arms.into_iter().cloned().collect(),
            }
        });
    }

    fn handle_load(&mut self, Load { project, changes }: Load) {
        self.loader.note_finished();
        let fault = project.as_ref().err().cloned();
        if let Some(fault) = fault.as_ref().filter(|_| fault != self.fault) {
            self.outbox.notice(fault);
        }
        self.fault = fault;
        if let Ok(project) = project {
            let changes = changes.with_writers(self.scheduler.programs_ran_until(Timestamp::now()));
            self.adopt(project, &changes);
        }
        if let Some((revision, _)) = self.restoring.take_if(|(_, load)| *load <= self.loader.finished()) {
            match self.storage.plan_restore(revision, &self.project, &self.tasks.scratch) {
                Ok(plan) if self.fault.is_none() => self.outbox.emit(Event::RestorePlanned(revision, Arc::new(plan))),
                Ok(_) => self.outbox.notice("cannot restore a revision while the target does not load"),
                Err(error) => self.outbox.notice(format!("cannot restore revision {}: {error}", revision.short())),
            }
        }
    }

    /// Goes over to the files and settings as they now are.
    fn adopt(&mut self, project: Arc<Project>, changes: &[(Change, Writer)]) {
        self.refresh();
        self.history.record(&self.board, &self.index, Timestamp::now());
        self.autorun.note_board(&self.board);
        let earlier = std::mem::replace(&mut self.project, project.clone());
        let is_first = earlier.identity.is_none();
        self.outbox.tell_of_project(&project, &earlier, self.policy);

        self.storage.enter_revision(&project, &earlier, &mut self.history, Timestamp::now());
        self.catch_up();
        self.follow_trust(is_first);
        self.scheduler.configure(&project.settings, project.is_on_subscription());

        let mut named: Vec<Change> = changes.iter().map(|(change, _)| change.clone()).collect();
        if !is_first {
            named.extend(Change::between_settings(&earlier.settings, &project.settings));
        }
        if !named.is_empty() && self.scheduler.is_idle() {
            self.index.mark_as_reused(project.read_at);
        }
        let mut planner = Planner::new(&project, self.policy, &mut self.names);
        self.board = CaseTable::new(planner.board());
        // What may be a run's own writing does not cut its batch short.
        let is_by_runs = |(change, writer): &(Change, Writer)| {
            *writer == Writer::AuthorOrRun && !change.is_seldom_written_by_programs()
        };
        if changes.is_empty() || !changes.iter().all(is_by_runs) || earlier.settings != project.settings {
            self.scheduler.replan(&mut self.index, |plan| planner.again(plan));
        }
        self.scheduler.note_files_changed(&self.board);
        self.refresh_tables();
        self.history.note_new_results();
        self.outbox.emit(Event::Planned { suite: project.suite.clone(), rows: self.board.rows() });

        self.autorun.note_changes(changes, &self.board, &self.index);
        if !named.is_empty() && !is_first {
            self.tell_of_save(named);
        }
        self.save_history();
        if is_first {
            self.outbox.emit(Event::History(self.history.all().into()));
        } else if project.revision != earlier.revision && self.scheduler.is_idle() {
            self.prune();
        }
        self.outbox.set_outdated_by(self.storage.changes_since_results(
            &project,
            &self.history,
            &self.board,
            &self.index,
        ));
    }

    /// Runs read some code where it lies, so a batch cannot go on once git has put other code there.
    fn follow_trust(&mut self, is_first: bool) {
        let project = self.project.clone();
        if is_first && project.settings.trusted {
            self.gate.trust_by_flag(project.sources());
        }
        for name in self.gate.follow_edits(project.sources()) {
            let runs_it = |arm: &Arm| project.sources_of(arm).iter().any(|source| source.name == name);
            let is_affected = |batch: &LiveBatch| {
                batch.orders().any(|(cell, order)| order.spec.starts_programs && runs_it(&cell.arm))
            };
            self.stop(is_affected, &StopReason::Outdated);
        }
    }

    fn tell_of_save(&mut self, changes: Vec<Change>) {
        let findings = &self.project.findings;
        let forecast = self.board.forecast(|cell| self.autorun.picks().has(cell));
        self.outbox.emit(Event::Saved(Save {
            changes,
            forecast,
            rerunning: self.autorun.has_due(&self.board, findings),
        }));
        if let Some(error) = self.autorun.holding(&self.board, findings) {
            let why = &error.diagnostic.message;
            self.outbox.notice(format!("reruns are held until you fix this or start them yourself: {why}"));
        }
    }

    /// Does all that can be done now.
    fn advance(&mut self) {
        if let Some(loss) = self.tasks.model.take_fatal() {
            self.give_up_after(&loss);
        }
        self.refresh();
        if !self.is_quitting {
            self.admit_batches();
            self.start_load();
            self.start_runs();
        }
        self.start_gradings();
        let finished = self.scheduler.take_finished(|batch| self.gradings.concerns(batch), &mut self.index);
        if !finished.is_empty() {
            // Without their orders the cells may show other runs, which a new grader has not seen.
            self.start_gradings();
        }
        if self.scheduler.is_idle() && self.gradings.is_idle() {
            self.history.record(&self.board, &self.index, Timestamp::now());
            self.save_history();
        }
        self.outbox.set_question(self.gate.question());
        if self.loader.finished() > 0 {
            self.outbox.set_status(self.status());
        }
        for batch in &finished {
            self.outbox.end_batch(batch.id, batch.result());
        }
        if finished.iter().any(|batch| batch.ended_runs > 0) && self.scheduler.is_idle() {
            self.prune();
        }
    }

    fn admit_batches(&mut self) {
        while let Some(request) = self.gate.pop_ready(self.loader.finished()) {
            self.admit(request);
        }
        // A rerun waits for no question, since git may change the files meanwhile. It stays owed instead.
        if self.gate.waiting().next().is_none() && self.fault.is_none() {
            let due = self.autorun.take_due(&self.board, &self.project.findings);
            if !due.is_empty() {
                self.admit(BatchRequest::new(
                    self.ids.next(),
                    self.autorun.picks().batch(Mode::Missing),
                    Requester::Save(due),
                ));
            }
        }
    }

    fn admit(&mut self, request: BatchRequest) {
        let batch = match self.order(&request) {
            Ok(batch) => batch,
            Err(reason) => return self.outbox.reply(request, reason.into()),
        };
        if matches!(request.requester, Requester::Preview(_)) {
            return self.outbox.reply(request, BatchResult { rows: batch.stored_rows(), ..batch.result() });
        }
        let proposal = Proposal::of(batch.table(), &self.project);
        let Some(request) = self.gate.pass(request, proposal, &self.tasks.budget) else { return };
        if matches!(request.requester, Requester::User) {
            self.autorun.note_batch(batch.orders().map(|(cell, _)| cell), &self.project.findings);
            if self.scheduler.is_idle() {
                self.index.mark_as_reused(batch.started);
            }
        }
        self.outbox.start_batch(request);
        self.scheduler.admit(batch, &mut self.index, Now::read());
        self.refresh();
    }

    fn order(&mut self, request: &BatchRequest) -> Result<LiveBatch, StopReason> {
        if let Some(fault) = &self.fault {
            return Err(StopReason::Unusable(fault.clone()));
        }
        if let Some(Err(error)) = &self.project.identity {
            return Err(StopReason::Setup(error.clone()));
        }
        let mut plans = Planner::new(&self.project, self.policy, &mut self.names)
            .batch(&request.batch)
            .map_err(StopReason::Unusable)?;
        if let Requester::Save(owed) = &request.requester {
            for case in &mut plans {
                case.cells.retain(|cell| owed.contains(&cell.id));
            }
        }
        let is_experiment = matches!(request.requester, Requester::Experiment(_) | Requester::Preview(_));
        let facts = Facts::new(&self.index, self.history.all(), self.settings.reuse);
        Ok(LiveBatch::new(request.id, is_experiment, plans, request.batch.mode, facts, |cell| {
            self.scheduler.order(cell)
        }))
    }

    fn start_runs(&mut self) {
        if self.tasks.budget.is_spent() {
            self.stop(LiveBatch::has_queued_runs, &StopReason::Budget);
            self.refresh();
        }
        self.scheduler.release_prompts(Now::read().instant);
        loop {
            let focus = self.autorun.picks().focus.as_ref();
            let start =
                self.scheduler.start_run(focus, &self.tasks.budget, memory::available, &mut self.index, Now::read());
            let Some(start) = start else { break };
            // The reader learns of the run before it hears from it.
            self.refresh();
            self.tasks.start_run(start);
        }
        self.tasks.model.set_runs_at_once(self.scheduler.concurrency());
    }

    fn start_gradings(&mut self) {
        self.refresh();
        let batches = self.scheduler.batches().iter().map(LiveBatch::table);
        let board = if self.is_quitting { None } else { Some(&self.board) };
        for grading in self.gradings.start(batches.chain(board), &mut self.index) {
            self.tasks.start_grading(grading);
        }
        self.refresh();
    }

    /// Works out the cells that have changed, and tells the reader of each row that did.
    fn refresh(&mut self) {
        for position in self.refresh_tables() {
            self.history.note_new_results();
            self.outbox.emit(Event::Row(position, self.board.cases()[position].row.clone()));
        }
    }

    fn refresh_tables(&mut self) -> Vec<usize> {
        let changed = self.index.take_changed();
        let facts = Facts::new(&self.index, self.history.all(), self.settings.reuse);
        self.scheduler.refresh(facts, &changed);
        self.board.mark(&changed);
        self.board.refresh(facts, |cell| self.scheduler.order(cell))
    }

    fn catch_up(&mut self) {
        let read = self.storage.catch_up(&mut self.index, &mut self.history, |run| self.scheduler.is_active(run));
        self.outbox.report_failure("cannot read the store's journal", read);
    }

    fn save_history(&mut self) {
        if self.history.has_unsaved() {
            let saved = self.storage.save_history(&mut self.history, &self.project);
            self.outbox
                .report_failure(&format!("cannot keep this revision in {}", self.storage.dir().display()), saved);
            self.outbox.emit(Event::History(self.history.all().into()));
        }
    }

    fn prune(&mut self) {
        match self.storage.prune(&self.board, &self.project, &mut self.index, &mut self.history) {
            Ok(false) => {}
            Ok(true) => self.outbox.emit(Event::History(self.history.all().into())),
            Err(error) => self.outbox.notice(format!("cannot prune the store: {error}")),
        }
    }

    fn status(&self) -> Status {
        let budget = &self.tasks.budget;
        let model_asked = self.board.cells().next().map(|(plan, _)| &plan.spec.key.model);
        Status {
            spent: budget.spent(),
            budget_usd: budget.limit_usd(),
            allowance: budget.allowance(),
            forecast: self.board.forecast(|cell| self.autorun.picks().has(cell)),
            progress: self.scheduler.progress(Now::read()),
            watching: self.autorun.watching().clone(),
            is_loading: !self.loader.is_idle(),
            revision: self.project.revision,
            commits: self.project.commits(),
            arm_faults: self.project.arm_faults(),
            grants: self.project.settings.grants.clone(),
            trusted: self.gate.trusts_all(),
            model: model_asked.and_then(|name| self.index.model_behind(name)).cloned(),
        }
    }
}
