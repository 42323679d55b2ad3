//! A line for each prompt: which skill it wants, how its runs went, and which skills fired.
//!
//! Each line names only the skills that matter to it, so the grid reads the same with two skills or two hundred.

use std::cmp::Reverse;

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;

use super::TriggersScreen;
use super::list::is_unsaved;
use crate::engine::{CauseKind, Diagnosis, Firing, Instead, Row};
use crate::model::arm::Arm;
use crate::model::plugin::short_id;
use crate::model::run::Purpose;
use crate::model::suite::Suite;
use crate::model::text::{counted, one_line};
use crate::tui::action::{Action, Pane};
use crate::tui::captions;
use crate::tui::keymap::offer;
use crate::tui::remedy::advise;
use crate::tui::shown_slot::marks;
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::figures::pick;
use crate::tui::widgets::text::{Line, Span, blank, dim, fit, join, left, line, plain, span, spread, titled};
use crate::tui::widgets::theme;
use crate::view::triggers::{RIVAL_NOTE, wants};

/// The pointer and the pick.
const MARGIN: usize = 3;
const RUNS_WIDTH: usize = 7;
const ARM_WIDTH: usize = 13;

/// What a click on a column of skills means.
pub const WANTED_COLUMN: usize = 0;
const FIRED_COLUMN: usize = 1;

struct Widths {
    prompt: usize,
    wants: usize,
    fired: usize,
}

impl Widths {
    fn within(width: usize, arms: &[Arm]) -> Self {
        let room = width.saturating_sub(MARGIN + 1 + arms.iter().map(runs_width).sum::<usize>());
        let wants = (room / 4).min(26);
        let fired = (room * 2 / 7).min(40);
        Self { prompt: room - wants - fired, wants, fired }
    }
}

fn runs_width(arm: &Arm) -> usize {
    if *arm == Arm::WITH { RUNS_WIDTH } else { ARM_WIDTH }
}

fn column(text: impl Into<Line>, width: usize) -> Line {
    left(join([blank(1).into(), text.into()]), width)
}

impl TriggersScreen {
    /// With its frame, its heading and the lines about the prompt in focus.
    pub(super) fn grid_height(&self) -> u16 {
        cells(self.prompts.len().max(2) + 5)
    }

