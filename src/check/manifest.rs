//! Lints for manifests written from tutorials, which describe files and fields that Claude Code does not have.

use super::scripts;
use crate::model::diagnostic::{Code, Diagnostic, Severity};
use crate::model::plugin::Plugin;
use crate::plugin::document::{Document, Field};
use crate::plugin::{MANIFEST, ROOT_MANIFEST, event_meant_by};

/// Each invented field, and what does its job.
const INVENTED: [(&str, &str); 6] = [
    ("entry_point", "a plugin has no entry point; its code runs as an MCP server, declared in .mcp.json, or as a hook"),
    ("tools", "tools come from an MCP server: serve these from one, and declare it in .mcp.json"),
    ("permissions", "a plugin cannot grant itself permissions; users do, in their settings or with `--allow-tools`"),
    ("claude_code_version", "say in the README which version the plugin needs"),
    ("pre_tool_call", "register a `PreToolUse` hook in hooks/hooks.json"),
    ("post_tool_call", "register a `PostToolUse` hook in hooks/hooks.json"),
];

/// Beside a real manifest, a root plugin.json is some other program's.
pub fn check(plugin: &Plugin) -> Vec<Diagnostic> {
    let path = plugin.manifest.clone().unwrap_or_else(|| plugin.root.join(ROOT_MANIFEST));
    let Some(document) = Document::read(&path, &mut Vec::new()) else { return Vec::new() };
    let json = document.json().unwrap_or_default();
    let fields = document.field(ROOT_MANIFEST, &json);

    let mut found = Vec::new();
    for (key, help) in INVENTED {
        if let Some(field) = fields.get(key) {
            let message = format!("Claude Code has no `{key}` field, and ignores it");
            found.push(field.warning(Code::IgnoredField, message, help));
            if !matches!(key, "permissions" | "claude_code_version") {
                found.extend(script(plugin, field));
            }
        }
    }
    if plugin.manifest.is_none() {
        found.push(not_read(plugin, fields));
        for event in fields.get("hooks").map(Field::fields).unwrap_or_default() {
            let real = event_meant_by(event.key).map_or_else(|| "it".to_owned(), |real| format!("a `{real}` hook"));
            let help = format!("register {real} in hooks/hooks.json, as a command that reads the event from stdin");
            let message = format!("the `{}` hook is ignored, and never runs", event.key);
            found.push(event.warning(Code::IgnoredField, message, help));
            found.extend(script(plugin, event));
        }
    }
    found
}

/// An error if the file declares parts that the runs will lack.
fn not_read(plugin: &Plugin, fields: Field<'_>) -> Diagnostic {
    let declares_parts =
        ["tools", "hooks", "mcpServers", "entry_point"].into_iter().any(|key| fields.get(key).is_some());
    let message = format!(
        "Claude Code does not read a {ROOT_MANIFEST} at the root; it calls this plugin `{}` and loads only the default folders",
        plugin.name
    );
    let severity = if declares_parts { Severity::Error } else { Severity::Warning };
    let help = format!("move it to {MANIFEST}, with only the fields that Claude Code has");
    Diagnostic { severity, ..fields.warning(Code::RootManifest, message, help) }
}

/// The file in `hooks/audit.py:before`. Nothing runs it today, but it will matter once the field is ported.
fn script(plugin: &Plugin, field: Field<'_>) -> Option<Diagnostic> {
    let path = field.as_text()?.split(':').next().filter(|path| path.contains('/') || path.ends_with(".py"))?;
    if path.contains([' ', '$']) {
        return None;
    }
    let fault = scripts::missing(&plugin.root, path, &field.place())?;
    Some(Diagnostic { severity: Severity::Warning, ..fault })
}
