//! The one rule for whether a new case repeats another: it has the same wording after the same earlier turns, and
//! expects nothing that the other does not.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::new_case::NewCase;
use super::trigger::WatchedSkills;
use crate::model::case::{Case, CaseId};
use crate::model::suite::Suite;
use crate::model::text::wording;
use crate::model::trigger::SkillNames;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Duplicate {
    InSuite(CaseId),
    /// An earlier one of the new cases.
    Repeated,
}

impl fmt::Display for Duplicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InSuite(case) => write!(f, "already the case {case}"),
            Self::Repeated => f.write_str("a repeat of an earlier prompt"),
        }
    }
}

/// Each new case's duplicate, if it has one.
pub fn find_duplicates(suite: &Suite, new_cases: &[NewCase]) -> Vec<Option<Duplicate>> {
    let mut by_wording: HashMap<String, Vec<&Case>> = HashMap::new();
    for case in suite.cases() {
        by_wording.entry(wording(&case.task.prompt)).or_default().push(case);
    }
    let mut names = SkillNames::default();
    let mut seen = HashSet::new();
    let duplicate_of = |new: &NewCase| {
        let watched = WatchedSkills::of(&new.trigger, suite).ok()?;
        let wording = wording(&new.trigger.prompt);
        let mut same_wording = by_wording.get(&wording).into_iter().flatten();
        if let Some(old) = same_wording.find(|old| has_history_of(old, new) && covers(old, new, &watched, &mut names)) {
            return Some(Duplicate::InSuite(old.id.clone()));
        }
        let skills: Vec<_> = watched.skills().map(|skill| &skill.id).collect();
        let is_first =
            seen.insert((wording, new.history.clone(), skills, new.trigger.should_fire, new.criteria.clone()));
        if is_first { None } else { Some(Duplicate::Repeated) }
    };
    new_cases.iter().map(duplicate_of).collect()
}

/// Line by line, since git may have changed the line ends.
fn has_history_of(old: &Case, new: &NewCase) -> bool {
    match (&old.task.history_file, &new.history) {
        (None, None) => true,
        (Some(file), Some(history)) => files::read(&old.dir.join(file), MAX_FILE_BYTES)
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().eq(history.lines())),
        _ => false,
    }
}

/// Criteria get reworded after an import, so any judged grader stands for them.
fn covers(old: &Case, new: &NewCase, watched: &WatchedSkills<'_>, names: &mut SkillNames) -> bool {
    if !new.criteria.is_empty() {
        return old.graders.iter().any(|grader| grader.check.is_judged());
    }
    watched.skills().all(|skill| {
        let mut same_way = old.trigger_graders().filter(|grader| grader.forbids_firing() != new.trigger.should_fire);
        same_way.any(|grader| names.counts(grader, skill) == Some(true))
    })
}
