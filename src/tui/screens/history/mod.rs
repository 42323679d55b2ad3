//! The History screen: each saved revision of the plugin, what it changed and what that did to the results.

mod changes;
mod list;
mod timeline;
mod trend;

use ratatui::layout::{Constraint, Layout, Rect};

use self::changes::RevisionPair;
use self::timeline::{Moment, moments};
use super::screen::{Screen, is_solo};
use super::stored_page::StoredPage;
use crate::engine::{Board, Command};
use crate::model::arm::{Arm, Version};
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::tui::action::{Action, Pane};
use crate::tui::captions::revision_name;
use crate::tui::dialogs::arms::add_arm;
use crate::tui::dialogs::name_revision;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{READING, Scope, bind, offer};
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, dim, plain};

/// The name of the share of probes in which the skills fired as they should.
const RIGHT_SKILL: &str = "right skill";

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Pick, "compare from here", "Compare other revisions with this one, not with the one before each"),
        bind(Action::Restore, "restore", "Restore the revision: undo the edits since"),
        bind(Action::Rename, "", "Name the revision"),
        bind(Action::AddArm, "", "Run the revision beside today's plugin, as an arm"),
    ],
};

#[derive(Default)]
pub struct HistoryScreen {
    changes: StoredPage<RevisionPair>,
    /// Newest first.
    cursor: Cursor,
    /// `None` stays on the newest revision as more are saved.
    chosen: Option<(Digest, usize)>,
    /// What to compare with, in place of each revision's parent.
    base: Option<Digest>,
}

impl HistoryScreen {
    fn moment<'a>(&self, board: &'a Board) -> Option<Moment<'a>> {
        moments(&board.history).get(self.cursor.index).copied()
    }

    fn revision<'a>(&self, board: &'a Board) -> Option<&'a Revision> {
        Some(self.moment(board)?.revision)
    }

    fn earlier<'a>(&self, revision: &Revision, board: &'a Board) -> Option<&'a Revision> {
        match self.base {
            Some(base) if base != revision.id => board.revision(base),
            _ => board.revision(revision.parent?),
        }
    }

    fn draw_changes(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let Some(Moment { revision, round }) = self.moment(&state.board) else {
            let inner = canvas.pane(Pane::Changes, area, plain("Changes"), Line::default());
            return canvas.paragraphs(inner, [dim("There is nothing to compare yet.").into()]);
        };
        let name = revision_name(revision);
        let title = match self.earlier(revision, &state.board) {
            _ if round > 0 => format!("{name}, measured again"),
            Some(earlier) => format!("{name} against {}", revision_name(earlier)),
            None => name,
        };
        let commit = revision.commit.as_ref().map(|commit| dim(format!("on git commit {commit:.7}")));
        let inner = canvas.pane(Pane::Changes, area, plain(title), commit.unwrap_or_default());
        self.changes.pager.draw(canvas, inner, false);
    }
}

impl Screen for HistoryScreen {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        vec![if pane == Pane::Revisions { &KEYS } else { &READING }]
    }

    fn refresh(&mut self, state: &mut State) {
        let moments = moments(&state.board.history);
        let kept = moments.iter().position(|moment| Some(moment.id()) == self.chosen);
        self.cursor.select(kept.unwrap_or_default(), moments.len());
        let Some(&Moment { revision, round }) = moments.get(self.cursor.index) else { return };
        let earlier = self.earlier(revision, &state.board).cloned();
        let pair = RevisionPair { revision: revision.clone(), earlier, round };
        self.changes.refresh(pair, RevisionPair::page, state);
    }

    fn act(&mut self, _: Pane, action: Action, state: &mut State) {
        let Some(revision) = self.revision(&state.board) else { return };
        let id = revision.id;
        match action {
            Action::Move(motion) => {
                self.cursor.go(motion, moments(&state.board.history).len());
                self.chosen = match self.cursor.index {
                    0 => None,
                    _ => self.moment(&state.board).map(Moment::id),
                };
            }
            Action::Open => state.focus = Pane::Changes,
            Action::Pick if self.base == Some(id) => self.base = None,
            Action::Pick => self.base = Some(id),
            Action::Back => self.base = None,
            Action::Restore | Action::AddArm if id == state.board.status.revision => {
                state.hint("This is the plugin as it is now. Move to another revision first.");
            }
            Action::Rename => name_revision::open(&revision.clone(), state),
            Action::Restore => state.send(Command::PlanRestore(id)),
            Action::AddArm => add_arm(Arm::at(Version::Revision(id)), state),
            _ => {}
        }
    }

    fn next_step(&self, state: &State) -> Option<Line> {
        let revision = self.revision(&state.board)?;
        Some(if revision.id != state.board.status.revision {
            offer(Action::Restore, "brings this revision back.")
        } else if state.board.history.len() > 1 {
            offer(Action::PullRequest, "copies evidence for a pull request.")
        } else {
            offer(Action::Describe, "edits a description, and each save is compared here.")
        })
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
        let history = &state.board.history;
        if is_solo(state, area) {
            return match state.focus {
                Pane::Changes => self.draw_changes(state, canvas, area),
                _ => list::draw(&mut self.cursor, self.base, state, canvas, area),
            };
        }
        let list_height = cells(moments(history).len().max(2) + 2).min(area.height * 2 / 5);
        let [list, below] = area.layout(&Layout::vertical([Constraint::Length(list_height), Constraint::Fill(1)]));
        list::draw(&mut self.cursor, self.base, state, canvas, list);

        let measured = history.iter().filter(|revision| revision.score().or(revision.triggers()).is_some());
        if measured.count() < 2 {
            return self.draw_changes(state, canvas, below);
        }
        let trend_width = trend::wanted_width(history.len()).min(area.width * 2 / 5);
        let [changes, chart] =
            below.layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Length(trend_width)]));
        self.draw_changes(state, canvas, changes);
        let chosen =
            self.revision(&state.board).and_then(|chosen| history.iter().position(|other| other.id == chosen.id));
        trend::draw(history, chosen.unwrap_or_default(), canvas, chart);
    }
}
