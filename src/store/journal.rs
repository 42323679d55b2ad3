//! The list of runs and verdicts: one JSON line each, only ever appended to, so that opening reads one file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::model::digest::Digest;
use crate::model::run::{Record, RunId};
use crate::model::verdict::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalEntry {
    Run(Arc<Record>),
    Verdict { run: RunId, check: Digest, verdict: Arc<Verdict> },
}

impl JournalEntry {
    pub fn run(&self) -> RunId {
        match self {
            Self::Run(record) => record.id,
            Self::Verdict { run, .. } => *run,
        }
    }
}

/// A reader that follows the journal, and so sees what other processes add.
pub struct Journal {
    path: PathBuf,
    /// Kept open, so that its inode cannot be given to the file that replaces it.
    file: Option<File>,
    offset: u64,
}

impl Journal {
    /// Makes the next `read` start over if the journal was pruned or cleared, and returns whether it was.
    pub fn rewind_if_replaced(&mut self) -> bool {
        let inode = |file: io::Result<std::fs::Metadata>| file.map(|file| file.ino()).ok();
        let replaced = self.file.as_ref().is_some_and(|open| inode(open.metadata()) != inode(self.path.metadata()));
        if replaced {
            self.rewind();
        }
        replaced
    }

    pub fn rewind(&mut self) {
        self.file = None;
        self.offset = 0;
    }

    /// Passes on each entry since the last call. A damaged line is skipped; an unfinished one waits.
    pub fn read(&mut self, mut each: impl FnMut(JournalEntry)) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => open(&self.path)?,
        };
        let mut lines = BufReader::new(&*self.file.insert(file));
        lines.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            if let Ok(entry) = serde_json::from_slice(&line) {
                each(entry);
            }
            line.clear();
        }
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).read(true).append(true).open(path)
}

impl Store {
    pub fn journal(&self) -> Journal {
        Journal { path: self.journal_path(), file: None, offset: 0 }
    }

    pub(super) fn journal_path(&self) -> PathBuf {
        self.dir.join("journal.jsonl")
    }

    pub fn put_verdict(&self, run: RunId, check: Digest, verdict: Arc<Verdict>) -> io::Result<()> {
        let _writing = self.writing()?;
        self.append(&JournalEntry::Verdict { run, check, verdict })
    }

    /// One write, so that two processes cannot interleave. The caller holds the lock.
    pub(super) fn append(&self, entry: &JournalEntry) -> io::Result<()> {
        let mut file = open(&self.journal_path())?;
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        // A line torn by a kill or a full disk must not take this one with it.
        let fresh_line = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{fresh_line}{}\n", serde_json::to_string(entry)?).as_bytes())
    }
}
