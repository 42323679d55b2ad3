//! What one entry of a set means: its prompt, its skill, and what it expects.

use unicode_normalization::UnicodeNormalization;

use super::format::{SetFile, SetFormat};
use crate::model::case::TriggerPrompt;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::plugin::Component;
use crate::model::suite::Suite;
use crate::model::text::{one_line, printable, ticked};
use crate::model::yaml::Value;
use crate::plugin::document::{Checked, Field, Keep, file_name};
use crate::suite::files::MAX_GRADER_FILES;
use crate::suite::new_case::NewCase;
use crate::suite::trigger::{find_skill, skill_choices};

pub const PROMPT_KEYS: [&str; 2] = ["query", "prompt"];
const SHOULD_FIRE_KEYS: [&str; 2] = ["should_trigger", "should_fire"];
const EXPECTED_SKILL_KEYS: [&str; 1] = ["expected_skill"];
/// The skill that an entry or a whole file is about.
const SKILL_KEYS: [&str; 2] = ["skill_name", "skill"];
const TITLE_KEYS: [&str; 2] = ["name", "eval_name"];
const OUTCOME_KEYS: [&str; 1] = ["expected_output"];
const EXPECTATION_KEYS: [&str; 3] = ["expectations", "assertions", "expected_behavior"];
/// Where an expectation that is an object keeps its sentence, best first.
const SENTENCE_KEYS: [&str; 4] = ["text", "description", "assertion", "name"];

/// The keys under which a file lists its entries, and whether the skill should fire on an entry that does not say.
const LISTS: [(&str, Option<bool>); 7] = [
    ("evals", Some(true)),
    ("should_trigger", Some(true)),
    ("should_not_trigger", Some(false)),
    ("cases", None),
    ("prompts", None),
    ("queries", None),
    ("tests", None),
];

/// Letter case and separators do not count, so `Should Trigger` and `shouldTrigger` are `should_trigger`.
pub fn is_key(written: &str, keys: &[&str]) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
    }
    keys.iter().any(|key| letters(key).eq(letters(written)))
}

/// Whether a key says which skill should fire, or whether one should.
pub fn is_label_key(written: &str) -> bool {
    is_key(written, &SHOULD_FIRE_KEYS) || is_key(written, &EXPECTED_SKILL_KEYS)
}

/// The field under the first of these keys that the mapping has.
fn lookup<'a>(mapping: Field<'a>, keys: &[&str]) -> Option<Field<'a>> {
    let fields = mapping.fields();
    keys.iter().find_map(|key| fields.iter().copied().find(|field| is_key(field.key, &[key])))
}

/// Like `lookup`, but an empty cell or value counts as none.
fn filled<'a>(mapping: Field<'a>, keys: &[&str]) -> Option<Field<'a>> {
    keys.iter().find_map(|key| lookup(mapping, &[key]).filter(|field| !is_blank(*field)))
}

fn is_blank(field: Field<'_>) -> bool {
    match field.value() {
        Value::Null => true,
        Value::Text(text) => text.trim().is_empty(),
        Value::List(items) => items.is_empty(),
        _ => false,
    }
}

fn filled_text<'a>(mapping: Field<'a>, keys: &[&str]) -> Option<&'a str> {
    filled(mapping, keys)?.as_text().map(str::trim)
}

/// The skill of the entries that name none.
#[derive(Clone, Copy)]
pub enum DefaultSkill<'a> {
    /// By the user or by the file.
    Stated(&'a Component),
    /// From where the file lies, or as the only one.
    Inferred(&'a Component),
    Unknown,
}

impl<'a> DefaultSkill<'a> {
    pub fn of_file(file: &SetFile, suite: &'a Suite) -> Self {
        let path = file.document.path.canonicalize().unwrap_or_default();
        let is_around = |skill: &&Component| skill.place.file.parent().is_some_and(|folder| path.starts_with(folder));
        if let Some(skill) = suite.skills().filter(is_around).max_by_key(|skill| skill.place.file.components().count())
        {
            return Self::Inferred(skill);
        }
        let top = file.values.first().map(|node| file.document.field("the file", node));
        let named = top.filter(|top| !lists(*top).is_empty()).and_then(|top| filled_text(top, &SKILL_KEYS));
        if let Some((_, skill)) = named.and_then(|name| find_skill(suite, name).ok()) {
            return Self::Stated(skill);
        }
        if let Some((_, skill)) = path.parent().and_then(|folder| find_skill(suite, &file_name(folder)).ok()) {
            return Self::Inferred(skill);
        }
        match suite.skills().collect::<Vec<_>>()[..] {
            [only] if named.is_none() => Self::Inferred(only),
            _ => Self::Unknown,
        }
    }
}

pub struct SetEntry<'a> {
    /// A mapping, or only the prompt.
    field: Field<'a>,
    /// What the list around it says.
    should_fire: Option<bool>,
    format: SetFormat,
}

