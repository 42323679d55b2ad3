//! Trigger probes on the real CLI.

use serde_json::{Value, json};

use crate::support::{Lab, Outcome};

const FIRES: (&str, &str) = ("fires", "type: tool_used\ntool: Skill\ninput_match: count");
const QUIET: (&str, &str) = ("quiet", "type: tool_used\ntool: Skill\ninput_match: count\nmin: 0\nmax: 0\narm: both");
const SKILL: &str = "plugin/skills/count/SKILL.md";

fn two_skills() -> Lab {
    let lab = Lab::with_claude();
    lab.plugin("guard").skill("count", "Counts words.", "Tally them.").skill("proofread", "Finds typos.", "Read it.");
    lab
}

fn fire(skill: &str) -> Value {
    json!({"tool": "Skill", "input": {"skill": format!("guard:{skill}")}})
}

fn triggers(lab: &Lab, flags: &str) -> Outcome {
    lab.skilldelta("triggers plugin --trust-plugin --runs 1 --json").args(flags).run()
}

/// Each prompt's case, runs, errors and correct runs.
fn counts(result: &Value) -> Value {
    let row = |prompt: &Value| json!(["case", "runs", "errors", "correct"].map(|key| &prompt[key]));
    result["prompts"].as_array().unwrap().iter().map(row).collect()
}

#[test]
#[ignore = "drives the real CLI"]
fn a_late_or_second_fire_counts_and_no_request_follows_the_answer() {
    let lab = two_skills();
    lab.case("a-late", "Ask-late", &[FIRES]).case("b-second", "Ask-second", &[FIRES]);
    lab.case("c-stolen", "Ask-stolen", &[FIRES]).case("d-false", "Ask-false", &[QUIET]);
    let (look, done) = (json!({"tool": "Glob", "input": {"pattern": "*.md"}}), json!({"text": "Done."}));
    lab.model.play(json!({"rules": [
        {"when": ["Ask-late"], "steps": [look, look, fire("count"), done]},
        {"when": ["Ask-second"], "steps": [fire("proofread"), fire("count"), done]},
        {"when": ["Ask-stolen"], "steps": [fire("proofread"), done]},
        {"when": ["Ask-false"], "steps": [fire("count"), done]},
    ]}));

    let result = triggers(&lab, "").exits(1).says("chose guard:proofread").json();

    let expected = json!([["a-late", 1, 0, 1], ["b-second", 1, 0, 1], ["c-stolen", 1, 0, 0], ["d-false", 1, 0, 0]]);
    assert_eq!(counts(&result), expected);
    assert_eq!(result["prompts"][1]["fired"], json!({"guard:count": 1, "guard:proofread": 1}));
    assert_eq!(result["prompts"][2]["instead"], json!({"chose guard:proofread": 1}));
    let requests = |prompt| lab.model.requests().iter().filter(|request| request.text.contains(prompt)).count();
    assert_eq!(["Ask-late", "Ask-second", "Ask-stolen", "Ask-false"].map(requests), [3, 2, 2, 1]);
}

