//! Reads the files again, plans anew, and decides what a save cancels and reruns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::Conductor;
use super::gate::Request;
use crate::engine::Audience;
use crate::engine::cells::CellId;
use crate::engine::command::Mode;
use crate::engine::consent::Subject;
use crate::engine::event::{Event, Save, Watching};
use crate::engine::history::History;
use crate::engine::plan::{Planner, Setup};
use crate::engine::project::{Project, Sources};
use crate::model::diagnostic::Diagnostic;
use crate::model::digest::Digest;
use crate::model::identity::Identity;
use crate::model::identity::SetupError;
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::workspace::RestorePlan;
use crate::{check, suite};

/// What a reload found.
#[derive(Default)]
pub(super) struct Reloaded {
    changes: Vec<String>,
    /// Cells whose runs the change outdated.
    outdated: HashSet<CellId>,
    /// Cells that were full, and that a new grader or a higher number of runs may have left lacking.
    were_full: HashSet<CellId>,
}

impl Conductor {
    pub(super) fn open(&mut self) {
        self.history = History::load(&self.crew.archive.store);
        let suite = self.suite.borrow().clone();
        self.adopt(suite);
        self.emit(Event::History(self.history.revisions()));
        if self.given.trusted {
            self.subjects.iter().for_each(|subject| self.consent.trust_for_now(subject.clone()));
            self.trusted = true;
        }
        if let Some(ended) = self.ledger.last_run_ended {
            self.pace.answered(Timestamp::now().duration_since(ended).unsigned_abs(), Instant::now());
        }
        if let Some(fault) = self.fault.clone().filter(|_| self.audience == Audience::Explorer) {
            self.notice(fault);
        }
    }

    pub(super) fn saved(&mut self) {
        let (fault, began) = (self.fault.clone(), Timestamp::now());
        let reloaded = self.reload();
        if let Some(fault) = self.fault.clone().filter(|now| Some(now) != fault.as_ref()) {
            self.notice(fault);
        }
        if reloaded.changes.is_empty() {
            return;
        }
        if self.batch.is_none() {
            self.epoch = began;
            self.touch_all();
            self.refresh();
        }
        let forecast = self.forecast(&self.picked_cells(None, self.picks.purpose), Mode::Missing);
        if self.watching == Watching::Armed && self.echo.hears(&reloaded.changes, self.batch.is_some(), Instant::now())
        {
            self.watching = Watching::Paused(format!("{} keeps changing", reloaded.changes.join(" and ")));
        }
        let cells = self.rerun(&reloaded);
        self.emit(Event::Saved(Save { changes: reloaded.changes, forecast, rerunning: !cells.is_empty() }));
        if !cells.is_empty() {
            self.submit(Request::after_save(cells));
        }
    }

    /// The cells that this save may spend on and that lack something.
    fn rerun(&mut self, reloaded: &Reloaded) -> Vec<CellId> {
        if self.watching != Watching::Armed {
            return Vec::new();
        }
        let mut cells = self.picked_cells(None, self.picks.purpose);
        for cell in cells.iter().filter(|cell| reloaded.outdated.contains(cell)) {
            self.retry(cell);
        }
        self.refresh();
        cells.retain(|cell| {
            let lacks = self.need(cell).is_some_and(|need| need.missing + need.judgements > 0);
            lacks && (reloaded.outdated.contains(cell) || reloaded.were_full.contains(cell))
        });
        let stands =
            |error: &Diagnostic| error.is_error() && !self.overridden.contains(&(error.code, error.place.file.clone()));
        let mut reason = None;
        for finding in self.findings.iter().filter(|finding| stands(&finding.diagnostic)) {
            let held = cells.extract_if(.., |cell| finding.case.as_ref().is_none_or(|case| *case == cell.case)).count();
            reason = reason.or((held > 0).then_some(&finding.diagnostic.message));
        }
        if let Some(reason) = reason {
            self.notice(format!("reruns are held until you fix this or start them yourself: {reason}"));
        }
        cells
    }

    pub(super) fn configure(&mut self, settings: Settings) {
        let earlier = std::mem::replace(&mut self.given, settings);
        self.reload();
        // An arm that cannot be staged must not leave the rest unusable.
        if let Some(fault) = self.fault.clone() {
            self.notice(fault);
            self.emit(Event::Reverted(Box::new(earlier.clone())));
            self.given = earlier;
            self.reload();
        }
    }

    pub(super) fn plan_restore(&mut self, revision: Digest) {
        self.saved();
        let planned = match &self.fault {
            Some(fault) => Err(fault.clone()),
            None => {
                let plan =
                    self.history.plan_restore(revision, &self.project, &self.crew.archive.store, &self.crew.scratch);
                plan.map_err(|error| error.to_string())
            }
        };
        match planned {
            Ok(plan) => self.emit(Event::RestorePlanned(revision, Arc::new(plan))),
            Err(why) => self.notice(format!("cannot restore revision {}: {why}", revision.short())),
        }
    }

    pub(super) fn restore(&mut self, plan: &RestorePlan) {
        if let Err(why) = plan.apply() {
            self.notice(format!("nothing was restored: {why}"));
        }
        self.saved();
    }

    pub(super) fn reload(&mut self) -> Reloaded {
        match suite::load(&self.given.selection) {
            Ok(suite) => self.adopt(Arc::new(suite)),
            Err(error) => {
                self.fault = Some(error.to_string());
                Reloaded::default()
            }
        }
    }

