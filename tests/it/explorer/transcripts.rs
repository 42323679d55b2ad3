//! Reading a run.

use std::time::Duration;

use crossterm::event::MouseEventKind;
use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::model::run::Loss;
use skilldelta::tui::Effect;

use super::actor::{Script, Step, calls, message, returns, says, system, turn};
use super::desk::{Desk, SKILL, WIDE, length_guard};

fn hook(id: &str, name: &str, exit_code: u8, stderr: &str) -> [Step; 2] {
    let outcome = if exit_code == 0 { "success" } else { "error" };
    let response =
        json!({"hook_id": id, "hook_name": name, "exit_code": exit_code, "outcome": outcome, "stderr": stderr});
    [system("hook_started", json!({"hook_id": id, "hook_name": name})), system("hook_response", response)]
}

fn eventful(_: &Job) -> Script {
    let of_agent = |role, block| message(role, block, Some("agent"));
    let edit = json!({"file_path": "/run/cwd/draft.md", "old_string": "Winter came.\nIt was cold.", "new_string": "Winter came.\nIt was very cold."});
    let parts = [
        vec![system("api_retry", json!({"attempt": 1, "max_retries": 10, "retry_delay_ms": 500, "error_status": 529}))],
        turn([
            message("assistant", json!({"type": "thinking", "thinking": "A skill fits.\nUse it."}), None),
            calls("skill", "Skill", json!({"skill": "length-guard:word-count"})),
        ]),
        vec![returns("skill", "Launching skill", false)],
        turn([
            calls(
                "agent",
                "Agent",
                json!({"subagent_type": "editor", "description": "Check the tone", "prompt": "Read it."}),
            ),
            calls("edit", "Edit", edit),
        ]),
        [hook("1", "PreToolUse:Edit", 0, ""), hook("2", "PreToolUse:Edit", 0, "")].into_iter().flatten().collect(),
        vec![
            returns("edit", "Updated", false),
            of_agent(
                "assistant",
                json!({"type": "tool_use", "id": "read", "name": "Read", "input": {"file_path": "/run/cwd/draft.md"}}),
            ),
            of_agent("user", json!({"type": "tool_result", "tool_use_id": "read", "content": "Winter came."})),
            of_agent("assistant", json!({"type": "text", "text": "The tone is fine."})),
            returns("agent", "The tone is fine.", false),
        ],
        turn([
            calls("bash", "Bash", json!({"command": "wc -w draft.md"})),
            calls("pay", "mcp__shop__refund", json!({"amount": 9})),
        ]),
        vec![
            system("permission_denied", json!({"tool_use_id": "bash", "tool_name": "Bash"})),
            returns("bash", "Bash is not allowed", true),
        ],
        hook("3", "PreToolUse:mcp__shop__refund", 2, "Too much.").into(),
        vec![returns("pay", "Too much.", true)],
        turn([says("# Verdict\n\n- **6** words\n- `3800` wanted\n\n| Have | Need |\n| --- | --- |\n| 6 | 3800 |")]),
    ];
    Box::new(parts.into_iter().flatten())
}

fn reading(script: fn(&Job) -> Script) -> Desk {
    let lab = length_guard();
    let log = json!({"matcher": "Edit", "hooks": [{"type": "command", "command": "true"}]});
    lab.write("plugin/hooks/hooks.json", json!({"hooks": {"PreToolUse": [log, log]}}).to_string());
    let mut desk = Desk::with(lab, script, |settings| settings.runs = Some(1));
    desk.run(".").press("\nzg");
    desk
}

#[test]
fn a_run_reads_as_a_conversation_and_as_an_audit() {
    let mut desk = reading(eventful);
    desk.snapshot("conversation", (80, 44)).press("o").snapshot("conversation-unfolded", (80, 64));
    desk.press("u").snapshot("audit", (80, 34));
    desk.press("Jg").shows(r#"1 {"type":"system","subtype":"init""#);
}

#[test]
fn keys_jump_to_the_skill_and_from_error_to_error() {
    let mut desk = reading(eventful);
    desk.press("*").shows("▸★ Skill word-count").press("\n").shows("Launching skill");
    desk.press("!").shows("▏↻ HTTP 529").press("!").shows("▏  Bash is not allowed");
}

#[test]
fn a_search_opens_the_fold_that_holds_the_match() {
    let mut desk = reading(eventful);
    desk.lacks("very cold").press("/VERY c\n").shows("▏  + It was very cold.");
    desk.press("/nowhere").shows("No match.");
}

fn endless(_: &Job) -> Script {
    let text = (1..=100_000).map(|number| format!("line {number}.")).collect::<Vec<_>>().join("\n");
    Box::new(turn([says(&text)]).into_iter())
}

#[test]
fn a_long_transcript_can_be_scrolled_searched_and_copied() {
    let mut desk = reading(endless);
    desk.shows("line 1.").press("G").shows("line 100000.");
    desk.press("/line 7000\n").shows("▏line 7000.").press("n").shows("▏line 70000.").press("N").shows("▏line 7000.");
    desk.point(MouseEventKind::ScrollDown, "line 7000.").shows("▏line 7003.");
    desk.press("y").shows("Sent the first");
    assert!(
        matches!(&desk.effects[..], [Effect::Copy(text)] if text.starts_with("Is my post long enough?\n\nline 1."))
    );
}

fn streams(_: &Job) -> Script {
    let lines =
        (1..=60).flat_map(|number| [Step::Token(format!("line {number}.\n")), Step::Wait(Duration::from_millis(1))]);
    Box::new(turn(lines.chain([Step::Hold])).into_iter())
}

#[test]
fn a_live_run_is_followed_until_the_reader_scrolls() {
    let mut desk = Desk::with(length_guard(), streams, |settings| settings.jobs = Some(1));
    desk.press(".\nz").wait_for("line 30.").lacks("line 1.").press("g").settle();
    desk.press("m\x1b").shows("line 1.").lacks("line 60.").press("G").wait_for("line 60.▌");
}

#[test]
fn a_pinned_run_stays_beside_its_rerun() {
    let mut desk = Desk::open(length_guard());
    desk.size = WIDE;
    desk.run("r").press("c\t\t\tp\x1b").shows("pinned casual-ask · with, run 1");
    desk.lab.replace(SKILL, "a draft.", "a draft, and says if it is enough.");
    desk.run("r").shows("★ Skill word-count").shows("I have put some notes").shows("stale");
}

#[test]
fn a_lost_run_is_an_error_and_never_a_fail() {
    let mut desk =
        Desk::with(length_guard(), |_| Box::new([Step::Lose(Loss::Api("overloaded".into()))].into_iter()), |_| {});
    desk.run(".").shows("casual-ask     !!!     –        –      –").shows("does not count: overloaded").lacks("0.00");
}
