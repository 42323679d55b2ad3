//! The Δ panel: how far the plugin beats each other arm, how sure that is, and what is wrong with the case in focus.

use ratatui::layout::{Margin, Rect};

use crate::engine::{CONFIRMATION_RUNS, CauseKind, Diagnosis, Firing, Row};
use crate::model::arm::Arm;
use crate::model::run::Purpose;
use crate::model::stats::{Delta, Reading};
use crate::model::text::counted;
use crate::tui::action::Action;
use crate::tui::captions;
use crate::tui::keymap::offer;
use crate::tui::remedy::advise;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, Span, bold, dim, join, left, line, plain, right, span};
use crate::tui::widgets::{figures, theme};

#[derive(Clone)]
pub struct DeltaPanel {
    title: String,
    lines: Vec<Line>,
    scale: Scale,
    /// False if every case only checks which skill fires.
    can_have_delta: bool,
}

#[derive(Clone)]
struct Scale {
    label: usize,
    /// The gauge's columns on each side of zero.
    half: usize,
}

impl DeltaPanel {
    /// The suite against each other arm. It goes over every run, so it is worth keeping between frames.
    pub fn of_suite(against: &Arm, state: &State, width: u16) -> Self {
        let board = &state.board;
        let scale = Scale::within(width);
        let paired: Vec<_> = board.rows().filter_map(|row| row.delta(against)).collect();
        let mut lines = vec![match Delta::across(paired.iter().copied()) {
            Some(delta) => scale.row("suite", delta, &format!("on {}", counted(paired.len(), "case"))),
            None => scale.lacking("suite", against, state),
        }];
        for arm in board.arms().iter().filter(|arm| **arm != Arm::WITH && *arm != against) {
            lines.extend(
                board.delta(arm).map(|delta| scale.row(&format!("vs {arm}"), delta, &side_by_side(arm, state))),
            );
        }
        let can_have_delta = !board.rows().all(|row| row.is_foregone(against));
        let title = if !can_have_delta {
            "Result".to_owned()
        } else if against.is_baseline() {
            "Δ: the score with the plugin minus the score without".to_owned()
        } else {
            format!("Δ against {against}: {}", side_by_side(against, state))
        };
        Self { title, lines, scale, can_have_delta }
    }

    pub fn add_case(&mut self, row: &Row, against: &Arm, state: &State) {
        if self.can_have_delta {
            self.lines.push(self.scale.case(row, against));
        }
        self.lines.push(diagnosis(row, state).into());
    }

    /// With its frame.
    pub fn height(&self) -> u16 {
        self.lines.len() as u16 + 2
    }

    /// Short of room, the suite and the case in focus stay.
    pub fn draw(mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.panel(area, plain(&self.title), Line::default());
        canvas.footnote(area, captions::identity(state));
        self.lines.drain(1..1 + self.lines.len().saturating_sub(inner.height.max(1).into()));
        canvas.lines(inner.inner(Margin::new(1, 0)), self.lines);
    }
}

impl Scale {
    fn within(frame: u16) -> Self {
        let width = usize::from(frame.saturating_sub(4));
        Self { label: (width / 7).clamp(10, 20), half: (width.saturating_sub(56) / 6).clamp(4, 20) }
    }

    fn case(&self, row: &Row, against: &Arm) -> Line {
        let Some(delta) = row.delta(against) else {
            let why =
                if row.is_foregone(against) { "  it only checks which skill fires, so there is no Δ" } else { "" };
            return join([left(bold("this case"), self.label), dim(format!("     –{why}")).into()]);
        };
        let runs = counted(delta.of.n as usize, "run");
        self.row("this case", delta, &format!("{} {runs}", if is_confirmed(row) { "confirmed on" } else { "at" }))
    }

    fn row(&self, label: &str, delta: Delta, note: &str) -> Line {
        let reading = line([plain(format!("  {}", delta.reading())), dim(format!(" ({}) {note}", delta.interval()))]);
        let gauge = figures::gauge(delta, self.half);
        join([left(bold(label), self.label), right(figures::delta(Some(delta)), 6), plain("  ").into(), gauge, reading])
    }

