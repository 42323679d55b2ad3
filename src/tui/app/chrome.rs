//! The header and the footer, which frame every screen. Short of room, each drops what matters least.

use ratatui::layout::Rect;

use crate::engine::Watching;
use crate::model::diagnostic::Severity;
use crate::model::text::counted;
use crate::tui::action::{Action, Tab};
use crate::tui::keymap::{self, Scope};
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, Span, blank, bold, dim, fit, line, plain, span};
use crate::tui::widgets::{figures, theme};
use crate::view::cost;

const GAP: usize = 2;
/// A longer name is cut once the header is short of room.
const SHORT_NAME: usize = 14;

/// One part of a bar. Short of room, the part of the highest rank gives way first.
struct BarPart {
    rank: u8,
    text: Line,
    /// What a click on it does.
    action: Option<Action>,
    /// The rank and text that it falls back to, before it goes altogether.
    shorter: Option<(u8, Line)>,
}

fn part(rank: u8, text: impl Into<Line>, action: impl Into<Option<Action>>) -> BarPart {
    BarPart { rank, text: text.into(), action: action.into(), shorter: None }
}

impl BarPart {
    fn or_shorter(self, rank: u8, text: impl Into<Line>) -> Self {
        Self { shorter: Some((rank, text.into())), ..self }
    }
}

pub fn header(state: &State, canvas: &mut Canvas, area: Rect) {
    let (suite, status) = (&state.board.suite, &state.board.status);
    let name = match suite.only_plugin() {
        Some(plugin) => bold(&plugin.name),
        None => bold(suite.root.file_name().unwrap_or_default().to_string_lossy()),
    };
    let mut start = vec![
        part(10, span("skilldelta", theme::KEY), None),
        part(7, name.clone(), None).or_shorter(2, fit(name, SHORT_NAME)),
    ];
    if suite.plugins.len() > 1 {
        let count = if suite.picked.is_some() {
            format!("1 of {}", suite.plugins.len())
        } else {
            counted(suite.plugins.len(), "plugin")
        };
        let key = span(keymap::key_of(Action::Plugins), theme::KEY);
        start.push(part(4, line([key.clone(), dim(format!(" {count}"))]), Action::Plugins).or_shorter(3, key));
    }
    for tab in Tab::ALL {
        let is_current = tab == state.focus.tab();
        let key = Line::from(dim(keymap::key_of(Action::Show(tab))));
        let mut text = key.clone() + blank(1);
        text.push_span(span(tab.name(), if is_current { theme::KEY.underlined() } else { theme::PLAIN }));
        if tab == Tab::Plugin {
            text.extend(findings(state));
        }
        let rank = match tab {
            _ if is_current => 1,
            Tab::Conversations => 8,
            _ => 4,
        };
        start.push(part(rank, text, Action::Show(tab)).or_shorter(3, key));
    }

    let mut end = Vec::new();
    let is_replay = state.tour.is_some();
    if is_replay {
        end.push(part(0, span(" replay, no model ", theme::WARN.reversed()), None));
    }
    let (mark, words) = watching(&status.watching);
    if status.watching != Watching::Waiting {
        let text = span(format!("{} {words}", mark.content), mark.style);
        end.push(part(6, text, Action::Watch).or_shorter(2, mark));
    }
    let spent = plain(figures::dollars(status.spent.usd));
    let budget = status.budget_usd.map(|usd| dim(format!(" of ${}", (usd * 100.0).round() / 100.0)));
    let of_budget = line([spent.clone()].into_iter().chain(budget));
    if is_replay {
        end.push(part(8, of_budget, Action::Settings));
    } else {
        end.push(part(3, of_budget, Action::Settings).or_shorter(1, spent));
    }
    if let Some(allowance) = status.allowance
        && let Some(plan) = allowance.summary()
    {
        end.push(if allowance.paid_overage {
            part(0, span(plan, theme::WARN), None)
        } else {
            part(2, dim(plan), None)
        });
    }
    if state.reuse_saved_usd > 0.0 {
        end.push(part(9, dim(format!("reuse saved {}", figures::dollars(state.reuse_saved_usd))), None));
    }
    if let Some(share) = cost::cached_percent(status.spent) {
        end.push(part(9, dim(format!("{share}% cached")), None));
    }
    if state.board.is_behind_gateway() {
        end.push(part(9, dim(figures::tokens(status.spent.tokens)), None));
    }
    bar(start, end, canvas, area);
}

pub fn footer(scopes: &[&'static Scope], is_busy: bool, canvas: &mut Canvas, area: Rect) {
    let hints = keymap::reachable(scopes).filter(|binding| !binding.hint.is_empty());
    let hints = hints.filter(|binding| binding.action != Action::Stop || is_busy);
    let parts = hints.map(|binding| {
        let rank = match binding.action {
            Action::Help | Action::Stop | Action::Back => 0,
            Action::Quit | Action::Run => 1,
            Action::Edit | Action::NextPane(_) => 3,
            _ => 2,
        };
        part(
            rank,
            line([span(keymap::key_of(binding.action), theme::KEY), plain(" "), dim(binding.hint)]),
            binding.action,
        )
    });
    let (end, start) = parts.partition(|part| matches!(part.action, Some(Action::Help | Action::Quit)));
    bar(start, end, canvas, area);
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

fn watching(watching: &Watching) -> (Span, &'static str) {
    match watching {
        Watching::Armed => (span("●", theme::GOOD), "watching"),
        Watching::Paused(_) => (span("◐", theme::WARN), "paused"),
        Watching::Waiting | Watching::Off => (dim("○"), "watch off"),
    }
}

/// Some parts from the left edge and some up to the right edge.
fn bar(start: Vec<BarPart>, end: Vec<BarPart>, canvas: &mut Canvas, area: Rect) {
    let mut parts: Vec<_> =
        start.into_iter().map(|part| (false, part)).chain(end.into_iter().map(|part| (true, part))).collect();
    let width = |parts: &[(bool, BarPart)]| parts.iter().map(|(_, part)| part.text.width() + GAP).sum::<usize>();
    while parts.len() > 1 && width(&parts) > area.width.into() {
        let least = (0..parts.len()).max_by_key(|&index| parts[index].1.rank).unwrap_or_default();
        let part = &mut parts[least].1;
        match part.shorter.take() {
            Some((rank, text)) => {
                part.rank = rank;
                part.text = text;
            }
            None => {
                parts.remove(least);
            }
        }
    }
    let mut slack = usize::from(area.width).saturating_sub(width(&parts));
    let mut row = Line::from(blank(1));
    for (at_end, part) in parts {
        if at_end {
            row.push_span(blank(std::mem::take(&mut slack)));
        }
        if let Some(action) = part.action {
            canvas.on_click(Rect { x: area.x + row.width() as u16, width: part.text.width() as u16, ..area }, action);
        }
        row.extend(part.text.into_iter().chain([blank(GAP)]));
    }
    row.spans.pop();
    canvas.lines(area, [row]);
}
