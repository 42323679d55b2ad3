//! Remembers the CLI's version between processes. Asking takes a quarter of the time of a command with nothing to run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os::files;
use crate::workspace::Stamp;

/// Claude Code's own program is far larger. A smaller file may be a script or shim, which can start another version
/// without changing.
const SMALLEST_CLI_BYTES: u64 = 64 << 20;

const MAX_FILE_BYTES: u64 = 4 << 10;

/// The place for the version of one program, as that is on disk now.
pub(super) struct KnownVersion {
    file: PathBuf,
    program: Stamp,
}

#[derive(Serialize, Deserialize)]
struct SavedVersion {
    program: Stamp,
    printed: String,
}

impl KnownVersion {
    /// `None` for a program that has to be asked every time.
    pub fn of(program: &Path, file: &Path) -> Option<Self> {
        let program = program.metadata().ok().filter(|program| program.len() >= SMALLEST_CLI_BYTES)?;
        Some(Self { file: file.to_owned(), program: Stamp::of(&program) })
    }

    /// What the program printed for `--version`.
    pub fn read(&self) -> Option<String> {
        let saved: SavedVersion = serde_json::from_slice(&files::read(&self.file, MAX_FILE_BYTES).ok()?).ok()?;
        if saved.program == self.program { Some(saved.printed) } else { None }
    }

    /// If this fails, the program is asked again next time.
    pub fn write(&self, printed: &str) {
        if let Ok(json) = serde_json::to_vec(&SavedVersion { program: self.program, printed: printed.to_owned() }) {
            let _ = files::write(&self.file, json);
        }
    }
}
