//! The likeliest reason why a case is not passing, from the with-arm's evidence.

use std::fmt;

use super::firing::{Firing, Instead};
use super::row::{Grade, Row, Run};
use crate::model::arm::Arm;
use crate::model::plugin::short_id;
use crate::model::run::Ending;
use crate::model::stats::Reading;
use crate::model::text::counted;
use crate::model::verdict::Outcome;

/// In the order in which they are looked for: an earlier one usually causes the later ones.
#[derive(Clone, Debug, PartialEq)]
pub enum Diagnosis {
    Lost {
        why: String,
    },
    Stolen {
        skill: String,
        by: String,
        times: usize,
        runs: usize,
    },
    NotFiring {
        skill: String,
        fired: usize,
        runs: usize,
        instead: Instead,
    },
    FalseFire {
        skill: String,
        times: usize,
        runs: usize,
    },
    Aborted {
        why: String,
    },
    ToolDenied {
        tool: String,
    },
    TurnCap {
        turns: u32,
    },
    TimedOut {
        seconds: u32,
    },
    /// `grader` is an index into the case's graders.
    JudgeSplit {
        grader: usize,
        name: String,
    },
    FailsGrader {
        grader: usize,
        name: String,
        reason: String,
        fired: bool,
    },
    AddsNothing,
    Passes,
}

impl Diagnosis {
    /// `None` while there is nothing to go by.
    pub fn of(row: &Row) -> Option<Self> {
        let case = row.case()?;
        let runs: Vec<&Run> = row.scored(&Arm::With).into_iter().flat_map(|cell| cell.runs()).collect();
        let firing = Firing::in_arm(row, &Arm::With).unwrap_or_default();
        if let Some(misfire) = Self::of_firing(row, &firing) {
            return Some(misfire);
        }
        let failing = || runs.iter().filter(|run| run.score().is_some() && !run.passed());
        let grade = |wanted: fn(&Grade) -> bool| {
            let grade = failing().flat_map(|run| &run.grades).find(|grade| grade.weight.is_some() && wanted(grade))?;
            Some((grade.grader, case.graders[grade.grader].name.clone(), grade.verdict.as_ref()?.reason.clone()))
        };
        let cut_short = failing().find_map(|run| match (&run.record.ending, run.record.activity.denied.first()) {
            (Ending::Aborted(abort), _) => Some(Self::Aborted { why: abort.reason.clone() }),
            (_, Some(tool)) => Some(Self::ToolDenied { tool: tool.clone() }),
            (Ending::TurnCap, _) => Some(Self::TurnCap { turns: case.task.max_turns }),
            (&Ending::TimedOut { seconds }, _) => Some(Self::TimedOut { seconds }),
            _ => None,
        });
        let split = || grade(|grade| grade.verdict.as_ref().is_some_and(|verdict| verdict.is_split()));
        let failed = || grade(|grade| grade.outcome() == Some(Outcome::Fail));
        let fired = firing.runs > 0 && !row.should_fire.is_empty();
        let lost = || runs.iter().filter(|run| run.score().is_none()).find_map(|run| run.error(case));
        cut_short
            .or_else(|| split().map(|(grader, name, _)| Self::JudgeSplit { grader, name }))
            .or_else(|| failed().map(|(grader, name, reason)| Self::FailsGrader { grader, name, reason, fired }))
            .or_else(|| lost().map(|why| Self::Lost { why }))
            .or_else(|| Self::of_passing(row))
    }

    fn of_firing(row: &Row, firing: &Firing) -> Option<Self> {
        let (instead, &times) = firing.instead.iter().max_by_key(|(_, times)| **times)?;
        let runs = firing.runs;
        Some(match (instead, row.should_fire.first().cloned()) {
            (Instead::ChoseSkill(skill), wanted) if wanted.is_none() || row.must_not_fire.contains(skill) => {
                Self::FalseFire { skill: skill.clone(), times, runs }
            }
            (Instead::ChoseSkill(by), Some(skill)) => Self::Stolen { skill, by: by.clone(), times, runs },
            (_, skill) => {
                let skill = skill.unwrap_or_else(|| "the skill".to_owned());
                Self::NotFiring { skill, fired: firing.correct, runs, instead: instead.clone() }
            }
        })
    }

    fn of_passing(row: &Row) -> Option<Self> {
        row.score(&Arm::With)?;
        // A near miss is meant to come out the same in both arms.
        let is_near_miss = row.should_fire.is_empty() && !row.must_not_fire.is_empty();
        let same = row.delta(&Arm::Without).is_some_and(|delta| delta.reading() == Reading::BothPass);
        Some(if same && !is_near_miss { Self::AddsNothing } else { Self::Passes })
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = |times: &usize, runs: &usize| format!("{times} of {}", counted(*runs, "run"));
        match self {
            Self::Lost { why } => write!(f, "a run does not count: {why}"),
            Self::Stolen { skill, by, times, runs } => {
                write!(f, "{} took the prompt from {} in {}", short_id(by), short_id(skill), of(times, runs))
            }
            Self::NotFiring { skill, fired, runs, instead } => {
                write!(f, "{} fired in {}; instead Claude {instead}", short_id(skill), of(fired, runs))
            }
            Self::FalseFire { skill, times, runs } => {
                write!(f, "{} fired in {} and should not", short_id(skill), of(times, runs))
            }
            Self::Aborted { why } => write!(f, "a mock aborted the run: {why}"),
            Self::ToolDenied { tool } => write!(f, "Claude asked for {tool} and was denied"),
            Self::TurnCap { turns } => write!(f, "hit the turn cap of {turns}"),
            Self::TimedOut { seconds } => write!(f, "timed out after {seconds} s"),
            Self::JudgeSplit { name, .. } => write!(f, "the judge split on {name}; its rubric may be unclear"),
            Self::FailsGrader { name, reason, fired: true, .. } => write!(f, "fires but fails {name}: {reason}"),
            Self::FailsGrader { name, reason, .. } => write!(f, "fails {name}: {reason}"),
            Self::AddsNothing => f.write_str("both arms pass, so the plugin adds nothing here"),
            Self::Passes => f.write_str("passes"),
        }
    }
}
