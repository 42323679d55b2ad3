//! Stand-ins for the hash of what is too large to read, or not ours to open: sizes, times and lock files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::names::is_litter;
use super::watched::Watched;
use crate::model::digest::Digest;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::files;

const MAX_STAMPED_ENTRIES: usize = 100_000;

/// A git-ignored folder with more entries or bytes than this is build output.
const BULK_ENTRIES: usize = 1_000;
const BULK_BYTES: u64 = 64 << 20;

const LOCK_FILES: [&str; 9] = [
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "composer.lock",
];

/// Size, times and inode: if these are unchanged, so are the contents.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64, [i64; 4], u64);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self(file.len(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()], file.ino())
    }
}

/// Unlike the time of modification, no program can set it.
pub(super) fn changed_at(file: &Metadata) -> Timestamp {
    Timestamp::new(file.ctime(), file.ctime_nsec() as i32).unwrap_or_default()
}

pub(super) fn is_executable(file: &Metadata) -> bool {
    file.mode() & 0o100 != 0
}

fn is_package_folder(path: &Path) -> bool {
    path.ends_with("node_modules") || path.join("pyvenv.cfg").exists()
}

pub(super) fn is_dependency_folder(path: &Path) -> bool {
    is_package_folder(path) || path.join("CACHEDIR.TAG").exists()
}

pub(super) fn is_bulky(path: &Path) -> bool {
    let entries = WalkDir::new(path).into_iter().take(BULK_ENTRIES).filter_map(|entry| entry.ok()?.metadata().ok());
    let sizes: Vec<u64> = entries.map(|entry| entry.len()).collect();
    sizes.len() == BULK_ENTRIES || sizes.iter().sum::<u64>() > BULK_BYTES
}

/// The lock file stands for the folder's contents. Without one, adding or removing a package changes its time.
pub(super) fn of_dependencies(folder: &Path, metadata: &Metadata, watched: &mut Watched) -> Digest {
    let locks = LOCK_FILES.iter().filter_map(|name| files::read(&folder.with_file_name(name), MAX_BLOB_BYTES).ok());
    let locks: Vec<Digest> = locks.map(Digest::of_bytes).collect();
    if !is_package_folder(folder) {
        return Digest::of(&(locks, built_programs(folder, watched)));
    }
    if locks.is_empty() {
        watched.folders.insert(folder.to_owned());
        return Digest::of(&Stamp::of(metadata));
    }
    Digest::of(&locks)
}

/// Those that a build leaves near the top of its folder, such as `target/release/guard`.
fn built_programs(folder: &Path, watched: &mut Watched) -> Vec<Stamp> {
    const DEPTH: usize = 3;
    let is_product = |entry: &DirEntry| {
        !["deps", "build", "incremental", ".fingerprint"].iter().any(|name| entry.file_name() == *name)
    };
    let mut stamps = Vec::new();
    for entry in
        WalkDir::new(folder).max_depth(DEPTH).sort_by_file_name().into_iter().filter_entry(is_product).flatten()
    {
        match entry.metadata() {
            Ok(file) if file.is_file() && is_executable(&file) => stamps.push(Stamp::of(&file)),
            Ok(file) if file.is_dir() && entry.depth() < DEPTH => {
                watched.folders.insert(entry.into_path());
            }
            _ => {}
        }
    }
    stamps
}

/// The names and stamps of all files at or below `path`.
pub(super) fn of_everything(path: &Path, watched: &mut Watched) -> Digest {
    let counts = |entry: &DirEntry| entry.depth() == 0 || !is_litter(&entry.file_name().to_string_lossy());
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(counts);
    let mut stamps = Vec::new();
    for entry in entries.take(MAX_STAMPED_ENTRIES).flatten() {
        if entry.file_type().is_dir() {
            watched.folders.insert(entry.into_path());
        } else if let Ok(file) = entry.metadata() {
            stamps.push((entry.path().to_string_lossy().into_owned(), Stamp::of(&file)));
        }
    }
    Digest::of(&stamps)
}

/// For what could not be read at all. No later scan gives it again, so nothing is reused on the strength of it.
pub(super) fn unrepeatable() -> Digest {
    Digest::of(&(std::process::id(), Timestamp::now()))
}
