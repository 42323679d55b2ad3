//! The Δ panel: how far the plugin beats each other arm, how sure that is, and what is wrong with the case in focus.

use ratatui::layout::{Margin, Rect};

use crate::engine::{Diagnosis, Row};
use crate::model::arm::Arm;
use crate::model::stats::{Delta, Reading};
use crate::model::text::counted;
use crate::tui::action::Action;
use crate::tui::chrome;
use crate::tui::context::Context;
use crate::tui::keymap::offer;
use crate::tui::remedy::advise;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, bold, dim, join, left, line, plain, right, span, spread};
use crate::tui::widgets::{figures, theme};

pub struct Summary {
    title: String,
    lines: Vec<Line>,
}

struct Scale {
    label: usize,
    /// The gauge's columns on each side of zero.
    half: usize,
}

impl Summary {
    pub fn of(row: Option<&Row>, against: &Arm, cx: &Context, width: u16) -> Self {
        let width = usize::from(width.saturating_sub(4));
        let scale = Scale { label: (width / 7).clamp(12, 24), half: (width.saturating_sub(56) / 6).clamp(4, 20) };
        let board = &cx.board;
        let paired = board.rows().filter(|row| row.delta(against).is_some()).count();
        let mut lines = vec![match board.delta(against) {
            Some(delta) => scale.row("suite", delta, &format!("on {}", these(paired))),
            None => scale.lacking("suite", against, cx),
        }];
        lines.extend(
            board
                .arms()
                .iter()
                .filter(|arm| **arm != Arm::With && *arm != against)
                .filter_map(|arm| Some(scale.row(&format!("vs {arm}"), board.delta(arm)?, &side_by_side(arm, cx)))),
        );
        if let Some(row) = row {
            let confirmed = row.scored(&Arm::With).is_some_and(|cell| cell.confirms);
            lines.push(match row.delta(against) {
                Some(delta) => {
                    let note = format!(
                        "{} {}",
                        if confirmed { "confirmed on" } else { "at" },
                        counted(delta.of.n as usize, "run")
                    );
                    let is_open = delta.reading() == Reading::WithinNoise && !confirmed;
                    let (text, key) =
                        (scale.row(&row.entry.name, delta, &note), offer(Action::ConfirmFocused, "confirm"));
                    if is_open && text.width() + key.width() < width { spread(text, key, width) } else { text }
                }
                None => join([left(bold(&row.entry.name), scale.label), dim("     –").into()]),
            });
            lines.push(diagnosis(row, width));
        }
        let is_baseline = *against == Arm::Without;
        let title =
            if is_baseline { "Δ".to_owned() } else { format!("Δ against {against}: {}", side_by_side(against, cx)) };
        Self { title, lines }
    }

    /// With its frame.
    pub fn height(&self) -> u16 {
        self.lines.len() as u16 + 2
    }

    /// Short of room, the suite and the case in focus stay.
    pub fn draw(mut self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.panel(area, plain(&self.title), Line::default());
        canvas.footnote(area, chrome::identity(cx));
        self.lines.drain(1..1 + self.lines.len().saturating_sub(inner.height.max(1).into()));
        canvas.lines(inner.inner(Margin::new(1, 0)), self.lines);
    }
}

impl Scale {
    fn row(&self, label: &str, delta: Delta, note: &str) -> Line {
        let reading = line([plain(format!("  {}", delta.reading())), dim(format!(" ({}) {note}", delta.interval()))]);
        let gauge = figures::gauge(delta, self.half);
        join([left(bold(label), self.label), right(figures::delta(Some(delta)), 6), plain("  ").into(), gauge, reading])
    }

    /// A missing arm is no Δ of 0.
    fn lacking(&self, label: &str, against: &Arm, cx: &Context) -> Line {
        let why = match cx.board.score(&Arm::With) {
            Some(score) => line([
                plain("scores "),
                figures::score(Some(score)),
                dim(format!(" ({}); no Δ until {against} has run too", score.interval())),
            ]),
            None if cx.board.status.progress.is_some() => dim("waiting for the first results").into(),
            None => offer(Action::Run, "runs the picked cases with and without the plugin"),
        };
        join([left(bold(label), self.label), dim("     –  ").into(), why])
    }
}

fn these(cases: usize) -> String {
    if cases == 1 { "this case".to_owned() } else { format!("these {cases} cases") }
}

/// Score and cost of the with-arm and of another, on the cases that both have run.
fn side_by_side(other: &Arm, cx: &Context) -> String {
    let Some(delta) = cx.board.delta(other) else { return "not run yet".to_owned() };
    let cost = |arm: &Arm| {
        let paired = cx.board.rows().filter(|row| row.delta(other).is_some());
        let costs: Vec<_> = paired
            .filter_map(|row| row.scored(arm))
            .flat_map(|cell| cell.runs())
            .map(|run| run.record.usage.usd)
            .collect();
        figures::dollars(costs.iter().sum::<f64>() / costs.len() as f64)
    };
    format!("{:.2} at {} a run against {:.2} at {}", delta.of.mean, cost(&Arm::With), delta.against.mean, cost(other))
}

fn diagnosis(row: &Row, width: usize) -> Line {
    let (words, key) = match (row.case(), Diagnosis::of(row)) {
        (None, _) => (span("✗ does not load; the other cases go on", theme::BAD), offer(Action::Edit, "edit the file")),
        (_, Some(diagnosis)) => advise(&diagnosis),
        (Some(case), None) => (span(case.setup_fault.as_deref().unwrap_or_default(), theme::BAD), Line::default()),
    };
    spread(words, key, width)
}
