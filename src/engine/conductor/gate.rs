//! What stands between asking for a batch and spending on it: the CLI, trust, grants and the budget.

use jiff::Timestamp;

use super::{Conductor, Underway};
use crate::engine::Audience;
use crate::engine::cells::{CellId, Need, Order};
use crate::engine::command::{Batch, CONFIRMATION_RUNS, Mode};
use crate::engine::consent::Subject;
use crate::engine::event::{Event, Halt, Question, Watching};
use crate::engine::plan::Trial;
use crate::model::case::{Case, CaseId};
use crate::model::run::{Purpose, Series};

/// A batch that has not passed every gate yet.
pub(super) struct Request {
    cells: Vec<CellId>,
    mode: Mode,
    /// The user started it, rather than a save.
    deliberate: bool,
    confirmed: bool,
    /// The open question, and for trust its subject as the user is being shown it.
    asking: Option<(Question, Option<Subject>)>,
}

impl Request {
    pub fn after_save(cells: Vec<CellId>) -> Self {
        Self { cells, mode: Mode::Missing, deliberate: false, confirmed: false, asking: None }
    }
}

impl Conductor {
    pub(super) fn locate(&self, cell: &CellId) -> Option<(usize, usize)> {
        let position = *self.positions.get(&cell.case)?;
        let is_it = |trial: &Trial| trial.setup.arm == cell.arm && trial.setup.key.purpose() == cell.purpose;
        Some((position, self.plans[position].trials.iter().position(is_it)?))
    }

    pub(super) fn trial(&self, cell: &CellId) -> Option<&Trial> {
        self.locate(cell).map(|(position, index)| &self.plans[position].trials[index])
    }

    pub(super) fn need(&self, cell: &CellId) -> Option<&Need> {
        self.locate(cell).map(|(position, index)| &self.sheets[position].needs[index])
    }

    /// The cells of the picked arms, in the given cases or else the picked ones.
    pub(super) fn picked_cells(&self, cases: Option<&[CaseId]>, purpose: Purpose) -> Vec<CellId> {
        let cells = self.plans.iter().flat_map(|plan| &plan.trials).map(|trial| CellId::of(&trial.setup));
        let has_case =
            |case| cases.map_or_else(|| !self.picks.skipped_cases.contains(&case), |cases| cases.contains(&case));
        cells
            .filter(|cell| {
                cell.purpose == purpose && !self.picks.skipped_arms.contains(&cell.arm) && has_case(cell.case.clone())
            })
            .collect()
    }

    pub(super) fn request_batch(&mut self, batch: &Batch) {
        // The user may be faster than the watcher. A script's first batch follows the first load at once.
        if self.audience == Audience::Explorer || self.watching != Watching::Waiting {
            self.reload();
        }
        let cells = self.picked_cells(batch.cases.as_deref(), batch.purpose);
        self.submit(Request { cells, mode: batch.mode, deliberate: true, confirmed: false, asking: None });
    }

    pub(super) fn submit(&mut self, mut request: Request) {
        // A save while a question is open adds to that batch, if it is of the same kind, and else waits its turn.
        if let Some(mut open) = self.request.take().filter(|_| !request.deliberate) {
            let more =
                request.cells.into_iter().filter(|cell| open.mode == Mode::Missing && !open.cells.contains(cell));
            open.cells.extend(more.collect::<Vec<_>>());
            request = open;
        }
        self.batch
            .get_or_insert_with(|| Underway {
                started: Timestamp::now(),
                expected: Default::default(),
                ended_runs: 0,
                halt: None,
            })
            .halt = None;
        self.pass_gates(request);
    }

    fn pass_gates(&mut self, mut request: Request) {
        if let Some(why) = self.fault.clone() {
            return self.refuse(Halt::Unusable(why));
        }
        if let Some(Err(error)) = self.identity.clone() {
            return self.refuse(Halt::Setup(error));
        }
        if request.deliberate {
            request.cells.iter().for_each(|cell| self.retry(cell));
            self.refresh();
        }
        request.asking = self.question(&request);
        self.emit(Event::Question(request.asking.as_ref().map(|(question, _)| question.clone())));
        if request.asking.is_some() { self.request = Some(request) } else { self.order(&request) }
    }

