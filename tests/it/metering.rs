//! Once the budget is reached, no run makes another request.

use serde_json::{Value, json};

use crate::commands::RUN;
use crate::support::Lab;

const ANY: (&str, &str) = ("any", "type: regex\npattern: .");

/// A step whose 100,000 output tokens cost more than the budget of $1, where a step without them costs cents.
fn costly(mut step: Value) -> Value {
    step["text"] = json!("word ".repeat(80_000));
    step
}

fn glob() -> Value {
    json!({"tool": "Glob", "input": {"pattern": "*.md"}})
}

fn delegate(in_background: bool) -> Value {
    let input = json!({"description": "d", "prompt": "Subtask", "run_in_background": in_background});
    json!({"tool": "Agent", "input": input})
}

fn run(lab: &Lab, flags: &str) -> Value {
    lab.plugin("p").case("work", "Main task", &[ANY]);
    lab.skilldelta(RUN).args("--ablation none --max-cost-usd 1 --json").args(flags).run().exits(2).json()
}

#[test]
#[ignore = "drives the real CLI"]
fn a_run_stops_before_the_request_after_the_limit() {
    for (main, subagent, requests) in [
        (json!([glob(), costly(glob()), glob()]), json!([glob()]), 2),
        (json!([delegate(false), glob()]), json!([glob(), costly(glob()), glob()]), 3),
        (json!([delegate(false), glob()]), json!([costly(json!({}))]), 2),
    ] {
        let lab = Lab::with_claude();
        lab.model.play(json!({"rules": [{"when": ["Main task"], "steps": main}, {"steps": subagent}]}));

        let result = run(&lab, "");

        assert_eq!(lab.model.requests().len(), requests);
        let lost = &result["cases"][0]["arms"]["with"][0];
        assert_eq!((&lost["counted"], &lost["error"]), (&json!(false), &json!("the budget is spent")));
        let cost = result["costUsd"].as_f64().unwrap();
        assert!((2.0..3.0).contains(&cost) && lost["costUsd"] == cost, "{result:#}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_subagent_that_outlives_the_first_result_is_stopped_too() {
    let lab = Lab::with_claude();
    let mut late = costly(glob());
    late["hold"] = json!(true);
    let main = json!({"when": ["Main task"], "steps": [delegate(true), {"text": "Waiting."}]});
    lab.model.play(json!({"rules": [main, {"steps": [late, glob()]}]}));

    std::thread::scope(|scope| {
        scope.spawn(|| {
            lab.model.wait_for_count(3);
            lab.model.release();
        });
        assert_eq!(run(&lab, "")["partialReason"], "cost_ceiling");
    });

    assert_eq!(lab.model.requests().len(), 3);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_stop_hook_cannot_prolong_a_run_past_the_limit() {
    let lab = Lab::with_claude();
    let objects = json!([{"hooks": [{"type": "command", "command": "echo 'Go on.' >&2; exit 2"}]}]);
    lab.write("plugin/hooks/hooks.json", json!({"hooks": {"Stop": objects}}).to_string());
    lab.model.play(json!({"rules": [{"steps": [costly(json!({}))]}]}));

    assert_eq!(run(&lab, "")["partialReason"], "cost_ceiling");

    assert_eq!(lab.model.requests().len(), 1);
}
