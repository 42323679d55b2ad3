//! Scores and trigger rates over the revisions, as bars from the oldest to the newest.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use crate::model::revision::Revision;
use crate::model::stats::Rate;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, blank, dim, line, plain, span};
use crate::tui::widgets::{figures, theme};

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub fn draw(history: &[Revision], chosen: usize, canvas: &mut Canvas, area: Rect) {
    let inner = canvas.panel(area, plain("Trend"), Line::default()).inner(Margin::new(1, 0));
    let bar = (usize::from(inner.width) / history.len().max(1)).clamp(2, 5) - 1;
    let fitting = usize::from(inner.width) / (bar + 1);
    let first = history.len().saturating_sub(fitting).min(chosen);
    let shown = || history.iter().skip(first).take(fitting);

    let [score, fires, pointer] =
        inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Fill(1), Constraint::Length(1)]));
    canvas.lines(score, chart("score", &shown().map(Revision::score).collect::<Vec<_>>(), bar, score.height));
    canvas.lines(
        fires,
        chart("fires as it should", &shown().map(Revision::triggers).collect::<Vec<_>>(), bar, fires.height),
    );
    canvas.lines(
        pointer,
        history.get(chosen).map(|_| line([blank((chosen - first) * (bar + 1)), span("▔".repeat(bar), theme::KEY)])),
    );
}

/// A rate of 0 keeps a sliver, so that it differs from a revision that never ran.
fn chart(name: &str, rates: &[Option<Rate>], bar: usize, height: u16) -> Vec<Line> {
    let rows = usize::from(height.saturating_sub(1));
    let part = |rate: Option<Rate>, row: usize| match rate {
        Some(rate) => {
            let eighths = ((rate.mean * (8 * rows) as f64).round() as usize).max(1);
            span(EIGHTHS[eighths.saturating_sub(8 * row).min(8)].repeat(bar) + " ", figures::rate_style(rate))
        }
        None => dim(if row == 0 { "·" } else { " " }.repeat(bar) + " "),
    };
    let bars = (0..rows).rev().map(|row| line(rates.iter().map(|&rate| part(rate, row))));
    std::iter::once(dim(name).into()).chain(bars).collect()
}
