//! The Triggers screen: which skill fires on which prompt, beside the line that the model chooses it by.

mod grid;
mod listing;

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Rect};

pub use self::listing::meters;
use super::action::{Action, Pane};
use super::attempt::first_failure;
use super::context::Context;
use super::job::Job;
use super::overlay::Form;
use super::remedy::skill_at_issue;
use super::screen::{Screen, Subject, is_solo, is_wide};
use super::transcript::Side;
use super::widgets::canvas::Canvas;
use super::widgets::cursor::{Cursor, cycle};
use super::widgets::pager::Pager;
use crate::engine::{Firing, Row};
use crate::model::arm::Arm;
use crate::model::case::{CaseId, Origin, TriggerPrompt};
use crate::model::plugin::Component;
use crate::model::run::Purpose;

pub struct Triggers {
    /// The rows that can be probed.
    rows: Vec<Arc<Row>>,
    cursor: Cursor,
    current: Option<CaseId>,
    /// An index into the suite's skills.
    skill: usize,
    misfires_only: bool,
    listing: Pager,
    probe: Side,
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
            probe: Side::new(Arm::With, Purpose::Probe),
        }
    }
}

impl Triggers {
    fn row(&self) -> Option<&Arc<Row>> {
        self.rows.get(self.cursor.index)
    }

    fn skill<'a>(&self, cx: &'a Context) -> Option<&'a Component> {
        cx.board.suite.skills().nth(self.skill)
    }

    /// The prompt in focus, if it was typed and has no folder.
    fn typed(&self, cx: &mut Context) -> Option<TriggerPrompt> {
        let case = self.row()?.case().filter(|case| case.origin == Origin::Trigger);
        let typed =
            case.and_then(|case| cx.settings.prompts.iter().find(|typed| typed.prompt == case.task.prompt)).cloned();
        if typed.is_none() {
            cx.object("This prompt is a case already.");
        }
        typed
    }

    /// Turns to the skill that the prompt is about, and to a run in which it went wrong.
    fn follow_row(&mut self, cx: &mut Context) {
        let id = self.row().map(|row| row.entry.id.clone());
        let is_new = std::mem::replace(&mut self.current, id) != self.current;
        cx.picks.focus.clone_from(&self.current);
        let Some(row) = self.row().filter(|_| is_new).cloned() else { return };
        let at_issue = skill_at_issue(&row);
        self.skill =
            cx.board.suite.skills().position(|skill| Some(&skill.id) == at_issue.as_ref()).unwrap_or(self.skill);
        self.probe.turn_to_run(row.cell(&self.probe.arm, Purpose::Probe).and_then(first_failure).unwrap_or_default());
    }

    fn draw_pane(&mut self, pane: Pane, cx: &mut Context, canvas: &mut Canvas, area: Rect) {
        match pane {
            Pane::Probe => self.probe.draw(pane, cx, canvas, area),
            Pane::Listing => self.draw_listing(cx, canvas, area),
            _ => self.draw_grid(cx, canvas, area),
        }
    }
}

impl Screen for Triggers {
    fn refresh(&mut self, cx: &mut Context) {
        cx.picks.purpose = Purpose::Probe;
        self.misfires_only &= cx.awaited.is_none();
        let is_listed = |row: &&Arc<Row>| match self.misfires_only {
            true => Firing::in_arm(row, &Arm::With).is_some_and(|firing| firing.correct < firing.runs + firing.errors),
            false => row.cell(&Arm::With, Purpose::Probe).is_some(),
        };
        self.rows = cx.board.rows.iter().filter(is_listed).cloned().collect();
        let find = |id: &Option<CaseId>| self.rows.iter().position(|row| Some(&row.entry.id) == id.as_ref());
        let (awaited, kept) = (find(&cx.awaited), find(&cx.picks.focus).or(find(&self.current)));
        cx.awaited.take_if(|_| awaited.is_some());
        self.cursor.select(awaited.or(kept).unwrap_or(self.cursor.index), self.rows.len());
        self.follow_row(cx);
        self.skill = self.skill.min(cx.board.suite.skills().count().saturating_sub(1));
        self.listing.blocks = self.skill(cx).map(|skill| listing::blocks(skill, cx)).unwrap_or_default();
        self.probe.refresh(self.rows.get(self.cursor.index).map(|row| &**row), cx);
    }

    fn act(&mut self, pane: Pane, action: Action, cx: &mut Context) {
        match (pane, action) {
            (Pane::Prompts, Action::Move(motion)) => {
                self.cursor.go(motion, self.rows.len());
                self.follow_row(cx);
            }
            (Pane::Prompts, Action::Open) => cx.focus = Pane::Probe,
            (Pane::Prompts, Action::Back) => self.misfires_only = false,
            (Pane::Probe, Action::Sideways(step)) => self.probe.act(Action::NextRun(step), cx),
            (_, Action::Sideways(step)) => self.skill = cycle(self.skill, step, cx.board.suite.skills().count()),
            (_, Action::Column(skill)) => self.skill = skill,
            (_, Action::FailingOnly) => self.misfires_only ^= true,
            (_, Action::Pick) => cx.toggle_picks(self.current.iter().cloned().collect()),
            (_, Action::New) => Form::trial(self.skill(cx).map(|skill| skill.id.clone()), cx),
            (_, Action::Keep) => {
                self.typed(cx).into_iter().for_each(|typed| cx.start(Job::NewCase(cx.board.suite.clone(), typed)))
            }
            (_, Action::Remove) => {
                if let Some(typed) = self.typed(cx) {
                    cx.configure(|settings| settings.prompts.retain(|other| *other != typed));
                }
            }
            (_, Action::NextArm) => self.probe.next_arm(&grid::arms(&self.rows)),
            _ => self.probe.act(action, cx),
        }
    }

    fn pager<'a>(&'a mut self, pane: Pane, cx: &'a mut Context) -> Option<&'a mut Pager> {
        match pane {
            Pane::Probe => self.probe.pager(cx),
            Pane::Listing => Some(&mut self.listing),
            _ => None,
        }
    }

    fn subject(&self, cx: &Context) -> Subject {
        let (case, skill) = (self.row().and_then(|row| row.case()), self.skill(cx));
        let prompt =
            case.filter(|case| case.origin != Origin::Trigger && cx.focus != Pane::Listing).map(|case| &case.place);
        Subject {
            cases: self.current.iter().cloned().collect(),
            skill: skill.map(|skill| skill.id.clone()),
            place: prompt.or(skill.map(|skill| &skill.place)).cloned(),
            text: case.map(|case| case.task.prompt.clone()),
        }
    }

    fn draw(&mut self, cx: &mut Context, canvas: &mut Canvas, area: Rect) {
        if is_solo(cx, area) {
            return self.draw_pane(cx.focus, cx, canvas, area);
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
            self.draw_pane(pane, cx, canvas, area);
        }
    }
}
