//! The folders and versions whose code would run as the user.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::repositories::Repositories;
use super::{Project, Snapshots};
use crate::model::arm::Version;
use crate::model::diagnostic::Diagnostic;
use crate::model::digest::Digest;
use crate::model::plugin::Plugin;
use crate::model::settings::Selection;
use crate::workspace::Snapshot;

#[derive(Clone, Debug, Default)]
pub struct CodeSource {
    pub name: String,
    /// Its hooks, servers, scaffolds and scripts, by a name for the user.
    pub code: BTreeMap<String, Digest>,
    /// The names in `code` that are scaffolds.
    pub scaffolds: BTreeSet<String>,
    /// Some of a plugin does not load, as in a merge conflict, so `code` may lack hooks and servers.
    pub lacks_plugins: bool,
    /// Some cases are left out or do not load, so `code` may lack scaffolds.
    pub lacks_cases: bool,
    /// Where git stood. `None` outside any repository.
    pub git: Option<Digest>,
    /// When its files were read.
    pub read_at: Timestamp,
    /// For a revision, the folder's name. What was trusted there need not be asked about again.
    pub earlier_version_of: Option<String>,
    pub repositories: Arc<Repositories>,
}

impl CodeSource {
    pub(super) fn of_suite(project: &Project) -> Self {
        let suite = &project.suite;
        let mut source = Self::of_folder(&suite.root, code_of(project.current.values()), project.read_at);
        for case in suite.cases().filter(|case| case.task.scaffold_script.is_some()) {
            if let Some(digest) = project.inputs_of(case).ok().and_then(|inputs| inputs.code) {
                let name = format!("the scaffold of {}", case.id);
                source.scaffolds.insert(name.clone());
                source.code.insert(name, digest);
            } else {
                source.lacks_cases = true;
            }
        }
        let Selection { target, eval_dir, name, tags, plugin, .. } = &project.settings.selection;
        let is_filtered = eval_dir.is_some() || name.is_some() || !tags.is_empty() || plugin.is_some();
        let is_below_root = target.canonicalize().ok().as_ref() != Some(&suite.root);
        source.lacks_cases |= is_filtered || is_below_root || suite.has_load_errors();
        source.lacks_plugins = !project.plugin_faults.is_empty()
            || project.repositories.has_conflicts()
            || suite.problems.iter().any(Diagnostic::is_error)
            || suite.plugins.iter().any(|plugin| is_broken(plugin));
        source.in_repositories(project.repositories.clone())
    }

    pub(super) fn of_neighbours(folder: &Path, snapshots: &[Arc<Snapshot>], read_at: Timestamp) -> Self {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        Self {
            lacks_plugins: snapshots.iter().any(|snapshot| is_broken(&snapshot.plugin)),
            ..Self::of_folder(&folder, code_of(snapshots.iter()), read_at)
        }
    }

    /// `None` for a version that differs from the current one only in the wording of its skills.
    pub(super) fn of_version(
        version: &Version,
        commit: Option<&str>,
        snapshots: &Snapshots,
        project: &Project,
    ) -> Option<Self> {
        let folder = &project.own_code.name;
        let earlier_version_of = match version {
            Version::GitRef(_) => None,
            Version::Revision(_) => Some(folder.clone()),
            Version::Current | Version::Absent | Version::Edited(_) => return None,
        };
        Some(Self {
            name: format!("{version} of {folder}"),
            code: code_of(snapshots.values()),
            git: commit.map(Digest::of_bytes),
            earlier_version_of,
            ..Self::default()
        })
    }

    fn of_folder(folder: &Path, code: BTreeMap<String, Digest>, read_at: Timestamp) -> Self {
        Self { name: folder.display().to_string(), code, read_at, ..Self::default() }
    }

    pub(super) fn in_repositories(self, repositories: Arc<Repositories>) -> Self {
        Self { git: repositories.digest(), repositories, ..self }
    }
}

fn is_broken(plugin: &Plugin) -> bool {
    plugin.manifest_fault.is_some() || plugin.problems.iter().any(Diagnostic::is_error)
}

fn code_of<'a>(snapshots: impl Iterator<Item = &'a Arc<Snapshot>>) -> BTreeMap<String, Digest> {
    let mut code = BTreeMap::new();
    for (name, digest) in snapshots.flat_map(|snapshot| &snapshot.code) {
        // Two plugins can have a hook or server of one name.
        code.entry(name.clone()).and_modify(|other| *other = Digest::of(&(*other, digest))).or_insert(*digest);
    }
    code
}
