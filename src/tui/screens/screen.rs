//! What all screens have in common.

use ratatui::layout::Rect;

use crate::tui::action::{Action, Pane};
use crate::tui::focus::InFocus;
use crate::tui::keymap::Scope;
use crate::tui::saved::SavedView;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::Line;

/// Below this, panes are shown one at a time.
const ROOM_FOR_PANES: (u16, u16) = (64, 14);
/// From this width on, details go beside a list and not beneath it.
const WIDE: u16 = 140;

pub trait Screen {
    /// The keys of one of its panes. They come before those that work on every screen.
    fn keys(&self, pane: Pane) -> Vec<&'static Scope>;

    /// Catches up with the board, its jobs and its own last action, and starts the jobs that it needs to draw.
    fn refresh(&mut self, state: &mut State);

    /// Takes the actions of its own keys, and the movements.
    fn act(&mut self, pane: Pane, action: Action, state: &mut State);

    fn in_focus(&self, state: &State) -> InFocus;

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect);

    /// The long text in a pane, which is scrolled, searched and copied in the same way on every screen.
    fn pager<'a>(&'a mut self, _: Pane, _: &'a mut State) -> Option<&'a mut Pager> {
        None
    }

    /// What to do next, once the results are up to date.
    fn next_step(&self, _: &State) -> Option<Line> {
        None
    }

    /// The text by which a pane's list is filtered, if it can be.
    fn filter(&self, _: Pane) -> Option<&str> {
        None
    }

    fn set_filter(&mut self, _: String) {}

    /// Text that was pasted with no dialog open.
    fn paste(&mut self, _: &str, _: &mut State) {}

    /// Adds its own layout to what is kept for the next time.
    fn save(&self, _: &mut SavedView) {}
}

/// Whether the pane in focus should have the whole area.
pub fn is_solo(state: &State, area: Rect) -> bool {
    state.zoomed || area.width < ROOM_FOR_PANES.0 || area.height < ROOM_FOR_PANES.1
}

pub fn is_wide(area: Rect) -> bool {
    area.width >= WIDE
}
