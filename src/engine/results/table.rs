//! Planned cases with their rows, kept up to date one case at a time. The board has a table, and so has each batch.
//! What the engine asks in every round is kept ready, so that no round goes through all cases.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::cell::{self, CellState, KnownResults, Order};
use super::index::ChangedCases;
use super::row::Row;
use super::workload::{Workload, Workloads};
use crate::engine::command::Picks;
use crate::engine::plan::{CasePlan, CellId, CellPlan};
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Purpose, Record};

#[derive(Default)]
pub struct CaseTable {
    cases: Vec<CaseState>,
    positions: HashMap<CaseId, usize>,
    /// The positions of the cases that have a probe, by its key's base. Cases with one prompt share typed probes.
    probed: HashMap<Digest, Vec<usize>>,
    /// The cells that the workload is of. `None` for all.
    picks: Option<Picks>,
    workloads: Workloads,
    queue: BTreeSet<QueuedCell>,
    /// The positions of the cases whose rows are out of date, that have a run under way, and that have a run to grade.
    outdated: BTreeSet<usize>,
    running: BTreeSet<usize>,
    to_grade: BTreeSet<usize>,
}

pub struct CaseState {
    pub plan: CasePlan,
    pub row: Arc<Row>,
    states: Vec<CellState>,
}

/// A cell with queued runs. The longest runs sort first, so that none is left to run alone at the end.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueuedCell {
    duration: Reverse<Duration>,
    is_baseline: bool,
    case: usize,
    cell: usize,
}

impl CaseState {
    pub fn cells(&self) -> impl Iterator<Item = (&CellPlan, &CellState)> + Clone {
        self.plan.cells.iter().zip(&self.states)
    }

    /// Arms with the same contents share their runs, so only one of them counts.
    fn workload(&self, picks: Option<&Picks>) -> Workload {
        let mut keys = Vec::new();
        let mut total = Workload::default();
        for (plan, state) in self.cells() {
            if picks.is_none_or(|picks| picks.has(&plan.id)) && !keys.contains(&&plan.spec.key) {
                keys.push(&plan.spec.key);
                total = total + Workload::of(state);
            }
        }
        total
    }

    fn queued_cells(&self, position: usize) -> impl Iterator<Item = QueuedCell> {
        let queued = self.cells().enumerate().filter(|(_, (_, state))| state.queued > 0);
        queued.map(move |(cell, (plan, state))| QueuedCell {
            duration: Reverse(state.expected_duration()),
            is_baseline: plan.id.arm.is_baseline(),
            case: position,
            cell,
        })
    }
}

impl CaseTable {
    /// Its rows are empty until the first `refresh`.
    pub fn new(plans: Vec<CasePlan>) -> Self {
        let mut table = Self { workloads: Workloads::new(plans.len()), ..Self::default() };
        for (position, plan) in plans.into_iter().enumerate() {
            table.positions.insert(plan.entry.id.clone(), position);
            for cell in plan.cells.iter().filter(|cell| cell.id.purpose == Purpose::Probe) {
                table.probed.entry(cell.spec.key.base).or_default().push(position);
            }
            table.cases.push(CaseState { row: Arc::new(Row::empty(plan.entry.clone())), plan, states: Vec::new() });
        }
        table.mark_all();
        table
    }

    pub fn cases(&self) -> &[CaseState] {
        &self.cases
    }

    pub fn case(&self, id: &CaseId) -> Option<&CaseState> {
        self.positions.get(id).map(|&position| &self.cases[position])
    }

    /// The cases that may show a run that has just ended.
    pub fn cases_of(&self, record: &Record) -> impl Iterator<Item = &CaseState> {
        let sharing = if record.key.is_typed_prompt { self.probed.get(&record.key.base) } else { None };
        self.positions.get(&record.case).into_iter().chain(sharing.into_iter().flatten()).map(|&at| &self.cases[at])
    }

    pub fn cells(&self) -> impl Iterator<Item = (&CellPlan, &CellState)> + Clone {
        self.cases.iter().flat_map(CaseState::cells)
    }

    pub fn cell(&self, id: &CellId) -> Option<(&CellPlan, &CellState)> {
        self.case(&id.case)?.cells().find(|(plan, _)| plan.id == *id)
    }

    pub fn rows(&self) -> Vec<Arc<Row>> {
        self.cases.iter().map(|case| case.row.clone()).collect()
    }

    pub fn workload(&self) -> Workload {
        self.workloads.total()
    }

    /// The cells with queued runs, the longest runs first.
    pub fn queued_cells(&self) -> impl Iterator<Item = (&CellPlan, &CellState)> {
        self.queue.iter().map(|queued| {
            let case = &self.cases[queued.case];
            (&case.plan.cells[queued.cell], &case.states[queued.cell])
        })
    }

    pub fn cases_to_grade(&self) -> impl Iterator<Item = &CaseState> {
        self.to_grade.iter().map(|&position| &self.cases[position])
    }

    /// Nothing in it is queued, running or due to be graded.
    pub fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.running.is_empty() && self.to_grade.is_empty()
    }

    pub fn into_plans(self) -> Vec<CasePlan> {
        self.cases.into_iter().map(|case| case.plan).collect()
    }

    /// From now on the workload is that of the picked cells.
    pub fn count_only(&mut self, picks: &Picks) {
        let picks = Some(Picks { focus: None, ..picks.clone() });
        if picks != self.picks {
            self.picks = picks;
            for (position, case) in self.cases.iter().enumerate() {
                self.workloads.set(position, case.workload(self.picks.as_ref()));
            }
        }
    }

    pub fn mark(&mut self, changed: &ChangedCases) {
        if changed.all {
            self.mark_all();
        }
        self.outdated.extend(changed.some.iter().filter_map(|case| self.positions.get(case)));
        self.outdated.extend(changed.typed_prompts.iter().filter_map(|base| self.probed.get(base)).flatten());
    }

    pub fn mark_all(&mut self) {
        self.outdated.extend(0..self.cases.len());
    }

    /// Works out the marked cases again, and returns the positions of the rows that came out differently.
    pub fn refresh<'a>(&mut self, known: KnownResults, order_of: impl Fn(&CellId) -> Option<&'a Order>) -> Vec<usize> {
        let mut changed = Vec::new();
        for position in std::mem::take(&mut self.outdated) {
            let CaseState { plan, row, .. } = &mut self.cases[position];
            let worked_out = plan.cells.iter().map(|cell| cell::work_out(known, plan, cell, order_of(&cell.id)));
            let (cells, states): (Vec<_>, Vec<_>) = worked_out.unzip();
            if cells != row.cells {
                *row = Arc::new(Row {
                    entry: plan.entry.clone(),
                    cells,
                    should_fire: plan.should_fire.clone(),
                    must_not_fire: plan.must_not_fire.clone(),
                });
                changed.push(position);
            }
            self.set_states(position, states);
        }
        changed
    }

    fn set_states(&mut self, position: usize, states: Vec<CellState>) {
        let case = &mut self.cases[position];
        for queued in case.queued_cells(position) {
            self.queue.remove(&queued);
        }
        self.running.remove(&position);
        self.to_grade.remove(&position);

        case.states = states;
        self.queue.extend(case.queued_cells(position));
        if case.states.iter().any(|state| state.running > 0) {
            self.running.insert(position);
        }
        if case.states.iter().any(|state| !state.due.is_empty()) {
            self.to_grade.insert(position);
        }
        self.workloads.set(position, case.workload(self.picks.as_ref()));
    }
}
