//! Which skills' files a run read or searched, so that an edit to them outdates it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::model::transcript::{ToolCall, Transcript};
use crate::workspace::{RunFolder, Snapshot};

pub(super) fn opened(transcript: &Transcript, plugins: &[Arc<Snapshot>], folder: &RunFolder) -> BTreeSet<String> {
    let places: BTreeSet<PathBuf> = transcript.calls().filter_map(|call| place(call, folder)).collect();
    let mut opened = BTreeSet::new();
    for (snapshot, copy) in plugins.iter().zip(&folder.plugins) {
        for skill in snapshot.plugin.skills() {
            let file = copy.join(snapshot.path_of(skill));
            let dir = file.parent().unwrap_or(copy);
            if places.iter().any(|place| place.starts_with(dir) || dir.starts_with(place)) {
                opened.insert(skill.id.clone());
            }
        }
    }
    opened
}

/// The nearest real path to what a call looked at. Looking for a file that is not there counts too: it may be next time.
fn place(call: &ToolCall, folder: &RunFolder) -> Option<PathBuf> {
    let cwd = &folder.cwd;
    let field = |name: &str| call.input[name].as_str().unwrap_or_default();
    let path = match call.tool.as_str() {
        "Read" => cwd.join(field("file_path")),
        "Grep" => cwd.join(field("path")),
        "Glob" => cwd.join(field("path")).join(field("pattern")),
        _ => return None,
    };
    path.ancestors().find_map(|path| folder.canonical(path))
}
