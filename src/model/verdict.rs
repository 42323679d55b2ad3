//! What one grader made of one run.

use serde::{Deserialize, Serialize};

use super::usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    /// One line.
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    pub usage: Usage,
    /// The model that voted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    /// For a judged verdict, its grader's name, by which it is found after the rubric or the judge has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grader: Option<String>,
    /// That grader's last verdict on the same run was the opposite.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flipped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Fail,
    /// The grader could not do its work, which says nothing about the run. It is tried again with the next batch.
    Ungraded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    pub passed: bool,
    pub reason: String,
}

impl Verdict {
    pub fn new(passed: bool, reason: impl Into<String>) -> Self {
        Self { outcome: if passed { Outcome::Pass } else { Outcome::Fail }, ..Self::ungraded(reason) }
    }

    pub fn ungraded(reason: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::Ungraded,
            reason: reason.into(),
            votes: Vec::new(),
            usage: Usage::default(),
            judge: None,
            grader: None,
            flipped: false,
        }
    }

    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Pass
    }

    /// The judge's votes disagreed.
    pub fn is_split(&self) -> bool {
        self.votes.windows(2).any(|pair| pair[0].passed != pair[1].passed)
    }
}
