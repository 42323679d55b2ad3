//! The dialog that explains a skill or a miss.

use serde_json::json;
use skilldelta::agent::Job;

use super::actor::{Script, author, calls, returns, turn};
use super::desk::{Desk, NARROW, SKILL, length_guard};
use crate::support::Lab;

fn obeys_a_name(job: &Job) -> Script {
    if !job.case.task.prompt.contains("word-count skill") {
        return author(job);
    }
    let call = turn([calls("s", "Skill", json!({"skill": "length-guard:word-count"}))]);
    Box::new(call.into_iter().chain([returns("s", "Launching skill", false)]))
}

#[test]
fn a_miss_is_put_down_to_the_wording_and_leads_to_a_draft() {
    let mut desk = Desk::with(length_guard(), obeys_a_name, |_| {});
    desk.run("r").shows("W find out why").press("W").wait_for("go ahead").shows("▸ why this prompt misses").press("y");
    desk.wait_for("the wording likely is").settle().snapshot("explain-miss", NARROW);
    desk.press("W").wait_for("own account").press("t").wait_for("No prompt is held out");
}

#[test]
fn each_clause_is_marked_and_the_shorter_text_is_written_on_request() {
    let lab = length_guard();
    let description = "Says if it is long enough. Is rather nice. Can suggest a title.";
    lab.skill("word-count", description, "Count them.");
    let mut desk = Desk::open(lab);
    desk.press("W").wait_for("go ahead").snapshot("explain-offer", NARROW).press("y");
    desk.wait_for("writes the shorter text").settle().snapshot("explain-clauses", NARROW);
    assert!(desk.lab.read(SKILL).contains(description));
    desk.press("\n").settle();
    assert!(desk.lab.read(SKILL).contains("description: Says if it is long enough.\n"));
}

#[test]
fn a_stolen_prompt_is_priced_by_its_own_runs_and_names_the_thief() {
    let lab = Lab::new();
    lab.plugin("crowd").skill("all-rounder", "Helps with invoices.", "Help.").skill("zip", "Packs invoices.", "Zip.");
    lab.case("a", "Archive the invoices", &[("fired", "type: tool_used\ntool: Skill\ninput_match: zip")]);
    let mut desk = Desk::open(lab);

    desk.run("2r").shows("W finds out why it misses").press("W").wait_for("go ahead").lacks("at a guess");

    desk.press("y").wait_for("Likeliest cause: competition").shows("The prompt goes to crowd:all-rounder.");
    desk.settle().press("d").shows("Description of zip");
}
