//! Whose code may run as the user. A folder is trusted once. The user's own edits keep that trust, and code that
//! arrives through git does not have it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::project::CodeSource;
use crate::model::digest::Digest;

/// How many replaced versions stay trusted, so that an undo or a switch back to a branch asks nothing.
const EARLIER_VERSIONS: usize = 64;

/// A source as it was when it was last found trusted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrustedCode {
    code: BTreeMap<String, Digest>,
    earlier: VecDeque<Digest>,
    /// The names in `code` that the latest load had. The others may have been changed unseen.
    loaded: BTreeSet<String>,
    latest_load: GitCheckpoint,
    /// The latest load that had all hooks and servers, and the latest that had all scaffolds.
    all_plugins_loaded: GitCheckpoint,
    all_cases_loaded: GitCheckpoint,
}

/// Where git stood at a load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct GitCheckpoint {
    git: Option<Digest>,
    read_at: Timestamp,
}

impl TrustedCode {
    /// The names of the source's code that git may have changed, and that the user has to be asked about.
    /// `git_wrote_since` says whether a file that was written after some time has contents from git.
    pub fn changed_by_git(&self, source: &CodeSource, git_wrote_since: impl Fn(Timestamp) -> bool) -> Vec<String> {
        let changed = source.code.iter().filter(|(name, digest)| !self.covers(name, **digest));
        let changed: Vec<String> = changed.map(|(name, _)| name.clone()).collect();
        let last_seen: BTreeSet<GitCheckpoint> = changed.iter().map(|name| self.last_seen(name, source)).collect();
        let has_git_acted = last_seen.iter().any(|then| then.git != source.git || git_wrote_since(then.read_at));
        if has_git_acted { changed } else { Vec::new() }
    }

    /// The latest load that would have shown a change to this piece of code.
    fn last_seen(&self, name: &str, source: &CodeSource) -> GitCheckpoint {
        if self.loaded.contains(name) {
            self.latest_load
        } else if source.scaffolds.contains(name) {
            self.all_cases_loaded
        } else {
            self.all_plugins_loaded
        }
    }

    pub fn covers(&self, name: &str, digest: Digest) -> bool {
        self.code.get(name) == Some(&digest) || self.earlier.contains(&Digest::of(&(name, digest)))
    }

    /// Trusts the source as it now is. Code that was not loaded this time stays as it was.
    pub fn extend(&mut self, source: &CodeSource) {
        for (name, digest) in &source.code {
            if let Some(replaced) = self.code.insert(name.clone(), *digest)
                && replaced != *digest
            {
                self.earlier.push_front(Digest::of(&(name, replaced)));
            }
        }
        self.earlier.truncate(EARLIER_VERSIONS);
        self.loaded = source.code.keys().cloned().collect();
        self.latest_load = GitCheckpoint { git: source.git, read_at: source.read_at };
        if !source.lacks_plugins {
            self.all_plugins_loaded = self.latest_load;
        }
        if !source.lacks_cases {
            self.all_cases_loaded = self.latest_load;
        }
    }

    /// Whether the two differ in more than the times at which they were read.
    pub fn differs_from(&self, other: &Self) -> bool {
        let git = |code: &Self| [code.latest_load.git, code.all_plugins_loaded.git, code.all_cases_loaded.git];
        self.code != other.code || self.loaded != other.loaded || git(self) != git(other)
    }
}
