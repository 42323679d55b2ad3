//! Text with emphasis. Each reader gives the tones its own colours.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Dim,
    Bold,
    Good,
    Bad,
    Warning,
    Added,
    Removed,
}

/// Safe to print: whatever goes in loses its escape sequences and control characters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Styled {
    pieces: Vec<(Tone, String)>,
}

impl Styled {
    pub fn new(tone: Tone, text: impl Display) -> Self {
        Self::default().and(tone, text)
    }

    pub fn and(mut self, tone: Tone, text: impl Display) -> Self {
        self.pieces.push((tone, printable(&text.to_string()).into_owned()));
        self
    }

    pub fn then(mut self, more: Self) -> Self {
        self.pieces.extend(more.pieces);
        self
    }

    /// Joins lines, and ends each with a newline.
    pub fn lines(lines: impl IntoIterator<Item = Self>) -> Self {
        lines.into_iter().fold(Self::default(), |text, line| text.then(line).and(Tone::Plain, '\n'))
    }

    pub fn pieces(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.pieces.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    /// Without the tones.
    pub fn text(&self) -> String {
        self.pieces().map(|(_, text)| text).collect()
    }

    /// In columns.
    pub fn width(&self) -> usize {
        self.pieces().map(|(_, text)| text.width()).sum()
    }
}

impl<T: Display> From<T> for Styled {
    fn from(text: T) -> Self {
        Self::new(Tone::Plain, text)
    }
}
