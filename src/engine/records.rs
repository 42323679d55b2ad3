//! The known runs, the board that shows them and the history, kept in step with each other and with the store. The
//! reader is told of each change.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;

use super::command::Picks;
use super::event::Event;
use super::history::RevisionHistory;
use super::outbox::Outbox;
use super::plan::CasePlan;
use super::project::Project;
use super::results::{CaseTable, KnownResults, RunIndex, RunOrigin};
use super::scheduler::Scheduler;
use super::stop_reason::StopReason;
use super::storage::Storage;
use crate::model::digest::Digest;
use crate::model::run::Record;
use crate::model::verdict::{Outcome, Verdict};
use crate::store::Store;
use crate::workspace::Scratch;

pub struct Records {
    index: RunIndex,
    board: CaseTable,
    history: RevisionHistory,
    storage: Storage,
    /// Whether the runs of other processes count.
    reuse: bool,
}

impl Records {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            index: RunIndex::new(Timestamp::now()),
            board: CaseTable::default(),
            history: RevisionHistory::default(),
            storage: Storage::new(store),
            reuse: false,
        }
    }

    pub fn board(&self) -> &CaseTable {
        &self.board
    }

    pub fn index(&self) -> &RunIndex {
        &self.index
    }

    /// What is changed in it reaches the board with the next `refresh`.
    pub fn index_mut(&mut self) -> &mut RunIndex {
        &mut self.index
    }

    pub fn known(&self) -> KnownResults<'_> {
        KnownResults::new(&self.index, self.history.all(), self.reuse)
    }

    /// The model that last answered in the board's first cell.
    pub fn model(&self) -> Option<&String> {
        let (plan, _) = self.board.cells().next()?;
        self.index.model_behind(&plan.spec.key.model)
    }

    pub fn read_store(&mut self, outbox: &Outbox) {
        self.history = self.storage.read_history();
        let read = self.storage.catch_up(&mut self.index, &mut self.history, |_| false);
        outbox.report_failure("cannot read the store's journal", read);
    }

    /// Adds a run of this process. Returns why every batch has to stop, if the run could not be stored.
    pub fn add_run(&mut self, record: Arc<Record>, stored: io::Result<()>) -> Result<(), StopReason> {
        self.history.charge(record.revision, record.usage.usd);
        let is_reusable = record.ending.loss().is_none() && stored.is_ok();
        self.index.add_fresh(record, if is_reusable { RunOrigin::ThisSession } else { RunOrigin::Unsaved });
        let dir = self.storage.dir().display();
        stored.map_err(|error| StopReason::StoreFailed(format!("cannot keep a run in {dir}: {error}")))
    }

    /// A run that is not shown has still cost something, and may have reached skills.
    pub fn note_withdrawn_run(&mut self, record: &Record) {
        self.history.charge(record.revision, record.usage.usd);
        self.index.note_reached_skills(record);
    }

    pub fn add_verdict(&mut self, record: &Record, check: Digest, verdict: Arc<Verdict>, outbox: &Outbox) {
        self.history.charge(record.revision, verdict.usage.usd);
        let has_votes = self.index.verdict(record.id, check).is_some_and(|earlier| !earlier.verdict.votes.is_empty());
        if has_votes && verdict.outcome == Outcome::Ungraded {
            outbox.notice(format!("the earlier votes stand: {}", verdict.reason));
        }
        self.index.add_verdict(record.id, check, verdict);
    }

    pub fn pick(&mut self, picks: &Picks) {
        self.board.count_only(picks);
    }

    /// Works out the cells that have changed, in the batches and on the board.
    pub fn refresh(&mut self, scheduler: &mut Scheduler, outbox: &Outbox) {
        for position in self.refresh_tables(scheduler) {
            self.history.note_new_results();
            outbox.emit(Event::Row(position, self.board.cases()[position].row.clone()));
        }
    }

    fn refresh_tables(&mut self, scheduler: &mut Scheduler) -> Vec<usize> {
        let changed = self.index.take_changed();
        let known = KnownResults::new(&self.index, self.history.all(), self.reuse);
        scheduler.refresh(known, &changed);
        self.board.mark(&changed);
        self.board.refresh(known, |cell| scheduler.order(cell))
    }

    /// Leaves the board's results with the earlier revision, makes the project's the current one, and reads what other
    /// processes have stored.
    pub fn enter_revision(&mut self, project: &Project, earlier: &Project, scheduler: &Scheduler, outbox: &Outbox) {
        self.history.record(&self.board, &self.index, Timestamp::now());
        self.reuse = project.settings.reuse;
        self.storage.enter_revision(project, earlier, &mut self.history, Timestamp::now());
        let read = self.storage.catch_up(&mut self.index, &mut self.history, |run| scheduler.runs().contains(run));
        outbox.report_failure("cannot read the store's journal", read);
    }

    /// Replaces the board.
    pub fn show(
        &mut self,
        plans: Vec<CasePlan>,
        project: &Project,
        picks: &Picks,
        scheduler: &mut Scheduler,
        outbox: &Outbox,
    ) {
        self.board = CaseTable::new(plans);
        self.board.count_only(picks);
        scheduler.note_files_changed(&self.board);
        self.refresh_tables(scheduler);
        self.history.note_new_results();
        outbox.emit(Event::Planned { suite: project.suite.clone(), rows: self.board.rows() });
    }

    /// Tells what has changed since the user last had results.
    pub fn tell_what_outdated(&self, project: &Project, outbox: &mut Outbox) {
        outbox.set_outdated_by(self.storage.changes_since_results(project, &self.history, &self.board, &self.index));
    }

    pub fn name_revision(&mut self, id: Digest, name: &str, project: &Project, outbox: &Outbox) {
        self.history.rename(id, name);
        self.save_history(project, outbox);
    }

    /// Merges the board's results into the current revision, and stores that.
    pub fn save_results(&mut self, project: &Project, outbox: &Outbox) {
        self.history.record(&self.board, &self.index, Timestamp::now());
        self.save_history(project, outbox);
    }

    pub fn save_history(&mut self, project: &Project, outbox: &Outbox) {
        if self.history.has_unsaved() {
            let saved = self.storage.save_history(&mut self.history, project);
            outbox.report_failure(&format!("cannot keep this revision in {}", self.storage.dir().display()), saved);
            self.tell_of_history(outbox);
        }
    }

    pub fn tell_of_history(&self, outbox: &Outbox) {
        outbox.emit(Event::History(self.history.all().into()));
    }

    /// Tells what restoring a revision would change, or why it cannot be restored.
    pub fn tell_of_restore(&self, revision: Digest, project: &Project, scratch: &Scratch, outbox: &Outbox) {
        match self.storage.plan_restore(revision, project, scratch) {
            Ok(plan) => outbox.emit(Event::RestorePlanned(revision, Arc::new(plan))),
            Err(error) => outbox.notice(format!("cannot restore revision {}: {error}", revision.short())),
        }
    }

    pub fn prune(&mut self, project: &Project, outbox: &Outbox) {
        match self.storage.prune(&self.board, project, &mut self.index, &mut self.history) {
            Ok(false) => {}
            Ok(true) => self.tell_of_history(outbox),
            Err(error) => outbox.notice(format!("cannot prune the store: {error}")),
        }
    }
}
