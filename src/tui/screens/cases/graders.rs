//! The grid of one case's verdicts, a grader to a row and a run to a column, with the reason for the one in focus.

use ratatui::layout::{Constraint, Layout, Rect};

use super::judge::JudgeReview;
use crate::engine::{Grade, Row, Run};
use crate::model::arm::Arm;
use crate::model::diagnostic::Diagnostic;
use crate::model::grader::Grader;
use crate::model::plugin::short_id;
use crate::model::run::Purpose;
use crate::model::text::some_of;
use crate::model::verdict::{Outcome, Verdict};
use crate::tui::action::{Action, Pane};
use crate::tui::captions::explain;
use crate::tui::keymap::offer;
use crate::tui::shown_slot::{ShownSlot, tick};
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::{Cursor, cycle};
use crate::tui::widgets::text::{Line, Span, blank, dim, join, left, line, plain, span, spread};
use crate::tui::widgets::{figures, theme};

const NAME_WIDTH: usize = 14;
const MAX_ARM_NAME: usize = 12;
const REASON_ROWS: u16 = 3;

#[derive(Default)]
pub struct VerdictGrid {
    cursor: Cursor,
    /// `None` for the with-arm.
    arm: Option<Arm>,
    pub run: usize,
}

/// One grader on one run.
#[derive(Clone, Debug, PartialEq)]
pub struct ShownVerdict {
    pub grader: Grader,
    pub arm: Arm,
    pub index: usize,
    pub slot: ShownSlot,
    pub grade: Option<Grade>,
}

impl ShownVerdict {
    pub fn whose(&self) -> String {
        format!("{}, run {}", self.arm, self.index + 1)
    }

    /// The verdict, if a judge voted on it.
    pub fn judged(&self) -> Option<&Verdict> {
        self.grade.as_ref()?.verdict.as_deref().filter(|verdict| !verdict.votes.is_empty())
    }

    /// A trigger grader's verdict in plain words. Its own reason quotes a pattern over JSON, which the evidence shows.
    fn what_fired(&self) -> Option<Line> {
        if !self.grader.is_trigger() {
            return None;
        }
        let mark = outcome(self.grade.as_ref()?.outcome().filter(|&outcome| outcome != Outcome::Ungraded)?);
        let fired: Vec<_> = self.slot.run()?.record.activity.fired.iter().map(|(skill, _)| short_id(skill)).collect();
        let skills = if fired.is_empty() { "no skill".to_owned() } else { some_of(&fired) };
        Some(line([mark, plain(format!(" {skills} fired"))]))
    }

    pub fn reason(&self) -> Line {
        let why = match (self.slot.run(), self.grade.as_ref().map(|grade| &grade.verdict)) {
            (_, Some(Some(verdict))) => return line([outcome(verdict.outcome), plain(" "), plain(&verdict.reason)]),
            (None, _) if self.slot == ShownSlot::Missing => "Not run yet.",
            (None, _) => "The run has not ended yet.",
            (Some(run), Some(None)) if run.grading => "Being graded…",
            (Some(_), Some(None)) => {
                return join([dim("The judge has not been asked. ").into(), offer(Action::Run, "asks it.")]);
            }
            (Some(run), None) if run.record.ending.is_graded() => {
                "This grader needs the plugin, so it is left out here."
            }
            (Some(_), None) => "The run ended early and was not graded.",
        };
        dim(why).into()
    }
}

impl VerdictGrid {
    pub fn arm(&self) -> Arm {
        self.arm.clone().unwrap_or(Arm::WITH)
    }

    /// With its frame.
    pub fn height(graders: usize) -> u16 {
        cells(graders) + REASON_ROWS + 2
    }

    pub fn verdict(&self, row: &Row) -> Option<ShownVerdict> {
        let grader = row.case()?.graders.get(self.cursor.index)?.clone();
        let slot = row.scored(&self.arm()).map_or(ShownSlot::Missing, |cell| ShownSlot::at(cell, self.run));
        let grade = slot.run().and_then(|run| grade(run, self.cursor.index)).cloned();
        Some(ShownVerdict { grader, arm: self.arm(), index: self.run, slot, grade })
    }

