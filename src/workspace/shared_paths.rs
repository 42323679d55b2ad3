//! Paths that are the same for all of a user's runs, in every batch and process.
//!
//! The model is told its memory folder and its workspace, and the provider's prompt cache matches only equal text.
//! So runs get equal paths wherever none can then see another's files.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::scratch::{self, LOCK, PREFIX};
use crate::model::digest::Digest;

/// A process that is removing the folder can come between the steps of joining it.
const JOIN_ATTEMPTS: usize = 5;

/// More runs of one case at once than this get paths of their own.
const MAX_LEASES: usize = 100;

/// A folder that lasts while any of the user's processes has joined it.
pub(super) struct SharedPaths {
    dir: PathBuf,
    lock: File,
}

/// A folder that is one run's alone until the lock is dropped.
pub(super) struct Lease {
    pub dir: PathBuf,
    pub lock: File,
}

impl SharedPaths {
    /// Fails if the name is taken by something that is not the user's own private folder.
    pub fn join(base: &Path) -> io::Result<Self> {
        let dir = base.join(format!("{PREFIX}u{}", rustix::process::geteuid().as_raw()));
        for _ in 0..JOIN_ATTEMPTS {
            DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
            match lock_shared(&dir) {
                Ok(lock) => return Ok(Self { dir, lock }),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Err(io::ErrorKind::ResourceBusy.into())
    }

    /// Where a run with a private mount finds its own folder. Seen from outside, it holds only an empty `memory`.
    pub fn mount_point(&self) -> io::Result<PathBuf> {
        self.memory()?;
        Ok(self.dir.join("run"))
    }

    /// It is empty. A run that has no folder of its own mounted over it must be kept from writing there.
    pub fn memory(&self) -> io::Result<PathBuf> {
        let memory = self.dir.join("run/config/memory");
        fs::create_dir_all(&memory)?;
        scratch::empty(&memory)?;
        Ok(memory)
    }

    /// A workspace for all the runs that cannot write and need the same `contents`. `fill` makes it and its home, once.
    pub fn read_only_workspace(
        &self,
        contents: Digest,
        fill: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let place = self.dir.join(&contents.to_string()[..16]);
        if !place.exists() {
            let draft = scratch::private_folder(&self.dir, "")?;
            fill(&draft.join("home"))?;
            for entry in WalkDir::new(&draft).min_depth(1) {
                let entry = entry?;
                if entry.path_is_symlink() {
                    continue;
                }
                let mode = if entry.file_type().is_dir() { 0o500 } else { 0o400 };
                fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode))?;
            }
            if fs::rename(&draft, &place).is_err() {
                // Another run was quicker.
                scratch::remove(&draft);
            }
        }
        // A cleaner of temporary files may have been by.
        place.join("home/.git/HEAD").metadata()?;
        Ok(place.join("home/cwd"))
    }

    /// The first free one of the folders that go by `name`, emptied.
    pub fn lease(&self, name: Digest) -> io::Result<Lease> {
        for number in 0..MAX_LEASES {
            let dir = self.dir.join(format!("{}-{number}", name.short()));
            fs::create_dir_all(&dir)?;
            let Ok(lock) = File::open(&dir) else { continue };
            if lock.try_lock().is_ok() && scratch::empty(&dir).is_ok() {
                return Ok(Lease { dir, lock });
            }
        }
        Err(io::ErrorKind::ResourceBusy.into())
    }
}

fn lock_shared(dir: &Path) -> io::Result<File> {
    let folder = dir.symlink_metadata()?;
    if !scratch::is_users_own(&folder) || folder.permissions().mode() & 0o077 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let lock = File::options().create(true).append(true).open(dir.join(LOCK))?;
    lock.lock_shared()?;
    if scratch::is_lock_of(&lock, dir) { Ok(lock) } else { Err(io::ErrorKind::NotFound.into()) }
}

impl Drop for SharedPaths {
    fn drop(&mut self) {
        if self.lock.unlock().is_ok() {
            scratch::remove_if_unused(&self.dir);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_leased_to_one_run_at_a_time_and_comes_back_empty() {
        let base = tempfile::tempdir().unwrap();
        let [one, other] = [(); 2].map(|()| SharedPaths::join(base.path()).unwrap());
        let name = Digest::default();
        let Lease { dir, lock } = one.lease(name).unwrap();
        fs::write(dir.join("left"), "by a killed run").unwrap();
        assert_ne!(other.lease(name).unwrap().dir, dir);

        lock.unlock().unwrap();
        drop(one);
        assert_eq!(other.lease(name).unwrap().dir, dir);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
        drop(other);
        assert_eq!(fs::read_dir(base.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_folder_that_others_can_enter_or_a_link_is_not_joined() {
        let base = tempfile::tempdir().unwrap();
        let dir = SharedPaths::join(base.path()).unwrap().dir.clone();
        fs::create_dir(&dir).unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(SharedPaths::join(base.path()).is_err());

        fs::remove_dir(&dir).unwrap();
        std::os::unix::fs::symlink(base.path(), &dir).unwrap();
        assert!(SharedPaths::join(base.path()).is_err());
    }
}
