//! Reading and saving in one step.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{NewCase, SavedCase, Twin, read_set, save_cases};
use crate::model::case::TriggerPrompt;
use crate::model::suite::Suite;
use crate::model::text::one_line;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    /// The new cases' folders.
    pub created: Vec<PathBuf>,
    /// What could not be carried over, a sentence each.
    pub left_out: Vec<String>,
}

/// Saves all of a set that the suite lacks.
pub fn import(file: &Path, skill: Option<&str>, suite: &Suite) -> Result<Imported> {
    let set = read_set(file, skill, suite)?;
    let mut imported =
        Imported { created: Vec::new(), left_out: set.problems.iter().map(ToString::to_string).collect() };
    for (case, saved) in set.cases.iter().zip(save_cases(suite, &set.cases)?) {
        match saved {
            SavedCase::Created(dir) => imported.created.push(dir),
            SavedCase::Twin(twin) => {
                imported.left_out.push(format!("\"{}\" is {twin}", one_line(&case.trigger.prompt, 60)))
            }
        }
    }
    Ok(imported)
}

/// Saves one prompt. Returns its folder, or its twin's.
pub fn create_trigger_case(suite: &Suite, trigger: &TriggerPrompt, tags: &[&str]) -> Result<PathBuf> {
    let case = tags.iter().fold(NewCase::new(trigger.clone()), |case, tag| case.tagged(tag));
    Ok(match save_cases(suite, &[case])?.remove(0) {
        SavedCase::Created(dir) => dir,
        SavedCase::Twin(Twin::InSuite(id)) => suite.root.join(id.as_str()),
        SavedCase::Twin(Twin::Repeated) => unreachable!("there is only one case"),
    })
}
