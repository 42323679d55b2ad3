//! The files that skilldelta writes for an author, and what the model is shown of a skill.

use std::path::PathBuf;

use serde_json::json;
use skilldelta::model::case::TriggerPrompt;
use skilldelta::model::digest::Digest;
use skilldelta::model::identity::Login;
use skilldelta::model::listing::Listing;
use skilldelta::plugin::{self, DescriptionError};
use skilldelta::suite::{self, NewCase, SavedCase};

use crate::loading::load;
use crate::support::Lab;

const AWKWARD_PROMPTS: [&str; 6] =
    ["---\nname: x\n---\nDoes this parse?", "Bài này đủ dài chưa?", "../../up", "results", "?!", "a: \"b\"\r\n# c"];

fn trigger(prompt: &str, should_fire: bool) -> TriggerPrompt {
    TriggerPrompt { prompt: prompt.into(), skill: Some("a---b".into()), should_fire }
}

fn names(folders: &[PathBuf]) -> Vec<&str> {
    folders.iter().map(|folder| folder.file_name().unwrap().to_str().unwrap()).collect()
}

fn save_awkward_prompts(lab: &Lab) -> Vec<PathBuf> {
    lab.plugin("p").write("plugin/skills/a---b/SKILL.md", "---\ndescription: d\n---\n");
    let suite = load(lab, "plugin");
    let cases = AWKWARD_PROMPTS.map(|prompt| NewCase::new(trigger(prompt, true)).tagged("a: b").tagged("x---y"));
    suite::save_cases(&suite, &cases).unwrap().iter().filter_map(SavedCase::created).cloned().collect()
}

#[test]
fn a_bare_case_loads_only_once_edited_and_overwrites_nothing() {
    let lab = Lab::new();
    let evals = lab.path("plugin/evals");
    suite::create_bare(&evals, "first").unwrap();
    let codes: Vec<_> = load(&lab, "plugin").entries[0].problems.iter().map(|problem| problem.code.as_str()).collect();
    assert_eq!(codes, ["unedited-template"; 2]);

    lab.replace("plugin/evals/first/prompt.md", "TODO", "Do").replace(
        "plugin/evals/first/graders/criteria.md",
        "TODO",
        "Do",
    );
    for name in ["first", "", "..", "a/b", "a b", "results"] {
        assert!(suite::create_bare(&evals, name).is_err(), "{name}");
    }
    assert_eq!(load(&lab, "plugin").cases().count(), 1);
}

#[test]
fn any_prompt_survives_being_saved() {
    let lab = Lab::new();
    let created = save_awkward_prompts(&lab);
    assert_eq!(names(&created), ["name-x-does-this-parse", "bài-này-đủ-dài-chưa", "up", "results-2", "case", "a-b-c"]);

    let suite = load(&lab, "plugin");
    assert!(suite.entries.iter().all(|entry| entry.problems.is_empty()), "{:#?}", suite.entries);
    for (dir, prompt) in created.iter().zip(AWKWARD_PROMPTS) {
        let case = suite.cases().find(|case| case.dir == *dir).unwrap();
        let typed = suite::trigger_case(&trigger(prompt, true), &suite).unwrap();
        assert_eq!((&case.task, &case.graders[0].check), (&typed.task, &typed.graders[0].check));
        assert_eq!(case.tags, ["a: b", "x---y"]);
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn the_reference_reads_saved_cases_as_we_do() {
    let lab = Lab::with_claude();
    save_awkward_prompts(&lab);
    lab.model.play(json!({"rules": [{"steps": [{"tool": "Skill", "input": {"skill": "p:a---b"}}, {"text": "OK"}]}]}));

    let result = lab.claude("plugin eval plugin --trust-plugin --runs 1 --ablation none --json").run().exits(0).json();

    let theirs: Vec<_> = result["cases"].as_array().unwrap().iter().map(|case| &case["promptMarkdown"]).collect();
    assert_eq!(theirs, load(&lab, "plugin").cases().map(|case| &case.task.prompt).collect::<Vec<_>>());
}

#[test]
fn a_description_is_not_written_over_a_newer_save() {
    let lab = Lab::new();
    lab.plugin("p").skill("s", "old", "body");
    let file = lab.path("plugin/skills/s/SKILL.md");
    let opened_as = Digest::of_bytes(lab.read(&file));

    plugin::write_description(&file, opened_as, "Use when: \"#1\"").unwrap();
    assert!(matches!(plugin::write_description(&file, opened_as, "stale"), Err(DescriptionError::Changed)));
    assert_eq!(lab.read(&file), "---\nname: s\ndescription: 'Use when: \"#1\"'\n---\nbody\n");
}

#[test]
#[ignore = "drives the real CLI"]
fn the_listing_is_what_the_pinned_cli_sends() {
    let lab = Lab::with_claude();
    let write =
        |folder: &str, yaml: &str| lab.write(format!("plugin/skills/{folder}/SKILL.md"), format!("---\n{yaml}\n---\n"));
    lab.plugin("p").write("plugin/commands/z.md", "---\ndescription: Listed first\n---\n");
    write("a", "name: alias\ndescription: |\n  <a> & 漢\n\n  b\tc\nwhen_to_use: now");
    write("b", &format!("name: Two Words\ndescription: {}", "é<> is cut".repeat(100)));
    for (description, number) in ["a: b # c", "it's --- \"x\" \\d", "[a]", "null", "@a\u{2028}b"].into_iter().zip(0..) {
        lab.write(format!("plugin/skills/c{number}/SKILL.md"), plugin::with_description("", description).unwrap());
    }
    for number in 10..50 {
        write(&format!("d{number}"), &format!("description: {}", "x".repeat(900)));
    }
    write("e", "description: Still fits");
    let plugin = plugin::load(&lab.path("plugin"));

    for model in ["opus", "haiku", "claude-haiku-4-5", "claude-sonnet-4-6", "claude-opus-4-6", "claude-opus-4-7"] {
        let tools = "Agent,Read,Skill,TaskStop,ToolSearch,Glob,Grep";
        lab.claude(&format!("-p hi --plugin-dir plugin --model {model} --tools {tools}")).run().exits(0);
        let sent = lab.model.take_requests()[0].text.clone();
        let listing = Listing::of([&plugin], Some(model), Login::ApiKey);
        assert!(listing.crowded_out().next().is_some());
        let shown: String = listing.lines.iter().map(|line| format!("\n{line}")).collect();
        assert!(sent.contains(&format!("\n{shown}\n")), "{model} was not sent {shown}");
    }
}
