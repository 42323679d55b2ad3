//! Prompts that are tried without becoming cases: typing or pasting them, and changing one.

use std::collections::HashSet;

use super::ask::Ask;
use super::form::{self, Form, FormField, Select};
use super::notice;
use crate::engine::Mode;
use crate::model::case::TriggerPrompt;
use crate::model::suite::Entry;
use crate::model::text::counted;
use crate::suite;
use crate::tui::focus::InFocus;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

struct TryForm {
    text: TextField,
    /// By id. `None` is any skill of the target.
    skill: Select<Option<String>>,
    should_fire: Select<bool>,
    is_list: Select<bool>,
    /// The prompt that is being edited.
    replaces: Option<TriggerPrompt>,
}

/// `pasted` is the text to start with.
pub fn open(pasted: &str, in_focus: &InFocus, state: &mut State) {
    let blank = TriggerPrompt { prompt: String::new(), skill: in_focus.skill.clone(), should_fire: true };
    let Some(mut form) = TryForm::new(&blank, state) else { return };
    form.text.paste(pasted);
    let note = "One prompt is tested at once; a pasted list waits for r. They are kept for next time, and become cases \
        when you save them.";
    form::open("Try a prompt", note, form, state);
}

pub fn edit(prompt: TriggerPrompt, state: &mut State) {
    let Some(form) = TryForm::new(&prompt, state) else { return };
    form::open("Edit the prompt", "It is tested again at once.", TryForm { replaces: Some(prompt), ..form }, state);
}

impl TryForm {
    fn new(start: &TriggerPrompt, state: &mut State) -> Option<Self> {
        let suite = state.board.suite.clone();
        let Some(skills) = Select::new(suite.skills().map(|skill| (skill.id.clone(), Some(skill.id.clone())))) else {
            notice::open("There is no skill here for a prompt to fire.", state);
            return None;
        };
        let id_of =
            |called: &String| suite::find_skill(&suite, called).map_or(called.clone(), |(_, skill)| skill.id.clone());
        let chosen = start.skill.as_ref().map(id_of);
        Some(Self {
            text: TextField::new(&start.prompt).or("what a user would type").wrapping(),
            skill: skills.and([("any skill".to_owned(), None)]).starting_at(&chosen),
            should_fire: Select::fixed([("should fire", true), ("must not fire", false)])
                .starting_at(&start.should_fire),
            is_list: Select::fixed([("is a prompt", true), ("is part of one prompt", false)]),
            replaces: None,
        })
    }

    /// The lines of `typed` as prompts. A pasted table or JSON may say itself what each expects.
    fn split(typed: &TriggerPrompt, state: &State) -> anyhow::Result<Vec<TriggerPrompt>> {
        let suite = &state.board.suite;
        let skill = typed.skill.as_ref().or(suite.skills().next().map(|skill| &skill.id));
        let mut prompts = suite::parse_set(&typed.prompt, skill.map(String::as_str), suite)?.into_prompts()?;
        for prompt in &mut prompts {
            prompt.should_fire &= typed.should_fire;
            if typed.skill.is_none() {
                prompt.skill = None;
            }
        }
        Ok(prompts)
    }
}

impl Form for TryForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        let has_lines = self.replaces.is_none() && self.text.text().contains('\n');
        let mut fields: Vec<(_, &mut dyn FormField)> =
            vec![("Prompt", &mut self.text), ("The skill", &mut self.skill), ("On this", &mut self.should_fire)];
        if has_lines {
            fields.push(("Each line", &mut self.is_list));
        }
        fields
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let skill = self.skill.value().clone();
        let typed = TriggerPrompt { prompt: self.text.text(), skill, should_fire: *self.should_fire.value() };
        let case = suite::trigger_case(&typed, &state.board.suite)?;
        match &self.replaces {
            Some(old) => replace(old, typed, state),
            None if *self.is_list.value() && typed.prompt.contains('\n') => {
                add(Self::split(&typed, state).map_err(|error| format!("{error:#}"))?, state);
                return Ok(());
            }
            None => add(vec![typed], state),
        }
        state.run(Some(vec![case.id]), Mode::Missing);
        Ok(())
    }
}

/// Adds prompts and spends nothing. One that has the words of an earlier unsaved prompt replaces that.
pub fn add(prompts: Vec<TriggerPrompt>, state: &mut State) {
    let mut seen = HashSet::new();
    let prompts: Vec<_> = prompts.into_iter().filter(|prompt| seen.insert(prompt.clone())).collect();
    let Some(first) = prompts.first() else { return };
    turn_to(first, state);
    let texts: HashSet<&str> = seen.iter().map(|prompt| prompt.prompt.as_str()).collect();
    state.configure(|settings| {
        settings.prompts.retain(|earlier| !texts.contains(earlier.prompt.as_str()));
        settings.prompts.extend(prompts);
    });
}

/// `new` takes the place of `old` in the list.
pub fn replace(old: &TriggerPrompt, new: TriggerPrompt, state: &mut State) {
    turn_to(&new, state);
    state.configure(|settings| {
        settings.prompts.retain(|other| other == old || *other != new);
        if let Some(place) = settings.prompts.iter_mut().find(|other| *other == old) {
            *place = new;
        }
    });
}

pub fn drop_all(state: &mut State) {
    let text = format!("This drops {}. Saved cases stay.", counted(state.settings.prompts.len(), "unsaved prompt"));
    state.open(Ask::before("Drop them all?", &text, |state| state.configure(|settings| settings.prompts.clear())));
}

/// The unsaved prompt that an entry was made from.
pub fn behind(entry: &Entry, state: &State) -> Option<TriggerPrompt> {
    let is_its_source = |prompt: &&TriggerPrompt| {
        // Making an entry reads the suite's mocks, so the words are compared first.
        entry.case.as_ref().is_none_or(|case| case.task.prompt == prompt.prompt.trim())
            && suite::trigger_entry(prompt, &state.board.suite).id == entry.id
    };
    state.settings.prompts.iter().find(is_its_source).cloned()
}

/// Gives the prompt the focus once the engine lists it.
fn turn_to(prompt: &TriggerPrompt, state: &mut State) {
    state.new_case = suite::trigger_case(prompt, &state.board.suite).ok().map(|case| case.id);
}
