//! The form for one prompt, which is then saved as a case.

use super::form::{self, Form, FormField, Select};
use super::{notice, save_cases};
use crate::model::case::TriggerPrompt;
use crate::tui::focus::InFocus;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

struct PromptForm {
    prompt: TextField,
    /// By id.
    skill: Select<String>,
    should_fire: Select<bool>,
}

impl Form for PromptForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("Prompt", &mut self.prompt), ("The skill", &mut self.skill), ("On this", &mut self.should_fire)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let prompt = self.prompt.text();
        if prompt.is_empty() {
            return Err("type a prompt first".to_owned());
        }
        let skill = Some(self.skill.value().clone());
        save_cases::save_prompts(vec![TriggerPrompt { prompt, skill, should_fire: *self.should_fire.value() }], state);
        Ok(())
    }
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    let note = format!("Writes a prompt and a grader under {}/.", state.short_path(&state.board.suite.eval_dir));
    let Some(skills) = Select::new(state.board.suite.skills().map(|skill| (skill.id.clone(), skill.id.clone()))) else {
        return notice::open("There is no skill here for a prompt to fire.", state);
    };
    let form = PromptForm {
        prompt: TextField::new("").or("what a user would type").wrapping(),
        skill: skills.starting_at(&in_focus.skill.clone().unwrap_or_default()),
        should_fire: Select::fixed([("should fire", true), ("must not fire", false)]),
    };
    form::open("New case", note, form, state);
}
