//! Keeps the engine's runs and history in step with the store, which other processes may share.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::history::RevisionHistory;
use super::project::{Project, name_changes};
use super::results::{CaseTable, RunIndex};
use crate::model::arm::Version;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::model::run::RunId;
use crate::store::{Journal, JournalEntry, RevisionFiles, Store};
use crate::workspace::{RestorePlan, Scratch};

pub struct Storage {
    store: Arc<Store>,
    journal: Journal,
    /// Some stored runs have been dropped from memory.
    is_trimmed: bool,
}

impl Storage {
    pub fn new(store: Arc<Store>) -> Self {
        Self { journal: store.journal(), store, is_trimmed: false }
    }

    pub fn dir(&self) -> &Path {
        self.store.dir()
    }

    pub fn read_history(&self) -> RevisionHistory {
        RevisionHistory::new(self.store.revisions())
    }

    /// Reads what was stored since the last call. `is_ours` names the runs that will arrive from their own tasks.
    pub fn catch_up(
        &mut self,
        index: &mut RunIndex,
        history: &mut RevisionHistory,
        is_ours: impl Fn(RunId) -> bool,
    ) -> io::Result<()> {
        let was_replaced = self.journal.rewind_if_replaced();
        let mut entries = Vec::new();
        self.journal.read(|entry| entries.push(entry))?;
        if was_replaced {
            index.keep_only_stored(&entries.iter().map(JournalEntry::run).collect());
            history.replace_stored(self.store.revisions());
        }
        index.add_stored(entries, is_ours);
        Ok(())
    }

    /// Makes the project's files the current revision.
    pub fn enter_revision(
        &mut self,
        project: &Project,
        earlier: &Project,
        history: &mut RevisionHistory,
        now: Timestamp,
    ) {
        let is_known = history.get(project.revision).is_some();
        let has_new_arm = project.settings.comparisons.len() > earlier.settings.comparisons.len();
        if self.is_trimmed && (has_new_arm || (is_known && project.revision != earlier.revision)) {
            // Older runs may hold again, so the next `catch_up` brings them back into memory.
            self.journal.rewind();
            self.is_trimmed = false;
        }
        if is_known {
            return history.return_to(project.revision, now);
        }
        if project.current.is_empty() {
            return;
        }
        let parent = history.latest();
        let changes = parent.map(|parent| self.changed_files(parent, project)).unwrap_or_default();
        history.add(Revision {
            id: project.revision,
            saved: now,
            parent: parent.map(|parent| parent.id),
            changes: changes.iter().map(Change::to_string).collect(),
            descriptions: project.descriptions(),
            commit: project.commit(),
            ..Revision::default()
        });
    }

    /// What has changed since the user last had results.
    pub fn changes_since_results(
        &self,
        project: &Project,
        history: &RevisionHistory,
        board: &CaseTable,
        index: &RunIndex,
    ) -> Vec<Change> {
        let Some(earlier) = history.latest_with_results() else { return Vec::new() };
        [self.changed_files(earlier, project), RevisionHistory::changed_conditions(earlier, board, index)].concat()
    }

    /// Restoring can be undone, so it fails unless the present revision is in the store.
    pub fn plan_restore(&self, revision: Digest, project: &Project, scratch: &Scratch) -> io::Result<RestorePlan> {
        self.store.manifest(project.revision)?;
        project.plan_restore(revision, &self.store, scratch)
    }

    /// How the project's files differ from a revision's.
    fn changed_files(&self, earlier: &Revision, project: &Project) -> Vec<Change> {
        let digests = |manifest: &RevisionFiles| -> BTreeMap<String, Digest> {
            manifest.iter().map(|(path, file)| (path.clone(), file.digest)).collect()
        };
        if earlier.id == project.revision {
            return Vec::new();
        }
        let Ok(before) = self.store.manifest(earlier.id) else { return Vec::new() };
        name_changes(&project.suite, [&digests(&before), &digests(&project.manifest)], &earlier.descriptions)
    }

    pub fn save_history(&self, history: &mut RevisionHistory, project: &Project) -> io::Result<()> {
        for revision in history.take_unsaved() {
            if revision.id == project.revision {
                let files = project.current.values().flat_map(|snapshot| snapshot.stored_files());
                self.store.put_revision(revision, &project.manifest, &Vec::from_iter(files.map(|(_, file)| file)))?;
            } else {
                self.store.put_revision(revision, &self.store.manifest(revision.id)?, &[])?;
            }
        }
        Ok(())
    }

    /// Brings memory and the store back within their limits, and spares what the board shows. Returns whether the
    /// history changed.
    pub fn prune(
        &mut self,
        board: &CaseTable,
        project: &Project,
        index: &mut RunIndex,
        history: &mut RevisionHistory,
    ) -> io::Result<bool> {
        let cells = board.cases().iter().flat_map(|case| &case.row.cells);
        let shown: HashSet<RunId> =
            cells.flat_map(|cell| cell.runs().chain(&cell.stale)).map(|run| run.record.id).collect();
        let mut revisions = vec![project.revision];
        for arm in &project.settings.comparisons {
            if let Version::Revision(id) = arm.version {
                revisions.push(id);
            }
        }
        self.is_trimmed |= index.trim(&shown);
        let has_pruned = self.store.prune(&shown, &revisions)?;
        if has_pruned {
            history.replace_stored(self.store.revisions());
        }
        Ok(has_pruned)
    }
}
