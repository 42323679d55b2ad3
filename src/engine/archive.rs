//! What readers may look up in the store. Every call blocks.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::grade::{self, GraderInput};
use crate::model::digest::Digest;
use crate::model::evidence::Evidence;
use crate::model::grader::Check;
use crate::model::revision::FileChange;
use crate::model::run::RunId;
use crate::model::transcript::Transcript;
use crate::model::verdict::Verdict;
use crate::os::matcher::Matcher;
use crate::store::Store;

#[derive(Clone)]
pub struct Archive {
    pub(super) store: Arc<Store>,
    pub(super) matcher: Arc<Matcher>,
}

impl Archive {
    pub fn dir(&self) -> &Path {
        self.store.dir()
    }

    pub fn evidence(&self, run: RunId) -> io::Result<Evidence> {
        self.store.evidence(run, None)
    }

    pub fn transcript(&self, run: RunId) -> io::Result<Transcript> {
        self.store.transcript(run)
    }

    pub fn grader_input(&self, check: &Check, evidence: &Evidence) -> GraderInput {
        grade::input_of(check, evidence, &self.matcher)
    }

    /// What judges have said about the evidence in labels, the oldest first.
    pub fn label_verdicts(&self) -> Vec<(Digest, Verdict)> {
        self.store.label_verdicts()
    }

    pub fn keep_label_verdicts(&self, more: Vec<(Digest, Verdict)>) -> io::Result<()> {
        self.store.keep_label_verdicts(more)
    }

    pub fn changes(&self, from: Digest, to: Digest) -> io::Result<Vec<FileChange>> {
        self.store.changes(from, to)
    }
}
