//! The Triggers screen: which skill fires on which prompt, beside the line that the model chooses it by.

mod grid;
mod listing;

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Rect};

use super::run_pane::{RUN_KEYS, RunPane, TRANSCRIPT_KEYS};
use super::screen::{Screen, is_solo, is_wide};
use crate::engine::{Firing, Row};
use crate::model::arm::Arm;
use crate::model::case::{CaseId, Origin, TriggerPrompt};
use crate::model::plugin::Component;
use crate::model::run::Purpose;
use crate::tui::action::{Action, Pane};
use crate::tui::attempt::first_failure;
use crate::tui::dialogs::new_case;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{READING, Scope, bind};
use crate::tui::remedy::skill_at_issue;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::{Cursor, cycle};
use crate::tui::widgets::pager::Pager;

static KEYS: Scope = Scope {
    title: "Triggers",
    bindings: &[
        bind(Action::New, "try a prompt", "Type a prompt and probe it at once"),
        bind(Action::Keep, "", "Save the typed prompt as a case"),
        bind(Action::Remove, "", "Drop the typed prompt"),
        bind(Action::Pick, "pick", "Pick the prompt, or leave it out"),
        bind(Action::FailingOnly, "", "List only the prompts that misfire"),
    ],
};

pub struct Triggers {
    /// The rows that can be probed.
    rows: Vec<Arc<Row>>,
    cursor: Cursor,
    current: Option<CaseId>,
    /// An index into the suite's skills.
    skill: usize,
    misfires_only: bool,
    listing: Pager,
    probe: RunPane,
}

impl Default for Triggers {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            cursor: Cursor::default(),
            current: None,
            skill: 0,
            misfires_only: false,
            listing: Pager::default(),
            probe: RunPane::new(Arm::With, Purpose::Probe),
        }
    }
}

impl Triggers {
    fn row(&self) -> Option<&Arc<Row>> {
        self.rows.get(self.cursor.index)
    }

    fn skill<'a>(&self, state: &'a State) -> Option<&'a Component> {
        state.board.suite.skills().nth(self.skill)
    }

    /// The prompt in focus, if it was typed and has no folder.
    fn typed(&self, state: &mut State) -> Option<TriggerPrompt> {
        let case = self.row()?.case().filter(|case| case.origin == Origin::Trigger);
        let typed =
            case.and_then(|case| state.settings.prompts.iter().find(|typed| typed.prompt == case.task.prompt)).cloned();
        if typed.is_none() {
            state.hint("This prompt is a case already.");
        }
        typed
    }

    /// Turns to the skill that the prompt is about, and to a run in which it went wrong.
    fn follow_row(&mut self, state: &mut State) {
        let id = self.row().map(|row| row.entry.id.clone());
        let is_new = std::mem::replace(&mut self.current, id) != self.current;
        state.picks.focus.clone_from(&self.current);
        let Some(row) = self.row().filter(|_| is_new).cloned() else { return };
        let at_issue = skill_at_issue(&row);
        self.skill =
            state.board.suite.skills().position(|skill| Some(&skill.id) == at_issue.as_ref()).unwrap_or(self.skill);
        self.probe.turn_to_run(row.cell(&self.probe.arm, Purpose::Probe).and_then(first_failure).unwrap_or_default());
    }

    fn draw_pane(&mut self, pane: Pane, state: &mut State, canvas: &mut Canvas, area: Rect) {
        match pane {
            Pane::Probe => self.probe.draw(pane, state, canvas, area),
            Pane::Listing => self.draw_listing(state, canvas, area),
            _ => self.draw_grid(state, canvas, area),
        }
    }
}

