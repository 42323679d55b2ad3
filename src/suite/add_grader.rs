//! Adds a grader to a case that exists. It gets a file of its own, so nothing that the author wrote is changed.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::new_case::{NewFile, slug};
use crate::model::case::Case;
use crate::model::yaml;

/// What a grader expects of a run, given some text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutcomeKind {
    /// The text is a judge's criteria.
    Judged,
    /// The last message has the text, in any letter case.
    Says,
    DoesNotSay,
    /// The text is the path of a file that the run creates.
    MakesFile,
}

/// Returns the new file.
pub fn add_grader(case: &Case, kind: OutcomeKind, text: &str) -> Result<PathBuf> {
    let regex = || format!("type: regex\npattern: {}\nflags: i", yaml::quote(&literal_pattern(text)));
    let (settings, body) = match kind {
        OutcomeKind::Judged => ("type: llm".to_owned(), text),
        OutcomeKind::Says => (regex(), ""),
        OutcomeKind::DoesNotSay => (regex() + "\nmatch: not_contains", ""),
        OutcomeKind::MakesFile => (format!("type: file_exists\npath: {}", yaml::quote(text)), ""),
    };
    let mut name = slug(text);
    let mut number = 1;
    let is_taken = |name: &str| {
        case.graders.iter().any(|grader| grader.name == name)
            || case.dir.join(NewFile::grader(name, "", "").path).symlink_metadata().is_ok()
    };
    while is_taken(&name) {
        number += 1;
        name = format!("{}-{number}", slug(text));
    }
    let file = NewFile::grader(&name, &settings, body);
    let path = case.dir.join(&file.path);
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(&case.dir))?;
        File::create_new(&path)?.write_all(file.text.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// A JavaScript pattern for these words, with any white space between them.
fn literal_pattern(text: &str) -> String {
    text.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"\s+")
}
