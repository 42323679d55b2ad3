//! The hash of each file as its author left it. They are kept between processes, so an unchanged file costs one `stat`.
//!
//! No system says who wrote a file. So a change is put down to a run only if it came while the run's programs were
//! at work, to a file that is named like a log, and took away nothing that was there. Any other is the author's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::activity::{Period, ProgramClock};
use super::names::is_log;
use super::stamps::{Stamp, changed_at};
use crate::model::digest::Digest;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::files;

/// File times are coarse, so a file this fresh could change again without showing it.
const SETTLING: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileVersion {
    pub size: u64,
    pub digest: Digest,
}

impl FileVersion {
    /// Whether `bytes` are this version, or this version with more at its end.
    pub fn starts(self, bytes: &[u8]) -> bool {
        bytes.get(..self.size as usize).is_some_and(|start| Digest::of_bytes(start) == self.digest)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct HashedFile {
    /// `None` while the file is too fresh for its stamp to be trusted.
    stamp: Option<Stamp>,
    pub present: FileVersion,
    /// Without what runs added. `None` if they made the file.
    pub authored: Option<FileVersion>,
    #[serde(skip)]
    seen_in_this_scan: bool,
}

/// Every key is a real path.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FileHashes {
    files: HashMap<String, HashedFile>,
    /// By folder, how often a file in it changed under running programs.
    edits_during_runs: BTreeMap<String, u32>,
    empty_folders: BTreeSet<String>,
    periods: Vec<Period>,
    #[serde(skip)]
    clock: ProgramClock,
    #[serde(skip)]
    is_unsaved: bool,
}

fn key(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl FileHashes {
    /// A missing or damaged file costs only the time to hash everything again.
    pub fn load(file: &Path, clock: ProgramClock) -> Self {
        let saved = files::read(file, MAX_BLOB_BYTES).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let saved: Self = saved.unwrap_or_default();
        clock.recall(&saved.periods);
        Self { clock, ..saved }
    }

    pub fn save(&mut self, file: &Path) -> io::Result<()> {
        let periods = self.clock.ended_periods();
        if self.is_unsaved || periods != self.periods {
            self.periods = periods;
            files::write(file, serde_json::to_vec(self)?)?;
            self.is_unsaved = false;
        }
        Ok(())
    }

    pub fn hash(&mut self, path: &Path, metadata: &Metadata) -> io::Result<HashedFile> {
        let stamp = Stamp::of(metadata);
        let mut earlier = None;
        if let Some(known) = self.files.get_mut(&*path.to_string_lossy()) {
            known.seen_in_this_scan = true;
            if known.stamp == Some(stamp) {
                return Ok(*known);
            }
            earlier = Some(*known);
        }
        let is_settled = Timestamp::now().duration_since(changed_at(metadata)) > SETTLING;
        let bytes = files::read(path, MAX_BLOB_BYTES)?;
        let present = FileVersion { size: bytes.len() as u64, digest: Digest::of_bytes(&bytes) };

        let mut authored = earlier.and_then(|earlier| earlier.authored);
        if earlier.is_none_or(|earlier| earlier.present != present) {
            // The file may have changed again since `metadata` was read.
            let during_runs = self.clock.were_running_at(changed_at(&path.metadata()?));
            let only_grew = authored.is_none_or(|version| version.starts(&bytes));
            if !(during_runs && is_log(path) && only_grew) {
                authored = Some(present);
                if during_runs {
                    self.count_edit(path);
                }
            }
        }
        let hashed = HashedFile { stamp: is_settled.then_some(stamp), present, authored, seen_in_this_scan: true };
        self.files.insert(key(path), hashed);
        self.is_unsaved = true;
        Ok(hashed)
    }

    fn count_edit(&mut self, file: &Path) {
        *self.edits_during_runs.entry(key(file.parent().unwrap_or(file))).or_default() += 1;
    }

    /// Runs that read a folder in place may have seen both sides of an edit to it. This count goes into the folder's
    /// hash, so that undoing the edit does not bring those runs back.
    pub fn edits_during_runs(&self, folder: &Path) -> u32 {
        self.edits_during_runs.get(&key(folder)).copied().unwrap_or_default()
    }

    /// Whether the author left this folder empty, whatever runs or our reports have put in it since.
    pub fn was_left_empty(&self, folder: &Path) -> bool {
        self.empty_folders.contains(&key(folder))
    }

    pub fn note_empty(&mut self, folder: &Path) {
        self.is_unsaved |= self.empty_folders.insert(key(folder));
    }

    /// Forgets the files and folders that are gone.
    pub fn end_scan(&mut self) {
        let is_gone = |path: &String, file: &mut HashedFile| {
            !std::mem::take(&mut file.seen_in_this_scan) && !Path::new(path).exists()
        };
        for (path, file) in self.files.extract_if(is_gone).collect::<Vec<_>>() {
            let path = PathBuf::from(path);
            let folder = path.parent().and_then(|folder| folder.metadata().ok());
            if file.authored.is_some() && folder.is_some_and(|folder| self.clock.were_running_at(changed_at(&folder))) {
                self.count_edit(&path);
            }
            self.is_unsaved = true;
        }
        self.empty_folders.retain(|folder| Path::new(folder).exists());
    }
}
