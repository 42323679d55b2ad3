//! Scrolls, folds and searches a text of any length. A position is a block and a row in it, so nothing ever needs the
//! height of the whole.

use ratatui::layout::{Constraint, Layout, Rect};
use regex::{Regex, RegexBuilder};

use super::block::{Block, Fold};
use super::canvas::Canvas;
use super::text::{Line, highlight, line, span};
use super::theme;
use crate::tui::action::{Landmark, Motion};

const WHEEL_ROWS: isize = 3;
/// Many screens' worth. Beyond it, all layouts are dropped and those in view made again.
const MAX_LAYOUTS: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct RowPosition {
    block: usize,
    row: usize,
}

#[derive(Debug, Default)]
pub struct Pager {
    pub blocks: Vec<Block>,
    /// Keeps the end in view, until the user scrolls away from it.
    pub following: bool,
    /// Where to go once its size is known.
    pub opening: Option<Landmark>,
    top: RowPosition,
    cursor: RowPosition,
    /// With folds to open, the keys move a cursor; otherwise they scroll.
    has_cursor: bool,
    needle: Option<Regex>,
    width: usize,
    height: usize,
    layouts: usize,
}

impl Pager {
    pub fn new(blocks: Vec<Block>) -> Self {
        Self { blocks, ..Self::default() }
    }

    pub fn with_cursor(blocks: Vec<Block>) -> Self {
        Self { has_cursor: true, ..Self::new(blocks) }
    }

