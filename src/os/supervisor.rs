//! Gives each child a small parent of its own, which ends the child's whole process tree when the child exits, when
//! we ask, and when we are killed.
//!
//! A group kill would not do: hooks have their own process groups, and nobody sends one after a `kill -9`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus, Output, Stdio};
use std::time::Duration;

use rustix::process::{self as sys, Pid, Signal};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::Helper;

/// The exit code of a supervisor whose program could not be started, as in a shell.
pub const NOT_STARTED: u8 = 127;

/// From TERM to KILL.
const GRACE: Duration = Duration::from_secs(2);
/// As `nice` gives.
const LOW_PRIORITY: i32 = 10;
const TAIL_BYTES: usize = 32 << 10;
const PARENT_CHECK: Duration = Duration::from_millis(200);

/// A command for `program` with an empty environment. Start it with `Supervised::spawn`.
pub fn command(helper: &Helper, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::from(helper.command("supervise"));
    command.arg(std::process::id().to_string()).arg(program);
    command
}

/// Its pipes close only once every descendant is gone. Dropping it ends the tree.
pub struct Supervised(pub Child);

impl Supervised {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.spawn().map(Self)
    }

    pub fn terminate(&self) {
        if let Some(pid) = pid_of(&self.0) {
            let _ = sys::kill_process(pid, Signal::TERM);
        }
    }

    /// Call it right after `spawn`, so that the program inherits the priority.
    pub fn lower_priority(&self) {
        if let Some(pid) = pid_of(&self.0) {
            let _ = sys::setpriority_process(Some(pid), LOW_PRIORITY);
        }
    }

    /// Ends the tree, if it has not ended, and waits until it is gone.
    pub async fn end(&mut self) -> io::Result<ExitStatus> {
        self.terminate();
        if timeout(2 * GRACE, self.0.wait()).await.is_err() {
            self.0.start_kill()?;
        }
        self.0.wait().await
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.terminate();
    }
}

/// Runs a supervised command to its end.
pub async fn output(command: &mut Command, patience: Duration) -> io::Result<Output> {
    let mut child = Supervised::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let (stdout, stderr) = (tail(child.0.stdout.take()), tail(child.0.stderr.take()));
    let ended = timeout(patience, async { tokio::join!(stdout, stderr, child.0.wait()) }).await;
    let Ok((stdout, stderr, status)) = ended else {
        child.end().await?;
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", patience.as_secs())));
    };
    Ok(Output { status: status?, stdout, stderr })
}

/// Drains a pipe, so that its writer never blocks, and keeps only the last whole lines.
pub async fn tail(pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut kept = Vec::new();
    let Some(mut pipe) = pipe else { return kept };
    while pipe.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        if kept.len() > 2 * TAIL_BYTES {
            let cut = kept.len() - TAIL_BYTES;
            let line_end = kept[cut..].iter().position(|&byte| byte == b'\n').unwrap_or_default();
            kept.drain(..=cut + line_end);
        }
    }
    kept
}

fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.cast_signed())
}

/// The supervisor's side. The arguments are our parent's process id, the program and its arguments.
#[tokio::main(flavor = "current_thread")]
pub(super) async fn serve(parent: &OsStr, program: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
    let mut terminated = signal(SignalKind::terminate())?;
    #[cfg(target_os = "linux")]
    sys::set_child_subreaper(Some(sys::getpid()))?;
    let mut child = match Command::new(program).args(arguments).process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!("cannot start {}: {error}", program.display());
            return Ok(NOT_STARTED.into());
        }
    };
    let pid = pid_of(&child).ok_or(io::ErrorKind::NotFound)?;
    let orphaned = async {
        while *parent == *std::os::unix::process::parent_id().to_string() {
            sleep(PARENT_CHECK).await;
        }
    };
    let exited = tokio::select! {
        _ = child.wait() => true,
        _ = terminated.recv() => false,
        () = orphaned => false,
    };
    if !exited {
        let _ = sys::kill_process_group(pid, Signal::TERM);
        let _ = timeout(GRACE, child.wait()).await;
    }
    let _ = sys::kill_process_group(pid, Signal::KILL);
    let status = child.wait().await?;
    #[cfg(target_os = "linux")]
    kill_adopted().await;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok(ExitCode::from(code as u8))
}

/// Descendants that outlive their parents become our children, wherever they moved their group or session.
#[cfg(target_os = "linux")]
async fn kill_adopted() {
    let us = std::process::id().to_string();
    let child = |entry: io::Result<std::fs::DirEntry>| {
        let folder = entry.ok()?.path();
        let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)?;
        let stat = std::fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        if parent == us { Some(pid) } else { None }
    };
    let give_up = tokio::time::Instant::now() + GRACE / 2;
    while let Ok(reaped) = sys::wait(sys::WaitOptions::NOHANG)
        && tokio::time::Instant::now() < give_up
    {
        if reaped.is_none() {
            for pid in std::fs::read_dir("/proc").into_iter().flatten().filter_map(child) {
                let _ = sys::kill_process(pid, Signal::KILL);
            }
            sleep(Duration::from_millis(1)).await;
        }
    }
}
