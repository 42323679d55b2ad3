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
}

impl SkillNames {
    /// Whether the grader counts calls of this skill. `None` if only a real call can tell, as with lookaround.
    pub fn counts(&mut self, grader: &Grader, skill: &Component) -> Option<bool> {
        let Check::ToolUsed { call, .. } = &grader.check else { return Some(false) };
        if !grader.is_trigger() {
            return Some(false);
        }
        let Some(pattern) = &call.input_match else { return Some(true) };
        let compile = || RegexBuilder::new(pattern).unicode(false).build().ok();
        let regex = self.compiled.entry(pattern.clone()).or_insert_with(compile).as_ref()?;
        let plugin = skill.prefix();
        let names = [Some(skill.short_id()), skill.name.as_deref()].into_iter().flatten();
        let mut calls = names.flat_map(|name| [json!({"skill": name}), json!({"skill": format!("{plugin}{name}")})]);
        Some(calls.any(|input| regex.is_match(input.to_string().as_bytes())))
    }
}
