//! The runs and verdicts that the engine knows of, from the store and from this process.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::sync::Arc;

use jiff::Timestamp;

use super::estimates::Estimates;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Record, RunId};
use crate::model::verdict::{Outcome, Verdict};
use crate::store::{Entry, Journal};

/// A case's older runs stay on disk only, which keeps memory flat over a day of edits.
const REMEMBERED_RUNS: usize = 120;

pub(super) struct Ledger {
    journal: Journal,
    cases: HashMap<CaseId, CaseRuns>,
    verdicts: HashMap<RunId, Vec<(Digest, Arc<Verdict>)>>,
    /// Runs whose files could not be read.
    damaged: HashSet<RunId>,
    /// Some stored runs are not in memory.
    trimmed: bool,
    pub estimates: Estimates,
    pub last_run_ended: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct CaseRuns {
    /// In the order in which they ended.
    pub runs: Vec<Known>,
    /// The skills that any run on any revision touched.
    pub touched: BTreeSet<String>,
}

pub(super) struct Known {
    pub record: Arc<Record>,
    pub tenure: Tenure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tenure {
    /// Made by another process, earlier or alongside.
    Stored,
    Ours,
    /// Ours, but shown only until the next batch: it was lost, or could not be stored.
    Passing,
}

static NO_RUNS: CaseRuns = CaseRuns { runs: Vec::new(), touched: BTreeSet::new() };

impl Ledger {
    pub fn new(journal: Journal) -> Self {
        let (cases, verdicts, damaged, estimates) = Default::default();
        Self { journal, cases, verdicts, damaged, trimmed: false, estimates, last_run_ended: None }
    }

    pub fn case(&self, id: &CaseId) -> &CaseRuns {
        self.cases.get(id).unwrap_or(&NO_RUNS)
    }

    pub fn verdict(&self, run: RunId, check: Digest) -> Option<&Arc<Verdict>> {
        self.verdicts.get(&run)?.iter().find(|(key, _)| *key == check).map(|(_, verdict)| verdict)
    }

    /// Reads what was stored since the last call. `in_flight` are our own runs, which arrive by another way.
    /// Returns whether the store was pruned or cleared meanwhile.
    pub fn catch_up(&mut self, in_flight: impl Fn(RunId) -> bool) -> io::Result<bool> {
        let replaced = self.journal.was_replaced();
        let mut entries = Vec::new();
        self.journal.read(|entry| entries.push(entry))?;
        if replaced {
            let stored: HashSet<RunId> = entries.iter().map(Entry::run).collect();
            self.retain(|_, known| known.tenure == Tenure::Passing || stored.contains(&known.record.id));
        }
        for entry in entries {
            match entry {
                Entry::Run(record) if in_flight(record.id) || self.damaged.contains(&record.id) => {}
                Entry::Run(record) if record.ending.loss().is_some() => self.note_touched(&record),
                Entry::Run(record) => self.add(record, Tenure::Stored),
                Entry::Verdict { run, check, verdict } => self.add_verdict(run, check, verdict),
            }
        }
        Ok(replaced)
    }

    /// Makes the next `catch_up` bring back the runs that were trimmed.
    pub fn recall(&mut self) {
        if std::mem::take(&mut self.trimmed) {
            self.journal.rewind();
        }
    }

    pub fn note_touched(&mut self, record: &Record) {
        self.cases.entry(record.case.clone()).or_default().touched.extend(record.activity.touched.iter().cloned());
    }

    pub fn add(&mut self, record: Arc<Record>, tenure: Tenure) {
        if self.verdicts.contains_key(&record.id) {
            return;
        }
        self.verdicts.insert(record.id, Vec::new());
        self.note_touched(&record);
        if record.ending.loss().is_none() {
            self.estimates.learn_run(&record);
            self.last_run_ended = self.last_run_ended.max(Some(record.ended()));
        }
        self.cases.entry(record.case.clone()).or_default().runs.push(Known { record, tenure });
    }

    pub fn add_verdict(&mut self, run: RunId, check: Digest, verdict: Arc<Verdict>) {
        if let Some(verdicts) = self.verdicts.get_mut(&run)
            && !verdicts.iter().any(|(key, _)| *key == check)
        {
            self.estimates.learn_verdict(&verdict);
            verdicts.push((check, verdict));
        }
    }

    /// Forgets the case's lost runs and ungraded verdicts, among the runs that `again` picks, so that they are redone.
    pub fn retry(&mut self, case: &CaseId, again: impl Fn(&Record) -> bool) {
        let Some(CaseRuns { runs, .. }) = self.cases.get_mut(case) else { return };
        for passing in runs.extract_if(.., |known| known.tenure == Tenure::Passing && again(&known.record)) {
            self.verdicts.remove(&passing.record.id);
        }
        for known in runs.iter().filter(|known| again(&known.record)) {
            let verdicts = self.verdicts.entry(known.record.id).or_default();
            verdicts.retain(|(_, verdict)| verdict.outcome != Outcome::Ungraded);
        }
    }

    pub fn discard(&mut self, damaged: RunId) {
        self.damaged.insert(damaged);
        self.retain(|_, known| known.record.id != damaged);
    }

    /// Drops from memory each case's oldest runs, but for the `shown` ones.
    pub fn trim(&mut self, shown: &HashSet<RunId>) {
        let before = self.verdicts.len();
        self.retain(|newer, known| newer < REMEMBERED_RUNS || shown.contains(&known.record.id));
        self.trimmed |= self.verdicts.len() < before;
    }

    /// `keep` is also told how many of the case's runs are newer.
    fn retain(&mut self, keep: impl Fn(usize, &Known) -> bool) {
        for CaseRuns { runs, .. } in self.cases.values_mut() {
            runs.sort_by_key(|known| known.record.started);
            let mut newer = runs.len();
            let dropped = runs.extract_if(.., |known| {
                newer -= 1;
                !keep(newer, known)
            });
            dropped.for_each(|known| drop(self.verdicts.remove(&known.record.id)));
        }
    }
}
