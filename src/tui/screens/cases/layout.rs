//! Where the panes of the Cases screen go. The list and the graders take what they need, and the runs get the rest.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::tui::screens::screen::is_wide;

/// A transcript is hard to read in less.
const MIN_RUN_WIDTH: u16 = 38;
pub const MIN_GRADERS_WIDTH: u16 = 32;
/// With a long list beside them, two runs go side by side only if each is this wide.
const GOOD_RUN_WIDTH: u16 = 56;

/// What the panes would like, frames included.
pub struct Wanted {
    pub list_width: u16,
    pub list_height: u16,
    pub graders_height: u16,
}

pub struct Areas {
    pub list: Rect,
    pub graders: Rect,
    /// For the runs and the evidence.
    pub readers: Rect,
    min_reader_width: u16,
}

impl Areas {
    pub fn within(area: Rect, wanted: &Wanted) -> Self {
        let above = |height: u16| Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]);
        let beside = |width: u16| Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]);
        let most_for_top = (area.height * 2 / 5).max(8).min(area.height / 2);
        if is_wide(area) && wanted.list_height > most_for_top {
            let [column, readers] = area.layout(&beside(wanted.list_width.min(area.width / 2)));
            let [list, graders] = column.layout(&above(column.height - wanted.graders_height.min(most_for_top)));
            return Self { list, graders, readers, min_reader_width: GOOD_RUN_WIDTH };
        }
        if wanted.list_width + MIN_GRADERS_WIDTH > area.width {
            let [list, rest] = area.layout(&above(wanted.list_height.min(most_for_top)));
            let [graders, readers] = rest.layout(&beside(area.width / 2));
            return Self { list, graders, readers, min_reader_width: MIN_RUN_WIDTH };
        }
        let [top, readers] = area.layout(&above(wanted.list_height.max(wanted.graders_height).min(most_for_top)));
        let [list, graders] = top.layout(&beside(wanted.list_width.max(area.width / 2)));
        Self { list, graders, readers, min_reader_width: MIN_RUN_WIDTH }
    }

    /// The places of two readers, if there is room for two.
    pub fn two_readers(&self) -> Option<[Rect; 2]> {
        const MIN_STACKED_HEIGHT: u16 = 16;
        let halves = [Constraint::Fill(1); 2];
        if self.readers.width >= 2 * self.min_reader_width {
            Some(self.readers.layout(&Layout::horizontal(halves)))
        } else if self.readers.height >= MIN_STACKED_HEIGHT {
            Some(self.readers.layout(&Layout::vertical(halves)))
        } else {
            None
        }
    }
}
