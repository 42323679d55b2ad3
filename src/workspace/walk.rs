//! Walks a folder and hashes what is in it. It copies nothing.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::hashes::{FileHashes, FileVersion};
use super::ignores::Ignores;
use super::names::{is_litter, original_of};
use super::stamps::{self, Stamp};
use super::tree::{Item, file_digest};
use super::watched::Watched;
use crate::model::digest::Digest;
use crate::model::evidence::is_env_file;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::git::Repository;

pub(super) const MAX_ENTRIES: usize = 200_000;

/// Once a walk has hashed this much, a large file goes by its stamp.
const MAX_HASHED_BYTES: u64 = 2 << 30;

/// No file that Claude Code loads at its start may be larger.
pub(super) const SMALL_FILE_BYTES: u64 = 1 << 20;

pub(super) enum Walked {
    File(WalkedFile),
    Folder(WalkedFolder),
    /// Too large to read, or outside the repository.
    Linked(Item),
}

pub(super) struct WalkedFile {
    pub real: PathBuf,
    pub version: FileVersion,
    pub executable: bool,
    /// Git-ignored, an `.env` file, or outside the repository.
    pub private: bool,
}

#[derive(Default)]
pub(super) struct WalkedFolder {
    pub real: PathBuf,
    pub children: BTreeMap<String, Walked>,
    /// Backups, and folders that hold nothing of the author's. A copy has them, but they change no hash.
    pub uncounted: BTreeMap<String, Walked>,
    pub digest: Digest,
    pub weight: Weight,
    /// It holds a suite, which a link to it would show, or what a git ref lacks and must borrow from the present:
    /// ignored files, links and submodules.
    pub cannot_be_linked: bool,
    /// A copy would lack something, or have a link in its place.
    pub is_lossy: bool,
}

/// What a copy takes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Weight {
    pub bytes: u64,
    pub files: usize,
}

impl Weight {
    pub fn fits_in(self, room: Self) -> bool {
        self.bytes <= room.bytes && self.files <= room.files
    }
}

impl Walked {
    pub fn digest(&self) -> Digest {
        match self {
            Self::File(file) => file_digest(file.version.digest, file.executable),
            Self::Folder(folder) => folder.digest,
            Self::Linked(item) => item.digest(),
        }
    }

    pub fn weight(&self) -> Weight {
        match self {
            Self::File(file) => Weight { bytes: file.version.size, files: 1 },
            Self::Folder(folder) => folder.weight,
            Self::Linked(_) => Weight { bytes: 0, files: 1 },
        }
    }

    /// Each file, link and empty folder, by its path from here.
    pub fn leaves(&self) -> BTreeMap<String, &Self> {
        let mut leaves = BTreeMap::new();
        let mut pending = vec![(String::new(), self)];
        while let Some((path, found)) = pending.pop() {
            match found {
                Self::Folder(folder) if !folder.children.is_empty() => {
                    pending.extend(folder.children.iter().map(|(name, child)| (joined(&path, name), child)));
                }
                _ => {
                    leaves.insert(path, found);
                }
            }
        }
        leaves
    }
}

pub(super) fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

#[derive(Clone, Copy)]
pub(super) struct WalkRules<'a> {
    /// Left out, because runs must not see it.
    pub hidden: &'a dyn Fn(&Path) -> bool,
    /// Left out, because it is no input: our store and reports, say.
    pub skipped: &'a dyn Fn(&Path) -> bool,
    /// Files to read even if they lie behind a link that leaves the repository, or among dependencies.
    pub needed: &'a [&'a Path],
    /// `data.csv.orig` beside `data.csv` may be a fixture.
    pub counts_backups: bool,
    pub counts_what_runs_wrote: bool,
}

impl WalkRules<'static> {
    pub const PLAIN: Self = Self {
        hidden: &|_| false,
        skipped: &|_| false,
        needed: &[],
        counts_backups: false,
        counts_what_runs_wrote: false,
    };
}

/// The file or folder at `path`. `None` if there is none, or none but what runs wrote.
pub(super) fn walk(
    path: &Path,
    rules: WalkRules,
    hashes: &mut FileHashes,
    watched: &mut Watched,
) -> io::Result<Option<Walked>> {
    watched.paths.insert(path.to_owned());
    let Ok(root) = path.canonicalize() else { return Ok(None) };
    watched.paths.insert(root.clone());
    let repository = Repository::around(&root);
    let boundary = repository.as_ref().and_then(Repository::project).unwrap_or(&root);
    let ignores = Ignores::above(&root, repository.as_ref());
    let mut walk =
        Walk { rules, hashes, watched, root: &root, boundary, ignores, open: Vec::new(), entries: 0, hashed_bytes: 0 };
    let metadata = root.metadata()?;
    if rules.needed.is_empty() && stamps::is_dependency_folder(&root) {
        walk.entry(&root, root.clone(), false)
    } else if metadata.is_dir() {
        Ok(Some(Walked::Folder(walk.folder(&root, root.clone(), false)?)))
    } else if metadata.is_file() {
        walk.file(root.clone(), &metadata, false)
    } else {
        Ok(None)
    }
}

struct Walk<'a> {
    rules: WalkRules<'a>,
    hashes: &'a mut FileHashes,
    watched: &'a mut Watched,
    root: &'a Path,
    /// A link that leads out of this is not followed.
    boundary: &'a Path,
    ignores: Ignores,
    /// The real paths of the folders being read, to notice loops.
    open: Vec<PathBuf>,
    entries: usize,
    hashed_bytes: u64,
}

