//! The Conversations screen.

use std::sync::Arc;

use serde_json::json;
use skilldelta::conversations::{ReviewedTurns, UserConversations};
use skilldelta::os::scrub::Scrubber;

use super::desk::{Desk, length_guard};
use crate::support::PastChat;

const SKILL: &str = "length-guard:word-count";

fn on_conversations(desk: &mut Desk) -> &mut Desk {
    let user = UserConversations {
        projects: desk.lab.path("projects"),
        reviewed: ReviewedTurns::in_folder(desk.lab.path("reviewed")),
        scrubber: Scrubber::default(),
    };
    desk.app.allow_conversations(Arc::new(user));
    desk.press("5")
}

fn desk_with_a_miss() -> Desk {
    let chat = PastChat::new("/work")
        .user("Count this for ann@corp.example")
        .listing(&[SKILL])
        .fires(SKILL)
        .tool("Read", json!({"file_path": "draft.md"}), "TOOL-OUTPUT")
        .says("It has 80 words.")
        .user("And is the other one long enough?")
        .says("It looks fine.")
        .command(SKILL);
    let lab = length_guard();
    lab.write("projects/-work/one.jsonl", chat.text());
    Desk::open(lab)
}

#[test]
fn nothing_is_read_until_asked_and_a_turn_opens_with_its_context() {
    let mut desk = desk_with_a_miss();
    on_conversations(&mut desk).shows("reads the conversations that listed these skills").lacks("long enough");

    desk.press("\n").snapshot("conversations_narrow", (80, 24));

    desk.press("/fired\n").shows("Turns 1").shows("Count this for [email]").lacks("corp.example");
}

#[test]
fn a_turn_becomes_the_case_that_was_shown_and_reviewed_turns_do_not_come_back() {
    let mut desk = desk_with_a_miss();
    desk.size = (120, 60);
    on_conversations(&mut desk).press("\ny").shows("word-count should have fired").shows("Keeps 1 of 1 earlier turn");
    desk.lacks("TOOL-OUTPUT").press("o").shows("TOOL-OUTPUT").press("h").shows("Keeps 0 of 1").lacks("history.jsonl");
    assert!(desk.lab.files("plugin/evals/and-is-the-other-one-long-enough").is_empty());

    desk.press("lo\n").shows("Made evals/and-is-the-other-one-long-enough.").shows("Turns 1");

    let history = desk.lab.read("plugin/evals/and-is-the-other-one-long-enough/history.jsonl");
    assert!(history.contains("It has 80 words.") && !history.contains("TOOL-OUTPUT"), "{history}");
    desk.press("X").shows("Turns 0").press("u").shows("Turns 1").reopen();
    on_conversations(&mut desk).press("\n").shows("Turns 1").press("X").reopen();
    on_conversations(&mut desk).press("\n").shows("Turns 0").press("A").shows("1 conversation in all projects");
}

#[test]
fn a_case_that_is_run_from_here_says_where_its_result_is() {
    let mut desk = desk_with_a_miss();
    on_conversations(&mut desk).press("\ny\n").settle().run("r").shows("to fix. 1 shows the results");
}
