//! Writing for a person or a pipe. A reader that has gone away is no fault, and colour follows the terminal.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;

use crate::check;
use crate::model::diagnostic::Diagnostic;
use crate::model::text::printable;
use crate::os::files;
use crate::report::{Standing, to_json};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();

/// Text that is safe to print, in our styles and no others.
#[derive(Clone, Debug, Default)]
pub struct Styled(String);

impl Styled {
    pub fn new(style: Style, text: impl Display) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: impl Display) -> Self {
        self.0 += &format!("{style}{}{style:#}", printable(&text.to_string()));
        self
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0 += &more.0;
        self
    }

    /// Each with its source line.
    pub fn diagnostics<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Self {
        Self(check::render(diagnostics, &env::current_dir().unwrap_or_default()))
    }

    pub fn mark(standing: Standing) -> Self {
        let style = match standing {
            Standing::Pass => GOOD,
            Standing::Fail => BAD,
            Standing::Error => WARN,
        };
        Self::new(style, standing.glyph())
    }

    pub fn width(&self) -> usize {
        anstream::adapter::strip_str(&self.0).map(unicode_width::UnicodeWidthStr::width).sum()
    }
}

impl<T: Display> From<T> for Styled {
    fn from(text: T) -> Self {
        Self::new(PLAIN, text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn line(self, text: impl Into<Styled>) {
        self.print(&text.into().and(PLAIN, '\n'));
    }

    pub fn print(self, Styled(text): &Styled) {
        match self {
            Self::Out => anstream::stdout().write_all(text.as_bytes()).ok(),
            Self::Err => anstream::stderr().write_all(text.as_bytes()).ok(),
        };
    }
}

pub fn note(text: impl Display) {
    Stream::Err.line(Styled::new(BOLD, "note: ").and(PLAIN, text));
}

pub fn warning(text: impl Display) {
    Stream::Err.line(Styled::new(WARN.bold(), "warning: ").and(PLAIN, format_args!("{text:#}")));
}

pub fn error(text: impl Display) {
    Stream::Err.line(Styled::new(BAD.bold(), "error: ").and(PLAIN, format_args!("{text:#}")));
}

pub fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Relative to the working folder, if it lies there.
pub fn near(path: &Path) -> impl Display {
    let relative = env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    relative.filter(|relative| relative.file_name().is_some()).unwrap_or(path).display()
}

/// Output for a program, as it is.
pub fn data(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// What `--json [PATH]` asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Json {
    No,
    Stdout,
    File(PathBuf),
}

impl Json {
    pub fn deliver(&self, document: &impl Serialize) -> Result<()> {
        match self {
            Self::No => Ok(()),
            Self::Stdout => data(to_json(document)?.as_bytes()),
            Self::File(path) => {
                files::write(path, to_json(document)?).with_context(|| format!("cannot write {}", path.display()))
            }
        }
    }

    /// Where the results for a person go.
    pub fn other_stream(&self) -> Stream {
        if *self == Self::Stdout { Stream::Err } else { Stream::Out }
    }

    pub fn file(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}
