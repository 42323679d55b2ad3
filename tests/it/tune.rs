//! `skilldelta tune` on the real CLI.

use serde_json::{Value, json};

use crate::support::{Lab, Signal, key};

const TUNE: &str = "tune plugin --trust-plugin --runs 1 --set set.json";
const SKILL: &str = "plugin/skills/count/SKILL.md";
/// As the split deals them. In each, the first two should fire the skill.
const WORKING: [&str; 3] = ["Count my essay", "Count my report", "Count some sheep"];
const HELD_OUT: [&str; 3] = ["Count my poem", "Count my letter", "Count on me"];

/// `Counts verse.` fires only on the held-out prompts, `Counts prose.` only on the working ones, `Counts: any text`
/// on both, and `Counts.` on none. The proposer gives this step.
fn counter(description: &str, proposer: Value) -> Lab {
    let lab = Lab::with_claude();
    lab.plugin("guard").skill("count", description, "Tally the words.");
    let queries = [WORKING, HELD_OUT].into_iter().flat_map(|side| side.into_iter().zip([true, true, false]));
    let set: Vec<_> = queries.map(|(query, fires)| json!({"query": query, "should_trigger": fires})).collect();
    lab.write("set.json", json!(set).to_string());
    let fires = json!([{"tool": "Skill", "input": {"skill": "guard:count"}}, {"text": "Five."}]);
    lab.model.play(json!({"rules": [
        {"tools": false, "steps": [proposer]},
        {"when": ["my (poem|letter)", "count: Counts( verse|: any)"], "steps": fires},
        {"when": ["my (essay|report)", "count: Counts( prose|: any)"], "steps": fires},
    ]}));
    lab
}

fn proposes(items: Value) -> Value {
    json!({"text": items.to_string()})
}

