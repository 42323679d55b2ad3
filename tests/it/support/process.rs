//! Running a command to its end, or beside the test.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{PATIENCE, Terminal, poll};

/// How long a process that a test leaves behind gets to stop its own children.
pub(super) const GRACE: Duration = Duration::from_secs(10);

/// A command that has not started yet.
#[must_use]
pub struct Invocation {
    command: Command,
    patience: Duration,
}

impl Invocation {
    pub(super) fn new(program: &str, folder: &Path, environment: &BTreeMap<String, OsString>) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).env_clear().envs(environment).stdin(Stdio::null());
        Self { command, patience: 5 * PATIENCE }
    }

    /// More arguments, split as a shell would.
    pub fn args(mut self, arguments: &str) -> Self {
        self.command.args(shlex::split(arguments).expect("an unclosed quote"));
        self
    }

    /// One more argument, as it is.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Starts in this folder of the lab.
    pub fn within(mut self, folder: impl AsRef<Path>) -> Self {
        let folder = self.command.get_current_dir().unwrap().join(folder);
        self.command.current_dir(folder);
        self
    }

    /// How long the command may take before the test fails.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    pub fn spawn(mut self) -> Process {
        // Files never fill up as a pipe does, and can be read while the process runs.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).process_group(0);
        let child = self.command.spawn().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", self.command));
        Process { child, stdout, stderr, patience: self.patience }
    }

    /// Starts the command on a terminal of this size.
    pub fn terminal(self, columns: u16, rows: u16) -> Terminal {
        Terminal::open(&self.command, columns, rows)
    }

    /// For a test that needs pipes of its own.
    pub fn into_command(self) -> Command {
        self.command
    }
}

/// A running command, which is stopped when this is dropped.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    patience: Duration,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// What it has printed so far: stdout, then stderr.
    pub fn output(&self) -> String {
        text_of(&self.stdout) + &text_of(&self.stderr)
    }

    /// Waits until it has printed `text` on either stream.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        let printed = poll(PATIENCE, || self.output().contains(text).then_some(()));
        assert!(printed.is_some(), "{text:?} was never printed:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let Some(status) = poll(self.patience, || self.child.try_wait().unwrap()) else {
            panic!("the command never ended:\n{}", self.output());
        };
        let code = status.code().or(status.signal().map(|signal| -signal)).unwrap();
        Outcome { code, stdout: text_of(&self.stdout), stderr: text_of(&self.stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if let Ok(None) = self.child.try_wait() {
                self.signal(signal);
                poll(GRACE, || self.child.try_wait().ok().flatten());
            }
        }
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// How a command ended. It displays as all that it printed.
pub struct Outcome {
    /// The exit code, or minus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code}, got {self}");
        self
    }

    /// Asserts that `text` is on stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}, got {self}");
        self
    }

    /// The document on stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON ({error}): {self}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}\n--- stdout\n{}\n--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
