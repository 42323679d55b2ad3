//! A folder's files at one moment, held in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::walk::{Weight, joined};
use crate::model::digest::Digest;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    /// By relative path.
    pub items: BTreeMap<String, Item>,
    /// The files that are links to other items, with their targets. A script may go by its real path.
    pub(super) links: BTreeMap<String, String>,
    /// Backups and the like, which a copy has but which change no hash.
    pub(super) uncounted: BTreeMap<String, Item>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    File(FrozenFile),
    EmptyFolder,
    /// A file or folder that is too large to copy for each run, and so is linked. The agent may read it.
    Bulk {
        target: PathBuf,
        stamp: Digest,
    },
    /// A link that leaves the repository. We do not open what is behind it, and neither may the agent.
    Outside {
        target: PathBuf,
        stamp: Digest,
    },
}

#[derive(Clone, PartialEq, Eq)]
pub struct FrozenFile {
    pub digest: Digest,
    pub executable: bool,
    /// It is git-ignored, an `.env` file or holds a secret. Runs get it, but it is never stored.
    pub private: bool,
    pub bytes: Arc<[u8]>,
}

impl FrozenFile {
    pub fn new(bytes: impl Into<Arc<[u8]>>, executable: bool) -> Self {
        let bytes = bytes.into();
        Self { digest: Digest::of_bytes(&bytes), executable, private: false, bytes }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// Without the contents, which may be secret.
impl fmt::Debug for FrozenFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.digest)
    }
}

/// What a file adds to a key.
pub(super) fn file_digest(contents: Digest, executable: bool) -> Digest {
    if executable { Digest::of(&(contents, "executable")) } else { contents }
}

impl Item {
    pub fn digest(&self) -> Digest {
        match self {
            Self::File(file) => file_digest(file.digest, file.executable),
            Self::EmptyFolder => Digest::default(),
            Self::Bulk { stamp, .. } | Self::Outside { stamp, .. } => *stamp,
        }
    }

    /// The file, if this is one that may be stored.
    pub fn public(&self) -> Option<&FrozenFile> {
        match self {
            Self::File(file) if !file.private => Some(file),
            _ => None,
        }
    }
}

impl Tree {
    pub fn digests(&self) -> impl Iterator<Item = (&String, Digest)> {
        self.items.iter().map(|(path, item)| (path, item.digest()))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.digests().collect::<Vec<_>>())
    }

    /// What a copy links to.
    pub(super) fn link_targets(&self) -> impl Iterator<Item = &PathBuf> {
        self.items.values().filter_map(|item| match item {
            Item::Bulk { target, .. } | Item::Outside { target, .. } => Some(target),
            Item::File(_) | Item::EmptyFolder => None,
        })
    }

    pub fn file(&self, path: &str) -> Option<&FrozenFile> {
        if let Item::File(file) = self.items.get(path)? { Some(file) } else { None }
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.file(path).map(FrozenFile::text)
    }

    /// Gives the file at `path`, if there is one, other contents.
    pub fn replace(&mut self, path: &str, text: &str) {
        if let Some(Item::File(file)) = self.items.get_mut(path) {
            *file = FrozenFile { private: file.private, ..FrozenFile::new(text.as_bytes(), file.executable) };
        }
    }

    pub(super) fn weight(&self) -> Weight {
        let sizes = self.items.keys().filter_map(|path| self.file(path)).map(|file| file.bytes.len() as u64);
        Weight { bytes: sizes.sum(), files: self.items.len() }
    }

    /// Whether there is an item at `path` or below it.
    pub(super) fn has_any_at(&self, path: &str) -> bool {
        let inside = format!("{path}/");
        let next = self.items.range(inside.clone()..).next();
        self.items.contains_key(path) || next.is_some_and(|(next, _)| next.starts_with(&inside))
    }

    /// Puts an item at `path`, in place of whatever is in its way. A linked folder on the way becomes a folder of
    /// links, so that nothing is ever written through one.
    pub(super) fn insert(&mut self, path: &str, item: Item) {
        for (end, _) in path.match_indices('/') {
            let folder = &path[..end];
            if let Some(Item::Bulk { target, stamp }) = self.items.remove(folder) {
                for entry in fs::read_dir(target).into_iter().flatten().flatten() {
                    let child = joined(folder, &entry.file_name().to_string_lossy());
                    self.items.insert(child, Item::Bulk { target: entry.path(), stamp });
                }
            }
        }
        let inside = format!("{path}/");
        let below = self.items.range(inside.clone()..).map(|(other, _)| other);
        for other in below.take_while(|other| other.starts_with(&inside)).cloned().collect::<Vec<_>>() {
            self.items.remove(&other);
        }
        self.items.insert(path.to_owned(), item);
    }

    /// Makes a copy at `root` that shares no file with any other, since hooks may write to it.
    pub fn write(&self, root: &Path) -> io::Result<()> {
        fs::create_dir_all(root)?;
        let mut made = root.to_owned();
        for (path, item) in self.items.iter().chain(&self.uncounted) {
            let link = self.links.get(path).filter(|target| self.items.get(*target) == Some(item));
            let way_up = "../".repeat(path.matches('/').count());
            let path = root.join(path);
            if let Some(parent) = path.parent().filter(|parent| *parent != made) {
                fs::create_dir_all(parent)?;
                parent.clone_into(&mut made);
            }
            match (item, link) {
                (_, Some(target)) => symlink(way_up + target, path)?,
                (Item::File(file), None) => {
                    let mode = if file.executable { 0o755 } else { 0o644 };
                    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(&file.bytes)?;
                }
                (Item::EmptyFolder, None) => fs::create_dir_all(path)?,
                (Item::Bulk { target, .. } | Item::Outside { target, .. }, None) => symlink(target, path)?,
            }
        }
        Ok(())
    }
}
