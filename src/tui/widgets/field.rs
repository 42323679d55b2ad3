//! A box to type one paragraph in.

use crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::canvas::Canvas;
use super::text::dim;
use super::theme;
use crate::model::text::printable;

#[derive(Debug)]
pub struct TextField(Box<TextArea<'static>>);

impl TextField {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::from(printable(text).split('\n'));
        area.set_cursor_line_style(theme::PLAIN);
        area.set_placeholder_style(theme::DIM);
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self(Box::new(area))
    }

    /// What an empty field stands for.
    pub fn or(mut self, placeholder: &str) -> Self {
        self.0.set_placeholder_text(printable(placeholder));
        self
    }

    pub fn wrapping(mut self) -> Self {
        self.0.set_wrap_mode(WrapMode::WordOrGlyph);
        self
    }

    pub fn is_wrapping(&self) -> bool {
        self.0.wrap_mode() != WrapMode::None
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n").trim().to_owned()
    }

    pub fn input(&mut self, event: &Event) {
        if let Event::Paste(text) = event {
            self.paste(text);
        } else {
            self.0.input(event.clone());
        }
    }

    /// Terminals paste a line break as a carriage return.
    pub fn paste(&mut self, text: &str) {
        self.0.insert_str(printable(&text.replace("\r\n", "\n").replace('\r', "\n")));
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, focused: bool) {
        let area = area.intersection(canvas.buffer.area);
        self.0.set_cursor_style(if focused { theme::SELECTED } else { theme::PLAIN });
        if self.0.is_empty() && !focused {
            canvas.lines(area, [dim(self.0.placeholder_text()).into()]);
        } else if !area.is_empty() {
            self.0.render(area, canvas.buffer);
        }
    }
}
