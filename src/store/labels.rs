//! What judges have said about the evidence in labels, so that each question is paid for once.

use std::io;

use super::{Store, read_json, write_json};
use crate::model::digest::Digest;
use crate::model::verdict::Verdict;

const FILE: &str = "label-verdicts.json";
const MAX_KEPT: usize = 2_000;

impl Store {
    /// The oldest first.
    pub fn label_verdicts(&self) -> Vec<(Digest, Verdict)> {
        read_json(&self.dir.join(FILE)).unwrap_or_default()
    }

    pub fn keep_label_verdicts(&self, more: Vec<(Digest, Verdict)>) -> io::Result<()> {
        let _writing = self.writing()?;
        let mut all = self.label_verdicts();
        all.extend(more);
        write_json(&self.dir.join(FILE), &&all[all.len().saturating_sub(MAX_KEPT)..])
    }
}
