//! The files that a run leaves: the JSON document, traces, recordings, HTML, JUnit and Markdown.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use skilldelta::report::{Destinations, Report, ReportOptions, ResultsFolder, SavedFiles, to_json};

use crate::commands::RUN;
use crate::engine::rig::{APPLES, Rig, fired, orchard};
use crate::support::Lab;

/// Reports on what the engine shows, as `run` does at its end.
pub fn save(rig: &Rig, options: &ReportOptions, to: &Destinations) -> (Report, SavedFiles) {
    let mut report = Report::new(rig.board(), &rig.settings, options);
    let saved = report.save(rig.board(), &rig.session.archive, &rig.settings, to);
    (report, saved)
}

fn run_and_save(lab: &Lab, to: &Destinations) -> (Value, SavedFiles) {
    let mut rig = Rig::with(lab, |setup| setup.policy = skilldelta::engine::Policy::COMMAND);
    rig.run();
    let (report, saved) = save(&rig, &ReportOptions::strict(), to);
    (serde_json::from_str(&to_json(&report).unwrap()).unwrap(), saved)
}

/// `r.html`, `r.xml` and `r.md`.
fn every_format(lab: &Lab) -> Destinations {
    let [html, junit, markdown] = ["r.html", "r.xml", "r.md"].map(|file| Some(lab.path(file)));
    Destinations { results: None, html, junit, markdown }
}

/// Our document must hold the reference's keys in its order, with its values, apart from times, costs and wording.
fn assert_extends(ours: &Value, theirs: &Value, path: &str) {
    const VARYING: &str = "startedAt durationSeconds costUsd judgeCostUsd tracePath explanation reason error \
        warnings advisories judgeVotes tools";
    match (ours, theirs) {
        _ if VARYING.split_whitespace().any(|key| path.ends_with(&format!(".{key}"))) => {
            assert_eq!(std::mem::discriminant(ours), std::mem::discriminant(theirs), "{path}");
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            assert_eq!(Vec::from_iter(ours.keys().take(theirs.len())), Vec::from_iter(theirs.keys()), "{path}");
            // The reference kills an aborted run, which leaves it no count of turns.
            let compared = theirs.iter().filter(|(key, _)| !theirs.contains_key("aborted") || *key != "turns");
            compared.for_each(|(key, value)| assert_extends(&ours[key], value, &format!("{path}.{key}")));
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len(), "{path}");
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                assert_extends(ours, theirs, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(ours, theirs, "{path}"),
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn the_document_extends_that_of_the_reference() {
    for topic in ["length-guard", "mock-calls"] {
        let lab = Lab::with_claude();
        let flags = format!("plugin --trust-plugin --runs 1 -j 2 --json {}", lab.topic(topic).read("args"));
        let theirs = lab.claude("plugin eval").args(&flags).run().json();
        assert_extends(&lab.skilldelta("run").args(&flags).run().json(), &theirs, topic);
    }
}

#[test]
fn each_verdict_has_its_own_evidence() {
    let lab = orchard();
    let (about, bye) = ("type: llm\ncriteria: Polite.", "type: regex\npattern: Bye");
    lab.case("aloud", "Say hello", &[("about", about), ("bye", bye), ("fired", &fired("apples"))]);

    let (result, _) = run_and_save(&lab, &Destinations::default());

    let verdicts = result["cases"][0]["arms"]["with"][0]["graders"].as_array().unwrap();
    assert!(verdicts[0]["evidence"].as_str().unwrap().starts_with("Say hello"));
    let titles: Vec<_> = verdicts.iter().map(|verdict| verdict["excerpt"]["title"].as_str()).collect();
    assert_eq!(titles, [None, Some("the last message"), Some("0 tool calls")]);
}

#[test]
fn results_go_beside_the_cases_and_out_of_git() {
    let lab = orchard();
    let (result, _) = run_and_save(&lab, &Destinations::default());

    let folder = format!("plugin/evals/results/{}", result["startedAt"].as_str().unwrap().replace([':', '.'], "-"));
    assert_eq!(lab.json(format!("{folder}/aggregate-result.json")), result);
    assert!(lab.read(format!("{folder}/report.html")).contains("Crisp."));
    assert_eq!(lab.read("plugin/evals/results/.gitignore"), "*\n");
    let trace = Path::new(result["cases"][0]["arms"]["with"][0]["tracePath"].as_str().unwrap());
    assert!(trace.starts_with(lab.path(&folder)) && lab.read(trace).contains("Crisp."));
}

#[test]
fn a_file_that_cannot_be_written_holds_back_no_other() {
    let lab = orchard();
    lab.write("plugin/evals/results", "in the way").write("file", "");

    let to = Destinations { junit: Some(lab.path("file/junit.xml")), ..every_format(&lab) };
    let (_, SavedFiles { warnings, errors, .. }) = run_and_save(&lab, &to);

    assert!(warnings[0].to_string().contains("--output-dir") && errors[0].to_string().contains("junit.xml"));
    assert!(lab.read("r.md").contains("passed") && lab.read("r.html").contains("Crisp."));
}

#[test]
#[ignore = "drives the real CLI"]
fn an_adopted_recording_is_replayed() {
    let lab = Lab::with_claude();
    let run = || lab.skilldelta(RUN).args("--case agent --ablation none --output-dir out --json").run().exits(0).json();
    let replay = |result: Value| result["cases"][0]["arms"]["with"][0]["mocks"]["calls"]["replay"].clone();
    lab.topic("mocks");
    assert_eq!(replay(run()), json!({"hits": 0, "misses": 3}));

    let guide = lab.read("out/mock-recordings/ADOPT.txt");
    for [file, folder] in guide.lines().skip(2).collect::<Vec<_>>().as_chunks().0 {
        let folder = Path::new(folder.trim_start_matches("    -> "));
        assert_eq!(folder, lab.path("plugin/evals/mocks/.replay/wiki"));
        fs::copy(file, folder.join(Path::new(file).file_name().unwrap())).unwrap();
    }
    assert_eq!(replay(run()), json!({"hits": 2, "misses": 1}));

    let mock = "plugin/evals/mocks/wiki/_server.md";
    lab.write(mock, lab.read(mock) + "Be brief.\n");
    assert_eq!(replay(run()), json!({"hits": 0, "misses": 3}));
}

#[test]
fn markup_stays_text_in_every_format() {
    const MARKUP: &str =
        "<script>1</script> \"><img src=x> ]]> [a](b) | `c` \u{1b}[31m\u{1b}]0;title\u{7}\u{202e}\u{fffe}";
    let lab = Lab::new();
    let graders = json!([
        {"name": MARKUP, "type": "regex", "pattern": "<script>", "match": "not_contains"},
        {"name": "judged", "type": "llm", "criteria": MARKUP},
    ]);
    let case = json!({"schema_version": "1.0", "name": MARKUP, "tags": [MARKUP], "execution": {"prompt": MARKUP}, "graders": graders});
    lab.plugin("greeter").write("plugin/evals/<b>&/case.yaml", case.to_string().replace('\u{fffe}', r"\ufffe"));
    let mut rig = Rig::open(&lab);
    rig.run();
    let options = ReportOptions { shard: "1/1".parse().ok(), ..ReportOptions::strict() };
    let (_, saved) = save(&rig, &options, &every_format(&lab));
    let printed = lab.skilldelta("merge").arg(saved.folder.unwrap()).run().exits(1).stdout;

    let [html, xml, markdown] = ["r.html", "r.xml", "r.md"].map(|file| lab.read(file));
    for text in [&html, &xml, &markdown, &printed] {
        assert!(text.contains("img src=x") && !text.contains(['\u{1b}', '\u{7}', '\u{202e}', '\u{fffe}']), "{text}");
    }
    for text in [&html, &xml] {
        assert!(["<script", "<img", "]]>", "<b>&/"].iter().all(|markup| !text.contains(markup)), "{text}");
    }
    let is_live =
        |event: &Event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }));
    assert_eq!(Parser::new_ext(&markdown, Options::ENABLE_TABLES).find(is_live), None);
}

