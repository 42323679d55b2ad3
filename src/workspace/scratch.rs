//! One process's temporary folder. It holds a lock, by which a later process knows a killed one's leftovers.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::activity::{ProgramClock, RunningPrograms};
use crate::os::dirs;

const PREFIX: &str = "skilldelta-";
const LOCK: &str = "in-use";

pub struct Scratch {
    dir: PathBuf,
    pub(super) clock: ProgramClock,
    _lock: File,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        let dir = private_folder(&base()?, PREFIX)?;
        // Locked before it has the name that a sweep looks for.
        let lock = File::create(dir.join("new"))?;
        lock.lock()?;
        fs::rename(dir.join("new"), dir.join(LOCK))?;
        Ok(Self { clock: ProgramClock::default(), dir, _lock: lock })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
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
            let user = rustix::process::geteuid().as_raw();
            let ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user);
            if ours && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
                remove(&entry.path());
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

/// Outside the user's home, which is closed to the agent, and short enough for the sockets that go below it.
fn base() -> io::Result<PathBuf> {
    let temp = std::env::temp_dir().canonicalize()?;
    let in_home = dirs::home().is_ok_and(|home| home.parent().is_some() && temp.starts_with(home));
    if in_home || temp.as_os_str().len() > 64 { Path::new("/tmp").canonicalize() } else { Ok(temp) }
}

fn private_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    Ok(tempfile::Builder::new()
        .prefix(prefix)
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent)?
        .keep())
}

/// Also where a run left read-only folders, as Go's module cache does.
pub(super) fn remove(dir: &Path) {
    if fs::remove_dir_all(dir).is_err() {
        for folder in WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
            let _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
        }
        let _ = fs::remove_dir_all(dir);
    }
}