pub fn entries(file: &SetFile) -> Vec<SetEntry<'_>> {
    let mut entries = Vec::new();
    for node in &file.values {
        let top = file.document.field("the entry", node);
        let mut lists = lists(top);
        if lists.is_empty() && !is_blank(top) {
            // Bare text in a JSON or YAML file is far more likely a broken set than a prompt.
            let should_fire = if file.format == SetFormat::Lines { Some(true) } else { None };
            lists.push((top, should_fire));
        }
        for (list, should_fire) in lists {
            let should_fire = if is_list_of_text(list) { should_fire.or(Some(true)) } else { should_fire };
            let entry = |field| SetEntry { field, should_fire, format: file.format };
            entries.extend(list.one_or_many().into_iter().map(entry));
        }
    }
    entries
}

fn lists(top: Field<'_>) -> Vec<(Field<'_>, Option<bool>)> {
    let list = |(key, should_fire)| Some((lookup(top, &[key]).filter(|field| field.list().is_ok())?, should_fire));
    if lookup(top, &PROMPT_KEYS).is_some() { Vec::new() } else { LISTS.into_iter().filter_map(list).collect() }
}

fn is_list_of_text(field: Field<'_>) -> bool {
    field.list().is_ok_and(|items| items.iter().all(|item| item.as_text().is_some()))
}

impl<'a> SetEntry<'a> {
    pub fn expects_something(&self) -> bool {
        let is_listed_eval = self.field.is_mapping() && self.should_fire.is_some();
        lookup(self.field, &PROMPT_KEYS).is_some() && (self.is_labelled() || self.is_eval() || is_listed_eval)
    }

    fn is_labelled(&self) -> bool {
        self.field.fields().iter().any(|field| is_label_key(field.key))
    }

    /// Whether it is written as skill-creator's evals are, with what the answer should be.
    fn is_eval(&self) -> bool {
        lookup(self.field, &EXPECTATION_KEYS).or(lookup(self.field, &OUTCOME_KEYS)).is_some()
    }

    /// What cannot be carried over goes to `warnings`.
    pub fn to_case(
        &self,
        default: DefaultSkill<'_>,
        suite: &Suite,
        warnings: &mut Vec<Diagnostic>,
    ) -> Checked<NewCase> {
        let prompt = self.prompt()?;
        let (skill, should_fire) = self.expectation(default, suite)?;
        let mut case = NewCase::new(TriggerPrompt { prompt, skill: skill.map(|skill| skill.id.clone()), should_fire });
        if self.field.is_mapping() && !self.is_labelled() {
            self.add_criteria(&mut case, warnings)?;
        }
        Ok(case)
    }

    fn prompt(&self) -> Checked<String> {
        let field = if self.field.is_mapping() {
            let body = if self.format == SetFormat::Markdown { self.field.get("body") } else { None };
            let field = filled(self.field, &PROMPT_KEYS).or(body).or(lookup(self.field, &PROMPT_KEYS));
            field.ok_or_else(|| self.missing("`query` or `prompt`"))?
        } else {
            self.field
        };
        let text = field.node.scalar().ok_or_else(|| field.mismatch("a prompt", self.format.shape()))?;
        // Tabs are kept, but no other control character: colour codes and NULs are litter from an export.
        let parts: Vec<_> = text.split('\t').map(printable).collect();
        let prompt: String = parts.join("\t").trim().nfc().collect();
        if prompt.is_empty() {
            return Err(field.error(Code::InvalidValue, "the prompt is empty", "write one, or remove the entry"));
        }
        Ok(prompt)
    }

