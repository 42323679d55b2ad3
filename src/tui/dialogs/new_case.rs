//! The forms that bring in prompts: to save as a case, to try at once, or from a file.

use super::form::{Entry, Form};
use crate::engine::Mode;
use crate::model::case::TriggerPrompt;
use crate::suite;
use crate::tui::job::Job;
use crate::tui::state::State;
use crate::tui::widgets::field::Field;

const SHOULD_FIRE: &str = "should fire";
const FROM_THE_FILE: &str = "the one that the file is about";

impl Form {
    pub fn new_case(skill: Option<String>, state: &mut State) {
        let note = format!("Writes a prompt and a grader under {}/.", state.short_path(&state.board.suite.eval_dir));
        ask("New case", note, skill, state, |prompt, state| {
            state.start(Job::NewCase(state.board.suite.clone(), prompt))
        });
    }

    pub fn trial(skill: Option<String>, state: &mut State) {
        let note = "Probes the prompt at once. Nothing is written until you save it as a case.".to_owned();
        ask("Try a prompt", note, skill, state, |prompt, state| {
            let Ok(case) = suite::trigger_case(&prompt, &state.board.suite).map_err(|why| state.warn(why)) else {
                return;
            };
            state.configure(|settings| {
                settings.prompts.retain(|other| other.prompt != prompt.prompt);
                settings.prompts.push(prompt);
            });
            state.awaited = Some(case.id.clone());
            state.run(Some(vec![case.id]), Mode::Missing);
        });
    }

    pub fn import(state: &mut State) {
        let suite = state.board.suite.clone();
        if suite.importable.is_empty() {
            return state.hint("No trigger set or evals.json of skill-creator was found here.");
        }
        let skills = std::iter::once(FROM_THE_FILE).chain(suite.skills().map(|skill| skill.id.as_str()));
        let entries = vec![
            Entry::choice("File", suite.importable.iter().map(|file| state.short_path(file)), 0),
            Entry::choice("The skill", skills, 0),
        ];
        let note = format!(
            "Writes a case for each prompt under {}/, and overwrites nothing.",
            state.short_path(&suite.eval_dir)
        );
        let submit = move |values: &[String], state: &mut State| {
            let skill = Some(values[1].clone()).filter(|skill| skill != FROM_THE_FILE);
            state.start(Job::Import { file: suite.root.join(&values[0]), skill, suite: suite.clone() });
            Ok(())
        };
        state.open(Form::overlay("Import from skill-creator", entries, note, Box::new(submit)));
    }
}

fn ask(
    title: &'static str,
    note: String,
    skill: Option<String>,
    state: &mut State,
    then: fn(TriggerPrompt, &mut State),
) {
    let skills: Vec<_> = state.board.suite.skills().map(|skill| skill.id.clone()).collect();
    if skills.is_empty() {
        return state.hint("The plugin has no skill for a prompt to fire.");
    }
    let chosen = skills.iter().position(|id| Some(id) == skill.as_ref()).unwrap_or_default();
    let entries = vec![
        Entry::paragraph("Prompt", Field::new("").or("what a user would type")),
        Entry::choice("The skill", skills, chosen),
        Entry::choice("On this", [SHOULD_FIRE, "must not fire"], 0),
    ];
    let submit = move |values: &[String], state: &mut State| match values {
        [prompt, skill, wish] if !prompt.is_empty() => {
            then(
                TriggerPrompt { prompt: prompt.clone(), skill: skill.clone(), should_fire: wish == SHOULD_FIRE },
                state,
            );
            Ok(())
        }
        _ => Err("type a prompt first".to_owned()),
    };
    state.open(Form::overlay(title, entries, note, Box::new(submit)));
}
