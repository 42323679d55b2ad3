//! The suite with snapshots of all that its runs need, in every arm.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId};
use crate::model::digest::Digest;
use crate::model::plugin::PluginId;
use crate::model::settings::Settings;
use crate::model::suite::{Entry, Suite};
use crate::os::git;
use crate::store::{Manifest, Store, StoredFile};
use crate::workspace::{FrozenFile, Inputs, Item, Scan, Scanner, Scratch, Snapshot, is_litter};
use crate::{plugin, suite};

/// A version of each of the suite's plugins, by its id.
pub(super) type Versions = BTreeMap<PluginId, Arc<Snapshot>>;

#[derive(Default)]
pub(super) struct Project {
    pub suite: Arc<Suite>,
    /// The suite's entries, then the prompts in the settings.
    pub entries: Vec<Arc<Entry>>,
    pub current: Versions,
    pub manifest: Manifest,
    pub revision: Digest,
    /// `Err` is a setup error of that case's runs.
    pub inputs: HashMap<CaseId, Result<Arc<Inputs>, String>>,
    pub comparisons: Vec<Comparison>,
    /// What the agent must not read.
    pub hidden: Vec<PathBuf>,
}

/// An arm besides with and without.
#[derive(Clone)]
pub(super) struct Comparison {
    pub arm: Arm,
    /// Replace the current ones.
    pub versions: Versions,
    pub neighbours: Vec<Arc<Snapshot>>,
    /// For a git ref.
    pub commit: Option<String>,
    /// The files that `versions` was derived from.
    derived_from: Digest,
}

pub(super) struct Sources<'a> {
    pub scanner: &'a mut Scanner,
    pub store: &'a Store,
    /// Our own folders and outputs, which may lie inside the plugin.
    pub ours: &'a BTreeSet<PathBuf>,
}

impl Project {
    /// Fails, with a message for the user, if any arm cannot be staged: comparing with a part of it would mislead.
    pub fn capture(
        suite: Arc<Suite>,
        settings: &Settings,
        sources: &mut Sources,
        previous: &Self,
    ) -> Result<Self, String> {
        let mut project = Self { entries: suite.entries.clone(), suite: suite.clone(), ..Self::default() };
        for prompt in &settings.prompts {
            let case = Arc::new(suite::trigger_case(prompt, &suite)?);
            if !project.entries.iter().any(|entry| entry.id == case.id) {
                let (id, name) = (case.id.clone(), case.name.clone());
                project.entries.push(Arc::new(Entry { id, name, case: Some(case), problems: Vec::new() }));
            }
        }
        let left_out: BTreeSet<&Path> = suite.eval_dirs.iter().chain(sources.ours).map(PathBuf::as_path).collect();
        // A lone case file may lie outside any eval folder.
        let case_dirs: BTreeSet<&Path> = suite.cases().map(|case| case.dir.as_path()).collect();
        let skip = |path: &Path| left_out.contains(path) || case_dirs.contains(path);
        let mut scan = sources.scanner.scan(&suite, sources.ours);
        for plugin in &suite.plugins {
            let snapshot = scan.snapshot(plugin.clone());
            let snapshot = snapshot.map_err(|error| format!("cannot copy {}: {error}", plugin.name))?;
            for (path, file) in snapshot.stored_files() {
                let stored = StoredFile { digest: file.digest, executable: file.executable };
                project.manifest.insert(project.path_from_root(&plugin.root, path), stored);
            }
            project.current.insert(plugin.id.clone(), Arc::new(snapshot));
        }
        project.revision = Digest::of(&project.manifest);

        for case in suite.cases() {
            let inputs =
                scan.inputs(case).map(Arc::new).map_err(|error| format!("cannot read the case's files: {error}"));
            project.inputs.insert(case.id.clone(), inputs);
        }
        for arm in &settings.comparisons {
            let comparison = project.compare(arm, &mut scan, sources.store, previous, &skip);
            project.comparisons.push(comparison.map_err(|error| format!("cannot prepare the arm {arm}: {error}"))?);
        }
        let neighbours = project.comparisons.iter().flat_map(|comparison| &comparison.neighbours);
        let originals = project.current.values().chain(neighbours).map(|snapshot| &snapshot.plugin.root);
        // The repository's objects hold the graders too.
        let history = git::Repository::around(&suite.root).map(|repository| repository.common_dir);
        let hidden = originals.chain([&suite.root]).chain(&history).map(PathBuf::as_path).chain(left_out);
        project.hidden = hidden.collect::<BTreeSet<_>>().into_iter().map(Path::to_owned).collect();
        Ok(project)
    }

    pub fn path_from_root(&self, root: &Path, path: &str) -> String {
        root.strip_prefix(&self.suite.root).unwrap_or(root).join(path).to_string_lossy().into_owned()
    }

    /// The commit that each compared git ref names.
    pub fn commits(&self) -> BTreeMap<String, String> {
        let named = |comparison: &Comparison| match &comparison.arm {
            Arm::GitRef(name) => Some((name.clone(), comparison.commit.clone()?)),
            _ => None,
        };
        self.comparisons.iter().filter_map(named).collect()
    }

