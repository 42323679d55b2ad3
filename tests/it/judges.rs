//! What judges are asked and what they cost, on the real CLI.

use serde_json::{Value, json};

use crate::support::Lab;

const FLAGS: &str = "plugin --trust-plugin --runs 1 --ablation none --judge-model haiku";

#[test]
#[ignore = "drives the real CLI"]
fn judges_write_no_cache_and_cost_no_more_than_the_references_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    let judged = "type: llm\ncriteria: It answers the request.";
    let graders = ["a", "b", "c", "d"].map(|name| (name, format!("{judged} {name}")));
    lab.plugin("p").case("long", "Write.", &graders.each_ref().map(|(name, text)| (*name, text.as_str())));
    let bill_for_judges = |reply_bytes: usize, command: &dyn Fn() -> crate::support::Invocation| {
        let rules =
            json!([{"tools": false, "steps": [{"text": "PASS"}]}, {"steps": [{"text": "x".repeat(reply_bytes)}]}]);
        lab.model.play(json!({"cache": true, "rules": rules}));
        command().args(FLAGS).run().exits(0);
        let requests = lab.model.take_requests();
        let bills: Vec<_> =
            requests.iter().filter(|each| each.tools().is_empty()).filter_map(|each| each.bill).collect();
        assert!(!bills.is_empty() && bills.iter().all(|bill| bill.cache_write_5m + bill.cache_write_1h == 0));
        bills.iter().map(|bill| bill.price()).sum::<f64>()
    };

    for reply_bytes in [600, 20_000] {
        let ours = bill_for_judges(reply_bytes, &|| lab.skilldelta("run"));
        let theirs = bill_for_judges(reply_bytes, &|| lab.claude("plugin eval --no-publish"));
        assert!(ours <= theirs, "{ours} against {theirs} for a reply of {reply_bytes} bytes");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_judge_that_changes_model_gives_no_verdict_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    lab.plugin("p").case("c", "Write.", &[("kind", "type: llm\ncriteria: It is kind.")]);
    let run = |first_answer: Value| {
        let first = json!({"tools": false, "model": "opus-5-6", "steps": [first_answer]});
        lab.model.play(json!({"rules": [first, {"tools": false, "steps": [{"text": "PASS"}]}]}));
        lab.skilldelta("run plugin --trust-plugin --runs 1 --ablation none --judge-model opus --json").run().json()
    };

    let result = run(json!({"text": "PASS"}));
    let judge = lab.model.take_requests().pop().unwrap();
    assert_eq!(result["provenance"]["judges"], json!([judge.model()]));

    for (answer, why) in
        [(json!({"refuse": "cyber"}), "the judge failed"), (json!({"status": 404}), "answered in place of")]
    {
        let result = run(answer);
        let verdict = &result["cases"][0]["arms"]["with"][0]["graders"][0];
        assert!(verdict["graded"] == false && verdict["explanation"].as_str().unwrap().contains(why), "{verdict}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn run_tests_the_judge_on_labels_once_and_they_change_no_exit_code() {
    let lab = Lab::with_claude();
    lab.plugin("p").case("c", "Write.", &[("kind", "type: llm\ncriteria: It is kind.")]);
    let label = |run: u8, text: &str| {
        let evidence = json!({"title": "the last message", "text": text});
        json!({"grader": "kind", "shouldPass": false, "judgePassed": true, "judgedBy": "0", "run": run.to_string(), "evidence": evidence})
    };
    lab.write(
        "plugin/evals/c/judge-labels.jsonl",
        format!("\u{feff}{}\r\n\r\n{}\r\n", label(1, "Go away."), label(2, "Meh.")),
    );
    let harsh = json!({"tools": false, "when": ["Go away"], "steps": [{"text": "FAIL\nIt is rude."}]});
    lab.model.play(json!({"rules": [harsh, {"tools": false, "steps": [{"text": "PASS"}]}]}));
    let votes = || lab.model.take_requests().iter().filter(|request| request.tools().is_empty()).count();

    for expected_votes in [6, 2] {
        let outcome = lab.skilldelta("run").args(FLAGS).args("--markdown r.md").run().exits(0);
        outcome.says("The judge matches 1 of 2 labels (1 fixed).").says("kind: the judge flipped to FAIL, as labelled");
        assert!(lab.read("r.md").contains("the judge says PASS, but it is labelled FAIL"));
        assert_eq!(votes(), expected_votes);
    }
    lab.claude("plugin eval --no-publish").args(FLAGS).run().exits(0);
    assert_eq!(votes(), 3);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "drives the real CLI"]
fn a_judge_starts_for_each_vote_while_the_run_still_works() {
    use crate::support::wait_until;

    let lab = Lab::with_claude();
    let graders = [("kind", "type: llm\ncriteria: It is kind."), ("short", "type: llm\ncriteria: It is short.")];
    lab.plugin("p").case("c", "Write.", &graders);
    let vote = json!({"tools": false, "steps": [{"text": "PASS"}]});
    let work = json!({"steps": [{"tool": "Glob", "input": {"pattern": "*"}}, {"text": "Done.", "hold": true}]});
    lab.model.play(json!({"rules": [vote, work]}));
    let is_judge = |command: &&String| command.contains("supervise") && command.contains("--system-prompt-file");
    let votes = || lab.model.requests().iter().filter(|request| request.tools().is_empty()).count();

    let running = lab.skilldelta("run").args(FLAGS).spawn();
    wait_until("four judges wait", || lab.processes().iter().filter(is_judge).count() == 4);
    assert_eq!(votes(), 0);
    lab.model.release();
    running.wait().exits(0);

    assert_eq!(votes(), 4);
    lab.assert_nothing_left();
}
