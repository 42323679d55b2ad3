//! Loading a file of prompts to try. Unlike importing, it writes no case.

use std::path::PathBuf;

use super::form::{self, Form, FormField, Select};
use super::{notice, try_prompts};
use crate::engine::Archive;
use crate::suite;
use crate::tui::focus::InFocus;
use crate::tui::state::State;
use crate::tui::widgets::field::Field;

const NOTE: &str = "JSON, JSON Lines, YAML, CSV, TSV, Markdown files, or text with a prompt a line. The skill is for \
    prompts that name none.";

struct LoadForm {
    path: Field,
    /// By id.
    skill: Select<String>,
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    let suite = &state.board.suite;
    let Some(skills) = Select::new(suite.skills().map(|skill| (skill.id.clone(), skill.id.clone()))) else {
        return notice::open("There is no skill here for a prompt to fire.", state);
    };
    let found = suite.importable.first().map(|file| state.short_path(file)).unwrap_or_default();
    let form = LoadForm {
        path: Field::new(&found).or("a file or folder"),
        skill: skills.starting_at(&in_focus.skill.clone().unwrap_or_default()),
    };
    form::open("Load prompts", NOTE, form, state);
}

impl Form for LoadForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("From", &mut self.path), ("The skill", &mut self.skill)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let typed = self.path.text();
        if typed.is_empty() {
            return Err("type the file's path first".to_owned());
        }
        let suite = state.board.suite.clone();
        let skill = self.skill.value().clone();
        let read = move |_: &Archive| {
            let in_target = suite.root.join(&typed);
            let path = if in_target.exists() { in_target } else { PathBuf::from(typed) };
            suite::read_set(&path, Some(&skill), &suite)?.into_prompts()
        };
        state.start_then(read, try_prompts::add);
        Ok(())
    }
}
