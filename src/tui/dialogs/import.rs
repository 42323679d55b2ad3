//! The form that turns a file of prompts into cases.

use std::path::PathBuf;

use anyhow::Context;

use super::form::{self, Form, FormField, Select};
use super::notice;
use crate::engine::{Archive, Command};
use crate::model::text::counted;
use crate::suite::{self, Imported};
use crate::tui::state::State;

struct ImportForm {
    file: Select<PathBuf>,
    /// By id.
    skill: Select<Option<String>>,
}

pub fn open(state: &mut State) {
    let suite = &state.board.suite;
    let Some(file) = Select::new(suite.importable.iter().map(|file| (state.short_path(file), file.clone()))) else {
        return notice::open("No trigger set or evals.json of skill-creator was found here.", state);
    };
    let skills = suite.skills().map(|skill| (skill.id.clone(), Some(skill.id.clone())));
    let skill = Select::fixed([("the one that the file is about", None)]).and(skills);
    let note =
        format!("Writes a case for each prompt under {}/, and overwrites nothing.", state.short_path(&suite.eval_dir));
    form::open("Import from skill-creator", note, ImportForm { file, skill }, state);
}

impl Form for ImportForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("File", &mut self.file), ("The skill", &mut self.skill)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let (file, skill) = (self.file.value().clone(), self.skill.value().clone());
        let suite = state.board.suite.clone();
        let import = move |_: &Archive| suite::import(&file, skill.as_deref(), &suite).context("Nothing was imported");
        state.start_then(import, report);
        Ok(())
    }
}

fn report(imported: Imported, state: &mut State) {
    for note in &imported.left_out {
        state.warn(note);
    }
    let rest = match imported.left_out.len() {
        0 => String::new(),
        notes => format!(" Press m for {} on what was left out.", counted(notes, "note")),
    };
    state.say(format!("Imported {}.{rest}", counted(imported.created.len(), "case")));
    state.send(Command::Reload);
}