impl Walk<'_> {
    fn folder(&mut self, path: &Path, real: PathBuf, private: bool) -> io::Result<WalkedFolder> {
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        self.entries += entries.len();
        if self.entries > MAX_ENTRIES {
            let root = self.root.display();
            return Err(io::Error::other(format!("{root} holds more than {MAX_ENTRIES} files; git-ignore its bulk")));
        }
        if entries.iter().all(|entry| is_litter(&entry.file_name().to_string_lossy())) {
            self.hashes.note_empty(&real);
        }
        self.watched.folders.insert(real.clone());

        let mut folder = WalkedFolder { real: real.clone(), ..WalkedFolder::default() };
        self.ignores.enter(path);
        self.open.push(real);
        let added = entries.iter().try_for_each(|entry| self.add(&mut folder, entry, private));
        self.open.pop();
        self.ignores.leave();
        added?;

        let digests: Vec<_> = folder.children.iter().map(|(name, child)| (name, child.digest())).collect();
        folder.digest = Digest::of(&(digests, self.hashes.edits_during_runs(&folder.real)));
        Ok(folder)
    }

    fn add(&mut self, folder: &mut WalkedFolder, entry: &fs::DirEntry, private: bool) -> io::Result<()> {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_litter(&name) {
            folder.is_lossy = true;
            folder.cannot_be_linked |= name == ".git";
            return Ok(());
        }
        let mut real = folder.real.join(entry.file_name());
        if entry.file_type()?.is_symlink() {
            folder.cannot_be_linked = true;
            self.watched.add_link(&real);
            real = real.canonicalize().unwrap_or(real);
        }
        if (self.rules.hidden)(&path) || (self.rules.hidden)(&real) {
            folder.cannot_be_linked = true;
            return Ok(());
        }
        if (self.rules.skipped)(&path) || (self.rules.skipped)(&real) {
            return Ok(());
        }
        let found = match self.entry(&path, real, private) {
            // Gone in the middle of a save, or as unreadable to a run as to us.
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => None,
            other => other?,
        };
        let Some(found) = found else {
            folder.is_lossy = true;
            return Ok(());
        };
        let is_uncounted = match &found {
            Walked::File(file) => {
                folder.cannot_be_linked |= file.private && !private;
                !self.rules.counts_backups
                    && original_of(&name).is_some_and(|original| path.with_file_name(original).is_file())
            }
            Walked::Folder(inner) => {
                folder.cannot_be_linked |= inner.cannot_be_linked;
                folder.is_lossy |= inner.is_lossy;
                inner.children.is_empty() && !self.hashes.was_left_empty(&inner.real)
            }
            Walked::Linked(_) => {
                folder.cannot_be_linked = true;
                folder.is_lossy = true;
                false
            }
        };
        if is_uncounted {
            folder.uncounted.insert(name, found);
        } else {
            folder.weight.bytes += found.weight().bytes;
            folder.weight.files += found.weight().files.max(1);
            folder.children.insert(name, found);
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path, real: PathBuf, private: bool) -> io::Result<Option<Walked>> {
        // A link that leads nowhere, or to itself.
        let Ok(metadata) = fs::metadata(&real) else { return Ok(None) };
        let is_loop = metadata.is_dir() && self.open.iter().any(|open| open.starts_with(&real));
        if is_loop || !(metadata.is_dir() || metadata.is_file()) {
            return Ok(None);
        }
        let outside = !real.starts_with(self.boundary);
        let ignored = self.ignores.cover(path, metadata.is_dir());
        let is_needed = || self.rules.needed.iter().any(|file| file.starts_with(path) || file.starts_with(&real));

        if metadata.is_dir() && stamps::is_dependency_folder(path) && !is_needed() {
            let stamp = stamps::of_dependencies(path, &metadata, self.watched);
            return Ok(Some(Walked::Linked(Item::Bulk { stamp, target: real })));
        }
        if outside && !self.open.iter().any(|open| real.starts_with(open)) && !is_needed() {
            let stamp = stamps::of_everything(&real, self.watched);
            return Ok(Some(Walked::Linked(Item::Outside { stamp, target: real })));
        }
        if ignored && !is_needed() && stamps::is_bulky(&real) {
            let stamp = stamps::of_everything(&real, self.watched);
            return Ok(Some(Walked::Linked(Item::Bulk { stamp, target: real })));
        }
        let private =
            private || outside || ignored || is_env_file(&path.file_name().unwrap_or_default().to_string_lossy());
        if metadata.is_dir() {
            return Ok(Some(Walked::Folder(self.folder(path, real, private)?)));
        }
        self.file(real, &metadata, private)
    }

    fn file(&mut self, real: PathBuf, metadata: &Metadata, private: bool) -> io::Result<Option<Walked>> {
        self.hashed_bytes += metadata.len();
        let largest = if self.hashed_bytes > MAX_HASHED_BYTES { SMALL_FILE_BYTES } else { MAX_BLOB_BYTES };
        if metadata.len() > largest {
            return Ok(Some(Walked::Linked(Item::Bulk { stamp: Digest::of(&Stamp::of(metadata)), target: real })));
        }
        let in_context = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", real.display()));
        let hashed = self.hashes.hash(&real, metadata).map_err(in_context)?;
        let version = if self.rules.counts_what_runs_wrote { Some(hashed.present) } else { hashed.authored };
        let executable = stamps::is_executable(metadata);
        Ok(version.map(|version| Walked::File(WalkedFile { real, version, executable, private })))
    }
}
