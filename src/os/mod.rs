//! The operating system: files, child processes and git. It knows nothing of cases or runs.

pub mod blobs;
pub mod descriptors;
pub mod dirs;
pub mod files;
pub mod git;
pub mod matcher;
pub mod memory;
pub mod mounts;
pub mod parallel;
pub mod relay;
pub mod scrub;
pub mod secrets;
pub mod supervisor;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The first argument of a helper process; no user types it.
const HELPER_MARK: &str = "__helper";

/// Our own binary, which also does the jobs that need a process of their own.
#[derive(Clone, Debug)]
pub struct Helper {
    pub program: PathBuf,
}

impl Helper {
    pub fn this_program() -> io::Result<Self> {
        std::env::current_exe().map(|program| Self { program })
    }

    /// In a process group of its own, so that Ctrl-C reaches only the parent, which decides how to stop.
    fn command(&self, job: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args([HELPER_MARK, job]).env_clear().process_group(0);
        command
    }
}

/// Does the helper job that the arguments name, if they name one.
pub fn run_helper(arguments: &[OsString]) -> Option<ExitCode> {
    let [_, mark, job, rest @ ..] = arguments else { return None };
    if mark != HELPER_MARK {
        return None;
    }
    let done = match (job.to_str()?, rest) {
        ("match", []) => matcher::serve().map(|()| ExitCode::SUCCESS),
        ("mount", arguments) => mounts::serve(arguments),
        ("relay", [socket, name]) => relay::serve(socket, name).map(|()| ExitCode::SUCCESS),
        ("supervise", [parent, program, arguments @ ..]) => supervisor::serve(parent, program, arguments),
        _ => return None,
    };
    Some(done.unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    }))
}

/// No lock here guards an invariant that a panic could break halfway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
