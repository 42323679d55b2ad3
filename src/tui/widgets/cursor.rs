//! A selection in a list, and the part of the list that is in view.

use std::ops::Range;

use crate::tui::action::Motion;

#[derive(Debug, Default)]
pub struct Cursor {
    pub index: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    pub fn go(&mut self, motion: Motion, len: usize) {
        let wanted = match motion {
            Motion::Rows(rows) | Motion::Wheel(rows) => self.index.saturating_add_signed(rows),
            Motion::Pages(pages) => self.index.saturating_add_signed(pages * self.height.max(1).cast_signed()),
            Motion::First => 0,
            Motion::Last => len,
            Motion::Click(row) => self.top + row,
        };
        self.select(wanted, len);
    }

    pub fn select(&mut self, index: usize, len: usize) {
        self.index = index.min(len.saturating_sub(1));
    }

    /// Scrolls as little as will show the selection.
    pub fn window(&mut self, len: usize, height: usize) -> Range<usize> {
        self.select(self.index, len);
        self.height = height;
        self.top =
            self.top.max((self.index + 1).saturating_sub(height)).min(self.index).min(len.saturating_sub(height));
        self.top..len.min(self.top + height)
    }
}

/// The place `step` further on in a ring of `len`.
pub fn cycle(index: usize, step: isize, len: usize) -> usize {
    (index.cast_signed() + step).rem_euclid(len.max(1).cast_signed()).cast_unsigned()
}
