//! What the provider or the sandbox does to a run is not the plugin's result.

use serde_json::{Value, json};

use crate::commands::RUN;
use crate::faults::fake_claude;
use crate::support::{Lab, Outcome};

const ANY: (&str, &str) = ("any", "type: regex\npattern: .");

fn lab_with(rules: Value) -> Lab {
    let mut lab = Lab::with_claude();
    lab.set_env("CLAUDE_CODE_MAX_RETRIES", "0").plugin("p").case("work", "Main task", &[ANY]);
    lab.model.play(json!({"rules": rules}));
    lab
}

fn run(lab: &Lab, flags: &str) -> Outcome {
    lab.skilldelta(RUN).args("--ablation none -j 1 --json").args(flags).run()
}

/// Returns the first run.
#[track_caller]
fn assert_lost(outcome: &Outcome, why: &str) -> Value {
    let run = outcome.json()["cases"][0]["arms"]["with"][0].take();
    assert!(run["counted"] == false && run["error"].as_str().unwrap().contains(why), "{run:#}");
    run
}

#[test]
#[ignore = "drives the real CLI"]
fn a_silent_api_is_no_result_and_is_not_reused() {
    let lab = lab_with(json!([{"steps": [{"text": "Late.", "hold": true}]}]));
    lab.case("work", "---\ntimeout_seconds: 5\n---\nMain task", &[]);
    assert_lost(&run(&lab, "--reuse").exits(1), "the API sent no answer in 5s");

    lab.model.play(json!({"rules": []}));
    lab.model.release();
    run(&lab, "--reuse").exits(0);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_subagent_s_outage_or_refusal_loses_the_run() {
    let delegate = |in_background: bool| json!({"tool": "Agent", "input": {"description": "d", "prompt": "Subtask", "run_in_background": in_background}});
    for (start, failure) in [
        (delegate(true), json!({"status": 529})),
        (delegate(false), json!({"status": 500})),
        (json!({"tool": "Skill", "input": {"skill": "p:forked"}}), json!({"status": 500})),
        (delegate(true), json!({"refuse": "cyber"})),
    ] {
        let lab = lab_with(json!([{"when": ["Main task"], "steps": [start, {"text": "Done."}]}, {"steps": [failure]}]));
        lab.write("plugin/skills/forked/SKILL.md", "---\ndescription: Forks.\ncontext: fork\n---\nSubtask");
        lab.case("work", "---\nallowed_tools: [Skill]\n---\nMain task", &[]);
        assert_lost(&run(&lab, "").exits(1), "a subagent failed");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_change_of_model_on_the_pinned_cli_is_named_and_does_not_count() {
    let lab = lab_with(json!([{"model": "opus-5-6", "steps": [{"status": 404}]}]));
    let lost = assert_lost(&run(&lab, "").exits(1), "answered in place of");
    let asked: Vec<Value> = lab.model.take_requests().iter().map(|request| request.body["model"].clone()).collect();
    assert!(lost["model"] != asked[0] && asked.last() == Some(&lost["model"]), "{asked:?} {lost:#}");

    lab.model.play(json!({"rules": [{"steps": [{"refuse": "cyber"}]}]}));
    assert_lost(&run(&lab, "").exits(1), "safeguards");
    assert!(lab.model.requests().iter().all(|request| request.body["model"] == asked[0]));
}

#[test]
#[ignore = "drives the real CLI"]
fn an_error_that_no_retry_cures_ends_the_batch_with_its_remedy() {
    for (status, text, code, remedy) in [
        (400, "Your credit balance is too low to access the Anthropic API.", 2, "add credit"),
        (403, "Forbidden.", 2, "claude auth login"),
        (404, "model: claude-gone", 1, "name another with --model"),
    ] {
        let lab = lab_with(json!([{"steps": [{"status": status, "text": text}]}]));
        let outcome = run(&lab, "--runs 20 --model claude-gone").exits(code).says(remedy);
        assert_eq!(outcome.json()["cases"][0]["arms"]["with"].as_array().unwrap().len(), 1, "{text}");
    }
}

#[test]
fn a_cli_that_dies_at_start_or_a_sandbox_that_fails_later_ends_the_batch() {
    let bash = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash"}]}});
    let refusal = "Exit code 1\nbwrap: setting up uid map: Permission denied";
    let result = json!({"type": "tool_result", "tool_use_id": "1", "is_error": true, "content": refusal});
    let result = json!({"type": "user", "message": {"content": [result]}});
    for (acts, why) in [
        ("echo 'plugins are disabled by policy' >&2; exit 1".to_owned(), "disabled by policy"),
        (format!("init; echo '{bash}'; echo '{result}'; say Done.; result"), "its sandbox cannot start"),
    ] {
        let lab = Lab::new();
        fake_claude(lab.plugin("p").case("work", "Main task", &[ANY]), &acts);
        let outcome = run(&lab, "--runs 20").exits(1);
        assert_lost(&outcome, why);
        assert_eq!(outcome.json()["partialReason"], "cannot_run");
    }
}

fn billed_as_extra_usage(text: &str) -> Value {
    let headers = json!({"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-overage-status": "allowed"});
    json!({"text": text, "headers": headers})
}

#[test]
#[ignore = "drives the real CLI"]
fn paid_overage_stops_a_judge_too() {
    let mut lab = lab_with(json!([{"tools": false, "steps": [billed_as_extra_usage("PASS")]}]));
    lab.log_in().case("work", "Main task", &[("any", "type: llm\ncriteria: It is kind.")]);
    run(&lab, "").exits(2).says("--allow-overage");
    run(&lab, "--allow-overage").exits(0).says("billing extra usage");
}

#[test]
#[ignore = "drives the real CLI"]
fn the_explorer_pauses_at_paid_overage_and_then_shows_it_on_a_small_screen() {
    let mut lab = lab_with(json!([{"steps": [billed_as_extra_usage("OK")]}]));
    let mut terminal = lab.log_in().skilldelta("plugin --trust-plugin --ablation none --runs 1").terminal(80, 24);
    terminal.wait_for("runs the case").press("r").wait_for("Press r to go on");
    assert_eq!(lab.model.requests().len(), 1);
    terminal.press("r").wait_for("Nothing fails").wait_for_row(&["●", "billing extra usage"]);
}

#[test]
#[ignore = "drives the real CLI"]
fn paid_overage_waits_for_the_user_s_word() {
    let mut lab = lab_with(json!([{"steps": [billed_as_extra_usage("OK")]}]));
    lab.log_in();

    run(&lab, "--runs 3").exits(2).says("--allow-overage");
    assert_eq!(lab.model.take_requests().len(), 1);

    run(&lab, "--runs 3 --allow-overage").exits(0).says("billing extra usage");
}

#[test]
#[ignore = "drives the real CLI"]
fn the_plan_s_allowance_is_shown_when_the_cli_reports_it() {
    let headers = json!({
        "anthropic-ratelimit-unified-status": "allowed_warning",
        "anthropic-ratelimit-unified-5h-utilization": "0.92",
        "anthropic-ratelimit-unified-5h-surpassed-threshold": "0.9",
        "anthropic-ratelimit-unified-5h-reset": "4000000000",
    });
    let mut lab = lab_with(json!([{"steps": [{"text": "OK", "headers": headers}]}]));
    run(lab.log_in(), "").exits(0).says("plan 92% used");
}
