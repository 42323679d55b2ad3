//! `run --shard` and `merge`.

use std::fs;

use serde_json::Value;
use skilldelta::engine::{Batch, Command, Subset};
use skilldelta::model::arm::{Arm, Version};
use skilldelta::report::{Destinations, ReportOptions, ResultsFolder};

use crate::commands::{RUN, git, greeter};
use crate::engine::rig::{APPLES, Rig, orchard};
use crate::reports::save;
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

/// What `run --shard SHARE --threshold 0 --output-dir FOLDER` does, on an engine in this process.
fn run_share(mut rig: Rig, lab: &Lab, share: &str, folder: &str) {
    let options = ReportOptions { shard: share.parse().ok(), threshold: 0.0, ..ReportOptions::strict() };
    let cases = options.shard.map(|shard| shard.cases(&rig.board().suite));
    rig.send(Command::Run(Batch { cases: cases.map(Subset::only).unwrap_or_default(), ..Batch::default() })).rest();
    save(&rig, &options, &Destinations { results: Some(ResultsFolder::At(lab.path(folder))), ..Default::default() });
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

    let merged = lab.skilldelta("merge shard-2 shard-1 --json").run().exits(1).json();

    assert_eq!(verdicts(merged), verdicts(whole));
}

#[test]
fn a_merge_has_every_case_and_transcript() {
    let lab = orchard();
    for (share, folder) in [("1/2", "1"), ("2/2", "2"), ("whole", "whole")] {
        let machine = orchard();
        run_share(Rig::open(&machine), &lab, share, folder);
    }

    let merged = lab.skilldelta("merge 2 1 --output-dir all --junit all.xml --json").run().exits(0).json();

    let trace = lab.read(merged["cases"][0]["arms"]["with"][0]["tracePath"].as_str().unwrap());
    assert!(trace.contains("Crisp.") && lab.read("all/report.html").contains("Crisp."));
    assert!(lab.read("all.xml").contains(r#"tests="3""#));
    assert_eq!(verdicts(merged), verdicts(lab.json("whole/aggregate-result.json")));
}

#[test]
fn merge_refuses_shards_that_are_not_one_run() {
    let lab = orchard();
    let shard = |share: &str, folder: &str| run_share(Rig::open(&lab), &lab, share, folder);
    let merge = |folders: &str| lab.skilldelta("merge --output-dir all").args(folders).run();
    for (share, folder) in [("whole", "whole"), ("1/3", "1"), ("2/3", "2"), ("3/3", "3"), ("2/2", "halves")] {
        shard(share, folder);
    }
    run_share(Rig::with(&lab, |setup| setup.settings.runs = Some(2)), &lab, "2/3", "longer");
    lab.replace("plugin/evals/apple/graders/says.md", "Crisp", "Cri+sp");
    shard("2/3", "regraded");
    lab.replace(APPLES, "Crisp.", "Crisp!");
    shard("2/3", "edited");
    lab.write("other.json", "{}");

    for (folders, why) in [
        ("1 3", "missing: shard 2/3"),
        ("1 2 2 3", "shard 2/3 is given twice"),
        ("1 halves", "different numbers of shards"),
        ("1 longer 3", "different numbers of runs"),
        ("1 regraded 3", "different cases"),
        ("1 edited 3", "plugin files"),
        ("whole", "is no shard"),
        ("other.json", "is not a result"),
    ] {
        merge(folders).exits(1).says(why);
    }
    assert!(!lab.path("all").exists());
    merge("1 2/aggregate-result.json 3").exits(0).says("3 of 3 cases passed");
}

#[test]
fn shards_must_have_been_compared_with_one_commit() {
    let lab = orchard();
    git(&lab, "init");
    git(&lab, "add .");
    git(&lab, "commit -m first");
    git(&lab, "branch base");
    let shard = |share: &str, folder: &str| {
        let rig = Rig::with(&lab, |setup| setup.settings.comparisons = vec![Arm::at(Version::GitRef("base".into()))]);
        run_share(rig, &lab, share, folder);
    };
    shard("1/2", "1");
    shard("2/2", "2");
    git(&lab, "commit --allow-empty -m second");
    git(&lab, "branch --force base");
    shard("2/2", "moved");

    lab.skilldelta("merge 1 moved").run().exits(1).says("different commits to compare with");
    lab.skilldelta("merge 1 2").run().exits(0).says("git base");
}

#[test]
fn a_shard_that_reached_its_budget_makes_a_partial_result() {
    let lab = orchard();
    run_share(Rig::open(&lab), &lab, "1/2", "1");
    let mut rig = Rig::open(&lab);
    rig.run();
    let spent = rig.board().status.spent.usd;
    rig.send(Command::Budget(spent));
    run_share(rig, &lab, "2/2", "2");

    assert_eq!(lab.skilldelta("merge 1 2 --json").run().exits(2).json()["partialReason"], "cost_ceiling");
}
