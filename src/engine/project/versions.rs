//! The suite's plugins as they were at a revision or a commit, or would be after some edits.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Capture, CodeSource, Project, Snapshots, path_from_root};
use crate::model::arm::{SkillEdit, Version};
use crate::model::digest::Digest;
use crate::model::plugin::PluginId;
use crate::os::git;
use crate::plugin;
use crate::store::{RevisionFiles, Store};
use crate::workspace::{FrozenFile, Item, RestorePlan, Scratch, Snapshot, is_litter};

pub struct VersionFiles {
    pub snapshots: Snapshots,
    /// For a git ref.
    pub commit: Option<String>,
    /// `None` if it has the code of the current version.
    pub code: Option<CodeSource>,
    /// The present files that it was made from.
    derived_from: Digest,
}

impl VersionFiles {
    /// Gives back `known` if nothing that it was made from has changed.
    pub(super) fn prepare(
        version: &Version,
        project: &Project,
        capture: &Capture,
        known: Option<&Arc<Self>>,
    ) -> io::Result<Arc<Self>> {
        let commit = match version {
            Version::GitRef(name) => Some(git::commit_of(&project.suite.root, name)?),
            _ => None,
        };
        let basis = |now: &Snapshot| match version {
            Version::Edited(_) => Digest::of(&(now.tree.digest(), now.readable)),
            _ => now.lent_to_older_versions(),
        };
        let derived_from = Digest::of(&(&commit, Vec::from_iter(project.in_use().map(|(id, now)| (id, basis(now))))));
        if let Some(known) = known.filter(|known| known.derived_from == derived_from) {
            return Ok(known.clone());
        }
        let snapshots = match (version, &commit) {
            (_, Some(commit)) => at_commit(commit, project, capture)?,
            (Version::Revision(id), _) => project.at_revision(*id, capture.store, capture.scan.scratch())?,
            (Version::Edited(edits), _) => edited(edits, project, capture.scan.scratch())?,
            _ => project.current.clone(),
        };
        let code = CodeSource::of_version(version, commit.as_deref(), &snapshots, project);
        Ok(Arc::new(Self { snapshots, commit, code, derived_from }))
    }
}

impl Project {
    /// The plugins that an older version must hold. One that no case loads may well be newer than that version.
    fn in_use(&self) -> impl Iterator<Item = (&PluginId, &Arc<Snapshot>)> {
        let cases = self.entries.iter().filter_map(|entry| entry.case.as_ref());
        let loaded: BTreeSet<&PluginId> = cases.flat_map(|case| &case.plugins).collect();
        self.current.iter().filter(move |(id, _)| self.current.len() == 1 || loaded.contains(id))
    }

    /// Fails if the revision lacks a plugin, as it does those that a filtered run did not load.
    fn at_revision(&self, revision: Digest, store: &Store, scratch: &Scratch) -> io::Result<Snapshots> {
        let manifest = store.manifest(revision)?;
        let mut snapshots = Snapshots::new();
        for (id, now) in self.in_use() {
            let files = self.stored_files(now, &manifest, store)?;
            snapshots.insert(id.clone(), Arc::new(now.at_revision(non_empty(files, now)?, scratch)?));
        }
        Ok(snapshots)
    }

    /// A plugin that the revision lacks is left as it is.
    pub fn plan_restore(&self, revision: Digest, store: &Store, scratch: &Scratch) -> io::Result<RestorePlan> {
        let manifest = store.manifest(revision)?;
        let mut plugins = Vec::new();
        for now in self.current.values() {
            let files = self.stored_files(now, &manifest, store)?;
            if !files.is_empty() {
                plugins.push((&**now, now.at_revision(files, scratch)?));
            }
        }
        Ok(RestorePlan::between(plugins.iter().map(|(now, then)| (*now, then))))
    }

    /// One plugin's part of a revision.
    fn stored_files(
        &self,
        now: &Snapshot,
        manifest: &RevisionFiles,
        store: &Store,
    ) -> io::Result<BTreeMap<String, Item>> {
        let prefix = path_from_root(&self.suite, &now.plugin.root, "");
        let mut files = BTreeMap::new();
        for (path, file) in manifest.iter().filter_map(|(path, file)| Some((path.strip_prefix(&prefix)?, *file))) {
            files.insert(path.to_owned(), Item::File(FrozenFile::new(store.contents(file)?, file.executable)));
        }
        Ok(files)
    }
}

