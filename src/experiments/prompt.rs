//! A case as it bears on one skill.

use serde::Serialize;

use crate::engine::Row;
use crate::model::case::{Case, CaseId};

/// What a prompt is to the skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    Wanted,
    /// It belongs to another skill.
    Sibling,
    NearMiss,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub case: CaseId,
    pub name: String,
    pub text: String,
    pub kind: PromptKind,
}

impl Prompt {
    /// `None` if the case says nothing about this skill, or cannot run.
    pub fn of(row: &Row, skill: &str) -> Option<Self> {
        let case = row.case().filter(|case| case.setup_fault.is_none())?;
        let kind = match row.should_fire.as_slice() {
            wanted if wanted.iter().any(|id| id == skill) => PromptKind::Wanted,
            [_, ..] => PromptKind::Sibling,
            [] => row.must_not_fire.iter().any(|id| id == skill).then_some(PromptKind::NearMiss)?,
        };
        Some(Self::new(case, kind))
    }

    pub fn new(case: &Case, kind: PromptKind) -> Self {
        Self { case: case.id.clone(), name: case.name.clone(), text: case.task.prompt.clone(), kind }
    }
}
