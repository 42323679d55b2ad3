//! Each revision of the plugin with its results. `storage` reads and writes them.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::results::{CaseState, CaseTable, Firing, RunIndex};
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::revision::{CaseResult, Conditions, Measurement, Remeasurement, Revision};
use crate::model::run::{Purpose, Series};
use crate::model::stats::Rate;

/// Of each revision, the latest are kept.
const KEPT_REMEASUREMENTS: usize = 20;

#[derive(Default)]
pub struct RevisionHistory {
    /// Oldest first.
    revisions: Vec<Revision>,
    current: Option<Digest>,
    /// Revisions that differ from their stored form.
    unsaved: BTreeSet<Digest>,
    /// The board has changed since it was last recorded.
    has_new_results: bool,
}

impl RevisionHistory {
    pub fn new(revisions: Vec<Revision>) -> Self {
        Self { revisions, ..Self::default() }
    }

    pub fn get(&self, id: Digest) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.id == id)
    }

    /// The revision that the files were last at, in this process or another.
    pub fn latest(&self) -> Option<&Revision> {
        self.revisions.iter().max_by_key(|revision| revision.current_since())
    }

    /// The revision whose results the user saw last.
    pub fn latest_with_results(&self) -> Option<&Revision> {
        self.revisions.iter().filter(|revision| !revision.results.is_empty()).max_by_key(|each| each.current_since())
    }

    pub fn all(&self) -> &[Revision] {
        &self.revisions
    }

    pub fn add(&mut self, revision: Revision) {
        self.current = Some(revision.id);
        self.unsaved.insert(revision.id);
        self.revisions.push(revision);
    }

    /// The files are those of a known revision, after an undo or on reopening.
    pub fn return_to(&mut self, id: Digest, now: Timestamp) {
        let is_latest = self.latest().is_some_and(|latest| latest.id == id);
        if self.current != Some(id) && !is_latest {
            self.edit(id, |revision| revision.returned = Some(now));
        }
        self.current = Some(id);
    }

    pub fn charge(&mut self, id: Digest, usd: f64) {
        if usd > 0.0 {
            self.edit(id, |revision| revision.spent_usd += usd);
        }
    }

    pub fn rename(&mut self, id: Digest, name: &str) {
        let name = name.trim();
        self.edit(id, |revision| revision.name = if name.is_empty() { None } else { Some(name.to_owned()) });
    }

    fn edit(&mut self, id: Digest, edit: impl FnOnce(&mut Revision)) {
        if let Some(revision) = self.revisions.iter_mut().rfind(|revision| revision.id == id) {
            edit(revision);
            self.unsaved.insert(id);
        }
    }

    pub fn note_new_results(&mut self) {
        self.has_new_results = true;
    }

    /// Merges the board's results into the current revision's.
    pub fn record(&mut self, board: &CaseTable, index: &RunIndex, now: Timestamp) {
        if !self.has_new_results {
            return;
        }
        self.has_new_results = false;
        let Some(before) = self.current.and_then(|id| self.get(id)) else { return };
        let mut results = before.results.clone();
        let mut changes = Vec::new();
        for case in board.cases() {
            let Some(measured) = measure(case, before.id, index) else { continue };
            let id = &case.plan.entry.id;
            let result = results.entry(id.clone()).or_default();
            let earlier = result.conditions.clone();
            result.merge(measured);
            if let Some((earlier, conditions)) = earlier.zip(result.conditions.as_ref()) {
                add_new(&mut changes, conditions.changes_since(&earlier, id, &result.name));
            }
        }
        if results == before.results {
            return;
        }
        let changes: Vec<String> = changes.iter().map(Change::to_string).collect();
        self.edit(before.id, |revision| {
            if !changes.is_empty() {
                let score = revision.score();
                let triggers = revision.triggers();
                revision.remeasured.push(Remeasurement { at: now, changes, score, triggers });
                revision.remeasured.drain(..revision.remeasured.len().saturating_sub(KEPT_REMEASUREMENTS));
            }
            revision.results = results;
        });
    }

    /// What differs between the board's cases, settings and CLI and those with which `earlier` got its results.
    pub fn changed_conditions(earlier: &Revision, board: &CaseTable, index: &RunIndex) -> Vec<Change> {
        let mut changes = Vec::new();
        for case in board.cases() {
            let entry = &case.plan.entry;
            let then = earlier.results.get(&entry.id).and_then(|result| result.conditions.as_ref());
            if let Some((then, now)) = then.zip(conditions(case, index)) {
                add_new(&mut changes, now.changes_since(then, &entry.id, &entry.name));
            }
        }
        changes
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub fn take_unsaved(&mut self) -> Vec<&Revision> {
        let unsaved = std::mem::take(&mut self.unsaved);
        self.revisions.iter().filter(|revision| unsaved.contains(&revision.id)).collect()
    }

    /// Takes the store's revisions in place of ours, after it was pruned or cleared. The current one stays.
    pub fn replace_stored(&mut self, stored: Vec<Revision>) {
        self.unsaved.extend(self.current);
        self.revisions.retain(|revision| self.unsaved.contains(&revision.id));
        self.revisions.extend(stored.into_iter().filter(|revision| !self.unsaved.contains(&revision.id)));
        self.revisions.sort_by_key(|revision| revision.saved);
    }
}

