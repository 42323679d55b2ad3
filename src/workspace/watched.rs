//! The places that a scan looked at, and so the only ones where a change can matter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::names::is_litter;
use super::stamps::is_dependency_folder;
use super::walk::MAX_ENTRIES;
use crate::os::git::Repository;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Watched {
    /// Whatever lies directly in one of these.
    pub folders: BTreeSet<PathBuf>,
    /// Single paths, which need not exist.
    pub paths: BTreeSet<PathBuf>,
    /// Runs may start hooks, real servers or scaffolds, which can write to these places.
    pub is_writable_by_runs: bool,
}

impl Watched {
    /// Whether a change at `path` can change what the scan found.
    pub fn covers(&self, path: &Path) -> bool {
        let leads_to = |places: &BTreeSet<PathBuf>| {
            places.range(path.to_owned()..).next().is_some_and(|place| place.starts_with(path))
        };
        let is_in_folder = path.parent().is_some_and(|parent| self.folders.contains(parent));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (is_in_folder && !is_litter(&name)) || leads_to(&self.folders) || leads_to(&self.paths)
    }

    /// The files that are there now, and perhaps some folders.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let entries = entries.filter(|entry| !is_litter(&entry.file_name().to_string_lossy()));
        entries.map(|entry| entry.path()).chain(self.paths.iter().cloned())
    }

    /// The innermost git repository around each place: submodules and clones below the target too.
    pub(super) fn repositories(&self) -> Vec<Repository> {
        let mut repositories = BTreeMap::new();
        for place in self.folders.iter().chain(&self.paths) {
            let is_outermost = place.parent().is_none_or(|parent| !self.folders.contains(parent));
            if (is_outermost || place.join(".git").exists())
                && let Some(repository) = Repository::around(place)
            {
                repositories.insert(repository.work_tree.clone(), repository);
            }
        }
        repositories.into_values().collect()
    }

    /// Adds where a link leads, or would if its target existed.
    pub(super) fn add_link(&mut self, link: &Path) {
        let written = link.read_link().map(|target| normalized(&link.with_file_name(target)));
        self.paths.extend(written);
        self.paths.extend(link.canonicalize());
    }

    /// Adds the folders in which the suite's loader looks, and which it reads without a scan.
    pub(super) fn add_tree(&mut self, root: &Path, follow_links: bool, skip: &dyn Fn(&Path) -> bool) {
        let matters = |entry: &DirEntry| {
            let is_dependency = entry.file_type().is_dir() && is_dependency_folder(entry.path());
            entry.depth() == 0
                || !(is_dependency || is_litter(&entry.file_name().to_string_lossy()) || skip(entry.path()))
        };
        self.paths.insert(root.to_owned());
        for entry in WalkDir::new(root).follow_links(follow_links).into_iter().filter_entry(matters).take(MAX_ENTRIES) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => self.folders.extend(entry.path().canonicalize()),
                Ok(entry) if entry.path_is_symlink() => self.add_link(entry.path()),
                Ok(_) => {}
                Err(broken) => {
                    if let Some(link) = broken.path() {
                        self.add_link(link);
                    }
                }
            }
        }
    }
}

/// Without `.` and `..`, and without a look at the disk.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == std::path::Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_matters_in_a_folder_at_a_path_and_on_the_way_to_either() {
        let watched = Watched {
            folders: ["/r/plugin".into()].into(),
            paths: ["/r/shared/a.md".into()].into(),
            ..Watched::default()
        };
        for path in ["/r/plugin/new.md", "/r/plugin", "/r/shared/a.md", "/r/shared"] {
            assert!(watched.covers(Path::new(path)), "{path}");
        }
        for path in ["/r/plugin/.a.swp", "/r/plugin/node_modules/x", "/r/shared/b.md", "/r/plug", "/r/other"] {
            assert!(!watched.covers(Path::new(path)), "{path}");
        }
    }
}
