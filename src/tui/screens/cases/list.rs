//! The list of cases, each with its runs, its score in every arm and its Δ.

use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use super::layout::MIN_GRADERS_WIDTH;
use super::outline::{Outline, OutlineItem};
use crate::engine::{Board, Row};
use crate::model::arm::Arm;
use crate::model::run::Purpose;
use crate::model::stats::{Delta, Rate};
use crate::tui::action::{Action, Pane};
use crate::tui::keymap::offer;
use crate::tui::remedy::is_failing;
use crate::tui::shown_slot::{self, marks, outdated};
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::figures::{self, pick};
use crate::tui::widgets::text::{Line, Span, blank, dim, fit, join, left, line, plain, right, span, titled};
use crate::tui::widgets::theme;

const SCORE_WIDTH: usize = 6;
const DELTA_WIDTH: usize = 7;
const MAX_ARM_WIDTH: usize = 18;
const NAME_WIDTHS: (usize, usize) = (14, 36);
/// The pointer, the pick and the right margin.
const MARGINS: usize = 4;

/// What stands right of the names. It goes over the whole board, so it is worth keeping between frames.
#[derive(Default)]
pub struct ListColumns {
    longest_name: usize,
    /// For the glyphs of the with-arm's runs.
    marks: usize,
    /// Each with its width.
    arms: Vec<(Arm, usize)>,
}

impl ListColumns {
    pub fn of(board: &Board) -> Self {
        let scored = board.rows().flat_map(|row| &row.cells).filter(|cell| cell.purpose == Purpose::Score);
        let runs = scored.map(|cell| cell.slots.len()).max().unwrap_or_default();
        let with_width = |arm: Arm| {
            let width = (plain(arm.to_string()).width() + 2).clamp(SCORE_WIDTH, MAX_ARM_WIDTH);
            (arm, width)
        };
        Self {
            longest_name: board.rows().map(|row| row.entry.name.width()).max().unwrap_or_default(),
            marks: runs.clamp(3, 6),
            arms: board.arms().into_iter().map(with_width).collect(),
        }
    }

    fn figures_width(&self) -> usize {
        1 + self.marks + self.arms.iter().map(|(_, width)| width).sum::<usize>() + DELTA_WIDTH
    }

    /// With its frame. On a narrow screen, long names are cut.
    pub fn wanted_width(&self, screen: u16) -> u16 {
        let (least, most) = NAME_WIDTHS;
        let beside_names = self.figures_width() + MARGINS + 2;
        let room = usize::from(screen.saturating_sub(MIN_GRADERS_WIDTH)).saturating_sub(beside_names);
        cells((self.longest_name + 2).min(room).clamp(least, most) + beside_names)
    }

    fn figures(&self, of_arm: impl Fn(&Arm) -> Line, delta: Span) -> Line {
        let scores = self.arms.iter().map(|(arm, width)| right(fit(of_arm(arm), width - 1), *width));
        join(scores.chain([right(delta, DELTA_WIDTH)]))
    }
}

pub fn draw(
    outline: &mut Outline,
    columns: &ListColumns,
    against: &Arm,
    state: &State,
    canvas: &mut Canvas,
    area: Rect,
) {
    let mut heading = columns.figures(|arm| dim(arm.to_string()).into(), dim("Δ"));
    let title = title(outline, state);
    // A frame's label is padded already.
    heading.spans.remove(0);
    let label = dim("score: ");
    if title.width() + label.width() + heading.width() + 6 <= usize::from(area.width) {
        heading.spans.insert(0, label);
    }
    let inner = canvas.pane(Pane::Cases, area, title, heading);
    if outline.items.is_empty() {
        let none = if outline.filter.is_empty() { "No case is failing." } else { "No case matches." };
        return canvas.paragraphs(inner, [dim(none).into(), offer(Action::Back, "lists them all")]);
    }
    let name_width = usize::from(inner.width).saturating_sub(MARGINS + columns.figures_width());
    let Outline { cursor, items, rows, .. } = outline;
    canvas.list(inner, cursor, items.len(), canvas.is_focused(Pane::Cases), |index, style| {
        let item = &items[index];
        let rows: Vec<&Row> = rows[item.rows.clone()].iter().map(|&row| &*state.board.rows[row]).collect();
        let picked = rows.iter().filter(|row| !state.picks.skipped_cases.contains(&row.entry.id)).count();
        let figures = match item.open {
            Some(true) => Line::default(),
            Some(false) => group_figures(&rows, against, columns),
            None => case_figures(rows[0], against, columns, state),
        };
        join([pick(picked, rows.len()).into(), left(name(item, &rows, style), name_width), figures])
    });
    let listed = cells(items.len());
    canvas.on_click(Rect { width: inner.width.min(3), height: inner.height.min(listed), ..inner }, Action::Pick);
}

fn title(outline: &Outline, state: &State) -> Line {
    let all = state.board.suite.entries.len();
    let count = if outline.rows.len() == all { all.to_string() } else { format!("{}/{all}", outline.rows.len()) };
    let mut notes = String::new();
    if !outline.filter.is_empty() {
        notes += &format!(" /{}", outline.filter);
    }
    if outline.arrangement.failing_only {
        notes += " failing";
    }
    if outline.arrangement.by_delta {
        notes += " by Δ";
    }
    titled("Cases", count) + span(notes, theme::WARN)
}

fn name(item: &OutlineItem, rows: &[&Row], style: Style) -> Line {
    let indent = blank(2 * item.depth);
    let Some(open) = item.open else {
        let style = if is_failing(rows[0]) && style != theme::SELECTED { style.patch(theme::WARN) } else { style };
        return line([indent, span(&rows[0].entry.name, style)]);
    };
    let folder = item.path.rsplit('/').nth(1).unwrap_or_default();
    let hidden = if open { String::new() } else { format!(" +{}", rows.len()) };
    line([indent, span(format!("{folder}/"), style.bold()), dim(hidden)])
}

fn case_figures(row: &Row, against: &Arm, columns: &ListColumns, state: &State) -> Line {
    if row.case().is_none() {
        return span(" ✗ does not load", theme::BAD).into();
    }
    let glyphs = row.scored(&Arm::WITH).map(|cell| marks(cell, columns.marks, state.now)).unwrap_or_default();
    let latest = |arm: &Arm| row.scored(arm).and_then(|cell| cell.score().or_else(|| cell.stale_score()));
    let delta = match (row.delta(against), Delta::between(latest(&Arm::WITH), latest(against))) {
        (None, stale @ Some(_)) if !row.is_foregone(against) => outdated(figures::delta(stale)),
        (delta, _) => figures::delta(delta),
    };
    let figures = columns.figures(|arm| shown_slot::score(row.scored(arm)).into(), delta);
    join([blank(1).into(), left(glyphs, columns.marks), figures])
}

/// Where there is a Δ, its two scores are over the same cases as it, so that the three figures add up.
fn group_figures(rows: &[&Row], against: &Arm, columns: &ListColumns) -> Line {
    let delta = Delta::across(rows.iter().filter_map(|row| row.delta(against)));
    let score = |arm: &Arm| match delta {
        Some(delta) if *arm == Arm::WITH => Some(delta.of),
        Some(delta) if arm == against => Some(delta.against),
        _ => Rate::across(rows.iter().filter_map(|row| row.score(arm))),
    };
    let figures = columns.figures(|arm| figures::score(score(arm)).into(), figures::delta(delta));
    join([blank(1 + columns.marks).into(), figures])
}
