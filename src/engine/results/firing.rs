//! Which skill fires on which prompt. Every trigger count that is shown or reported is made here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{AddAssign, SubAssign};

use serde::{Deserialize, Serialize};

use super::row::{Cell, Row, Run};
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::plugin::LoadedPlugins;
use crate::model::run::{Purpose, Record};
use crate::model::stats::Rate;

/// Which skills fired in some runs of one prompt.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Firing {
    /// Runs that gave an answer. The counts below are of these alone.
    pub runs: usize,
    /// Runs that crashed, timed out or were otherwise cut short.
    pub errors: usize,
    pub first_error: Option<String>,
    /// Runs in which the skills did as the prompt expects.
    pub correct: usize,
    /// In how many runs each skill fired, by id.
    pub fired: BTreeMap<String, usize>,
    /// In how many runs each wanted skill was missed, by id. A skill is not missed where another would do and fired.
    pub missed: BTreeMap<String, usize>,
    /// What Claude did in the runs that were not correct.
    pub instead: BTreeMap<Instead, usize>,
    /// In how many runs each theft happened.
    pub thefts: BTreeMap<Theft, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instead {
    ChoseSkill(String),
    /// It called this wanted skill, which did not load.
    CallFailed(String),
    UsedTools(Vec<String>),
    AnsweredDirectly,
}

/// A skill was missed, and one that the prompt does not want fired. Both are ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Theft {
    pub thief: String,
    pub victim: String,
}

impl fmt::Display for Instead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ChoseSkill(skill) => write!(f, "chose {skill}"),
            Self::CallFailed(skill) => write!(f, "called {skill}, which failed to load"),
            Self::UsedTools(tools) => write!(f, "used {}", tools.join(", ")),
            Self::AnsweredDirectly => f.write_str("answered directly"),
        }
    }
}

/// Whether only skills from outside the case's own plugins fired, none of which it wants. A grader passes then if it
/// has no `input_match`, or a loose one, but its author meant a skill of the plugin.
pub fn chose_rival(case: &Case, should_fire: &[String], loaded: &LoadedPlugins, record: &Record) -> bool {
    let fired = &record.activity.fired;
    if should_fire.is_empty() || fired.is_empty() || fired.iter().any(|(skill, _)| should_fire.contains(skill)) {
        return false;
    }
    !loaded.components_of(&case.own_plugins).any(|own| fired.iter().any(|(skill, _)| own.id == *skill))
}

/// A wanted skill whose call failed. A grader counts that call, but the model never got the body.
pub fn failed_call<'a>(should_fire: &'a [String], record: &Record) -> Option<&'a String> {
    should_fire.iter().find(|skill| record.activity.failed_skills.contains_key(*skill))
}

