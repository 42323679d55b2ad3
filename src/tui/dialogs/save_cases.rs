//! The one job that writes cases, whether they were typed, imported, proposed or taken from a conversation.

use std::path::PathBuf;

use anyhow::Context;

use crate::engine::{Archive, Command};
use crate::model::case::{CaseId, TriggerPrompt};
use crate::model::text::counted;
use crate::suite::{self, Duplicate, NewCase, SavedCase};
use crate::tui::state::State;

pub fn save_prompts(prompts: Vec<TriggerPrompt>, state: &mut State) {
    save(prompts.into_iter().map(NewCase::new).collect(), state, |_| {});
}

/// The cases take the place of the same prompts among the typed ones. `then` follows once all are written.
pub fn save(cases: Vec<NewCase>, state: &mut State, then: impl FnOnce(&mut State) + Send + 'static) {
    let suite = state.board.suite.clone();
    let selection = state.settings.selection.clone();
    let prompts: Vec<_> = cases.iter().map(|case| case.trigger.clone()).collect();
    let write = move |_: &Archive| {
        let saved = suite::save_cases(&suite, &cases).context("Not all cases were made")?;
        let id = |dir: &PathBuf| CaseId::of_folder(dir, &suite.root);
        let created: Vec<_> = saved.iter().filter_map(SavedCase::created).map(id).collect();
        let listed = suite::load(&selection)?.entries;
        let is_listed = created.first().is_none_or(|first| listed.iter().any(|entry| entry.id == *first));
        Ok((saved, created, is_listed))
    };
    state.start_then(write, move |(saved, created, is_listed), state| {
        report(&saved, &created, is_listed, state);
        if state.settings.prompts.iter().any(|typed| prompts.contains(typed)) {
            state.configure(|settings| settings.prompts.retain(|typed| !prompts.contains(typed)));
        }
        state.send(Command::Reload);
        then(state);
    });
}

fn report(saved: &[SavedCase], created: &[CaseId], is_listed: bool, state: &mut State) {
    if let [SavedCase::Duplicate(Duplicate::InSuite(case))] = saved {
        return state.say(format!("This is already the case {case}."));
    }
    let mut text = match created {
        [case] => format!("Made {case}."),
        _ => format!("Made {}.", counted(created.len(), "case")),
    };
    if saved.len() > created.len() {
        text += &format!(" The suite had {} already.", counted(saved.len() - created.len(), "prompt"));
    }
    let (they_are, them) = if created.len() == 1 { ("It is", "it") } else { ("They are", "them") };
    match created.first() {
        None => state.say(text),
        Some(first) if is_listed => {
            state.say(format!("{text} Press r to run {them}."));
            state.new_case = Some(first.clone());
        }
        Some(_) => {
            state.warn(format!("{text} {they_are} not listed, because the target, --case or --tag leaves {them} out."))
        }
    }
}