    fn question(&mut self, request: &Request) -> Option<(Question, Option<Subject>)> {
        let forecast = self.forecast(&request.cells, request.mode);
        if !forecast.has_work() {
            return None;
        }
        if let Some((subject, question)) = self.consent.doubt(&self.subjects) {
            return Some((question, Some(subject)));
        }
        if self.audience != Audience::Explorer {
            return None;
        }
        let mut cases: Vec<&Case> =
            request.cells.iter().filter_map(|cell| Some(&*self.trial(cell)?.setup.case)).collect();
        cases.dedup_by_key(|case| &case.id);
        let over_budget = || {
            let (left_usd, usd) = (self.budget.left_usd()?, forecast.usd?);
            // A quarter more than the estimate, so that the last runs are not held up.
            let raise_to_usd = (self.budget.spent().usd + 1.25 * usd).ceil();
            (usd > left_usd).then_some(Question::Budget { forecast, left_usd, raise_to_usd })
        };
        let question = self.consent.lacking(&cases, &self.project, &self.settings.grants);
        let question =
            question.or((request.mode == Mode::Confirm && !request.confirmed).then_some(Question::Confirm(forecast)));
        question.or_else(over_budget).map(|question| (question, None))
    }

    pub(super) fn answer(&mut self, yes: bool) {
        let Some(mut request) = self.request.take() else { return };
        let Some((question, subject)) = request.asking.take() else { return };
        let remembered = match (question, yes) {
            (Question::Trust { subject, .. }, false) => return self.refuse(Halt::Untrusted(subject)),
            (Question::Budget { .. }, false) => return self.refuse(Halt::Budget),
            (Question::Confirm(_), false) => return self.refuse(Halt::Stopped),
            (Question::Trust { .. }, true) => subject.map_or(Ok(()), |subject| self.consent.trust(&subject)),
            (Question::Budget { raise_to_usd, .. }, true) => {
                self.budget.set_limit(raise_to_usd);
                Ok(())
            }
            (Question::Confirm(_), true) => {
                request.confirmed = true;
                Ok(())
            }
            (Question::Grant { grant, .. }, false) => {
                self.consent.decline(grant);
                Ok(())
            }
            (Question::Grant { grant, .. }, true) => {
                let remembered = self.consent.grant(&self.project.suite.root, grant);
                self.reload();
                remembered
            }
        };
        if let Err(error) = remembered {
            self.notice(format!("cannot remember this answer: {error}"));
        }
        self.pass_gates(request);
    }

    /// Drops the request. Runs that were ordered before it go on.
    pub(super) fn refuse(&mut self, halt: Halt) {
        self.request = None;
        self.emit(Event::Question(None));
        if let Some(batch) = &mut self.batch {
            batch.halt.get_or_insert(halt);
        }
    }

    /// Lets the cell's lost runs and ungraded verdicts be made again.
    pub(super) fn retry(&mut self, cell: &CellId) {
        let Some(setup) = self.trial(cell).map(|trial| trial.setup.clone()) else { return };
        self.ledger.retry(&cell.case, |record| record.arm == cell.arm || record.key.base == setup.key.base);
        self.touch(&cell.case);
    }

    fn order(&mut self, request: &Request) {
        let now = Timestamp::now();
        if request.deliberate {
            self.overridden
                .extend(self.findings.iter().map(|each| (each.diagnostic.code, each.diagnostic.place.file.clone())));
            if self.watching != Watching::Off {
                self.watching = Watching::Armed;
            }
            if self.orders.is_empty() {
                self.epoch = now;
                self.touch_all();
            }
            // An order pinned to files that have changed since gives way to this one.
            for cell in &request.cells {
                let base = self.trial(cell).map(|trial| trial.setup.key.base);
                if self
                    .orders
                    .get(cell)
                    .is_some_and(|order| request.mode != Mode::Missing || Some(order.setup.key.base) != base)
                {
                    self.orders.remove(cell);
                    self.abandon(|_, flight| CellId::of(&flight.setup) == *cell);
                }
            }
            self.refresh();
        }
        let expected = self.forecast(&request.cells, request.mode);
        if let Some(batch) = &mut self.batch {
            batch.expected = expected;
        }
        let afresh = Series { started: now, size: (request.mode == Mode::Confirm).then_some(CONFIRMATION_RUNS) };
        for cell in &request.cells {
            let Some((trial, need)) = self.trial(cell).zip(self.need(cell)) else { continue };
            let series = need.series.filter(|_| request.mode == Mode::Missing).unwrap_or(afresh);
            let order = Order { setup: trial.setup.clone(), series };
            self.orders.entry(cell.clone()).or_insert(order);
            self.touch(&cell.case);
        }
        self.refresh();
    }
}
