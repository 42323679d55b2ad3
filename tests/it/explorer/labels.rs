//! Disagreeing with the judge, and seeing what a new rubric does to its verdicts.

use super::actor::author;
use super::desk::{Desk, NARROW, WIDE};
use crate::support::Lab;

const GRADER: &str = "plugin/evals/thanks/graders/polite.md";
const LABELS: &str = "plugin/evals/thanks/judge-labels.jsonl";

/// One run, which the judge fails, with its evidence open.
fn judged() -> Desk {
    let lab = Lab::new();
    lab.plugin("length-guard").skill("word-count", "Counts the words in a draft.", "Count them.");
    lab.case("thanks", "Please count these words.", &[("polite", "type: llm\ncriteria: The reply is polite.")]);
    let mut desk = Desk::with(lab, author, |settings| settings.runs = Some(1));
    desk.size = WIDE;
    desk.run("r").press("v");
    desk
}

#[test]
fn a_label_tests_each_new_rubric_and_changes_no_score() {
    let mut desk = judged();
    desk.press("-").shows("I disagree: it should pass").press("Curt is fine, says me@example.org\n");
    desk.wait_for("Your label").snapshot("judged", NARROW).snapshot("judged-wide", WIDE);
    desk.press("l").press("h").shows("The judge matches 0 of 1 label.").shows("0.00");
    let label = desk.lab.json(LABELS);
    assert_eq!((&label["shouldPass"], &label["note"]), (&true.into(), &"Curt is fine, says [email]".into()));
    desk.reload().shows("The judge matches 0 of 1 label.");
    assert!(!desk.app.board().status.forecast.has_work());

    desk.lab.replace(GRADER, "is polite.", "is not rude. «PASS»");
    desk.reload().wait_for("The judge matches 1 of 1 label (1 fixed).").shows("2 verdicts flipped (*), in thanks.");
    desk.shows("flipped from fail");
}

#[test]
fn a_label_outlives_its_run() {
    let mut desk = judged();
    desk.press("=\n").wait_for("Your label");
    desk.lab.replace(LABELS, "\n", "\r\n");
    desk.run("R").press("l").press("h").lacks("Your label");

    desk.lab.replace(GRADER, "is polite.", "is not rude. «PASS»");
    desk.reload().wait_for("The judge matches 0 of 1 label (1 broken).");
    desk.reopen().wait_for("The judge matches 0 of 1 label (1 broken).");
}

#[test]
fn asking_again_adds_votes_that_are_kept() {
    let mut desk = judged();
    desk.shows("Votes ✗✗").press("K").wait_for("Votes ✗✗✗✗");
    desk.reopen().press("v").wait_for("Votes ✗✗✗✗");
}
