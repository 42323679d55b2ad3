//! Finding turns in the user's conversations, and making cases of them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use skilldelta::conversations::{KeptContext, PastConversation};
use skilldelta::os::scrub::Scrubber;

use crate::support::{Lab, PastChat};

const FILE: &str = "home/.claude/projects/-work/one.jsonl";
const SKILL: &str = "plugin/skills/release-notes/SKILL.md";
const OURS: &str = "docs:release-notes";

fn docs_plugin(lab: Lab) -> Lab {
    lab.plugin("docs").skill("release-notes", "OLD-DESCRIPTION: drafts a changelog from commits.", "THE-BODY");
    lab
}

fn search(lab: &Lab, arguments: &str) -> Value {
    lab.skilldelta("conversations").args(arguments).args("--json").run().exits(0).json()
}

/// `turn signal: prompt` for each turn.
fn found(result: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |turn: &Value| format!("{} {}: {}", turn["turn"], text(&turn["signal"]), text(&turn["prompt"]));
    result["turns"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_call_by_hand_marks_the_plain_request_before_it() {
    let lab = docs_plugin(Lab::new());
    let request = || PastChat::new("/work").user("Write it up").listing(&[OURS]).says("Sure.");
    let missed = ["1 asked_for_later: Write it up"];
    for (chat, expected) in [
        (request().command(OURS), &missed[..]),
        (request().command("model").command("release-notes"), &missed),
        (request().user("No, use the Release Notes skill."), &missed),
        (request().user("Try `release-notes`").fires(OURS), &[missed[0], "2 fired: Try `release-notes`"]),
        (request().user("Open release-notes.md"), &["2 similar: Open release-notes.md"]),
        (request().queued("use release-notes").fires(OURS), &[missed[0], "2 fired: use release-notes"]),
        (request().command("other:release-notes"), &[]),
        (request().pause(31).command(OURS), &[]),
        (request().fires(OURS).command(OURS), &["1 fired: Write it up"]),
        (request().user("[Request interrupted by user]").user("<bash-input>ls</bash-input>").command(OURS), &missed),
        (request().user("Abandoned").back_to_before("Abandoned").command(OURS), &missed),
        (request().user("Draft the changelog, please"), &["2 similar: Draft the changelog, please"]),
    ] {
        lab.write(FILE, chat.text());
        assert_eq!(found(&search(&lab, "plugin")), expected, "{}", chat.text());
    }
}

#[test]
fn the_scope_is_the_project_or_where_the_plugin_was_listed_and_a_fork_counts_once() {
    let lab = docs_plugin(Lab::new());
    lab.write("my.app/.claude/skills/deploy/SKILL.md", "---\ndescription: Ships it.\n---\n");
    let write = |folder: &str, name: &str, chat: PastChat| {
        let slug = lab.path(folder).to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        lab.write(format!("home/.claude/projects/{slug}/{name}.jsonl"), chat.text());
    };
    let start = |folder: &str, prompt: &str| PastChat::new(&lab.path(folder).to_string_lossy()).user(prompt);
    let ours = || start("my.app/web", "Ship ours").listing(&["deploy", OURS]).fires("deploy").user("Sum up");
    write("my.app/web", "original", ours().command(OURS));
    write("my.app/web", "fork", ours().user("Thanks"));
    write(
        "my.app2",
        "other",
        start("my.app2", "Ship theirs").listing(&["deploy"]).fires("deploy").user("Changelog from commits"),
    );

    assert_eq!(found(&search(&lab, "my.app")), ["1 fired: Ship ours"]);
    assert_eq!(found(&search(&lab, "my.app --all")).len(), 2);
    let result = search(&lab, "plugin");
    assert_eq!(found(&result), ["2 asked_for_later: Sum up"]);
    assert_eq!(result["skills"], json!([{"skill": OURS, "listed": 4, "fired": 0, "calledByHand": 1}]));
    assert!(found(&search(&lab, "plugin --all")).contains(&"2 similar: Changelog from commits".to_owned()));
}

#[test]
fn unknown_and_damaged_lines_are_counted_and_a_file_with_no_turn_is_named() {
    let lab = docs_plugin(Lab::new());
    let chat = PastChat::new("/work")
        .user("Half an emoji HALF")
        .listing(&[OURS])
        .fires(OURS)
        .text()
        .replace("HALF", r"\ud83d");
    let noise = "{\"type\":\"from-the-future\"}\n\n{\"type\":\"user\",\"message\":{\"content\":7}}\n{\"type\":\"assis";
    lab.write(FILE, format!("\u{feff}{chat}{noise}").replace('\n', "\r\n"));
    lab.write("home/.claude/projects/-work/empty.jsonl", b"\xff\x00");

    let result = search(&lab, "plugin");

    assert_eq!(found(&result), ["1 fired: Half an emoji \u{fffd}"]);
    assert_eq!(result["skippedLines"], json!({"unknown": 1, "damaged": 3}));
    lab.skilldelta("conversations plugin").run().says("1 unknown line and 3 damaged").says("no readable turn in");
    let import = |arguments: &str| lab.skilldelta("init plugin --from").args(arguments).run().exits(1);
    import("home/.claude/projects/-work/empty.jsonl --turn 1").says("has no readable turn");
    import(&format!("{FILE} --turn 2")).says("turns 1 to 1");
    import(FILE).says("add --turn N");
}

fn private_chat() -> PastChat {
    PastChat::new("/work")
        .user("The oldest")
        .listing(&[OURS])
        .says("Yes.")
        .user("I am ann@corp.example, and API_KEY=abcd1234<system-reminder>INSTRUCTIONS</system-reminder>")
        .fires(OURS)
        .tool("Read", json!({"file_path": "/Users/ann/notes"}), "TOOL-OUTPUT for ann@corp.example")
        .says("It is in /Users/ann/notes.")
        .user("Now write that up for bo@corp.example")
        .says("THE-REPLY")
        .command(OURS)
}

#[test]
fn a_case_keeps_the_chosen_turns_scrubbed_and_is_exactly_what_was_shown() {
    let lab = docs_plugin(Lab::new());
    lab.write(FILE, private_chat().text());
    let import = |flags: &str| lab.skilldelta(&format!("init plugin --from {FILE} --turn 3 {flags}")).run().exits(0);

    import("--dry-run --tool-output")
        .says("TOOL-OUTPUT for [email]")
        .says(r#"{"file_path":"~/notes"}"#)
        .says("The oldest");
    assert!(!import("--dry-run --earlier-turns 0").stdout.contains("history"));
    assert!(lab.files("plugin/evals").is_empty());
    let shown = import("--earlier-turns 1 --skill release-notes").stdout;

    let files = lab.files("plugin/evals");
    assert_eq!(files.len(), 5);
    for file in &files {
        assert!(shown.contains(&format!("{}\n{}", file.display(), lab.read(file))), "{shown}");
    }
    for private in ["ann", "corp", "abcd1234", "INSTRUCTIONS", "TOOL-OUTPUT", "THE-", "oldest", "skill_listing"] {
        assert!(!shown.contains(private), "{private} is in {shown}");
    }
    let history = lab.read("plugin/evals/now-write-that-up-for-email/history.jsonl");
    let said = |line: &str| serde_json::from_str::<Value>(line).unwrap()["message"]["content"].clone();
    let expected =
        [json!("I am [email], and API_KEY=[masked]"), json!([{"type": "text", "text": "It is in ~/notes."}])];
    assert_eq!(history.lines().map(said).collect::<Vec<_>>(), expected);

    import("--earlier-turns 1").says("already the case");
    let result = search(&lab, "plugin");
    assert_eq!(
        (found(&result), &result["reviewed"]),
        (vec!["2 fired: I am [email], and API_KEY=[masked]".to_owned()], &json!(1))
    );
    assert_eq!(lab.read(FILE), private_chat().text());
}

#[test]
fn on_a_terminal_nothing_is_written_without_a_yes() {
    let lab = docs_plugin(Lab::new());
    lab.write(FILE, private_chat().text());
    for (answer, files) in [("\r", 0), ("y\r", 2)] {
        let mut terminal = lab.skilldelta(&format!("init plugin --from {FILE} --turn 1 --near-miss")).terminal(100, 40);
        terminal.wait_for("max: 0").wait_for("Save these files?");
        assert_eq!(terminal.press(answer).wait_for_exit(), 0);
        assert_eq!(lab.files("plugin/evals").len(), files);
    }
}

#[test]
fn check_warns_of_a_history_file_that_holds_a_listing() {
    let lab = docs_plugin(Lab::new());
    lab.write(FILE, private_chat().text());
    lab.skilldelta(&format!("init plugin --from {FILE} --turn 3")).run().exits(0);
    assert!(!lab.skilldelta("check plugin").run().stdout.contains("old-listing"));

    lab.write("plugin/evals/now-write-that-up-for-email/history.jsonl", private_chat().text());

    lab.skilldelta("check plugin").run().exits(0).says("old-listing").says("history.jsonl:2");
}

#[test]
fn no_damage_to_a_file_makes_the_reader_panic() {
    let lab = Lab::new();
    let text = private_chat().text();
    let lines: Vec<_> = text.lines().collect();
    let line = (0..lines.len(), prop::option::weighted(0.3, (any::<prop::sample::Index>(), r#"[\[\]{}",:\\0é]{0,2}"#)));
    let config = Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(line, 0..20), |picked| {
        let damaged = picked.into_iter().map(|(index, damage)| {
            let mut line = lines[index].to_owned();
            if let Some((at, text)) = damage {
                let at = at.index(line.len());
                line.replace_range(at..=at, &text);
            }
            line
        });
        lab.write(FILE, damaged.collect::<Vec<_>>().join("\n"));
        let Ok(conversation) = PastConversation::read(&lab.path(FILE)) else { return Ok(()) };
        let everything = KeptContext { earlier_turns: usize::MAX, tool_output: true };
        for number in 0..=conversation.turns.len() + 1 {
            let case = conversation.to_case(number, OURS, true, everything, &Scrubber::default());
            let history = case.ok().and_then(|case| case.history).unwrap_or_default();
            prop_assert!(history.lines().count().is_multiple_of(2), "{history}");
        }
        Ok(())
    });
    outcome.unwrap();
}

/// Has the CLI write a conversation of seven turns, each in a new process that resumes it, and then a fork of it.
fn record_conversation(lab: &Lab) {
    const SESSION: &str = "11111111-1111-4111-8111-111111111111";
    const PICTURE: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    lab.write("work/CLAUDE.md", "THE-INSTRUCTIONS").write("work/log.txt", "TOOL-OUTPUT");
    let fire = json!({"tool": "Skill", "input": {"skill": OURS}});
    let task = json!({"description": "d", "prompt": "Sub-task", "subagent_type": "general-purpose", "run_in_background": false});
    lab.model.play(json!({"rules": [
        {"when": ["What changed"], "steps": [
            {"thinking": "THE-THINKING", "tool": "Read", "input": {"file_path": lab.path("work/log.txt")}},
            {"text": "Two fixes."},
            {"text": "THE-REPLY"},
            {"text": "By hand."},
            fire,
            {"text": "Fired."},
            {"text": "A picture."},
            {"tool": "Agent", "input": task},
            {"text": "Done."},
        ]},
        {"when": ["Sub-task"], "steps": [fire, {"text": "Sub-task done."}]},
    ]}));
    let claude = |flags: &str| {
        lab.claude("-p --plugin-dir ../plugin --allowedTools Skill,Read,Agent").within("work").args(flags)
    };
    let resume = format!("--resume {SESSION}");
    claude(&format!("--session-id {SESSION} 'What changed?'")).run().exits(0);
    for prompt in ["ok, now write that up for users", "/docs:release-notes v2", "And for v3?"] {
        claude(&resume).arg(prompt).run().exits(0);
    }
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}});
    let content = json!([image, {"type": "text", "text": "Draft a changelog of this"}]);
    lab.write("image.json", format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}})));
    let mut with_image =
        claude(&resume).args("--input-format stream-json --output-format stream-json --verbose").into_command();
    assert!(with_image.stdin(std::fs::File::open(lab.path("image.json")).unwrap()).output().unwrap().status.success());
    claude(&resume).arg("Have an agent do it").run().exits(0);
    claude(&resume).args("--fork-session Thanks").run().exits(0);
    lab.model.take_requests();
}

