//! The files that define the plugin, at each save.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Store, read_json, write_json};
use crate::model::digest::Digest;
use crate::model::js;
use crate::model::revision::{FileChange, Revision};
use crate::workspace::FrozenFile;

/// A revision's files by path from the plugin's folder. The hash of this is the revision's id.
pub type RevisionFiles = BTreeMap<String, StoredFile>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub digest: Digest,
    pub executable: bool,
}

impl Store {
    pub(super) fn revision_file(&self, id: Digest) -> PathBuf {
        self.dir.join(format!("revisions/{id}.json"))
    }

    /// Oldest first, without any that is damaged.
    pub fn revisions(&self) -> Vec<Revision> {
        let files = fs::read_dir(self.dir.join("revisions")).into_iter().flatten().flatten();
        let mut revisions: Vec<Revision> = files.filter_map(|file| read_json(&file.path()).ok()).collect();
        revisions.sort_by_key(|revision| revision.saved);
        revisions.dedup_by_key(|revision| revision.id);
        revisions
    }

    /// `files` has the contents of those in the manifest that the store may lack.
    pub fn put_revision(&self, revision: &Revision, manifest: &RevisionFiles, files: &[&FrozenFile]) -> io::Result<()> {
        let _writing = self.writing()?;
        for file in files.iter().filter(|file| !self.blobs.has(file.digest)) {
            self.blobs.put(&file.bytes)?;
        }
        self.blobs.put(&serde_json::to_vec(manifest)?)?;
        write_json(&self.revision_file(revision.id), revision)
    }

    pub fn manifest(&self, id: Digest) -> io::Result<RevisionFiles> {
        let gone =
            |error: io::Error| io::Error::new(error.kind(), format!("revision {} is not in the store", id.short()));
        let manifest: RevisionFiles = serde_json::from_slice(&self.blobs.get(id).map_err(gone)?)?;
        // A store can come from a shared cache, and its paths get written to.
        let stays_inside = |path: &String| {
            Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
        };
        if manifest.keys().all(stays_inside) { Ok(manifest) } else { Err(gone(io::ErrorKind::InvalidData.into())) }
    }

    pub fn contents(&self, file: StoredFile) -> io::Result<Vec<u8>> {
        self.blobs.get(file.digest)
    }

    pub fn changes(&self, from: Digest, to: Digest) -> io::Result<Vec<FileChange>> {
        let before = self.manifest(from)?;
        let after = self.manifest(to)?;
        let text = |file: Option<&StoredFile>| {
            let shown = |bytes: Vec<u8>| {
                if bytes.contains(&0) { format!("({} bytes)", bytes.len()) } else { js::decode(&bytes) }
            };
            file.map(|&file| self.contents(file).map(shown)).transpose()
        };
        let paths: BTreeSet<_> =
            before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
        let change = |path: &String| {
            Ok(FileChange { path: path.clone(), before: text(before.get(path))?, after: text(after.get(path))? })
        };
        paths.into_iter().map(change).collect()
    }
}
