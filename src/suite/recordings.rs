//! Reads a `.replay` folder, and tells whether each recording was made with the mock as it is now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::mock::{MockTool, Recording};
use crate::os::files;
use crate::plugin::document::{FolderEntry, MAX_FILE_BYTES, children};

/// A clone or a copy has written a folder's files this long after making it.
const COPY_TIME: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone)]
pub struct RecordingFile {
    path: PathBuf,
    /// From the file's name.
    hash: String,
    recorded_at: Option<Timestamp>,
    pub recording: Recording,
}

/// One server's recordings by tool. One that cannot be read is only a miss.
pub fn read(folder: &Path) -> BTreeMap<String, Vec<RecordingFile>> {
    let mut recordings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let files = children(folder).unwrap_or_default().into_iter().filter(|file| !file.is_link);
    for (tool, recording) in files.filter_map(read_one) {
        recordings.entry(tool).or_default().push(recording);
    }
    recordings
}

fn read_one(file: FolderEntry) -> Option<(String, RecordingFile)> {
    let (tool, hash) = file.name.strip_suffix(".json")?.rsplit_once('-')?;
    let json: serde_json::Value = js::parse_json(&js::decode(&files::read(&file.path, MAX_FILE_BYTES).ok()?)).ok()?;
    let recorded_at = json["recordedAt"].as_str().and_then(|text| text.parse().ok());
    let recording = Recording::deserialize(json).ok()?;
    Some((tool.to_owned(), RecordingFile { path: file.path, hash: hash.to_owned(), recorded_at, recording }))
}

impl RecordingFile {
    /// Our own recordings have the mock's hash in their names. The reference's hash cannot be worked out, so for its
    /// recordings the time of the mock's file has to decide.
    pub fn is_stale(&self, mock: &MockTool, mock_file: &Path) -> bool {
        let is_ours = self.hash.ends_with(&self.recording.call_digest().to_string());
        if is_ours {
            self.hash != self.recording.hash(mock)
        } else {
            self.recorded_at.is_some_and(|recorded_at| edited_since(mock_file, recorded_at) == Some(true))
        }
    }

    pub fn stale_warning(&self) -> Diagnostic {
        let message = "the mock has changed since this answer was recorded, so it is not replayed";
        let help = "delete it, and adopt a new one from a run's mock-recordings";
        Diagnostic::warning(Code::StaleRecording, Place::start_of(&self.path), message, help)
    }
}

/// A file that came with a later clone or copy of its folder counts as unedited. `None` if the disk cannot say.
fn edited_since(file: &Path, then: Timestamp) -> Option<bool> {
    let modified = Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?;
    let folder_made = Timestamp::try_from(file.parent()?.metadata().ok()?.created().ok()?).ok()?;
    Some(if folder_made > then { modified.duration_since(folder_made) > COPY_TIME } else { modified > then })
}
