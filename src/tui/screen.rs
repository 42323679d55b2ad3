//! What the four screens have in common.

use ratatui::layout::Rect;

use super::action::{Action, Pane};
use super::state::State;
use super::widgets::block::Block;
use super::widgets::canvas::Canvas;
use super::widgets::pager::Pager;
use crate::model::case::CaseId;
use crate::model::diagnostic::Place;

/// Below this, panes are shown one at a time.
const ROOM_FOR_PANES: (u16, u16) = (64, 14);
/// From this width on, details go beside a list and not beneath it.
const WIDE: u16 = 140;

pub trait Screen {
    /// Catches up with the board and with its own last action, and asks for what it needs to draw.
    fn refresh(&mut self, state: &mut State);

    /// Takes the actions that do not mean the same everywhere.
    fn act(&mut self, pane: Pane, action: Action, state: &mut State);

    /// The long text in a pane, which is scrolled, searched and copied in the same way on every screen.
    fn pager<'a>(&'a mut self, pane: Pane, state: &'a mut State) -> Option<&'a mut Pager>;

    fn subject(&self, state: &State) -> Subject;

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect);
}

/// What is in focus, for the keys that work on any screen.
#[derive(Default)]
pub struct Subject {
    pub cases: Vec<CaseId>,
    /// By id.
    pub skill: Option<String>,
    pub place: Option<Place>,
    /// What a copy takes.
    pub text: Option<String>,
}

/// Whether the pane in focus should have the whole area.
pub fn is_solo(state: &State, area: Rect) -> bool {
    state.zoomed || area.width < ROOM_FOR_PANES.0 || area.height < ROOM_FOR_PANES.1
}

pub fn is_wide(area: Rect) -> bool {
    area.width >= WIDE
}

/// A page that a job writes from the store. One job runs at a time, and the old page stays until the new one is there.
pub struct Fetched<K> {
    pub pager: Pager,
    asked: Option<K>,
    is_waiting: bool,
}

impl<K> Default for Fetched<K> {
    fn default() -> Self {
        Self { pager: Pager::default(), asked: None, is_waiting: false }
    }
}

impl<K: PartialEq + Clone> Fetched<K> {
    /// Whether to start a job for this key now.
    pub fn needs(&mut self, key: &K) -> bool {
        let is_due = !self.is_waiting && self.asked.as_ref() != Some(key);
        if is_due {
            (self.asked, self.is_waiting) = (Some(key.clone()), true);
        }
        is_due
    }

    pub fn arrive(&mut self, blocks: Vec<Block>) {
        (self.pager, self.is_waiting) = (Pager::new(blocks), false);
    }
}
