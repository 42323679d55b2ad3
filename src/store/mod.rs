//! Runs, verdicts and revisions on disk. `docs/store.md` has the format.
//!
//! Every file is written whole and then renamed, and a run exists once its line is in the journal, so a kill loses
//! only what was in flight. Writers share a lock that pruning takes alone.

mod journal;
mod labels;
mod prune;
mod revisions;
mod runs;

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use journal::{Journal, JournalEntry};
pub use prune::Summary;
pub use revisions::{RevisionFiles, StoredFile};

use crate::model::digest::Digest;
use crate::model::evidence::Evidence;
use crate::model::run::RunId;
use crate::os::blobs::Blobs;
use crate::os::files;

pub const DEFAULT_LIMIT: u64 = 2 << 30;

const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "skilldelta-format";
const OUTPUTS_FILE: &str = "outputs.json";
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    limit: u64,
    blobs: Blobs,
    /// The runs of this process that could not be written.
    unwritten: Mutex<HashMap<RunId, Evidence>>,
}

/// The default store of the plugin at `root`.
pub fn location(data_dir: &Path, root: &Path) -> PathBuf {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| c.is_alphanumeric() || *c == '-').take(40).collect();
    data_dir.join("stores").join(format!("{name}-{}", Digest::of_bytes(root.as_os_str().as_encoded_bytes())))
}

impl Store {
    /// Opens the store in `dir`, or starts one if `dir` is missing or empty.
    pub fn open(dir: &Path, limit: u64) -> anyhow::Result<Self> {
        let remedy = || format!("cannot use the store in {}; choose another folder with --store", dir.display());
        Self::prepare(dir).with_context(remedy)?;
        let dir = dir.canonicalize().with_context(remedy)?;
        Ok(Self { blobs: Blobs { dir: dir.join("blobs") }, dir, limit, unwritten: Mutex::default() })
    }

    fn prepare(dir: &Path) -> anyhow::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let _alone = lock(dir, File::lock)?;
        let marker = dir.join(FORMAT_FILE);
        if !marker.exists() {
            let is_draft = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".tmp");
            ensure!(fs::read_dir(dir)?.flatten().all(is_draft), "it holds other files");
            fs::set_permissions(dir, fs::Permissions::from_mode(0o700))?;
            files::write(&marker, format!("{FORMAT}\n"))?;
            files::write(&dir.join(".gitignore"), "*\n")?;
        }
        match String::from_utf8_lossy(&files::read(&marker, 64)?).trim().parse::<u32>() {
            Ok(FORMAT) => Ok(()),
            Ok(newer) if newer > FORMAT => bail!("a newer skilldelta wrote it (format {newer}); upgrade to open it"),
            _ => bail!("{} is damaged; it should hold the number {FORMAT}", marker.display()),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where scans keep the hashes of the author's files.
    pub fn hashes_file(&self) -> PathBuf {
        self.dir.join("hashes.json")
    }

    /// Notes paths that a command writes, and returns all that any command has. They are no part of the plugin.
    pub fn outputs(&self, more: &[PathBuf]) -> BTreeSet<PathBuf> {
        let file = self.dir.join(OUTPUTS_FILE);
        let known: BTreeSet<PathBuf> = read_json(&file).unwrap_or_default();
        let all: BTreeSet<PathBuf> = known.iter().filter(|path| path.exists()).chain(more).cloned().collect();
        if all != known {
            // Forgetting one costs a rerun at most.
            let _ = write_json(&file, &all);
        }
        all
    }

    fn writing(&self) -> io::Result<File> {
        lock(&self.dir, File::lock_shared)
    }
}

/// Locks the folder itself until the returned handle is dropped.
fn lock(dir: &Path, how: fn(&File) -> io::Result<()>) -> io::Result<File> {
    let handle = File::open(dir)?;
    how(&handle)?;
    Ok(handle)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&files::read(path, MAX_FILE_BYTES)?)?)
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    files::write(path, serde_json::to_vec(value)?)
}
