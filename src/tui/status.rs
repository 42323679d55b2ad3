//! The lines above the footer: what just happened, what comes next, and how far the batch is.

use super::action::Action;
use super::keymap::offer;
use super::screens::history::tally;
use super::state::State;
use super::tour::Tour;
use super::widgets::text::{Line, blank, dim, fit, join, line, plain, span, spread, wrap};
use super::widgets::{figures, theme};
use crate::engine::{Halt, Progress, Save, Watching};
use crate::model::run::Purpose;
use crate::suite::IMPORTED_TAG;

/// A longer message can be read in full among the messages.
const MAX_ROWS: usize = 3;

pub fn lines(state: &State, tour: Option<&Tour>, width: u16) -> Vec<Line> {
    let width = usize::from(width.saturating_sub(2));
    let progress = state.board.status.progress.map(|progress| progress_of(progress, state)).unwrap_or_default();
    let room = width.saturating_sub(progress.width() + 1).max(1);
    let mut rows = match trouble(state) {
        Some(text) => wrap(text, room),
        None => vec![state.work.as_ref().and_then(|work| work.status(state)).unwrap_or_else(|| outlook(state, room))],
    };
    if rows.len() > MAX_ROWS {
        rows.truncate(MAX_ROWS);
        rows[MAX_ROWS - 1] = spread(rows[MAX_ROWS - 1].clone(), offer(Action::Messages, "reads on"), width);
    }
    rows[0] = spread(rows[0].clone(), progress, width);
    let hint = tour.into_iter().flat_map(|tour| wrap(tour.hint(state), width));
    hint.chain(rows).map(|row| join([blank(1).into(), fit(row, width)])).collect()
}

pub fn explain_halt(halt: &Halt) -> String {
    match halt {
        Halt::Budget => format!("Paused: {halt}. Press , to raise it, then r."),
        Halt::UsageLimit(_) => format!("Paused: {halt}. Press r to go on."),
        _ => halt.to_string(),
    }
}

/// The latest message, or else what keeps runs from starting.
fn trouble(state: &State) -> Option<Line> {
    let board = &state.board;
    Some(match (&state.news, &board.identity, &board.halt, &board.status.watching) {
        (Some(news), ..) => span(&news.text, news.style).into(),
        (_, Some(Err(why)), ..) => span(format!("✗ {why}"), theme::BAD).into(),
        (_, _, Some(halt), _) if !matches!(halt, Halt::Stopped | Halt::Untrusted(_)) => {
            span(explain_halt(halt), theme::WARN).into()
        }
        (.., Watching::Paused(why)) => {
            join([span(format!("Reruns are paused: {why}. "), theme::WARN).into(), offer(Action::Run, "runs anyway.")])
        }
        _ => return None,
    })
}

/// What the last save changed and what follows, or what a run would take.
fn outlook(state: &State, width: usize) -> Line {
    let (board, forecast) = (&state.board, state.board.status.forecast);
    let has_work = forecast.has_work();
    let run = offer(Action::Run, if state.picks.purpose == Purpose::Probe { "probes" } else { "runs" });
    match &board.last_save {
        Some(save) if board.status.progress.is_some() && save.rerunning => account(save, width),
        _ if board.status.progress.is_some() => Line::default(),
        Some(save) if has_work => {
            let change = account(&Save { forecast, ..save.clone() }, width.saturating_sub(run.width() + 2));
            join([change, blank(2).into(), run])
        }
        Some(save) => {
            let revision = board.revision(board.status.revision).filter(|revision| revision.changes == save.changes);
            let flips = revision.and_then(|revision| Some(revision.against(board.revision(revision.parent?)?)));
            join([
                line([dim("last save: "), plain(save.changes.join(", "))]),
                flips.as_ref().map(tally).unwrap_or_default(),
            ])
        }
        None => match board.suite.importable.first().filter(|_| !has_imported(state)) {
            Some(file) => join([
                plain(format!("Found skill-creator's {}. ", state.short_path(file))).into(),
                offer(Action::Import, "imports it."),
            ]),
            None if has_work => join([run, plain(" what is missing").into(), dim(format!(": {forecast}")).into()]),
            None if forecast.kept + forecast.kept_baseline > 0 => {
                join([dim("The picked results are up to date. ").into(), offer(Action::RunAfresh, "runs them afresh.")])
            }
            None => Line::default(),
        },
    }
}

/// Short of room, a long list of changes gives way to their cost.
fn account(save: &Save, width: usize) -> Line {
    let (whole, cost) = (save.to_string(), plain(format!(" changed: {}", save.forecast)));
    let changes = plain(whole.strip_suffix(&*cost.content).unwrap_or_default());
    fit(fit(changes, width.saturating_sub(cost.width()).max(width / 3)) + cost, width)
}

fn has_imported(state: &State) -> bool {
    state.board.suite.cases().any(|case| case.tags.iter().any(|tag| tag == IMPORTED_TAG))
}

pub fn progress_of(progress: Progress, state: &State) -> Line {
    let Progress { ended, running, queued, due, concurrency, .. } = progress;
    let total = ended + running + queued;
    let left = due.map(|due| due.duration_since(state.now).as_secs()).filter(|&seconds| seconds > 0);
    let slowed = (queued > 0 && concurrency < state.settings.concurrency())
        .then(|| span(format!(" · {concurrency} at once"), theme::WARN));
    let left = left.map(|seconds| {
        dim(if seconds < 100 { format!(" · {seconds} s left") } else { format!(" · {} min left", seconds / 60) })
    });
    let count = line([plain(format!(" {ended}/{total}"))].into_iter().chain(slowed).chain(left));
    join([line([figures::spinner(state.now), blank(1)]), figures::meter(ended, total, 8), count])
}
