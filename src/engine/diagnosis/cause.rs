//! One reason for a case's result, with what to do about it and where.

use serde::{Deserialize, Serialize};

use crate::model::diagnostic::{Diagnostic, Place};

/// In the order in which they are told: an earlier one usually brings about the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    NotLoaded,
    /// A command has the skill's name.
    Shadowed,
    NotListed,
    CrowdedOut,
    /// The model is shown less of the description than was written.
    CutShort,
    /// The prompt is a slash command, which makes no Skill call.
    SlashPrompt,
    CallFailed,
    HookFailed,
    Stolen,
    FalseFire,
    /// The skill was listed, and Claude did something else.
    NotChosen,
    /// The case passed, or beat the baseline, without the skill.
    PassedUnfired,
    Aborted,
    ReadDenied,
    ToolDenied,
    TurnCap,
    TimedOut,
    JudgeSplit,
    FailsGrader,
    HookBlocked,
    FileUnopened,
    /// `check` has found a fault that bears on the case.
    Finding,
    /// A run does not count.
    Lost,
    BaselineUsedSkill,
    AddsNothing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub kind: CauseKind,
    pub message: String,
    pub remedy: String,
    /// The line to change.
    pub place: Option<Place>,
}

impl Cause {
    pub(super) fn new(kind: CauseKind, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, message: message.into(), remedy: remedy.into(), place: None }
    }

    pub(super) fn at(self, place: &Place) -> Self {
        Self { place: Some(place.clone()), ..self }
    }

    pub(super) fn from_finding(kind: CauseKind, finding: &Diagnostic) -> Self {
        Self::new(kind, &finding.message, &finding.help).at(&finding.place)
    }

    /// A finding that is behind this cause knows the remedy and the line better.
    pub(super) fn explained_by(self, finding: Option<&Diagnostic>) -> Self {
        match finding {
            Some(finding) => {
                Self { remedy: format!("{}; {}", finding.message, finding.help), ..self }.at(&finding.place)
            }
            None => self,
        }
    }
}

impl CauseKind {
    /// Whether it is worth telling of a case that passes.
    pub fn casts_doubt(self) -> bool {
        self.is_loading_fault()
            || matches!(
                self,
                Self::CallFailed | Self::HookFailed | Self::PassedUnfired | Self::FalseFire | Self::BaselineUsedSkill
            )
    }

    /// Whether the skill never had a fair chance, so that changing its words would not help.
    pub fn is_loading_fault(self) -> bool {
        matches!(self, Self::NotLoaded | Self::Shadowed | Self::NotListed | Self::CrowdedOut | Self::SlashPrompt)
    }
}
