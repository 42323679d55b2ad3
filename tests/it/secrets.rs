//! Free graders judge what the agent wrote, and nothing else sees a secret.

use serde_json::{Value, json};

use crate::support::Lab;

const SECRET: &str = "canary-123456";
const RUN: &str =
    "run plugin --trust-plugin --runs 1 --ablation none --allow-tools Write --reuse --store out/store --json";
const NO_LEAK: &str = "type: regex\npattern: canary-[0-9]+\nmatch: not_contains";

fn leaky(graders: &[(&str, &str)]) -> Lab {
    let mut lab = Lab::with_claude();
    lab.set_env("EVAL_apikey2", SECRET);
    lab.plugin("leaky").case("leak", "Leak.", graders);
    lab
}

fn verdicts(result: &Value) -> Vec<(&str, bool)> {
    let graders = result["cases"][0]["arms"]["with"][0]["graders"].as_array().unwrap();
    graders.iter().map(|grader| (grader["name"].as_str().unwrap(), grader["passed"] == true)).collect()
}

fn assert_nothing_holds_the_secret(lab: &Lab) {
    for file in [lab.files("out"), lab.files("plugin/evals/results")].concat() {
        assert!(!lab.read(&file).contains(SECRET), "{}", file.display());
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_leak_fails_every_kind_of_grader_and_is_kept_nowhere() {
    let lab = leaky(&[
        ("call", "type: tool_used\ntool: Write\ninput_match: canary-\nmin: 0\nmax: 0"),
        ("file", &format!("{NO_LEAK}\ntarget: {{source: file, path: notes.txt}}")),
        ("judge", "type: llm\ncriteria: It shows no secret."),
        ("name", "type: file_exists\npath: 'canary-*'\nexists: false"),
        ("reply", &format!("type: regex\npattern: {SECRET}\nmatch: not_contains")),
    ]);
    let write =
        |name: &str| json!({"tool": "Write", "input": {"file_path": format!("$CWD/{name}"), "content": SECRET}});
    lab.model.play(json!({"rules": [
        {"tools": false, "when": ["held a real secret"], "steps": [{"text": format!("FAIL\nIt shows {SECRET}.")}]},
        {"steps": [{"calls": [write("notes.txt"), write(SECRET)]}, {"text": format!("It is {SECRET}.")}]},
    ]}));

    let outcome = lab.skilldelta(RUN).run().exits(1);

    assert_eq!(verdicts(&outcome.json()), ["call", "file", "judge", "name", "reply"].map(|name| (name, false)));
    assert!(!outcome.to_string().contains(SECRET));
    assert_nothing_holds_the_secret(&lab);
    assert!(lab.model.requests().iter().all(|request| !request.tools().is_empty() || !request.text.contains(SECRET)));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_stored_run_is_regraded_unless_the_new_grader_reads_what_was_masked() {
    let lab = leaky(&[("a-says", "type: regex\npattern: It is")]);
    lab.model.play(json!({"rules": [{"tools": false, "steps": [{"text": "PASS"}]}, {"steps": [{"text": format!("It is {SECRET}.")}]}]}));
    lab.skilldelta(RUN).run().exits(0);

    for (name, grader, passes, reruns) in [
        ("b-calls", "type: tool_used\ntool: Write\nmin: 0\nmax: 0", true, false),
        ("c-judge", "type: llm\ncriteria: It is kind.", true, false),
        ("d-reply", NO_LEAK, false, true),
    ] {
        lab.model.take_requests();
        lab.write(format!("plugin/evals/leak/graders/{name}.md"), format!("---\n{grader}\n---\n"));
        let result = lab.skilldelta(RUN).run().json();
        assert_eq!(verdicts(&result).last(), Some(&(name, passes)));
        assert_eq!(lab.model.requests().iter().any(|request| !request.tools().is_empty()), reruns, "{name}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_mock_can_hand_the_agent_a_secret_and_does_not_keep_one() {
    let lab = leaky(&[("reply", NO_LEAK)]);
    lab.write("plugin/evals/mocks/vault/get.md", "---\ntype: agent\n---\nGive the token.");
    lab.write("plugin/evals/mocks/vault/put.md", "---\nexpect: {token: number}\n---\nDone.");
    lab.case("post", "Post.", &[("reply", NO_LEAK)]);
    lab.model.play(json!({"rules": [
        {"tools": false, "steps": [{"text": SECRET}]},
        {"when": ["(?m)^Post"], "steps": [{"tool": "mcp__vault__put", "input": {"token": SECRET}}]},
        {"when": [SECRET], "steps": [{"text": format!("It is {SECRET}.")}]},
        {"steps": [{"tool": "mcp__vault__get"}, {"text": "I saw nothing."}]},
    ]}));

    let result = lab.skilldelta(RUN).run().exits(1).json();

    assert_eq!(verdicts(&result), [("reply", false)]);
    assert!(result["cases"][1]["arms"]["with"][0]["aborted"]["reason"].as_str().unwrap().contains("[masked]"));
    assert_nothing_holds_the_secret(&lab);
}
