//! A batch under way: its own table of cells, and an order for each.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::waits::{self, CacheWait};
use crate::engine::batch::{BatchId, CONFIRMATION_RUNS, Mode};
use crate::engine::event::BatchResult;
use crate::engine::forecast::Forecast;
use crate::engine::plan::{CasePlan, CellId, RunSpec};
use crate::engine::results::{CaseTable, ChangedCases, KnownResults, Order, Row, RunIndex};
use crate::engine::stop_reason::StopReason;
use crate::model::arm::Arm;
use crate::model::run::Series;

pub struct LiveBatch {
    id: BatchId,
    /// An experiment needs all of its cells: no other batch takes one over, and it stops if one is outdated.
    is_experiment: bool,
    started: Timestamp,
    /// What it was expected to take when it started.
    expected: Forecast,
    shortened_waits: HashMap<CellId, CacheWait>,
    ended_runs: usize,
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
        known: KnownResults,
        live_order: impl Fn(&CellId) -> Option<&'a Order>,
    ) -> Self {
        let mut table = CaseTable::new(plans);
        table.refresh(known, |_| None);
        let stored_rows = table.rows();
        let afresh = Series { started: known.now, size: (mode == Mode::Confirm).then_some(CONFIRMATION_RUNS) };
        let mut orders = HashMap::new();
        for case in table.cases() {
            let checks: Arc<[_]> = case.plan.checks.as_slice().into();
            for (plan, state) in case.cells() {
                let under_way = live_order(&plan.id).filter(|order| {
                    order.spec.key.base == plan.spec.key.base && !state.ungradable.contains(&order.series)
                });
                let series = match mode {
                    Mode::Missing => under_way.map(|order| order.series).or(state.series).unwrap_or(afresh),
                    Mode::Afresh | Mode::Confirm => afresh,
                };
                let runs = series.size.unwrap_or(plan.runs) as usize;
                let order =
                    Order { spec: plan.spec.clone(), series, runs, since: known.index.now(), checks: checks.clone() };
                orders.insert(plan.id.clone(), order);
            }
        }
        table.mark_all();
        table.refresh(known, |cell| orders.get(cell));
        let expected = table.workload().forecast;
        Self {
            id,
            is_experiment,
            started: known.now,
            expected,
            shortened_waits: HashMap::new(),
            ended_runs: 0,
            stored_rows,
            table,
            orders,
            stop_reason: None,
        }
    }

    pub fn id(&self) -> BatchId {
        self.id
    }

    pub fn is_experiment(&self) -> bool {
        self.is_experiment
    }

    pub fn started(&self) -> Timestamp {
        self.started
    }

    pub fn expected(&self) -> Forecast {
        self.expected
    }

    pub fn ended_runs(&self) -> usize {
        self.ended_runs
    }

    pub fn table(&self) -> &CaseTable {
        &self.table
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

    /// Whether it wants a run that was started with this spec and in this series.
    pub fn wants(&self, spec: &RunSpec, series: Series) -> bool {
        let is_for_it = |order: &Order| order.series == series && order.spec.key.base == spec.key.base;
        self.keeps_running() && self.order(&spec.cell()).is_some_and(is_for_it)
    }

    /// `room` is how many runs can go at once.
    pub fn shorten_waits(&mut self, room: usize, index: &RunIndex) {
        self.shortened_waits = waits::shortened(&self.table, room, index, self.started);
    }

    pub fn wait_of(&self, cell: &CellId) -> CacheWait {
        self.shortened_waits.get(cell).copied().unwrap_or_default()
    }

    pub fn has_queued_runs(&self) -> bool {
        self.table.queued_cells().next().is_some()
    }

    /// Whether it has runs with hooks, real servers or a scaffold in one of these arms.
    pub fn starts_programs_in(&self, arms: impl Fn(&Arm) -> bool) -> bool {
        self.orders().any(|(cell, order)| order.spec.starts_programs && arms(&cell.arm))
    }

    /// What it would take, and what is stored for it.
    pub fn preview(&self) -> BatchResult {
        BatchResult { rows: self.stored_rows.clone(), ..self.result() }
    }

    pub fn result(&self) -> BatchResult {
        BatchResult {
            rows: self.table.rows(),
            forecast: self.table.workload().forecast,
            stop_reason: self.stop_reason.clone(),
        }
    }

    pub fn count_ended_run(&mut self) {
        self.ended_runs += 1;
    }

    /// Has its cases worked out again, since their orders have come, changed or gone.
    pub fn mark_cases(&self, index: &mut RunIndex) {
        for cell in self.orders.keys() {
            index.mark_changed(&cell.case);
        }
    }

    /// It only grades what is stored, even if some of that turns out to be unreadable.
    pub fn forbid_runs(&mut self) {
        for order in self.orders.values_mut() {
            order.runs = 0;
        }
    }

    pub fn refresh(&mut self, known: KnownResults, changed: &ChangedCases) {
        self.table.mark(changed);
        self.table.refresh(known, |cell| self.orders.get(cell));
    }

    /// It starts no more runs. The first reason stands, unless a later one has to interrupt them.
    pub fn stop(&mut self, reason: &StopReason, index: &mut RunIndex) {
        let has_to_interrupt = self.keeps_running() && !reason.lets_runs_end();
        if self.stop_reason.is_some() && !has_to_interrupt {
            return;
        }
        self.stop_reason = Some(reason.clone());
        self.forbid_runs();
        if has_to_interrupt {
            for order in self.orders.values_mut() {
                order.checks = Arc::default();
            }
        }
        self.mark_cases(index);
    }

    /// Gives up the cells that a newer batch runs in another series or on other files.
    pub fn give_way_to(&mut self, newer: &Self) {
        if self.is_experiment || newer.is_experiment {
            return;
        }
        let is_replaced = |cell: &CellId, order: &Order| {
            newer.order(cell).is_some_and(|new| new.series != order.series || new.spec.key.base != order.spec.key.base)
        };
        let before = self.orders.len();
        self.orders.retain(|cell, order| !is_replaced(cell, order));
        if self.orders.len() < before {
            let plans = std::mem::take(&mut self.table).into_plans();
            self.keep_ordered(plans);
        }
    }

    /// Follows a change of files or settings: it drops the cells that were outdated, and the others take up their
    /// new graders. `replan` gives `None` for a case that does not load, which is most likely half saved.
    pub fn replan(&mut self, index: &mut RunIndex, mut replan: impl FnMut(&CasePlan) -> Option<CasePlan>) {
        let plans = std::mem::take(&mut self.table).into_plans();
        let plans: Vec<CasePlan> = plans.into_iter().map(|plan| replan(&plan).unwrap_or(plan)).collect();
        let mut earlier = std::mem::take(&mut self.orders);
        for plan in plans.iter().flat_map(|case| &case.cells) {
            let holds = |order: &Order| plan.continues(&order.spec, &index.reached_skills(&order.spec));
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