#[test]
#[ignore = "drives the real CLI"]
fn only_a_run_that_ends_by_itself_or_at_its_cap_passes_a_prompt_that_must_not_fire() {
    let lab = two_skills();
    lab.case("a-refused", "Ask-refused", &[QUIET]).case("b-slow", "---\ntimeout_seconds: 1\n---\nAsk-slow", &[QUIET]);
    lab.case("c-capped", "---\nmax_turns: 1\n---\nAsk-capped", &[QUIET]).case("d-answered", "Ask-answered", &[QUIET]);
    lab.model.play(json!({"rules": [
        {"when": ["Ask-refused"], "steps": [{"status": 400, "text": "no such model"}]},
        {"when": ["Ask-slow"], "steps": [{"text": "Late.", "hold": true}]},
        {"when": ["Ask-capped"], "steps": [{"tool": "Glob", "input": {"pattern": "*.md"}}]},
    ]}));

    let result = triggers(&lab, "--threshold 0").exits(1).json();

    let expected = json!([["a-refused", 0, 1, 0], ["b-slow", 0, 1, 0], ["c-capped", 1, 0, 1], ["d-answered", 1, 0, 1]]);
    assert_eq!(counts(&result), expected);
    assert_eq!([0, 1].map(|prompt| &result["prompts"][prompt]["passed"]), [false, false]);
    assert_eq!(result["skills"][0]["falseFires"]["runs"], 2);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_finished_run_is_a_probe_and_a_stopped_probe_is_no_scored_run() {
    let lab = two_skills();
    lab.case("ask", "Ask-count", &[FIRES, ("five", "type: regex\npattern: Five")]);
    lab.model.play(json!({"rules": [{"steps": [fire("count"), {"text": "Five."}]}]}));
    triggers(&lab, "--reuse").exits(0);
    assert_eq!(lab.model.take_requests().len(), 1);

    let run = || lab.skilldelta("run plugin --trust-plugin --runs 1 --ablation none --reuse").run().exits(0);
    run();
    assert_eq!(lab.model.take_requests().len(), 2);

    lab.replace(SKILL, "Counts words.", "Counts all words.");
    run();
    lab.model.take_requests();
    assert_eq!(counts(&triggers(&lab, "--reuse").exits(0).json()), json!([["ask", 1, 0, 1]]));
    assert!(lab.model.requests().is_empty());
}

#[test]
#[ignore = "drives the real CLI"]
fn a_save_in_mid_probe_probes_again_and_history_shows_what_it_fixed_and_broke() {
    let lab = two_skills();
    lab.case("wanted", "Ask-wanted", &[FIRES]).case("near-miss", "Ask-near", &[QUIET]);
    lab.model.play(json!({"rules": [
        {"when": ["count: Counts slowly"], "steps": [{"text": "Late.", "hold": true}]},
        {"when": ["count: Counts anything"], "steps": [fire("count"), {"text": "Five."}]},
    ]}));
    let mut terminal = lab.skilldelta("plugin --trust-plugin --runs 1").terminal(160, 40);
    terminal.wait_for("near-miss").press("2r");
    terminal.wait_for_row(&["Ask-wanted", "✗", "no skill"]).wait_for_row(&["Ask-near", "✓", "no skill"]);

    lab.replace(SKILL, "Counts words.", "Counts slowly.");
    lab.model.wait_for_count(4);
    lab.replace(SKILL, "Counts slowly.", "Counts anything.");

    terminal.wait_for_row(&["Ask-wanted", "✓", "count 1/1"]).wait_for_row(&["Ask-near", "✗", "count 1/1"]);
    terminal.wait_until("the batch has ended", |screen| !screen.contains("x stop"));
    // Against the first revision, since the one between has no results.
    terminal.press("3G g").wait_for_row(&["fixed", "wanted"]).wait_for_row(&["broke", "near-miss"]);
    assert_eq!(terminal.press("q").wait_for_exit(), 0);
    assert_eq!(lab.model.requests().len(), 6);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_large_set_says_its_cost_first_and_can_be_sampled() {
    let lab = two_skills();
    let line = |number| json!({"prompt": format!("Ask-{number}"), "expected_skill": if number == 0 { "proofread" } else { "count" }});
    lab.write("set.jsonl", (0..150).map(|number| format!("{}\n", line(number))).collect::<String>());

    let mut terminal = lab.skilldelta("triggers plugin --trust-plugin --set set.jsonl").terminal(160, 30);
    terminal.wait_for("all 150 prompts take 450 runs, about $6.75").wait_for("[s/a/N]").press("\r");
    assert_eq!(terminal.wait_for("nothing was spent").wait_for_exit(), 1);
    assert!(lab.model.requests().is_empty());

    let result = triggers(&lab, "--set set.jsonl --sample 2 --seed 5").exits(1).says("2 runs, about $0.03").json();
    assert_eq!(result["sample"], json!({"size": 2, "of": 150, "seed": 5}));
    assert_eq!((&result["prompts"][0]["prompt"], lab.model.requests().len()), (&json!("Ask-0"), 2));
}

#[test]
#[ignore = "drives the real CLI"]
fn an_unlisted_skill_is_named_before_anything_is_spent() {
    let lab = two_skills();
    lab.replace(SKILL, "description:", "disable-model-invocation: true\ndescription:");
    lab.case("ask", "Count this", &[FIRES]).write("prompts.txt", "Count that\n");

    for flags in ["", "--set prompts.txt --skill count"] {
        let outcome = triggers(&lab, flags).exits(1);

        let (before, _) = outcome.stderr.split_once("1 run, ").expect("the cost is announced");
        assert!(before.contains("never shown `guard:count`"), "{flags}: {before}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn skills_of_one_name_keep_their_prefixes() {
    let lab = Lab::with_claude();
    for name in ["a", "b"] {
        lab.write(format!("plugin/{name}/.claude-plugin/plugin.json"), json!({"name": name}).to_string());
        lab.write(format!("plugin/{name}/skills/count/SKILL.md"), "---\ndescription: Counts.\n---\n");
    }
    lab.write("prompts.txt", "Count that\n");
    lab.model
        .play(json!({"rules": [{"steps": [{"tool": "Skill", "input": {"skill": "b:count"}}, {"text": "Done."}]}]}));

    let outcome = triggers(&lab, "--together --set prompts.txt --skill a:count").exits(1);

    outcome.says("Count that  a:count").says("b:count 1/1").says("  a:count  with");
}