impl Screen for Triggers {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        match pane {
            Pane::Prompts => vec![&KEYS, &RUN_KEYS],
            Pane::Listing => vec![&READING],
            _ => vec![&TRANSCRIPT_KEYS, &READING, &RUN_KEYS],
        }
    }

    fn refresh(&mut self, state: &mut State) {
        if state.board.rows().any(|row| Some(&row.entry.id) == state.awaited.as_ref()) {
            self.misfires_only = false;
        }
        let is_listed = |row: &&Arc<Row>| match self.misfires_only {
            true => Firing::in_arm(row, &Arm::With).is_some_and(|firing| firing.correct < firing.runs + firing.errors),
            false => row.cell(&Arm::With, Purpose::Probe).is_some(),
        };
        self.rows = state.board.rows.iter().filter(is_listed).cloned().collect();
        let find = |id: &Option<CaseId>| self.rows.iter().position(|row| Some(&row.entry.id) == id.as_ref());
        let (awaited, kept) = (find(&state.awaited), find(&state.picks.focus).or(find(&self.current)));
        state.awaited.take_if(|_| awaited.is_some());
        self.cursor.select(awaited.or(kept).unwrap_or(self.cursor.index), self.rows.len());
        self.follow_row(state);
        self.skill = self.skill.min(state.board.suite.skills().count().saturating_sub(1));
        self.listing.blocks = self.skill(state).map(|skill| listing::blocks(skill, state)).unwrap_or_default();
        self.probe.refresh(self.rows.get(self.cursor.index).map(|row| &**row), state);
    }

    fn act(&mut self, pane: Pane, action: Action, state: &mut State) {
        match (pane, action) {
            (Pane::Prompts, Action::Move(motion)) => {
                self.cursor.go(motion, self.rows.len());
                self.follow_row(state);
            }
            (Pane::Prompts, Action::Open) => state.focus = Pane::Probe,
            (Pane::Prompts, Action::Back) => self.misfires_only = false,
            (Pane::Probe, Action::Sideways(step)) => self.probe.act(Action::NextRun(step), state),
            (_, Action::Sideways(step)) => self.skill = cycle(self.skill, step, state.board.suite.skills().count()),
            (_, Action::Column(skill)) => self.skill = skill,
            (_, Action::FailingOnly) => self.misfires_only ^= true,
            (_, Action::Pick) => state.toggle_picks(self.current.iter().cloned().collect()),
            (_, Action::New) => new_case::open_to_probe(&self.in_focus(state), state),
            (_, Action::Keep) => {
                if let Some(typed) = self.typed(state) {
                    new_case::save(typed, state);
                }
            }
            (_, Action::Remove) => {
                if let Some(typed) = self.typed(state) {
                    state.configure(|settings| settings.prompts.retain(|other| *other != typed));
                }
            }
            (_, Action::NextArm) => self.probe.next_arm(&grid::arms(&self.rows)),
            _ => self.probe.act(action, state),
        }
    }

    fn pager<'a>(&'a mut self, pane: Pane, state: &'a mut State) -> Option<&'a mut Pager> {
        match pane {
            Pane::Probe => self.probe.pager(state),
            Pane::Listing => Some(&mut self.listing),
            _ => None,
        }
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let (case, skill) = (self.row().and_then(|row| row.case()), self.skill(state));
        let prompt =
            case.filter(|case| case.origin != Origin::Trigger && state.focus != Pane::Listing).map(|case| &case.place);
        InFocus {
            cases: self.current.iter().cloned().collect(),
            skill: skill.map(|skill| skill.id.clone()),
            place: prompt.or(skill.map(|skill| &skill.place)).cloned(),
            text: case.map(|case| case.task.prompt.clone()),
        }
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        if is_solo(state, area) {
            return self.draw_pane(state.focus, state, canvas, area);
        }
        let (grid, [listing, probe]) = if is_wide(area) {
            let [grid, rest] = area.layout(&Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]));
            let height = self.listing.height_at(rest.width - 2, rest.height * 2 / 3) + 2;
            (grid, rest.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)])))
        } else {
            let height = self.grid_height().min(area.height / 2);
            let [grid, rest] = area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]));
            (grid, rest.layout(&Layout::horizontal([Constraint::Fill(5), Constraint::Fill(4)])))
        };
        for (pane, area) in [(Pane::Prompts, grid), (Pane::Listing, listing), (Pane::Probe, probe)] {
            self.draw_pane(pane, state, canvas, area);
        }
    }
}