    pub(super) fn draw_grid(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.pane(Pane::Prompts, area, self.grid_title(), aside(state));
        canvas.footnote(area, captions::identity(state));
        if self.prompts.len() == 0 {
            return canvas.paragraphs(inner, self.advice());
        }
        let arms = self.arms();
        let widths = Widths::within(inner.width.into(), &arms);
        let [heading, list, verdict] =
            inner.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(2)]));
        canvas.lines(heading, [self.heading(&arms, &widths)]);

        let mut cursor = std::mem::take(&mut self.prompts.cursor);
        canvas.list(list, &mut cursor, self.prompts.len(), canvas.is_focused(Pane::Prompts), |index, style| {
            self.prompts.get(index).map(|row| self.grid_line(row, style, &arms, &widths, state)).unwrap_or_default()
        });
        self.prompts.cursor = cursor;

        let wants = Rect { x: list.x + cells(MARGIN + widths.prompt), width: cells(widths.wants), ..list };
        let fired =
            Rect { x: list.right().saturating_sub(cells(widths.fired + 1)), width: cells(widths.fired), ..list };
        canvas.on_click(wants, Action::Column(WANTED_COLUMN));
        canvas.on_click(fired, Action::Column(FIRED_COLUMN));

        if let Some(row) = self.prompts.in_focus() {
            let area = verdict.inner(Margin::new(1, 0));
            canvas.lines(area, self.verdict(row, area.width.into()));
        }
    }

    /// A cause or a note, and then the result with the key that comes next.
    fn verdict(&self, row: &Row, width: usize) -> [Line; 2] {
        if let (None, Some(problem)) = (row.case(), row.entry.problems.first()) {
            let keys = join([offer(Action::Edit, "gives it another skill  "), offer(Action::Remove, "drops it")]);
            return [span(&problem.message, theme::BAD).into(), keys];
        }
        let firing = Firing::in_arm(row, &self.probe.arm).unwrap_or_default();
        let has_rival = !row.should_fire.is_empty() && firing.fired.keys().any(|id| !row.should_fire.contains(id));
        let advice = self.diagnosis.as_ref().and_then(advise);
        // The result says it already if the cause is only that Claude chose otherwise.
        let cause = self.diagnosis.as_ref().and_then(Diagnosis::likeliest).map(|cause| cause.kind);
        let is_choice = matches!(cause, Some(CauseKind::Stolen | CauseKind::NotChosen | CauseKind::FalseFire));
        let note = match &advice {
            Some((cause, _)) if !is_choice => cause.clone().into(),
            _ if !firing.missed.is_empty() => offer(Action::Explain, "finds out why it misses"),
            _ => dim(if has_rival { RIVAL_NOTE } else { "" }).into(),
        };
        let step = advice.map_or_else(|| next_step(row, &firing), |(_, key)| key);
        [note, spread(result(&firing), step, width)]
    }

    fn grid_title(&self) -> Line {
        let filter = &self.prompts.filter;
        let mut title = titled("Prompts", self.prompts.len());
        if filter.misfires_only {
            title.push_span(span(" misfiring", theme::WARN));
        }
        if !filter.text.is_empty() {
            title.push_span(span(format!(" /{}", filter.text), theme::WARN));
        }
        title
    }

    fn advice(&self) -> Vec<Line> {
        let filter = &self.prompts.filter;
        if filter.misfires_only || !filter.text.is_empty() {
            let none = if filter.text.is_empty() { "No prompt misfires." } else { "No prompt matches." };
            return vec![dim(none).into(), offer(Action::Back, "lists them all")];
        }
        vec![
            dim("Does Claude pick your skill? Give it prompts that a user would type.").into(),
            offer(Action::New, "tries a prompt at once, or paste several"),
            offer(Action::ProposePrompts, "has a model write some"),
            offer(Action::LoadSet, "loads a file of prompts"),
        ]
    }

    fn heading(&self, arms: &[Arm], widths: &Widths) -> Line {
        let is_alone = arms.len() == 1;
        let runs = arms.iter().map(|arm| {
            let style = if !is_alone && *arm == self.probe.arm { theme::PLAIN.underlined() } else { theme::DIM };
            column(span(if is_alone { "runs".to_owned() } else { arm.to_string() }, style), runs_width(arm))
        });
        let fired = if is_alone { "what fired".to_owned() } else { format!("what fired, {}", self.probe.arm) };
        let start = [blank(MARGIN + widths.prompt).into(), column(dim("wants"), widths.wants)];
        join(start.into_iter().chain(runs).chain([column(dim(fired), widths.fired)]))
    }

    fn grid_line(&self, row: &Row, style: Style, arms: &[Arm], widths: &Widths, state: &State) -> Line {
        let text = span(one_line(row.case().map_or(&row.entry.name, |case| &case.task.prompt), widths.prompt), style);
        let prompt = spread(text, span(if is_unsaved(row) { "*" } else { "" }, theme::WARN), widths.prompt);
        let is_picked = !state.picks.skipped_cases.contains(&row.entry.id);
        let wants = match row.case() {
            Some(_) => plain(wants(&row.should_fire, &row.must_not_fire, &state.board.suite)),
            None => span("✗ skill is gone", theme::BAD),
        };
        let runs = arms.iter().map(|arm| {
            let marks = row.cell(arm, Purpose::Probe).map(|cell| marks(cell, RUNS_WIDTH - 1, state.now));
            column(marks.unwrap_or_default(), runs_width(arm))
        });
        let fired = what_fired(row, &self.probe.arm, &state.board.suite, widths.fired.saturating_sub(1));
        let fired = column(fired, widths.fired);
        let start = [pick(usize::from(is_picked), 1).into(), prompt, column(wants, widths.wants)];
        join(start.into_iter().chain(runs).chain([fired]))
    }
}

