//! `run --shard` and `merge`.

use std::fs;

use serde_json::Value;

use crate::commands::{RUN, greeter};
use crate::support::Lab;

/// Without what differs between any two runs of one suite.
fn verdicts(mut value: Value) -> Value {
    const VARYING: [&str; 9] =
        ["startedAt", "durationSeconds", "costUsd", "tokens", "tracePath", "id", "root", "path", "host"];
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|key, _| !VARYING.contains(&key.as_str()));
            fields.values_mut().for_each(|field| *field = verdicts(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = verdicts(item.take())),
        _ => {}
    }
    value
}

#[test]
#[ignore = "drives the real CLI"]
fn shards_from_several_machines_merge_into_the_result_of_one() {
    let machine = || {
        let lab = Lab::with_claude();
        greeter(&lab).case("Zebra", "Say goodbye.", &[("bye", "type: regex\npattern: Bye")]);
        lab
    };
    let lab = machine();
    let whole = lab.skilldelta(RUN).arg("--json").run().exits(1).json();
    for (shard, code) in [(1, 1), (2, 0)] {
        let other = machine();
        other.skilldelta(RUN).args(&format!("--shard {shard}/2 --output-dir out")).run().exits(code);
        fs::rename(other.path("out"), lab.path(format!("shard-{shard}"))).unwrap();
    }

    let merged = lab.skilldelta("merge shard-2 shard-1 --output-dir all --junit all.xml --json").run().exits(1).json();

    let trace = lab.read(merged["cases"][1]["arms"]["with"][0]["tracePath"].as_str().unwrap());
    assert!(trace.contains("Ahoy there.") && lab.read("all/report.html").contains("Ahoy there."));
    assert!(lab.read("all.xml").contains(r#"tests="3""#));
    assert_eq!(verdicts(merged), verdicts(whole));
}

#[test]
#[ignore = "drives the real CLI"]
fn merge_refuses_shards_that_are_not_one_run() {
    let lab = Lab::with_claude();
    let shard =
        |file: &str, flags: &str| lab.skilldelta(RUN).args("--reuse --json").arg(file).args(flags).run().exits(0);
    let merge = |files: &str| lab.skilldelta("merge --output-dir all").args(files).run();
    greeter(&lab);
    shard("whole.json", "");
    for index in 1..=3 {
        shard(&format!("{index}.json"), &format!("--shard {index}/3"));
    }
    shard("halves.json", "--shard 2/2");
    shard("lenient.json", "--shard 2/3 --threshold 0.5");
    lab.replace("plugin/evals/hello/graders/ahoy.md", "Ahoy", "Aho+y");
    shard("regraded.json", "--shard 2/3");
    lab.replace("plugin/skills/greet/SKILL.md", "Say Ahoy", "Say ahoy");
    shard("edited.json", "--shard 2/3");
    lab.write("other.json", "{}");

    for (files, why) in [
        ("1.json 3.json", "missing: shard 2/3"),
        ("1.json 2.json 2.json 3.json", "shard 2/3 is given twice"),
        ("1.json halves.json", "different numbers of shards"),
        ("1.json lenient.json 3.json", "different thresholds"),
        ("1.json regraded.json 3.json", "different cases"),
        ("1.json edited.json 3.json", "plugin files"),
        ("whole.json", "is no shard"),
        ("other.json", "is not a result"),
    ] {
        merge(files).exits(1).says(why);
    }
    assert!(!lab.path("all").exists());
    merge("1.json 2.json 3.json").exits(0).says("2 of 2 cases passed");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_partial_shard_makes_a_partial_result() {
    let lab = Lab::with_claude();
    greeter(&lab).skilldelta(RUN).args("--shard 1/2 --output-dir 1").run().exits(0);
    lab.skilldelta(RUN).args("--shard 2/2 --output-dir 2 --max-cost-usd 0").run().exits(2);
    assert_eq!(lab.skilldelta("merge 1 2 --json").run().exits(2).json()["partialReason"], "cost_ceiling");
}