    /// The plugins that a case loads in an arm.
    pub fn plugins(&self, case: &Case, arm: &Arm) -> Vec<Arc<Snapshot>> {
        let comparison = self.comparisons.iter().find(|comparison| comparison.arm == *arm);
        let version = |id| comparison.and_then(|each| each.versions.get(id)).or(self.current.get(id));
        let own = case.plugins.iter().filter(|_| *arm != Arm::Without).filter_map(version);
        let neighbours = comparison.iter().flat_map(|each| &each.neighbours);
        own.chain(neighbours.filter(|each| !case.plugins.contains(&each.plugin.id))).cloned().collect()
    }

    /// The plugins that some case loads.
    fn loaded(&self) -> BTreeSet<&PluginId> {
        self.entries.iter().filter_map(|entry| entry.case.as_ref()).flat_map(|case| &case.plugins).collect()
    }

    fn compare(
        &self,
        arm: &Arm,
        scan: &mut Scan,
        store: &Store,
        previous: &Self,
        skip: &dyn Fn(&Path) -> bool,
    ) -> io::Result<Comparison> {
        let commit = if let Arm::GitRef(name) = arm { Some(git::commit_of(&self.suite.root, name)?) } else { None };
        let basis = |now: &Arc<Snapshot>| match arm {
            Arm::Candidate { .. } => Digest::of(&(now.tree.digest(), now.readable)),
            _ => now.lent_to_older_versions(),
        };
        let derived_from = Digest::of(&(&commit, self.current.values().map(basis).collect::<Vec<_>>(), self.loaded()));
        let known = previous.comparisons.iter().find(|known| known.arm == *arm && known.derived_from == derived_from);
        let mut comparison =
            Comparison { arm: arm.clone(), versions: Versions::new(), neighbours: Vec::new(), commit, derived_from };
        match (arm, known) {
            (Arm::Neighbours(folders), _) => {
                for plugin in suite::neighbours(folders, &self.suite).map_err(io::Error::other)? {
                    comparison.neighbours.push(Arc::new(scan.neighbour(plugin)?));
                }
            }
            (_, Some(known)) => return Ok(known.clone()),
            (Arm::Revision(id), _) => comparison.versions = self.at_revision(*id, store, scan.scratch())?,
            (Arm::Candidate { skill, description }, _) => {
                comparison.versions = self.described(skill, description, scan.scratch())?
            }
            _ => {}
        }
        if let Some(commit) = &comparison.commit {
            comparison.versions = self.at_commit(commit, scan.scratch(), skip)?;
        }
        Ok(comparison)
    }

    fn derive(
        &self,
        files: impl Fn(&Snapshot) -> io::Result<BTreeMap<String, Item>>,
        version: impl Fn(&Snapshot, BTreeMap<String, Item>) -> io::Result<Snapshot>,
    ) -> io::Result<Versions> {
        let loaded = self.loaded();
        let mut versions = Versions::new();
        for (id, now) in &self.current {
            let files = files(now)?;
            if !files.is_empty() {
                versions.insert(id.clone(), Arc::new(version(now, files)?));
            } else if loaded.contains(id) || self.current.len() == 1 {
                return Err(io::Error::other(format!("it does not hold {}", now.plugin.name)));
            }
        }
        Ok(versions)
    }

    /// Fails if the revision lacks a plugin that some case loads.
    pub fn at_revision(&self, id: Digest, store: &Store, scratch: &Scratch) -> io::Result<Versions> {
        let manifest = store.manifest(id)?;
        let files = |now: &Snapshot| {
            let prefix = self.path_from_root(&now.plugin.root, "");
            let own = manifest.iter().filter_map(|(path, file)| Some((path.strip_prefix(&prefix)?, *file)));
            own.map(|(path, file)| {
                Ok((path.to_owned(), Item::File(FrozenFile::new(store.contents(file)?, file.executable))))
            })
            .collect()
        };
        self.derive(files, |now, files| now.at_revision(files, scratch))
    }

    fn at_commit(&self, commit: &str, scratch: &Scratch, skip: &dyn Fn(&Path) -> bool) -> io::Result<Versions> {
        let files = |now: &Snapshot| {
            let root = &now.plugin.root;
            let wanted = |path: &str| {
                let unsafe_part =
                    path.split('/').any(|part| is_litter(part) || matches!(part, "" | ".." | "node_modules"));
                !unsafe_part && !root.join(path).ancestors().take_while(|folder| folder != root).any(skip)
            };
            let mut files = BTreeMap::new();
            for git::Tracked { path, executable, contents } in git::files_at(root, commit, wanted)? {
                match contents {
                    Some(bytes) => drop(files.insert(path.clone(), Item::File(FrozenFile::new(bytes, executable)))),
                    // What a link or a submodule leads to is taken as it is now.
                    None => files.extend(
                        now.tree.items.clone().into_iter().filter(|(file, _)| Path::new(file).starts_with(&path)),
                    ),
                }
            }
            Ok(files)
        };
        self.derive(files, |now, files| now.with_files(files, scratch))
    }

    fn described(&self, skill: &str, description: &str, scratch: &Scratch) -> io::Result<Versions> {
        let files = |now: &Snapshot| {
            let mut tree = now.tree.clone();
            if let Some(path) = now.plugin.skills().find(|each| each.id == skill).map(|skill| now.path_of(skill)) {
                let text = tree.text(&path).unwrap_or_default();
                tree.replace(&path, &plugin::with_description(&text, description).map_err(io::Error::other)?);
            }
            Ok(tree.items)
        };
        self.derive(files, |now, files| now.with_files(files, scratch))
    }
}
