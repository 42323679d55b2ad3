//! Whose code may run as the user. A folder is trusted once. The user's own edits keep that trust, and code that
//! arrives through git does not have it.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::project::CodeSource;
use crate::model::digest::Digest;

/// How many replaced versions stay trusted, so that an undo or a switch back to a branch asks nothing.
const EARLIER_VERSIONS: usize = 64;

/// A source as it was when it was last found trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrustedCode {
    code: BTreeMap<String, Digest>,
    earlier: VecDeque<Digest>,
    git: Option<Digest>,
    read_at: Timestamp,
}

impl TrustedCode {
    /// The names of the source's code that the user has to be asked about. `git_wrote_since` says whether a file
    /// of the source that changed after some time has contents from git.
    pub fn doubtful(&self, source: &CodeSource, git_wrote_since: impl FnOnce(Timestamp) -> bool) -> Vec<String> {
        let changed = source.code.iter().filter(|(name, digest)| !self.covers(name, **digest));
        let changed: Vec<String> = changed.map(|(name, _)| name.clone()).collect();
        if changed.is_empty() || self.git != source.git || git_wrote_since(self.read_at) { changed } else { Vec::new() }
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
        self.git = source.git;
        self.read_at = source.read_at;
    }

    /// What a later process, which may load more of the folder, can rely on after this one has loaded only a part.
    pub fn with_git_state_of(&self, earlier: &Self) -> Self {
        Self { git: earlier.git, read_at: earlier.read_at, ..self.clone() }
    }

    /// Whether the two differ in more than the time at which they were read.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.code != other.code || self.git != other.git
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(hook: &str, git: &str) -> CodeSource {
        let code = [("hook".to_owned(), Digest::of_bytes(hook))].into();
        CodeSource { code, git: Some(Digest::of_bytes(git)), ..CodeSource::default() }
    }

    #[test]
    fn only_code_that_may_have_come_through_git_is_doubtful() {
        let mut trusted = TrustedCode::default();
        trusted.extend(&source("first", "main"));
        trusted.extend(&source("second", "main"));
        for (why, now, git_wrote, is_doubtful) in [
            ("nothing changed", source("second", "main"), false, false),
            ("a commit of other files", source("second", "later"), true, false),
            ("the user's own edit", source("third", "main"), false, false),
            ("a pull", source("third", "later"), false, true),
            ("git restore --source", source("third", "main"), true, true),
            ("back to what was trusted", source("first", "later"), true, false),
        ] {
            assert_eq!(!trusted.doubtful(&now, |_| git_wrote).is_empty(), is_doubtful, "{why}");
        }
    }
}