    /// The skill, or `None` for all of the target's, and whether it should fire.
    fn expectation<'s>(&self, default: DefaultSkill<'s>, suite: &'s Suite) -> Checked<(Option<&'s Component>, bool)> {
        let said = filled(self.field, &SHOULD_FIRE_KEYS).map(yes_or_no).transpose()?;
        let default = match filled(self.field, &SKILL_KEYS) {
            Some(field) => DefaultSkill::Stated(named_skill(field, suite)?),
            None => default,
        };
        let Some(field) = lookup(self.field, &EXPECTED_SKILL_KEYS) else {
            let implied = match lookup(self.field, &SHOULD_FIRE_KEYS) {
                Some(_) => None,
                None if self.is_eval() => Some(true),
                None => self.should_fire,
            };
            let should_fire = said.or(implied).ok_or_else(|| self.missing("`should_trigger` or `expected_skill`"))?;
            return Ok((Some(self.skill(default, suite)?), should_fire));
        };
        if is_blank(field) || means_no_skill(field, suite) {
            return Ok(if said == Some(true) { (Some(self.skill(default, suite)?), true) } else { (None, false) });
        }
        let expected = named_skill(field, suite)?;
        match (said, default) {
            (Some(false), DefaultSkill::Stated(stated)) if stated.id != expected.id => {
                let message = format!("this may forbid `{}` or `{}`", stated.short_id(), expected.short_id());
                let help = "keep `expected_skill` for a skill that should fire, and name any other under `skill`";
                Err(field.error(Code::InvalidValue, message, help))
            }
            _ => Ok((Some(expected), said.unwrap_or(true))),
        }
    }

    fn skill<'s>(&self, default: DefaultSkill<'s>, suite: &Suite) -> Checked<&'s Component> {
        match default {
            DefaultSkill::Stated(skill) | DefaultSkill::Inferred(skill) => Ok(skill),
            DefaultSkill::Unknown => {
                let help = format!("say which it is about, with --skill or in the form; {}", skill_choices(suite));
                Err(self.field.error(Code::MissingKey, "this entry names no skill", help))
            }
        }
    }

    fn missing(&self, keys: &str) -> Diagnostic {
        self.field.error(Code::MissingKey, format!("this entry has no {keys}"), self.format.shape())
    }

    fn add_criteria(&self, case: &mut NewCase, warnings: &mut Vec<Diagnostic>) -> Checked<()> {
        case.title = filled_text(self.field, &TITLE_KEYS).map(str::to_owned);
        case.expected_outcome = filled_text(self.field, &OUTCOME_KEYS).map(str::to_owned);
        for list in EXPECTATION_KEYS.into_iter().filter_map(|key| filled(self.field, &[key])) {
            case.criteria.extend(list.one_or_many().into_iter().filter_map(|each| warnings.keep(criterion(each))));
        }
        if case.criteria.len() >= MAX_GRADER_FILES {
            let message = format!("this entry has more expectations than the {MAX_GRADER_FILES} graders of a case");
            return Err(self.field.error(Code::InvalidValue, message, "split it"));
        }
        if case.criteria.is_empty() {
            match &case.expected_outcome {
                Some(outcome) => case.criteria.push(format!("Expected: {}", outcome.replace('\0', ""))),
                None => {
                    let help = "the case checks only whether the skill fires";
                    warnings.push(self.field.warning(Code::MissingKey, "this entry expects no outcome", help));
                }
            }
        }
        warnings.extend(self.field.fields().into_iter().filter_map(not_carried));
        Ok(())
    }
}

fn yes_or_no(field: Field<'_>) -> Checked<bool> {
    match field.node.scalar().unwrap_or_default().trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "1" => Ok(true),
        "false" | "no" | "n" | "0" => Ok(false),
        _ => Err(field.mismatch("`true` or `false`", "write one of the two")),
    }
}

fn means_no_skill(field: Field<'_>, suite: &Suite) -> bool {
    let word = field.as_text().unwrap_or_default().trim().to_lowercase();
    matches!(word.as_str(), "none" | "null" | "n/a" | "-") && suite.skill(&word).is_none()
}

fn named_skill<'s>(field: Field<'_>, suite: &'s Suite) -> Checked<&'s Component> {
    let name = match field.one_or_many()[..] {
        [only] => only.as_text(),
        _ => None,
    };
    let name = name.ok_or_else(|| field.mismatch("one skill's name", "write an entry for each skill"))?;
    let (_, skill) = find_skill(suite, name.trim())
        .map_err(|why| field.error(Code::InvalidValue, format!("`{}` names no one skill", field.key), why))?;
    Ok(skill)
}

/// An expectation as a judge's criteria. An object's other fields go along, since they may hold the specifics.
fn criterion(expectation: Field<'_>) -> Checked<String> {
    let left_out = |message: String| expectation.warning(Code::InvalidValue, message, "the case goes without it");
    let sentence = expectation.as_text().map(str::trim).or_else(|| filled_text(expectation, &SENTENCE_KEYS));
    let Some(sentence) = sentence.filter(|sentence| !sentence.is_empty()) else {
        return Err(left_out("an expectation has no text".to_owned()));
    };
    if expectation.get("command").is_some() {
        return Err(left_out(format!("\"{}\" runs a command, which no grader can", one_line(sentence, 60))));
    }
    let mut text = sentence.to_owned();
    for field in expectation.fields() {
        if field.key != "id" && !is_key(field.key, &SENTENCE_KEYS) {
            text += &format!("\n{}: {}", field.key, field.node.to_json());
        }
    }
    Ok(text.replace('\0', ""))
}

fn not_carried(field: Field<'_>) -> Option<Diagnostic> {
    let carried: [&[&str]; 6] =
        [&["id", "body"], &PROMPT_KEYS, &SKILL_KEYS, &TITLE_KEYS, &OUTCOME_KEYS, &EXPECTATION_KEYS];
    if is_blank(field) || carried.iter().any(|keys| is_key(field.key, keys)) {
        return None;
    }
    if field.key == "files" {
        let files = ticked(field.one_or_many().into_iter().filter_map(Field::as_text));
        let help = "add a `scaffold_script` that copies them into the workspace";
        return Some(field.warning(Code::UnknownKey, format!("the input files ({files}) are not carried over"), help));
    }
    let message = format!("`{}` has no counterpart in a case", one_line(field.key, 60));
    Some(field.warning(Code::UnknownKey, message, "the case goes without it"))
}
