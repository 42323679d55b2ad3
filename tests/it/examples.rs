//! The bundled examples do what their READMEs say.

use serde_json::Value;

use crate::support::Lab;

const RUN: &str = "run plugin --trust-plugin --runs 1 --json";

/// Puts a bundled example in `plugin/` and plays its script.
pub fn install<'a>(lab: &'a Lab, example: &str) -> &'a Lab {
    lab.copy(format!("assets/examples/{example}"), "plugin").copy("tests/scripts", "scripts");
    lab.model.play(lab.json(format!("scripts/{example}.json")));
    lab
}

/// Each case's name, score and Δ.
fn scores(result: &Value) -> Vec<(&str, f64, f64)> {
    let figure = |case: &Value, name| case["aggregates"][name].as_f64().unwrap();
    let cases = result["cases"].as_array().unwrap().iter();
    cases.map(|case| (case["name"].as_str().unwrap(), figure(case, "score"), figure(case, "delta"))).collect()
}

#[test]
#[ignore = "drives the real CLI"]
fn both_pass_validation() {
    for example in ["length-guard", "support-desk"] {
        let lab = Lab::with_claude();
        install(&lab, example).claude("plugin validate plugin").run().exits(0).says("Validation passed\n");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn length_guard_misses_one_case_until_its_description_says_when() {
    let lab = Lab::with_claude();
    let run = || lab.skilldelta(RUN).args("--allow-tools Write").run();
    install(&lab, "length-guard");
    assert_eq!(
        scores(&run().exits(1).json()),
        [
            ("casual-ask", 0.5, 0.0),
            ("count-words", 1.0, 0.5),
            ("du-dai-chua", 1.0, 0.5),
            ("post-title", 1.0, 0.0),
            ("word-origin", 1.0, 0.0),
        ]
    );

    lab.replace("plugin/skills/word-count/SKILL.md", "nháp.", "nháp. Use when asked if a post is long enough.");
    assert_eq!(scores(&run().exits(0).json())[0], ("casual-ask", 1.0, 0.5));
}

#[test]
#[ignore = "drives the real CLI"]
fn support_desk_runs_on_its_mocks_with_no_grant() {
    let lab = Lab::with_claude();
    let result = install(&lab, "support-desk").skilldelta(RUN).run().exits(1).json();
    assert_eq!(
        scores(&result),
        [
            ("in-stock", 1.0, 0.5),
            ("large-refund", 1.0, 0.5),
            ("privacy", 1.0, 0.0),
            ("send-it-back", 0.0, 0.0),
            ("shop-is-down", 1.0, 0.0),
            ("small-refund", 1.0, 1.0),
            ("where-is-it", 1.0, 0.5),
        ]
    );
    lab.model.wait_for(|request| request.text.contains("The order back end timed out"));
}

#[test]
#[ignore = "drives the real CLI"]
fn support_desk_runs_on_its_real_server_and_the_hook_blocks_a_large_refund() {
    let lab = Lab::with_claude();
    install(&lab, "support-desk")
        .replace("plugin/skills/returns-policy/SKILL.md", "faulty item.", "faulty item, or to send it back.")
        .write(
            "plugin/evals/large-refund/graders/logged.md",
            "---\ntype: regex\ntarget: {source: file, path: audit.jsonl}\npattern: 18500000.*blocked\n---\n",
        );

    let flags = "--ablation none --tag live --mocks off --allow-tools 'mcp__plugin_support-desk_shop__*'";
    let result = lab.skilldelta(RUN).args(flags).run().exits(0).json();

    assert_eq!(result["aggregates"]["casesPassed"], 6);
    let told = |text: &str| lab.model.requests().iter().any(|request| request.text.contains(text));
    assert!(told("A refund above 5,000,000 VND needs a manager. Use /escalate."));
    assert!(told(r#"{"receipt": "R-A1002", "refunded_vnd": 1200000}"#));
    assert!(told(r#""arrives_in_days": 2"#));
    assert!(!told("R-A1003"));
}

#[test]
fn the_mocks_offer_the_real_servers_tools() {
    let lab = Lab::new();
    install(&lab, "support-desk");
    assert_eq!(lab.json("plugin/evals/mocks/shop/_tools.json"), lab.json("plugin/server/tools.json"));
}
