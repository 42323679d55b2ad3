//! The demo's greeting and hints. Which hint shows follows from the results, so the user may stray and come back.

use ratatui::layout::Rect;

use crate::engine::{Firing, Row};
use crate::model::arm::Arm;
use crate::tui::action::{Action, Tab};
use crate::tui::keymap::offer;
use crate::tui::options::Tour;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, blank, bold, dim, join, line, plain, span, wrap};
use crate::tui::widgets::theme;

const GREETING_WIDTH: u16 = 68;

/// Lies over the first screen until a key is pressed.
pub fn greet(tour: &Tour, canvas: &mut Canvas, area: Rect) {
    let paragraphs = [
        Line::default(),
        line([
            bold("Does Claude pick your skill, and does it help? "),
            plain(
                "Each case runs with the plugin and without, and Δ is the difference. One case here \
                     misses its skill, and you will fix that.",
            ),
        ]),
        Line::default(),
        line([
            span("No model runs. ", theme::WARN.bold()),
            plain("Replies, tool calls and a judge's votes are scripted, and were recorded through Claude Code. "),
            plain(tour.rule),
        ]),
        Line::default(),
        dim("The plugin is a scratch copy, which is removed when you quit.").into(),
        Line::default(),
        join([offer(Action::Run, "run the cases    "), offer(Action::Back, "look around first")]),
    ];
    let width = GREETING_WIDTH.min(area.width.saturating_sub(2)).saturating_sub(2);
    let rows: Vec<_> = paragraphs.into_iter().flat_map(|text| wrap(text, width.into())).collect();
    let inner = canvas.dialog(area, GREETING_WIDTH, rows.len() as u16 + 1, "The skilldelta demo");
    canvas.paragraphs(inner, rows);
}

/// The next step of the demo; outside the demo, nothing.
pub fn hint(state: &State, width: u16) -> Vec<Line> {
    if state.tour.is_none() {
        return Vec::new();
    }
    let board = &state.board;
    let says = |text: &str| Line::from(plain(text));
    let has_run = |row: &Row| Firing::in_arm(row, &Arm::WITH).is_some_and(|firing| firing.runs > 0);
    let misses = |row: &&Row| Firing::in_arm(row, &Arm::WITH).is_some_and(|firing| !firing.missed.is_empty());
    let in_focus = board.rows().filter(|row| Some(&row.entry.id) == state.picks.focus.as_ref()).find(misses);
    let hint = match in_focus.or_else(|| board.rows().find(misses)) {
        _ if board.status.progress.is_some() => says("The runs stream in. ↑ and ↓ choose a case, ← and → a run."),
        _ if !board.rows().any(has_run) => offer(Action::Run, "runs the cases, with the plugin and without."),
        Some(miss) => {
            let next = match in_focus {
                Some(_) => {
                    join([offer(Action::Explain, "explains why, "), offer(Action::Describe, "edits the description.")])
                }
                None => says("Move to it with ↑ and ↓."),
            };
            join([bold(&miss.entry.name).into(), says(" misses its skill. "), next])
        }
        None if state.focus.tab() == Tab::History => {
            says("That is the loop. Now run skilldelta in a plugin of your own.")
        }
        None => join([
            says("The skill fires now. "),
            offer(Action::Show(Tab::History), "shows the edit and what it fixed."),
        ]),
    };
    let rows = wrap(join([span("Demo: ", theme::WARN.bold()).into(), hint]), width.saturating_sub(2).into());
    rows.into_iter().map(|row| join([blank(1).into(), row])).collect()
}
