//! Lints for hooks: in a file that is not read, registered twice, or unable to start.

use std::collections::HashMap;

use super::component_file::ComponentFile;
use super::matchers;
use super::scripts::CommandLine;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::hook_matcher::HookMatcher;
use crate::model::layout::Layout;
use crate::model::plugin::{ComponentKind, Hook, Plugin};
use crate::plugin::{HOOKS_FILE, settings_hooks};

/// Where authors put hooks by mistake.
const WRONG_PLACES: [&str; 8] = [
    "hooks.json",
    "settings.json",
    "hook/hooks.json",
    "hooks/hook.json",
    "hooks/settings.json",
    ".claude-plugin/hooks.json",
    ".claude-plugin/hooks/hooks.json",
    ".claude-plugin/settings.json",
];

type ByCommand<'a> = HashMap<Vec<String>, Vec<&'a Hook>>;

pub fn check(plugin: &Plugin, user_hooks: &[Hook]) -> Vec<Diagnostic> {
    let mut found = misplaced(plugin);
    found.extend(plugin.hooks.iter().filter_map(|hook| matchers::check(hook, plugin)));
    for (hook, line) in command_hooks(&plugin.hooks) {
        found.extend(line.faults(&plugin.root, &hook.place));
    }
    found.extend(duplicates(plugin, user_hooks));
    found
}

/// No run loads a project's settings, but its author's sessions do.
pub fn in_project(plugin: &Plugin) -> Vec<Diagnostic> {
    if plugin.layout != Layout::Project {
        return Vec::new();
    }
    settings_hooks(&plugin.root.join("settings.json")).iter().filter_map(|hook| matchers::check(hook, plugin)).collect()
}

/// Only a plugin is held to this: a project's agents may have hooks.
pub fn in_agent(file: &ComponentFile<'_>, plugin: &Plugin) -> Option<Diagnostic> {
    if file.component.kind != ComponentKind::Agent || !plugin.layout.has_prefix() {
        return None;
    }
    let message = "Claude Code ignores the hooks of an agent that comes in a plugin";
    Some(file.get("hooks")?.warning(Code::MisplacedHooks, message, format!("move them to {HOOKS_FILE}")))
}

/// A file that repeats the hooks which do load is a copy for some other program.
fn misplaced(plugin: &Plugin) -> Vec<Diagnostic> {
    let is_loaded = |hook: &Hook| plugin.hooks.iter().any(|own| own.event == hook.event && own.config == hook.config);
    let mut found = Vec::new();
    for path in WRONG_PLACES {
        if plugin.manifest.is_none() && path == "settings.json" {
            continue;
        }
        if let Some(hook) = settings_hooks(&plugin.root.join(path)).into_iter().find(|hook| !is_loaded(hook)) {
            let message = format!("Claude Code does not look for hooks in {path}, so these never run");
            let help = format!("move them to {HOOKS_FILE}");
            found.push(Diagnostic::warning(Code::MisplacedHooks, hook.place, message, help));
        }
    }
    found
}

fn duplicates(plugin: &Plugin, user_hooks: &[Hook]) -> Vec<Diagnostic> {
    let mut users = ByCommand::new();
    for (hook, line) in command_hooks(user_hooks) {
        users.entry(line.expanded(&plugin.root)).or_default().push(hook);
    }
    let mut found = Vec::new();
    let mut own = ByCommand::new();
    for (hook, line) in command_hooks(&plugin.hooks) {
        let command = line.expanded(&plugin.root);
        let repeats =
            |others: &ByCommand<'_>| others.get(&command).into_iter().flatten().any(|other| overlap(hook, other));
        let warning = |message: &str, help| Diagnostic::warning(Code::DuplicateHook, hook.place.clone(), message, help);
        if repeats(&own) {
            found.push(warning("the plugin registers this hook twice", "keep one of them"));
        } else if repeats(&users) {
            let message = "your own settings.json registers this hook too, so outside evals it runs twice";
            found.push(warning(message, "remove it from your settings; the plugin brings it"));
        }
        own.entry(command).or_default().push(hook);
    }
    found
}

/// With `args`, a hook is started without a shell.
fn command_hooks(hooks: &[Hook]) -> impl Iterator<Item = (&Hook, CommandLine)> {
    let line = |hook: &Hook| {
        if hook.config["args"].is_array() {
            CommandLine::of_program(&hook.config)
        } else {
            CommandLine::of_shell(hook.command()?)
        }
    };
    hooks.iter().filter_map(move |hook| Some((hook, line(hook)?)))
}

/// Whether one occasion surely fires both.
fn overlap(a: &Hook, b: &Hook) -> bool {
    let matches_all = |hook: &Hook| matches!(HookMatcher::new(hook.matcher.as_deref()), HookMatcher::Everything);
    a.event == b.event
        && a.config["if"] == b.config["if"]
        && (a.matcher == b.matcher || matches_all(a) || matches_all(b))
}