    /// The with-arm's first verdict that is not a pass, or else its first.
    pub fn point_at_failure(&mut self, row: &Row) {
        let failure = |(index, slot): (usize, ShownSlot)| {
            let is_bad = |grade: &&Grade| grade.outcome().is_some_and(|outcome| outcome != Outcome::Pass);
            Some((slot.run()?.grades.iter().find(is_bad)?.grader, index))
        };
        let found = row.scored(&Arm::WITH).and_then(|cell| ShownSlot::all(cell).enumerate().find_map(failure));
        (self.cursor.index, self.run) = found.unwrap_or_default();
        self.arm = None;
    }

    pub fn act(&mut self, action: Action, row: &Row) {
        let columns = columns(row);
        let column = match action {
            Action::Move(motion) => return self.cursor.go(motion, row.case().map_or(0, |case| case.graders.len())),
            Action::Sideways(step) | Action::NextRun(step) => cycle(self.column(&columns), step, columns.len()),
            Action::Column(column) => column,
            _ => return,
        };
        if let Some(&(arm, run)) = columns.get(column) {
            self.arm = Some(arm.clone());
            self.run = run;
        }
    }

    fn column(&self, columns: &[(&Arm, usize)]) -> usize {
        columns.iter().position(|&column| column == (&self.arm(), self.run)).unwrap_or_default()
    }

    pub fn draw(&mut self, row: Option<&Row>, judge: &JudgeReview, state: &State, canvas: &mut Canvas, area: Rect) {
        let Some((row, case)) = row.and_then(|row| Some((row, row.case()?))) else {
            let fault = row.and_then(first_fault).map(|fault| explain(fault, state));
            let title = if fault.is_some() { "Fault" } else { "Graders" };
            let inner = canvas.pane(Pane::Graders, area, plain(title), Line::default());
            return canvas.paragraphs(inner, fault.unwrap_or_else(|| vec![offer(Action::New, "makes a case")]));
        };
        let columns = columns(row);
        let places = place(&columns, self.column(&columns), usize::from(area.width).saturating_sub(NAME_WIDTH + 4));
        let grid_width = places.last().map_or(0, |last| last.offset + last.width);
        let name_width = usize::from(area.width).saturating_sub(grid_width + 4);
        let headings = places.chunk_by(|a, b| columns[a.column].0 == columns[b.column].0).map(|of_arm| {
            let name = columns[of_arm[0].column].0.to_string();
            join([blank(1).into(), left(dim(name), of_arm.iter().map(|place| place.width).sum::<usize>() - 1)])
        });
        let inner = canvas.pane(Pane::Graders, area, plain("Graders"), join(headings));

        let listed = cells(case.graders.len()).min(inner.height.saturating_sub(REASON_ROWS - 1).max(1));
        let [grid, below] = inner.layout(&Layout::vertical([Constraint::Length(listed), Constraint::Fill(1)]));
        let focused = canvas.is_focused(Pane::Graders) || canvas.is_focused(Pane::Evidence);
        let chosen = self.column(&columns);
        let slot =
            |&(arm, run): &(&Arm, usize)| row.scored(arm).map_or(ShownSlot::Missing, |cell| ShownSlot::at(cell, run));
        let slots: Vec<_> = places.iter().map(|place| slot(&columns[place.column])).collect();
        let indicators = case.indicators(row.scored(&Arm::WITHOUT).is_some());
        canvas.list(grid, &mut self.cursor, case.graders.len(), focused, |index, style| {
            let grader = &case.graders[index];
            let note = match grader.weight {
                _ if indicators[index] => "not scored".to_owned(),
                1.0 => String::new(),
                weight => format!("weight {weight}"),
            };
            let name = span(&grader.name, if style == theme::PLAIN { style } else { theme::BOLD });
            let has_room = name.width() + note.len() < name_width;
            let marks = places.iter().zip(&slots).map(|(place, slot)| {
                let mark = slot.mark(state.now, |run| mark(run, index, state));
                let is_chosen = style == theme::SELECTED && place.column == chosen;
                let sign = slot.run().map_or(blank(1), |run| sign(run, index, &grader.name, judge));
                left(line([sign, if is_chosen { mark.patch_style(style) } else { mark }]), place.width)
            });
            join(std::iter::once(spread(name, dim(if has_room { &note } else { "" }), name_width)).chain(marks))
        });
        for place in &places {
            let x = grid.x.saturating_add((1 + name_width + place.offset) as u16);
            canvas.on_click(Rect { x, width: 2, ..grid }.intersection(grid), Action::Column(place.column));
        }
        self.draw_reason(row, judge, state, canvas, below);
    }

