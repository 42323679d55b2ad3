//! A fault in an author's files: where it is, what is wrong and what to do about it.

mod code;

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

pub use code::Code;

/// A position in a file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub fn start_of(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), line: 1, column: 1 }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{place}: {message}; {help}")]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    pub place: Place,
    pub message: String,
    pub help: String,
}

impl Diagnostic {
    pub fn error(code: Code, place: Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { severity: Severity::Error, code, place, message: message.into(), help: help.into() }
    }

    pub fn warning(code: Code, place: Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, place, message, help) }
    }

    /// Whether runs made now would be wasted. A run loads a plugin from its folder, whatever its marketplace says.
    pub fn wastes_runs(&self) -> bool {
        self.is_error() && self.code != Code::InvalidMarketplace
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
