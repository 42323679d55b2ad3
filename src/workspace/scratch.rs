//! One process's temporary folder. It holds a lock, by which a later process knows a killed one's leftovers.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use walkdir::WalkDir;

use super::activity::{ProgramClock, RunningPrograms};
use super::shared_paths::SharedPaths;
use crate::os::dirs;

pub(super) const PREFIX: &str = "skilldelta-";
pub(super) const LOCK: &str = "in-use";

/// The Bash sandbox makes sockets in a run's own temporary folder, and macOS gives a socket's path only 103 bytes.
/// Its usual TMPDIR takes 56.
const LONGEST_BASE: usize = 30;

pub struct Scratch {
    dir: PathBuf,
    pub(super) clock: ProgramClock,
    shared_paths: OnceLock<Option<SharedPaths>>,
    _lock: File,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        let dir = private_folder(&base()?, PREFIX)?;
        // Locked before it has the name that a sweep looks for.
        let lock = File::create(dir.join("new"))?;
        lock.lock()?;
        fs::rename(dir.join("new"), dir.join(LOCK))?;
        Ok(Self { dir, clock: ProgramClock::default(), shared_paths: OnceLock::new(), _lock: lock })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The temporary folder that holds the folders of all runs, this process's or not.
    pub fn base(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// `None` if they cannot be had. Runs then cost more, and are otherwise the same.
    pub(super) fn shared_paths(&self) -> Option<&SharedPaths> {
        self.shared_paths.get_or_init(|| SharedPaths::join(self.base()).ok()).as_ref()
    }

    /// Hold it around a run that has hooks, real servers or a scaffold, so that their logs are not taken for edits.
    pub fn programs_running(&self) -> RunningPrograms {
        self.clock.start()
    }

    /// A new empty folder that goes when this one does.
    pub fn folder(&self) -> io::Result<PathBuf> {
        private_folder(&self.dir, "")
    }

    /// A new empty folder that is the user's to remove.
    pub fn lasting_folder() -> io::Result<PathBuf> {
        private_folder(&base()?, "skilldelta-kept-")
    }

    /// Removes the folders of this user's processes that were killed.
    pub fn sweep() {
        for entry in base().and_then(fs::read_dir).into_iter().flatten().flatten() {
            let has_our_name = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if has_our_name && entry.metadata().is_ok_and(|folder| is_users_own(&folder)) {
                remove_if_unused(&entry.path());
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.dir);
    }
}

/// Removed when dropped, on a thread of its own, since it may be large.
#[derive(Debug)]
pub(super) struct OwnedFolder(pub PathBuf);

impl Drop for OwnedFolder {
    fn drop(&mut self) {
        let dir = std::mem::take(&mut self.0);
        std::thread::spawn(move || remove(&dir));
    }
}

fn base() -> io::Result<PathBuf> {
    let temp = std::env::temp_dir().canonicalize()?;
    if will_do_as_base(&temp, &dirs::home().unwrap_or_default()) { Ok(temp) } else { Path::new("/tmp").canonicalize() }
}

/// The user's home is closed to the agent.
fn will_do_as_base(temp: &Path, home: &Path) -> bool {
    let is_in_home = home.parent().is_some() && temp.starts_with(home);
    !is_in_home && temp.as_os_str().len() <= LONGEST_BASE
}

pub(super) fn private_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    let owner_only = fs::Permissions::from_mode(0o700);
    Ok(tempfile::Builder::new().prefix(prefix).permissions(owner_only).tempdir_in(parent)?.keep())
}

pub(super) fn is_users_own(folder: &Metadata) -> bool {
    folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw()
}

/// Whether `lock` is still the lock file of `dir`, and not that of a removed folder of the same name.
pub(super) fn is_lock_of(lock: &File, dir: &Path) -> bool {
    matches!((lock.metadata(), dir.join(LOCK).metadata()), (Ok(held), Ok(named)) if held.ino() == named.ino())
}

/// Removes a folder that has a lock file, unless some process holds the lock.
pub(super) fn remove_if_unused(dir: &Path) {
    let Ok(lock) = File::open(dir.join(LOCK)) else { return };
    if lock.try_lock().is_err() || !is_lock_of(&lock, dir) {
        return;
    }
    // Under another name, so that nobody starts to use it while it is half gone.
    let Ok(doomed) = private_folder(dir.parent().unwrap_or(dir), PREFIX) else { return remove(dir) };
    let _ = fs::rename(dir, &doomed);
    remove(&doomed);
}

/// Also where a run left read-only folders, as Go's module cache does.
pub(super) fn remove(dir: &Path) {
    if fs::remove_dir_all(dir).is_err() {
        let entries = WalkDir::new(dir).follow_root_links(false).into_iter().flatten();
        for folder in entries.filter(|entry| entry.file_type().is_dir()) {
            let _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
        }
        let _ = fs::remove_dir_all(dir);
    }
}

/// Removes all that is in a folder, or fails.
pub(super) fn empty(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { remove(&entry.path()) } else { fs::remove_file(entry.path())? }
    }
    if fs::read_dir(dir)?.next().is_none() { Ok(()) } else { Err(io::ErrorKind::DirectoryNotEmpty.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandboxs_sockets_fit_below_any_base_that_is_used() {
        let home = Path::new("/Users/me");
        assert!(!will_do_as_base(Path::new("/private/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T"), home));
        assert!(!will_do_as_base(Path::new("/Users/me/tmp"), home));
        assert!(will_do_as_base(Path::new("/private/tmp"), home));
        let below = "/skilldelta-u4294967294/0123abc-99/tmp/claude-http-0123456789abcdef.sock";
        assert!(LONGEST_BASE + below.len() <= 103);
    }
}
