//! The lines above the footer: what just happened, the one next step, and how far the batch is.

use crate::engine::{StopReason, Watching};
use crate::model::change::Change;
use crate::model::run::Purpose;
use crate::model::text::counted;
use crate::model::text::some_of;
use crate::suite::IMPORTED_TAG;
use crate::tui::action::{Action, Tab};
use crate::tui::captions;
use crate::tui::keymap::offer;
use crate::tui::screens::Screen;
use crate::tui::state::{Background, State};
use crate::tui::widgets::text::{Line, blank, dim, fit, join, line, plain, span, spread, wrap};
use crate::tui::widgets::{figures, theme};
use crate::view::cost;

/// A longer message can be read in full among the messages.
const MAX_ROWS: usize = 3;

/// `hidden` is the work of a dialog that was closed while it ran. `screen` is `None` beneath a dialog, which has its own
/// next step.
pub fn lines(state: &State, screen: Option<&dyn Screen>, hidden: Option<Background>, width: u16) -> Vec<Line> {
    let width = usize::from(width.saturating_sub(2));
    let progress = state.board.status.progress.map(|progress| captions::progress(progress, state)).unwrap_or_default();
    let has_own_row = progress.width() > width / 2;
    let room = if has_own_row { width } else { width.saturating_sub(progress.width() + 1) }.max(1);
    let mut rows = match (trouble(state), hidden, screen) {
        (Some(text), ..) => wrap(text, room),
        (_, Some(Background { text, reopened_by, .. }), _) => {
            let text = line([figures::spinner(state.now), plain(format!(" {text}  "))]);
            vec![join([text, offer(reopened_by, "shows it")])]
        }
        // The demo has hints of its own.
        (.., Some(screen)) if state.board.status.progress.is_none() && state.tour.is_none() => {
            let change = join([what_was_found(state), what_changed(state)]);
            let step = next_step(state, screen);
            if change.width() == 0 || change.width() + step.width() <= room {
                wrap(join([change, step]), room)
            } else {
                [wrap(change, room), wrap(step, room)].concat()
            }
        }
        _ => vec![what_changed(state)],
    };
    if rows.len() > MAX_ROWS {
        rows.truncate(MAX_ROWS);
        rows[MAX_ROWS - 1] = spread(rows[MAX_ROWS - 1].clone(), offer(Action::Messages, "reads on"), width);
    }
    if has_own_row && rows[0].width() > 0 {
        rows.insert(0, Line::default());
    }
    rows[0] = spread(rows[0].clone(), progress, width);
    rows.into_iter().map(|row| join([blank(1).into(), fit(row, width)])).collect()
}

pub fn explain_stop(reason: &StopReason) -> String {
    match reason {
        StopReason::Budget => format!("Paused: {reason}. Press , to raise it, then r."),
        StopReason::Overage => {
            "Paused: the plan's allowance is used up. Press r to go on as billed extra usage.".to_owned()
        }
        StopReason::UsageLimit(_) => format!("Paused: {reason}. Press r to go on."),
        _ => reason.to_string(),
    }
}

/// The latest message, or else what keeps runs from starting.
fn trouble(state: &State) -> Option<Line> {
    let board = &state.board;
    Some(match (&state.latest_message, &board.identity, &board.stop_reason, &board.status.watching) {
        (Some(message), ..) => span(&message.text, message.style).into(),
        (_, Some(Err(why)), ..) => span(format!("✗ {why}"), theme::BAD).into(),
        (_, _, Some(reason), _) if !matches!(reason, StopReason::Stopped | StopReason::Untrusted(_)) => {
            span(explain_stop(reason), theme::WARN).into()
        }
        (.., Watching::Paused(why)) => {
            join([span(format!("Reruns are paused: {why}. "), theme::WARN).into(), offer(Action::Run, "runs anyway.")])
        }
        _ => return None,
    })
}

/// What a target with several plugins holds, until anything has happened. With no case, the Cases screen says it.
fn what_was_found(state: &State) -> Line {
    let board = &state.board;
    let is_opening = board.last_save.is_none() && board.status.spent.usd == 0.0;
    if is_opening && board.suite.plugins_in_view().count() > 1 && !board.rows.is_empty() {
        dim(format!("Found {}. ", board.suite.summary())).into()
    } else {
        Line::default()
    }
}

/// Why results are stale, or else what the last save changed and what came of it. It ends in a space, unless it is empty.
fn what_changed(state: &State) -> Line {
    let board = &state.board;
    if board.status.progress.is_none() && board.status.forecast.has_work() && !board.outdated_by.is_empty() {
        return line([dim("Changed since these results: "), plain(some_of(&board.outdated_by)), plain(". ")]);
    }
    let Some(save) = &board.last_save else { return Line::default() };
    let mut text = line([
        dim(if save.changes.iter().all(|change| matches!(change, Change::Setting(_))) { "Changed " } else { "Saved " }),
        plain(some_of(&save.changes)),
    ]);
    if board.status.progress.is_some() {
        if save.rerunning {
            text.push_span(dim(format!(": {}", cost::work(&save.forecast, state.focus.tab().purpose()))));
        }
    } else if let Some(revision) = board.revision(board.status.revision)
        && revision.changes.iter().cloned().eq(save.changes.iter().map(Change::to_string))
        && let Some(parent) = revision.parent.and_then(|parent| board.revision(parent))
    {
        let tally = figures::tally(&revision.against(parent));
        if tally.width() > 0 {
            text = join([text, plain(":").into(), tally]);
        }
    }
    text + plain(". ")
}

fn next_step(state: &State, screen: &dyn Screen) -> Line {
    let board = &state.board;
    let forecast = board.status.forecast;
    let tab = state.focus.tab();
    let errors = board.findings.iter().filter(|finding| finding.diagnostic.is_error()).count();
    let has_imported = || board.suite.cases().any(|case| case.tags.iter().any(|tag| tag == IMPORTED_TAG));
    if let Some(file) = board.suite.importable.first()
        && board.last_save.is_none()
        && board.status.watching == Watching::Waiting
        && state.settings.prompts.is_empty()
        && !has_imported()
    {
        let found = plain(format!("Found prompts in {}. ", state.short_path(file)));
        return join([found.into(), offer(Action::Import, "imports it.")]);
    }
    if forecast.has_work() {
        let has_results = board
            .rows()
            .flat_map(|row| &row.cells)
            .any(|cell| cell.purpose == tab.purpose() && (!cell.stale.is_empty() || cell.runs().next().is_some()));
        let what = match tab.purpose() {
            _ if has_results => "updates the results",
            Purpose::Probe => "tests which skill fires",
            Purpose::Score => "runs the cases",
        };
        return offer(Action::Run, what) + dim(format!(": {}", cost::work(&forecast, tab.purpose())));
    }
    if errors > 0 && tab != Tab::Plugin {
        return offer(Action::Show(Tab::Plugin), &format!("shows {} in the files.", counted(errors, "error")));
    }
    match screen.next_step(state) {
        Some(step) => step,
        None if board.rows.is_empty() => offer(Action::New, "takes a first prompt."),
        None if forecast.kept + forecast.kept_baseline > 0 => dim("The picked results are up to date.").into(),
        None => Line::default(),
    }
}
