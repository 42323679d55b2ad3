//! The header and the footer, which frame every screen. Short of room, each drops what matters least.

use ratatui::layout::Rect;

use super::action::{Action, Tab};
use super::keymap::{self, Scope, offer};
use super::state::State;
use super::widgets::canvas::Canvas;
use super::widgets::text::{Line, Span, blank, bold, dim, join, line, plain, span};
use super::widgets::{figures, theme};
use crate::engine::Watching;
use crate::model::diagnostic::Severity;

const GAP: usize = 2;

/// One part of a bar. It stays for as long as all parts of a lower rank, and a click on it does its action.
struct Part {
    rank: u8,
    text: Line,
    action: Option<Action>,
}

fn part(rank: u8, text: impl Into<Line>, action: impl Into<Option<Action>>) -> Part {
    Part { rank, text: text.into(), action: action.into() }
}

pub fn header(state: &State, is_replay: bool, canvas: &mut Canvas, area: Rect) {
    let (suite, status) = (&state.board.suite, &state.board.status);
    let plugin = suite.plugin(&suite.root);
    let name = plugin.map_or_else(
        || suite.root.file_name().unwrap_or_default().to_string_lossy(),
        |plugin| plugin.name.as_str().into(),
    );
    let mut start = vec![part(9, span("skilldelta", theme::KEY), None), part(5, bold(name), None)];
    start.extend(plugin.and_then(|plugin| plugin.version.as_ref()).map(|version| part(10, dim(version), None)));
    for (number, tab) in (1..).zip(Tab::ALL) {
        let is_current = tab == state.focus.tab();
        let name = span(tab.name(), if is_current { theme::KEY.underlined() } else { theme::PLAIN });
        let text =
            line([dim(format!("{number} ")), name].into_iter().chain(findings(state).filter(|_| tab == Tab::Plugin)));
        start.push(part(if is_current { 2 } else { 3 }, text, Action::Show(tab)));
    }

    let mut end = Vec::from_iter(is_replay.then(|| part(0, span(" replay, no model ", theme::WARN.reversed()), None)));
    end.push(part(if status.watching == Watching::Waiting { 6 } else { 4 }, watching(&status.watching), Action::Watch));
    let budget = status.budget_usd.map(|usd| dim(format!(" of ${}", (usd * 100.0).round() / 100.0)));
    let spent = line([plain(figures::dollars(status.spent.usd))].into_iter().chain(budget));
    end.push(part(if is_replay { 7 } else { 1 }, spent, Action::Settings));
    if state.board.is_behind_gateway() {
        end.push(part(7, dim(figures::tokens(status.spent.tokens)), None));
    }
    let next = status.forecast.usd.filter(|&usd| usd > 0.0 && status.progress.is_none());
    end.extend(next.map(|usd| part(8, dim(format!("next ≈{}", figures::dollars(usd))), None)));
    bar(start, end, canvas, area);
}

pub fn footer(scopes: &[&'static Scope], state: &State, canvas: &mut Canvas, area: Rect) {
    let is_running = state.is_busy();
    let hints = keymap::hints(scopes).into_iter().filter(|binding| binding.action != Action::Stop || is_running);
    let parts = hints.map(|binding| {
        let rank = match binding.action {
            Action::Help | Action::Stop | Action::Back => 0,
            Action::Quit | Action::Run => 1,
            Action::Watch | Action::Settings | Action::Copy => 3,
            _ => 2,
        };
        part(rank, line([span(binding.keys[0], theme::KEY), plain(" "), dim(binding.hint)]), binding.action)
    });
    let (end, start) = parts.partition(|part| matches!(part.action, Some(Action::Help | Action::Quit)));
    bar(start, end, canvas, area);
}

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

/// The number of errors, or without any, of warnings.
fn findings(state: &State) -> Option<Span> {
    let severities = || state.board.findings.iter().map(|finding| finding.diagnostic.severity);
    let worst = severities().min()?;
    let count = severities().filter(|&severity| severity == worst).count();
    Some(if worst == Severity::Error {
        span(format!(" ✗{count}"), theme::BAD)
    } else {
        span(format!(" !{count}"), theme::WARN)
    })
}

fn watching(watching: &Watching) -> Span {
    match watching {
        Watching::Armed => span("● watching", theme::GOOD),
        Watching::Paused(_) => span("◐ paused", theme::WARN),
        Watching::Waiting => dim("○ idle"),
        Watching::Off => dim("○ watch off"),
    }
}

/// Some parts from the left edge and some up to the right edge.
fn bar(start: Vec<Part>, end: Vec<Part>, canvas: &mut Canvas, area: Rect) {
    let mut parts: Vec<_> =
        start.into_iter().map(|part| (false, part)).chain(end.into_iter().map(|part| (true, part))).collect();
    let width = |parts: &[(bool, Part)]| parts.iter().map(|(_, part)| part.text.width() + GAP).sum::<usize>();
    while parts.len() > 1 && width(&parts) > area.width.into() {
        let least = (0..parts.len()).max_by_key(|&index| parts[index].1.rank).unwrap_or_default();
        parts.remove(least);
    }
    let mut slack = usize::from(area.width).saturating_sub(width(&parts));
    let mut row = Line::from(blank(1));
    for (at_end, part) in parts {
        if at_end {
            row.push_span(blank(std::mem::take(&mut slack)));
        }
        if let Some(action) = part.action {
            canvas.spot(Rect { x: area.x + row.width() as u16, width: part.text.width() as u16, ..area }, action);
        }
        row.extend(part.text.into_iter().chain([blank(GAP)]));
    }
    row.spans.pop();
    canvas.lines(area, [row]);
}