#[test]
fn bad_requests_are_refused_before_the_cli_is_needed() {
    let lab = Lab::new();
    lab.plugin("guard").skill("count", "Counts.", "").skill("proofread", "Reads.", "");
    lab.skilldelta("tune plugin").run().exits(1).says("--skill NAME");
    lab.skilldelta("tune plugin --skill cuont").run().exits(1).says("did you mean `count`?");
    lab.skilldelta("tune plugin --skill count --candidates 0").run().exits(1).says("--candidates");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_winner_that_loses_on_the_held_out_prompts_is_not_recommended() {
    let lab = counter("Counts verse.", proposes(json!(["Counts prose.", "", "Counts."])));
    let before = lab.read(SKILL);

    let outcome = lab.skilldelta(TUNE).args("--yes --write --json").run().exits(0);

    let result = outcome.says("No better than what you have").says("dropped: the description is empty").json();
    assert_eq!(json!([result["outcome"], result["recommended"], result["winner"]]), json!(["no_better", null, 0]));
    assert_eq!(result["candidates"][0]["fixes"], json!(WORKING[..2]));
    assert_eq!(result["heldOut"]["winner"]["breaks"], json!(HELD_OUT[..2]));
    assert_eq!(result["heldOut"]["delta"]["reading"], "likely worse");
    assert_eq!(lab.read(SKILL), before);

    let requests = lab.model.requests();
    let proposing: Vec<_> = (0..requests.len()).filter(|&index| requests[index].tools().is_empty()).collect();
    let [proposing] = proposing[..] else { panic!("the proposer was asked {} times", proposing.len()) };
    assert!(WORKING.iter().all(|prompt| requests[proposing].text.contains(prompt)));
    for prompt in HELD_OUT {
        let holding: Vec<_> =
            (0..requests.len()).filter(|&at| requests[at].body.to_string().contains(prompt)).collect();
        // Two runs of two descriptions, all after the proposer's call, which so held neither it nor its results.
        assert!(holding.len() == 4 && holding[0] > proposing, "{prompt}: {holding:?}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_terminal_is_asked_before_spending_and_before_writing() {
    let lab = counter("Counts.", proposes(json!(["Counts: any text"])));
    let tune = || lab.skilldelta(TUNE).args("--candidates 1");
    tune().run().exits(1).says("At most 18 probes").says("pass --yes");
    assert_eq!(tune().terminal(120, 50).wait_for("Go ahead? [y/N]").press(key::ENTER).wait_for_exit(), 1);
    lab.skilldelta("tune plugin --trust-plugin --yes").run().exits(1).says("too few prompts");
    lab.skilldelta("tune plugin --set set.json --yes").run().exits(1).says("--trust-plugin");
    assert!(lab.model.requests().is_empty());

    let mut terminal = tune().terminal(120, 50);
    terminal.wait_for("Go ahead?").press("y\r").wait_for("[-Counts.-]{+Counts: any text+}");
    terminal.wait_for("+0.67 (0.13 to 0.90), likely better").wait_for("Write it to");
    assert!(lab.read(SKILL).contains("description: Counts.\n"));

    assert_eq!(terminal.press("y\r").wait_for_exit(), 0);
    assert_eq!(lab.read(SKILL), "---\nname: count\ndescription: \"Counts: any text\"\n---\nTally the words.\n");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_signal_or_the_budget_keeps_what_was_learned() {
    let lab = counter("Counts.", json!({"text": "[]", "hold": true}));
    let process = lab.skilldelta(TUNE).args("--yes --json").spawn();
    lab.model.wait_for(|request| request.tools().is_empty());
    process.signal(Signal::INT);

    let result = process.wait().exits(130).says("missed “Count my essay”").json();
    assert_eq!(json!([result["partialReason"], result["current"]["recall"]["runs"]]), json!(["interrupted", 2]));
    assert_eq!(lab.files("tmp"), Vec::<std::path::PathBuf>::new());

    lab.model.take_requests();
    let poor = lab.skilldelta(TUNE).args("--yes --json --reuse --max-cost-usd 0.001").run();
    assert_eq!(poor.exits(2).says("room for no candidate").json()["partialReason"], "cost_ceiling");
    assert!(lab.model.requests().is_empty());
}

#[test]
#[ignore = "drives the real CLI"]
fn the_proposed_prompts_that_are_picked_become_tagged_cases() {
    let queries = [("Is it: long?", true), ("How many words?", true), ("Count to ten", false)];
    let items = queries.map(|(query, fires)| json!({"query": query, "should_trigger": fires}));
    let lab = counter("Counts.", proposes(json!(items)));
    let propose = || lab.skilldelta("tune plugin --propose-prompts --yes");
    assert_eq!(propose().args("--json").run().exits(0).says("Nothing was saved").json(), json!(items));

    let mut terminal = propose().terminal(120, 30);
    terminal.wait_for("Keep which").press("4\r").wait_for("from 1 to 3").press("1 3\r").wait_for("Saved 2 cases");

    assert_eq!(terminal.wait_for_exit(), 0);
    let cases = lab.skilldelta("check plugin --tag model-written --json").run().json()["cases"].take();
    assert_eq!(
        json!([cases[0]["name"], cases[1]["name"], cases[2]]),
        json!(["is-it-long", "near-miss-count-to-ten", null])
    );
}

#[test]
#[ignore = "drives the real CLI"]
fn without_a_skill_prompts_are_proposed_for_all_as_one_set() {
    let lab = Lab::with_claude();
    lab.plugin("guard").skill("count", "Counts.", "Tally it.").skill("spell", "Spells.", "Letter it.");
    let rule =
        |body, query| json!({"when": [body], "steps": [proposes(json!([{"query": query, "should_trigger": true}]))]});
    lab.model.play(json!({"rules": [rule("Tally it", "How many?"), rule("Letter it", "Any typos?")]}));

    let propose = |flags| lab.skilldelta("tune plugin --propose-prompts").args(flags).run();
    propose("").exits(1).says("2 model calls").says("nothing was spent");
    propose("--yes --json set.json").exits(0);

    let result = lab.skilldelta("triggers plugin --trust-plugin --runs 1 --set set.json --json").run().json();
    assert_eq!([0, 1].map(|prompt| &result["prompts"][prompt]["shouldFire"][0]), ["guard:count", "guard:spell"]);
}
