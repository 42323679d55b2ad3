//! The git repositories that a project's files lie in, and what git has done to those files.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use crate::model::digest::Digest;
use crate::os::git::{GitState, Repository};
use crate::workspace::{Scan, Watched};

/// File times come from a clock that lags by up to this much.
const FILE_CLOCK_LAG: SignedDuration = SignedDuration::from_millis(10);

/// The target's own repository, and any submodule, clone or linked folder among its files.
#[derive(Debug, Default)]
pub struct Repositories {
    /// By work tree, each with where it stood once the files had been read.
    all: BTreeMap<PathBuf, (Repository, GitState)>,
    /// Only these are searched, since a repository can be a whole home folder.
    places: Watched,
}

impl Repositories {
    /// Those that hold what the scan has read so far.
    pub(super) fn read(scan: &mut Scan, earlier: &Self) -> Self {
        let mut all = BTreeMap::new();
        for repository in scan.repositories() {
            let state = repository.state(earlier.state_of(&repository));
            all.insert(repository.work_tree.clone(), (repository, state));
        }
        Self { all, places: scan.places().clone() }
    }

    fn state_of(&self, repository: &Repository) -> Option<&GitState> {
        self.all.get(&repository.work_tree).map(|(_, state)| state)
    }

    /// The innermost one around a real path.
    pub fn around(&self, path: &Path) -> Option<&(Repository, GitState)> {
        path.ancestors().find_map(|folder| self.all.get(folder))
    }

    /// Differs after a checkout, commit, pull, merge or stash in any of them. `None` if there is none.
    pub fn digest(&self) -> Option<Digest> {
        let states: Vec<Digest> = self.all.values().map(|(_, state)| state.digest).collect();
        if states.is_empty() { None } else { Some(Digest::of(&states)) }
    }

    pub fn has_conflicts(&self) -> bool {
        self.all.values().any(|(_, state)| state.has_conflicts)
    }

    /// Whether git brought the changes since `earlier`, in which these files were written.
    pub(super) fn made_changes_since(&self, earlier: &Self, written: &[PathBuf]) -> bool {
        let written = self.by_work_tree(written);
        self.all.iter().any(|(work_tree, (repository, now))| match earlier.state_of(repository) {
            Some(before) if before.digest != now.digest => true,
            // An undo in the editor also brings back contents that git holds, but it leaves the index alone.
            Some(before) if before.index_written == now.index_written => false,
            _ => written.get(work_tree).is_some_and(|files| repository.holds_contents_of_any(files)),
        })
    }

    /// Whether a file that was written after `time` has contents from git. That is the only trace of some commands,
    /// such as `git restore --source` and `git stash apply`.
    pub fn wrote_files_since(&self, time: Timestamp) -> bool {
        !self.all.is_empty() && self.hold_any_written_since(self.places.files(), time)
    }

    /// Whether git has written one of these files, Markdown aside, since they were read at `read_at`.
    pub fn have_replaced_scripts(&self, read_at: Timestamp, among: impl Fn(&Path) -> bool) -> bool {
        if !self.all.values().any(|(repository, state)| repository.has_moved_since(state)) {
            return false;
        }
        let scripts = self.places.files().filter(|file| file.extension().is_none_or(|ending| ending != "md"));
        self.hold_any_written_since(scripts.filter(|file| among(file)), read_at)
    }

    fn hold_any_written_since(&self, files: impl Iterator<Item = PathBuf>, time: Timestamp) -> bool {
        let mut written: Vec<PathBuf> = files.filter(|file| written_since(file, time).is_some()).collect();
        // Nearly every repository holds an empty file.
        written.retain(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0));
        let written = self.by_work_tree(&written);
        written.iter().any(|(work_tree, files)| self.all[*work_tree].0.holds_contents_of_any(files))
    }

    /// The real paths of the files that lie in a repository.
    fn by_work_tree(&self, files: &[PathBuf]) -> BTreeMap<&PathBuf, Vec<PathBuf>> {
        let mut sorted: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in files.iter().filter_map(|file| file.canonicalize().ok()) {
            if let Some((repository, _)) = self.around(&file) {
                sorted.entry(&repository.work_tree).or_default().push(file);
            }
        }
        sorted
    }
}

/// When a file was last written or replaced, if that was after `time`.
pub(super) fn written_since(file: &Path, time: Timestamp) -> Option<Timestamp> {
    let metadata = file.metadata().ok()?;
    let written = Timestamp::new(metadata.ctime(), metadata.ctime_nsec().try_into().ok()?).ok()?;
    if written > time - FILE_CLOCK_LAG { Some(written) } else { None }
}
