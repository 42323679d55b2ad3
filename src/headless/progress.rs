//! A batch's progress: a bar on a terminal, and a line for each run in a log.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::console::Stream;
use crate::engine::{Board, Row, Run};
use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId};
use crate::model::run::{Ending, Purpose, RunId};
use crate::model::text::one_line;
use crate::model::usage::{dollars, tokens};
use crate::model::verdict::Outcome;
use crate::view::{Mark, Styled, Tone};

const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct ProgressMeter {
    bar: Option<ProgressBar>,
    told: HashSet<(CaseId, Arm, RunId)>,
}

impl ProgressMeter {
    /// Prints without tearing the bar.
    pub fn above(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn show_status(&mut self, board: &Board) {
        let (Some(progress), None) = (board.status.progress, &board.question) else { return self.clear() };
        if self.bar.is_none() && io::stderr().is_terminal() {
            let style = ProgressStyle::with_template("{spinner:.cyan} {bar:20.cyan/dim} {pos}/{len} {wide_msg}");
            let bar = ProgressBar::no_length().with_style(style.expect("a valid template").progress_chars("━╸─"));
            if !bar.is_hidden() {
                bar.enable_steady_tick(TICK);
                self.bar = Some(bar);
            }
        }
        let Some(bar) = &self.bar else { return };
        let mut message = dollars(board.status.spent.usd);
        if let Some(budget) = board.status.budget_usd {
            message += &format!(" of {}", dollars(budget));
        }
        if board.is_behind_gateway() {
            message += &format!(", {}", tokens(board.status.spent.tokens));
        }
        if let Some(due) = progress.due {
            message += &format!(" · about {} left", time_until(due));
        }
        message += &format!(" · {} running", progress.running);
        if let Some(cause) = progress.bottleneck {
            message += &format!(", limited by {cause}");
        }
        bar.set_length((progress.ended + progress.running + progress.queued) as u64);
        bar.set_position(progress.ended as u64);
        bar.set_message(format!("· {message}"));
    }

    /// Tells of the row's new runs. Under a bar, only of those that need attention.
    pub fn show_runs(&mut self, row: &Row, purpose: Purpose) {
        let Some(case) = row.case() else { return };
        for cell in row.cells.iter().filter(|cell| cell.purpose == purpose) {
            for run in cell.runs().filter(|run| !run.reused && !run.grading) {
                let is_news = self.told.insert((case.id.clone(), cell.arm.clone(), run.record.id));
                let mark = Mark::of(run.succeeded(purpose));
                let is_notable = mark == Mark::Error || (mark == Mark::Fail && cell.arm == Arm::WITH);
                if is_news && (is_notable || self.bar.is_none()) {
                    self.above(|| Stream::Err.line(run_line(case, &cell.arm, run, purpose)));
                }
            }
        }
    }

    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

fn run_line(case: &Case, arm: &Arm, run: &Run, purpose: Purpose) -> Styled {
    let score = match (purpose, run.score()) {
        (Purpose::Score, Some(score)) => format!(" {score:.2}"),
        _ => String::new(),
    };
    let failed = run.grades.iter().filter(|grade| grade.outcome() == Some(Outcome::Fail));
    let failed: Vec<_> = failed.map(|grade| case.graders[grade.grader].name.as_str()).collect();
    let remark = match (&run.record.ending, run.error(case)) {
        (Ending::Aborted(abort), _) => format!(": a mock aborted it: {}", abort.reason),
        (_, Some(error)) => format!(": {error}"),
        _ if purpose == Purpose::Probe && run.chose_rival => ": another skill fired".to_owned(),
        _ if purpose == Purpose::Probe && run.call_failed => ": the Skill call failed".to_owned(),
        _ if !failed.is_empty() => format!(": fails {}", failed.join(", ")),
        _ => String::new(),
    };
    let what = format!("{} ({arm}){score}{remark}", one_line(&case.name, 80));
    let cost = format!("  {:.1} s, {}", run.record.seconds, dollars(run.usage().usd));
    Mark::of(run.succeeded(purpose))
        .styled()
        .and(Tone::Plain, ' ')
        .and(Tone::Plain, one_line(&what, 500))
        .and(Tone::Dim, cost)
}

fn time_until(due: Timestamp) -> String {
    match due.duration_since(Timestamp::now()).as_secs().max(1) {
        seconds @ ..100 => format!("{seconds} s"),
        seconds => format!("{} min", (seconds + 30) / 60),
    }
}
