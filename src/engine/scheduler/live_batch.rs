//! A batch under way: its own table of cells, and an order for each.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::batch::{BatchId, CONFIRMATION_RUNS, Mode};
use crate::engine::event::BatchResult;
use crate::engine::forecast::Forecast;
use crate::engine::plan::{CasePlan, CellId};
use crate::engine::results::{CaseTable, CellState, ChangedCases, Facts, Order, Row, RunIndex};
use crate::engine::stop_reason::StopReason;
use crate::model::run::Series;

pub struct LiveBatch {
    pub id: BatchId,
    /// An experiment's arms are its own, so it neither gives way to another batch nor goes on without a cell.
    pub is_experiment: bool,
    pub started: Timestamp,
    /// What it was expected to take when it started.
    pub expected: Forecast,
    pub ended_runs: usize,
    /// Its rows as they were before anything was ordered.
    stored_rows: Vec<Arc<Row>>,
    table: CaseTable,
    orders: HashMap<CellId, Order>,
    stop_reason: Option<StopReason>,
}

impl LiveBatch {
    /// Orders every planned cell. `live_order` gives another batch's order for a cell, whose series is then shared.
    pub fn new<'a>(
        id: BatchId,
        is_experiment: bool,
        plans: Vec<CasePlan>,
        mode: Mode,
        facts: Facts,
        live_order: impl Fn(&CellId) -> Option<&'a Order>,
    ) -> Self {
        let mut table = CaseTable::new(plans);
        table.refresh(facts, |_| None);
        let stored_rows = table.rows();
        let afresh = Series { started: facts.now, size: (mode == Mode::Confirm).then_some(CONFIRMATION_RUNS) };
        let mut orders = HashMap::new();
        for case in table.cases() {
            let checks: Arc<[_]> = case.plan.checks.as_slice().into();
            for (plan, state) in case.cells() {
                let under_way = live_order(&plan.id).filter(|order| order.spec.key.base == plan.spec.key.base);
                let series = match mode {
                    Mode::Missing => under_way.map(|order| order.series).or(state.series).unwrap_or(afresh),
                    Mode::Afresh | Mode::Confirm => afresh,
                };
                let runs = series.size.unwrap_or(plan.runs) as usize;
                let order =
                    Order { spec: plan.spec.clone(), series, runs, since: facts.index.now(), checks: checks.clone() };
                orders.insert(plan.id.clone(), order);
            }
        }
        table.mark_all();
        table.refresh(facts, |cell| orders.get(cell));
        let expected = table.forecast(|_| true);
        Self {
            id,
            is_experiment,
            started: facts.now,
            expected,
            ended_runs: 0,
            stored_rows,
            table,
            orders,
            stop_reason: None,
        }
    }

    pub fn table(&self) -> &CaseTable {
        &self.table
    }

    pub fn stored_rows(&self) -> Vec<Arc<Row>> {
        self.stored_rows.clone()
    }

    pub fn order(&self, cell: &CellId) -> Option<&Order> {
        self.orders.get(cell)
    }

    pub fn orders(&self) -> impl Iterator<Item = (&CellId, &Order)> {
        self.orders.iter()
    }

    /// Whether it still wants the runs that it has started.
    pub fn keeps_running(&self) -> bool {
        self.stop_reason.as_ref().is_none_or(StopReason::lets_runs_end)
    }

    pub fn has_queued_runs(&self) -> bool {
        self.table.cells().any(|(_, state)| state.queued > 0)
    }

    /// Nothing in it is queued, running or due to be graded.
    pub fn is_settled(&self) -> bool {
        let is_settled = |state: &CellState| state.queued + state.running == 0 && state.due.is_empty();
        self.table.cells().all(|(_, state)| is_settled(state))
    }

    pub fn result(&self) -> BatchResult {
        BatchResult {
            rows: self.table.rows(),
            forecast: self.table.forecast(|_| true),
            stop_reason: self.stop_reason.clone(),
        }
    }

    pub fn refresh(&mut self, facts: Facts, changed: &ChangedCases) {
        self.table.mark(changed);
        self.table.refresh(facts, |cell| self.orders.get(cell));
    }

    /// It starts no more runs. The first reason stands, unless a later one has to interrupt them.
    pub fn stop(&mut self, reason: &StopReason, index: &mut RunIndex) {
        if self.stop_reason.is_none() || (self.keeps_running() && !reason.lets_runs_end()) {
            self.stop_reason = Some(reason.clone());
        }
        for (cell, order) in &mut self.orders {
            order.runs = 0;
            if !reason.lets_runs_end() {
                order.checks = Arc::default();
            }
            index.mark_changed(&cell.case);
        }
    }

    /// Gives up the cells that a newer batch runs in another series or on other files.
    pub fn give_way_to(&mut self, newer: &Self) {
        let is_replaced = |cell: &CellId, order: &Order| {
            newer.order(cell).is_some_and(|new| new.series != order.series || new.spec.key.base != order.spec.key.base)
        };
        self.orders.retain(|cell, order| !is_replaced(cell, order));
        let plans: Vec<CasePlan> = std::mem::take(&mut self.table).into_plans().collect();
        self.keep_ordered(plans);
    }

    /// Follows a change of files or settings: it drops the cells that were outdated, and the others take up their
    /// new graders. `replan` gives `None` for a case that does not load, which is most likely half saved.
    pub fn replan(&mut self, index: &mut RunIndex, mut replan: impl FnMut(&CasePlan) -> Option<CasePlan>) {
        let plans = std::mem::take(&mut self.table).into_plans();
        let plans: Vec<CasePlan> = plans.map(|plan| replan(&plan).unwrap_or(plan)).collect();
        let mut earlier = std::mem::take(&mut self.orders);
        for plan in plans.iter().flat_map(|case| &case.cells) {
            let holds = |order: &Order| plan.continues(&order.spec, &index.skill_use(&order.spec));
            if earlier.get(&plan.id).is_some_and(holds) {
                self.orders.extend(earlier.remove_entry(&plan.id));
            }
        }
        self.keep_ordered(plans);
        if self.is_experiment && !earlier.is_empty() {
            self.stop(&StopReason::Outdated, index);
        }
    }

    /// Programs read files where they lie, so the runs that start after those have changed must not be reused.
    pub fn note_files_changed(&mut self, board: &CaseTable) {
        for (cell, order) in self.orders.iter_mut().filter(|(_, order)| order.spec.starts_programs) {
            if board.cell(cell).is_some_and(|(plan, _)| plan.spec.key.base != order.spec.key.base) {
                Arc::make_mut(&mut order.spec).key.saw_changing_files = true;
            }
        }
    }

    fn keep_ordered(&mut self, mut plans: Vec<CasePlan>) {
        for case in &mut plans {
            case.cells.retain(|plan| self.orders.contains_key(&plan.id));
        }
        self.table = CaseTable::new(plans);
    }
}
