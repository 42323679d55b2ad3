//! `skilldelta run` gives the verdicts of `claude plugin eval`.
//!
//! A topic is a folder of `tests/conformance` with `plugin/`, the model's script in `model.json`, extra flags in
//! `args`, and the reference's verdicts in `expected.json`. Where we differ on purpose, `differences.json` says why
//! and holds the verdicts that we owe instead. `SKILLDELTA_RECORD=1` first records `expected.json` again.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::{Invocation, Lab, Outcome, repository};

macro_rules! topics {
    ($($test:ident: $topic:literal,)*) => {
        const TOPICS: &[&str] = &[$($topic),*];
        $(
            #[test]
            #[ignore = "drives the real CLI"]
            fn $test() {
                check($topic, Lab::with_claude());
            }
        )*
    };
}

topics! {
    bare_skill: "bare-skill",
    context: "context",
    corners: "corners",
    eval_dir: "eval-dir",
    files: "files",
    filters: "filters",
    isolation_with_bash_sandbox: "isolation",
    judge: "judge",
    length_guard: "length-guard",
    load_errors: "load-errors",
    loading: "loading",
    misreads: "misreads",
    mock_calls: "mock-calls",
    mocks: "mocks",
    no_plugin: "no-plugin",
    regex: "regex",
    run_errors: "run-errors",
    skills_only: "skills-only",
    scoring: "scoring",
    threshold: "threshold",
    threshold_rounding: "threshold-rounding",
    tools: "tools",
}

#[test]
fn every_topic_has_a_test() {
    let entries = fs::read_dir(repository("tests/conformance")).unwrap().flatten();
    let folders = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap());
    assert_eq!(folders.collect::<BTreeSet<_>>(), TOPICS.iter().map(ToString::to_string).collect());
}

#[test]
#[ignore = "drives the real CLI"]
fn a_subscriber_gets_the_same_isolation_with_bash_sandbox() {
    check("isolation", subscriber());
}

#[test]
#[ignore = "drives the real CLI"]
fn a_subscriber_gets_the_same_judging() {
    check("judge", subscriber());
}

fn subscriber() -> Lab {
    let [_, subscriber] = Lab::with_each_login();
    subscriber
}

fn check(topic: &str, lab: Lab) {
    let folder = repository("tests/conformance").join(topic);
    if env::var_os("SKILLDELTA_RECORD").is_some() {
        let (recorded, _) = run(topic, &Lab::with_claude(), |lab| lab.claude("plugin eval"));
        fs::write(folder.join("expected.json"), serde_json::to_string_pretty(&recorded).unwrap() + "\n").unwrap();
    }
    let mut owed: Verdicts = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    if let Ok(differences) = fs::read(folder.join("differences.json")) {
        let differences: Verdicts = serde_json::from_slice(&differences).unwrap();
        owed.exit = differences.exit.or(owed.exit);
        owed.cases.extend(differences.cases);
    }

    let (given, outcome) = run(topic, &lab, |lab| lab.skilldelta("run"));

    let names: BTreeSet<_> = owed.cases.keys().chain(given.cases.keys()).collect();
    let show = |verdicts: &Verdicts, name| serde_json::to_string(&verdicts.cases.get(name)).unwrap();
    let wrong: String = names
        .into_iter()
        .filter(|name| owed.cases.get(*name) != given.cases.get(*name))
        .map(|name| format!("{name}\n  owed  {}\n  given {}\n", show(&owed, name), show(&given, name)))
        .collect();
    assert!(wrong.is_empty(), "verdicts differ:\n{wrong}{outcome}");
    outcome.exits(owed.exit.unwrap());
}

fn run(topic: &str, lab: &Lab, command: fn(&Lab) -> Invocation) -> (Verdicts, Outcome) {
    let mut flags = lab.topic(topic).read("args");
    for (flag, value) in [("--runs", 1), ("-j", 2)] {
        if !flags.split_whitespace().any(|given| given == flag) {
            flags += &format!(" {flag} {value}");
        }
    }
    let outcome = command(lab).args("plugin --trust-plugin --no-publish --json result.json").args(&flags).run();
    assert!(lab.path("result.json").exists(), "no result was written: {outcome}");
    let result = lab.json("result.json");
    let title = |case: &Value| format!("{} ({})", text(&case["dir"]), text(&case["name"]));
    let cases = items(&result["cases"]).map(|case| (title(case), CaseVerdicts::of(case))).collect();
    (Verdicts { exit: Some(outcome.code), cases }, outcome)
}

/// What must agree: not wording, times, costs or paths.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Verdicts {
    exit: Option<i32>,
    cases: BTreeMap<String, CaseVerdicts>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct CaseVerdicts {
    score: Option<f64>,
    pass_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score_without: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<f64>,
    with: Vec<RunVerdicts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    without: Vec<RunVerdicts>,
}

impl CaseVerdicts {
    fn of(case: &Value) -> Self {
        let figure = |name| rounded(&case["aggregates"][name]);
        let arm = |name| items(&case["arms"][name]).map(RunVerdicts::of).collect();
        Self {
            score: figure("score"),
            pass_rate: figure("passRate"),
            score_without: figure("scoreWithout"),
            delta: figure("delta"),
            with: arm("with"),
            without: arm("without"),
        }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RunVerdicts {
    score: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    error: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    aborted: bool,
    graders: BTreeMap<String, String>,
}

impl RunVerdicts {
    fn of(run: &Value) -> Self {
        let verdict = |grader: &Value| {
            let word = if grader["passed"] == true { "pass" } else { "fail" };
            let weight = if grader["scored"] == false { ", not scored" } else { "" };
            (text(&grader["name"]).to_owned(), format!("{word}{weight}"))
        };
        Self {
            score: rounded(&run["score"]),
            error: !run["error"].is_null(),
            aborted: !run["aborted"].is_null(),
            graders: items(&run["graders"]).map(verdict).collect(),
        }
    }
}

fn rounded(figure: &Value) -> Option<f64> {
    figure.as_f64().map(|figure| (figure * 1e6).round() / 1e6)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
