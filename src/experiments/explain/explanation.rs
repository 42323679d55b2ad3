//! All that one explanation has learned so far.

use serde::Serialize;

use super::ablation::{Successes, VariantResult};
use super::miss::Miss;
use super::split;
use crate::engine::{Forecast, StopReason};
use crate::experiments::prompt::Prompt;
use crate::experiments::subject::Subject;
use crate::model::arm::{Arm, SkillEdit, TextEdit, Version};
use crate::model::case::CaseId;
use crate::model::plugin::Component;
use crate::model::run::Purpose;
use crate::model::stats::Delta;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Its clauses, those of any skill that takes its prompts, and its misses.
    Description,
    Body,
    Miss(CaseId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub subject: Subject,
    pub topic: Topic,
    pub stage: ExplainStage,
    /// The prompts or cases that it runs.
    pub prompts: Vec<Prompt>,
    /// What it is expected to take if nothing has to be confirmed.
    pub forecast: Forecast,
    /// The mean cost of the runs that its prompts already have. `None` if they have none.
    pub stored_run_usd: Option<f64>,
    pub left_usd: Option<f64>,
    /// The skill's own, in the order of its text, and then those of thieves.
    pub parts: Vec<TextPart>,
    pub misses: Vec<Miss>,
    /// Files that the body names and that no stored run opened. `None` while the skill has loaded in none.
    pub unread_files: Option<Vec<String>>,
    pub trimmed: Option<Trimmed>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExplainStage {
    /// Nothing has been spent.
    Planned,
    Measuring,
    LookingAtMisses,
    /// Those of the skill with this id.
    LeavingOutParts(String),
    Trimming,
    Done,
    /// Errors left it without the answers that it needs.
    Inconclusive(String),
    Stopped(StopReason),
}

/// A clause of a description or a section of a body.
#[derive(Clone, Debug, PartialEq)]
pub struct TextPart {
    /// By id.
    pub skill: String,
    pub field: SkillField,
    /// With the space that follows it.
    pub text: String,
    /// `None` until it has been left out.
    pub tested: Option<PartResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillField {
    Description,
    WhenToUse,
    Body,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartResult {
    /// The prompts that go wrong without it.
    pub needed_for: Vec<PromptShift>,
    /// The prompts that go wrong because of it.
    pub harmful_to: Vec<PromptShift>,
    /// Without it against with it, over all prompts.
    pub overall: Option<Delta>,
    /// The names of the prompts on which errors left it untested.
    pub untested: Vec<String>,
}

/// How often a prompt went right in fresh runs.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptShift {
    pub prompt: Prompt,
    pub with: Successes,
    pub without: Successes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PartEffect {
    Needed,
    Harmful,
    NoneSeen,
}

/// A shorter text that did no worse as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Trimmed {
    /// A description is followed by its `when_to_use`, as in the list of skills.
    pub text: String,
    pub edits: Vec<TextEdit>,
    pub saved_tokens: usize,
}

impl Topic {
    pub fn purpose(&self) -> Purpose {
        if *self == Self::Body { Purpose::Score } else { Purpose::Probe }
    }
}

impl Explanation {
    pub fn has_ended(&self) -> bool {
        matches!(self.stage, ExplainStage::Done | ExplainStage::Inconclusive(_) | ExplainStage::Stopped(_))
    }
}

impl TextPart {
    /// The model is shown line breaks as spaces, so they are spaces here.
    pub(super) fn clauses_of(skill: &Component) -> Vec<Self> {
        let mut parts = Vec::new();
        for (field, text) in
            [(SkillField::Description, &skill.description), (SkillField::WhenToUse, &skill.when_to_use)]
        {
            let text = Vec::from_iter(text.iter().flat_map(|text| text.split_whitespace())).join(" ");
            parts.extend(split::clauses(&text).into_iter().map(|clause| Self::new(skill, field, clause)));
        }
        parts
    }

    pub(super) fn sections_of(subject: &Subject) -> Vec<Self> {
        split::sections(subject.body())
            .into_iter()
            .map(|text| Self::new(&subject.skill, SkillField::Body, text))
            .collect()
    }

    fn new(skill: &Component, field: SkillField, text: &str) -> Self {
        Self { skill: skill.id.clone(), field, text: text.to_owned(), tested: None }
    }

    pub fn tokens(&self) -> usize {
        split::tokens(&self.text)
    }

    /// A part that some prompt needs is needed, whatever it does to others.
    pub fn effect(&self) -> Option<PartEffect> {
        let result = self.tested.as_ref()?;
        Some(match (result.needed_for.is_empty(), result.harmful_to.is_empty()) {
            (false, _) => PartEffect::Needed,
            (true, false) => PartEffect::Harmful,
            (true, true) => PartEffect::NoneSeen,
        })
    }
}

impl PartResult {
    pub(super) fn of(result: VariantResult, prompts: &[Prompt]) -> Self {
        let untested = result.untested.iter().map(|&case| prompts[case].name.clone()).collect();
        let mut part = Self { overall: result.overall, untested, ..Self::default() };
        for shift in result.shifts {
            let list = if shift.is_worse() { &mut part.needed_for } else { &mut part.harmful_to };
            list.push(PromptShift {
                prompt: prompts[shift.case].clone(),
                with: shift.unchanged,
                without: shift.variant,
            });
        }
        part
    }
}

impl Trimmed {
    /// The text of one skill's parts, but for those at these positions.
    pub(super) fn without(left_out: &[usize], parts: &[TextPart], skill: &Component) -> Self {
        let mut texts = Vec::new();
        let mut edits = Vec::new();
        for field in [SkillField::Description, SkillField::WhenToUse, SkillField::Body] {
            let of_field = || parts.iter().enumerate().filter(move |(_, part)| part.field == field);
            let kept = of_field().filter(|(position, _)| !left_out.contains(position));
            let mut text: String = kept.map(|(_, part)| part.text.as_str()).collect();
            if field != SkillField::Body {
                text.truncate(text.trim_end_matches([' ', ',', ';', '，', '、', '；', '-', '–', '—']).len());
            }
            // A skill with no description would not be listed at all, so its name stands in.
            if field == SkillField::Description && text.is_empty() && of_field().next().is_some() {
                skill.short_id().clone_into(&mut text);
            }
            if of_field().any(|(position, _)| left_out.contains(&position)) {
                edits.push(match field {
                    SkillField::Description => TextEdit::Description(text.clone()),
                    SkillField::WhenToUse => TextEdit::WhenToUse(text.clone()),
                    SkillField::Body => TextEdit::Body(text.clone()),
                });
            }
            texts.push(text);
        }
        texts.retain(|text| !text.is_empty());
        let saved_tokens = left_out.iter().map(|&position| parts[position].tokens()).sum();
        Self { text: texts.join(" - "), edits, saved_tokens }
    }

    pub(super) fn arm(&self, skill: &Component) -> Arm {
        let edits = self.edits.iter().map(|change| SkillEdit { skill: skill.id.clone(), change: change.clone() });
        Arm::at(Version::Edited(edits.collect()))
    }
}
