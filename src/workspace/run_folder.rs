//! One run's folder: its home, workspace and copies of the plugins, at paths that the provider's cache has seen.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inputs::Inputs;
use super::project;
use super::scratch::{self, Scratch};
use super::shared_paths::SharedPaths;
use super::snapshot::Snapshot;
use crate::model::case::Case;
use crate::model::digest::Digest;
use crate::model::plugin::ComponentKind;
use crate::model::settings::{Grants, Servers};
use crate::os::mounts::PrivateMount;

/// The reference's model sees this identity and an empty repository in its git status.
const GIT_USER: &str = "[user]\n\tname = Plugin Eval\n\temail = eval@example.invalid\n";

/// As in Linux.
const MAX_LINKS_IN_A_PATH: usize = 40;

/// What a run's folder is made from.
pub struct Staging<'a> {
    pub case: &'a Case,
    pub inputs: &'a Inputs,
    pub plugins: &'a [Arc<Snapshot>],
    pub grants: &'a Grants,
    /// The folder is left for the user to look at.
    pub keep: bool,
    /// The CLI can be started with a private mount.
    pub can_mount: bool,
}

impl Staging<'_> {
    fn has_plugin_programs(&self) -> bool {
        self.grants.servers != Servers::Mocked || self.plugins.iter().any(|snapshot| snapshot.starts_programs)
    }

    /// These run as the user, outside any sandbox, and may need what a private mount takes away.
    fn has_programs(&self) -> bool {
        self.has_plugin_programs() || (self.grants.scaffold && self.case.task.scaffold_script.is_some())
    }

    /// An agent can have a memory or a work tree in the workspace, whatever is granted.
    fn may_write_workspace(&self) -> bool {
        let mut components = self.plugins.iter().flat_map(|snapshot| &snapshot.plugin.components);
        let has_agents = components.any(|component| component.kind == ComponentKind::Agent);
        self.has_programs() || has_agents || self.grants.offers("Write") || self.grants.offers("Bash")
    }
}

/// Every path is as the run sees it. To read or write one yourself, pass it through `on_disk`.
pub struct RunFolder {
    pub root: PathBuf,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub tmp: PathBuf,
    /// Claude Code's memory folder. It starts empty.
    pub memory: PathBuf,
    /// Each plugin's copy, in the order given.
    pub plugins: Vec<PathBuf>,
    /// The case's folder: a frozen copy where one will do, else the author's own.
    pub case: PathBuf,
    /// The workspace has a `.claude` of ours for Claude Code to load.
    pub is_project: bool,
    placement: Placement,
    /// Shared by all the runs that have this `cwd`, if there can be others.
    cwd_lock: Option<File>,
}

enum Placement {
    /// A new folder, which goes with the run.
    Private,
    /// A new folder, which stays.
    Kept,
    /// A new folder, which the run sees at the path where every such run sees its own.
    Mounted(PrivateMount),
    /// The folder that an earlier run of the case had, emptied.
    Leased { _lock: File },
}

impl RunFolder {
    /// A home and an empty workspace, which is all that a call without tools needs.
    pub fn bare(scratch: &Scratch) -> io::Result<Self> {
        Self::at(scratch.folder()?, Placement::Private)
    }

    fn at(root: PathBuf, placement: Placement) -> io::Result<Self> {
        let folder = Self {
            home: root.join("home"),
            cwd: root.join("home/cwd"),
            tmp: root.join("tmp"),
            memory: root.join("config/memory"),
            plugins: Vec::new(),
            case: root.join("case"),
            is_project: false,
            root,
            placement,
            cwd_lock: None,
        };
        fs::create_dir_all(folder.on_disk(&folder.cwd))?;
        fs::create_dir(folder.on_disk(&folder.tmp))?;
        Ok(folder)
    }

    pub fn stage(staging: &Staging, scratch: &Scratch) -> io::Result<Self> {
        let mut folder = Self::place(staging, scratch)?;
        make_home(&folder.on_disk(&folder.home))?;
        folder.write_shell_prefix()?;
        folder.stage_plugins(staging, scratch)?;
        match &staging.inputs.frozen {
            Some(tree) => {
                folder.case.push(staging.case.dir.file_name().unwrap_or_default());
                tree.write(&folder.on_disk(&folder.case))?;
            }
            None => folder.case.clone_from(&staging.case.dir),
        }
        if let (Some(shared), Placement::Private | Placement::Leased { .. }) =
            (scratch.shared_paths(), &folder.placement)
        {
            // Without either, the run only costs more.
            if let Ok(memory) = shared.memory() {
                folder.memory = memory;
            }
            if !staging.may_write_workspace() {
                let _ = folder.share_workspace(staging, shared);
            }
        }
        Ok(folder)
    }

    fn place(staging: &Staging, scratch: &Scratch) -> io::Result<Self> {
        if staging.keep {
            return Self::at(Scratch::lasting_folder()?, Placement::Kept);
        }
        let Some(shared) = scratch.shared_paths() else { return Self::bare(scratch) };
        if staging.can_mount && !staging.has_programs() {
            let mount = PrivateMount { at: shared.mount_point()?, folder: scratch.folder()? };
            let mut folder = Self::at(mount.at.clone(), Placement::Mounted(mount))?;
            folder.cwd_lock = Some(lock_shared(&folder.root)?);
            return Ok(folder);
        }
        // Only Linux lets us end all that a program started, and what lived on could write to the next run's folder.
        let may_outlive_run = !cfg!(target_os = "linux") && (staging.has_programs() || staging.grants.offers("Bash"));
        if staging.may_write_workspace()
            && !may_outlive_run
            && let Ok(lease) = shared.lease(Digest::of(&(&staging.case.id, staging.plugins.len())))
        {
            return Self::at(lease.dir, Placement::Leased { _lock: lease.lock });
        }
        Self::bare(scratch)
    }

