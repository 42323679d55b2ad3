//! Starts a program with a folder mounted at another path, for that program and its children alone.
//!
//! It takes Linux. For anyone but root it also takes a user namespace, which some systems forbid, and in which
//! `sudo` and its like do not work.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;

use super::supervisor::{self, NOT_STARTED};
use super::{HELPER_MARK, Helper};

#[derive(Clone, Debug)]
pub struct PrivateMount {
    pub folder: PathBuf,
    pub at: PathBuf,
}

impl PrivateMount {
    /// A supervised command for `program`, which works in `cwd`.
    pub fn command(&self, helper: &Helper, program: &Path, cwd: &Path) -> tokio::process::Command {
        let mut command = supervisor::command(helper, &helper.program);
        command.args([HELPER_MARK, "mount"]).args([&self.folder, &self.at, cwd, program]);
        command
    }
}

/// Whether this system allows it. The first call tries, and blocks.
pub fn are_allowed(helper: &Helper) -> bool {
    static ALLOWED: OnceLock<bool> = OnceLock::new();
    let attempt = || helper.command("mount").stdin(Stdio::null()).stderr(Stdio::null()).status();
    cfg!(target_os = "linux") && *ALLOWED.get_or_init(|| attempt().is_ok_and(|status| status.success()))
}

/// The helper's side. With no arguments it only tries.
pub(super) fn serve(arguments: &[OsString]) -> io::Result<ExitCode> {
    let [folder, at, cwd, program, arguments @ ..] = arguments else {
        return mount(Path::new("/tmp"), Path::new("/tmp")).map(|()| ExitCode::SUCCESS);
    };
    mount(Path::new(folder), Path::new(at))?;
    let error = Command::new(program).args(arguments).current_dir(cwd).exec();
    eprintln!("cannot start {}: {error}", program.display());
    Ok(NOT_STARTED.into())
}

#[cfg(target_os = "linux")]
fn mount(folder: &Path, at: &Path) -> io::Result<()> {
    use nix::mount::{MsFlags, mount};
    use nix::sched::{CloneFlags, unshare};

    const NONE: Option<&str> = None;
    let user = rustix::process::geteuid();
    let group = rustix::process::getegid().as_raw();
    if user.is_root() {
        unshare(CloneFlags::CLONE_NEWNS)?;
    } else {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        std::fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Or else the mount would spread to the rest of the system.
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    Ok(mount(Some(folder), at, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

#[cfg(not(target_os = "linux"))]
fn mount(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
