//! Which skill fires on which prompt.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::row::{Row, Run};
use crate::model::arm::Arm;
use crate::model::run::Purpose;
use crate::model::stats::Rate;

/// Which skills fired in some runs of one prompt.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Firing {
    /// Runs that gave an answer.
    pub runs: usize,
    /// Runs that crashed, timed out or were otherwise cut short.
    pub errors: usize,
    /// Runs in which every trigger grader passed.
    pub correct: usize,
    /// In how many runs each skill fired, by id.
    pub fired: BTreeMap<String, usize>,
    /// What Claude did in the runs that were not correct.
    pub instead: BTreeMap<Instead, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instead {
    ChoseSkill(String),
    UsedTools(Vec<String>),
    AnsweredDirectly,
}

impl fmt::Display for Instead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ChoseSkill(skill) => write!(f, "chose {skill}"),
            Self::UsedTools(tools) => write!(f, "used {}", tools.join(", ")),
            Self::AnsweredDirectly => f.write_str("answered directly"),
        }
    }
}

impl Firing {
    /// Takes the runs, current or stale, of one of the row's probe cells.
    pub fn of<'a>(row: &Row, runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut firing = Self::default();
        for run in runs.into_iter().filter(|run| !run.grading) {
            let Some(correct) = run.fired_as_expected() else {
                firing.errors += 1;
                continue;
            };
            firing.runs += 1;
            firing.correct += usize::from(correct);
            let activity = &run.record.activity;
            let skills = || activity.fired.iter().map(|(skill, _)| skill);
            for skill in skills().collect::<BTreeSet<_>>() {
                *firing.fired.entry(skill.clone()).or_default() += 1;
            }
            if !correct {
                let forbidden = skills().find(|skill| row.must_not_fire.contains(skill));
                let instead = match forbidden.or_else(|| skills().find(|skill| !row.should_fire.contains(skill))) {
                    Some(skill) => Instead::ChoseSkill(skill.clone()),
                    None if activity.tools.is_empty() => Instead::AnsweredDirectly,
                    None => Instead::UsedTools(activity.tools.keys().cloned().collect()),
                };
                *firing.instead.entry(instead).or_default() += 1;
            }
        }
        firing
    }

    /// The current runs of the row's probe cell for this arm.
    pub fn in_arm(row: &Row, arm: &Arm) -> Option<Self> {
        row.cell(arm, Purpose::Probe).map(|cell| Self::of(row, cell.runs()))
    }

    pub fn rate(&self) -> Option<Rate> {
        Rate::share(self.correct, self.runs)
    }
}

/// One skill over all prompts. The two rates stay apart, since a broader description raises both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SkillFiring {
    /// On the prompts that should fire it.
    pub recall: Count,
    /// On the prompts that forbid it or that want another skill.
    pub false_fires: Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub fired: usize,
    pub runs: usize,
}

impl Count {
    pub fn rate(self) -> Option<Rate> {
        Rate::share(self.fired, self.runs)
    }
}

impl SkillFiring {
    pub fn of<'a>(skill: &str, arm: &Arm, rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut total = Self::default();
        let among = |skills: &[String]| skills.iter().any(|id| id == skill);
        for row in rows {
            let Some(firing) = Firing::in_arm(row, arm) else { continue };
            let count = if among(&row.should_fire) {
                &mut total.recall
            } else if among(&row.must_not_fire) || !row.should_fire.is_empty() {
                &mut total.false_fires
            } else {
                continue;
            };
            count.fired += firing.fired.get(skill).copied().unwrap_or_default();
            count.runs += firing.runs;
        }
        total
    }
}
