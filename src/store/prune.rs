//! Keeps the store within its size. Revisions that were never run go first, then whatever is oldest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use walkdir::WalkDir;

use super::{JournalEntry, Store, lock};
use crate::model::digest::Digest;
use crate::model::run::RunId;
use crate::os::files;

/// Opening reads every revision, so their number is limited as well as their size.
const MAX_REVISIONS: usize = 500;

const FOLDERS: [&str; 3] = ["runs", "revisions", "blobs"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub runs: usize,
    pub revisions: usize,
    pub bytes: u64,
    pub limit: u64,
}

/// How much a unit is worth keeping, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    NeverRun,
    Paid,
    InUse,
}

/// What goes or stays as one: a revision, or all runs of a series, since dropping some could skew the rest.
struct Unit {
    worth: Worth,
    made: Timestamp,
    /// Empty for a revision.
    runs: Vec<RunId>,
    files: Vec<PathBuf>,
}

impl Store {
    pub fn summary(&self) -> io::Result<Summary> {
        let mut runs = 0;
        self.journal().read(|entry| runs += usize::from(matches!(entry, JournalEntry::Run(_))))?;
        Ok(Summary { runs, revisions: self.revisions().len(), bytes: self.bytes(), limit: self.limit })
    }

    pub fn clear(&self) -> io::Result<()> {
        let _alone = lock(&self.dir, File::lock)?;
        files::write(&self.journal_path(), "")?;
        if self.hashes_file().exists() {
            fs::remove_file(self.hashes_file())?;
        }
        FOLDERS.iter().map(|name| self.dir.join(name)).filter(|folder| folder.exists()).try_for_each(fs::remove_dir_all)
    }

    /// Returns whether the store was past its limit. If so it frees a tenth more than it must, to last a while.
    pub fn prune(&self, in_use: &HashSet<RunId>, revisions_in_use: &[Digest]) -> io::Result<bool> {
        let revision_count = fs::read_dir(self.dir.join("revisions")).map_or(0, Iterator::count);
        if self.bytes() <= self.limit && revision_count <= MAX_REVISIONS + MAX_REVISIONS / 10 {
            return Ok(false);
        }
        let _alone = lock(&self.dir, File::lock)?;
        let mut entries = Vec::new();
        self.journal().read(|entry| entries.push(entry))?;
        let sizes: HashMap<PathBuf, u64> = FOLDERS.iter().flat_map(|name| sizes(&self.dir.join(name))).collect();

        let mut units = self.series_units(&entries, in_use);
        units.extend(self.revision_units(revisions_in_use));
        units.sort_by_key(|unit| Reverse((unit.worth, unit.made)));
        let kept = self.those_that_fit(&units, &sizes);
        let kept_runs: HashSet<&RunId> = kept.iter().flat_map(|unit| &unit.runs).collect();
        let kept_files: HashSet<&PathBuf> = kept.iter().flat_map(|unit| &unit.files).collect();

        // The journal goes first, so that it never names a run whose files are gone.
        let mut journal = String::new();
        for entry in entries.iter().filter(|entry| kept_runs.contains(&entry.run())) {
            journal.extend([&serde_json::to_string(entry)?, "\n"]);
        }
        files::write(&self.journal_path(), journal)?;
        sizes.keys().filter(|file| !kept_files.contains(file)).try_for_each(fs::remove_file)?;
        Ok(true)
    }

    /// The first units, for as long as they fit. Those in use always do.
    fn those_that_fit<'a>(&self, units: &'a [Unit], sizes: &HashMap<PathBuf, u64>) -> Vec<&'a Unit> {
        let journal_bytes = self.journal_path().metadata().map_or(0, |file| file.len());
        let bytes_per_run = journal_bytes / units.iter().map(|unit| unit.runs.len() as u64).sum::<u64>().max(1);
        let mut kept = Vec::new();
        let mut counted_files = HashSet::new();
        let mut total = 0;
        let mut revisions = 0;
        for unit in units {
            let may_go = unit.worth != Worth::InUse;
            if unit.runs.is_empty() {
                revisions += 1;
                if may_go && revisions > MAX_REVISIONS {
                    continue;
                }
            }
            total += bytes_per_run * unit.runs.len() as u64;
            for file in &unit.files {
                if counted_files.insert(file) {
                    total += sizes.get(file).unwrap_or(&0);
                }
            }
            if may_go && total > self.limit - self.limit / 10 {
                break;
            }
            kept.push(unit);
        }
        kept
    }

    fn series_units(&self, entries: &[JournalEntry], in_use: &HashSet<RunId>) -> Vec<Unit> {
        let mut units = BTreeMap::new();
        for entry in entries {
            let JournalEntry::Run(record) = entry else { continue };
            let made = record.series.started;
            let empty = Unit { worth: Worth::Paid, made, runs: Vec::new(), files: Vec::new() };
            let unit = units.entry((made, record.key.base)).or_insert(empty);
            if in_use.contains(&record.id) {
                unit.worth = Worth::InUse;
            }
            unit.runs.push(record.id);
            unit.files.extend(self.run_files(record.id));
            unit.files.extend(self.blobs_of_run(record.id).into_iter().map(|digest| self.blobs.path(digest)));
        }
        units.into_values().collect()
    }

    fn revision_units(&self, in_use: &[Digest]) -> Vec<Unit> {
        let mut units = Vec::new();
        for revision in self.revisions() {
            let worth = if in_use.contains(&revision.id) {
                Worth::InUse
            } else if revision.spent_usd > 0.0 {
                Worth::Paid
            } else {
                Worth::NeverRun
            };
            let contents = self.manifest(revision.id).unwrap_or_default().into_values().map(|file| file.digest);
            let blobs = contents.chain([revision.id]).map(|digest| self.blobs.path(digest));
            let files = blobs.chain([self.revision_file(revision.id)]).collect();
            units.push(Unit { worth, made: revision.saved, runs: Vec::new(), files });
        }
        units
    }

    fn bytes(&self) -> u64 {
        sizes(&self.dir).map(|(_, size)| size).sum()
    }
}

/// Links are not followed: a store can come from a shared cache, and what this lists may be deleted.
fn sizes(folder: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    let files =
        WalkDir::new(folder).follow_root_links(false).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| {
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        (file.into_path(), size)
    })
}
