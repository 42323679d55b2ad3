//! The list of cases, each with its runs, its two scores and its Δ.

use ratatui::layout::Rect;
use ratatui::style::Style;

use super::outline::{Item, Outline};
use crate::engine::{Board, Row};
use crate::model::arm::Arm;
use crate::model::stats::{Delta, Rate};
use crate::tui::action::{Action, Pane};
use crate::tui::attempt::{self, marks, outdated};
use crate::tui::keymap::offer;
use crate::tui::remedy::is_failing;
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::figures::{self, pick};
use crate::tui::widgets::text::{Line, Span, blank, dim, join, left, line, right, span, titled};
use crate::tui::widgets::theme;

const FIGURE: usize = 6;
/// The frame, the pick, three runs in each arm and the figures.
const BESIDE_NAME: usize = 33;
/// From this width on, the runs of both arms have their glyphs.
const ROOM_FOR_BOTH: usize = 54;

struct Columns {
    name: usize,
    marks: usize,
    /// The arms whose runs have glyphs.
    marked: Vec<Arm>,
}

/// Three eighths of the screen, and up to half of it where names are long.
pub fn width(board: &Board, screen: u16) -> u16 {
    let longest = board.rows().map(|row| row.entry.name.len()).max().unwrap_or_default();
    let wanted = cells(longest + BESIDE_NAME).min(screen / 2);
    (screen * 3 / 8).clamp(44.min(screen * 11 / 20), 76).max(wanted)
}

pub fn draw(outline: &mut Outline, against: &Arm, state: &State, canvas: &mut Canvas, area: Rect) {
    let other = if *against == Arm::Without { "w/out" } else { "other" };
    let heading = join([dim("with").into(), right(dim(other), FIGURE), right(dim("Δ"), FIGURE + 1)]);
    let inner = canvas.pane(Pane::Cases, area, title(outline, state), heading);
    if outline.items.is_empty() {
        let none = if outline.filter.is_empty() { "No case is failing." } else { "No case matches." };
        return canvas.paragraphs(inner, [dim(none).into(), offer(Action::Back, "lists them all")]);
    }
    let width = usize::from(inner.width);
    let picked = [Arm::With, against.clone()].into_iter().filter(|arm| !state.picks.skipped_arms.contains(arm));
    let marked: Vec<_> = picked.take(if width < ROOM_FOR_BOTH { 1 } else { 2 }).collect();
    let runs = state.board.rows().flat_map(|row| &row.cells).map(|cell| cell.slots.len()).max().unwrap_or_default();
    let marks = runs.clamp(3, 6);
    let columns =
        Columns { name: width.saturating_sub(4 + marked.len() * (marks + 1) + 3 * FIGURE + 1), marks, marked };

    let Outline { cursor, items, rows, .. } = outline;
    canvas.list(inner, cursor, items.len(), canvas.is_focused(Pane::Cases), |index, style| {
        let item = &items[index];
        let rows: Vec<&Row> = rows[item.rows.clone()].iter().map(|&row| &*state.board.rows[row]).collect();
        let picked = rows.iter().filter(|row| !state.picks.skipped_cases.contains(&row.entry.id)).count();
        let figures = match item.open {
            Some(_) => group_figures(&rows, against, &columns),
            None => case_figures(rows[0], against, &columns, state),
        };
        join([pick(picked, rows.len()).into(), left(name(item, &rows, style), columns.name), figures])
    });
    let listed = cells(items.len());
    canvas.spot(Rect { width: inner.width.min(3), height: inner.height.min(listed), ..inner }, Action::Pick);
}

fn title(outline: &Outline, state: &State) -> Line {
    let all = state.board.suite.entries.len();
    let count = if outline.rows.len() == all { all.to_string() } else { format!("{}/{all}", outline.rows.len()) };
    let notes = [
        (!outline.filter.is_empty()).then(|| format!(" /{}", outline.filter)),
        outline.arrangement.failing_only.then(|| " failing".to_owned()),
        outline.arrangement.by_delta.then(|| " by Δ".to_owned()),
    ];
    titled("Cases", count) + span(notes.into_iter().flatten().collect::<String>(), theme::WARN)
}

fn name(item: &Item, rows: &[&Row], style: Style) -> Line {
    let indent = blank(2 * item.depth);
    let Some(open) = item.open else {
        let style = if is_failing(rows[0]) && style != theme::SELECTED { style.patch(theme::WARN) } else { style };
        return line([indent, span(&rows[0].entry.name, style)]);
    };
    let folder = item.path.rsplit('/').nth(1).unwrap_or_default();
    let hidden = if open { String::new() } else { format!(" +{}", rows.len()) };
    line([indent, span(format!("{folder}/"), style.bold()), dim(hidden)])
}

fn case_figures(row: &Row, against: &Arm, columns: &Columns, state: &State) -> Line {
    if row.case().is_none() {
        return span(" ✗ does not load", theme::BAD).into();
    }
    let glyphs = |arm: &Arm| {
        let glyphs = row.scored(arm).map(|cell| marks(cell, columns.marks, state.now)).unwrap_or_default();
        join([blank(1).into(), left(glyphs, columns.marks)])
    };
    let latest = |arm: &Arm| row.scored(arm).and_then(|cell| cell.score().or_else(|| cell.stale_score()));
    let delta = match (row.delta(against), Delta::between(latest(&Arm::With), latest(against))) {
        (None, stale @ Some(_)) if !row.is_foregone(against) => outdated(figures::delta(stale)),
        (delta, _) => figures::delta(delta),
    };
    let scores = [&Arm::With, against].map(|arm| attempt::score(row.scored(arm)));
    join(columns.marked.iter().map(glyphs).chain([numbers(scores, delta)]))
}

fn group_figures(rows: &[&Row], against: &Arm, columns: &Columns) -> Line {
    let scores =
        [&Arm::With, against].map(|arm| figures::score(Rate::across(rows.iter().filter_map(|row| row.score(arm)))));
    let delta = figures::delta(Delta::across(rows.iter().filter_map(|row| row.delta(against))));
    join([blank(columns.marked.len() * (columns.marks + 1)).into(), numbers(scores, delta)])
}

fn numbers([with, other]: [Span; 2], delta: Span) -> Line {
    join([right(with, FIGURE), right(other, FIGURE), right(delta, FIGURE + 1)])
}
