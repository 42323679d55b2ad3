//! A run's transcript and what else it left.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{JournalEntry, MAX_FILE_BYTES, Store, read_json, write_json};
use crate::model::digest::Digest;
use crate::model::evidence::{Evidence, File, Files, is_env_file};
use crate::model::mock::MockCall;
use crate::model::run::{Record, RunId};
use crate::model::transcript::{Line, Transcript};
use crate::os::{self, files};

/// All of a run's evidence but the transcript's text.
#[derive(Serialize, Deserialize)]
struct Details {
    transcript: Digest,
    arrivals_ms: Vec<u32>,
    files: Files<Digest>,
    mock_calls: Option<Vec<MockCall>>,
    logs: BTreeMap<String, String>,
}

impl Store {
    /// The transcript and the details.
    pub(super) fn run_files(&self, run: RunId) -> [PathBuf; 2] {
        ["jsonl", "json"].map(|ending| self.dir.join(format!("runs/{run}.{ending}")))
    }

    /// A run that cannot be written was paid for all the same, so this process can still read it.
    pub fn put_run(&self, record: &Arc<Record>, evidence: &Evidence) -> io::Result<()> {
        let written = self.write_run(record, evidence);
        if written.is_err() {
            os::lock(&self.unwritten).insert(record.id, evidence.clone());
            // The results may need the room.
            for file in self.run_files(record.id) {
                let _ = fs::remove_file(file);
            }
        }
        written
    }

    fn write_run(&self, record: &Arc<Record>, evidence: &Evidence) -> io::Result<()> {
        let _writing = self.writing()?;
        let [transcript_file, details_file] = self.run_files(record.id);
        let lines = evidence.transcript.lines();
        let text: String = lines.iter().flat_map(|line| [&line.json, "\n"]).collect();
        let details = Details {
            transcript: Digest::of_bytes(&text),
            arrivals_ms: lines.iter().map(|line| line.at_ms).collect(),
            files: evidence.files.map(|path, bytes| (!is_env_file(path)).then(|| self.blobs.put(bytes)).transpose())?,
            mock_calls: evidence.mock_calls.clone(),
            logs: evidence.logs.clone(),
        };
        files::write(&transcript_file, text)?;
        write_json(&details_file, &details)?;
        self.append(&JournalEntry::Run(record.clone()))
    }

    pub fn transcript(&self, run: RunId) -> io::Result<Transcript> {
        if let Some(evidence) = os::lock(&self.unwritten).get(&run) {
            return Ok(evidence.transcript.clone());
        }
        self.read_run(run).map(|(transcript, _)| transcript)
    }

    /// With the contents of the `wanted` files only; the others read as not kept.
    pub fn evidence(&self, run: RunId, wanted: Option<&[&str]>) -> io::Result<Evidence> {
        if let Some(evidence) = os::lock(&self.unwritten).get(&run) {
            return Ok(evidence.clone());
        }
        let (transcript, Details { files, mock_calls, logs, .. }) = self.read_run(run)?;
        let leads_to = |asked: &&str, path: &str| files.resolve(asked).is_some_and(|(real, _)| real == path);
        let is_wanted = |path: &str| wanted.is_none_or(|wanted| wanted.iter().any(|asked| leads_to(asked, path)));
        let files =
            files.map(|path, &digest| is_wanted(path).then(|| self.blobs.get(digest).map(Arc::from)).transpose())?;
        Ok(Evidence { transcript, files, mock_calls, logs })
    }

    /// Grading half a transcript would give a wrong verdict, so damage is an error.
    fn read_run(&self, run: RunId) -> io::Result<(Transcript, Details)> {
        let [transcript_file, details_file] = self.run_files(run);
        let details: Details = read_json(&details_file)?;
        let text = files::read(&transcript_file, MAX_FILE_BYTES)?;
        if Digest::of_bytes(&text) != details.transcript {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("{} is damaged", transcript_file.display()),
            ));
        }
        let text = String::from_utf8_lossy(&text);
        let lines =
            text.split('\n').zip(&details.arrivals_ms).map(|(json, &at_ms)| Line { at_ms, json: json.to_owned() });
        Ok((lines.collect(), details))
    }

    pub(super) fn blobs_of_run(&self, run: RunId) -> Vec<Digest> {
        let details = read_json::<Details>(&self.run_files(run)[1]).ok();
        let files = details.into_iter().flat_map(|details| details.files.entries.into_values());
        files.filter_map(|file| if let File::Contents(digest) = file { Some(digest) } else { None }).collect()
    }
}
