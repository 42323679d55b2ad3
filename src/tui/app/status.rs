//! The lines above the footer: what just happened, what comes next, and how far the batch is.

use crate::engine::{Halt, Save, Watching};
use crate::model::run::Purpose;
use crate::suite::IMPORTED_TAG;
use crate::tui::action::Action;
use crate::tui::captions;
use crate::tui::keymap::offer;
use crate::tui::state::{Background, State};
use crate::tui::widgets::text::{Line, blank, dim, fit, join, line, plain, span, spread, wrap};
use crate::tui::widgets::{figures, theme};

/// A longer message can be read in full among the messages.
const MAX_ROWS: usize = 3;

/// `hidden` is the work of a dialog that was closed while it ran.
pub fn lines(state: &State, hidden: Option<Background>, width: u16) -> Vec<Line> {
    let width = usize::from(width.saturating_sub(2));
    let progress = state.board.status.progress.map(|progress| captions::progress(progress, state)).unwrap_or_default();
    let room = width.saturating_sub(progress.width() + 1).max(1);
    let mut rows = match trouble(state) {
        Some(text) => wrap(text, room),
        None => match hidden {
            Some(Background { text, reopened_by, .. }) => {
                let text = line([figures::spinner(state.now), plain(format!(" {text}  "))]);
                vec![join([text, offer(reopened_by, "shows it")])]
            }
            None => vec![outlook(state, room)],
        },
    };
    if rows.len() > MAX_ROWS {
        rows.truncate(MAX_ROWS);
        rows[MAX_ROWS - 1] = spread(rows[MAX_ROWS - 1].clone(), offer(Action::Messages, "reads on"), width);
    }
    rows[0] = spread(rows[0].clone(), progress, width);
    rows.into_iter().map(|row| join([blank(1).into(), fit(row, width)])).collect()
}

pub fn explain_halt(halt: &Halt) -> String {
    match halt {
        Halt::Budget => format!("Paused: {halt}. Press , to raise it, then r."),
        Halt::Overage => "Paused: the plan's allowance is used up. Press r to go on as billed extra usage.".to_owned(),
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
    let run = offer(Action::Run, if state.focus.tab().purpose() == Purpose::Probe { "probes" } else { "runs" });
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
                flips.as_ref().map(figures::tally).unwrap_or_default(),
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
