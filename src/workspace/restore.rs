//! Brings back an earlier revision's files. The plan is a value, so that the user sees each name before it is applied.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::snapshot::Snapshot;
use super::stamps::is_executable;
use super::tree::FrozenFile;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileAction {
    Delete,
    Overwrite,
    Create,
}

#[derive(Clone, Copy, Debug)]
pub struct PlannedChange<'a> {
    pub action: FileAction,
    pub file: &'a Path,
    /// The history has the file as it is now.
    pub can_be_undone: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RestorePlan {
    steps: Vec<FileStep>,
}

#[derive(Clone, Debug, PartialEq)]
struct FileStep {
    /// The plugin's folder.
    root: PathBuf,
    /// What is replaced. Where the plugin has a link to a file, this is that file.
    file: PathBuf,
    now: Option<FrozenFile>,
    then: Option<FrozenFile>,
    can_be_undone: bool,
}

impl RestorePlan {
    /// Takes each plugin as it is now and as it was then. Only the files that define a plugin change.
    pub fn between<'a>(plugins: impl IntoIterator<Item = (&'a Snapshot, &'a Snapshot)>) -> Self {
        let mut steps = Vec::new();
        for (now, then) in plugins {
            let root = &now.plugin.root;
            let stored: BTreeSet<&String> = now.stored_files().map(|(path, _)| path).collect();
            for (path, wanted) in then.stored_files() {
                let file = root.join(path).canonicalize().unwrap_or_else(|_| root.join(path));
                let present = read(&file);
                if present.as_ref() != Some(wanted) {
                    let can_be_undone = present.is_none() || stored.contains(path);
                    steps.push(FileStep {
                        root: root.clone(),
                        file,
                        now: present,
                        then: Some(wanted.clone()),
                        can_be_undone,
                    });
                }
            }
            for path in stored.into_iter().filter(|path| !then.tree.items.contains_key(*path)) {
                let file = root.join(path);
                // Behind a link, it may be another plugin's too.
                if file.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder)) {
                    steps.push(FileStep {
                        root: root.clone(),
                        now: read(&file),
                        file,
                        then: None,
                        can_be_undone: true,
                    });
                }
            }
        }
        steps.sort_by(|a, b| (a.action(), &a.file).cmp(&(b.action(), &b.file)));
        steps.dedup_by(|a, b| a.file == b.file);
        Self { steps }
    }

    /// Each file that would change, deletions first.
    pub fn changes(&self) -> impl Iterator<Item = PlannedChange<'_>> {
        let steps = self.steps.iter();
        steps.map(|step| PlannedChange { action: step.action(), file: &step.file, can_be_undone: step.can_be_undone })
    }

    /// Makes every change or none. It fails if a file is no longer as it was when the plan was made.
    pub fn apply(&self) -> io::Result<()> {
        let mut done = Vec::new();
        for step in &self.steps {
            match step.apply() {
                Ok(original) => done.push((step, original)),
                Err(error) => {
                    for (step, original) in done.into_iter().rev() {
                        step.undo(original)?;
                    }
                    return Err(io::Error::new(error.kind(), format!("{}: {error}", step.file.display())));
                }
            }
        }
        // The originals go with it.
        drop(done);
        for step in &self.steps {
            step.remove_empty_folders();
        }
        Ok(())
    }
}

fn read(file: &Path) -> Option<FrozenFile> {
    Some(FrozenFile::new(files::read(file, MAX_BLOB_BYTES).ok()?, is_executable(&file.metadata().ok()?)))
}

impl FileStep {
    fn action(&self) -> FileAction {
        match (&self.now, &self.then) {
            (_, None) => FileAction::Delete,
            (Some(_), Some(_)) => FileAction::Overwrite,
            (None, Some(_)) => FileAction::Create,
        }
    }

    fn is_as_planned(&self) -> bool {
        match &self.now {
            None => self.file.symlink_metadata().is_err(),
            Some(now) => read(&self.file).as_ref() == Some(now),
        }
    }

    /// Returns the original, set aside under another name, so that undoing this takes only a rename.
    fn apply(&self) -> io::Result<Option<TempPath>> {
        if !self.is_as_planned() {
            return Err(io::Error::other("it has changed since you were asked"));
        }
        let folder = self.file.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let draft = self.then.as_ref().map(|then| self.draft(folder, then)).transpose()?;
        let mut original = None;
        if self.now.is_some() {
            let aside = files::draft_in(folder)?.into_temp_path();
            fs::rename(&self.file, &aside)?;
            original = Some(aside);
        }
        if let Some(Err(failure)) = draft.map(|draft| draft.persist(&self.file)) {
            self.undo(original)?;
            return Err(failure.error);
        }
        Ok(original)
    }

    fn draft(&self, folder: &Path, then: &FrozenFile) -> io::Result<TempPath> {
        fs::create_dir_all(folder)?;
        let mut draft = files::draft_in(folder)?;
        draft.write_all(&then.bytes)?;
        let mut mode = self.file.metadata().or(draft.as_file().metadata())?.permissions().mode() & !0o111;
        if then.executable {
            mode |= (mode & 0o444) >> 2;
        }
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        Ok(draft.into_temp_path())
    }

    fn undo(&self, original: Option<TempPath>) -> io::Result<()> {
        match original {
            Some(original) => fs::rename(original.keep()?, &self.file),
            None => {
                fs::remove_file(&self.file)?;
                self.remove_empty_folders();
                Ok(())
            }
        }
    }

    /// Those that held only this file.
    fn remove_empty_folders(&self) {
        let folders = self.file.ancestors().skip(1);
        for folder in folders.take_while(|folder| folder.starts_with(&self.root) && *folder != self.root) {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
}
