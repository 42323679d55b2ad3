//! A judged verdict's rubric, votes and label, fitted into the room beside or above what the judge read.

use crate::model::label::Label;
use crate::model::verdict::Verdict;
use crate::tui::shown_slot::tick;
use crate::tui::widgets::text::{Line, bold, dim, fit, line, plain, span, wrap};
use crate::tui::widgets::theme;

/// Each paragraph gets a row first. The rows that are left go round among those that need more.
pub fn lines(rubric: &str, verdict: &Verdict, label: Option<&Label>, width: usize, height: usize) -> Vec<Line> {
    let mut rubric_rows = Vec::new();
    for (index, text) in rubric.trim().lines().filter(|text| !text.trim().is_empty()).enumerate() {
        let lead = bold(if index == 0 { "Rubric " } else { "" });
        rubric_rows.extend(wrap(line([lead, plain(text)]), width));
    }
    let mut paragraphs = vec![rubric_rows];
    paragraphs.extend(votes(verdict).into_iter().chain(label.map(labelled)).map(|text| wrap(text, width)));

    let mut shares = vec![0; paragraphs.len()];
    let mut left = height;
    for round in 0..height {
        for (share, rows) in shares.iter_mut().zip(&paragraphs) {
            if left > 0 && rows.len() > round {
                *share += 1;
                left -= 1;
            }
        }
    }
    paragraphs.into_iter().zip(shares).flat_map(|(rows, share)| cut(rows, share, width)).collect()
}

fn cut(mut rows: Vec<Line>, height: usize, width: usize) -> Vec<Line> {
    if rows.len() > height {
        rows.truncate(height);
        if let Some(last) = rows.pop() {
            rows.push(fit(last + dim(" …"), width));
        }
    }
    rows
}

/// The tally, and then each reason, the latest first and each once.
fn votes(verdict: &Verdict) -> Vec<Line> {
    let mut tally = Line::from(bold("Votes "));
    tally.extend(verdict.votes.iter().map(|vote| tick(Some(vote.passed))));
    if verdict.flipped {
        tally.push_span(span(format!(" flipped from {}", word(!verdict.passed())), theme::WARN));
    }
    tally.extend(verdict.judge.iter().map(|judge| dim(format!(" {judge}"))));
    let mut lines = vec![tally];
    for vote in verdict.votes.iter().rev() {
        let reason = line([tick(Some(vote.passed)), plain(" "), plain(&vote.reason)]);
        if !lines.contains(&reason) {
            lines.push(reason);
        }
    }
    lines
}

fn labelled(label: &Label) -> Line {
    let note = if label.note.is_empty() { String::new() } else { format!(": {}", label.note) };
    line([bold("Your label "), tick(Some(label.should_pass)), plain(format!(" {}{note}", word(label.should_pass)))])
}

fn word(passed: bool) -> &'static str {
    if passed { "pass" } else { "fail" }
}
