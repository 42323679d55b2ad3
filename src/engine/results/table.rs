//! Planned cases with their rows, kept up to date one case at a time. The board has a table, and so has each batch.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::cell::{self, CellState, Facts, Order};
use super::index::ChangedCases;
use super::row::Row;
use crate::engine::forecast::Forecast;
use crate::engine::plan::{CasePlan, CellId, CellPlan};
use crate::model::case::CaseId;

#[derive(Default)]
pub struct CaseTable {
    cases: Vec<CaseState>,
    positions: HashMap<CaseId, usize>,
    /// The positions of the cases whose rows are out of date.
    outdated: BTreeSet<usize>,
}

pub struct CaseState {
    pub plan: CasePlan,
    pub row: Arc<Row>,
    states: Vec<CellState>,
}

impl CaseState {
    pub fn cells(&self) -> impl Iterator<Item = (&CellPlan, &CellState)> + Clone {
        self.plan.cells.iter().zip(&self.states)
    }

    /// The `wanted` cells, but only one of those that share their runs because their arms have the same contents.
    pub fn distinct_cells(
        &self,
        wanted: impl Fn(&CellId) -> bool + Copy,
    ) -> impl Iterator<Item = (&CellPlan, &CellState)> {
        let cells = self.cells().enumerate().filter(move |(position, (plan, _))| {
            let mut earlier = self.plan.cells[..*position].iter();
            wanted(&plan.id) && !earlier.any(|other| other.spec.key == plan.spec.key && wanted(&other.id))
        });
        cells.map(|(_, cell)| cell)
    }
}

impl CaseTable {
    /// Its rows are empty until the first `refresh`.
    pub fn new(plans: impl IntoIterator<Item = CasePlan>) -> Self {
        let unfilled =
            |plan: CasePlan| CaseState { row: Arc::new(Row::empty(plan.entry.clone())), plan, states: Vec::new() };
        let cases: Vec<CaseState> = plans.into_iter().map(unfilled).collect();
        let positions = cases.iter().enumerate().map(|(position, case)| (case.plan.entry.id.clone(), position));
        Self { positions: positions.collect(), outdated: (0..cases.len()).collect(), cases }
    }

    pub fn cases(&self) -> &[CaseState] {
        &self.cases
    }

    pub fn case(&self, id: &CaseId) -> Option<&CaseState> {
        self.positions.get(id).map(|&position| &self.cases[position])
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

    pub fn forecast(&self, wanted: impl Fn(&CellId) -> bool + Copy) -> Forecast {
        self.cases.iter().flat_map(|case| case.distinct_cells(wanted)).map(|(_, state)| state.forecast).sum()
    }

    pub fn into_plans(self) -> impl Iterator<Item = CasePlan> {
        self.cases.into_iter().map(|case| case.plan)
    }

    pub fn mark(&mut self, changed: &ChangedCases) {
        if changed.all {
            self.mark_all();
        }
        self.outdated.extend(changed.some.iter().filter_map(|case| self.positions.get(case)));
    }

    pub fn mark_all(&mut self) {
        self.outdated.extend(0..self.cases.len());
    }

    /// Works out the marked cases again, and returns the positions of the rows that came out differently.
    pub fn refresh<'a>(&mut self, facts: Facts, order_of: impl Fn(&CellId) -> Option<&'a Order>) -> Vec<usize> {
        let mut changed = Vec::new();
        for position in std::mem::take(&mut self.outdated) {
            let CaseState { plan, row, states } = &mut self.cases[position];
            let worked_out = plan.cells.iter().map(|cell| cell::work_out(facts, plan, cell, order_of(&cell.id)));
            let cells: Vec<_>;
            (cells, *states) = worked_out.unzip();
            if cells != row.cells {
                *row = Arc::new(Row {
                    entry: plan.entry.clone(),
                    cells,
                    should_fire: plan.should_fire.clone(),
                    must_not_fire: plan.must_not_fire.clone(),
                });
                changed.push(position);
            }
        }
        changed
    }
}
