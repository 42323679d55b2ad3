//! Lints for hooks and MCP servers: registered twice, or unable to start.

use std::collections::HashMap;

use serde_json::Value;

use super::scripts::CommandLine;
use crate::model::diagnostic::{Code, Diagnostic, Severity};
use crate::model::plugin::{Hook, Plugin};
use crate::model::settings::{Grants, Servers};

type ByCommand<'a> = HashMap<Vec<String>, Vec<&'a Hook>>;

pub fn check(plugin: &Plugin, user_hooks: &[Hook], grants: &Grants) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut own = ByCommand::new();
    let mut users = ByCommand::new();
    for (hook, line) in command_hooks(user_hooks) {
        users.entry(line.expanded(&plugin.root)).or_default().push(hook);
    }
    for (hook, line) in command_hooks(&plugin.hooks) {
        found.extend(line.faults(&plugin.root, &hook.place));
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
    // A server that is not started wastes no batch.
    let severity = if grants.servers == Servers::Mocked { Severity::Warning } else { Severity::Error };
    let mut by_config = HashMap::new();
    for server in &plugin.servers {
        let faults = program(&server.config).into_iter().flat_map(|line| line.faults(&plugin.root, &server.place));
        found.extend(faults.map(|fault| Diagnostic { severity: fault.severity.max(severity), ..fault }));
        if let Some(twin) = by_config.insert(&server.config, server) {
            let message =
                format!("`{}` is the same server as `{}`, and only one of them starts", server.name, twin.name);
            found.push(Diagnostic::warning(Code::DuplicateServer, server.place.clone(), message, "keep one of them"));
        }
    }
    found
}

/// With `args`, a hook is started without a shell.
fn command_hooks(hooks: &[Hook]) -> impl Iterator<Item = (&Hook, CommandLine)> {
    let line = |hook: &Hook| match hook.config["args"].is_array() {
        true => program(&hook.config),
        false => CommandLine::of_shell(hook.command()?),
    };
    hooks.iter().filter_map(move |hook| Some((hook, line(hook)?)))
}

fn program(config: &Value) -> Option<CommandLine> {
    let arguments = config["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Some(CommandLine::of_words([config["command"].as_str()?].into_iter().chain(arguments)))
}

/// Whether one occasion surely fires both.
fn overlap(a: &Hook, b: &Hook) -> bool {
    let matches_all = |hook: &Hook| matches!(hook.matcher.as_deref(), None | Some("" | "*"));
    a.event == b.event
        && a.config["if"] == b.config["if"]
        && (a.matcher == b.matcher || matches_all(a) || matches_all(b))
}