    /// Draws it in a dialog that is as high as its text. Returns the dialog's last row, which is left to the caller.
    pub fn draw_as_dialog(&mut self, canvas: &mut Canvas, area: Rect, width: u16, title: &str) -> Rect {
        let height = self.height_at(width.min(area.width.saturating_sub(2)), area.height);
        let inner = canvas.dialog(area, width, height + 2, title);
        let [text, _, last] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)]));
        self.draw(canvas, text, false);
        last
    }

    pub fn go(&mut self, motion: Motion) {
        let page = self.span().max(1);
        match motion {
            Motion::Rows(rows) if self.has_cursor => self.cursor = self.shifted(self.cursor, rows),
            Motion::Rows(rows) => self.scroll(rows),
            Motion::Pages(pages) => self.scroll(pages * page),
            Motion::Wheel(turns) => self.scroll(turns * WHEEL_ROWS),
            Motion::First => {
                self.top = RowPosition::default();
                self.cursor = RowPosition::default();
            }
            Motion::Last => self.cursor = self.end(),
            Motion::Click(row) => self.cursor = self.shifted(self.top, row.cast_signed()),
        }
        let onward = matches!(motion, Motion::Rows(1..) | Motion::Pages(1..) | Motion::Wheel(1..) | Motion::Last);
        self.following = onward && self.end() == self.cursor;
    }

    /// Opens or closes the fold at the cursor, if there is one.
    pub fn toggle(&mut self) -> bool {
        let Some(head) = self.head_of(self.cursor.block) else { return false };
        self.unfold(head, self.blocks[head].fold == Fold::Head { open: false });
        self.cursor = RowPosition { block: head, row: 0 };
        self.following = false;
        true
    }

    /// Opens all folds, or if none is closed, closes them.
    pub fn toggle_all(&mut self) {
        let open = self.blocks.iter().any(|block| block.fold == Fold::Head { open: false });
        for block in 0..self.blocks.len() {
            self.unfold(block, open);
        }
    }

    /// Goes to the first such place after the cursor, or else the first of all.
    pub fn jump(&mut self, landmark: Landmark) -> bool {
        let marked = || (0..self.blocks.len()).filter(|&block| self.blocks[block].landmark == Some(landmark));
        let is_on_one = marked().any(|block| block == self.cursor.block);
        let found = marked().find(|&block| is_on_one && block > self.cursor.block).or_else(|| marked().next());
        let Some(block) = found else { return false };
        let row = self.rows(block).iter().position(|row| row.iter().any(|part| part.style == theme::MATCH));
        self.reveal(RowPosition { block, row: row.unwrap_or_default() });
        true
    }

    /// Sets the text to look for, in any letter case. An empty one ends the search.
    pub fn search(&mut self, text: &str) {
        let needle = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        self.needle = if text.is_empty() { None } else { needle.ok() };
    }

    pub fn is_searching(&self) -> bool {
        self.needle.is_some()
    }

    /// Goes to the next match, or with a negative step the previous one, round the ends and into closed folds. A step
    /// of 0 stays on a match at the cursor.
    pub fn find(&mut self, step: isize) -> bool {
        let (Some(needle), count @ 1..) = (self.needle.clone(), self.blocks.len()) else { return false };
        let from = self.cursor;
        for distance in 0..=count {
            let block = if step < 0 { from.block + count - distance } else { from.block + distance } % count;
            if !needle.is_match(&self.blocks[block].source()) {
                continue;
            }
            if let Some(head) = self.head_of(block).filter(|&head| head != block) {
                self.unfold(head, true);
            }
            let rows = self.rows(block).iter().enumerate();
            let mut rows: Vec<_> =
                rows.filter(|(_, row)| needle.is_match(&row.to_string())).map(|(row, _)| row).collect();
            // A match that wraps is on no one row.
            if rows.is_empty() {
                rows.push(0);
            }
            let found = match step {
                ..0 => rows.into_iter().rfind(|&row| distance > 0 || row < from.row),
                _ => rows.into_iter().find(|&row| distance > 0 || row >= from.row + step.cast_unsigned()),
            };
            if let Some(row) = found {
                self.reveal(RowPosition { block, row });
                return true;
            }
        }
        false
    }

    /// All the text that is not folded away.
    pub fn text(&self) -> String {
        let shown = self.blocks.iter().filter(|block| block.fold != Fold::Detail { shown: false });
        shown.map(Block::source).collect::<Vec<_>>().join("\n")
    }

    /// The rows that it takes in a pane this wide, counted no further than `limit`.
    pub fn height_at(&mut self, width: u16, limit: u16) -> u16 {
        self.width = usize::from(width.saturating_sub(2));
        let mut rows = 0;
        for block in 0..self.blocks.len() {
            rows += self.rows(block).len();
            if rows >= limit.into() {
                return limit;
            }
        }
        rows as u16
    }

    /// The first column is for the cursor, and the last stays empty.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, focused: bool) {
        self.width = usize::from(area.width.saturating_sub(2));
        self.height = area.height.into();
        if self.layouts > MAX_LAYOUTS {
            self.blocks.iter_mut().for_each(Block::forget_layout);
            self.layouts = 0;
        }
        if let Some(landmark) = self.opening.take() {
            self.jump(landmark);
        }
        let end = self.end();
        self.cursor = if self.following { end } else { self.nearest(self.cursor) };
        let highest = self.shifted(self.cursor, -self.span());
        let lowest = self.shifted(end, -self.span());
        self.top = self.nearest(self.top).max(highest).min(self.cursor).min(lowest);

        let mut rows = Vec::new();
        let mut next = Some(self.top);
        while let Some(at) = next
            && rows.len() < self.height
        {
            rows.push(self.row(at, focused));
            next = self.after(at);
        }
        canvas.rows(area, rows);
        canvas.more(area, self.top > RowPosition::default(), next.is_some());
    }

    fn row(&mut self, at: RowPosition, focused: bool) -> Line {
        let mut row = self.rows(at.block).get(at.row).cloned().unwrap_or_default();
        if let Some(needle) = &self.needle {
            for found in needle.find_iter(&row.to_string()) {
                row = highlight(&row, found.range(), theme::MATCH);
            }
        }
        let pointer = match self.blocks.get(at.block).map(|block| block.fold) {
            _ if !(focused && self.has_cursor && at == self.cursor) => " ",
            Some(Fold::Head { open: false }) => "▸",
            Some(Fold::Head { open: true }) => "▾",
            _ => "▏",
        };
        line(std::iter::once(span(pointer, theme::KEY)).chain(row))
    }

    fn scroll(&mut self, rows: isize) {
        self.top = self.shifted(self.top, rows);
        self.cursor = if self.has_cursor { self.shifted(self.cursor, rows).max(self.top) } else { self.top };
    }

    /// Puts the cursor there, with a little of what leads up to it in view.
    fn reveal(&mut self, at: RowPosition) {
        self.cursor = at;
        self.following = false;
        self.top = self.shifted(at, -self.span() / 3);
    }

    fn head_of(&self, block: usize) -> Option<usize> {
        let head = self.blocks.get(..=block)?.iter().rposition(|block| !block.is_detail())?;
        matches!(self.blocks[head].fold, Fold::Head { .. }).then_some(head)
    }

    fn unfold(&mut self, head: usize, open: bool) {
        if let [Block { fold: fold @ Fold::Head { .. }, .. }, rest @ ..] = &mut self.blocks[head..] {
            *fold = Fold::Head { open };
            for detail in rest.iter_mut().take_while(|block| block.is_detail()) {
                detail.fold = Fold::Detail { shown: open };
            }
        }
    }

    /// From the first row in view to the last.
    fn span(&self) -> isize {
        self.height.saturating_sub(1).cast_signed()
    }

    fn rows(&mut self, block: usize) -> &[Line] {
        let Some(block) = self.blocks.get_mut(block) else { return &[] };
        let is_new = !block.is_laid_out();
        let rows = block.rows(self.width);
        self.layouts += usize::from(is_new && !rows.is_empty());
        rows
    }

    fn after(&mut self, at: RowPosition) -> Option<RowPosition> {
        if at.row + 1 < self.rows(at.block).len() {
            return Some(RowPosition { row: at.row + 1, ..at });
        }
        let block = (at.block + 1..self.blocks.len()).find(|&block| !self.rows(block).is_empty())?;
        Some(RowPosition { block, row: 0 })
    }

    fn before(&mut self, at: RowPosition) -> Option<RowPosition> {
        if at.row > 0 {
            return Some(RowPosition { row: at.row - 1, ..at });
        }
        let blocks = 0..at.block.min(self.blocks.len());
        blocks.rev().find_map(|block| Some(RowPosition { block, row: self.rows(block).len().checked_sub(1)? }))
    }

    fn shifted(&mut self, mut at: RowPosition, rows: isize) -> RowPosition {
        for _ in 0..rows.unsigned_abs() {
            let Some(next) = (if rows < 0 { self.before(at) } else { self.after(at) }) else { break };
            at = next;
        }
        at
    }

    fn end(&mut self) -> RowPosition {
        self.before(RowPosition { block: self.blocks.len(), row: 0 }).unwrap_or_default()
    }

    /// A row that exists, after a fold has closed or the width has changed.
    fn nearest(&mut self, at: RowPosition) -> RowPosition {
        let row = self.rows(at.block).len().min(at.row + 1);
        self.before(RowPosition { row, ..at }).unwrap_or_default()
    }
}
