//! The folders and versions whose code would run as the user.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::changes::written_since;
use super::{Project, Snapshots};
use crate::model::arm::Version;
use crate::model::digest::Digest;
use crate::model::settings::Selection;
use crate::os::git::Repository;
use crate::workspace::Snapshot;

#[derive(Clone, Debug, Default)]
pub struct CodeSource {
    pub name: String,
    /// Its hooks, servers, scaffolds and scripts, by a name for the user.
    pub code: BTreeMap<String, Digest>,
    /// Where git stood. `None` outside a repository.
    pub git: Option<Digest>,
    /// When its files were read.
    pub read_at: Timestamp,
    /// Only some of the folder's cases are loaded, so `code` may not be all that git changed.
    pub is_partial: bool,
    /// For a revision, the folder's name. What was trusted there need not be asked about again.
    pub earlier_version_of: Option<String>,
    /// The repository that its files lie in.
    pub repository: Option<Repository>,
}

impl CodeSource {
    pub(super) fn of_suite(project: &Project) -> Self {
        let root = &project.suite.root;
        let mut code = code_of(project.current.values());
        for case in project.suite.cases().filter(|case| case.task.scaffold_script.is_some()) {
            if let Some(digest) = project.inputs_of(case).ok().and_then(|inputs| inputs.code) {
                code.insert(format!("the scaffold of {}", case.id), digest);
            }
        }
        let Selection { target, eval_dir, name, tags, .. } = &project.settings.selection;
        let is_filtered = eval_dir.is_some() || name.is_some() || !tags.is_empty();
        let is_below_root = target.canonicalize().ok().as_ref() != Some(root);
        Self {
            git: project.git.as_ref().map(|state| state.digest),
            is_partial: is_filtered || is_below_root || project.suite.has_load_errors(),
            ..Self::of_folder(root, code, project.read_at)
        }
    }

    pub(super) fn of_neighbours(folder: &Path, snapshots: &[Arc<Snapshot>], read_at: Timestamp) -> Self {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let source = Self::of_folder(&folder, code_of(snapshots.iter()), read_at);
        if source.code.is_empty() {
            return source;
        }
        Self { git: source.repository.as_ref().map(|repository| repository.state(None).digest), ..source }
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
        let name = folder.display().to_string();
        Self { name, code, read_at, repository: Repository::around(folder), ..Self::default() }
    }

    /// Whether a file of its repository that was written after `time` has contents from git. That is the only trace
    /// of some commands, such as `git restore --source` and `git stash apply`.
    pub fn git_wrote_since(&self, time: Timestamp) -> bool {
        let Some(repository) = &self.repository else { return false };
        let is_newer = |file: &PathBuf| written_since(file, time).is_some();
        repository.holds_contents_of_any(&Vec::from_iter(repository.files().into_iter().filter(is_newer)))
    }
}

fn code_of<'a>(snapshots: impl Iterator<Item = &'a Arc<Snapshot>>) -> BTreeMap<String, Digest> {
    let mut code = BTreeMap::new();
    for (name, digest) in snapshots.flat_map(|snapshot| &snapshot.code) {
        // Two plugins can have a hook or server of one name.
        code.entry(name.clone()).and_modify(|other| *other = Digest::of(&(*other, digest))).or_insert(*digest);
    }
    code
}