#[test]
#[ignore = "drives the real CLI"]
fn what_the_oldest_and_the_pinned_cli_write_is_read_whole() {
    for lab in [Lab::with_oldest_claude(), Lab::with_claude()].map(docs_plugin) {
        record_conversation(&lab);

        let result = search(&lab, "plugin");

        let mut turns = found(&result);
        turns.sort();
        let expected = [
            "2 asked_for_later: ok, now write that up for users",
            "4 fired: And for v3?",
            "5 similar: Draft a changelog of this",
            "6 fired: Have an agent do it",
        ];
        assert_eq!(turns, expected);
        assert_eq!(result["skills"], json!([{"skill": OURS, "listed": 7, "fired": 2, "calledByHand": 1}]));
        assert_eq!(
            (&result["skippedLines"], &result["conversations"]),
            (&json!({"unknown": 0, "damaged": 0}), &json!(2))
        );
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_recorded_turn_is_probed_with_todays_description_here_and_by_the_reference() {
    let lab = docs_plugin(Lab::with_claude());
    record_conversation(&lab);
    let result = search(&lab, "plugin");
    let turn = result["turns"].as_array().unwrap().iter().find(|turn| turn["turn"] == 6).unwrap();
    let import = lab.skilldelta("init plugin --turn 6 --skill release-notes --earlier-turns 9 --tool-output --from");
    import.arg(turn["file"].as_str().unwrap()).run().exits(0);
    lab.replace(SKILL, "OLD-DESCRIPTION", "NEW-DESCRIPTION");
    lab.model.play(json!({"rules": [
        {"when": ["THE-BODY"], "steps": [{"text": "Done."}]},
        {"when": ["NEW-DESCRIPTION"], "steps": [{"tool": "Skill", "input": {"skill": OURS}}]},
    ]}));

    for command in [lab.skilldelta("triggers plugin"), lab.claude("plugin eval plugin")] {
        command.args("--trust-plugin --runs 1").run().exits(0);

        let sent = &lab.model.take_requests()[0].text;
        for once in ["NEW-DESCRIPTION", "Have an agent do it", "What changed?", "TOOL-OUTPUT", "Two fixes."] {
            assert_eq!(sent.matches(once).count(), 1, "{once} in {sent}");
        }
        for never in ["OLD-DESCRIPTION", "THE-BODY", "THE-INSTRUCTIONS", "THE-THINKING", "Sub-task"] {
            assert!(!sent.contains(never), "{never} in {sent}");
        }
    }
}
