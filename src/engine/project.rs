//! The suite with snapshots of all that its runs need, in every arm.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId};
use crate::model::digest::Digest;
use crate::model::settings::Settings;
use crate::model::suite::{Entry, Suite};
use crate::os::git;
use crate::store::{Manifest, Store, StoredFile};
use crate::workspace::{Inputs, InputsReader, Item, Scanner, Snapshot, is_litter};
use crate::{plugin, suite};

/// A version of each of the suite's plugins, by the root of its original.
pub(super) type Versions = BTreeMap<PathBuf, Arc<Snapshot>>;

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
        for plugin in &suite.plugins {
            let snapshot = Snapshot::capture(plugin.clone(), sources.scanner, &skip);
            let snapshot = snapshot.map_err(|error| format!("cannot copy {}: {error}", plugin.name))?;
            for (path, item) in &snapshot.tree.items {
                let stored = item.public().map(|(digest, executable)| StoredFile { digest, executable });
                project.manifest.extend(stored.map(|file| (project.path_from_root(&plugin.root, path), file)));
            }
            project.current.insert(plugin.root.clone(), Arc::new(snapshot));
        }
        project.revision = Digest::of(&project.manifest);

        let mut reader = InputsReader::new(sources.scanner, &suite);
        for case in suite.cases() {
            let inputs =
                reader.read(case).map(Arc::new).map_err(|error| format!("cannot read the case's files: {error}"));
            project.inputs.insert(case.id.clone(), inputs);
        }
        for arm in &settings.comparisons {
            let comparison = project.compare(arm, sources, previous, &skip);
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
        let version = |root| comparison.and_then(|each| each.versions.get(root)).or(self.current.get(root));
        let own = case.plugins.iter().filter(|_| *arm != Arm::Without).filter_map(version);
        own.chain(comparison.iter().flat_map(|each| &each.neighbours)).cloned().collect()
    }

    fn compare(
        &self,
        arm: &Arm,
        sources: &mut Sources,
        previous: &Self,
        skip: &dyn Fn(&Path) -> bool,
    ) -> io::Result<Comparison> {
        let commit = if let Arm::GitRef(name) = arm { Some(git::commit_of(&self.suite.root, name)?) } else { None };
        // An older version takes only its private and linked files from the present one.
        let matters = |item: &Item| matches!(arm, Arm::Candidate { .. }) || item.public().is_none();
        let items = self.current.values().map(|snapshot| {
            let items = snapshot.tree.items.iter().filter(|(_, item)| matters(item));
            (
                snapshot.plugin.root.to_string_lossy(),
                items.map(|(path, item)| (path, item.digest())).collect::<Vec<_>>(),
            )
        });
        let derived_from = Digest::of(&(&commit, items.collect::<Vec<_>>()));
        let known = previous.comparisons.iter().find(|known| known.arm == *arm && known.derived_from == derived_from);
        let mut comparison =
            Comparison { arm: arm.clone(), versions: Versions::new(), neighbours: Vec::new(), commit, derived_from };
        match (arm, known) {
            (Arm::Neighbours(folders), _) => {
                for folder in folders {
                    comparison.neighbours.push(Arc::new(neighbour(folder, sources.scanner, skip)?));
                }
            }
            (_, Some(known)) => return Ok(known.clone()),
            (Arm::Revision(id), _) => comparison.versions = self.at_revision(*id, sources)?,
            (Arm::Candidate { skill, description }, _) => {
                comparison.versions = self.described(skill, description, sources.scanner)?
            }
            _ => {}
        }
        if let Some(commit) = &comparison.commit {
            comparison.versions = self.at_commit(commit, sources.scanner, skip)?;
        }
        Ok(comparison)
    }

    fn derive(
        &self,
        scanner: &Scanner,
        files: impl Fn(&Snapshot) -> io::Result<BTreeMap<String, Item>>,
    ) -> io::Result<Versions> {
        let version = |(root, now): (&PathBuf, &Arc<Snapshot>)| {
            let files = files(now)?;
            if files.is_empty() {
                return Err(io::Error::other(format!("it does not hold {}", now.plugin.name)));
            }
            Ok((root.clone(), Arc::new(now.with_files(files, &scanner.scratch)?)))
        };
        self.current.iter().map(version).collect()
    }

    /// Fails if the revision lacks a plugin, as it does those that a filtered run did not load.
    pub fn at_revision(&self, id: Digest, sources: &Sources) -> io::Result<Versions> {
        let manifest = sources.store.manifest(id)?;
        self.derive(sources.scanner, |now| {
            let prefix = self.path_from_root(&now.plugin.root, "");
            let own = manifest.iter().filter_map(|(path, file)| Some((path.strip_prefix(&prefix)?, *file)));
            own.map(|(path, file)| {
                Ok((path.to_owned(), sources.scanner.put(path, &sources.store.contents(file)?, file.executable)?))
            })
            .collect()
        })
    }

    fn at_commit(&self, commit: &str, scanner: &Scanner, skip: &dyn Fn(&Path) -> bool) -> io::Result<Versions> {
        self.derive(scanner, |now| {
            let root = &now.plugin.root;
            let wanted = |path: &str| {
                let unsafe_part =
                    path.split('/').any(|part| is_litter(part) || matches!(part, "" | ".." | "node_modules"));
                !unsafe_part && !root.join(path).ancestors().take_while(|folder| folder != root).any(skip)
            };
            let mut files = BTreeMap::new();
            for git::Tracked { path, executable, contents } in git::files_at(root, commit, wanted)? {
                match contents {
                    Some(bytes) => drop(files.insert(path.clone(), scanner.put(&path, &bytes, executable)?)),
                    // What a link or a submodule leads to is taken as it is now.
                    None => files.extend(
                        now.tree.items.clone().into_iter().filter(|(file, _)| Path::new(file).starts_with(&path)),
                    ),
                }
            }
            Ok(files)
        })
    }

    fn described(&self, skill: &str, description: &str, scanner: &Scanner) -> io::Result<Versions> {
        let blobs = &scanner.scratch.blobs;
        self.derive(scanner, |now| {
            let mut tree = now.tree.clone();
            if let Some(path) = now.plugin.skills().find(|each| each.id == skill).map(|skill| now.path_of(skill)) {
                let text = tree.text(&path, blobs)?.unwrap_or_default();
                tree.replace(&path, &plugin::with_description(&text, description).map_err(io::Error::other)?, blobs)?;
            }
            Ok(tree.items)
        })
    }
}

fn neighbour(folder: &Path, scanner: &mut Scanner, skip: &dyn Fn(&Path) -> bool) -> io::Result<Snapshot> {
    let plugin = plugin::load(&folder.canonicalize()?);
    if let Some(fault) = &plugin.manifest_fault {
        return Err(io::Error::other(fault.clone()));
    }
    if plugin.manifest.is_none() && plugin.components.is_empty() {
        return Err(io::Error::other(format!("{} holds no plugin or skill", folder.display())));
    }
    Snapshot::capture(Arc::new(plugin), scanner, &|path| skip(path) || path.ends_with("evals"))
}
