//! One run's private folder: its home, workspace and copies of the plugins.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::inputs::Inputs;
use super::scratch::{self, Scratch};
use super::snapshot::Snapshot;
use crate::model::case::Case;
use crate::model::evidence::{File, Files};
use crate::model::js;
use crate::model::layout::CLAUDE_DIR;
use crate::model::settings::Servers;
use crate::os::files;

/// The format fails a grader on a larger file.
const MAX_GRADED_BYTES: u64 = 10 << 20;

/// Past either, only the files that the case's graders name are kept.
const KEPT_BYTES: u64 = 20 << 20;
const KEPT_FILES: usize = 2_000;

const MAX_WORKSPACE_FILES: usize = 500_000;

/// The reference's model sees this identity and an empty repository in its git status.
const GIT_USER: &str = "[user]\n\tname = Plugin Eval\n\temail = eval@example.invalid\n";

pub struct RunFolder {
    pub root: PathBuf,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub tmp: PathBuf,
    /// Each plugin's copy, in the order given.
    pub plugins: Vec<PathBuf>,
    /// The case's folder: a frozen copy where one will do, else the author's own.
    pub case: PathBuf,
    /// The workspace has a `.claude` of ours for Claude Code to load.
    pub is_project: bool,
    lasting: bool,
}

impl RunFolder {
    /// A home and an empty workspace, which is all that a call without tools needs.
    pub fn bare(scratch: &Scratch, lasting: bool) -> io::Result<Self> {
        let root = if lasting { Scratch::lasting_folder()? } else { scratch.folder()? };
        let (home, tmp, case) = (root.join("home"), root.join("tmp"), root.join("case"));
        let folder =
            Self { cwd: home.join("cwd"), root, home, tmp, plugins: Vec::new(), case, is_project: false, lasting };
        fs::create_dir_all(&folder.cwd)?;
        fs::create_dir(&folder.tmp)?;
        Ok(folder)
    }

    pub fn stage(
        &mut self,
        case: &Case,
        inputs: &Inputs,
        plugins: &[Arc<Snapshot>],
        servers: Servers,
        scratch: &Scratch,
    ) -> io::Result<()> {
        let git = self.home.join(".git");
        for folder in [git.join("objects"), git.join("refs/heads"), self.root.join("bin")] {
            fs::create_dir_all(folder)?;
        }
        fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(git.join("config"), format!("[core]\n\trepositoryformatversion = 0\n\tbare = false\n{GIT_USER}"))?;
        fs::write(self.home.join(".gitconfig"), GIT_USER)?;

        let home = shlex::try_quote(&self.home.to_string_lossy()).map_err(io::Error::other)?.into_owned();
        fs::write(self.shell_prefix(), format!("#!/bin/sh\nHOME={home} exec bash -c \"$1\"\n"))?;
        fs::set_permissions(self.shell_prefix(), fs::Permissions::from_mode(0o755))?;

        let may_write = servers != Servers::Mocked || plugins.iter().any(|snapshot| snapshot.starts_programs);
        for (number, snapshot) in plugins.iter().enumerate() {
            if !may_write && !self.lasting {
                self.plugins.push(snapshot.shared_copy(scratch)?);
                continue;
            }
            let copy = snapshot.surroundings.write(&self.root.join(format!("plugins/{number}")))?;
            snapshot.staged.write(&copy)?;
            self.plugins.push(copy);
        }
        match &inputs.frozen {
            Some(tree) => {
                self.case.push(case.dir.file_name().unwrap_or_default());
                tree.write(&self.case)?;
            }
            None => self.case.clone_from(&case.dir),
        }
        Ok(())
    }

    /// Gives Bash and hooks the throwaway home, even where the CLI needs the real one for its login.
    pub fn shell_prefix(&self) -> PathBuf {
        self.root.join("bin/sh-prefix")
    }

    /// Every path in the workspace that is not a folder. Links are not followed.
    pub fn listing(&self) -> io::Result<BTreeSet<String>> {
        let is_ours = |entry: &DirEntry| self.is_project && entry.depth() == 1 && entry.file_name() == CLAUDE_DIR;
        let entries = WalkDir::new(&self.cwd).follow_root_links(false).min_depth(1).into_iter();
        let entries = entries.filter_entry(|entry| !is_ours(entry)).flatten();
        let paths = entries.filter(|entry| !entry.file_type().is_dir()).take(MAX_WORKSPACE_FILES + 1);
        let listing: BTreeSet<String> = paths.filter_map(|entry| self.inside(entry.path())).collect();
        if listing.len() > MAX_WORKSPACE_FILES {
            return Err(io::Error::other(format!("the workspace holds more than {MAX_WORKSPACE_FILES} files")));
        }
        Ok(listing)
    }

    /// The workspace as graders will see it. The `asked` paths are read however large the whole is.
    pub fn collect(&self, before: &BTreeSet<String>, asked: &[&str]) -> io::Result<Files> {
        // On a full disk the agent's writes failed too, which says nothing about the plugin.
        fs::write(self.root.join("room"), [0; 16 << 10])?;
        let listing = self.listing()?;
        let mut created: Vec<String> = listing.difference(before).cloned().collect();
        created.sort_by(|a, b| js::compare(a, b));

        let size = |path: &String| self.cwd.join(path).symlink_metadata().map_or(0, |file| file.len());
        let gradable = || listing.iter().map(size).filter(|size| *size <= MAX_GRADED_BYTES).sum::<u64>();
        let whole = listing.len() <= KEPT_FILES && gradable() <= KEPT_BYTES;
        let asked: Vec<String> = asked.iter().filter_map(|path| self.real(path)).collect();
        let entry = |path: &String| {
            let file = self.cwd.join(path);
            if file.is_symlink() {
                self.real(path).map_or_else(|| File::Unreadable("leads outside the workspace".into()), File::Link)
            } else if whole || asked.contains(path) {
                files::read(&file, MAX_GRADED_BYTES)
                    .map_or_else(|why| File::Unreadable(format!("is {why}")), |bytes| File::Contents(bytes.into()))
            } else {
                File::NotKept
            }
        };
        let entries: BTreeMap<_, _> = listing.iter().map(|path| (path.clone(), entry(path))).collect();
        Ok(Files { created, entries })
    }

    fn real(&self, path: &str) -> Option<String> {
        self.inside(&self.cwd.join(path).canonicalize().ok()?)
    }

    fn inside(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.cwd).ok()?.to_string_lossy().into_owned())
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        if !self.lasting {
            scratch::remove(&self.root);
        }
    }
}
