//! Reads what a run left in its workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::run_folder::RunFolder;
use crate::model::evidence::{File, Files};
use crate::model::js;
use crate::model::layout::CLAUDE_DIR;
use crate::os::files;

/// The format fails a grader on a larger file.
const MAX_GRADED_BYTES: u64 = 10 << 20;

/// Past either, only the files that the case's graders name are kept.
const KEPT_BYTES: u64 = 20 << 20;
const KEPT_FILES: usize = 2_000;

const MAX_WORKSPACE_FILES: usize = 500_000;

impl RunFolder {
    /// Every path in the workspace that is not a folder. Links are not followed.
    pub fn listing(&self) -> io::Result<BTreeSet<String>> {
        let is_ours = |entry: &DirEntry| self.is_project && entry.depth() == 1 && entry.file_name() == CLAUDE_DIR;
        let cwd = self.on_disk(&self.cwd);
        let entries = WalkDir::new(&cwd).follow_root_links(false).min_depth(1).into_iter();
        let entries = entries.filter_entry(|entry| !is_ours(entry)).flatten();
        let paths = entries.filter(|entry| !entry.file_type().is_dir()).take(MAX_WORKSPACE_FILES + 1);
        let listing: BTreeSet<String> = paths.filter_map(|entry| inside(&cwd, entry.path())).collect();
        if listing.len() > MAX_WORKSPACE_FILES {
            return Err(io::Error::other(format!("the workspace holds more than {MAX_WORKSPACE_FILES} files")));
        }
        Ok(listing)
    }

    /// The workspace as graders will see it. The `asked` paths are read however large the whole is.
    pub fn collect(&self, before: &BTreeSet<String>, asked: &[&str]) -> io::Result<Files> {
        // On a full disk the agent's writes failed too, which says nothing about the plugin.
        fs::write(self.on_disk(&self.root.join("room")), [0; 16 << 10])?;
        let listing = self.listing()?;
        let mut created: Vec<String> = listing.difference(before).cloned().collect();
        created.sort_by(|a, b| js::compare(a, b));

        let cwd = self.on_disk(&self.cwd);
        let size = |path: &String| cwd.join(path).symlink_metadata().map_or(0, |file| file.len());
        let gradable = || listing.iter().map(size).filter(|size| *size <= MAX_GRADED_BYTES).sum::<u64>();
        let whole = listing.len() <= KEPT_FILES && gradable() <= KEPT_BYTES;
        let asked: Vec<String> = asked.iter().filter_map(|path| self.real(path)).collect();
        let entry = |path: &String| {
            let file = cwd.join(path);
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

    /// Where a path in the workspace leads, if that is inside it too.
    fn real(&self, path: &str) -> Option<String> {
        inside(&self.cwd, &self.canonical(&self.cwd.join(path))?)
    }
}

fn inside(folder: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(folder).ok()?.to_string_lossy().into_owned())
}