    fn stage_plugins(&mut self, staging: &Staging, scratch: &Scratch) -> io::Result<()> {
        // With Bash the model is told the copy's path from the start, so there it must be the same in every batch.
        let needs_own_copy = staging.has_plugin_programs() || staging.keep || staging.grants.offers("Bash");
        for (number, snapshot) in staging.plugins.iter().enumerate() {
            let place = self.root.join(format!("plugins/{number}"));
            let copy = if !needs_own_copy {
                snapshot.shared_copy(scratch)?
            } else if staging.has_plugin_programs() {
                snapshot.surroundings.write(&place)?
            } else {
                place.join(snapshot.folder_name())
            };
            if needs_own_copy {
                snapshot.staged.write(&self.on_disk(&copy))?;
            }
            self.plugins.push(copy);
        }
        Ok(())
    }

    /// Takes the read-only workspace of all the runs that need the same in theirs.
    fn share_workspace(&mut self, staging: &Staging, shared: &SharedPaths) -> io::Result<()> {
        let claude_md = &staging.case.task.claude_md;
        let is_project = project::is_needed(staging.plugins, claude_md);
        let copies: Vec<_> = self.plugins.iter().map(|copy| copy.to_string_lossy()).collect();
        let contents = Digest::of(&is_project.then_some((copies, claude_md)));
        let cwd = shared.read_only_workspace(contents, |home| {
            make_home(home)?;
            if is_project {
                self.write_project(&home.join("cwd"), staging.plugins, claude_md)?;
            }
            Ok(())
        })?;
        self.cwd_lock = Some(lock_shared(&cwd)?);
        self.cwd = cwd;
        self.is_project = is_project;
        Ok(())
    }

    /// Gives Bash and hooks the throwaway home, even where the CLI needs the real one for its login.
    pub fn shell_prefix(&self) -> PathBuf {
        self.root.join("bin/sh-prefix")
    }

    fn write_shell_prefix(&self) -> io::Result<()> {
        let file = self.on_disk(&self.shell_prefix());
        let home = shlex::try_quote(&self.home.to_string_lossy()).map_err(io::Error::other)?.into_owned();
        fs::create_dir(self.on_disk(&self.root.join("bin")))?;
        fs::write(&file, format!("#!/bin/sh\nHOME={home} exec bash -c \"$1\"\n"))?;
        fs::set_permissions(file, fs::Permissions::from_mode(0o755))
    }

    /// The run's programs must be started with it.
    pub fn mount(&self) -> Option<&PrivateMount> {
        if let Placement::Mounted(mount) = &self.placement { Some(mount) } else { None }
    }

    /// Where we find what the run sees at `path`.
    pub fn on_disk(&self, path: &Path) -> PathBuf {
        match (self.mount(), path.strip_prefix(&self.root)) {
            (Some(mount), Ok(inside)) => mount.folder.join(inside),
            _ => path.to_owned(),
        }
    }

    /// An absolute path with its links resolved, as they would be for the run. `None` if nothing is there.
    pub fn canonical(&self, path: &Path) -> Option<PathBuf> {
        if self.mount().is_none() {
            return path.canonicalize().ok();
        }
        let mut resolved = PathBuf::new();
        let mut pending: Vec<OsString> = path.iter().rev().map(OsStr::to_owned).collect();
        let mut links = 0;
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
            } else if part != "." {
                resolved.push(part);
            }
            let file = self.on_disk(&resolved);
            if file.symlink_metadata().ok()?.is_symlink() {
                links += 1;
                if links > MAX_LINKS_IN_A_PATH {
                    return None;
                }
                resolved.pop();
                pending.extend(file.read_link().ok()?.iter().rev().map(OsStr::to_owned));
            }
        }
        Some(resolved)
    }

    /// Call it when the run has ended. `clean_up` is done only if no other run has this `cwd`, and none gets it meanwhile.
    pub fn leave_cwd(&self, clean_up: impl FnOnce()) {
        let Some(lock) = &self.cwd_lock else { return clean_up() };
        if lock.unlock().is_ok() && lock.try_lock().is_ok() {
            clean_up();
            let _ = lock.unlock();
        }
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        match &self.placement {
            Placement::Private => scratch::remove(&self.root),
            Placement::Mounted(mount) => scratch::remove(&mount.folder),
            // If this fails, the folder is not leased again.
            Placement::Leased { .. } => _ = scratch::empty(&self.root),
            Placement::Kept => {}
        }
    }
}

/// An empty git repository with an empty workspace in it.
fn make_home(home: &Path) -> io::Result<()> {
    for folder in ["cwd", ".git/objects", ".git/refs/heads"] {
        fs::create_dir_all(home.join(folder))?;
    }
    fs::write(home.join(".git/HEAD"), "ref: refs/heads/main\n")?;
    fs::write(home.join(".git/config"), format!("[core]\n\trepositoryformatversion = 0\n\tbare = false\n{GIT_USER}"))?;
    fs::write(home.join(".gitconfig"), GIT_USER)
}

fn lock_shared(folder: &Path) -> io::Result<File> {
    let lock = File::open(folder)?;
    lock.lock_shared()?;
    Ok(lock)
}
