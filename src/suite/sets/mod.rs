//! Reads the sets of prompts that people keep, and skill-creator's evals. Nothing here writes.
//!
//! `format` turns a file into values, with `table` for CSV and TSV, and `entry` turns each value into a new case.

mod entry;
mod format;
mod table;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use walkdir::WalkDir;

use super::new_case::{IMPORTED_TAG, NewCase};
use super::trigger::find_skill;
use crate::model::case::TriggerPrompt;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::suite::Suite;
use crate::plugin::document::{Checked, Document, Keep, file_name};
use entry::{DefaultSkill, SetEntry};
use format::{SetFile, SetFormat};

const MAX_PROMPTS: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PromptSet {
    pub cases: Vec<NewCase>,
    /// An error is an entry that was left out, and a warning a part of one.
    pub problems: Vec<Diagnostic>,
}

impl PromptSet {
    /// All its prompts or its first error, since figures over a part of a set would mislead.
    pub fn into_prompts(self) -> Result<Vec<TriggerPrompt>> {
        match self.problems.into_iter().find(Diagnostic::is_error) {
            Some(error) => bail!(error),
            None => Ok(self.cases.into_iter().map(|case| case.trigger).collect()),
        }
    }
}

/// Reads a file, or a folder of Markdown files. Entries that name no skill are about `skill`; without that, about the
/// one that the file names or lies beside, or the only one. A set with no usable entry is an error.
pub fn read_set(path: &Path, skill: Option<&str>, suite: &Suite) -> Result<PromptSet> {
    if !path.exists() {
        bail!("there is no file {}", path.display());
    }
    let mut set = PromptSet::default();
    if path.is_dir() {
        for file in markdown_files(path)? {
            let Some(file) = set.problems.keep(read_file(&file)) else { continue };
            add_entries(&mut set, &file, skill, suite)?;
        }
    } else {
        add_entries(&mut set, &read_file(path)?, skill, suite)?;
    }
    refuse_empty(set, path)
}

/// Like `read_set`, for text that was typed or pasted.
pub fn parse_set(text: &str, skill: Option<&str>, suite: &Suite) -> Result<PromptSet> {
    let name = Path::new("pasted text");
    let mut set = PromptSet::default();
    add_entries(&mut set, &SetFile::parse(name, text)?, skill, suite)?;
    refuse_empty(set, name)
}

/// Whether a file is surely a set: its first entry says what it expects.
pub fn is_set(file: &Path) -> bool {
    let Ok(parsed) = read_file(file) else { return false };
    entry::entries(&parsed).first().is_some_and(SetEntry::expects_something)
}

/// Whether a file's name says that it holds JSON, YAML or a table.
pub fn has_data_extension(file: &Path) -> bool {
    matches!(SetFormat::by_extension(file), Some(SetFormat::Json | SetFormat::Yaml | SetFormat::Table))
}

fn read_file(file: &Path) -> Checked<SetFile> {
    let mut problems = Vec::new();
    let document = Document::read(file, &mut problems);
    // Even a warning stops here: text that was decoded wrongly would be written into the cases.
    match problems.pop() {
        Some(problem) => Err(Diagnostic::error(problem.code, problem.place, problem.message, problem.help)),
        None => SetFile::parse(file, &document.map(|document| document.text).unwrap_or_default()),
    }
}

fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for (entry, seen) in walk.filter_entry(|entry| !file_name(entry.path()).starts_with('.')).zip(0..) {
        if seen == MAX_PROMPTS {
            bail!("{} holds more than {MAX_PROMPTS} files; name the folder of the prompts", folder.display());
        }
        let file = entry?.into_path();
        let is_readme = file_name(&file).eq_ignore_ascii_case("readme.md");
        if SetFormat::by_extension(&file) == Some(SetFormat::Markdown) && !is_readme {
            files.push(file);
        }
    }
    Ok(files)
}

fn add_entries(set: &mut PromptSet, file: &SetFile, skill: Option<&str>, suite: &Suite) -> Result<()> {
    let default = match skill {
        Some(called) => DefaultSkill::Stated(find_skill(suite, called).map_err(|unknown| anyhow!(unknown))?.1),
        None => DefaultSkill::of_file(file, suite),
    };
    let entries = entry::entries(file);
    if set.cases.len() + entries.len() > MAX_PROMPTS {
        bail!("{} holds more than {MAX_PROMPTS} prompts; split it", file.document.path.display());
    }
    set.problems.extend(file.problems.iter().cloned());
    for entry in entries {
        let case = entry.to_case(default, suite, &mut set.problems);
        set.cases.extend(set.problems.keep(case).map(|case| case.tagged(IMPORTED_TAG)));
    }
    Ok(())
}

fn refuse_empty(set: PromptSet, path: &Path) -> Result<PromptSet> {
    if !set.cases.is_empty() {
        return Ok(set);
    }
    let format = if path.is_dir() { Some(SetFormat::Markdown) } else { SetFormat::by_extension(path) };
    let shape = format.unwrap_or(SetFormat::Lines).shape();
    let empty = Diagnostic::error(Code::InvalidValue, Place::start_of(path), "this holds no prompt", shape);
    bail!(set.problems.into_iter().find(Diagnostic::is_error).unwrap_or(empty))
}
