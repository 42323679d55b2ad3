//! The surface of one frame. Besides the text it notes what a click at each place means.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::cursor::Cursor;
use super::text::{Line, Span, dim, fit, line, plain, span, wrap};
use super::theme;
use crate::tui::action::{Action, Motion, Pane};

const SLIVER: u16 = 8;

/// A count as rows or columns. More than any terminal has are cut, with room left to add a frame.
pub fn cells(count: usize) -> u16 {
    count.min(10_000) as u16
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    /// `None` beneath a dialog.
    focus: Option<Pane>,
    /// A click does the actions of all the areas that it falls in, in this order.
    pub click_targets: Vec<(Rect, Action)>,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, focus: Option<Pane>) -> Self {
        Self { buffer, focus, click_targets: Vec::new() }
    }

    pub fn is_focused(&self, pane: Pane) -> bool {
        self.focus == Some(pane)
    }

    pub fn on_click(&mut self, area: Rect, action: Action) {
        self.click_targets.push((area, action));
    }

    /// Writes lines from the top, and cuts what does not fit.
    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        for (row, text) in area.intersection(self.buffer.area).rows().zip(lines) {
            self.buffer.set_line(row.x, row.y, &fit(text, row.width.into()), row.width);
        }
    }

    /// Lines that can be clicked.
    pub fn rows(&mut self, area: Rect, lines: Vec<Line>) {
        for (index, row) in area.rows().take(lines.len()).enumerate() {
            self.on_click(row, Action::Move(Motion::Click(index)));
        }
        self.lines(area, lines);
    }

    /// Wrapped text with a column of margin.
    pub fn paragraphs(&mut self, area: Rect, paragraphs: impl IntoIterator<Item = Line>) {
        let area = area.inner(Margin::new(1, 0));
        self.lines(area, paragraphs.into_iter().flat_map(|text| wrap(text, area.width.into())));
    }

    /// Draws the rows in view, of `len` in all. Each gets the style that marks it as selected, or not.
    pub fn list(
        &mut self,
        area: Rect,
        cursor: &mut Cursor,
        len: usize,
        focused: bool,
        mut row: impl FnMut(usize, Style) -> Line,
    ) {
        self.tall_list(area, cursor, len, focused, 1, |index, style| vec![row(index, style)]);
    }

    /// A list whose items each have `height` rows.
    pub fn tall_list(
        &mut self,
        area: Rect,
        cursor: &mut Cursor,
        len: usize,
        focused: bool,
        height: u16,
        mut item: impl FnMut(usize, Style) -> Vec<Line>,
    ) {
        let window = cursor.window(len, (area.height / height).into());
        self.more(area, window.start > 0, window.end < len);
        for (place, index) in window.enumerate() {
            let (pointer, style) = match (index == cursor.index, focused) {
                (true, true) => (span("▸", theme::KEY), theme::SELECTED),
                (true, false) => (dim("▸"), theme::BOLD),
                (false, _) => (plain(" "), theme::PLAIN),
            };
            let area = Rect { y: area.y + cells(place) * height, height, ..area };
            self.on_click(area, Action::Move(Motion::Click(place)));
            let leads = std::iter::once(pointer).chain(std::iter::repeat(plain(" ")));
            self.lines(area, leads.zip(item(index, style)).map(|(lead, row)| line([lead].into_iter().chain(row))));
        }
    }

    /// Arrows in the border at the right of `area`, for what lies out of view.
    pub fn more(&mut self, area: Rect, above: bool, below: bool) {
        for (is_more, y, arrow) in [(above, area.top(), "↑"), (below, area.bottom().saturating_sub(1), "↓")] {
            if is_more && !area.is_empty() {
                self.lines(Rect::new(area.right(), y, 1, 1), [span(arrow, theme::KEY).into()]);
            }
        }
    }

    /// A frame that can take the focus. Returns its inside.
    pub fn pane(&mut self, pane: Pane, area: Rect, title: impl Into<Line>, aside: impl Into<Line>) -> Rect {
        self.on_click(area, Action::Focus(pane));
        self.frame(area, self.is_focused(pane), title.into(), aside.into())
    }

    /// A frame that only shows.
    pub fn panel(&mut self, area: Rect, title: impl Into<Line>, aside: impl Into<Line>) -> Rect {
        self.frame(area, false, title.into(), aside.into())
    }

    /// A frame in the middle of `within`, around an inside of this size, that covers what lies beneath.
    pub fn dialog(&mut self, within: Rect, width: u16, height: u16, title: &str) -> Rect {
        let width = width.saturating_add(2).min(within.width);
        let height = height.saturating_add(2).min(within.height);
        let area =
            Rect::new(within.x + (within.width - width) / 2, within.y + (within.height - height) / 2, width, height);
        self.click_targets.clear();
        self.buffer.set_style(within, theme::DIM);
        // A column wider, so that no wide character beneath reaches into the border. Slivers beside it are only noise.
        let beside = if within.width - width < 2 * SLIVER { SLIVER } else { 1 };
        Clear.render(area.outer(Margin::new(beside, 0)).intersection(within), self.buffer);
        self.frame(area, true, plain(title).into(), Line::default())
    }

    /// A remark in the bottom border of a frame.
    pub fn footnote(&mut self, frame: Rect, text: impl Into<Line>) {
        if let Some(border) = frame.inner(Margin::new(1, 0)).rows().next_back() {
            self.label(border, text.into(), true);
        }
    }

    fn frame(&mut self, area: Rect, focused: bool, title: Line, aside: Line) -> Rect {
        let (border, heading) = if focused { (theme::ACCENT, theme::KEY) } else { (theme::DIM, theme::BOLD) };
        Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, self.buffer);
        if let Some(mut top) = area.inner(Margin::new(1, 0)).rows().next() {
            let headed = |part: Span| Span { style: heading.patch(part.style), ..part };
            let taken = self.label(top, line(title.into_iter().map(headed)), false);
            top.x += taken;
            top.width -= taken;
            self.label(top, aside, true);
        }
        area.inner(Margin::new(1, 1))
    }

    /// Returns the columns that it took.
    fn label(&mut self, border: Rect, text: Line, at_end: bool) -> u16 {
        if text.width() == 0 || border.width < 5 {
            return 0;
        }
        let text = line([plain(" ")].into_iter().chain(fit(text, usize::from(border.width - 2))).chain([plain(" ")]));
        let width = border.width.min(text.width() as u16);
        let area = Rect { x: if at_end { border.right() - width } else { border.x }, width, ..border };
        Clear.render(area, self.buffer);
        self.lines(area, [text]);
        width
    }
}
