//! Every run and verdict that the engine knows of: stored, made by this process, or still running.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::estimates::Estimates;
use crate::engine::plan::{ReachedSkills, RunSpec};
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Purpose, Record, RunId, RunKey, Series};
use crate::model::verdict::{Outcome, Verdict};
use crate::store::JournalEntry;

/// A case's older runs stay on disk only, which keeps memory flat over a day of edits.
const REMEMBERED_RUNS: usize = 120;

/// A count of the runs and verdicts added so far, by which a batch tells its own from earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

#[derive(Default)]
pub struct RunIndex {
    cases: HashMap<CaseId, CaseRuns>,
    /// The typed prompts that were probed, by their keys' base. Their probes also serve the cases made from them.
    typed_prompts: HashMap<Digest, BTreeSet<CaseId>>,
    /// Has an entry for every ended run.
    verdicts: HashMap<RunId, Vec<IndexedVerdict>>,
    running: Vec<RunningRun>,
    /// Runs that have just ended, whose whole evidence is still in memory.
    fresh: HashSet<RunId>,
    /// Runs whose files could not be read.
    damaged: HashSet<RunId>,
    /// By the model that was asked for, the latest run that says which one answered.
    latest_answers: HashMap<Option<String>, Arc<Record>>,
    estimates: Estimates,
    reused_before: Timestamp,
    clock: Tick,
    changed: ChangedCases,
}

#[derive(Default)]
struct CaseRuns {
    runs: Vec<IndexedRun>,
    reached: ReachedSkills,
}

pub struct IndexedRun {
    pub record: Arc<Record>,
    pub origin: RunOrigin,
    pub added: Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunOrigin {
    /// Made by another process, earlier or alongside.
    Earlier,
    ThisSession,
    /// Made by this process, and not to be found in the store again: it was lost, or could not be written.
    Unsaved,
}

pub struct IndexedVerdict {
    check: Digest,
    pub verdict: Arc<Verdict>,
    pub added: Tick,
}

pub struct RunningRun {
    pub id: RunId,
    pub spec: Arc<RunSpec>,
    pub series: Series,
    pub since: Timestamp,
}

/// The cases whose cells have to be worked out again.
#[derive(Default)]
pub struct ChangedCases {
    pub all: bool,
    pub some: HashSet<CaseId>,
    /// The bases of the keys of typed prompts, whose runs other cases may show too.
    pub typed_prompts: HashSet<Digest>,
}

impl ChangedCases {
    fn add_run(&mut self, case: &CaseId, key: &RunKey) {
        self.some.insert(case.clone());
        if key.is_typed_prompt {
            self.typed_prompts.insert(key.base);
        }
    }
}

impl RunIndex {
    pub fn new(now: Timestamp) -> Self {
        Self { reused_before: now, ..Self::default() }
    }

    /// A run that started before this is shown as reused.
    pub fn reused_before(&self) -> Timestamp {
        self.reused_before
    }

    /// A save or a batch has begun.
    pub fn mark_as_reused(&mut self, before: Timestamp) {
        self.reused_before = before;
        self.changed.all = true;
    }

    pub fn now(&self) -> Tick {
        self.clock
    }

    pub fn estimates(&self) -> &Estimates {
        &self.estimates
    }

    /// The ended runs that could bear on a cell: its case's, and for a probe those of the same prompt as it was typed.
    pub fn runs_for<'a>(&'a self, spec: &'a RunSpec) -> impl Iterator<Item = &'a IndexedRun> {
        self.cases_for(spec).flat_map(|case| &case.runs)
    }

    pub fn reached_skills(&self, spec: &RunSpec) -> ReachedSkills {
        let mut all = ReachedSkills::default();
        for case in self.cases_for(spec) {
            all.extend(&case.reached);
        }
        all
    }

    fn cases_for<'a>(&'a self, spec: &'a RunSpec) -> impl Iterator<Item = &'a CaseRuns> {
        let typed = match spec.key.purpose() {
            Purpose::Probe => self.typed_prompts.get(&spec.key.base),
            Purpose::Score => None,
        };
        let others = typed.into_iter().flatten().filter(|id| **id != spec.case.id);
        others.chain([&spec.case.id]).filter_map(|id| self.cases.get(id))
    }

    /// The model that last answered to a name, or to none.
    pub fn model_behind(&self, name: &Option<String>) -> Option<&String> {
        self.latest_answers.get(name)?.model.as_ref()
    }

    /// The runs under way that could bear on a cell, as with `runs_for`.
    pub fn running_for<'a>(&'a self, spec: &'a RunSpec) -> impl Iterator<Item = &'a RunningRun> {
        let is_probe = spec.key.purpose() == Purpose::Probe;
        self.running
            .iter()
            .filter(move |run| run.spec.case.id == spec.case.id || (is_probe && run.spec.key.is_typed_prompt))
    }

    pub fn verdict(&self, run: RunId, check: Digest) -> Option<&IndexedVerdict> {
        self.verdicts.get(&run)?.iter().find(|indexed| indexed.check == check)
    }

    /// The latest verdict that a judge gave on this run for the grader of this name, under any rubric.
    pub fn last_judged(&self, run: RunId, grader: &str) -> Option<&Arc<Verdict>> {
        let verdicts = self.verdicts.get(&run)?.iter().map(|indexed| &indexed.verdict);
        verdicts.rev().find(|verdict| !verdict.votes.is_empty() && verdict.grader.as_deref() == Some(grader))
    }

