//! Records what the demo replays. With `SKILLDELTA_RECORD=1` it writes `assets/recordings`; without, it checks them.

use std::collections::BTreeMap;
use std::fs;

use regex::Regex;
use serde_json::Value;
use serde_json::value::RawValue;
use skilldelta::agent::replay::{RecordedRun, RecordedVote};
use skilldelta::demo::{EXAMPLES, Example};
use skilldelta::model::arm::Arm;
use skilldelta::model::evidence::{Evidence, File};
use skilldelta::model::grader::Check;
use skilldelta::model::mock::{AnsweredBy, MockCall};
use skilldelta::model::run::{Ending, RunId};
use skilldelta::model::settings::Selection;
use skilldelta::model::transcript::{Kind, Line, Transcript};
use skilldelta::model::verdict::Vote;
use skilldelta::store::{DEFAULT_LIMIT, JournalEntry, Store};

use crate::examples::install;
use crate::support::{Lab, repository};

/// The keys of a line that the explorer and the graders read. The others hold ids, times and costs.
const KEPT_KEYS: [&str; 24] = [
    "type",
    "subtype",
    "status",
    "event",
    "message",
    "content",
    "parent_tool_use_id",
    "claude_code_version",
    "cwd",
    "tools",
    "skills",
    "slash_commands",
    "agents",
    "plugins",
    "mcp_servers",
    "hook_id",
    "hook_name",
    "hook_event",
    "exit_code",
    "outcome",
    "stdout",
    "stderr",
    "num_turns",
    "result",
];

#[test]
#[ignore = "drives the real CLI"]
fn length_guard_replays_real_runs() {
    check(&EXAMPLES[0], "casual-ask");
}

#[test]
#[ignore = "drives the real CLI"]
fn support_desk_replays_real_runs() {
    check(&EXAMPLES[1], "send-it-back");
}

fn check(example: &Example, missed_case: &str) {
    let recordings = record(example, missed_case);
    let file = repository(format!("assets/recordings/{}.json", example.name));
    if std::env::var_os("SKILLDELTA_RECORD").is_some() {
        fs::write(&file, serde_json::to_string_pretty(&recordings).unwrap() + "\n").unwrap();
    }
    let kept: Vec<RecordedRun> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(kept.iter().map(gist).collect::<Vec<_>>(), recordings.iter().map(gist).collect::<Vec<_>>());
}

/// What stays the same from one version of the CLI to the next.
fn gist(recording: &RecordedRun) -> String {
    let transcript: Transcript =
        recording.lines.iter().map(|line| Line { at_ms: 0, json: line.get().into() }).collect();
    let skills: Vec<_> = transcript.calls().filter_map(|call| call.skill()).collect();
    format!(
        "{:?}",
        (
            &recording.prompt,
            recording.has_plugin,
            skills,
            transcript.last_message(),
            &recording.files,
            &recording.mock_calls,
            &recording.judgement
        )
    )
}

/// Runs the example as it comes, then with its description mended, and then with no skill on offer.
fn record(example: &Example, missed_case: &str) -> Vec<RecordedRun> {
    let lab = Lab::with_claude();
    install(&lab, example.name);
    let run = |flags: &str| {
        let grants = example.tools.iter().map(|tool| format!("--allow-tools {tool} ")).collect::<String>();
        let command = lab.skilldelta("run plugin --trust-plugin --runs 1 --threshold 0 --no-publish --store store");
        command.args(&grants).args(flags).run().exits(0);
    };
    run("");
    lab.replace(
        format!("plugin/skills/{}/SKILL.md", example.vague_skill),
        ".\n---",
        &format!(". {}\n---", example.fix),
    );
    run(&format!("--ablation none --case {missed_case}"));
    for skill in lab.files("plugin/skills") {
        lab.replace(skill, "\ndescription:", "\ndisable-model-invocation: true\ndescription:");
    }
    run("--ablation none");

    let store = Store::open(&lab.path("store"), DEFAULT_LIMIT).unwrap();
    let (mut records, mut votes) = (Vec::new(), BTreeMap::<RunId, Vote>::new());
    let read = store.journal().read(|entry| match entry {
        JournalEntry::Run(record) => records.push(record),
        JournalEntry::Verdict { run, verdict, .. } => {
            votes.extend(verdict.votes.first().map(|vote| (run, vote.clone())))
        }
    });
    read.unwrap();

    let suite = skilldelta::suite::load(&Selection { target: lab.path("plugin"), ..Selection::default() }).unwrap();
    let mut recordings = BTreeMap::new();
    for record in records {
        assert_eq!(record.ending, Ending::Completed);
        let case = suite.cases().find(|case| case.id == record.case).unwrap();
        let evidence = store.evidence(record.id, None).unwrap();
        let criteria = case.graders.iter().find_map(|grader| match &grader.check {
            Check::Llm { criteria, .. } | Check::Baseline { criteria, .. } => Some(criteria.clone()),
            _ => None,
        });
        let reply = evidence.transcript.last_message().to_owned();
        let recording = RecordedRun {
            prompt: case.task.prompt.clone(),
            has_plugin: record.arm == Arm::WITH,
            fired: record.activity.fired.first().map(|(skill, _)| skill.clone()),
            lines: lines(&evidence.transcript, example.name),
            files: files(&evidence),
            mock_calls: evidence.mock_calls.map(|calls| calls.into_iter().map(without_hook_path).collect()),
            judgement: criteria.zip(votes.remove(&record.id)).map(|(criteria, vote)| RecordedVote {
                criteria,
                reply,
                vote,
            }),
        };
        recordings.entry((case.id.clone(), recording.has_plugin, recording.fired.clone())).or_insert(recording);
    }
    recordings.into_values().collect()
}

