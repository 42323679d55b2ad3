//! The case that asks whether a skill fires on one prompt.

use std::sync::Arc;

use super::discover::MOCKS_DIR;
use super::mocks::MockCache;
use crate::model::case::{Case, CaseId, Origin, Task, TriggerPrompt};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::digest::Digest;
use crate::model::grader::{CallPattern, Check, Grader, Role, SKILL_TOOL};
use crate::model::js::MAX_PATTERN_CHARS;
use crate::model::plugin::{Component, Plugin};
use crate::model::suite::{Entry, Suite};
use crate::model::text::{closest, one_line, ticked};

pub const READ_ONLY_TOOLS: [&str; 4] = ["Read", "Glob", "Grep", SKILL_TOOL];

/// More names than this would bury a message.
const LISTED_SKILLS: usize = 12;

/// The skills that a prompt is about: one, or all of the target's. Never none.
pub struct WatchedSkills<'a>(Vec<(&'a Arc<Plugin>, &'a Component)>);

impl<'a> WatchedSkills<'a> {
    pub fn of(trigger: &TriggerPrompt, suite: &'a Suite) -> Result<Self, String> {
        let skills = match &trigger.skill {
            Some(called) => vec![find_skill(suite, called)?],
            None => {
                // Among several, a plugin that Claude Code refuses has no skill that could fire.
                let loads = |plugin: &&Arc<Plugin>| plugin.manifest_fault.is_none() || suite.only_plugin().is_some();
                let plugins = suite.plugins_in_view().filter(loads);
                plugins.flat_map(|plugin| plugin.skills().map(move |skill| (plugin, skill))).collect()
            }
        };
        if skills.is_empty() {
            return Err(no_skills(suite));
        }
        Ok(Self(skills))
    }

    pub fn skills(&self) -> impl Iterator<Item = &'a Component> {
        self.0.iter().map(|(_, skill)| *skill)
    }

    pub fn plugins(&self) -> Vec<Arc<Plugin>> {
        let mut plugins: Vec<_> = self.0.iter().map(|(plugin, _)| Arc::clone(plugin)).collect();
        plugins.dedup_by(|a, b| Arc::ptr_eq(a, b));
        plugins
    }

    /// The name and `input_match` of each grader. Forbidding more skills than fit in one pattern takes several.
    pub fn graders(&self, should_fire: bool, suite: &Suite) -> Vec<(String, String)> {
        let stem = if should_fire { "skill-fired" } else { "skill-quiet" };
        let has_namesake = matches!(self.0[..], [(_, only)] if suite.has_namesake(&only.id));
        let mut graders: Vec<(String, String)> = Vec::new();
        for (plugin, skill) in &self.0 {
            let call = call_pattern(plugin, skill, has_namesake);
            match graders.last_mut() {
                None => graders.push((stem.to_owned(), call)),
                Some((_, pattern)) if should_fire || pattern.len() + call.len() < MAX_PATTERN_CHARS => {
                    *pattern += &format!("|{call}");
                }
                Some(_) => graders.push((format!("{stem}-{}", graders.len() + 1), call)),
            }
        }
        graders
    }
}

/// False for a prompt about another plugin than the picked one.
pub fn is_in_view(trigger: &TriggerPrompt, suite: &Suite) -> bool {
    let (Some(picked), Some(called)) = (&suite.picked, &trigger.skill) else { return true };
    !find_skill(suite, called).is_ok_and(|(plugin, _)| plugin.id != *picked)
}

/// A prompt as an entry of the suite. It does not load if it names no skill of the suite.
pub fn trigger_entry(trigger: &TriggerPrompt, suite: &Suite) -> Entry {
    match trigger_case(trigger, suite) {
        Ok(case) => {
            Entry { id: case.id.clone(), name: case.name.clone(), case: Some(Arc::new(case)), problems: Vec::new() }
        }
        Err(why) => Entry {
            id: trigger_id(trigger, trigger.skill.as_ref()),
            name: one_line(&trigger.prompt, 48),
            case: None,
            problems: vec![Diagnostic::error(
                Code::UnknownSkill,
                Place::start_of(&suite.root),
                why,
                "give the prompt another skill, or drop it",
            )],
        },
    }
}

fn trigger_id(trigger: &TriggerPrompt, skill: Option<&String>) -> CaseId {
    let digest = Digest::of(&(trigger.prompt.trim(), skill, trigger.should_fire));
    CaseId::new(format!("prompts/{}", &digest.to_string()[..12]))
}

