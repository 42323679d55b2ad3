//! Lets the agent read tool output that was too long to show.
//!
//! The CLI saves such output in its config folder and tells the model the path. With a stored login that folder is the
//! user's own, which is closed to the agent, and a deny rule can have no exception. So the agent is given a copy.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::control::HookCall;
use crate::workspace::RunFolder;

/// Where the copies go. The agent may read it, and cannot write there.
pub(super) fn folder_in(run: &RunFolder) -> PathBuf {
    run.root.join("tool-results")
}

/// Copies the saved files that the tool calls just made speak of, and returns what to tell the model of them.
pub(super) fn copy_for_agent(call: &HookCall, run: &RunFolder) -> Option<String> {
    let project = call.transcript_path.as_ref()?.parent()?;
    if project.starts_with(&run.root) {
        return None;
    }
    let calls = call.tool_calls.to_string();
    let mut lines = Vec::new();
    // They lie at `SESSION/tool-results/FILE`. Other runs' sessions are here too, under ids that this one cannot know.
    for entry in WalkDir::new(project).min_depth(3).max_depth(3).into_iter().flatten() {
        let saved = entry.path();
        let is_named = saved.strip_prefix(project).is_ok_and(|below| calls.contains(&*below.to_string_lossy()));
        let copy = folder_in(run).join(entry.file_name());
        if is_named && copy_file(saved, &run.on_disk(&copy)).is_ok() {
            lines.push(format!("To read {}, use its copy: {}", saved.display(), copy.display()));
        }
    }
    if lines.is_empty() { None } else { Some(lines.join("\n")) }
}

fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, to)
}
