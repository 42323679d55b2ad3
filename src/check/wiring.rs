//! Lints for hooks and MCP servers: registered twice, or unable to start.

use serde_json::Value;

use super::scripts::CommandLine;
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::plugin::{Hook, Plugin};
use crate::model::settings::{Grants, Servers};

pub fn check(plugin: &Plugin, user_hooks: &[Hook], grants: &Grants) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (index, hook) in plugin.hooks.iter().enumerate() {
        let Some(line) = command_line(hook) else { continue };
        found.extend(line.faults(&plugin.root, &hook.place));
        let repeats = |other: &Hook| {
            overlap(hook, other)
                && command_line(other).is_some_and(|other| other.expanded(&plugin.root) == line.expanded(&plugin.root))
        };
        let warning = |message: &str, help| Diagnostic::warning("duplicate-hook", hook.place.clone(), message, help);
        if plugin.hooks[..index].iter().any(repeats) {
            found.push(warning("the plugin registers this hook twice", "keep one of them"));
        } else if user_hooks.iter().any(repeats) {
            let message = "your own settings.json registers this hook too, so outside evals it runs twice";
            found.push(warning(message, "remove it from your settings; the plugin brings it"));
        }
    }
    // A server that is not started wastes no batch.
    let severity = if grants.servers == Servers::Mocked { Severity::Warning } else { Severity::Error };
    for (index, server) in plugin.servers.iter().enumerate() {
        let faults = program(&server.config).into_iter().flat_map(|line| line.faults(&plugin.root, &server.place));
        found.extend(faults.map(|fault| Diagnostic { severity: fault.severity.max(severity), ..fault }));
        if let Some(twin) = plugin.servers[..index].iter().find(|other| other.config == server.config) {
            let message =
                format!("`{}` is the same server as `{}`, and only one of them starts", server.name, twin.name);
            found.push(Diagnostic::warning("duplicate-server", server.place.clone(), message, "keep one of them"));
        }
    }
    found
}

/// With `args`, a hook is started without a shell.
fn command_line(hook: &Hook) -> Option<CommandLine> {
    if hook.config["args"].is_array() { program(&hook.config) } else { CommandLine::of_shell(hook.command()?) }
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
