//! Grades one run, fresh or stored.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{FreshRun, TaskReport, Tasks};
use crate::grade::{self, Graded, JudgeInput};
use crate::model::digest::Digest;
use crate::model::grader::Grader;
use crate::model::run::Record;
use crate::model::verdict::{Outcome, Verdict, Vote};

pub struct Grading {
    pub record: Arc<Record>,
    pub checks: Vec<DueCheck>,
    pub judge: String,
    pub fresh: Option<FreshRun>,
    pub cancel: CancellationToken,
}

#[derive(Clone)]
pub struct DueCheck {
    /// The name of its verdict.
    pub key: Digest,
    pub grader: Grader,
    /// What a judge last said of the run under this grader's name.
    pub passed_before: Option<bool>,
    /// The votes so far, if the judge is being asked again.
    pub votes: Vec<Vote>,
}

pub(super) async fn grade(tasks: Tasks, grading: Grading) {
    let grading = Arc::new(grading);
    let free_grading = spawn_blocking({
        let tasks = tasks.clone();
        let grading = grading.clone();
        move || grade_without_judges(&tasks, &grading)
    });
    let outcome = match free_grading.await {
        Ok(Ok(for_judges)) => {
            join_all(for_judges.into_iter().map(|(due, input)| ask_judge(&tasks, &grading, due, input))).await;
            Ok(())
        }
        Ok(Err(unreadable)) => Err(unreadable),
        Err(_panic) => {
            for due in &grading.checks {
                report_panic(&tasks, &grading, due.key);
            }
            Ok(())
        }
    };
    let record = grading.record.clone();
    // A fresh run holds room in the budget for its judges until here.
    drop(grading);
    (tasks.report)(TaskReport::Graded(record, outcome));
}

/// Delivers the verdicts that need no model, and returns what judges are to be asked.
fn grade_without_judges(tasks: &Tasks, grading: &Grading) -> io::Result<Vec<(DueCheck, JudgeInput)>> {
    let Grading { record, checks, fresh, .. } = grading;
    let masked = match fresh {
        Some(fresh) => fresh.evidence.clone(),
        None => {
            let files: Vec<&str> = checks.iter().filter_map(|due| due.grader.check.file()).collect();
            Arc::new(tasks.archive.store.evidence(record.id, Some(&files))?)
        }
    };
    // A stored run gets only the checks that `Record::can_regrade` allows, and masking changed nothing for those.
    let unmasked = fresh.as_ref().map_or(&masked, |fresh| &fresh.unmasked);
    let mut for_judges = Vec::new();
    for due in checks {
        let check = &due.grader.check;
        let evidence = if check.is_judged() { &masked } else { unmasked };
        match grade::grade(check, evidence, &tasks.archive.matcher) {
            Graded::Verdict(verdict) => deliver(tasks, record, due.key, verdict),
            Graded::ForJudge(input) => for_judges.push((due.clone(), input)),
        }
    }
    Ok(for_judges)
}

async fn ask_judge(tasks: &Tasks, grading: &Grading, due: DueCheck, input: JudgeInput) {
    let voting = grade::vote(input, &due.votes, &grading.judge, &*tasks.model, &grading.cancel);
    let Ok(mut verdict) = AssertUnwindSafe(voting).catch_unwind().await else {
        return report_panic(tasks, grading, due.key);
    };
    verdict.flipped = verdict.outcome != Outcome::Ungraded && due.passed_before == Some(!verdict.passed());
    verdict.grader = Some(due.grader.name);
    let delivery = spawn_blocking({
        let tasks = tasks.clone();
        let record = grading.record.clone();
        move || deliver(&tasks, &record, due.key, verdict)
    });
    if delivery.await.is_err() {
        report_panic(tasks, grading, due.key);
    }
}

/// A check with no verdict at all would be graded, and paid for, again and again.
fn report_panic(tasks: &Tasks, grading: &Grading, check: Digest) {
    let verdict = Verdict::ungraded("a fault in skilldelta ended the grading");
    (tasks.report)(TaskReport::Verdict(grading.record.clone(), check, Arc::new(verdict)));
}

fn deliver(tasks: &Tasks, record: &Arc<Record>, check: Digest, verdict: Verdict) {
    let verdict = Arc::new(Verdict { reason: tasks.agent.secrets().masked_message(&verdict.reason), ..verdict });
    if verdict.outcome != Outcome::Ungraded {
        // A verdict that could not be stored is made again when it is next needed.
        let _ = tasks.archive.store.put_verdict(record.id, check, verdict.clone());
    }
    (tasks.report)(TaskReport::Verdict(record.clone(), check, verdict));
}