fn non_empty(files: BTreeMap<String, Item>, now: &Snapshot) -> io::Result<BTreeMap<String, Item>> {
    if files.is_empty() { Err(io::Error::other(format!("it does not hold {}", now.plugin.name))) } else { Ok(files) }
}

fn at_commit(commit: &str, project: &Project, capture: &Capture) -> io::Result<Snapshots> {
    let mut snapshots = Snapshots::new();
    for (id, now) in project.in_use() {
        let root = &now.plugin.root;
        let mut files = BTreeMap::new();
        for git::Tracked { path, executable, contents } in
            git::files_at(root, commit, |path| is_wanted(root, path, capture))?
        {
            if let Some(bytes) = contents {
                files.insert(path, Item::File(FrozenFile::new(bytes, executable)));
            } else if let Some(linked) = behind_link(root, &path, commit, capture) {
                files.extend(linked);
            } else {
                // A submodule, or what the repository does not hold, is taken as it is now.
                let behind = now.tree.items.iter().filter(|(file, _)| Path::new(file).starts_with(&path));
                files.extend(behind.map(|(file, item)| (file.clone(), item.clone())));
            }
        }
        snapshots.insert(id.clone(), Arc::new(now.with_files(non_empty(files, now)?, capture.scan.scratch())?));
    }
    Ok(snapshots)
}

/// Whether a run may have the file that git has at `path` below `folder`.
fn is_wanted(folder: &Path, path: &str, capture: &Capture) -> bool {
    let is_unsafe = |part: &str| is_litter(part) || matches!(part, "" | ".." | "node_modules");
    let file = folder.join(path);
    let mut folders = file.ancestors().take_while(|above| *above != folder);
    !path.split('/').any(is_unsafe) && !folders.any(|folder| capture.left_out.contains(folder))
}

/// What today's link at `path` leads to, as the commit has it. A project's skills are often links to another folder.
fn behind_link(root: &Path, path: &str, commit: &str, capture: &Capture) -> Option<Vec<(String, Item)>> {
    let link = root.join(path);
    let real = link.canonicalize().ok()?;
    let work_tree = |folder: &Path| git::Repository::around(folder).map(|repository| repository.work_tree);
    let is_hidden = real.ancestors().any(|folder| capture.left_out.contains(folder) && !root.starts_with(folder));
    if !link.is_symlink() || is_hidden || root.starts_with(&real) || work_tree(&real) != work_tree(root) {
        return None;
    }
    let place = |below: &str| if real.is_dir() { format!("{path}/{below}") } else { path.to_owned() };
    let tracked = if real.is_dir() {
        git::files_at(&real, commit, |below| is_wanted(&real, below, capture))
    } else {
        git::files_at(real.parent()?, commit, |below| real.file_name().is_some_and(|name| name == below))
    };
    let mut files = Vec::new();
    for git::Tracked { path, executable, contents } in tracked.ok()? {
        files.push((place(&path), Item::File(FrozenFile::new(contents?, executable))));
    }
    if files.is_empty() { None } else { Some(files) }
}

fn edited(edits: &[SkillEdit], project: &Project, scratch: &Scratch) -> io::Result<Snapshots> {
    let mut snapshots = project.current.clone();
    for snapshot in snapshots.values_mut() {
        let mut tree = None;
        for edit in edits {
            let Some(skill) = snapshot.plugin.components.iter().find(|each| each.id == edit.skill) else { continue };
            let tree = tree.get_or_insert_with(|| snapshot.tree.clone());
            let path = snapshot.path_of(skill);
            let text = tree.text(&path).unwrap_or_default();
            tree.replace(&path, &plugin::with_edit(&text, &edit.change).map_err(io::Error::other)?);
        }
        if let Some(tree) = tree {
            *snapshot = Arc::new(snapshot.with_files(tree.items, scratch)?);
        }
    }
    Ok(snapshots)
}
