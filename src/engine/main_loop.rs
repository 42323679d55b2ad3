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
use super::event::{Save, Status};
use super::gate::{BatchRequest, Gate, Proposal, Requester};
use super::message::EngineMessage;
use super::outbox::Outbox;
use super::plan::Planner;
use super::policy::Policy;
use super::project::{Load, LoadRequest, Loader, Project, Writer, may_all_be_by_runs};
use super::records::Records;
use super::scheduler::{Gradings, LiveBatch, Now, Scheduler};
use super::stop_reason::StopReason;
use super::tasks::{FreshRun, TaskReport, Tasks};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::run::RunId;
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::model::trigger::SkillNames;
use crate::os::{memory, parallel};

/// How often to look again while runs wait for something that sends no message, such as a core or memory.
const POLL: Duration = Duration::from_millis(50);

pub struct Engine {
    policy: Policy,
    /// As the user gave them.
    settings: Settings,
    loader: Loader,
    /// The last that could be loaded.
    project: Arc<Project>,
    names: SkillNames,
    records: Records,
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
        let cores = parallel::cores();
        Self {
            policy,
            settings,
            loader,
            project: Arc::new(Project::unread(suite)),
            names: SkillNames::default(),
            records: Records::new(tasks.archive.store.clone()),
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

    pub fn run(mut self, inbox: &Receiver<EngineMessage>) {
        // The store is read while the loader reads the files.
        self.start_load();
        self.records.read_store(&self.outbox);
        loop {
            self.advance();
            if self.is_quitting && self.scheduler.is_idle() && self.gradings.is_idle() {
                break;
            }
            let first = if self.scheduler.is_idle() { inbox.recv().ok() } else { inbox.recv_timeout(POLL).ok() };
            // Those that come meanwhile wait for the next round, so that no stream of them keeps it from ending.
            let messages: Vec<EngineMessage> = first.into_iter().chain(inbox.try_iter()).collect();
            for message in messages {
                match message {
                    EngineMessage::Task(report) => self.handle_report(report),
                    _ if self.is_quitting => {}
                    EngineMessage::Command(command) => self.handle_command(command),
                    EngineMessage::Request(request) => self.queue(request),
                    EngineMessage::Loaded(load) => self.handle_load(load),
                    EngineMessage::Spent => {}
                }
            }
        }
        self.loader.shut_down();
        self.tasks.shut_down();
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Reload => {
                self.loader.request();
            }
            Command::Pick(picks) => {
                self.records.pick(&picks);
                self.autorun.pick(picks);
            }
            Command::Run(batch) => self.queue(BatchRequest::new(self.ids.next(), batch, Requester::User)),
            Command::AskJudgeAgain { case, run, grader } => self.ask_judge_again(&case, run, &grader),
            Command::Answer(yes) => self.answer(yes),
            Command::Stop => self.stop_all(&StopReason::Stopped),
            Command::StopBatch(id) => {
                self.refuse_waiting(|request| request.id == id, &StopReason::Stopped);
                self.stop(|batch| batch.id() == id, &StopReason::Stopped);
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
            Command::NameRevision(id, name) => self.records.name_revision(id, &name, &self.project, &self.outbox),
            Command::Notify(text) => self.outbox.notice(text),
            Command::Quit => {
                self.stop_all(&StopReason::Stopped);
                self.is_quitting = true;
            }
        }
    }

    fn queue(&mut self, request: BatchRequest) {
        let needs_load = self.loader.request_for_batch(request.batch.needs_more_arms(&self.settings));
        self.gate.push(request, needs_load);
    }

    fn ask_judge_again(&mut self, case: &CaseId, run: RunId, grader: &str) {
        let case = self.records.board().case(case);
        match case.and_then(|case| self.gradings.ask_again(case, run, grader, self.records.index())) {
            Some(grading) => self.tasks.start_grading(grading),
            None => self.outbox.notice("the judge was not asked again, since this run is still being graded"),
        }
    }

    fn answer(&mut self, yes: bool) {
        let outcome = self.gate.answer(yes, &self.project.suite.root, &self.tasks.budget, self.loader.next());
        self.outbox.set_question(None);
        if let Some(error) = outcome.not_remembered {
            self.outbox.notice(format!("cannot remember this answer: {error}"));
        }
        if outcome.changed_grants {
            self.loader.request();
        }
        if let Some((request, reason)) = outcome.refused {
            self.outbox.reply(request, reason.into());
        }
    }

    fn handle_report(&mut self, report: TaskReport) {
        match report {
            TaskReport::Reached(run, stage) => self.scheduler.note_stage(run, stage, Now::read().instant),
            TaskReport::Refused(run) => {
                self.scheduler.note_refusal(run, &self.gradings, self.records.index_mut());
            }
            TaskReport::Ended(run, stored) => self.end_run(run, stored),
            TaskReport::Verdict(record, check, verdict) => {
                self.records.add_verdict(&record, check, verdict, &self.outbox);
                self.gradings.note_verdict(record.id, self.records.index_mut());
            }
            TaskReport::Graded(record, outcome) => {
                self.gradings.end(&record, self.records.index_mut());
                if let Err(error) = outcome {
                    let case = &record.case;
                    self.outbox.notice(format!("a stored run of {case} cannot be read, and is set aside: {error}"));
                    self.records.index_mut().discard(record.id);
                }
            }
        }
    }

    fn end_run(&mut self, run: FreshRun, stored: io::Result<()>) {
        let record = run.record.clone();
        if !self.scheduler.end_run(&record, self.records.index_mut(), Now::read()) {
            return self.records.note_withdrawn_run(&record);
        }
        self.gradings.add_fresh(run);
        if let Some(reason) = record.ending.loss().and_then(StopReason::after) {
            self.give_up(&reason);
        }
        if let Err(reason) = self.records.add_run(record, stored) {
            self.give_up(&reason);
        }
    }

    /// Ends every batch, for a reason that each further run would meet too.
    fn give_up(&mut self, reason: &StopReason) {
        if *reason == StopReason::Budget {
            // Reruns stay on, since the next one asks whether to raise the budget.
            return self.stop(|batch| batch.expected().has_work(), reason);
        }
        self.autorun.pause(reason.to_string());
        self.stop_all(reason);
    }

    fn stop_all(&mut self, reason: &StopReason) {
        self.autorun.stop(self.loader.wanted());
        self.refuse_waiting(|_| true, reason);
        self.scheduler.stop(|_| true, reason, self.records.index_mut());
        self.gradings.cancel_unwanted(self.scheduler.batches());
    }

    fn stop(&mut self, which: impl Fn(&LiveBatch) -> bool, reason: &StopReason) {
        if self.scheduler.stop(which, reason, self.records.index_mut()) {
            self.gradings.cancel_unwanted(self.scheduler.batches());
        }
    }

    fn refuse_waiting(&mut self, which: impl Fn(&BatchRequest) -> bool, reason: &StopReason) {
        for request in self.gate.withdraw(which) {
            self.outbox.reply(request, reason.clone().into());
        }
    }

    fn handle_load(&mut self, load: Load) {
        if let Err(fault) = &load.project
            && self.loader.fault() != Some(fault)
        {
            self.outbox.notice(fault);
        }
        self.loader.note_finished(&load);
        if let Ok(project) = load.project {
            let programs_ran_until = self.scheduler.runs().programs_ran_until(Timestamp::now());
            self.adopt(project, &load.changes.with_writers(programs_ran_until));
        }
        if let Some((revision, _)) = self.restoring.take_if(|(_, load)| *load <= self.loader.finished()) {
            match self.loader.fault() {
                None => self.records.tell_of_restore(revision, &self.project, &self.tasks.scratch, &self.outbox),
                Some(_) => self.outbox.notice("cannot restore a revision while the target does not load"),
            }
        }
    }

    /// Goes over to the files and settings as they now are.
    fn adopt(&mut self, project: Arc<Project>, changes: &[(Change, Writer)]) {
        self.refresh();
        self.autorun.note_board(self.records.board());
        let earlier = std::mem::replace(&mut self.project, project.clone());
        self.outbox.tell_of_project(&project, &earlier, self.policy);
        self.records.enter_revision(&project, &earlier, &self.scheduler, &self.outbox);
        self.gate.note_project(&project, earlier.is_unread());
        self.stop_untrusted_batches();
        self.scheduler.configure(&project.settings, project.is_on_subscription());

        let saved = project.changes_since(&earlier, changes);
        if !saved.is_empty() && self.scheduler.is_idle() {
            self.records.index_mut().mark_as_reused(project.read_at);
        }
        let mut planner = Planner::new(&project, self.policy, &mut self.names);
        // What may be a run's own writing does not cut its batch short.
        if !may_all_be_by_runs(changes) || earlier.settings != project.settings {
            self.scheduler.replan(self.records.index_mut(), |plan| planner.again(plan));
        }
        self.records.show(planner.board(), &project, self.autorun.picks(), &mut self.scheduler, &self.outbox);

        let board = self.records.board();
        let findings = &project.findings;
        self.autorun.note_findings(findings);
        self.autorun.note_changes(self.loader.finished(), changes, board, self.records.index());
        if !saved.is_empty() {
            let rerunning = self.autorun.has_due(board, findings);
            let save = Save { changes: saved, forecast: board.workload().forecast, rerunning };
            self.outbox.tell_of_save(save, self.autorun.holding(board, findings));
        }
        self.records.save_history(&project, &self.outbox);
        if earlier.is_unread() {
            self.records.tell_of_history(&self.outbox);
        } else if project.revision != earlier.revision && self.scheduler.is_idle() {
            self.records.prune(&project, &self.outbox);
        }
        self.records.tell_what_outdated(&project, &mut self.outbox);
    }

    /// Runs read some code where it lies, so a batch cannot go on once git has put other code there.
    fn stop_untrusted_batches(&mut self) {
        let is_untrusted = |arm: &Arm| !self.gate.trusts(&self.project.sources_of(arm));
        let affected = self.scheduler.batches().iter().filter(|batch| batch.starts_programs_in(is_untrusted));
        let affected: Vec<_> = affected.map(LiveBatch::id).collect();
        self.stop(|batch| affected.contains(&batch.id()), &StopReason::Outdated);
    }

    /// Does all that can be done now.
    fn advance(&mut self) {
        if let Some(reason) = self.tasks.model.take_stop_reason() {
            self.give_up(&reason);
        }
        self.refresh();
        if !self.is_quitting {
            self.admit_batches();
            self.start_load();
            self.start_runs();
            self.tasks.expect_judges(self.settings.judge(), self.scheduler.runs().votes_to_expect());
        }
        self.start_gradings();
        let finished = self.scheduler.take_finished(&self.gradings, self.records.index_mut());
        if !finished.is_empty() {
            // Without their orders the cells may show other runs, which a new grader has not seen.
            self.start_gradings();
        }
        if self.scheduler.is_idle() && self.gradings.is_idle() {
            self.records.save_results(&self.project, &self.outbox);
        }
        self.outbox.set_question(self.gate.question());
        if self.loader.finished() > 0 {
            self.outbox.set_status(self.status());
        }
        for batch in &finished {
            self.outbox.end_batch(batch.id(), batch.result());
        }
        if finished.iter().any(|batch| batch.ended_runs() > 0) && self.scheduler.is_idle() {
            self.records.prune(&self.project, &self.outbox);
        }
    }

    fn admit_batches(&mut self) {
        while let Some(request) = self.gate.pop_ready(self.loader.finished()) {
            self.admit(request);
        }
        // A rerun waits for no question, since git may change the files meanwhile. It stays owed instead.
        if self.gate.is_empty() && self.loader.fault().is_none() {
            let due = self.autorun.take_due(self.records.board(), &self.project.findings);
            if !due.is_empty() {
                let batch = self.autorun.picks().batch(Mode::Missing);
                self.admit(BatchRequest::new(self.ids.next(), batch, Requester::Save(due)));
            }
        }
    }

    fn admit(&mut self, request: BatchRequest) {
        let mut batch = match self.order(&request) {
            Ok(batch) => batch,
            Err(reason) => return self.outbox.reply(request, reason.into()),
        };
        if matches!(request.requester, Requester::Preview(_)) {
            return self.outbox.reply(request, batch.preview());
        }
        let proposal = Proposal::of(batch.table(), &self.project);
        let Some(request) = self.gate.pass(request, &proposal, &self.tasks.budget) else { return };
        if !self.gate.trusts(&proposal.sources) {
            batch.forbid_runs();
        }
        if matches!(request.requester, Requester::User) {
            self.tasks.budget.accept_overage_if_told();
            self.autorun.note_batch(batch.orders().map(|(cell, _)| cell), &self.project.findings);
            if self.scheduler.is_idle() {
                self.records.index_mut().mark_as_reused(batch.started());
            }
        }
        self.outbox.start_batch(request);
        self.scheduler.admit(batch, self.records.index_mut(), Now::read());
        self.refresh();
    }

    fn order(&mut self, request: &BatchRequest) -> Result<LiveBatch, StopReason> {
        if let Some(fault) = self.loader.fault() {
            return Err(StopReason::Unusable(fault.clone()));
        }
        let plans = request.plan(&mut Planner::new(&self.project, self.policy, &mut self.names))?;
        let is_experiment = request.requester.is_experiment();
        let mode = request.batch.mode;
        Ok(LiveBatch::new(request.id, is_experiment, plans, mode, self.records.known(), |cell| {
            self.scheduler.order(cell)
        }))
    }

    fn start_load(&mut self) {
        self.loader.start_if_wanted(|| {
            let more_arms: BTreeSet<&Arm> =
                self.gate.named_arms().chain(self.scheduler.arms_of_experiments()).collect();
            let grants = self.gate.grants(&self.project.suite.root, &self.settings.grants);
            LoadRequest {
                settings: Settings { grants, ..self.settings.clone() },
                more_arms: more_arms.into_iter().cloned().collect(),
            }
        });
    }

    fn start_runs(&mut self) {
        if self.tasks.budget.is_spent() {
            self.stop(LiveBatch::has_queued_runs, &StopReason::Budget);
            self.refresh();
        }
        while let Some(start) = self.scheduler.start_run(
            self.autorun.picks().focus.as_ref(),
            &self.tasks.budget,
            &self.gradings,
            memory::available,
            self.records.index_mut(),
            Now::read(),
        ) {
            // The reader learns of the run before it hears from it.
            self.refresh();
            self.tasks.start_run(start, self.project.clone());
        }
        self.tasks.model.limit_calls(self.scheduler.runs().call_limit());
    }

    fn start_gradings(&mut self) {
        self.refresh();
        let mut tables: Vec<_> = self.scheduler.batches().iter().map(LiveBatch::table).collect();
        if !self.is_quitting {
            tables.push(self.records.board());
        }
        for grading in self.gradings.start(&tables, self.records.index()) {
            self.tasks.start_grading(grading);
        }
        self.gradings.release_ungraded(self.records.index_mut());
        self.refresh();
    }

    fn refresh(&mut self) {
        self.records.refresh(&mut self.scheduler, &self.outbox);
    }

    fn status(&self) -> Status {
        let budget = &self.tasks.budget;
        Status {
            spent: budget.spent(),
            budget_usd: budget.limit_usd(),
            allowance: budget.allowance(),
            forecast: self.records.board().workload().forecast,
            progress: self.scheduler.progress(Now::read()),
            watching: self.autorun.watching().clone(),
            is_loading: !self.loader.is_idle(),
            revision: self.project.revision,
            commits: self.project.commits(),
            arm_faults: self.project.arm_faults(),
            grants: self.project.settings.grants.clone(),
            trusted: self.gate.trusts_all(),
            model: self.records.model().cloned(),
        }
    }
}
