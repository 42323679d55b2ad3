//! The files around a plugin, which its hooks and servers can read: its git repository, or without one the target,
//! and whatever its configuration names.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;

use super::freeze::Freezer;
use super::names::is_script;
use super::scan::Scan;
use super::stamps;
use super::tree::Tree;
use super::watched::normalized;
use crate::model::digest::Digest;
use crate::os::dirs;
use crate::os::git::Repository;
use crate::plugin;

/// A folder with more entries is no part of a project.
const MAX_LINKS: usize = 1_000;

#[derive(Debug)]
pub(super) struct Surroundings {
    /// The author's plugin folder.
    origin: PathBuf,
    /// The folder that `tree` stands for.
    top: PathBuf,
    /// Copied for each run like the plugin, so what a hook writes there changes nothing of the author's.
    tree: Tree,
    hidden: Vec<PathBuf>,
    /// The scripts that the configuration names by their full paths.
    in_place: Vec<PathBuf>,
    pub digest: Digest,
    /// Of all but Markdown, if there is any.
    pub scripts: Option<Digest>,
}

/// The git repository around `folder`, unless that is the user's home or their `.claude`, which hold far more than a
/// project.
pub(super) fn repository_top(folder: &Path) -> Option<PathBuf> {
    let top = Repository::around(folder)?.work_tree;
    let is_home = dirs::home().and_then(|home| home.canonicalize()).is_ok_and(|home| home == top);
    if is_home || plugin::is_personal(&top) { None } else { Some(top) }
}

impl Surroundings {
    /// For a plugin whose programs, if it has any, are not looked into. Runs get links to what is around it.
    pub fn unread(origin: &Path) -> Self {
        Self {
            origin: origin.to_owned(),
            top: repository_top(origin).unwrap_or_else(|| origin.parent().unwrap_or(origin).to_owned()),
            tree: Tree::default(),
            hidden: Vec::new(),
            in_place: Vec::new(),
            digest: stamps::unrepeatable(),
            scripts: None,
        }
    }

    /// The files and folders that a run uses where they lie.
    pub fn uncopied(&self) -> impl Iterator<Item = &PathBuf> {
        self.tree.link_targets().chain(&self.in_place)
    }

    /// Rebuilds in `folder` the way down to the plugin, and returns the place for its copy. What was not read is linked.
    pub fn write(&self, folder: &Path) -> io::Result<PathBuf> {
        let mut real = self.top.clone();
        let mut place = folder.join(self.top.file_name().unwrap_or("plugin".as_ref()));
        self.tree.write(&place)?;
        for step in self.origin.strip_prefix(&self.top).unwrap_or(&self.origin) {
            fs::create_dir_all(&place)?;
            for entry in fs::read_dir(&real).into_iter().flatten().flatten().take(MAX_LINKS) {
                let name = entry.file_name();
                let is_missing = place.join(&name).symlink_metadata().is_err();
                if is_missing && name != step && name != ".git" && !self.hidden.contains(&entry.path()) {
                    symlink(entry.path(), place.join(&name))?;
                }
            }
            real.push(step);
            place.push(step);
        }
        Ok(place)
    }
}

impl Scan<'_> {
    /// Fails if there is too much to read.
    pub(super) fn surroundings(&mut self, origin: &Path, configuration: &str) -> io::Result<Surroundings> {
        let target = if origin.starts_with(&self.suite.root) { &self.suite.root } else { origin };
        let repository = repository_top(origin);
        let mut top = repository.clone().unwrap_or_else(|| target.parent().unwrap_or(target).to_owned());
        let mut places = BTreeSet::from([repository.unwrap_or_else(|| target.to_owned())]);
        places.extend(named_above(origin, configuration));
        while !places.iter().all(|place| place.starts_with(&top)) && top.pop() {}

        let mut found = Vec::new();
        for place in &places {
            let is_inside_another = places.iter().any(|other| other != place && place.starts_with(other));
            if place != origin && !is_inside_another {
                found.push((place, self.walk_beside(place)?));
            }
        }
        let mut elsewhere = Vec::new();
        let mut in_place = Vec::new();
        for script in scripts_by_absolute_path(configuration) {
            elsewhere.extend(self.walk_beside(&script)?.map(|found| found.digest()));
            in_place.extend(script.canonicalize());
        }

        let from_top = |path: &Path| path.strip_prefix(&top).unwrap_or(path).to_string_lossy().into_owned();
        let mut freezer = Freezer::new(&top, &mut self.scanner.contents);
        freezer.gap = Some(from_top(origin));
        for (place, found) in found {
            if let Some(found) = found {
                freezer.add(&from_top(place), &found)?;
            }
        }
        let tree = freezer.tree;
        let scripts: Vec<_> = tree.digests().filter(|(path, _)| !path.ends_with(".md")).collect();
        let has_scripts = !scripts.is_empty() || !elsewhere.is_empty();
        Ok(Surroundings {
            origin: origin.to_owned(),
            hidden: self.suite.eval_dirs.clone(),
            in_place,
            digest: Digest::of(&(tree.digest(), &elsewhere)),
            scripts: has_scripts.then(|| Digest::of(&(&scripts, &elsewhere))),
            top,
            tree,
        })
    }
}

/// The files and folders beside the plugin that its configuration names a path in.
fn named_above(origin: &Path, configuration: &str) -> Vec<PathBuf> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"CLAUDE_PLUGIN_ROOT[}\\"']*/+([^\s\\"';&|<>()]+)"#).expect("valid"));
    let home = dirs::home().unwrap_or_default();
    let mut places = Vec::new();
    for found in PATH.captures_iter(configuration) {
        let path = normalized(&origin.join(&found[1]));
        let beside = path.ancestors().take_while(|place| !origin.starts_with(place)).last().unwrap_or(&path);
        if !beside.starts_with(origin) && !home.starts_with(beside) {
            places.push(beside.to_owned());
        }
    }
    places
}

fn scripts_by_absolute_path(configuration: &str) -> BTreeSet<PathBuf> {
    let words = configuration.split(|c: char| c.is_whitespace() || "\\\"';&|<>()=".contains(c));
    words
        .filter(|word| word.starts_with('/') && is_script(word))
        .map(PathBuf::from)
        .filter(|path| path.is_file())
        .collect()
}
