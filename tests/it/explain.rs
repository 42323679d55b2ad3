//! `skilldelta explain` on the real CLI, with planted causes.

use serde_json::{Value, json};

use crate::support::Lab;

const EXPLAIN: &str = "explain plugin --skill count --trust-plugin --yes --json";
const SKILL: &str = "plugin/skills/count/SKILL.md";

fn fires(skill: &str) -> Value {
    json!([{"tool": "Skill", "input": {"skill": format!("guard:{skill}")}}, {"text": "Done."}])
}

fn with_prompts(lab: &Lab, prompts: &[(&str, bool)]) {
    let set: Vec<_> = prompts.iter().map(|(query, fires)| json!({"query": query, "should_trigger": fires})).collect();
    lab.write("set.json", json!(set).to_string());
}

/// Each part as `skill text effect prompts`.
fn parts(result: &Value) -> Vec<String> {
    let part = |part: &Value| {
        let [skill, text, effect] = ["skill", "text", "effect"].map(|key| part[key].as_str().unwrap());
        format!("{skill} {text} {effect} {}", part["prompts"])
    };
    result["parts"].as_array().unwrap().iter().map(part).collect()
}

#[test]
#[ignore = "drives the real CLI"]
fn needed_harmful_idle_and_redundant_clauses_are_told_apart() {
    let lab = Lab::with_claude();
    let description = "Counts essays. Counts sheep. Is rather nice. Handles poems. Knows verse.";
    lab.plugin("guard").skill("count", description, "Tally.");
    with_prompts(&lab, &[("Count my essay", true), ("Count my poem", true), ("Help me sleep", false)]);
    lab.model.play(json!({"rules": [
        {"when": ["my essay", "count: .*Counts essays"], "steps": fires("count")},
        {"when": ["my poem", "count: .*(Handles poems|Knows verse)"], "steps": fires("count")},
        {"when": ["me sleep", "count: .*Counts sheep"], "steps": fires("count")},
    ]}));
    let before = lab.read(SKILL);

    let outcome = lab.skilldelta(EXPLAIN).args("--set set.json").run().exits(0).says("can miss a change");

    let result = outcome.json();
    let expected = [
        r#"guard:count Counts essays. needed ["Count my essay"]"#,
        r#"guard:count Counts sheep. harmful ["Help me sleep"]"#,
        "guard:count Is rather nice. none_seen []",
        "guard:count Handles poems. none_seen []",
        "guard:count Knows verse. none_seen []",
    ];
    assert_eq!(parts(&result), expected);
    assert_eq!(result["trimmed"], "Counts essays. Handles poems.");
    assert_eq!(lab.read(SKILL), before);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_shorter_text_that_was_screened_already_gets_runs_of_its_own() {
    let lab = Lab::with_claude();
    lab.plugin("guard").skill("count", "Counts essays. Is rather nice.", "Tally.");
    with_prompts(&lab, &[("Count my essay", true)]);
    lab.model.play(json!({"rules": [{"when": ["count: Counts essays"], "steps": fires("count")}]}));

    let result = lab.skilldelta(EXPLAIN).args("--set set.json").run().exits(0).json();

    let requests = lab.model.requests();
    let trimmed = requests.iter().filter(|request| !request.text.contains("rather nice"));
    assert_eq!((&result["trimmed"], trimmed.count()), (&json!("Counts essays."), 2 + 2));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_stolen_prompt_names_the_thiefs_clause() {
    let lab = Lab::with_claude();
    lab.plugin("guard").skill("count", "Counts essays.", "Tally.").skill(
        "edit",
        "Edits text. Takes anything.",
        "Edit.",
    );
    with_prompts(&lab, &[("Count my essay", true)]);
    lab.model.play(json!({"rules": [
        {"tools": false, "steps": [{"text": "The other one said anything."}]},
        {"when": ["Use the guard:count skill"], "steps": fires("count")},
        {"when": ["edit: .*Takes anything"], "steps": fires("edit")},
        {"when": ["count: Counts"], "steps": fires("count")},
    ]}));

    let result = lab.skilldelta(EXPLAIN).args("--set set.json --ask-why").run().exits(0).says("no evidence").json();

    assert_eq!(
        parts(&result)[1..],
        ["guard:edit Edits text. none_seen []", r#"guard:edit Takes anything. harmful ["Count my essay"]"#]
    );
    assert_eq!(json!([result["misses"][0]["cause"], result["trimmed"]]), json!(["competition", null]));
    assert_eq!(result["misses"][0]["modelsOwnAccount"], "The other one said anything.");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_body_loses_its_idle_section_and_its_unread_file_is_named() {
    let lab = Lab::with_claude();
    let body = "## Steps\nSay FIVE.\n\n## History\nSee [the lore](lore.md).";
    lab.plugin("guard").skill("count", "Counts essays.", body).write("plugin/skills/count/lore.md", "Long ago.");
    lab.case("essay", "Count my essay", &[("five", "type: regex\npattern: FIVE")]);
    let call = json!({"tool": "Skill", "input": {"skill": "guard:count"}});
    lab.model.play(json!({"rules": [{"when": ["Say FIVE"], "steps": [call, {"text": "FIVE"}]}, {"steps": [call, {"text": "Some."}]}]}));

    let result = lab.skilldelta(EXPLAIN).args("--body --write").run().exits(0).says("on each use").json();

    let effects: Vec<_> = result["parts"].as_array().unwrap().iter().map(|part| &part["effect"]).collect();
    assert_eq!(json!([effects, result["unreadFiles"]]), json!([["needed", "none_seen"], ["lore.md"]]));
    assert!(lab.read(SKILL).ends_with("---\n## Steps\nSay FIVE.\n\n"), "{}", lab.read(SKILL));
}

#[test]
#[ignore = "drives the real CLI"]
fn it_asks_first_and_keeps_to_the_budget() {
    let lab = Lab::with_claude();
    lab.plugin("guard").skill("count", "Counts essays. Counts sheep.", "Tally.");
    with_prompts(&lab, &[("Count my essay", true), ("Help me sleep", false)]);
    lab.skilldelta("explain plugin --trust-plugin --set set.json")
        .run()
        .exits(1)
        .says("probes")
        .says("nothing was spent");
    assert!(lab.model.requests().is_empty());

    let result = lab.skilldelta(EXPLAIN).args("--set set.json --max-cost-usd 0.02").run().exits(2).json();
    assert_eq!(json!([result["partialReason"], result["parts"], result["trimmed"]]), json!(["cost_ceiling", [], null]));
}
