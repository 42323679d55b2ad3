//! One recorded run, as `assets/recordings` holds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::model::evidence::{File, Files};
use crate::model::grader::SKILL_TOOL;
use crate::model::mock::MockCall;
use crate::model::verdict::Vote;

const NO_REPLY: &str = "The demo has no recorded reply for this. It shows only which skill fires.";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordedRun {
    pub prompt: String,
    pub has_plugin: bool,
    /// The id of the skill that fired.
    pub fired: Option<String>,
    /// What the CLI printed.
    pub lines: Vec<Box<RawValue>>,
    /// The text of each file that the run created.
    pub files: BTreeMap<String, String>,
    pub mock_calls: Option<Vec<MockCall>>,
    pub judgement: Option<RecordedVote>,
}

/// What the scripted judge said of a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedVote {
    pub criteria: String,
    /// The recording's last message, by which a judge's request is known to be about it.
    pub reply: String,
    pub vote: Vote,
}

impl RecordedRun {
    /// For a prompt or a choice of skill that was never recorded. It borrows this recording's opening line.
    pub(super) fn made_up(&self, fired: Option<&str>) -> Self {
        let message = |role: &str, block: Value| json!({"type": role, "message": {"content": [block]}});
        let responding = || json!({"type": "stream_event", "event": {"type": "message_start"}});
        let firing = fired.into_iter().flat_map(|skill| {
            let call = json!({"type": "tool_use", "id": "skill", "name": SKILL_TOOL, "input": {"skill": skill}});
            let result = json!({"type": "tool_result", "tool_use_id": "skill", "content": "Launching skill"});
            [responding(), message("assistant", call), message("user", result)]
        });
        let ending =
            [responding(), message("assistant", json!({"type": "text", "text": NO_REPLY})), json!({"type": "result"})];
        let rest = firing.chain(ending).filter_map(|line| to_raw_value(&line).ok());
        Self { lines: self.lines.iter().take(1).cloned().chain(rest).collect(), ..Self::default() }
    }

    pub(super) fn workspace(&self) -> Files {
        let entries = self.files.iter().map(|(path, text)| (path.clone(), File::Contents(text.as_bytes().into())));
        Files { created: self.files.keys().cloned().collect(), entries: entries.collect() }
    }
}