impl Firing {
    /// Takes the runs, current or stale, of one of the row's probe cells.
    pub fn of<'a>(row: &Row, runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut firing = Self::default();
        for run in runs.into_iter().filter(|run| !run.grading) {
            match run.fired_as_expected() {
                Some(is_correct) => firing.count_answer(row, run, is_correct),
                None => {
                    firing.errors += 1;
                    if firing.first_error.is_none() {
                        firing.first_error = row.case().and_then(|case| run.error(case));
                    }
                }
            }
        }
        firing
    }

    /// The current runs of the row's probe cell for this arm.
    pub fn in_arm(row: &Row, arm: &Arm) -> Option<Self> {
        row.cell(arm, Purpose::Probe).map(|cell| Self::of(row, cell.runs()))
    }

    fn count_answer(&mut self, row: &Row, run: &Run, is_correct: bool) {
        let activity = &run.record.activity;
        let in_order = || activity.fired.iter().map(|(skill, _)| skill);
        // To call an unwanted skill is wrong whether or not it then loads.
        let counts = |skill: &&String| activity.has_loaded(skill) || !row.should_fire.contains(skill);
        let fired: BTreeSet<_> = in_order().filter(counts).collect();
        self.runs += 1;
        for skill in &fired {
            *self.fired.entry((*skill).clone()).or_default() += 1;
        }
        if is_correct {
            self.correct += 1;
            return;
        }
        let forbidden = in_order().find(|skill| row.must_not_fire.contains(skill));
        let failed = failed_call(&row.should_fire, &run.record);
        // A skill that Claude turns to after a failed call has stolen nothing.
        let unwanted = match failed {
            Some(_) => forbidden,
            None => forbidden.or_else(|| in_order().find(|skill| !row.should_fire.contains(skill))),
        };
        for victim in row.should_fire.iter().filter(|skill| !fired.contains(skill)) {
            *self.missed.entry(victim.clone()).or_default() += 1;
            if let Some(thief) = unwanted {
                *self.thefts.entry(Theft { thief: thief.clone(), victim: victim.clone() }).or_default() += 1;
            }
        }
        let instead = match (unwanted, failed) {
            (Some(skill), _) => Instead::ChoseSkill(skill.clone()),
            (None, Some(skill)) => Instead::CallFailed(skill.clone()),
            (None, None) if activity.tools.is_empty() => Instead::AnsweredDirectly,
            (None, None) => Instead::UsedTools(activity.tools.keys().cloned().collect()),
        };
        *self.instead.entry(instead).or_default() += 1;
    }

    /// The share of correct runs.
    pub fn rate(&self) -> Option<Rate> {
        Rate::share(self.correct, self.runs)
    }

    pub fn times_fired(&self, skill: &str) -> usize {
        self.fired.get(skill).copied().unwrap_or_default()
    }

    /// What these runs of the row add to the rates of a skill that they loaded.
    pub fn of_skill(&self, row: &Row, skill: &str) -> SkillFiring {
        let is_among = |skills: &[String]| skills.iter().any(|id| id == skill);
        let fired = self.times_fired(skill);
        let mut counts = SkillFiring::default();
        if is_among(&row.should_fire) {
            counts.recall = FiringCount { fired, runs: fired + self.missed.get(skill).copied().unwrap_or_default() };
        } else if is_among(&row.must_not_fire) || !row.should_fire.is_empty() {
            counts.false_fires = FiringCount { fired, runs: self.runs };
        }
        counts
    }
}

/// One skill over the runs that loaded it. The two rates stay apart, since a broader description raises both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SkillFiring {
    /// On the prompts that should fire it.
    pub recall: FiringCount,
    /// On the prompts that forbid it or that want another skill.
    pub false_fires: FiringCount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FiringCount {
    pub fired: usize,
    pub runs: usize,
}

impl FiringCount {
    pub fn rate(self) -> Option<Rate> {
        Rate::share(self.fired, self.runs)
    }
}

/// `2/3`.
impl fmt::Display for FiringCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.fired, self.runs))
    }
}

impl SkillFiring {
    pub fn of<'a>(skill: &str, arm: &Arm, rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let loads_skill = |cell: &&Cell| cell.loaded.skill(skill).is_some();
        let mut total = Self::default();
        for row in rows {
            if let Some(cell) = row.cell(arm, Purpose::Probe).filter(loads_skill) {
                total += Firing::of(row, cell.runs()).of_skill(row, skill);
            }
        }
        total
    }
}

impl AddAssign for SkillFiring {
    fn add_assign(&mut self, other: Self) {
        self.recall.fired += other.recall.fired;
        self.recall.runs += other.recall.runs;
        self.false_fires.fired += other.false_fires.fired;
        self.false_fires.runs += other.false_fires.runs;
    }
}

impl SubAssign for SkillFiring {
    fn sub_assign(&mut self, other: Self) {
        self.recall.fired -= other.recall.fired;
        self.recall.runs -= other.recall.runs;
        self.false_fires.fired -= other.false_fires.fired;
        self.false_fires.runs -= other.false_fires.runs;
    }
}
