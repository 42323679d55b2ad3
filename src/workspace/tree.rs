//! A folder's files by content hash.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::model::digest::Digest;
use crate::os::blobs::Blobs;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    /// By relative path.
    pub items: BTreeMap<String, Item>,
    /// The files that are links to other items, with their targets. A script may go by its real path.
    pub links: BTreeMap<String, String>,
    /// A copy would differ from the folder: something was left out or is only linked.
    pub lossy: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A `private` file is staged for runs but never stored: it is git-ignored, an `.env` file or holds a secret.
    File { digest: Digest, executable: bool, private: bool },
    /// Too large to copy for each run, and so linked. The agent may read it.
    Bulk { folder: PathBuf, stamp: Digest },
    /// A link that leaves the repository. We do not open what is behind it, and neither may the agent.
    Outside { target: PathBuf, stamp: Digest },
}

impl Item {
    pub fn digest(&self) -> Digest {
        match *self {
            Self::File { digest, executable: false, .. } => digest,
            Self::File { digest, executable: true, .. } => Digest::of(&(digest, "executable")),
            Self::Bulk { stamp, .. } | Self::Outside { stamp, .. } => stamp,
        }
    }

    /// The contents and the executable bit of a file that may be stored.
    pub fn public(&self) -> Option<(Digest, bool)> {
        if let Self::File { digest, executable, private: false } = *self { Some((digest, executable)) } else { None }
    }
}

impl Tree {
    pub fn digests(&self) -> impl Iterator<Item = (&String, Digest)> {
        self.items.iter().map(|(path, item)| (path, item.digest()))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.digests().collect::<Vec<_>>())
    }

    pub fn text(&self, path: &str, blobs: &Blobs) -> io::Result<Option<String>> {
        let Some(&Item::File { digest, .. }) = self.items.get(path) else { return Ok(None) };
        Ok(Some(String::from_utf8_lossy(&blobs.get(digest)?).into_owned()))
    }

    pub fn replace(&mut self, path: &str, text: &str, blobs: &Blobs) -> io::Result<()> {
        if let Some(Item::File { digest, .. }) = self.items.get_mut(path) {
            *digest = blobs.put(text.as_bytes())?;
        }
        Ok(())
    }

    /// Makes a copy at `root` that shares no file with any other, since hooks may write to it.
    pub fn write(&self, root: &Path, blobs: &Blobs) -> io::Result<()> {
        fs::create_dir_all(root)?;
        let mut made = root.to_owned();
        for (path, item) in &self.items {
            let link = self.links.get(path).filter(|target| self.items.get(*target) == Some(item));
            let path = root.join(path);
            if let Some(parent) = path.parent().filter(|parent| *parent != made) {
                fs::create_dir_all(parent)?;
                parent.clone_into(&mut made);
            }
            match (item, link) {
                (_, Some(target)) => symlink(root.join(target), path)?,
                (Item::File { digest, executable, .. }, None) => {
                    let mode = if *executable { 0o755 } else { 0o644 };
                    let mut copy = File::options().write(true).create_new(true).mode(mode).open(path)?;
                    io::copy(&mut File::open(blobs.path(*digest))?, &mut copy)?;
                }
                (Item::Bulk { folder: target, .. } | Item::Outside { target, .. }, None) => symlink(target, path)?,
            }
        }
        Ok(())
    }
}