    /// Beneath it come the case's own faults and findings, as far as there is room.
    fn draw_reason(&self, row: &Row, judge: &JudgeReview, state: &State, canvas: &mut Canvas, area: Rect) {
        let mut paragraphs = vec![Line::default(); usize::from(area.height > REASON_ROWS)];
        if let Some(verdict) = self.verdict(row) {
            let mut reason = verdict.what_fired().unwrap_or_else(|| verdict.reason());
            if let Some(grade) = &verdict.grade {
                reason.spans.insert(0, dim(format!("{}: ", verdict.whose())));
                if grade.weight.is_none() {
                    reason.push_span(dim(" (not scored, as it can pass only with the plugin)"));
                }
            }
            if let (Some(judged), Some(run)) = (verdict.judged(), verdict.slot.id()) {
                if judged.flipped {
                    reason.push_span(span(" * It has flipped.", theme::WARN));
                }
                match judge.label(run, &verdict.grader.name) {
                    Some(label) if label.should_pass == judged.passed() => {
                        reason.push_span(dim(" = Your label agrees."))
                    }
                    Some(_) => reason.push_span(span(" ≠ Your label disagrees.", theme::WARN)),
                    None => {}
                }
            }
            paragraphs.push(reason);
        }
        let findings = state.board.findings.iter().filter(|finding| finding.case.as_ref() == Some(&row.entry.id));
        for finding in findings.take(usize::from(area.height)) {
            paragraphs.push(Line::default());
            paragraphs.extend(explain(&finding.diagnostic, state));
        }
        canvas.paragraphs(area, paragraphs);
    }
}

/// Where a column of the grid is drawn.
struct ColumnPlace {
    column: usize,
    offset: usize,
    width: usize,
}

/// As many columns as fit in `room`, the chosen one among them. An arm's last column leaves room for the arm's name.
fn place(columns: &[(&Arm, usize)], chosen: usize, room: usize) -> Vec<ColumnPlace> {
    let width = |column: usize| {
        let (arm, run) = columns[column];
        let for_name = (plain(arm.to_string()).width().min(MAX_ARM_NAME) + 1).saturating_sub(2 * run);
        match columns.get(column + 1) {
            Some(&(_, 1..)) => 2,
            Some(_) => for_name.max(3),
            None => for_name.max(2),
        }
    };
    let mut used = 0;
    let fits = |&column: &usize| {
        used += width(column);
        used <= room
    };
    let first = (0..columns.len().min(chosen + 1)).rev().take_while(fits).last().unwrap_or(chosen);
    let places = (first..columns.len()).scan(0, |offset, column| {
        *offset += width(column);
        Some(ColumnPlace { column, offset: *offset - width(column), width: width(column) })
    });
    places.take_while(|place| place.offset + place.width <= room).collect()
}

fn columns(row: &Row) -> Vec<(&Arm, usize)> {
    let scored = row.cells.iter().filter(|cell| cell.purpose == Purpose::Score);
    scored.flat_map(|cell| (0..cell.slots.len()).map(|run| (&cell.arm, run))).collect()
}

fn grade(run: &Run, grader: usize) -> Option<&Grade> {
    run.grades.iter().find(|grade| grade.grader == grader)
}

fn mark(run: &Run, grader: usize, state: &State) -> Span {
    match grade(run, grader).map(Grade::outcome) {
        Some(Some(verdict)) => outcome(verdict),
        Some(None) if run.grading => figures::spinner(state.now),
        Some(None) => dim("?"),
        None if run.record.ending.is_graded() => plain(" "),
        None => tick(None),
    }
}

/// What stands before a judged verdict's mark: that it has flipped, or how it compares with its label.
fn sign(run: &Run, grader: usize, name: &str, judge: &JudgeReview) -> Span {
    let Some(verdict) = grade(run, grader).and_then(|grade| grade.verdict.as_ref()) else { return blank(1) };
    match judge.label(run.record.id, name) {
        _ if verdict.flipped => span("*", theme::WARN),
        _ if verdict.votes.is_empty() => blank(1),
        Some(label) if label.should_pass == verdict.passed() => dim("="),
        Some(_) => span("≠", theme::WARN),
        None => blank(1),
    }
}

fn outcome(outcome: Outcome) -> Span {
    tick((outcome != Outcome::Ungraded).then_some(outcome == Outcome::Pass))
}

/// Why a case does not load.
pub fn first_fault(row: &Row) -> Option<&Diagnostic> {
    row.entry.problems.iter().min_by_key(|problem| problem.severity)
}
