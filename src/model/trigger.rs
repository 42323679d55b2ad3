//! Which skills a trigger grader is about, known before any run.

use std::collections::HashMap;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::json;

use super::grader::{Check, Grader};
use super::plugin::Component;

/// Tries `input_match` patterns on the calls that would fire each skill. It decides no verdict, so it can use the
/// linear-time engine and needs no worker process.
#[derive(Default)]
pub struct SkillNames {
    compiled: HashMap<String, Option<Regex>>,
    /// By skill id. In a crowd, every pattern is tried on every skill.
    calls: HashMap<String, SkillCalls>,
}

/// The input of each call that fires one skill.
struct SkillCalls {
    /// The frontmatter's `name` when these were made.
    name: Option<String>,
    inputs: Vec<String>,
}

impl SkillCalls {
    fn of(skill: &Component) -> Self {
        let names = [Some(skill.short_id()), skill.name.as_deref()].into_iter().flatten();
        let called = names.flat_map(|name| [name.to_owned(), format!("{}{name}", skill.prefix())]);
        Self { name: skill.name.clone(), inputs: called.map(|called| json!({"skill": called}).to_string()).collect() }
    }
}

impl SkillNames {
    /// Whether the grader counts calls of this skill. `None` if only a real call can tell, as with lookaround.
    pub fn counts(&mut self, grader: &Grader, skill: &Component) -> Option<bool> {
        let Check::ToolUsed { call, .. } = &grader.check else { return Some(false) };
        if !grader.is_trigger() {
            return Some(false);
        }
        let Some(pattern) = &call.input_match else { return Some(true) };
        if !self.compiled.contains_key(pattern) {
            self.compiled.insert(pattern.clone(), RegexBuilder::new(pattern).unicode(false).build().ok());
        }
        if self.calls.get(&skill.id).is_none_or(|calls| calls.name != skill.name) {
            self.calls.insert(skill.id.clone(), SkillCalls::of(skill));
        }
        let regex = self.compiled[pattern].as_ref()?;
        Some(self.calls[&skill.id].inputs.iter().any(|input| regex.is_match(input.as_bytes())))
    }
}
