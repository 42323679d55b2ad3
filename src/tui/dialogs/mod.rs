//! What can lie over a screen, and the keys that open it from any screen.
//!
//! `ask`, `form`, `notice` and `reader` are the general kinds, from which most others are made.

pub mod actions;
mod add_grader;
pub mod arms;
pub mod ask;
mod case_picker;
mod causes;
mod describe;
mod explain;
pub mod files;
mod form;
mod glossary;
pub mod import;
pub mod label;
mod messages;
pub mod name_revision;
mod new_case;
mod notice;
mod plugins;
mod propose_prompts;
pub mod question;
mod reader;
pub mod restore;
pub mod sample;
pub mod save_cases;
mod settings;
pub mod theft;
pub mod try_prompts;
mod tune;

use super::action::Action;
use super::focus::InFocus;
use super::keymap::{Scope, bind};
use super::state::State;

pub static OPENING_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Describe, "edit description", "Edit the skill's description"),
        bind(Action::New, "new case", "Add a new case: a prompt, and the skill that it should fire"),
        bind(Action::Causes, "", "Diagnose: list the known causes of this result, each with its fix and line"),
        bind(Action::Explain, "", "Explain why a prompt misses, or what each clause or section of the skill does"),
        bind(Action::Tune, "", "Tune: have a model propose better descriptions, and test them"),
        bind(Action::ProposePrompts, "", "Have a model propose prompts and near misses, for one skill or for all"),
        bind(Action::AddGrader, "", "Add a grader on the outcome to the case"),
        bind(Action::Import, "", "Import a set of prompts, or skill-creator's evals, as cases"),
        bind(Action::Arms, "", "Compare with another model, git ref or revision: pick and add arms"),
        bind(Action::Plugins, "", "Go to another of the target's plugins, or to all of them"),
        bind(Action::Settings, "", "Settings: runs, models, concurrency, budget and allowed tools"),
        bind(Action::Messages, "", "Read recent messages in full"),
    ],
};

/// Opens the dialog of one of the `OPENING_KEYS`.
pub fn open(action: Action, in_focus: &InFocus, state: &mut State) {
    match action {
        Action::Describe => describe::open(in_focus, state),
        Action::Causes => causes::open(in_focus, state),
        Action::New => new_case::open(in_focus, state),
        Action::Explain => explain::open(in_focus, state),
        Action::Tune => tune::open(in_focus, state),
        Action::ProposePrompts => propose_prompts::open(in_focus, state),
        Action::AddGrader => add_grader::open(in_focus, state),
        Action::Import => import::open(in_focus, state),
        Action::Arms => arms::open(state),
        Action::Plugins => plugins::open(state),
        Action::Settings => settings::open(state),
        Action::Messages => messages::open(state),
        _ => {}
    }
}
