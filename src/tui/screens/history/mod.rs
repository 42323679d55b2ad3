//! The History screen: each saved revision of the plugin, what it changed and what that did to the results.

mod changes;
mod trend;

use ratatui::layout::{Constraint, Layout, Rect};

use self::changes::Comparison;
use super::screen::{Screen, is_solo, is_wide};
use super::stored_page::StoredPage;
use crate::engine::{Board, Command};
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::tui::action::{Action, Pane};
use crate::tui::captions::revision_summary;
use crate::tui::dialogs::arms::add_arm;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{READING, Scope, bind, offer};
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, dim, join, left, plain, right, span, spread, titled};
use crate::tui::widgets::{figures, theme};

const FIGURE: usize = 7;

static KEYS: Scope = Scope {
    title: "History",
    bindings: &[
        bind(Action::Pick, "compare", "Compare other revisions with this one, not with their parents"),
        bind(Action::Restore, "restore", "Restore the revision"),
        bind(Action::AddArm, "as arm", "Add the revision as an arm"),
    ],
};

#[derive(Default)]
pub struct History {
    changes: StoredPage<Comparison>,
    /// Newest first.
    cursor: Cursor,
    /// `None` stays on the newest revision as more are saved.
    chosen: Option<Digest>,
    /// What to compare with, in place of each revision's parent.
    base: Option<Digest>,
}

impl History {
    fn revision<'a>(&self, board: &'a Board) -> Option<&'a Revision> {
        board.history.iter().nth_back(self.cursor.index)
    }

    fn earlier<'a>(&self, revision: &Revision, board: &'a Board) -> Option<&'a Revision> {
        board.revision(self.base.filter(|&base| base != revision.id).or(revision.parent)?)
    }

    fn draw_list(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let board = &state.board;
        let heading = join([
            dim("score").into(),
            right(dim("fires"), FIGURE),
            right(dim("Δ"), FIGURE),
            right(dim("cost"), FIGURE + 1),
        ]);
        let inner = canvas.pane(Pane::Revisions, area, titled("Revisions", board.history.len()), heading);
        if board.history.is_empty() {
            return canvas.paragraphs(
                inner,
                [
                    dim("Each save of the plugin will be listed here.").into(),
                    offer(Action::Describe, "edits a description"),
                ],
            );
        }
        let (base, width) = (self.base, usize::from(inner.width).saturating_sub(4 * FIGURE + 3));
        canvas.list(
            inner,
            &mut self.cursor,
            board.history.len(),
            canvas.is_focused(Pane::Revisions),
            |index, style| {
                let revision = &board.history[board.history.len() - 1 - index];
                let role = match Some(revision.id) {
                    id if id == base => span("base", theme::WARN),
                    id if id == Some(board.status.revision) => span("now", theme::ACCENT),
                    _ => plain(""),
                };
                let age = left(dim(figures::age(revision.saved, state.now)), 12);
                let what = join([left(role, 5), age, span(revision_summary(revision), style).into()]);
                let parent = revision.parent.and_then(|parent| board.revision(parent));
                let flips = parent.map(|parent| figures::tally(&revision.against(parent))).unwrap_or_default();
                let figures = [
                    figures::score(revision.score()),
                    figures::score(revision.triggers()),
                    figures::delta(revision.delta()),
                ];
                let cost = right(dim(figures::dollars(revision.spent_usd)), FIGURE + 1);
                join(
                    [spread(what, flips, width)]
                        .into_iter()
                        .chain(figures.map(|figure| right(figure, FIGURE)))
                        .chain([cost]),
                )
            },
        );
    }

    fn draw_changes(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let revision = self.revision(&state.board);
        let title = match (revision, revision.and_then(|revision| self.earlier(revision, &state.board))) {
            (Some(revision), Some(earlier)) => format!("{} against {}", revision.id.short(), earlier.id.short()),
            (Some(revision), None) => revision.id.short(),
            (None, _) => "Changes".to_owned(),
        };
        let inner = canvas.pane(Pane::Changes, area, plain(title), Line::default());
        match revision {
            Some(_) => self.changes.pager.draw(canvas, inner, false),
            None => canvas.paragraphs(inner, [offer(Action::Run, "gives the first results to compare edits with")]),
        }
    }
}

impl Screen for History {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        vec![if pane == Pane::Revisions { &KEYS } else { &READING }]
    }

    fn refresh(&mut self, state: &mut State) {
        let history = &state.board.history;
        let kept = history.iter().rev().position(|revision| Some(revision.id) == self.chosen);
        self.cursor.select(kept.unwrap_or_default(), history.len());
        let Some(revision) = self.revision(&state.board) else { return };
        let comparison =
            Comparison { revision: revision.clone(), earlier: self.earlier(revision, &state.board).cloned() };
        self.changes.refresh(comparison, Comparison::page, state);
    }

    fn act(&mut self, _: Pane, action: Action, state: &mut State) {
        let Some(revision) = self.revision(&state.board) else { return };
        let id = revision.id;
        match action {
            Action::Move(motion) => {
                self.cursor.go(motion, state.board.history.len());
                self.chosen = self.revision(&state.board).map(|revision| revision.id).filter(|_| self.cursor.index > 0);
            }
            Action::Open => state.focus = Pane::Changes,
            Action::Pick => self.base = Some(id).filter(|_| self.base != Some(id)),
            Action::Back => self.base = None,
            Action::Restore | Action::AddArm if id == state.board.status.revision => {
                state.hint("This is the plugin as it is now. Move to another revision first.");
            }
            Action::Restore => state.send(Command::PlanRestore(id)),
            Action::AddArm => add_arm(Arm::Revision(id), state),
            _ => {}
        }
    }

    fn pager<'a>(&'a mut self, pane: Pane, _: &'a mut State) -> Option<&'a mut Pager> {
        (pane == Pane::Changes).then_some(&mut self.changes.pager)
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let Some(revision) = self.revision(&state.board) else { return InFocus::default() };
        let earlier = self.earlier(revision, &state.board);
        let is_changed = |(skill, text): &(&String, &String)| {
            earlier.is_none_or(|earlier| earlier.descriptions.get(*skill) != Some(text))
        };
        let (skill, text) =
            revision.descriptions.iter().find(is_changed).map(|(skill, text)| (skill.clone(), text.clone())).unzip();
        let place = skill.as_ref().and_then(|skill| state.board.suite.skill(skill)).map(|skill| skill.place.clone());
        InFocus { cases: Vec::new(), skill, place, text }
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        let (list, chart, changes);
        match (is_solo(state, area), is_wide(area)) {
            (true, _) if state.focus == Pane::Changes => return self.draw_changes(state, canvas, area),
            (true, _) => return self.draw_list(state, canvas, area),
            (false, true) => {
                let left;
                [left, changes] = area.layout(&Layout::horizontal([Constraint::Fill(5), Constraint::Fill(4)]));
                [list, chart] = left.layout(&Layout::vertical([Constraint::Fill(2), Constraint::Fill(1)]));
            }
            (false, false) => {
                let (height, rest) = (cells(state.board.history.len().max(3) + 2), Constraint::Fill(1));
                let below;
                [list, below] =
                    area.layout(&Layout::vertical([Constraint::Length(height.min(area.height * 2 / 5)), rest]));
                [changes, chart] = below.layout(&Layout::horizontal([Constraint::Fill(7), Constraint::Fill(3)]));
            }
        }
        self.draw_list(state, canvas, list);
        self.draw_changes(state, canvas, changes);
        trend::draw(
            &state.board.history,
            state.board.history.len().saturating_sub(self.cursor.index + 1),
            canvas,
            chart,
        );
    }
}
