//! The suite at one moment, with snapshots of all that its runs need in every arm. A fault belongs to its case,
//! prompt or arm, and the rest can still run.

mod changes;
mod loader;
mod reader;
mod repositories;
mod sources;
mod versions;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

pub use self::changes::{ChangeSet, Writer, may_all_be_by_runs, name_changes};
pub use self::loader::{Load, LoadRequest, Loader};
pub use self::reader::ProjectReader;
use self::repositories::Repositories;
pub use self::sources::CodeSource;
use self::versions::VersionFiles;
use crate::model::arm::{Arm, Version};
use crate::model::case::{Case, CaseId, TriggerPrompt};
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::identity::{Identity, SetupError};
use crate::model::plugin::PluginId;
use crate::model::settings::{Servers, Settings};
use crate::model::suite::{Entry, Finding, Suite};
use crate::store::{RevisionFiles, Store, StoredFile};
use crate::suite;
use crate::workspace::{Inputs, Scan, Scanner, Snapshot};

/// A version of each of the suite's plugins.
pub type Snapshots = BTreeMap<PluginId, Arc<Snapshot>>;

#[derive(Default)]
pub struct Project {
    /// With the grants that the user gave when asked.
    pub settings: Settings,
    pub suite: Arc<Suite>,
    /// The suite's entries, then the prompts in the settings.
    pub entries: Vec<Arc<Entry>>,
    pub findings: Arc<[Finding]>,
    /// `None` before the first load.
    pub identity: Option<Result<Identity, SetupError>>,
    pub manifest: RevisionFiles,
    pub revision: Digest,
    /// What the agent must not read.
    pub hidden: Arc<[PathBuf]>,
    /// When the files began to be read.
    pub read_at: Timestamp,
    pub current: Snapshots,
    repositories: Arc<Repositories>,
    /// `Err` is a setup error of that case's runs.
    inputs: HashMap<CaseId, Result<Arc<Inputs>, String>>,
    /// Why a plugin could not be copied, by its id.
    plugin_faults: BTreeMap<PluginId, String>,
    versions: BTreeMap<Version, Result<Arc<VersionFiles>, String>>,
    neighbours: BTreeMap<PathBuf, Result<Neighbours, String>>,
    own_code: CodeSource,
}

/// The plugins in one folder, which are trusted together.
struct Neighbours {
    snapshots: Vec<Arc<Snapshot>>,
    code: CodeSource,
}

/// What capturing a project reads with.
struct Capture<'a> {
    scan: Scan<'a>,
    store: &'a Store,
    /// The suite's folders, and our own folders and outputs, which may lie inside a plugin.
    left_out: BTreeSet<&'a Path>,
}

impl Project {
    /// Before the first load.
    pub fn unread(suite: Arc<Suite>) -> Self {
        Self { suite, ..Self::default() }
    }

    /// `ours` holds the store and all that commands write.
    fn capture(
        mut project: Self,
        more_arms: &[Arm],
        scanner: &mut Scanner,
        store: &Store,
        ours: &BTreeSet<PathBuf>,
        previous: &Self,
    ) -> Self {
        let suite = project.suite.clone();
        project.entries = suite.entries.clone();
        project.entries.extend(prompt_entries(&project.settings.prompts, &suite, &suite.entries));

        let closed: BTreeSet<&Path> = suite.eval_dirs.iter().chain(ours).map(PathBuf::as_path).collect();
        // A lone case file may lie outside any eval folder.
        let left_out = closed.iter().copied().chain(suite.cases().map(|case| case.dir.as_path())).collect();
        let mut capture = Capture { scan: scanner.scan(&suite, ours), store, left_out };
        if project.settings.grants.scaffold || project.settings.grants.servers != Servers::Mocked {
            capture.scan.note_writable_by_runs();
        }
        project.capture_plugins(&mut capture);
        for case in suite.cases() {
            let inputs = capture.scan.inputs(case).map_err(|error| format!("cannot read the case's files: {error}"));
            project.inputs.insert(case.id.clone(), inputs.map(Arc::new));
        }
        project.repositories = Arc::new(Repositories::read(&mut capture.scan, &previous.repositories));
        project.own_code = CodeSource::of_suite(&project);
        for arm in project.settings.comparisons.clone().iter().chain(more_arms) {
            project.capture_arm(arm, &mut capture, previous);
        }

        let neighbours = project.neighbours.values().flatten().flat_map(|neighbours| &neighbours.snapshots);
        let originals = project.current.values().chain(neighbours).map(|snapshot| &snapshot.plugin.root);
        // The repository's objects hold the graders too.
        let history = project.repositories.around(&suite.root).map(|(repository, _)| &repository.common_dir);
        let hidden = originals.chain([&suite.root]).chain(history).map(PathBuf::as_path).chain(closed);
        project.hidden = hidden.collect::<BTreeSet<_>>().into_iter().map(Path::to_owned).collect();
        project
    }

