//! The turns that the user has dismissed or made cases of, which a search leaves out.
//!
//! Each is an empty file named by a hash. So nothing of a conversation is stored, and processes need no lock.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{fs, io};

use crate::model::digest::Digest;
use crate::model::plugin::short_id;
use crate::os::files;

#[derive(Clone, Debug)]
pub struct ReviewedTurns {
    folder: PathBuf,
}

impl ReviewedTurns {
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Names a turn for one skill, whichever target the skill was opened through.
    pub fn key(turn: Digest, skill: &str) -> Digest {
        Digest::of(&(turn, short_id(skill)))
    }

    pub fn add(&self, key: Digest) -> io::Result<()> {
        files::write(&self.folder.join(key.to_string()), "")
    }

    pub fn remove(&self, key: Digest) -> io::Result<()> {
        fs::remove_file(self.folder.join(key.to_string()))
    }

    /// The keys, as text.
    pub(super) fn load(&self) -> HashSet<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}
