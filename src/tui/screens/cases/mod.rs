//! The Cases screen: the cases, one case's verdicts, two of its runs side by side, and the Δ.

mod delta;
mod evidence;
mod graders;
mod list;
mod outline;
mod welcome;

use ratatui::layout::{Constraint, Layout, Rect};

use self::delta::Summary;
use self::evidence::Evidence;
use self::graders::Grid;
use self::outline::Outline;
use super::run_pane::{RUN_KEYS, RunPane, TRANSCRIPT_KEYS};
use super::screen::{Screen, is_solo};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::run::Purpose;
use crate::tui::action::{Action, Pane};
use crate::tui::attempt::first_failure;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{READING, Scope, bind};
use crate::tui::memory::{Arrangement, SavedView};
use crate::tui::remedy::{is_failing, skill_at_issue};
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;

/// Narrower than this, the two runs go one above the other.
const SIDE_BY_SIDE: u16 = 72;

static LIST_KEYS: Scope = Scope {
    title: "Cases",
    bindings: &[
        bind(Action::Pick, "pick", "Pick the case or group, or leave it out"),
        bind(Action::PickAll, "", "Pick all that are listed; again, pick none"),
        bind(Action::PickFailed, "", "Pick only the failing cases"),
        bind(Action::Find, "filter", "Filter by name and tag"),
        bind(Action::FailingOnly, "", "List only the failing cases"),
        bind(Action::Sort, "", "Sort by Δ, lowest first"),
    ],
};

static GRADER_KEYS: Scope =
    Scope { title: "Graders", bindings: &[bind(Action::Open, "evidence", "Show what the grader looked at")] };

static VERDICT_KEYS: Scope = Scope {
    title: "On the Cases screen",
    bindings: &[bind(Action::Evidence, "", "Show the evidence for the first failed verdict")],
};

pub struct Cases {
    outline: Outline,
    evidence: Evidence,
    grid: Grid,
    /// The Δ is always against the arm of the second.
    sides: [RunPane; 2],
    /// The case that the grid and the sides were last set up for.
    current: Option<CaseId>,
    /// With the edition of the board, the arm and the width that it was made for.
    summary: Option<((u64, Arm, u16), Summary)>,
}

impl Cases {
    pub fn new(arrangement: Arrangement) -> Self {
        Self {
            outline: Outline::new(arrangement),
            evidence: Evidence::default(),
            grid: Grid::default(),
            sides: [Arm::With, Arm::Without].map(|arm| RunPane::new(arm, Purpose::Score)),
            current: None,
            summary: None,
        }
    }

    fn against(&self) -> &Arm {
        Some(&self.sides[1].arm).filter(|arm| **arm != Arm::With).unwrap_or(&Arm::Without)
    }

    /// The side that a key pressed in this pane is about.
    fn side(&self, pane: Pane) -> usize {
        let in_grid = matches!(pane, Pane::Graders | Pane::Evidence);
        usize::from(pane == Pane::RightRun || (in_grid && self.grid.arm() != self.sides[0].arm))
    }

    /// Shows the run of the verdict under the grid's cursor.
    fn follow_grid(&mut self) {
        let side = self.side(Pane::Graders);
        self.sides[side].turn_to(self.grid.arm(), self.grid.run);
    }

    fn act_on_list(&mut self, action: Action, state: &mut State) {
        let pick_only = |wanted: Vec<CaseId>, state: &mut State| {
            state.picks.skipped_cases = state.board.suite.entries.iter().map(|entry| entry.id.clone()).collect();
            state.toggle_picks(wanted);
        };
        match action {
            Action::Move(motion) => self.outline.go(motion),
            Action::Open if self.outline.fold(None) => {}
            Action::Open => state.focus = Pane::LeftRun,
            Action::Sideways(step) if self.outline.fold(Some(step < 0)) => {}
            Action::Sideways(step) => self.act(Pane::Cases, Action::NextRun(step), state),
            Action::Back => self.outline.show_all(),
            Action::Pick => state.toggle_picks(self.outline.focused_cases(&state.board)),
            Action::PickAll => {
                let before = state.picks.skipped_cases.clone();
                pick_only(self.outline.listed_cases(&state.board), state);
                if state.picks.skipped_cases == before {
                    pick_only(Vec::new(), state);
                }
            }
            Action::PickFailed => {
                pick_only(
                    state.board.rows().filter(|row| is_failing(row)).map(|row| row.entry.id.clone()).collect(),
                    state,
                );
            }
            Action::FailingOnly => self.outline.arrangement.failing_only ^= true,
            Action::Sort => self.outline.arrangement.by_delta ^= true,
            _ => self.sides[0].act(action, state),
        }
    }