/// The CLI frames a hook's refusal with its command, which holds a path of this machine.
fn without_hook_path(mut call: MockCall) -> MockCall {
    if call.answered_by == AnsweredBy::Nobody {
        call.output = call.output.rsplit("]: ").next().unwrap().lines().next().unwrap().to_owned();
    }
    call
}

fn files(evidence: &Evidence) -> BTreeMap<String, String> {
    let text = |path: &String| match &evidence.files.entries[path] {
        File::Contents(bytes) => (path.clone(), String::from_utf8(bytes.to_vec()).unwrap()),
        other => panic!("{path} is {other:?}"),
    };
    evidence.files.created.iter().map(text).collect()
}

/// The lines that hold an event, without what belongs to this machine or this moment.
fn lines(transcript: &Transcript, plugin: &str) -> Vec<Box<RawValue>> {
    let run_folder = transcript.init().unwrap().cwd.rsplit_once('/').unwrap().0;
    let scratch = Regex::new(r#"/[^\s"]*/skilldelta-\w+/\w+(/plugins/0/lab-\w+)?"#).unwrap();
    let id = Regex::new(r"toolu_\w+|\b[0-9a-f]{8}-[0-9a-f-]{27}|\ba[0-9a-f]{16}\b").unwrap();
    let framing = Regex::new(r"(\\n)?<usage>.*?</usage>|  <tools-used.*?report follows:\\n  ").unwrap();
    let mut ids = Vec::new();
    let mut number = |found: &regex::Captures| {
        if !ids.contains(&found[0].to_owned()) {
            ids.push(found[0].to_owned());
        }
        format!("id-{}", ids.iter().position(|known| *known == found[0]).unwrap())
    };
    let is_first_init = |line: usize| transcript.events().first().is_some_and(|first| first.line == line);
    let events =
        transcript.events().iter().filter(|event| !matches!(event.kind, Kind::Init(_)) || is_first_init(event.line));
    let mut indices: Vec<usize> = events.map(|event| event.line).collect();
    indices.dedup();
    let scrubbed = indices.into_iter().map(|index| {
        let mut line: Value = serde_json::from_str(&transcript.lines()[index].json).unwrap();
        for part in ["", "/event", "/message"] {
            if let Some(Value::Object(fields)) = line.pointer_mut(part) {
                fields.retain(|key, value| KEPT_KEYS.contains(&key.as_str()) && !value.is_null());
            }
        }
        if let Some(event) = line.get_mut("event").and_then(Value::as_object_mut) {
            event.shift_remove("message");
        }
        if line["subtype"] == "init" {
            line["model"] = "replay".into();
            for list in ["skills", "slash_commands", "agents", "plugins"] {
                line[list].as_array_mut().unwrap().retain(|entry| entry.to_string().contains(plugin));
            }
        }
        let json = line.to_string().replace(run_folder, "/run");
        let json =
            id.replace_all(&framing.replace_all(&scratch.replace_all(&json, "/run"), ""), &mut number).into_owned();
        RawValue::from_string(json).unwrap()
    });
    scrubbed.collect()
}