#[test]
fn junit_and_markdown_name_each_failure() {
    let lab = orchard();
    lab.case("pear", "Describe pears", &[("kind", "type: regex\npattern: Bye")]);
    lab.case("only-fires", "Describe apples", &[("fired", &fired("apples"))]);
    lab.case("broken", "---\nmax_trns: 3\n---\nHello.", &[("any", "type: regex\npattern: .")]);

    run_and_save(&lab, &every_format(&lab));

    let varying = regex::Regex::new(r#"\$[\d.]+|[\d.]+(k tokens|M tokens| s\b)|time="[\d.]+""#).unwrap();
    insta::assert_snapshot!("junit", varying.replace_all(&lab.read("r.xml"), "…"));
    insta::assert_snapshot!("markdown", varying.replace_all(&lab.read("r.md"), "…"));
}

#[test]
fn a_report_replaces_only_the_files_of_an_earlier_report() {
    let lab = orchard();
    let theirs = ["out/traces/mine.jsonl", "out/report.html", "out/aggregate-result.json"];
    for file in theirs {
        lab.write(file, "mine");
    }
    let save = |rig: &Rig, results| {
        let to = Destinations { results: Some(results), ..Destinations::default() };
        let (report, saved) = save(rig, &ReportOptions::strict(), &to);
        (report.traces(), saved)
    };
    let mut rig = Rig::open(&lab);
    rig.run();
    let (traces, _) = save(&rig, ResultsFolder::At(lab.path("out")));
    lab.replace(APPLES, "Knows apples", "Knows red apples");
    rig.run();

    let (traces, saved) = save(&rig, ResultsFolder::Again { folder: lab.path("out"), traces });

    assert_eq!(theirs.map(|file| lab.read(file)), ["mine"; 3]);
    assert_eq!(lab.files("out/traces").len(), traces.len() + 1);
    assert_eq!(saved.html, Some(lab.path("out/skilldelta-report.html")));
    assert_eq!(saved.warnings.len(), 2);

    save(&rig, ResultsFolder::At(lab.path("new")));
    assert!(save(&rig, ResultsFolder::At(lab.path("new"))).1.warnings.is_empty());
}
