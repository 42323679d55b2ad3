//! Masks what a run left, before it is stored, shown or sent to a judge.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::Secrets;
use crate::model::evidence::{Evidence, EvidencePart, File, Files};
use crate::model::mock::{Abort, MockCall};
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{Line, Transcript};

impl Secrets {
    /// The evidence with its secrets masked, and the parts in which graders would now see something else.
    pub fn masked_evidence(&self, evidence: &Arc<Evidence>) -> (Arc<Evidence>, BTreeSet<EvidencePart>) {
        if !self.occur_in_evidence(evidence) {
            return (evidence.clone(), BTreeSet::new());
        }
        let masked = Evidence {
            transcript: self.masked_transcript(&evidence.transcript),
            files: self.masked_files(&evidence.files),
            mock_calls: evidence
                .mock_calls
                .as_ref()
                .map(|calls| calls.iter().map(|call| self.masked_call(call)).collect()),
            logs: evidence.logs.iter().map(|(name, log)| (name.clone(), self.masked_text(log))).collect(),
        };
        let changed = evidence.differences(&masked);
        (Arc::new(masked), changed)
    }

    pub fn masked_ending(&self, mut ending: Ending) -> Ending {
        if let Ending::Aborted(Abort { reason: text, .. })
        | Ending::Lost(
            Loss::Setup(text)
            | Loss::Blocked(text)
            | Loss::Auth(text)
            | Loss::Refused(text)
            | Loss::Throttled(text)
            | Loss::Api(text)
            | Loss::Crash(text),
        ) = &mut ending
        {
            *text = self.masked_message(text);
        }
        ending
    }

    /// Mock calls are taken from the transcript, so they hold no secret that it does not.
    fn occur_in_evidence(&self, evidence: &Evidence) -> bool {
        let in_file = |(path, file): (&String, &File)| {
            self.occur_in(path.as_bytes()) || matches!(file, File::Contents(bytes) if self.occur_in(bytes))
        };
        evidence.transcript.lines().iter().any(|line| self.occur_in(line.json.as_bytes()))
            || evidence.files.entries.iter().any(in_file)
            || evidence.logs.values().any(|log| self.occur_in(log.as_bytes()))
    }

    pub fn masked_line(&self, line: &Line) -> Line {
        Line { at_ms: line.at_ms, json: self.masked_text(&line.json) }
    }

    fn masked_transcript(&self, transcript: &Transcript) -> Transcript {
        transcript.lines().iter().map(|line| self.masked_line(line)).collect()
    }

    fn masked_files(&self, files: &Files) -> Files {
        let entry = |(path, file): (&String, &File)| {
            let file = match file {
                File::Contents(bytes) => File::Contents(self.mask(bytes).into()),
                File::Link(target) => File::Link(self.masked_text(target)),
                File::Unreadable(_) | File::NotKept => file.clone(),
            };
            (self.masked_text(path), file)
        };
        Files {
            created: files.created.iter().map(|path| self.masked_text(path)).collect(),
            entries: files.entries.iter().map(entry).collect(),
        }
    }

    fn masked_call(&self, call: &MockCall) -> MockCall {
        // Masking a number leaves text that is not JSON.
        let input = self.masked_text(call.input.to_string());
        let input = serde_json::from_str(&input).unwrap_or(Value::String(input));
        MockCall { input, output: self.masked_text(&call.output), ..call.clone() }
    }
}
