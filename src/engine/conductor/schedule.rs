//! Starts the runs and gradings that ordered cells lack, and takes them back in.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Conductor;
use crate::agent::ModelClient;
use crate::engine::Audience;
use crate::engine::cells::{Need, Order};
use crate::engine::event::{Event, Halt, Watching};
use crate::engine::flight::{Flight, Landing, Launch};
use crate::engine::grading::Grading;
use crate::engine::ledger::Tenure;
use crate::engine::pace::Stage;
use crate::grade;
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::run::{Loss, Purpose, Record, RunId};
use crate::os::memory;

/// Held for each run in flight until some run has shown what one costs.
const UNKNOWN_COST_USD: f64 = 1.0;

/// Each grading of a stored run holds its transcript in memory.
const MAX_REGRADINGS: usize = 8;

impl Conductor {
    /// Does all that can be done now.
    pub(super) fn advance(&mut self) {
        if let Some(loss) = self.crew.model_client.take_fatal() {
            self.give_up(&loss);
        }
        self.refresh();
        self.start_gradings();
        while self.start_run() {}
        let idle = self.flights.is_empty() && self.gradings.is_empty();
        if idle && self.next_order().is_some() && self.budget.is_spent() {
            self.halt(Halt::Budget);
        }
        if idle && self.next_order().is_none() && self.request.is_none() {
            self.settle();
        } else {
            self.publish_status();
        }
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = &Need> {
        self.sheets.iter().flat_map(|sheet| &sheet.needs)
    }

    /// The focused case first; then the longest runs, so that none is left to run alone at the end.
    fn next_order(&self) -> Option<(&Order, &Need)> {
        let waiting =
            self.needs().filter(|need| need.missing > 0).filter_map(|need| Some((need.order.as_ref()?, need)));
        let urgency = |(order, need): &(&Order, &Need)| {
            let focused = self.picks.focus.as_ref() == Some(&order.setup.case.id);
            let seconds = need.estimate.map_or(f64::INFINITY, |estimate| estimate.seconds);
            (focused, seconds, order.setup.arm != Arm::Without)
        };
        waiting.reduce(|best, next| if urgency(&next) > urgency(&best) { next } else { best })
    }

    fn start_run(&mut self) -> bool {
        let now = Instant::now();
        let flights: Vec<_> =
            self.flights.values().filter(|each| !each.outdated).map(|each| (each.stage, each.started)).collect();
        // Real servers may hold a port until their run is quite gone.
        let leaving = self.flights.len() - flights.len();
        let wanted = self.settings.concurrency();
        if self.orders.is_empty()
            || (wanted == 1 && leaving > 0)
            || !self.pace.admits(wanted, &flights, memory::available, now)
        {
            return false;
        }
        let Some((order, need)) = self.next_order() else { return false };
        let Some(reservation) = self.budget.reserve(need.estimate.map_or(UNKNOWN_COST_USD, |each| each.usd)) else {
            return false;
        };
        let (Order { setup, series }, since, cancel) = (order.clone(), Timestamp::now(), CancellationToken::new());
        self.launched += 1;
        let id = RunId(Digest::of(&(self.crew.scratch.dir().to_string_lossy(), since, self.launched)));
        let flight = Flight {
            setup: setup.clone(),
            series,
            since,
            started: now,
            stage: Stage::Starting,
            cancel: cancel.clone(),
            outdated: false,
        };
        self.flights.insert(id, flight);
        // Readers learn of the run before they hear from it.
        self.touch(&setup.case.id);
        self.refresh();
        let launch = Launch { id, setup, series, since, hidden: self.project.hidden.clone(), cancel };
        self.runtime.spawn(self.crew.clone().fly(launch, reservation));
        true
    }

    pub(super) fn reached(&mut self, run: RunId, stage: Stage) {
        let Some(flight) = self.flights.get_mut(&run) else { return };
        flight.stage = flight.stage.max(stage);
        if stage == Stage::Answered {
            self.pace.answered(Duration::ZERO, Instant::now());
            self.expect_judges();
        }
    }

    /// Has judges start while the agents wait for the model, but not while they need the cores to start.
    fn expect_judges(&self) {
        if self.flights.values().any(|flight| flight.stage == Stage::Starting) {
            return;
        }
        let scored = self.flights.values().filter(|flight| flight.setup.key.purpose() == Purpose::Score);
        let judged =
            scored.flat_map(|flight| &flight.setup.case.graders).filter(|grader| grader.check.is_judged()).count();
        if judged > 0 {
            let _in_runtime = self.runtime.enter();
            self.crew.model_client.prewarm(&grade::judge_call(&self.crew.judge), judged.max(2));
        }
    }

    pub(super) fn land(&mut self, Landing { record, stored, fresh }: Landing) {
        let outdated = self.flights.remove(&record.id).is_none_or(|flight| flight.outdated);
        self.history.charge(record.revision, record.usage.usd);
        self.touch(&record.case);
        let loss = record.ending.loss();
        if outdated && loss.is_some() {
            return self.ledger.note_touched(&record);
        }
        if let Some(batch) = self.batch.as_mut().filter(|_| !outdated) {
            batch.ended_runs += 1;
        }
        if let Err(error) = &stored {
            self.notice(format!(
                "cannot keep a run of {} in {}: {error}",
                record.case,
                self.crew.archive.dir().display()
            ));
        }
        match loss {
            Some(loss) => self.give_up(loss),
            None => self.pace.recover(Instant::now()),
        }
        // The first cost or duration changes every cell's estimate.
        if self.ledger.estimates.run(&record.case, &record.arm, &record.key).is_none() {
            self.touch_all();
        }
        let tenure = if loss.is_some() || stored.is_err() { Tenure::Passing } else { Tenure::Ours };
        self.fresh.insert(record.id);
        self.landed.insert(record.id, fresh);
        self.ledger.add(record, tenure);
    }

    fn start_gradings(&mut self) {
        for (plan, sheet) in self.plans.iter().zip(&self.sheets).filter(|_| !self.quitting) {
            let Some(case) = &plan.entry.case else { continue };
            let due = || sheet.needs.iter().flat_map(|need| &need.due);
            for (record, _) in due() {
                let has_room = self.landed.contains_key(&record.id) || self.gradings.len() < MAX_REGRADINGS;
                if self.gradings.contains_key(&record.id) || !has_room {
                    continue;
                }
                // One run can be in several cells, and two graders can be the same check.
                let graders = due().filter(|(other, _)| other.id == record.id).flat_map(|(_, graders)| graders);
                let mut seen = BTreeSet::new();
                let checks = graders.map(|&grader| (plan.checks[grader], case.graders[grader].check.clone()));
                let checks = checks.filter(|(key, _)| seen.insert(*key)).collect();
                let (fresh, cancel) = (self.landed.remove(&record.id), CancellationToken::new());
                self.gradings.insert(record.id, cancel.clone());
                self.runtime.spawn(self.crew.clone().grade(Grading { record: record.clone(), checks, fresh, cancel }));
            }
        }
        for (run, _) in self.landed.drain() {
            self.fresh.remove(&run);
        }
    }

    pub(super) fn graded(&mut self, record: &Record, outcome: io::Result<()>) {
        self.gradings.remove(&record.id);
        self.fresh.remove(&record.id);
        if let Err(error) = outcome {
            self.notice(format!("a stored run of {} cannot be read, and is set aside: {error}", record.case));
            self.ledger.discard(record.id);
        }
        self.touch(&record.case);
    }

    /// Stops the runs that nobody wants any more. Their cost still counts.
    pub(super) fn abandon(&mut self, unwanted: impl Fn(RunId, &Flight) -> bool) {
        for (_, flight) in self.flights.iter_mut().filter(|(id, flight)| unwanted(**id, flight)) {
            flight.outdated = true;
            flight.cancel.cancel();
        }
    }

    /// Ends the batch after a loss that every further run would meet too.
    fn give_up(&mut self, loss: &Loss) {
        let halt = match Halt::after(loss) {
            // Runs in flight are within the budget's rule, and their free graders are still worth having.
            Some(Halt::Budget) => return self.refuse(Halt::Budget),
            Some(halt) => halt,
            None => return,
        };
        if halt == Halt::Overage {
            // The user is about to be told, so the next batch is their choice.
            self.budget.allow_overage();
        }
        if self.watching == Watching::Armed {
            self.watching = Watching::Paused(halt.to_string());
        }
        self.halt(halt);
    }

    pub(super) fn halt(&mut self, halt: Halt) {
        self.refuse(halt);
        self.orders.clear();
        self.flights
            .values()
            .map(|flight| &flight.cancel)
            .chain(self.gradings.values())
            .for_each(CancellationToken::cancel);
        self.touch_all();
        self.refresh();
    }

    /// Nothing is left to do: ends the batch, and does the housekeeping that runs should not wait for.
    fn settle(&mut self) {
        self.tally();
        let batch = self.batch.take();
        if batch.is_some() {
            self.orders.clear();
            self.touch_all();
            self.refresh();
            // Unpinning a cell can bring stored runs into view that a new grader has not seen.
            self.start_gradings();
        }
        self.publish_status();
        let Some(batch) = batch else { return };
        self.echo.batch_ended(Instant::now());
        self.emit(Event::Finished(batch.halt));
        if batch.ended_runs > 0 && self.audience != Audience::Task {
            self.tidy();
        }
    }

    pub(super) fn tally(&mut self) {
        if self.audience == Audience::Task {
            return;
        }
        self.refresh();
        if std::mem::take(&mut self.untallied) {
            self.history.tally(self.plans.iter().zip(self.sheets.iter().map(|sheet| &*sheet.row)));
        }
        match self.history.save(&self.project, &self.crew.archive.store) {
            Ok(false) => return,
            Ok(true) => {}
            Err(error) => {
                self.notice(format!("cannot keep this revision in {}: {error}", self.crew.archive.dir().display()))
            }
        }
        self.emit(Event::History(self.history.revisions()));
    }

    fn tidy(&mut self) {
        let cells = || self.sheets.iter().flat_map(|sheet| &sheet.row.cells);
        let shown: HashSet<RunId> =
            cells().flat_map(|cell| cell.runs().chain(&cell.stale)).map(|run| run.record.id).collect();
        let compared = cells().filter_map(|cell| if let Arm::Revision(id) = cell.arm { Some(id) } else { None });
        let revisions: Vec<Digest> = compared.chain([self.project.revision]).collect();
        self.ledger.trim(&shown);
        let store = &self.crew.archive.store;
        match store.prune(&shown, &revisions) {
            Ok(false) => {}
            Ok(true) => {
                self.history.resync(store);
                self.emit(Event::History(self.history.revisions()));
            }
            Err(error) => self.notice(format!("cannot prune the store: {error}")),
        }
    }
}
