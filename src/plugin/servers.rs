//! The MCP servers that a plugin declares.

use super::document::{Checked, Field, Keep};
use super::manifest::{self, Manifest};
use crate::model::diagnostic::Code;
use crate::model::plugin::{Plugin, Server};

pub fn load(plugin: &mut Plugin, manifest: &Manifest) {
    let mut entries = manifest.entries("mcpServers");
    entries.retain(|&entry| !is_remote_bundle(entry));
    manifest::read_configs(plugin, ".mcp.json", entries, |plugin, config, is_file| {
        let servers = if is_file { config.get("mcpServers").unwrap_or(config) } else { config };
        for server in servers.fields() {
            if !server.key.starts_with('$') && plugin.problems.keep(validate(server)).is_some() {
                declare(plugin, server);
            }
        }
    });
}

fn declare(plugin: &mut Plugin, server: Field<'_>) {
    if let Some(earlier) = plugin.servers.iter().position(|earlier| earlier.name == server.key) {
        plugin.servers.remove(earlier);
        let message = format!("the server `{}` is declared twice, and only one declaration is used", server.key);
        plugin.problems.push(server.warning(Code::DuplicateServer, message, "keep one of them"));
    }
    plugin.servers.push(Server { name: server.key.to_owned(), config: server.node.to_json(), place: server.place() });
}

pub fn validate(server: Field<'_>) -> Checked<()> {
    let is_remote = server.get("type").and_then(Field::as_text).is_some_and(|kind| kind != "stdio");
    if is_remote || server.get("command").and_then(Field::as_text).is_some() {
        return Ok(());
    }
    let message = format!("the server `{}` has no `command`, so Claude Code does not load it", server.key);
    Err(server.error(Code::InvalidServer, message, r#"give it a `command`, or `"type": "http"` and a `url`"#))
}

pub fn is_remote_bundle(entry: Field<'_>) -> bool {
    entry.key == "mcpServers" && entry.as_text().is_some_and(|url| url.starts_with("https://"))
}
