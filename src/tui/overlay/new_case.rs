//! The forms that bring in prompts: to save as a case, to try at once, or from a file.

use super::form::{Entry, Form};
use crate::engine::Mode;
use crate::model::case::TriggerPrompt;
use crate::suite;
use crate::tui::context::Context;
use crate::tui::job::Job;
use crate::tui::widgets::field::Field;

const SHOULD_FIRE: &str = "should fire";
const FROM_THE_FILE: &str = "the one that the file is about";

impl Form {
    pub fn new_case(skill: Option<String>, cx: &mut Context) {
        let note = format!("Writes a prompt and a grader under {}/.", cx.short_path(&cx.board.suite.eval_dir));
        ask("New case", note, skill, cx, |prompt, cx| cx.start(Job::NewCase(cx.board.suite.clone(), prompt)));
    }

    pub fn trial(skill: Option<String>, cx: &mut Context) {
        let note = "Probes the prompt at once. Nothing is written until you save it as a case.".to_owned();
        ask("Try a prompt", note, skill, cx, |prompt, cx| {
            let Ok(case) = suite::trigger_case(&prompt, &cx.board.suite).map_err(|why| cx.warn(why)) else { return };
            cx.configure(|settings| {
                settings.prompts.retain(|other| other.prompt != prompt.prompt);
                settings.prompts.push(prompt);
            });
            cx.awaited = Some(case.id.clone());
            cx.run(Some(vec![case.id]), Mode::Missing);
        });
    }

    pub fn import(cx: &mut Context) {
        let suite = cx.board.suite.clone();
        if suite.importable.is_empty() {
            return cx.object("No trigger set or evals.json of skill-creator was found here.");
        }
        let skills = std::iter::once(FROM_THE_FILE).chain(suite.skills().map(|skill| skill.id.as_str()));
        let entries = vec![
            Entry::choice("File", suite.importable.iter().map(|file| cx.short_path(file)), 0),
            Entry::choice("The skill", skills, 0),
        ];
        let note =
            format!("Writes a case for each prompt under {}/, and overwrites nothing.", cx.short_path(&suite.eval_dir));
        let submit = move |values: &[String], cx: &mut Context| {
            let skill = Some(values[1].clone()).filter(|skill| skill != FROM_THE_FILE);
            cx.start(Job::Import { file: suite.root.join(&values[0]), skill, suite: suite.clone() });
            Ok(())
        };
        cx.open(Form::overlay("Import from skill-creator", entries, note, Box::new(submit)));
    }
}

fn ask(
    title: &'static str,
    note: String,
    skill: Option<String>,
    cx: &mut Context,
    then: fn(TriggerPrompt, &mut Context),
) {
    let skills: Vec<_> = cx.board.suite.skills().map(|skill| skill.id.clone()).collect();
    if skills.is_empty() {
        return cx.object("The plugin has no skill for a prompt to fire.");
    }
    let chosen = skills.iter().position(|id| Some(id) == skill.as_ref()).unwrap_or_default();
    let entries = vec![
        Entry::paragraph("Prompt", Field::new("").or("what a user would type")),
        Entry::choice("The skill", skills, chosen),
        Entry::choice("On this", [SHOULD_FIRE, "must not fire"], 0),
    ];
    let submit = move |values: &[String], cx: &mut Context| match values {
        [prompt, skill, wish] if !prompt.is_empty() => {
            then(TriggerPrompt { prompt: prompt.clone(), skill: skill.clone(), should_fire: wish == SHOULD_FIRE }, cx);
            Ok(())
        }
        _ => Err("type a prompt first".to_owned()),
    };
    cx.open(Form::overlay(title, entries, note, Box::new(submit)));
}