    fn capture_plugins(&mut self, capture: &mut Capture) {
        for plugin in &self.suite.plugins {
            match capture.scan.snapshot(plugin.clone()) {
                Ok(snapshot) => {
                    for (path, file) in snapshot.stored_files() {
                        let stored = StoredFile { digest: file.digest, executable: file.executable };
                        self.manifest.insert(path_from_root(&self.suite, &plugin.root, path), stored);
                    }
                    self.current.insert(plugin.id.clone(), Arc::new(snapshot));
                }
                Err(error) => {
                    self.plugin_faults.insert(plugin.id.clone(), format!("cannot copy {}: {error}", plugin.name));
                }
            }
        }
        self.revision = Digest::of(&self.manifest);
    }

    fn capture_arm(&mut self, arm: &Arm, capture: &mut Capture, previous: &Self) {
        if !matches!(arm.version, Version::Current | Version::Absent) && !self.versions.contains_key(&arm.version) {
            let known = previous.versions.get(&arm.version).and_then(|known| known.as_ref().ok());
            let files = VersionFiles::prepare(&arm.version, self, capture, known);
            self.versions.insert(arm.version.clone(), files.map_err(|error| error.to_string()));
        }
        for folder in &arm.neighbours {
            if !self.neighbours.contains_key(folder) {
                let neighbours = Neighbours::capture(folder, self, &mut capture.scan, previous);
                self.neighbours.insert(folder.clone(), neighbours);
            }
        }
    }

    /// Whether it is the stand-in from before the first load.
    pub fn is_unread(&self) -> bool {
        self.identity.is_none()
    }

    /// These changes to the files, and what differs in the settings.
    pub fn changes_since(&self, earlier: &Self, in_files: &[(Change, Writer)]) -> Vec<Change> {
        let mut changes: Vec<Change> = in_files.iter().map(|(change, _)| change.clone()).collect();
        if !earlier.is_unread() {
            changes.extend(Change::between_settings(&earlier.settings, &self.settings));
        }
        changes
    }

    /// The commit that is checked out.
    pub fn commit(&self) -> Option<String> {
        self.repositories.around(&self.suite.root)?.1.commit.clone()
    }

    /// Whether git has replaced one of these scripts since this load. It blocks.
    pub fn has_replaced_scripts(&self, among: impl Fn(&Path) -> bool) -> bool {
        self.repositories.have_replaced_scripts(self.read_at, among)
    }

    pub fn is_on_subscription(&self) -> bool {
        matches!(&self.identity, Some(Ok(identity)) if identity.login.is_subscription())
    }

    /// With and without, then the arms in the settings.
    pub fn board_arms(&self) -> Vec<Arm> {
        [Arm::WITH, Arm::WITHOUT].into_iter().chain(self.settings.comparisons.iter().cloned()).collect()
    }

    /// Why an arm cannot run. Comparing with a part of it would mislead.
    pub fn fault_of(&self, arm: &Arm) -> Option<String> {
        let version = self.versions.get(&arm.version).and_then(|files| files.as_ref().err());
        let neighbours = arm.neighbours.iter().find_map(|folder| self.neighbours.get(folder)?.as_ref().err());
        version.or(neighbours).map(|why| format!("cannot prepare the arm {arm}: {why}"))
    }

    pub fn arm_faults(&self) -> BTreeMap<Arm, String> {
        self.settings.comparisons.iter().filter_map(|arm| Some((arm.clone(), self.fault_of(arm)?))).collect()
    }

    /// Why each plugin or arm on the board cannot run.
    pub fn faults(&self) -> Vec<String> {
        self.plugin_faults.values().cloned().chain(self.arm_faults().into_values()).collect()
    }

