//! A diagnosis as part of a document.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::document::CaseReport;
use crate::engine::{CauseKind, Diagnosis};
use crate::view::Mark;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseReport {
    pub kind: CauseKind,
    pub message: String,
    pub remedy: String,
    /// The line to change. The file is relative to the suite's root.
    pub file: Option<String>,
    pub line: Option<usize>,
}

impl CauseReport {
    pub(super) fn all(diagnosis: Diagnosis, root: &Path) -> Vec<Self> {
        let mut reports = Vec::new();
        for cause in diagnosis.causes {
            let file = cause.place.as_ref().map(|place| place.file.strip_prefix(root).unwrap_or(&place.file));
            reports.push(Self {
                kind: cause.kind,
                message: cause.message,
                remedy: cause.remedy,
                file: file.map(|file| file.to_string_lossy().into_owned()),
                line: cause.place.map(|place| place.line),
            });
        }
        reports
    }

    /// Those that a reader should hear of: all for a failure, and otherwise those that cast doubt on the result.
    pub fn worth_telling(causes: &[Self], mark: Mark) -> Vec<&Self> {
        causes.iter().filter(|cause| mark == Mark::Fail || cause.kind.casts_doubt()).collect()
    }

    /// A hook's error can differ from run to run, by a temporary path, and still be one fault.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_at_same_line = self.kind == other.kind && self.file == other.file && self.line == other.line;
        is_at_same_line && (self.kind == CauseKind::HookFailed || self.message == other.message)
    }

    /// `skills/count/SKILL.md:3: narrow its description`.
    pub fn remedy_with_place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}: {}", self.remedy),
            _ => self.remedy.clone(),
        }
    }
}

impl CaseReport {
    pub fn causes_worth_telling(&self) -> Vec<&CauseReport> {
        CauseReport::worth_telling(&self.causes, self.mark())
    }
}
