//! The checks of folders and limits, which need no CLI.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use rustix::process::{Resource, getrlimit};

use crate::model::identity::{SetupCheck, SetupError};
use crate::watch;
use crate::workspace::Scratch;

/// Enough for some twenty runs at once, with their judges.
const ENOUGH_OPEN_FILES: u64 = 256;

/// `target` is the folder whose saves would be watched, and `store` the one that would keep its runs.
pub fn machine_checks(target: &Path, store: &Path) -> Vec<SetupCheck> {
    vec![
        SetupCheck::new("temp folder", temp_folder()),
        SetupCheck::new("file limit", file_limit()),
        SetupCheck::new("watcher", watcher(target)),
        SetupCheck::new("store", writable_store(store)),
    ]
}

/// A run writes files there, starts a script from there, and listens on a socket there.
fn temp_folder() -> Result<String, SetupError> {
    let broken = |what: &str, error: io::Error| {
        let remedy = "set TMPDIR to a short path outside your home, where you can write and run programs";
        SetupError::new(format!("cannot {what} in {}: {error}", std::env::temp_dir().display()), remedy)
    };
    let scratch = Scratch::create().map_err(|error| broken("make a folder", error))?;
    let script = scratch.dir().join("script");
    fs::write(&script, "#!/bin/sh\n").map_err(|error| broken("write", error))?;
    let run =
        fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).and_then(|()| Command::new(&script).status());
    run.map_err(|error| broken("run a script", error))?;
    UnixListener::bind(scratch.dir().join("socket")).map_err(|error| broken("make a socket", error))?;
    Ok(scratch.dir().parent().unwrap_or(scratch.dir()).display().to_string())
}

fn file_limit() -> Result<String, SetupError> {
    match getrlimit(Resource::Nofile).current {
        Some(limit) if limit < ENOUGH_OPEN_FILES => Err(SetupError::new(
            format!("only {limit} files can be open at once"),
            format!("raise `ulimit -Hn` to {ENOUGH_OPEN_FILES} or more, or pass a small -j"),
        )),
        Some(limit) => Ok(format!("{limit} open files")),
        None => Ok("none".to_owned()),
    }
}

fn watcher(target: &Path) -> Result<String, SetupError> {
    watch::check(target).map(|()| "saves are reported at once".to_owned()).map_err(|why| {
        let problem = format!("cannot watch files ({why}), so they are checked every second");
        SetupError::new(problem, "keep the plugin on this system's own disk; on Linux, raise the fs.inotify limits")
    })
}

/// Leaves nothing behind, so a store that does not exist yet is tried in the nearest folder that does.
fn writable_store(store: &Path) -> Result<String, SetupError> {
    let nearest = store.ancestors().find(|path| path.exists()).unwrap_or(store);
    let write = |mut file: File| file.write_all(&[0; 64 << 10]);
    match tempfile::tempfile_in(nearest).and_then(write) {
        Ok(()) => Ok(store.display().to_string()),
        Err(error) => Err(SetupError::new(
            format!("cannot write in {}: {error}", nearest.display()),
            "make room there, or choose another folder with --store or XDG_DATA_HOME",
        )),
    }
}
