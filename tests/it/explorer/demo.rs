//! The demo, on a machine with no `claude` and no other program.

use std::fs;

use super::desk::{NARROW, WIDE};
use crate::support::{Lab, Terminal, key};

fn open(lab: &Lab, example: &str, (columns, rows): (u16, u16)) -> Terminal {
    let mut terminal = lab.skilldelta("demo").args(example).env("PATH", lab.path("bin")).terminal(columns, rows);
    terminal.wait_for("replay, no model").wait_for("No model runs.");
    terminal
}

#[test]
fn it_walks_from_the_miss_to_its_fix_in_history_and_leaves_nothing() {
    let lab = Lab::new();
    let mut terminal = open(&lab, "", NARROW);
    terminal.press("r").wait_for("casual-ask misses its skill");
    terminal.press("2").wait_for_row(&["Is my post long enough", "✗✗✗", "no skill"]);
    terminal.press("d").wait_for("Add this, then Enter: Use when asked if a post is long enough.");
    terminal.press(" Use when asked if a post is long enough.").press(key::ENTER);
    terminal.wait_for_row(&["Is my post long enough", "✓✓✓", "word-count 3/3"]).wait_for("3 shows the edit");
    terminal.press("3").wait_for("{+Use when asked").wait_for("✓ fixed casual-ask").wait_for("replay, no model");

    assert_eq!(terminal.press("q").wait_for_exit(), 0);
    assert_eq!(["home", "tmp"].map(|folder| fs::read_dir(lab.path(folder)).unwrap().count()), [0, 0]);
    assert!(lab.model.requests().is_empty());
}

#[test]
fn a_typed_prompt_fires_by_the_rule_and_gets_no_made_up_reply() {
    let lab = Lab::new();
    let mut terminal = open(&lab, "", WIDE);
    terminal.press("2nCount the words of my draft\r").wait_for_row(&["Count the words", "✓✓✓", "word-count 3/3"]);
    terminal.wait_for("Replay: shares draft, words");
    terminal.press("nBake a cake\r").wait_for_row(&["Bake a cake", "✗✗✗", "no skill"]).wait_for("no recorded reply");
}

#[test]
fn support_desk_replays_its_mocks_hook_and_judge_and_its_theft_can_be_ended() {
    let lab = Lab::new();
    let mut terminal = open(&lab, "support-desk", WIDE);
    terminal.press(",1\rr").wait_for("send-it-back misses its skill");
    for row in [
        ["in-stock", "1.00     0.50"],
        ["large-refund", "1.00     0.50"],
        ["send-it-back", "0.00     0.00"],
        ["shop-is-down", "1.00     1.00"],
        ["small-refund", "1.00     0.00"],
        ["where-is-it", "1.00     0.50"],
    ] {
        terminal.wait_for_row(&row);
    }
    terminal
        .press("j")
        .wait_for("⊘ blocked")
        .press("jj")
        .wait_for("order-tracking took the prompt from returns-policy");
    terminal.press("d Also if they changed their mind and send it back.\r").wait_for("The skill fires now");
    terminal.wait_for_row(&["send-it-back", "1.00     0.00"]).press("v").wait_for("✓ Scripted:");
}
