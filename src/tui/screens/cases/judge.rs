//! The author's labels, how the judge does on them, and which verdicts have flipped.

use std::sync::Arc;

use tokio::task::spawn_blocking;

use crate::engine::Board;
use crate::experiments::labels;
use crate::model::label::{Agreement, CheckedLabel, Label};
use crate::model::run::{Purpose, RunId};
use crate::model::suite::Suite;
use crate::model::text::{counted, some_of};
use crate::tui::job::JobHandle;
use crate::tui::state::State;

#[derive(Default)]
pub struct JudgeReview {
    labels: Vec<CheckedLabel>,
    read_for: Option<LabelSources>,
    job: Option<JobHandle<Vec<CheckedLabel>>>,
    /// The edition of the board that `labels` and `summary` follow.
    edition: Option<u64>,
    summary: String,
}

/// The labels are read again when any of this changes.
struct LabelSources {
    suite: Arc<Suite>,
    judge: String,
    batches_finished: u64,
    labels_saved: u64,
}

impl JudgeReview {
    pub fn refresh(&mut self, state: &mut State) {
        self.read_if_outdated(state);
        while let Some(labels) = self.job.as_mut().and_then(JobHandle::receive) {
            self.labels = labels;
            self.edition = None;
        }
        if self.edition != Some(state.edition) {
            self.edition = Some(state.edition);
            labels::follow(&mut self.labels, &state.board);
            self.summary = summary(&self.labels, &state.board);
        }
    }

    fn read_if_outdated(&mut self, state: &mut State) {
        let judge = state.settings.judge().to_owned();
        // Only a batch that the author started may lead to paid questions.
        let may_ask = state.batches_finished > self.read_for.as_ref().map_or(0, |read| read.batches_finished);
        let is_current = self.read_for.as_ref().is_some_and(|read| {
            let is_same_suite = Arc::ptr_eq(&read.suite, &state.board.suite) || read.suite == state.board.suite;
            is_same_suite && read.judge == judge && read.labels_saved == state.labels_saved
        });
        if is_current && !may_ask {
            return;
        }
        self.read_for = Some(LabelSources {
            suite: state.board.suite.clone(),
            judge: judge.clone(),
            batches_finished: state.batches_finished,
            labels_saved: state.labels_saved,
        });
        let board = state.board.clone();
        self.job = Some(state.spawn(async move |context, sender| {
            let read = spawn_blocking({
                let (board, judge, archive) = (board.clone(), judge.clone(), context.archive.clone());
                move || labels::read(&board, &judge, &archive)
            });
            let mut labels = read.await.unwrap_or_default();
            sender.send(labels.clone());
            if may_ask && labels::count_to_ask(&labels, &board) > 0 {
                labels::ask_judge(&mut labels, &board, &judge, &context.client, &context.archive, sender.cancel())
                    .await;
                sender.send(labels);
            }
        }));
    }

    pub fn label(&self, run: RunId, grader: &str) -> Option<&Label> {
        self.labels.iter().map(|checked| &checked.label).find(|label| label.run == run && label.grader == grader)
    }

    /// Sentences on the flipped verdicts and the labels, each ending in a space. Empty if there are neither.
    pub fn summary(&self) -> &str {
        &self.summary
    }
}

fn summary(labels: &[CheckedLabel], board: &Board) -> String {
    let mut flipped = 0;
    let mut cases = Vec::new();
    for row in board.rows() {
        let runs = row.cells.iter().filter(|cell| cell.purpose == Purpose::Score).flat_map(|cell| cell.runs());
        let verdicts = runs.flat_map(|run| &run.grades).filter_map(|grade| grade.verdict.as_deref());
        let count = verdicts.filter(|verdict| verdict.flipped).count();
        if count > 0 {
            flipped += count;
            cases.push(row.entry.name.clone());
        }
    }
    let mut text = String::new();
    if flipped > 0 {
        text += &format!("{} flipped (*), in {}. ", counted(flipped, "verdict"), some_of(&cases));
    }
    let agreement = Agreement::of(labels);
    if !agreement.is_empty() {
        text += &format!("{agreement}. ");
    }
    text
}