/// The unsaved prompts, or without any, which plugins a run loads.
fn aside(state: &State) -> Line {
    let suite = &state.board.suite;
    match state.settings.prompts.len() {
        0 if suite.plugins.len() < 2 => Line::default(),
        0 if suite.together => join([
            dim(format!("all {} plugins together  ", suite.plugins.len())).into(),
            offer(Action::Together, "apart"),
        ]),
        0 => join([dim("each plugin alone  ").into(), offer(Action::Together, "together")]),
        count => join([span(format!("* {count} unsaved  "), theme::WARN).into(), offer(Action::KeepAll, "saves all")]),
    }
}

/// `proofread 3/3 +1`: the skills that fired and fit, those that should not have first. Outdated counts are dim.
fn what_fired(row: &Row, arm: &Arm, suite: &Suite, width: usize) -> Line {
    let Some(cell) = row.cell(arm, Purpose::Probe) else { return Line::default() };
    let is_stale = cell.runs().next().is_none();
    let firing = if is_stale { Firing::of(row, &cell.stale) } else { Firing::of(row, cell.runs()) };
    let mut text = Line::from(dim(if is_stale && firing.runs > 0 { "~" } else { "" }));
    if firing.runs > 0 && firing.fired.is_empty() {
        text.push_span(dim("no skill"));
    }
    let mut fired: Vec<_> = firing.fired.iter().collect();
    fired.sort_by_key(|(skill, times)| (row.should_fire.contains(skill), Reverse(**times)));
    for (index, (skill, times)) in fired.iter().enumerate() {
        let style = if is_stale { theme::DIM } else { style_of(row, skill) };
        let name = span(format!("{}{}", if index > 0 { ", " } else { "" }, suite.brief_id(skill)), style);
        let count = span(format!(" {times}/{}", firing.runs), style);
        let room = width.saturating_sub(text.width() + count.width() + more(fired.len() - index - 1).width());
        if index > 0 && name.width() > room {
            return text + more(fired.len() - index);
        }
        text.extend(fit(name, room) + count);
    }
    text
}

fn more(hidden: usize) -> Span {
    dim(if hidden == 0 { String::new() } else { format!(" +{hidden}") })
}

fn style_of(row: &Row, skill: &String) -> Style {
    if row.should_fire.contains(skill) {
        theme::GOOD
    } else if row.must_not_fire.contains(skill) || !row.should_fire.is_empty() {
        theme::BAD
    } else {
        theme::PLAIN
    }
}

/// The prompt's runs in words.
fn result(firing: &Firing) -> Line {
    let mut text = Line::default();
    if firing.errors > 0 {
        text.push_span(span(format!("{} not counted; ", counted(firing.errors, "error")), theme::WARN));
    }
    let Some(rate) = firing.rate() else { return text + dim("no answer yet") };
    text.extend(line([
        plain(format!("right in {}/{}", firing.correct, firing.runs)),
        dim(format!(" ({})", rate.interval())),
    ]));
    if !firing.instead.is_empty() {
        let instead: Vec<_> = firing.instead.iter().map(|(instead, times)| in_brief(instead, *times)).collect();
        text.push_span(span(format!("; Claude {}", instead.join(", ")), theme::WARN));
    }
    text
}

fn in_brief(instead: &Instead, times: usize) -> String {
    match instead {
        Instead::ChoseSkill(skill) => format!("chose {} ×{times}", short_id(skill)),
        other => format!("{other} ×{times}"),
    }
}

fn next_step(row: &Row, firing: &Firing) -> Line {
    if firing.runs == 0 {
        offer(Action::Run, "test it")
    } else if !firing.instead.is_empty() {
        offer(Action::Describe, "edit description")
    } else if is_unsaved(row) {
        offer(Action::Keep, "save as a case")
    } else if row.is_foregone(&Arm::WITHOUT) && !row.should_fire.is_empty() {
        offer(Action::AddGrader, "grade the outcome too")
    } else {
        Line::default()
    }
}
