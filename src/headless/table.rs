//! Columns that line up, whatever the script of the text in them.

use crate::view::{Styled, Tone};

pub struct Table {
    rows: Vec<Vec<Styled>>,
}

impl Table {
    pub fn new(head: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { rows: vec![head.into_iter().map(|title| Styled::new(Tone::Dim, title.as_ref())).collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Styled>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// A line a row, each with its newline.
    pub fn render(self) -> Styled {
        let column = |index| self.rows.iter().filter_map(move |row| row.get(index));
        let widths = (0..self.rows[0].len()).map(|index| column(index).map(Styled::width).max().unwrap_or_default());
        let widths: Vec<_> = widths.collect();
        let mut text = Styled::default();
        for row in self.rows {
            let mut gap = 0;
            for (cell, room) in row.into_iter().zip(&widths) {
                let width = cell.width();
                if width > 0 {
                    text = text.and(Tone::Plain, " ".repeat(std::mem::take(&mut gap))).then(cell);
                }
                gap += room - width + 2;
            }
            text = text.and(Tone::Plain, '\n');
        }
        text
    }
}
