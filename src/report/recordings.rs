//! The answers that a model gave for agent mocks, as files that an author can adopt into `.replay`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::save::write;
use crate::model::case::Case;
use crate::model::mock::{AnsweredBy, MockCall, Recording};
use crate::model::run::Record;

pub(super) const FOLDER: &str = "mock-recordings";

pub(super) struct NewRecording {
    /// `SERVER/TOOL-HASH.json`.
    file: PathBuf,
    contents: Value,
    /// The folder that replays it.
    home: PathBuf,
}

impl NewRecording {
    pub fn among(calls: &[MockCall], case: &Case, run: &Record) -> Vec<Self> {
        let recorded = |(at, call): (usize, &MockCall)| {
            let (_, mock) = case.mocks.tools().find(|(name, _)| *name == call.full_name)?;
            let earlier =
                calls[..at].iter().filter(|each| each.server == call.server && each.answered_by != AnsweredBy::Nobody);
            let context = Some(mock.recording_context(earlier.map(|each| (each.tool.as_str(), &each.input))));
            // Runs that make the same calls share their recordings.
            let hash = Recording { input: call.input.clone(), output: call.output.clone(), context }.hash(mock);
            let recorded_at = format!("{:.3}", run.started);
            Some(Self {
                file: Path::new(&call.server).join(format!("{}-{hash}.json", call.tool)),
                contents: json!({
                    "input": call.input, "output": call.output, "verdict": "ok",
                    "recordedAt": recorded_at, "model": null, "context": context,
                }),
                home: mocks_folder(case, call).join(".replay").join(&call.server),
            })
        };
        if !run.ending.is_graded() {
            return Vec::new();
        }
        let answered =
            calls.iter().enumerate().filter(|(_, call)| call.answered_by == AnsweredBy::Model && !call.is_error);
        answered.filter_map(recorded).collect()
    }
}

/// The one whose mock answered: the nearest with the tool's own file, or else with a file for the whole server.
fn mocks_folder(case: &Case, call: &MockCall) -> PathBuf {
    let layers = || case.dir.ancestors().map(|folder| folder.join("mocks"));
    let with = |file: &str| layers().find(|mocks| mocks.join(&call.server).join(file).exists());
    with(&format!("{}.md", call.tool)).or_else(|| with("_server.md")).unwrap_or_else(|| case.dir.join("mocks"))
}

/// Returns the file that says where each belongs, if there are any.
pub(super) fn save(recordings: impl Iterator<Item = NewRecording>, results: &Path) -> Result<Option<PathBuf>> {
    let folder = results.join(FOLDER);
    let distinct: BTreeMap<_, _> = recordings.map(|recording| (folder.join(&recording.file), recording)).collect();
    if distinct.is_empty() {
        return Ok(None);
    }
    let mut guide = "To replay an answer without a model call, copy its file into the folder after it.\n\n".to_owned();
    for (file, NewRecording { contents, home, .. }) in &distinct {
        write(file, format!("{contents:#}\n"))?;
        writeln!(guide, "{}\n    -> {}/", file.display(), home.display())?;
    }
    let path = folder.join("ADOPT.txt");
    write(&path, guide)?;
    Ok(Some(path))
}
