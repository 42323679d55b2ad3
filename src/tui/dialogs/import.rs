//! The form that reads a set of prompts, to pick cases from or to probe as it is.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::case_picker::CasePicker;
use super::form::{self, Form, FormField, Select};
use super::try_prompts;
use crate::engine::Archive;
use crate::model::text::counted;
use crate::os::dirs;
use crate::suite::{self, PromptSet};
use crate::tui::focus::InFocus;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

const FORMATS: &str =
    "JSON, JSON Lines, YAML, CSV, TSV, Markdown or a prompt a line. The skill is for prompts that name none.";

type UseSet = fn(PromptSet, &mut State);

struct SetForm {
    /// The sets that lie in the target, if there are any.
    found: Option<Select<PathBuf>>,
    path: TextField,
    /// By id.
    skill: Select<Option<String>>,
    then: UseSet,
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    open_form("Import prompts", "You then pick the cases to save.", pick_cases, in_focus, state);
}

pub fn open_to_probe(in_focus: &InFocus, state: &mut State) {
    open_form("Load prompts", "No case is written.", add_unsaved, in_focus, state);
}

fn open_form(title: &'static str, next: &str, then: UseSet, in_focus: &InFocus, state: &mut State) {
    let suite = &state.board.suite;
    let found = Select::new(suite.importable.iter().map(|file| (state.short_path(file), file.clone())));
    let skills = suite.skills().map(|skill| (skill.id.clone(), Some(skill.id.clone())));
    let mut skill = Select::fixed([("the one that the file is about", None)]).and(skills);
    // A set that lies in the target mostly lies beside its skill.
    if found.is_none() {
        skill = skill.starting_at(&in_focus.skill);
    }
    let form = SetForm { found, path: TextField::new("").or("a file, or a folder of Markdown files"), skill, then };
    form::open(title, format!("{FORMATS} {next}"), form, state);
}

impl Form for SetForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        match &mut self.found {
            Some(found) => vec![("File", found), ("The skill", &mut self.skill), ("Or a path", &mut self.path)],
            None => vec![("File", &mut self.path), ("The skill", &mut self.skill)],
        }
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let suite = state.board.suite.clone();
        let typed = self.path.text();
        let file = match &self.found {
            _ if !typed.is_empty() => resolve(&typed, &suite.root),
            Some(found) => found.value().clone(),
            None => return Err("type the file's path first".to_owned()),
        };
        let skill = self.skill.value().clone();
        let read =
            move |_: &Archive| suite::read_set(&file, skill.as_deref(), &suite).context("The set cannot be read");
        state.start_then(read, self.then);
        Ok(())
    }
}

/// From the target's folder, as the explorer shows paths, or else from the working folder.
fn resolve(typed: &str, root: &Path) -> PathBuf {
    if let Some(in_home) = typed.strip_prefix("~/") {
        return dirs::home().unwrap_or_default().join(in_home);
    }
    let in_target = root.join(typed);
    if in_target.exists() { in_target } else { typed.into() }
}

fn add_unsaved(set: PromptSet, state: &mut State) {
    match set.into_prompts() {
        Ok(prompts) => try_prompts::add(prompts, state),
        Err(error) => state.warn(error.to_string()),
    }
}

fn pick_cases(set: PromptSet, state: &mut State) {
    for problem in &set.problems {
        state.warn(format!("{}: {}; {}", state.short_place(&problem.place), problem.message, problem.help));
    }
    let mut title = format!("Import {}", counted(set.cases.len(), "prompt"));
    if !set.problems.is_empty() {
        title += &format!(" · {} left out, which m lists afterwards", counted(set.problems.len(), "part"));
    }
    if let Some(picker) = CasePicker::new(title, set.cases, &state.board.suite) {
        state.open(picker);
    }
}