    fn suite_summary(&mut self, state: &State, width: u16) -> Summary {
        let key = (state.edition, self.against().clone(), width);
        let kept = self.summary.take().filter(|(made_for, _)| *made_for == key);
        let summary = kept.map_or_else(|| Summary::of_suite(&key.1, state, width), |(_, summary)| summary);
        self.summary.insert((key, summary)).1.clone()
    }

    fn draw_pane(&mut self, pane: Pane, state: &mut State, canvas: &mut Canvas, area: Rect) {
        let row = self.outline.row(&state.board);
        match pane {
            Pane::Graders => self.grid.draw(row.as_deref(), state, canvas, area),
            Pane::Evidence => self.evidence.draw(row.and_then(|row| self.grid.verdict(&row)), canvas, area),
            Pane::LeftRun | Pane::RightRun => self.sides[self.side(pane)].draw(pane, state, canvas, area),
            _ => {
                let against = self.against().clone();
                list::draw(&mut self.outline, &against, state, canvas, area);
            }
        }
    }
}

impl Screen for Cases {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        match pane {
            Pane::Cases => vec![&LIST_KEYS, &VERDICT_KEYS, &RUN_KEYS],
            Pane::Graders => vec![&GRADER_KEYS, &VERDICT_KEYS, &RUN_KEYS],
            Pane::Evidence => vec![&READING],
            _ => vec![&TRANSCRIPT_KEYS, &READING, &VERDICT_KEYS, &RUN_KEYS],
        }
    }

    fn filter(&self, pane: Pane) -> Option<&str> {
        (pane == Pane::Cases).then_some(&self.outline.filter)
    }

    fn set_filter(&mut self, filter: String) {
        self.outline.set_filter(filter);
    }

    fn save(&self, saved: &mut SavedView) {
        saved.arrangement = self.outline.arrangement.clone();
    }

    fn refresh(&mut self, state: &mut State) {
        if !matches!(self.sides[1].arm, Arm::With | Arm::Without)
            && !state.settings.comparisons.contains(&self.sides[1].arm)
        {
            self.sides[1].turn_to(Arm::Without, self.sides[1].index);
        }
        if let Some(chosen_elsewhere) = state.picks.focus.as_ref().filter(|_| state.picks.focus != self.current) {
            self.outline.turn_to(chosen_elsewhere);
        }
        let against = self.against().clone();
        self.outline.arrange(&against, state);
        let row = self.outline.row(&state.board);
        state.picks.focus = row.as_ref().map(|row| row.entry.id.clone());
        if self.current != state.picks.focus {
            self.current.clone_from(&state.picks.focus);
            let index = row.as_ref().and_then(|row| first_failure(row.scored(&Arm::With)?)).unwrap_or_default();
            self.sides.iter_mut().for_each(|side| side.turn_to_run(index));
            self.grid = Grid::default();
        }
        if row.as_ref().is_some_and(|row| row.case().is_none()) && state.focus != Pane::Graders {
            state.focus = Pane::Cases;
        }
        self.sides.iter_mut().for_each(|side| side.refresh(row.as_deref(), state));
        if let Some(row) = &row {
            if !matches!(state.focus, Pane::Graders | Pane::Evidence) {
                self.grid.point_at_failure(row);
            }
            if let Some(verdict) = self.grid.verdict(row).filter(|_| state.focus == Pane::Evidence) {
                self.evidence.refresh(verdict, state);
            }
        }
    }

    fn act(&mut self, pane: Pane, action: Action, state: &mut State) {
        let row = self.outline.row(&state.board);
        match (pane, action, row) {
            (_, Action::NextArm, _) => self.sides[usize::from(pane != Pane::LeftRun)].next_arm(&state.board.arms()),
            (_, Action::Evidence, Some(row)) | (Pane::Graders, Action::Open, Some(row)) => {
                if action == Action::Evidence {
                    self.grid.point_at_failure(&row);
                }
                self.follow_grid();
                state.focus = if row.case().is_some() { Pane::Evidence } else { Pane::Graders };
            }
            (
                Pane::Graders | Pane::Evidence,
                Action::Move(_) | Action::Sideways(_) | Action::NextRun(_) | Action::Column(_),
                Some(row),
            ) => {
                self.grid.act(action, &row);
                self.follow_grid();
            }
            (Pane::Cases, Action::NextRun(_), _) => {
                self.sides[0].act(action, state);
                self.sides[1].turn_to_run(self.sides[0].index);
            }
            (Pane::Cases, ..) => self.act_on_list(action, state),
            (_, Action::Sideways(step), _) => self.sides[self.side(pane)].act(Action::NextRun(step), state),
            _ => self.sides[self.side(pane)].act(action, state),
        }
    }

    fn pager<'a>(&'a mut self, pane: Pane, state: &'a mut State) -> Option<&'a mut Pager> {
        match pane {
            Pane::LeftRun | Pane::RightRun => self.sides[self.side(pane)].pager(state),
            Pane::Evidence => Some(self.evidence.pager()),
            _ => None,
        }
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let cases = self.outline.focused_cases(&state.board);
        let Some(row) = self.outline.row(&state.board) else { return InFocus { cases, ..InFocus::default() } };
        let skill = skill_at_issue(&row);
        let in_grid = matches!(state.focus, Pane::Graders | Pane::Evidence);
        let (place, text) = match (row.case(), self.grid.verdict(&row).filter(|_| in_grid)) {
            (_, Some(verdict)) => (Some(verdict.grader.place.clone()), Some(verdict.reason().to_string())),
            (Some(case), None) => (Some(case.place.clone()), Some(case.task.prompt.clone())),
            (None, None) => graders::first_fault(&row).map(|fault| (fault.place.clone(), fault.to_string())).unzip(),
        };
        InFocus { cases, skill, place, text }
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        if state.board.suite.entries.is_empty() {
            return welcome::draw(state, canvas, area);
        }
        if is_solo(state, area) {
            return self.draw_pane(state.focus, state, canvas, area);
        }
        let row = self.outline.row(&state.board);
        let mut summary = self.suite_summary(state, area.width);
        row.iter().for_each(|row| summary.add_case(row, self.against(), state));
        let [body, bottom] = area.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(summary.height().min(area.height / 3)),
        ]));
        summary.draw(state, canvas, bottom);

        let left_width = list::width(&state.board, area.width);
        let [left, right] = body.layout(&Layout::horizontal([Constraint::Length(left_width), Constraint::Fill(1)]));
        if row.as_ref().is_some_and(|row| row.case().is_none()) {
            self.draw_pane(Pane::Cases, state, canvas, left);
            return self.draw_pane(Pane::Graders, state, canvas, right);
        }
        let for_grid = Grid::height(row.as_deref()).min(left.height / 2);
        let for_list = self.outline.height().max(left.height / 3).min(left.height - for_grid);
        let [list, grid] = left.layout(&Layout::vertical([Constraint::Length(for_list), Constraint::Fill(1)]));
        self.draw_pane(Pane::Cases, state, canvas, list);
        self.draw_pane(Pane::Graders, state, canvas, grid);

        let shown = |side: &RunPane| {
            side.shown()
                .is_some_and(|shown| shown.attempt.id().is_some() || !state.picks.skipped_arms.contains(&side.arm))
        };
        match (state.focus, shown(&self.sides[0]), shown(&self.sides[1])) {
            (Pane::Evidence, ..) => self.draw_pane(Pane::Evidence, state, canvas, right),
            (focus, _, false) if focus != Pane::RightRun => self.draw_pane(Pane::LeftRun, state, canvas, right),
            (focus, false, true) if focus != Pane::LeftRun => self.draw_pane(Pane::RightRun, state, canvas, right),
            _ => {
                let halves = [Constraint::Fill(1); 2];
                let layout =
                    if right.width < SIDE_BY_SIDE { Layout::vertical(halves) } else { Layout::horizontal(halves) };
                let [first, second] = right.layout(&layout);
                self.draw_pane(Pane::LeftRun, state, canvas, first);
                self.draw_pane(Pane::RightRun, state, canvas, second);
            }
        }
    }
}
