//! Each known cause, planted in a plugin and named by `run` or `triggers` on the real CLI.

use serde_json::{Value, json};

use crate::support::Lab;

const FIRES: (&str, &str) = ("fires", "type: tool_used\ntool: Skill\ninput_match: watering");
const DAWN: (&str, &str) = ("dawn", "type: regex\npattern: dawn");
const SKILL: &str = "plugin/skills/watering/SKILL.md";
const ASK: &str = "---\nallowed_tools: [Skill]\n---\nWhen do I water?";

/// A case that fails unless the model says "dawn".
fn garden(steps: Value) -> Lab {
    let lab = Lab::with_claude();
    lab.plugin("garden").skill("watering", "Plans when to water.", "Water at dawn.").case("ask", ASK, &[FIRES, DAWN]);
    lab.model.play(json!({"rules": [{"steps": steps}]}));
    lab
}

fn call(skill: &str) -> Value {
    json!({"tool": "Skill", "input": {"skill": skill}})
}

/// Each as `kind file:line`.
fn causes(subject: &Value) -> Vec<String> {
    let brief = |cause: &Value| format!("{} {}:{}", cause["kind"], cause["file"], cause["line"]).replace('"', "");
    subject["causes"].as_array().unwrap().iter().map(brief).collect()
}

fn run(lab: &Lab, flags: &str) -> Value {
    let outcome = lab.skilldelta(&format!("run plugin --trust-plugin --runs 1 --json {flags}")).run();
    outcome.json()["cases"][0].take()
}

#[test]
#[ignore = "drives the real CLI"]
fn what_kept_a_skill_from_the_model_is_ruled_out_before_its_choice_is_blamed() {
    let long = format!("---\ndescription: {}\n---", "a".repeat(1600));
    let own_line = "skills/watering/SKILL.md:2";
    let not_chosen = format!("not_chosen {own_line}");
    for (file, text, expected) in [
        (SKILL, "---\ndescription: Plans.\n---", vec![not_chosen.clone()]),
        (SKILL, "---\ndescription: d\ndisable-model-invocation: true\n---", vec![format!("not_listed {own_line}")]),
        (SKILL, "<!-- a -->\n---\ndescription: d\n---", vec!["not_listed skills/watering/SKILL.md:1".into()]),
        (SKILL, &long, vec![format!("cut_short {own_line}"), not_chosen.clone()]),
        (
            SKILL,
            "---\ndescription: d\ntriggers: [hose]\n---",
            vec!["cut_short skills/watering/SKILL.md:3".into(), not_chosen.clone()],
        ),
        ("plugin/commands/watering.md", "---\ndescription: d\n---", vec!["shadowed commands/watering.md:2".into()]),
    ] {
        let lab = garden(json!([{"text": "No idea."}]));
        lab.write(file, text);
        let report = lab.skilldelta("triggers plugin --trust-plugin --runs 1 --json").run().exits(1).json();
        assert_eq!(causes(&report["prompts"][0]), expected, "{text}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_skill_that_is_misplaced_or_crowded_out_is_named() {
    let lab = garden(json!([{"text": "At noon."}]));
    lab.skill("a", &"a".repeat(1500), "").skill("watering", &"w".repeat(1000), "");
    assert!(
        causes(&run(&lab, "--ablation none --model claude-haiku-4-5"))[0].starts_with("crowded_out skills/watering")
    );
    std::fs::rename(lab.path(SKILL), lab.path("plugin/skills/watering.md")).unwrap();
    assert_eq!(causes(&run(&lab, "--ablation none"))[0], "not_loaded skills/watering.md:1");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_failed_skill_call_is_quoted_and_is_no_success_but_leaves_the_verdict_alone() {
    let lab = garden(json!([call("garden:watering"), {"text": "No idea."}]));
    lab.write(SKILL, "---\ndescription: Plans.\n---\n```markdown\nRain: !`rain-gauge`\n```");

    let probed = lab.skilldelta("triggers plugin --trust-plugin --runs 1 --json").run().exits(1).json();
    assert_eq!((&probed["prompts"][0]["correct"], &probed["skills"][0]["recall"]["fired"]), (&json!(0), &json!(0)));
    assert_eq!(causes(&probed["prompts"][0]), ["call_failed skills/watering/SKILL.md:5"]);

    let case = run(&lab, "--ablation none");
    assert!(case["diagnosis"].as_str().unwrap().contains("rain-gauge"), "{}", case["diagnosis"]);
    assert_eq!(case["aggregates"]["score"], 0.5);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_failed_hook_a_denied_read_and_an_unopened_file_are_named_with_their_lines() {
    let read = json!({"tool": "Read", "input": {"file_path": "/etc/hosts"}});
    let lab = garden(json!([call("garden:watering"), read, {"text": "No idea."}]));
    let hook = json!({"type": "command", "command": "echo no hose >&2; exit 3"});
    lab.write("plugin/hooks/hooks.json", json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}).to_string());
    lab.write(SKILL, "---\ndescription: Plans.\n---\nSee\n[times](references/times.md), not absent.md.");
    lab.write("plugin/skills/watering/references/times.md", "Dawn.");

    let case = run(&lab, "--ablation none");
    let kinds: Vec<_> = case["causes"].as_array().unwrap().iter().map(|cause| &cause["kind"]).collect();
    assert_eq!(kinds, ["hook_failed", "read_denied", "fails_grader", "file_unopened"]);
    assert_eq!(case["diagnosis"], "the SessionStart hook failed with exit code 3: \"no hose\"");
    assert_eq!(causes(&case)[3], "file_unopened skills/watering/SKILL.md:5");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_gain_without_the_skill_and_a_baseline_with_one_cast_doubt_on_a_pass() {
    let lab = garden(json!([]));
    lab.model.play(json!({"rules": [
        {"when": ["garden:watering: "], "steps": [{"text": "At dawn."}]},
        {"steps": [call("simplify"), {"text": "No idea."}]},
    ]}));
    let outcome = lab.skilldelta("run plugin --trust-plugin --runs 1").run().exits(0);
    outcome.says("Δ is +1.00, but watering fired in 0 of 1 run").says("the baseline used the skill simplify in 1 of 1");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_clean_pass_has_no_cause() {
    let lab = garden(json!([call("garden:watering"), {"text": "At dawn."}]));
    assert_eq!(causes(&run(&lab, "--ablation none")), [""; 0]);
}
