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
use crate::os::files;
use crate::report::to_json;
use crate::view::{Styled, Tone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn line(self, text: impl Into<Styled>) {
        self.print(&text.into().and(Tone::Plain, '\n'));
    }

    pub fn print(self, text: &Styled) {
        let coloured = text.pieces().map(|(tone, piece)| format!("{0}{piece}{0:#}", style(tone)));
        self.write(&coloured.collect::<String>());
    }

    /// Each with its source line.
    pub fn diagnostics<'a>(self, diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
        self.write(&check::render(diagnostics, &env::current_dir().unwrap_or_default()));
    }

    fn write(self, text: &str) {
        match self {
            Self::Out => anstream::stdout().write_all(text.as_bytes()).ok(),
            Self::Err => anstream::stderr().write_all(text.as_bytes()).ok(),
        };
    }
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Dim => Style::new().dimmed(),
        Tone::Bold => Style::new().bold(),
        Tone::Good | Tone::Added => AnsiColor::Green.on_default(),
        Tone::Bad | Tone::Removed => AnsiColor::Red.on_default(),
        Tone::Warning => AnsiColor::Yellow.on_default(),
    }
}

pub fn note(text: impl Display) {
    Stream::Err.line(Styled::new(Tone::Bold, "note: ").and(Tone::Plain, text));
}

pub fn warning(text: impl Display) {
    Stream::Err.line(Styled::new(Tone::Warning, "warning: ").and(Tone::Plain, format_args!("{text:#}")));
}

pub fn error(text: impl Display) {
    Stream::Err.line(Styled::new(Tone::Bad, "error: ").and(Tone::Plain, format_args!("{text:#}")));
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