fn add_new(all: &mut Vec<Change>, more: Vec<Change>) {
    for change in more {
        if !all.contains(&change) {
            all.push(change);
        }
    }
}

/// `None` if the case has nothing to show for this revision.
fn measure(case: &CaseState, revision: Digest, index: &RunIndex) -> Option<Measurement> {
    let CaseState { plan, row, .. } = case;
    let score = row.score(&Arm::WITH);
    let triggers = Firing::in_arm(row, &Arm::WITH).and_then(|firing| firing.rate());
    let cell = plan.cells.first()?;
    let shows_older_files = case.cells().any(|(_, state)| state.shows_older_files);
    if cell.spec.revision != revision || shows_older_files || (score.is_none() && triggers.is_none()) {
        return None;
    }
    let Case { task, graders, .. } = &*cell.spec.case;
    let model = &cell.spec.key.model;
    let weights: Vec<f64> = graders.iter().map(|grader| grader.weight).collect();
    let trigger_checks: Vec<_> = cell.spec.case.trigger_graders().map(|grader| &grader.check).collect();
    let is_full = |rate: Option<Rate>| rate.is_some_and(|rate| rate.n >= f64::from(cell.runs));
    let series: BTreeSet<Series> = case.cells().filter_map(|(_, state)| state.series).collect();
    Some(Measurement {
        result: CaseResult {
            name: row.entry.name.clone(),
            terms: Digest::of(&(task, &plan.checks, weights, model)),
            score,
            baseline: row.baseline(),
            triggers,
            trigger_terms: Some(Digest::of(&(task, trigger_checks, model))),
            series: series.into_iter().collect(),
            conditions: conditions(case, index),
        },
        is_scored_in_full: is_full(score),
        is_probed_in_full: is_full(triggers),
        has_baseline_arm: row.cell(&Arm::WITHOUT, Purpose::Score).is_some(),
    })
}

fn conditions(case: &CaseState, index: &RunIndex) -> Option<Conditions> {
    let spec = &case.plan.cells.first()?.spec;
    let graders: Vec<_> = spec.case.graders.iter().map(|grader| (&grader.check, grader.weight)).collect();
    Some(Conditions {
        prompt: Digest::of(&spec.case.task.prompt),
        task: Digest::of(&spec.case.task),
        graders: Digest::of(&graders),
        grants: Digest::of(&spec.grants),
        judge: graders.iter().any(|(check, _)| check.is_judged()).then(|| spec.judge.clone()),
        cli_version: spec.cli_version.clone(),
        model_asked: spec.key.model.clone(),
        model_answering: index.model_behind(&spec.key.model).cloned(),
    })
}
