//! The hooks that a plugin, or the user's own settings, register.

use std::path::Path;

use super::document::{Checked, Document, Field, Keep};
use super::manifest::{self, Manifest};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::plugin::{Hook, Plugin};
use crate::model::text::closest;

/// Where Claude Code looks for a plugin's hooks, besides what the manifest names.
pub const HOOKS_FILE: &str = "hooks/hooks.json";

/// Those that `claude plugin validate` 2.1.358 accepts.
const EVENTS: [&str; 33] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionRequest",
    "PermissionDenied",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "SessionStart",
    "SessionEnd",
    "Setup",
    "Stop",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "PreModelSwitch",
    "PostModelSwitch",
    "Notification",
    "MessageDisplay",
    "TeammateIdle",
    "TaskCreated",
    "TaskCompleted",
    "Elicitation",
    "ElicitationResult",
    "ConfigChange",
    "WorktreeCreate",
    "WorktreeRemove",
    "InstructionsLoaded",
    "CwdChanged",
    "FileChanged",
    "DirectoryAdded",
];
/// A broken hook on one of these may have been a guard, so Claude Code refuses the whole plugin.
const GUARDS: [&str; 2] = ["PreToolUse", "PermissionRequest"];
const SHAPE: &str = r#"write `[{"matcher": "…", "hooks": [{"type": "command", "command": "…"}]}]`"#;

pub fn load(plugin: &mut Plugin, manifest: &Manifest) {
    manifest::read_configs(plugin, HOOKS_FILE, manifest.entries("hooks"), |plugin, config, is_file| {
        if is_file { read_file(plugin, config) } else { read_inline(plugin, config) }
    });
}

fn read_file(plugin: &mut Plugin, file: Field<'_>) {
    if let Some(events) = file.get("hooks") {
        register(plugin, events);
    } else if file.get("modules").is_none() {
        let message = "the file has no `hooks` key, so Claude Code loads none of its hooks";
        plugin.problems.push(file.error(Code::InvalidHook, message, r#"wrap the events in `{"hooks": {…}}`"#));
    }
}

fn read_inline(plugin: &mut Plugin, events: Field<'_>) {
    let Some(wrapper) = events.get("hooks") else { return register(plugin, events) };
    let message = "inline hooks take no second `hooks` key, so Claude Code loads none of these";
    let help = "put the events directly under the manifest's `hooks`";
    plugin.problems.push(wrapper.error(Code::InvalidHook, message, help));
}

/// The hooks in a settings file. Its faults are not ours to report.
pub fn settings_hooks(file: &Path) -> Vec<Hook> {
    let mut settings = Plugin::default();
    if let Some(document) = Document::read(file, &mut settings.problems)
        && let Ok(node) = document.json()
        && let Some(events) = document.field("settings", &node).get("hooks")
    {
        register(&mut settings, events);
    }
    settings.hooks
}

fn register(plugin: &mut Plugin, events: Field<'_>) {
    for event in events.fields() {
        if !EVENTS.contains(&event.key) {
            plugin.problems.push(unknown_event(event));
            continue;
        }
        let mut faults = Vec::new();
        for group in faults.keep(list(event)).unwrap_or_default() {
            let entries = group.get("hooks").ok_or_else(|| misshapen(group, "has no `hooks` list")).and_then(list);
            for entry in faults.keep(entries).unwrap_or_default() {
                plugin.hooks.extend(faults.keep(hook(event.key, group, entry)));
            }
        }
        if GUARDS.contains(&event.key) {
            for fault in &mut faults {
                fault.message = format!("a broken {} hook makes Claude Code refuse the whole plugin", event.key);
                plugin.manifest_fault.get_or_insert_with(|| fault.to_string());
            }
        }
        plugin.problems.append(&mut faults);
    }
}

fn list(field: Field<'_>) -> Checked<Vec<Field<'_>>> {
    field.list().map_err(|_| misshapen(field, "is not a list"))
}

fn hook(event: &str, group: Field<'_>, entry: Field<'_>) -> Checked<Hook> {
    let command = entry.get("command").filter(|command| command.as_text().is_some());
    match entry.get("type").and_then(Field::as_text) {
        None => Err(misshapen(entry, "has no `type`")),
        Some("command") if command.is_none() => Err(misshapen(entry, "has no `command`")),
        Some(_) => {
            let place = command.unwrap_or(entry).place();
            let matcher = group.get("matcher").and_then(Field::as_text).map(str::to_owned);
            let matcher_place = group.get("matcher").unwrap_or(group).place();
            Ok(Hook { event: event.to_owned(), matcher, matcher_place, config: entry.node.to_json(), place })
        }
    }
}

fn misshapen(field: Field<'_>, fault: &str) -> Diagnostic {
    field.error(Code::InvalidHook, format!("this hook entry {fault}, so Claude Code does not load it"), SHAPE)
}

/// A warning only: a newer Claude Code may know the event.
fn unknown_event(event: Field<'_>) -> Diagnostic {
    let help = match event_meant_by(event.key) {
        Some(known) => format!("did you mean `{known}`?"),
        None => "use an event such as `PreToolUse`, `PostToolUse`, `SessionStart` or `Stop`".to_owned(),
    };
    event.warning(Code::UnknownHookEvent, format!("Claude Code has no `{}` event, so this never runs", event.key), help)
}

pub fn event_meant_by(written: &str) -> Option<&'static str> {
    closest(&written.replace("_call", "_use"), EVENTS)
}
