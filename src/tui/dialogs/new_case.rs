//! The form for one prompt, which is then saved as a case or probed at once.

use anyhow::Context;

use super::form::{self, Form, FormField, Select};
use super::notice;
use crate::engine::{Archive, Command};
use crate::model::case::{CaseId, TriggerPrompt};
use crate::suite;
use crate::tui::focus::InFocus;
use crate::tui::state::State;
use crate::tui::widgets::field::Field;

struct PromptForm {
    prompt: Field,
    /// By id.
    skill: Select<String>,
    should_fire: Select<bool>,
    then: fn(TriggerPrompt, &mut State),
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
        (self.then)(TriggerPrompt { prompt, skill, should_fire: *self.should_fire.value() }, state);
        Ok(())
    }
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    let note = format!("Writes a prompt and a grader under {}/.", state.short_path(&state.board.suite.eval_dir));
    open_form("New case", &note, in_focus, |prompt, state| save(vec![prompt], state), state);
}

fn open_form(
    title: &'static str,
    note: &str,
    in_focus: &InFocus,
    then: fn(TriggerPrompt, &mut State),
    state: &mut State,
) {
    let Some(skills) = Select::new(state.board.suite.skills().map(|skill| (skill.id.clone(), skill.id.clone()))) else {
        return notice::open("There is no skill here for a prompt to fire.", state);
    };
    let form = PromptForm {
        prompt: Field::new("").or("what a user would type").wrapping(),
        skill: skills.starting_at(&in_focus.skill.clone().unwrap_or_default()),
        should_fire: Select::fixed([("should fire", true), ("must not fire", false)]),
        then,
    };
    form::open(title, note, form, state);
}

/// Writes prompts as cases. Those that were among the unsaved prompts give way to their cases.
pub fn save(prompts: Vec<TriggerPrompt>, state: &mut State) {
    let (suite, selection) = (state.board.suite.clone(), state.settings.selection.clone());
    let cases: Vec<_> = prompts.iter().cloned().map(suite::NewCase::new).collect();
    let write = move |_: &Archive| {
        let saved = suite::save_cases(&suite, &cases).context("The cases were not all made")?;
        let id = |dir: &std::path::PathBuf| CaseId::new(dir.strip_prefix(&suite.root).unwrap_or(dir).to_string_lossy());
        let made: Vec<_> = saved.iter().filter_map(suite::SavedCase::created).map(id).collect();
        let is_selected = suite::load(&selection)?.entries.iter().any(|entry| made.contains(&entry.id));
        Ok((made, is_selected))
    };
    state.start_then(write, move |(made, is_selected), state| {
        let what = match &made[..] {
            [case] => case.to_string(),
            _ => format!("{} cases", made.len()),
        };
        if made.is_empty() {
            state.say("There is a case for that already.");
        } else if is_selected {
            state.say(format!("Made {what}. Press r to run it, or e to edit it."));
            state.awaited = made.into_iter().next();
        } else {
            state.warn(format!("Made {what}. It is not listed, because the target, --case or --tag leaves it out."));
        }
        if state.settings.prompts.iter().any(|typed| prompts.contains(typed)) {
            state.configure(|settings| settings.prompts.retain(|typed| !prompts.contains(typed)));
        }
        state.send(Command::Reload);
    });
}
