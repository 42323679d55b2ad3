//! The case that asks whether one skill fires on one prompt.

use std::slice;
use std::sync::Arc;

use super::discover::MOCKS_DIR;
use super::mocks::MockShelf;
use crate::model::case::{Case, CaseId, Origin, Task, TriggerPrompt};
use crate::model::digest::Digest;
use crate::model::grader::{CallPattern, Check, Grader, Role, SKILL_TOOL};
use crate::model::plugin::{Component, Plugin};
use crate::model::suite::Suite;
use crate::model::text::{one_line, ticked};

pub const READ_ONLY_TOOLS: [&str; 4] = ["Read", "Glob", "Grep", SKILL_TOOL];

/// A case that exists only in memory.
pub fn trigger_case(trigger: &TriggerPrompt, suite: &Suite) -> Result<Case, String> {
    let (plugin, skill) = find_skill(suite, &trigger.skill)?;
    let prompt = Some(trigger.prompt.trim()).filter(|prompt| !prompt.is_empty()).ok_or("the prompt is empty")?;
    let id = format!("prompts/{}", &Digest::of(&(prompt, &skill.id, trigger.should_fire)).to_string()[..12]);
    let bound = (!trigger.should_fire).then_some(0);
    let call = CallPattern { tool: SKILL_TOOL.to_owned(), input_match: Some(call_pattern(plugin, skill)) };
    let grader = Grader {
        name: grader_name(trigger.should_fire).to_owned(),
        weight: 1.0,
        role: bound.map(|_| Role::Both),
        check: Check::ToolUsed { call, min: bound, max: bound },
        place: skill.place.clone(),
    };
    // The suite's own mocks, as the case would get if it were saved: the model's choice depends on its tools.
    let layers: Vec<_> = Some(suite.eval_dir.join(MOCKS_DIR)).filter(|mocks| mocks.is_dir()).into_iter().collect();
    let (mocks, faults) = MockShelf::default().mocks(&layers, slice::from_ref(plugin));
    Ok(Case {
        dir: suite.eval_dir.join(&id),
        id: CaseId::new(id),
        name: one_line(prompt, 48),
        origin: Origin::Trigger,
        place: skill.place.clone(),
        tags: Vec::new(),
        runs: Case::DEFAULT_RUNS,
        plugins: vec![plugin.root.clone()],
        task: Task { allowed_tools: READ_ONLY_TOOLS.map(String::from).into(), ..Task::new(prompt) },
        graders: vec![grader],
        mocks,
        setup_fault: plugin.manifest_fault.clone().or_else(|| faults.first().map(ToString::to_string)),
    })
}

pub fn find_skill<'a>(suite: &'a Suite, called: &str) -> Result<(&'a Arc<Plugin>, &'a Component), String> {
    let mut skills = suite.plugins.iter().flat_map(|plugin| plugin.skills().map(move |skill| (plugin, skill)));
    skills.find(|(_, skill)| skill.answers_to(called)).ok_or_else(|| match suite.skills().next() {
        Some(_) => {
            format!("there is no skill `{called}`; the skills are {}", ticked(suite.skills().map(Component::short_id)))
        }
        None => format!("there is no skill `{called}`: no plugin with a skill was found at {}", suite.root.display()),
    })
}

pub fn grader_name(should_fire: bool) -> &'static str {
    if should_fire { "skill-fired" } else { "skill-quiet" }
}

/// Matches a call of this skill under any name that it answers to, and of no skill whose name merely contains it.
pub fn call_pattern(plugin: &Plugin, skill: &Component) -> String {
    let escape = |name: &str| regex::escape(name).replace(r"\-", "-");
    // Without a manifest the plugin is named after its folder, which differs from one checkout to the next.
    let prefix = if plugin.manifest.is_some() { escape(&plugin.name) } else { r#"[^":]+"#.to_owned() };
    let names = match skill.name.as_deref().filter(|name| *name != skill.short_id()) {
        Some(name) => format!("(?:{}|{})", escape(skill.short_id()), escape(name)),
        None => escape(skill.short_id()),
    };
    format!(r#""skill":"/?(?:{prefix}:)?{names}""#)
}
