//! Keeps the store within its size, oldest first.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use walkdir::WalkDir;

use super::{Entry, Store, lock};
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

/// What goes or stays as one: a revision, or all runs of a series, since dropping some could skew the rest.
#[derive(Default)]
struct Unit {
    spared: bool,
    runs: Vec<RunId>,
    files: Vec<PathBuf>,
}

impl Store {
    pub fn summary(&self) -> io::Result<Summary> {
        let mut runs = 0;
        self.journal().read(|entry| runs += usize::from(matches!(entry, Entry::Run(_))))?;
        Ok(Summary { runs, revisions: self.revisions().len(), bytes: self.bytes(), limit: self.limit })
    }

    pub fn clear(&self) -> io::Result<()> {
        let _alone = lock(&self.dir, File::lock)?;
        files::write(&self.journal_path(), "")?;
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

        // Spared units first, then newest first, for as long as they fit.
        let mut units: Vec<Unit> = self.units(&entries, in_use, revisions_in_use).into_values().rev().collect();
        units.sort_by_key(|unit| !unit.spared);
        let line_bytes = self.journal_path().metadata().map_or(0, |file| file.len());
        let bytes_per_run = line_bytes / units.iter().map(|unit| unit.runs.len() as u64).sum::<u64>().max(1);
        let (mut kept_files, mut kept_runs, mut total) = (HashSet::new(), HashSet::new(), 0);
        for unit in &units {
            let added: HashSet<&PathBuf> = unit.files.iter().filter(|file| !kept_files.contains(file)).collect();
            total +=
                added.iter().filter_map(|file| sizes.get(*file)).sum::<u64>() + bytes_per_run * unit.runs.len() as u64;
            if !unit.spared && total > self.limit - self.limit / 10 {
                break;
            }
            kept_files.extend(added);
            kept_runs.extend(unit.runs.iter().copied());
        }

        // The journal goes first, so that it never names a run whose files are gone.
        let mut journal = String::new();
        for entry in entries.iter().filter(|entry| kept_runs.contains(&entry.run())) {
            journal.extend([&serde_json::to_string(entry)?, "\n"]);
        }
        files::write(&self.journal_path(), journal)?;
        sizes.keys().filter(|file| !kept_files.contains(file)).try_for_each(fs::remove_file)?;
        Ok(true)
    }

    fn units(
        &self,
        entries: &[Entry],
        in_use: &HashSet<RunId>,
        revisions_in_use: &[Digest],
    ) -> BTreeMap<(Timestamp, Digest), Unit> {
        let mut units: BTreeMap<_, Unit> = BTreeMap::new();
        for entry in entries {
            let Entry::Run(record) = entry else { continue };
            let unit = units.entry((record.series.started, record.key.base)).or_default();
            unit.spared |= in_use.contains(&record.id);
            unit.runs.push(record.id);
            unit.files.extend(self.run_files(record.id));
            unit.files.extend(self.blobs_of_run(record.id).into_iter().map(|digest| self.blobs.path(digest)));
        }
        for (age, revision) in self.revisions().into_iter().rev().enumerate() {
            let spared = revisions_in_use.contains(&revision.id);
            if spared || age < MAX_REVISIONS {
                let contents = self.manifest(revision.id).unwrap_or_default().into_values().map(|file| file.digest);
                let blobs = contents.chain([revision.id]).map(|digest| self.blobs.path(digest));
                let files = blobs.chain([self.revision_file(revision.id)]).collect();
                units.insert((revision.saved, revision.id), Unit { spared, runs: Vec::new(), files });
            }
        }
        units
    }

    fn bytes(&self) -> u64 {
        sizes(&self.dir).map(|(_, size)| size).sum()
    }
}

fn sizes(folder: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.metadata().map_or(0, |file| file.len()), file)).map(|(size, file)| (file.into_path(), size))
}