    /// A missing arm is no Δ of 0.
    fn lacking(&self, label: &str, against: &Arm, state: &State) -> Line {
        let why = match state.board.score(&Arm::WITH) {
            Some(score) if state.board.rows().all(|row| row.is_foregone(against)) => {
                let score =
                    line([plain("Score "), figures::score(Some(score)), dim(format!(" ({}). ", score.interval()))]);
                return join([score, offer(Action::AddGrader, "grades the outcome too, for a Δ")]);
            }
            Some(score) => line([
                plain("scores "),
                figures::score(Some(score)),
                dim(format!(" ({}); no Δ until {against} has run too", score.interval())),
            ]),
            None if state.board.status.progress.is_some() => dim("waiting for the first results").into(),
            None if state.board.rows().flat_map(|row| &row.cells).any(|cell| !cell.stale.is_empty()) => {
                dim("figures with ~ are stale: from before a change").into()
            }
            None => dim("no score yet").into(),
        };
        join([left(bold(label), self.label), dim("     –  ").into(), why])
    }
}

fn is_confirmed(row: &Row) -> bool {
    row.scored(&Arm::WITH).is_some_and(|cell| cell.confirms)
}

/// Score and cost of the with-arm and of another, on the cases that both have run.
fn side_by_side(other: &Arm, state: &State) -> String {
    let Some(delta) = state.board.delta(other) else { return "not run yet".to_owned() };
    let cost = |arm: &Arm| {
        let paired = state.board.rows().filter(|row| row.delta(other).is_some());
        let costs: Vec<_> = paired
            .filter_map(|row| row.scored(arm))
            .flat_map(|cell| cell.runs())
            .map(|run| run.record.usage.usd)
            .collect();
        figures::dollars(costs.iter().sum::<f64>() / costs.len() as f64)
    };
    format!("{:.2} at {} a run against {:.2} at {}", delta.of.mean, cost(&Arm::WITH), delta.against.mean, cost(other))
}

/// What is wrong with the case.
fn diagnosis(row: &Row, state: &State) -> Span {
    match (row.case(), advise(&Diagnosis::of(row, Purpose::Score, &state.board))) {
        (None, _) => span("✗ does not load; the other cases go on", theme::BAD),
        (_, Some((cause, _))) => cause,
        _ if row.score(&Arm::WITH).is_some() => span("✓ passes", theme::GOOD),
        (Some(case), None) => span(case.setup_fault.as_deref().unwrap_or_default(), theme::BAD),
    }
}

/// The key that leads to the case's fix, or to a clearer Δ.
pub fn next_step(row: &Row, against: &Arm, state: &State) -> Option<Line> {
    if row.case().is_none() {
        return Some(offer(Action::Edit, "edit the file"));
    }
    let diagnosis = Diagnosis::of(row, Purpose::Score, &state.board);
    if let Some((_, remedy)) = advise(&diagnosis) {
        let has_fired =
            Firing::in_arm(row, &Arm::WITH).is_some_and(|firing| firing.runs > 0 && firing.correct == firing.runs);
        let is_graded_down = diagnosis.likeliest().is_some_and(|cause| cause.kind == CauseKind::FailsGrader);
        if has_fired && is_graded_down && !row.should_fire.is_empty() {
            return Some(join([remedy, plain("   ").into(), offer(Action::EditBody, "edit the skill")]));
        }
        let is_missed = Firing::in_arm(row, &Arm::WITH).is_some_and(|firing| !firing.missed.is_empty());
        let cause = diagnosis.likeliest().map(|cause| cause.kind);
        if is_missed && matches!(cause, Some(CauseKind::Stolen | CauseKind::NotChosen)) {
            return Some(join([remedy, plain("   ").into(), offer(Action::Explain, "find out why")]));
        }
        return Some(remedy);
    }
    if row.delta(against)?.reading() != Reading::WithinNoise || is_confirmed(row) {
        return None;
    }
    Some(offer(Action::ConfirmFocused, &format!("run this case {CONFIRMATION_RUNS} times, to tell its Δ from noise")))
}