    pub fn is_fresh(&self, run: RunId) -> bool {
        self.fresh.contains(&run)
    }

    pub fn take_changed(&mut self) -> ChangedCases {
        std::mem::take(&mut self.changed)
    }

    pub fn mark_changed(&mut self, case: &CaseId) {
        self.changed.some.insert(case.clone());
    }

    pub fn start(&mut self, run: RunningRun) {
        self.changed.add_run(&run.spec.case.id, &run.spec.key);
        self.running.push(run);
    }

    /// The run has ended, or is being stopped.
    pub fn remove_running(&mut self, id: RunId) {
        for run in self.running.extract_if(.., |run| run.id == id) {
            self.changed.add_run(&run.spec.case.id, &run.spec.key);
        }
    }

    /// Adds a run of this process, whose evidence stays in memory until `release_evidence`.
    pub fn add_fresh(&mut self, record: Arc<Record>, origin: RunOrigin) {
        self.fresh.insert(record.id);
        self.add(record, origin);
    }

    pub fn release_evidence(&mut self, record: &Record) {
        if self.fresh.remove(&record.id) {
            self.changed.add_run(&record.case, &record.key);
        }
    }

    pub fn add(&mut self, record: Arc<Record>, origin: RunOrigin) {
        if self.verdicts.contains_key(&record.id) {
            return;
        }
        self.verdicts.insert(record.id, Vec::new());
        self.note_reached_skills(&record);
        if record.ending.loss().is_none() {
            // The first cost or duration changes every cell's estimate.
            self.changed.all |= self.estimates.run(&record.case, &record.arm, &record.key).is_none();
            self.estimates.learn_run(&record);
            self.note_model(&record);
        }
        if record.key.is_typed_prompt {
            self.typed_prompts.entry(record.key.base).or_default().insert(record.case.clone());
        }
        self.clock.0 += 1;
        self.cases.entry(record.case.clone()).or_default().runs.push(IndexedRun { record, origin, added: self.clock });
    }

    fn note_model(&mut self, record: &Arc<Record>) {
        let latest = self.latest_answers.get(&record.key.model);
        if record.model.is_some() && latest.is_none_or(|latest| latest.started < record.started) {
            self.changed.all |= latest.is_some_and(|latest| latest.model != record.model);
            self.latest_answers.insert(record.key.model.clone(), record.clone());
        }
    }

    /// Even a run that does not count shows which skills its case can reach.
    pub fn note_reached_skills(&mut self, record: &Record) {
        self.cases.entry(record.case.clone()).or_default().reached.note(&record.activity);
        self.changed.add_run(&record.case, &record.key);
    }

    /// The first verdict of a check stands, unless it gave no answer, or more votes have been added to it.
    pub fn add_verdict(&mut self, run: RunId, check: Digest, verdict: Arc<Verdict>) {
        let Some(verdicts) = self.verdicts.get_mut(&run) else { return };
        let stands =
            |earlier: &Verdict| earlier.outcome != Outcome::Ungraded && earlier.votes.len() >= verdict.votes.len();
        verdicts.retain(|earlier| earlier.check != check || stands(&earlier.verdict));
        if verdicts.iter().all(|earlier| earlier.check != check) {
            self.estimates.learn_verdict(&verdict);
            self.clock.0 += 1;
            verdicts.push(IndexedVerdict { check, verdict, added: self.clock });
        }
    }

    /// Takes in lines of the store's journal. `is_ours` names the runs that have yet to arrive from their own tasks.
    pub fn add_stored(&mut self, entries: Vec<JournalEntry>, is_ours: impl Fn(RunId) -> bool) {
        self.changed.all |= !entries.is_empty();
        for entry in entries {
            match entry {
                JournalEntry::Run(record) if is_ours(record.id) || self.damaged.contains(&record.id) => {}
                JournalEntry::Run(record) if record.ending.loss().is_some() => self.note_reached_skills(&record),
                JournalEntry::Run(record) => self.add(record, RunOrigin::Earlier),
                JournalEntry::Verdict { run, check, verdict } => self.add_verdict(run, check, verdict),
            }
        }
    }

    /// The store was pruned or cleared, and holds only these runs now.
    pub fn keep_only_stored(&mut self, stored: &HashSet<RunId>) {
        self.retain(|_, run| run.origin == RunOrigin::Unsaved || stored.contains(&run.record.id));
        self.changed.all = true;
    }

    pub fn discard(&mut self, damaged: RunId) {
        self.damaged.insert(damaged);
        self.retain(|_, run| run.record.id != damaged);
        self.changed.all = true;
    }

    /// Drops from memory each case's oldest runs, but for the `shown` ones. Returns whether there were any.
    pub fn trim(&mut self, shown: &HashSet<RunId>) -> bool {
        let before = self.verdicts.len();
        self.retain(|newer, run| newer < REMEMBERED_RUNS || shown.contains(&run.record.id));
        self.verdicts.len() < before
    }

    /// `keep` is also told how many of the case's runs are newer.
    fn retain(&mut self, keep: impl Fn(usize, &IndexedRun) -> bool) {
        for CaseRuns { runs, .. } in self.cases.values_mut() {
            runs.sort_by_key(|run| run.record.started);
            let mut newer = runs.len();
            runs.retain(|run| {
                newer -= 1;
                let is_kept = keep(newer, run);
                if !is_kept {
                    self.verdicts.remove(&run.record.id);
                }
                is_kept
            });
        }
    }
}
