//! What git knows of the branch that a report is about.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::model::js;
use crate::model::suite::Suite;
use crate::os::files;
use crate::os::git::{self, Repository};
use crate::plugin::document::MAX_FILE_BYTES;
use crate::suite;

/// Where a pull request most likely goes.
const MAIN_BRANCHES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    pub base_commit: String,
    pub head_commit: String,
    /// A skill, prompt or grader differs from `head_commit`.
    pub uncommitted: bool,
    /// The skills, commands and agents that differ from `base_commit`.
    pub skill_files: Vec<ChangedFile>,
    /// The prompts, graders and mocks that the branch has changed. A better score may be their doing.
    pub suite_files: Vec<ChangedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChangedFile {
    pub change: FileEdit,
    /// From the suite's root.
    pub path: String,
}

/// In the order in which a reviewer should look at them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileEdit {
    Edited,
    Removed,
    Added,
}

/// By path from the suite's root, with line ends as `\n`.
type Texts = BTreeMap<String, String>;

impl Branch {
    /// Against `base`, or else against where HEAD left the main branch. `None` without a commit. It blocks.
    pub fn read(suite: &Suite, base: Option<&str>) -> Option<Self> {
        let root = &suite.root;
        Repository::around(root)?.project()?;
        let head_commit = git::commit_of(root, "HEAD").ok()?;
        let base_commit = match base {
            Some(commit) => commit.to_owned(),
            None => {
                let fork = MAIN_BRANCHES.iter().find_map(|branch| git::merge_base(root, &head_commit, branch).ok());
                fork.unwrap_or_else(|| head_commit.clone())
            }
        };
        let now = on_disk(suite);
        let is_compared = |path: &str| now.contains_key(path) || defines_case(suite, path);
        let changes_since = |commit: &str| Some(changes(&committed(root, commit, is_compared)?, &now));
        // The base may have moved on since the branch left it, and its own edits to the suite are not the branch's.
        let fork_commit = git::merge_base(root, &head_commit, &base_commit).unwrap_or_else(|_| base_commit.clone());
        let mut since = BTreeMap::new();
        for commit in BTreeSet::from([&base_commit, &fork_commit, &head_commit]) {
            since.insert(commit.clone(), changes_since(commit)?);
        }
        let of_suite = |file: &&ChangedFile| defines_case(suite, &file.path);
        Some(Self {
            uncommitted: !since[&head_commit].is_empty(),
            skill_files: since[&base_commit].iter().filter(|file| !of_suite(file)).cloned().collect(),
            suite_files: since[&fork_commit].iter().filter(of_suite).cloned().collect(),
            base_commit,
            head_commit,
        })
    }

    /// Whether the files may differ from the base's.
    pub fn has_changes(&self) -> bool {
        self.uncommitted || self.base_commit != self.head_commit
    }

    /// `1a2b3c4`, or `1a2b3c4 with uncommitted edits`.
    pub fn head(&self) -> String {
        format!("{}{}", short(&self.head_commit), if self.uncommitted { " with uncommitted edits" } else { "" })
    }
}

pub(super) fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

fn defines_case(suite: &Suite, path: &str) -> bool {
    let path = suite.root.join(path);
    suite.eval_dirs.iter().filter_map(|dir| path.strip_prefix(dir).ok()).any(suite::is_definition)
}

/// Every skill, command and agent, and every file that defines a case, selected or not.
fn on_disk(suite: &Suite) -> Texts {
    let components = suite.plugins.iter().flat_map(|plugin| &plugin.components);
    let mut paths: BTreeSet<_> = components.map(|component| component.place.file.clone()).collect();
    for dir in &suite.eval_dirs {
        let entries = WalkDir::new(dir).into_iter().filter_entry(|entry| entry.file_name() != "results").flatten();
        paths.extend(
            entries
                .map(|entry| entry.into_path())
                .filter(|path| path.strip_prefix(dir).is_ok_and(suite::is_definition)),
        );
    }
    let read = |path: &Path| {
        let name = path.strip_prefix(&suite.root).ok()?.to_str()?;
        // git keeps a link's target, not what it leads to.
        if path.canonicalize().ok()? != path {
            return None;
        }
        Some((name.to_owned(), text(&files::read(path, MAX_FILE_BYTES).ok()?)))
    };
    paths.iter().filter_map(|path| read(path)).collect()
}

fn committed(root: &Path, commit: &str, wanted: impl Fn(&str) -> bool) -> Option<Texts> {
    let tracked = git::files_at(root, commit, wanted).ok()?;
    Some(tracked.into_iter().filter_map(|file| Some((file.path, text(&file.contents?)))).collect())
}

fn text(bytes: &[u8]) -> String {
    js::decode(bytes).replace("\r\n", "\n")
}

fn changes(before: &Texts, after: &Texts) -> Vec<ChangedFile> {
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let mut changed = Vec::new();
    for path in paths {
        let change = match (before.get(path), after.get(path)) {
            (old, new) if old == new => continue,
            (None, _) => FileEdit::Added,
            (_, None) => FileEdit::Removed,
            _ => FileEdit::Edited,
        };
        changed.push(ChangedFile { change, path: path.clone() });
    }
    changed.sort();
    changed
}
