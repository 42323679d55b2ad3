//! Short texts about the board that several screens and dialogs show.

use jiff::SignedDuration;

use super::action::Action;
use super::keymap::offer;
use super::state::State;
use super::widgets::text::{Line, Span, blank, dim, join, line, plain, span, spread};
use super::widgets::{figures, theme};
use crate::engine::{Bottleneck, Progress};
use crate::model::diagnostic::Diagnostic;
use crate::model::revision::Revision;

const START_OF_A_BATCH: SignedDuration = SignedDuration::from_secs(5);

/// The login, the host, the model and the judge in use.
pub fn identity(state: &State) -> Line {
    let in_focus = state.board.rows().find(|row| Some(&row.entry.id) == state.picks.focus.as_ref());
    let its_own = in_focus.and_then(|row| row.case()?.task.model.as_deref());
    let model =
        state.settings.model.as_deref().or(its_own).or(state.board.status.model.as_deref()).unwrap_or("default model");
    let models = dim(format!("{model} · judge {}", state.settings.judge()));
    match &state.board.identity {
        Some(Ok(identity)) => line([dim(format!("{} · {} · ", identity.login, identity.host)), models]),
        Some(Err(_)) => join([span("no usable claude  ", theme::BAD).into(), offer(Action::Messages, "why")]),
        None => models.into(),
    }
}

/// How far a batch is.
pub fn progress(progress: Progress, state: &State) -> Line {
    let Progress { started, ended, running, due, bottleneck, .. } = progress;
    let total = progress.total();
    let mut count = Line::from(plain(format!(" {ended}/{total}")));
    match bottleneck {
        None => {}
        // Every batch starts with a moment's wait for these, and a longer line would make the screen jump.
        Some(Bottleneck::Cores | Bottleneck::Setting) if state.now.duration_since(started) < START_OF_A_BATCH => {}
        Some(cause) => count.push_span(span(format!(" · {running} at once, limited by {cause}"), theme::WARN)),
    }
    match due.map(|due| due.duration_since(state.now).as_secs()) {
        // Nobody knows when a rate limit will lift.
        _ if bottleneck == Some(Bottleneck::RateLimit) => {}
        None | Some(..=0) => {}
        Some(seconds @ ..100) => count.push_span(dim(format!(" · {seconds} s left"))),
        Some(seconds) => count.push_span(dim(format!(" · {} min left", seconds / 60))),
    }
    join([line([figures::spinner(state.now), blank(1)]), figures::meter(ended, total, 8), count])
}

/// An experiment under way: what it is doing, and at the right how far its runs are.
pub fn running(headline: String, state: &State, width: usize) -> Line {
    match state.board.status.progress {
        Some(batch) => spread(plain(headline), progress(batch, state), width),
        None => spread(plain(headline), figures::spinner(state.now), width),
    }
}

/// The same in a few words, for the status line.
pub fn running_briefly(headline: String, state: &State) -> String {
    match state.board.status.progress {
        Some(batch) => format!("{headline} {}/{}", batch.ended, batch.total()),
        None => headline,
    }
}

pub fn spend_question() -> Line {
    join([offer(Action::Answer(true), "go ahead    "), offer(Action::Answer(false), "spend nothing")])
}

pub fn revision_name(revision: &Revision) -> String {
    revision.name.clone().unwrap_or_else(|| revision.id.short())
}

/// What a revision changed.
pub fn revision_summary(revision: &Revision) -> String {
    if revision.changes.is_empty() { "as first seen".to_owned() } else { revision.changes.join(", ") }
}

pub fn severity(finding: &Diagnostic) -> Span {
    if finding.is_error() { span("✗ ", theme::BAD) } else { span("! ", theme::WARN) }
}

/// A fault in three paragraphs: what, where, and the remedy.
pub fn explain(fault: &Diagnostic, state: &State) -> Vec<Line> {
    vec![
        line([severity(fault), plain(&fault.message)]),
        dim(state.short_place(&fault.place)).into(),
        line([span("help: ", theme::ACCENT), plain(&fault.help)]),
    ]
}
