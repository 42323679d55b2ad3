//! The user's folders, by the XDG convention on macOS too, as is usual for terminal tools.

use std::path::PathBuf;
use std::{env, io};

/// In the data folder. It remembers the CLI's version.
pub const VERSION_FILE: &str = "claude-version.json";

pub fn home() -> io::Result<PathBuf> {
    env::home_dir().ok_or_else(|| io::Error::other("no home folder is known; set HOME"))
}

pub fn data() -> io::Result<PathBuf> {
    ours("XDG_DATA_HOME", ".local/share")
}

pub fn config() -> io::Result<PathBuf> {
    ours("XDG_CONFIG_HOME", ".config")
}

/// Where Claude Code keeps the user's settings, installed plugins and login.
pub fn claude_config() -> io::Result<PathBuf> {
    chosen_or_in_home("CLAUDE_CONFIG_DIR", ".claude")
}

fn ours(variable: &str, default: &str) -> io::Result<PathBuf> {
    Ok(chosen_or_in_home(variable, default)?.join("skilldelta"))
}

fn chosen_or_in_home(variable: &str, default: &str) -> io::Result<PathBuf> {
    match env::var_os(variable).map(PathBuf::from) {
        Some(chosen) if chosen.is_absolute() => Ok(chosen),
        _ => Ok(home()?.join(default)),
    }
}
