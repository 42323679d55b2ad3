//! What the user has trusted and granted.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::trust::TrustedCode;
use crate::engine::project::CodeSource;
use crate::model::digest::Digest;
use crate::model::settings::Grants;
use crate::os::files;

/// The answers about one folder or git ref.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptAnswers {
    pub name: String,
    /// Grants can be given where nothing had to be trusted.
    only_grants: bool,
    #[serde(flatten)]
    trusted: TrustedCode,
    grants: Grants,
}

/// Keeps answers for later processes.
pub trait AnswerStore: Send {
    fn read(&self, name: &str) -> Option<KeptAnswers>;
    fn write(&self, answers: &KeptAnswers) -> io::Result<()>;
}

/// A file for each name, in the user's data folder, where no plugin can write it.
pub struct AnswerFolder(PathBuf);

impl AnswerFolder {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("trust"))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{}.json", Digest::of_bytes(name)))
    }
}

impl AnswerStore for AnswerFolder {
    fn read(&self, name: &str) -> Option<KeptAnswers> {
        serde_json::from_slice(&files::read(&self.path(name), 16 << 20).ok()?).ok()
    }

    fn write(&self, answers: &KeptAnswers) -> io::Result<()> {
        files::write(&self.path(&answers.name), serde_json::to_vec_pretty(answers)?)
    }
}

pub struct Answers {
    store: Box<dyn AnswerStore>,
    /// By the source's name. These are ahead of the store, which is written only when it matters.
    trusted: BTreeMap<String, TrustedCode>,
    /// Trusted by a flag, which lasts only as long as this process.
    by_flag: BTreeSet<String>,
    /// By folder, so that an answer holds even if the store cannot be written.
    grants: BTreeMap<String, Grants>,
}

impl Answers {
    pub fn new(store: Box<dyn AnswerStore>) -> Self {
        Self { store, trusted: BTreeMap::new(), by_flag: BTreeSet::new(), grants: BTreeMap::new() }
    }

    /// `None` if the source was never trusted.
    pub fn trusted(&self, name: &str) -> Option<TrustedCode> {
        if let Some(trusted) = self.trusted.get(name) {
            return Some(trusted.clone());
        }
        let kept = self.kept(name);
        if kept.only_grants { None } else { Some(kept.trusted) }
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
        self.store.write(&KeptAnswers { only_grants: false, trusted: now, ..self.kept(&source.name) })
    }

    /// What the user granted this folder when asked.
    pub fn grants(&self, folder: &Path) -> Grants {
        let name = folder.display().to_string();
        self.grants.get(&name).cloned().unwrap_or_else(|| self.kept(&name).grants)
    }

    pub fn set_grants(&mut self, folder: &Path, grants: Grants) -> io::Result<()> {
        let name = folder.display().to_string();
        self.grants.insert(name.clone(), grants.clone());
        self.store.write(&KeptAnswers { grants, ..self.kept(&name) })
    }

    fn kept(&self, name: &str) -> KeptAnswers {
        let kept = self.store.read(name).unwrap_or(KeptAnswers { only_grants: true, ..KeptAnswers::default() });
        KeptAnswers { name: name.to_owned(), ..kept }
    }
}