/// A case that exists only in memory.
pub fn trigger_case(trigger: &TriggerPrompt, suite: &Suite) -> Result<Case, String> {
    let watched = WatchedSkills::of(trigger, suite)?;
    let prompt = trigger.prompt.trim();
    if prompt.is_empty() {
        return Err("the prompt is empty".to_owned());
    }
    let (_, first) = watched.0[0];
    let skill_id = if trigger.skill.is_some() { Some(&first.id) } else { None };
    let id = trigger_id(trigger, skill_id);
    let (role, bound) = if trigger.should_fire { (None, None) } else { (Some(Role::Both), Some(0)) };
    let grader = |(name, pattern)| {
        let call = CallPattern { tool: SKILL_TOOL.to_owned(), input_match: Some(pattern) };
        Grader {
            name,
            weight: 1.0,
            role,
            check: Check::ToolUsed { call, min: bound, max: bound },
            place: first.place.clone(),
        }
    };
    // The suite's own mocks, as the case would get if it were saved: the model's choice depends on its tools.
    let mocks_dir = suite.eval_dir.join(MOCKS_DIR);
    let layers = if mocks_dir.is_dir() { vec![mocks_dir] } else { Vec::new() };
    let plugins = watched.plugins();
    let (mocks, faults) = MockCache::default().mocks(&layers, &plugins);
    let manifest_fault = plugins.iter().find_map(|plugin| plugin.manifest_fault.clone());
    Ok(Case {
        dir: suite.eval_dir.join(id.as_str()),
        id,
        name: one_line(prompt, 48),
        origin: Origin::Trigger,
        place: first.place.clone(),
        tags: Vec::new(),
        runs: Case::DEFAULT_RUNS,
        plugins: suite.loaded_with(&plugins),
        own_plugins: plugins.iter().map(|plugin| plugin.id.clone()).collect(),
        task: Task {
            allowed_tools: READ_ONLY_TOOLS.map(String::from).into(),
            claude_md: Arc::clone(&suite.claude_md),
            ..Task::new(prompt)
        },
        graders: watched.graders(trigger.should_fire, suite).into_iter().map(grader).collect(),
        mocks,
        setup_fault: manifest_fault.or_else(|| faults.first().map(ToString::to_string)),
    })
}

/// The one skill that a user means by this name, in any letter case, with or without its plugin.
pub fn find_skill<'a>(suite: &'a Suite, called: &str) -> Result<(&'a Arc<Plugin>, &'a Component), String> {
    if let Some(exact) = skills_with_plugins(suite).find(|(_, skill)| skill.id == called) {
        return Ok(exact);
    }
    let lower = called.to_lowercase();
    let mut found: Vec<_> =
        skills_with_plugins(suite).filter(|(_, skill)| skill.answers_to(called) || skill.answers_to(&lower)).collect();
    found.dedup_by(|(_, a), (_, b)| a.id == b.id);
    match found[..] {
        [only] => Ok(only),
        [] => Err(format!("there is no skill `{}`; {}", one_line(called, 60), suggestion(suite, called))),
        _ => Err(format!("`{called}` could be {}; say which", ticked(found.iter().map(|(_, skill)| &skill.id)))),
    }
}

fn suggestion(suite: &Suite, called: &str) -> String {
    match closest(called, suite.skills().map(Component::short_id)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => skill_choices(suite),
    }
}

/// The end of a message that asks for a skill's name.
pub fn skill_choices(suite: &Suite) -> String {
    let names = ticked(suite.skills().take(LISTED_SKILLS).map(Component::short_id));
    match suite.skills().count() {
        0 => no_skills(suite),
        1..=LISTED_SKILLS => format!("the skills are {names}"),
        count => format!("the skills are {names} and {} more", count - LISTED_SKILLS),
    }
}

fn no_skills(suite: &Suite) -> String {
    format!("no skill was found at {}; name its plugin or folder as the target", suite.root.display())
}

fn skills_with_plugins(suite: &Suite) -> impl Iterator<Item = (&Arc<Plugin>, &Component)> {
    suite.plugins.iter().flat_map(|plugin| plugin.skills().map(move |skill| (plugin, skill)))
}

/// Matches a call of this skill under any name that it answers to, and of no skill whose name merely contains it.
fn call_pattern(plugin: &Plugin, skill: &Component, has_namesake: bool) -> String {
    let escape = |name: &str| regex::escape(name).replace(r"\-", "-");
    // Without a manifest the plugin is named after its folder, which differs from one checkout to the next. Any prefix
    // will do then, unless only the prefix tells two skills apart.
    let prefix = if plugin.manifest.is_some() || has_namesake { escape(&plugin.name) } else { r#"[^":]+"#.to_owned() };
    let names = match skill.name.as_deref().filter(|name| *name != skill.short_id()) {
        Some(name) => format!("(?:{}|{})", escape(skill.short_id()), escape(name)),
        None => escape(skill.short_id()),
    };
    format!(r#""skill":"/?(?:{prefix}:)?{names}""#)
}
