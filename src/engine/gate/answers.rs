//! What the user has trusted and granted. It lives in the user's data folder, where no plugin can write it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::trust::TrustedCode;
use crate::engine::project::CodeSource;
use crate::model::digest::Digest;
use crate::model::settings::Grants;
use crate::os::files;

/// The file for one folder or git ref.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct AnswerFile {
    name: String,
    /// Grants can be given where nothing had to be trusted.
    only_grants: bool,
    #[serde(flatten)]
    trusted: TrustedCode,
    grants: Grants,
}

pub struct Answers {
    dir: PathBuf,
    /// By the source's name. These are ahead of the files, which are written only when it matters.
    trusted: BTreeMap<String, TrustedCode>,
    /// Trusted by a flag, which lasts only as long as this process.
    by_flag: BTreeSet<String>,
    /// By folder, so that an answer holds even if its file cannot be written.
    grants: BTreeMap<String, Grants>,
}

impl Answers {
    pub fn new(data_dir: &Path) -> Self {
        Self {
            dir: data_dir.join("trust"),
            trusted: BTreeMap::new(),
            by_flag: BTreeSet::new(),
            grants: BTreeMap::new(),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// `None` if the source was never trusted.
    pub fn trusted(&self, name: &str) -> Option<TrustedCode> {
        if let Some(trusted) = self.trusted.get(name) {
            return Some(trusted.clone());
        }
        self.read(name).filter(|file| !file.only_grants).map(|file| file.trusted)
    }

    pub fn trust_by_flag(&mut self, source: &CodeSource) {
        self.by_flag.insert(source.name.clone());
        self.trusted.entry(source.name.clone()).or_default().extend(source);
    }

    pub fn trust(&mut self, source: &CodeSource) -> io::Result<()> {
        let before = self.trusted(&source.name);
        let mut now = before.clone().unwrap_or_default();
        now.extend(source);
        self.trusted.insert(source.name.clone(), now.clone());
        if self.by_flag.contains(&source.name) || before.is_some_and(|before| !before.differs_from(&now)) {
            return Ok(());
        }
        let mut file = self.read(&source.name).unwrap_or(AnswerFile { only_grants: true, ..AnswerFile::default() });
        file.trusted = if source.is_partial { now.with_git_state_of(&file.trusted) } else { now };
        file.only_grants = false;
        self.write(&source.name, file)
    }

    /// What the user granted this folder when asked.
    pub fn grants(&self, folder: &Path) -> Grants {
        let name = folder.display().to_string();
        self.grants.get(&name).cloned().unwrap_or_else(|| self.read(&name).unwrap_or_default().grants)
    }

    pub fn set_grants(&mut self, folder: &Path, grants: Grants) -> io::Result<()> {
        let name = folder.display().to_string();
        self.grants.insert(name.clone(), grants.clone());
        let file = self.read(&name).unwrap_or(AnswerFile { only_grants: true, ..AnswerFile::default() });
        self.write(&name, AnswerFile { grants, ..file })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{}.json", Digest::of_bytes(name)))
    }

    fn read(&self, name: &str) -> Option<AnswerFile> {
        serde_json::from_slice(&files::read(&self.path(name), 16 << 20).ok()?).ok()
    }

    fn write(&self, name: &str, file: AnswerFile) -> io::Result<()> {
        files::write(&self.path(name), serde_json::to_vec_pretty(&AnswerFile { name: name.to_owned(), ..file })?)
    }
}
