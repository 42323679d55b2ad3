//! Pass, fail or error: the one rule and the one set of glyphs.

use std::fmt;

use super::styled::{Styled, Tone};

/// In the order in which they need attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Fail,
    /// Neither a pass nor a fail, because something does not count.
    Error,
    Pass,
}

impl Mark {
    /// For one run or verdict. `None` is one that does not count.
    pub fn of(passed: Option<bool>) -> Self {
        Self::of_runs(passed, 0)
    }

    /// For a case or a prompt. `passed` goes by the runs that count, and an error hides no failure among them.
    pub fn of_runs(passed: Option<bool>, errors: usize) -> Self {
        match passed {
            Some(false) => Self::Fail,
            Some(true) if errors == 0 => Self::Pass,
            _ => Self::Error,
        }
    }

    pub fn glyph(self) -> &'static str {
        match self {
            Self::Fail => "✗",
            Self::Error => "!",
            Self::Pass => "✓",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Fail => Tone::Bad,
            Self::Error => Tone::Warning,
            Self::Pass => Tone::Good,
        }
    }

    pub fn styled(self) -> Styled {
        Styled::new(self.tone(), self.glyph())
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fail => "fail",
            Self::Error => "error",
            Self::Pass => "pass",
        })
    }
}
