//! All that a run left for graders to read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::mock::MockCall;
use super::transcript::Transcript;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub transcript: Transcript,
    pub files: Files,
    /// `None` if no stand-in ran.
    pub mock_calls: Option<Vec<MockCall>>,
    /// What the CLI and the real servers wrote to stderr, by their names.
    pub logs: BTreeMap<String, String>,
}

/// What one free grader reads of the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidencePart {
    LastMessage,
    Trace,
    ToolCalls,
    MockCalls,
    FileNames,
    FileContents,
}

impl Evidence {
    pub fn differences(&self, other: &Self) -> BTreeSet<EvidencePart> {
        let (ours, theirs) = (&self.transcript, &other.transcript);
        let parts = [
            (EvidencePart::LastMessage, ours.last_message() != theirs.last_message()),
            (EvidencePart::Trace, ours.trace() != theirs.trace()),
            (EvidencePart::ToolCalls, ours.calls().ne(theirs.calls())),
            (EvidencePart::MockCalls, self.mock_calls != other.mock_calls),
            (EvidencePart::FileNames, self.files.created != other.files.created),
            (EvidencePart::FileContents, self.files.entries != other.files.entries),
        ];
        parts.into_iter().filter(|(_, differs)| *differs).map(|(part, _)| part).collect()
    }
}

/// The workspace after a run. `C` stands for a file's contents: its bytes, or their hash in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Files<C = Arc<[u8]>> {
    /// The paths that the scaffold had not made, in the format's order.
    pub created: Vec<String>,
    pub entries: BTreeMap<String, File<C>>,
}

impl<C> Default for Files<C> {
    fn default() -> Self {
        Self { created: Vec::new(), entries: BTreeMap::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum File<C = Arc<[u8]>> {
    Contents(C),
    /// A link to this path in the workspace.
    Link(String),
    /// It exists, and a grader that reads it fails for this reason.
    Unreadable(String),
    /// It exists, but the workspace was too large to keep, or the file may hold secrets.
    NotKept,
}

impl<C> Files<C> {
    /// The entry that a grader's path leads to, through `.`, `..` and links, without leaving the workspace.
    pub fn resolve(&self, path: &str) -> Option<(&String, &File<C>)> {
        let mut reached = String::new();
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                if reached.is_empty() {
                    return None;
                }
                let parent = reached.rfind('/').unwrap_or(0);
                reached.truncate(parent);
                continue;
            }
            reached = if reached.is_empty() { part.to_owned() } else { format!("{reached}/{part}") };
            match self.entries.get(&reached) {
                Some(File::Link(target)) => reached.clone_from(target),
                Some(File::Unreadable(_)) => break,
                _ => {}
            }
        }
        if path.starts_with('/') { None } else { self.entries.get_key_value(&reached) }
    }

    /// The same files with other contents; `None` leaves a file marked as not kept.
    pub fn map<D, E>(&self, mut convert: impl FnMut(&str, &C) -> Result<Option<D>, E>) -> Result<Files<D>, E> {
        let entry = |(path, file): (&String, &File<C>)| {
            let file = match file {
                File::Contents(contents) => convert(path, contents)?.map_or(File::NotKept, File::Contents),
                File::Link(target) => File::Link(target.clone()),
                File::Unreadable(why) => File::Unreadable(why.clone()),
                File::NotKept => File::NotKept,
            };
            Ok((path.clone(), file))
        };
        Ok(Files { created: self.created.clone(), entries: self.entries.iter().map(entry).collect::<Result<_, E>>()? })
    }
}

/// `.env` and its kin, which never enter the store or an archive.
pub fn is_env_file(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(".env"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_inside_the_workspace_only() {
        let entries = [("a", File::Contents(())), ("d/b", File::Contents(())), ("link", File::Link("d".into()))];
        let files = Files { created: Vec::new(), entries: entries.map(|(path, file)| (path.to_owned(), file)).into() };
        for (path, expected) in [
            ("./a", Some("a")),
            ("d/../a", Some("a")),
            ("link/b", Some("d/b")),
            ("d", None),
            ("/a", None),
            ("../a", None),
            ("d/../../a", None),
        ] {
            assert_eq!(files.resolve(path).map(|(path, _)| path.as_str()), expected, "{path}");
        }
    }
}