    fn adopt(&mut self, suite: Arc<Suite>) -> Reloaded {
        let agent = self.crew.agent.clone();
        let identifying = self.runtime.spawn(async move { agent.identify().await });
        self.apply_settings(&suite);
        self.suite.send_replace(suite.clone());
        let mut sources = Sources { scanner: &mut self.scanner, store: &self.crew.archive.store, ours: &self.ours };
        let captured = Project::capture(suite.clone(), &self.settings, &mut sources, &self.project);
        self.lint(&suite);
        self.fault = captured.as_ref().err().cloned();

        let mut reloaded = Reloaded::default();
        if let Ok(project) = captured {
            reloaded.changes = project.changes_since(&self.project);
            let returned = project.revision != self.project.revision && self.history.knows(project.revision);
            if returned || project.comparisons.len() > self.project.comparisons.len() {
                self.ledger.recall();
            }
            // The outgoing revision's results, before they are out of reach.
            self.tally();
            self.project = project;
            self.history.enter(&self.project, &self.crew.archive.store);
            self.follow_git();
        }
        match self.ledger.catch_up(|run| self.flights.contains_key(&run)) {
            Ok(false) => {}
            Ok(true) => self.history.resync(&self.crew.archive.store),
            Err(error) => self.notice(format!("cannot read the store's journal: {error}")),
        }
        let identity = self
            .runtime
            .block_on(identifying)
            .unwrap_or_else(|error| Err(SetupError::new(error.to_string(), "try again")));
        if self.identity.as_ref() != Some(&identity) {
            self.emit(Event::Identified(identity.clone()));
            self.identity = Some(identity);
        }
        if self.fault.is_none() {
            self.replan(&mut reloaded);
        }
        reloaded
    }

    fn apply_settings(&mut self, suite: &Suite) {
        let earlier = std::mem::replace(&mut self.settings, self.given.clone());
        if self.audience != Audience::Script {
            self.settings.grants = self.consent.grants(&suite.root, &self.given.grants);
        }
        self.settings.judge().clone_into(&mut self.crew.judge);
        if earlier.concurrency() != self.settings.concurrency() {
            self.crew.model_client = Arc::new(self.crew.model_client.resized(&self.settings));
        }
    }

    fn lint(&mut self, suite: &Suite) {
        let findings = check::check(suite, &check::Context::new(&self.settings, self.crew.archive.matcher.clone()));
        if *findings != *self.findings {
            self.findings = findings.into();
            self.emit(Event::Findings(self.findings.clone()));
        }
    }

    /// A checkout is not an edit: it can bring another person's code and a suite's worth of reruns.
    fn follow_git(&mut self) {
        let earlier = std::mem::replace(&mut self.subjects, Subject::all_in(&self.project, &self.given.selection));
        let moved = |now: &Subject| earlier.iter().any(|then| then.name == now.name && then.head != now.head);
        if self.subjects.iter().any(moved) && self.watching == Watching::Armed {
            self.watching = Watching::Paused("git HEAD moved".to_owned());
        }
        // Keeps up with the user's own edits, so that committing them later raises no question.
        self.trusted = self.consent.doubt(&self.subjects).is_none();
    }

    fn replan(&mut self, reloaded: &mut Reloaded) {
        self.refresh();
        let mut earlier: HashMap<CellId, (Arc<Setup>, bool)> = HashMap::new();
        for (plan, sheet) in self.plans.iter().zip(&self.sheets) {
            for (trial, need) in plan.trials.iter().zip(&sheet.needs) {
                earlier.insert(CellId::of(&trial.setup), (trial.setup.clone(), need.missing == 0));
            }
        }
        // Without a CLI no key matches, and the last results show as stale.
        let identity: Identity = self.identity.clone().and_then(Result::ok).unwrap_or_default();
        let mut planner = Planner::new(&self.project, &self.settings, &identity, &mut self.names);
        self.plans = self.project.entries.iter().map(|entry| planner.plan(entry)).collect();
        self.positions =
            self.plans.iter().enumerate().map(|(position, plan)| (plan.entry.id.clone(), position)).collect();

        for trial in self.plans.iter().flat_map(|plan| &plan.trials) {
            let cell = CellId::of(&trial.setup);
            match earlier.get(&cell) {
                Some((setup, full)) if trial.continues(setup, &self.ledger.case(&cell.case).touched) => {
                    reloaded.were_full.extend((*full && setup.key.base == trial.setup.key.base).then_some(cell));
                }
                _ => drop(reloaded.outdated.insert(cell)),
            }
        }
        self.drop_outdated_work();

        let survey = self.survey();
        self.sheets = self.plans.iter().map(|plan| survey.sheet(plan)).collect();
        self.untallied = true;
        let rows = self.sheets.iter().map(|sheet| sheet.row.clone()).collect();
        self.emit(Event::Planned { suite: self.project.suite.clone(), rows });
    }

    fn drop_outdated_work(&mut self) {
        let holds = |setup: &Setup| {
            let touched = &self.ledger.case(&setup.case.id).touched;
            self.trial(&CellId::of(setup)).is_some_and(|trial| trial.continues(setup, touched))
        };
        // A case that does not load is most likely half saved, and its runs have been paid for.
        let is_broken =
            |setup: &Setup| self.positions.get(&setup.case.id).is_some_and(|&at| self.plans[at].entry.case.is_none());
        let orders: HashSet<CellId> =
            self.orders.iter().filter(|(_, order)| !holds(&order.setup)).map(|(cell, _)| cell.clone()).collect();
        let flights: HashSet<_> = self
            .flights
            .iter()
            .filter(|(_, each)| !holds(&each.setup) && !is_broken(&each.setup))
            .map(|(id, _)| *id)
            .collect();
        self.orders.retain(|cell, _| !orders.contains(cell));
        self.abandon(|id, _| flights.contains(&id));
    }
}
