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
        if claude_md.is_empty() && plugins.iter().all(|snapshot| snapshot.plugin.layout.has_prefix()) {
            return Ok(());
        }
        self.is_project = true;
        // One that the scaffold made would be loaded too, with its settings and hooks.
        let claude_dir = self.cwd.join(CLAUDE_DIR);
        if claude_dir.symlink_metadata().is_ok() {
            fs::remove_dir_all(&claude_dir)?;
        }
        for part in PROJECT_PARTS {
            fs::create_dir_all(claude_dir.join(part))?;
        }
        // The model is shown the git status, which must be the same in every arm.
        fs::write(claude_dir.join(".gitignore"), "*\n")?;

        for (snapshot, copy) in plugins.iter().zip(&self.plugins) {
            for (path, original) in plugin::project_links(&snapshot.plugin, copy) {
                unless_taken(symlink(original, claude_dir.join(path)))?;
            }
        }
        for (path, text) in claude_md {
            unless_taken(write_new(&self.cwd.join(path), text))?;
        }
        Ok(())
    }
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
