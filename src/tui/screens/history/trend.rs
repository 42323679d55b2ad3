//! Scores and trigger rates over the revisions, as bars from the oldest to the newest.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use crate::model::revision::Revision;
use crate::model::stats::Rate;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::text::{Line, blank, dim, join, left, line, plain, span};
use crate::tui::widgets::{figures, theme};

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
/// As wide as its value.
const BAR: usize = 4;
const AXIS: usize = 3;
/// The frame and its margins.
const FRAME: usize = 4;
const MIN_WIDTH: u16 = 21;

/// With its frame.
pub fn wanted_width(revisions: usize) -> u16 {
    cells(FRAME + AXIS + revisions * (BAR + 1)).max(MIN_WIDTH)
}

pub fn draw(history: &[Revision], chosen: usize, canvas: &mut Canvas, area: Rect) {
    let inner = canvas.panel(area, plain("Trend"), Line::default()).inner(Margin::new(1, 0));
    let fitting = usize::from(inner.width).saturating_sub(AXIS - 1) / (BAR + 1);
    let first = history.len().saturating_sub(fitting).min(chosen);
    let shown = &history[first..history.len().min(first + fitting)];

    let scores: Vec<_> = shown.iter().map(Revision::score).collect();
    let triggers: Vec<_> = shown.iter().map(Revision::triggers).collect();
    let mut charts = vec![("score", scores), (super::RIGHT_SKILL, triggers)];
    charts.retain(|(_, rates)| rates.iter().any(Option::is_some));
    let heights = charts.iter().map(|_| Constraint::Fill(1)).chain([Constraint::Length(1)]);
    let areas = Layout::vertical(heights).split(inner);
    for ((name, rates), &area) in charts.iter().zip(areas.iter()) {
        canvas.lines(area, chart(name, rates, area.height));
    }
    let names = shown.iter().zip(first..).map(|(revision, index)| {
        let start: String = revision.id.short().chars().take(BAR).collect();
        left(span(start, if index == chosen { theme::KEY.underlined() } else { theme::DIM }), BAR + 1)
    });
    canvas.lines(areas[charts.len()], [join([blank(AXIS).into()].into_iter().chain(names))]);
}

/// Its name, the bars beside an axis from 0 to 1, and the values.
fn chart(name: &str, rates: &[Option<Rate>], height: u16) -> Vec<Line> {
    let rows = usize::from(height.saturating_sub(2));
    let piece = |rate: Option<Rate>, row: usize| match rate {
        Some(rate) => {
            // A rate of 0 keeps a sliver, so that it differs from a revision that never ran.
            let eighths = ((rate.mean * (8 * rows) as f64).round() as usize).max(1);
            span(EIGHTHS[eighths.saturating_sub(8 * row).min(8)].repeat(BAR) + " ", figures::rate_style(rate))
        }
        None => blank(BAR + 1),
    };
    let mut lines = vec![dim(name).into()];
    for row in (0..rows).rev() {
        let axis = match row {
            _ if row == rows - 1 => "1┤ ",
            0 => "0┤ ",
            _ => " │ ",
        };
        lines.push(line([dim(axis)].into_iter().chain(rates.iter().map(|&rate| piece(rate, row)))));
    }
    let values = rates.iter().map(|&rate| left(figures::score(rate), BAR + 1));
    lines.push(join([blank(AXIS).into()].into_iter().chain(values)));
    lines
}
