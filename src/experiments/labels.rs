//! Makes labels, and finds out how today's rubrics and judge do on them.
//!
//! A label keeps its evidence, so the judge can be asked about it on any machine, long after its run is gone.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::engine::{Archive, Board, Client, Row};
use crate::grade::{self, JudgeInput};
use crate::model::case::Case;
use crate::model::digest::Digest;
use crate::model::grader::Grader;
use crate::model::label::{CheckedLabel, JudgeNow, JudgedText, Label};
use crate::model::run::{Purpose, RunId};
use crate::model::usage::Usage;
use crate::model::verdict::{Outcome, Verdict};
use crate::os::scrub::Scrubber;
use crate::suite::labels;

/// What an author says of one verdict.
#[derive(Clone)]
pub struct Opinion {
    pub case: Arc<Case>,
    pub grader: Grader,
    pub run: RunId,
    /// The judge as the settings name it.
    pub judge: String,
    pub judge_passed: bool,
    pub agrees: bool,
    pub note: String,
}

/// Adds a label to the case's file, with the evidence scrubbed. It blocks.
pub fn save(opinion: &Opinion, archive: &Archive) -> Result<()> {
    let Opinion { case, grader, run, judge, judge_passed, agrees, note } = opinion;
    let scrubber = Scrubber::of_this_user();
    let evidence = archive.evidence(*run).context("The run cannot be read")?;
    let shown = JudgeInput::of(&grader.check, &evidence).and_then(JudgeInput::into_run_text);
    let label = Label {
        grader: grader.name.clone(),
        should_pass: judge_passed == agrees,
        note: scrubber.text(note.trim()),
        judge_passed: *judge_passed,
        judged_by: grade::key(&grader.check, judge),
        run: *run,
        evidence: shown.map(|shown| JudgedText { text: scrubber.text(&shown.text), ..shown }),
    };
    labels::save(&case.dir, &label).context("The label was not saved")
}

/// The labels of the board's cases, each with what is known without asking the judge. It blocks.
pub fn read(board: &Board, judge: &str, archive: &Archive) -> Vec<CheckedLabel> {
    let judged = board.suite.cases().filter(|case| case.graders.iter().any(|grader| grader.check.is_judged()));
    let found: Vec<_> =
        judged.flat_map(|case| labels::read(&case.dir).labels.into_iter().map(move |label| (case, label))).collect();
    if found.is_empty() {
        return Vec::new();
    }
    let stored = archive.label_verdicts();
    let mut checked = Vec::new();
    for (case, label) in found {
        let is_unchanged =
            grader_of(case, &label).is_some_and(|grader| grade::key(&grader.check, judge) == label.judged_by);
        let now = match question(case, &label, judge) {
            _ if is_unchanged => JudgeNow::Says { passed: label.judge_passed, reason: String::new() },
            Some((key, _)) => stored
                .iter()
                .rfind(|(stored, _)| *stored == key)
                .map_or(JudgeNow::NotAsked, |(_, verdict)| verdict.into()),
            None => JudgeNow::CannotBeAsked,
        };
        checked.push(CheckedLabel { case: case.id.clone(), label, now });
    }
    follow(&mut checked, board);
    checked
}

/// A label whose run is on the board goes by the verdict that is shown there.
pub fn follow(labels: &mut [CheckedLabel], board: &Board) {
    for checked in labels {
        let Some(row) = row_of(checked, board) else { continue };
        if let Some((_, verdict)) = verdicts(row, &checked.label.grader).find(|(run, _)| *run == checked.label.run) {
            checked.now = verdict.into();
        }
    }
}

/// The labels that `ask_judge` would pay for: those without a verdict, where today's rubric and judge have been paid
/// to grade a run of their case.
pub fn count_to_ask(labels: &[CheckedLabel], board: &Board) -> usize {
    labels.iter().filter(|checked| case_to_ask(checked, board).is_some()).count()
}

/// Completes the labels, keeps the answers for next time, and returns what that cost.
pub async fn ask_judge(
    labels: &mut [CheckedLabel],
    board: &Board,
    judge: &str,
    client: &Client,
    archive: &Archive,
    cancel: &CancellationToken,
) -> Usage {
    let asking = labels.iter_mut().filter_map(|checked| {
        let (key, input) = question(case_to_ask(checked, board)?, &checked.label, judge)?;
        Some(async move {
            let verdict = grade::vote(input, &[], judge, client, cancel).await;
            checked.now = (&verdict).into();
            (key, verdict)
        })
    });
    let mut answers = join_all(asking.collect::<Vec<_>>()).await;
    let usage = answers.iter().map(|(_, verdict)| verdict.usage).sum();
    answers.retain(|(_, verdict)| verdict.outcome != Outcome::Ungraded);
    if !answers.is_empty() {
        let archive = archive.clone();
        // An answer that could not be kept is asked for again.
        let _: Result<io::Result<()>, _> =
            tokio::task::spawn_blocking(move || archive.keep_label_verdicts(answers)).await;
    }
    usage
}

fn case_to_ask<'a>(checked: &CheckedLabel, board: &'a Board) -> Option<&'a Case> {
    let row = row_of(checked, board)?;
    let is_due = checked.now == JudgeNow::NotAsked && verdicts(row, &checked.label.grader).next().is_some();
    if is_due { row.case().map(|case| &**case) } else { None }
}

/// What the judge would be asked about a label, and the name under which its answer is kept.
fn question(case: &Case, label: &Label, judge: &str) -> Option<(Digest, JudgeInput)> {
    let check = &grader_of(case, label)?.check;
    let evidence = label.evidence.as_ref()?;
    Some((Digest::of(&(grade::key(check, judge), evidence)), JudgeInput::of_kept_text(check, evidence)?))
}

fn grader_of<'a>(case: &'a Case, label: &Label) -> Option<&'a Grader> {
    case.graders.iter().find(|grader| grader.name == label.grader)
}

fn row_of<'a>(checked: &CheckedLabel, board: &'a Board) -> Option<&'a Row> {
    board.rows().find(|row| row.entry.id == checked.case)
}

/// What a judge has said under this grader, of the row's current and outdated runs.
fn verdicts<'a>(row: &'a Row, grader: &str) -> impl Iterator<Item = (RunId, &'a Verdict)> + use<'a> {
    let index = row.case().and_then(|case| case.graders.iter().position(|each| each.name == grader));
    let cells = row.cells.iter().filter(|cell| cell.purpose == Purpose::Score);
    cells.flat_map(|cell| cell.runs().chain(&cell.stale)).filter_map(move |run| {
        let verdict = run.grades.iter().find(|grade| Some(grade.grader) == index)?.verdict.as_deref()?;
        if verdict.votes.is_empty() { None } else { Some((run.record.id, verdict)) }
    })
}
