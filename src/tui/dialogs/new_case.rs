//! The form for one prompt, which is then saved as a case or probed at once.

use anyhow::Context;

use super::form::{self, Form, FormField, Select};
use super::notice;
use crate::engine::{Archive, Command, Mode};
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
    open_form("New case", &note, in_focus, save, state);
}

pub fn open_to_probe(in_focus: &InFocus, state: &mut State) {
    let note = "Probes the prompt at once. It is kept for next time, and becomes a case when you save it.";
    open_form("Try a prompt", note, in_focus, probe, state);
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

fn probe(prompt: TriggerPrompt, state: &mut State) {
    let case = match suite::trigger_case(&prompt, &state.board.suite) {
        Ok(case) => case,
        Err(why) => return state.warn(why),
    };
    state.configure(|settings| {
        settings.prompts.retain(|other| other.prompt != prompt.prompt);
        settings.prompts.push(prompt);
    });
    state.awaited = Some(case.id.clone());
    state.run(Some(vec![case.id]), Mode::Missing);
}

/// Writes a prompt as a case. If it was among the typed prompts, the case takes its place.
pub fn save(prompt: TriggerPrompt, state: &mut State) {
    let (suite, selection) = (state.board.suite.clone(), state.settings.selection.clone());
    let written = prompt.clone();
    let write = move |_: &Archive| {
        let dir = suite::create_trigger_case(&suite, &written, &[]).context("The case was not made")?;
        let case = CaseId::new(dir.strip_prefix(&suite.root).unwrap_or(&dir).to_string_lossy());
        let is_selected = suite::load(&selection)?.entries.iter().any(|entry| entry.id == case);
        Ok((case, is_selected))
    };
    state.start_then(write, move |(case, is_selected), state| {
        if is_selected {
            state.say(format!("Made {case}. Press r to run it, or e to edit it."));
            state.awaited = Some(case);
        } else {
            state.warn(format!("Made {case}. It is not listed, because the target, --case or --tag leaves it out."));
        }
        if state.settings.prompts.contains(&prompt) {
            state.configure(|settings| settings.prompts.retain(|typed| *typed != prompt));
        }
        state.send(Command::Reload);
    });
}