    /// The plugins that a case loads in an arm. `None` if the arm has not been prepared, or could not be.
    pub fn plugins(&self, case: &Case, arm: &Arm) -> Option<Vec<Arc<Snapshot>>> {
        let own = match &arm.version {
            Version::Absent => None,
            Version::Current => Some(&self.current),
            other => Some(&self.versions.get(other)?.as_ref().ok()?.snapshots),
        };
        let mut plugins: Vec<_> = case.plugins.iter().filter_map(|id| own?.get(id)).cloned().collect();
        for folder in &arm.neighbours {
            for neighbour in &self.neighbours.get(folder)?.as_ref().ok()?.snapshots {
                let id = &neighbour.plugin.id;
                if !case.plugins.contains(id) && plugins.iter().all(|loaded| loaded.plugin.id != *id) {
                    plugins.push(neighbour.clone());
                }
            }
        }
        Some(plugins)
    }

    /// `Err` if none of the case's runs can start.
    pub fn inputs_of(&self, case: &Case) -> Result<Arc<Inputs>, String> {
        let mut plugin_faults = case.plugins.iter().filter_map(|id| self.plugin_faults.get(id));
        match case.setup_fault.as_ref().or(plugin_faults.next()) {
            Some(fault) => Err(fault.clone()),
            None => self.inputs.get(&case.id).cloned().unwrap_or_else(|| Ok(Arc::default())),
        }
    }

    /// Whose code an arm runs.
    pub fn sources_of<'a>(&'a self, arm: &Arm) -> Vec<&'a CodeSource> {
        let version = self.versions.get(&arm.version).and_then(|files| files.as_ref().ok()?.code.as_ref());
        let neighbours =
            arm.neighbours.iter().filter_map(|folder| Some(&self.neighbours.get(folder)?.as_ref().ok()?.code));
        [&self.own_code].into_iter().chain(version).chain(neighbours).collect()
    }

    pub fn sources(&self) -> impl Iterator<Item = &CodeSource> {
        let versions = self.versions.values().flatten().filter_map(|files| files.code.as_ref());
        [&self.own_code].into_iter().chain(versions).chain(self.neighbours.values().flatten().map(|each| &each.code))
    }

    /// The commit that each compared git ref names.
    pub fn commits(&self) -> BTreeMap<String, String> {
        let commits = self.versions.iter().filter_map(|(version, files)| match version {
            Version::GitRef(name) => Some((name.clone(), files.as_ref().ok()?.commit.clone()?)),
            _ => None,
        });
        commits.collect()
    }

    /// By skill id.
    pub fn descriptions(&self) -> BTreeMap<String, String> {
        let skills = self.suite.plugins.iter().flat_map(|plugin| plugin.skills());
        skills.map(|skill| (skill.id.clone(), skill.description.clone().unwrap_or_default())).collect()
    }
}

impl Neighbours {
    fn capture(folder: &Path, project: &Project, scan: &mut Scan, previous: &Project) -> Result<Self, String> {
        let mut snapshots = Vec::new();
        for plugin in suite::neighbours(folder, &project.suite)? {
            snapshots.push(Arc::new(scan.neighbour(plugin).map_err(|error| error.to_string())?));
        }
        let mut code = CodeSource::of_neighbours(folder, &snapshots, project.read_at);
        if !code.code.is_empty() {
            let known = previous.neighbours.get(folder).and_then(|known| known.as_ref().ok());
            let earlier = known.map_or(&project.repositories, |known| &known.code.repositories);
            code = code.in_repositories(Arc::new(Repositories::read(scan, earlier)));
        }
        Ok(Self { snapshots, code })
    }
}

/// An entry for each prompt that is not `known`. One that names no skill of the suite is an entry that does not load.
pub fn prompt_entries(prompts: &[TriggerPrompt], suite: &Suite, known: &[Arc<Entry>]) -> Vec<Arc<Entry>> {
    let mut seen: BTreeSet<CaseId> = known.iter().map(|entry| entry.id.clone()).collect();
    let in_view = prompts.iter().filter(|prompt| suite::is_in_view(prompt, suite));
    let mut entries: Vec<_> = in_view.map(|prompt| Arc::new(suite::trigger_entry(prompt, suite))).collect();
    entries.retain(|entry| seen.insert(entry.id.clone()));
    entries
}

/// A plugin's file, as a path from the suite's root.
fn path_from_root(suite: &Suite, plugin_root: &Path, path: &str) -> String {
    plugin_root.strip_prefix(&suite.root).unwrap_or(plugin_root).join(path).to_string_lossy().into_owned()
}
