//! Writes new cases. A case always gets a folder that did not exist, so nothing is ever overwritten.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::case::{BLANK_CRITERIA, BLANK_PROMPT};
use super::discover::SKIPPED;
use super::duplicates::{Duplicate, find_duplicates};
use super::files::{CASE_FILE, PROMPT_FILE};
use super::new_case::{NewCase, NewFile};
use crate::model::suite::Suite;
use crate::os::files;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SavedCase {
    /// With its folder.
    Created(PathBuf),
    /// Nothing was written.
    Duplicate(Duplicate),
}

impl SavedCase {
    pub fn created(&self) -> Option<&PathBuf> {
        match self {
            Self::Created(dir) => Some(dir),
            Self::Duplicate(_) => None,
        }
    }
}

/// Saves each case that has no duplicate, so saving twice adds nothing. The results are in the order of `cases`.
pub fn save_cases(suite: &Suite, cases: &[NewCase]) -> Result<Vec<SavedCase>> {
    // One case that cannot be saved stops all before any is written.
    for case in cases {
        case.files(&case.slug(), suite)?;
    }
    let mut saved = Vec::new();
    for (case, duplicate) in cases.iter().zip(find_duplicates(suite, cases)) {
        saved.push(match duplicate {
            Some(duplicate) => SavedCase::Duplicate(duplicate),
            None => SavedCase::Created(CaseOnDisk::plan(case, suite)?.write()?),
        });
    }
    Ok(saved)
}

/// Exactly what saving a case writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaseOnDisk {
    pub dir: PathBuf,
    pub files: Vec<NewFile>,
}

impl CaseOnDisk {
    /// Takes the first name that is free, and writes nothing.
    pub fn plan(case: &NewCase, suite: &Suite) -> Result<Self> {
        let slug = case.slug();
        let mut name = slug.clone();
        let mut number = 1;
        while SKIPPED.contains(&name.as_str()) || suite.eval_dir.join(&name).symlink_metadata().is_ok() {
            number += 1;
            name = format!("{slug}-{number}");
        }
        Ok(Self { dir: suite.eval_dir.join(&name), files: case.files(&name, suite)? })
    }

    fn write(self) -> Result<PathBuf> {
        let eval_dir = self.dir.parent().context("a case needs a folder around it")?;
        ensure!(
            !eval_dir.join(PROMPT_FILE).exists() && !eval_dir.join(CASE_FILE).exists(),
            "{} is itself a case, which hides any below it; move that to a folder first",
            eval_dir.display()
        );
        let write = || {
            fs::create_dir_all(eval_dir)?;
            fs::create_dir(&self.dir)?;
            self.files.iter().try_for_each(|file| files::write(&self.dir.join(&file.path), &file.text))
        };
        write().with_context(|| format!("cannot create {}", self.dir.display()))?;
        Ok(self.dir)
    }
}

/// The template of `claude plugin eval init --bare`, which loads only once it is edited. Returns its folder.
pub fn create_bare(eval_dir: &Path, name: &str) -> Result<PathBuf> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    ensure!(
        is_plain && !matches!(name, "" | "." | ".."),
        "a case's name may use letters, digits and `._-`, unlike {name:?}"
    );
    ensure!(!SKIPPED.contains(&name), "a folder named `{name}` is never searched for cases; choose another name");
    let dir = eval_dir.join(name);
    ensure!(!dir.exists(), "{} already exists; choose another name", dir.display());
    let files = vec![
        NewFile::grader("criteria", "type: llm\nweight: 1", BLANK_CRITERIA),
        NewFile::prompt(vec!["max_turns: 10".to_owned()], BLANK_PROMPT),
    ];
    CaseOnDisk { dir, files }.write()
}
