//! Makes a run's workspace a project, since Claude Code loads unprefixed skills and a CLAUDE.md only from one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use super::run_folder::RunFolder;
use super::snapshot::Snapshot;
use crate::model::layout::{CLAUDE_DIR, PROJECT_PARTS};
use crate::plugin;

impl RunFolder {
    /// Does nothing for a run that needs no project. Call it after the scaffold, which may want an empty folder.
    pub fn stage_project(&mut self, plugins: &[Arc<Snapshot>], claude_md: &BTreeMap<String, String>) -> io::Result<()> {
        // A shared workspace comes as a project already.
        if !self.is_project && is_needed(plugins, claude_md) {
            self.is_project = true;
            self.write_project(&self.on_disk(&self.cwd), plugins, claude_md)?;
        }
        Ok(())
    }

    /// `cwd` is where we find the workspace.
    pub(super) fn write_project(
        &self,
        cwd: &Path,
        plugins: &[Arc<Snapshot>],
        claude_md: &BTreeMap<String, String>,
    ) -> io::Result<()> {
        // One that the scaffold made would be loaded too, with its settings and hooks.
        let claude_dir = cwd.join(CLAUDE_DIR);
        if claude_dir.symlink_metadata().is_ok() {
            fs::remove_dir_all(&claude_dir)?;
        }
        for part in PROJECT_PARTS {
            fs::create_dir_all(claude_dir.join(part))?;
        }
        // The model is shown the git status, which must be the same in every arm.
        fs::write(claude_dir.join(".gitignore"), "*\n")?;

        for (snapshot, copy) in plugins.iter().zip(&self.plugins) {
            let on_disk = self.on_disk(copy);
            for (path, original) in plugin::project_links(&snapshot.plugin, &on_disk) {
                let original = copy.join(original.strip_prefix(&on_disk).map_err(io::Error::other)?);
                unless_taken(symlink(original, claude_dir.join(path)))?;
            }
        }
        for (path, text) in claude_md {
            unless_taken(write_new(&cwd.join(path), text))?;
        }
        Ok(())
    }
}

pub(super) fn is_needed(plugins: &[Arc<Snapshot>], claude_md: &BTreeMap<String, String>) -> bool {
    !claude_md.is_empty() || plugins.iter().any(|snapshot| !snapshot.plugin.layout.has_prefix())
}

fn write_new(file: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    File::create_new(file)?.write_all(text.as_bytes())
}

/// What was there first stays: an earlier plugin's skill, or the scaffold's file.
fn unless_taken(made: io::Result<()>) -> io::Result<()> {
    match made {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}
