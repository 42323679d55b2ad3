//! The programs that a plugin can start: hooks, servers and monitors.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::defining::{FileRole, FileRoles, relative};
use super::tree::Tree;
use crate::model::digest::Digest;
use crate::model::js;
use crate::model::plugin::Plugin;
use crate::plugin;

#[derive(Default)]
pub(super) struct Programs {
    /// By a name for the user. Empty if nothing can run.
    pub code: BTreeMap<String, Digest>,
    /// Some start with every run, whatever is granted.
    pub start_unasked: bool,
    /// All the text that says what to start.
    pub configuration: String,
}

impl Programs {
    pub fn of(plugin: &Plugin, tree: &Tree, roles: &FileRoles) -> Self {
        let mut programs = Self::default();
        for hook in &plugin.hooks {
            let name = format!("{} hook: {}", hook.event, hook.command().unwrap_or("(no command)"));
            programs.add(name, &hook.config);
        }
        for component in &plugin.components {
            if let Some(hooks) = tree.text(&relative(plugin, &component.place.file)).as_deref().and_then(own_hooks) {
                programs.add(format!("hooks of {}", component.id), &hooks);
            }
        }
        for (path, _) in
            roles.iter().filter(|(path, role)| **role == FileRole::Configuration && path.ends_with(".json"))
        {
            if let Some(json) =
                tree.text(path).and_then(|text| js::parse_json(text.trim_start_matches('\u{feff}')).ok())
            {
                programs.add_unlisted(plugin, path, &json);
            }
        }
        programs.start_unasked = !programs.code.is_empty();
        for server in &plugin.servers {
            programs.add(format!("MCP server {}", server.name), &server.config);
        }
        if !programs.code.is_empty() {
            let may_run =
                |path: &String| !path.ends_with(".md") || roles.get(path) == Some(&FileRole::NamedByConfiguration);
            let scripts: Vec<_> = tree.digests().filter(|(path, _)| may_run(path)).collect();
            programs.code.insert(format!("the scripts of {}", plugin.name), Digest::of(&scripts));
        }
        programs
    }

    /// Trust files hold these digests, so users are asked again if the way that they are made changes.
    fn add(&mut self, name: String, configuration: &Value) {
        let digest = match self.code.get(&name) {
            // Two hooks can have one name.
            Some(other) => Digest::of(&(other, configuration)),
            None => Digest::of(configuration),
        };
        self.code.insert(name, digest);
        self.configuration.push_str(&format!("{configuration}\n"));
    }

    /// What a configuration file starts besides the hooks and servers that `Plugin` lists.
    fn add_unlisted(&mut self, plugin: &Plugin, path: &str, json: &Value) {
        let declares = |key: &str| json.get(key).or(json["experimental"].get(key)).is_some();
        if path == ".lsp.json" || path.starts_with("monitors/") || declares("lspServers") || declares("monitors") {
            self.add(format!("the monitors and language servers of {}", plugin.name), json);
        }
        // A newer Claude Code may run hooks for an event that we do not know.
        let events = json["hooks"].as_object().into_iter().flatten();
        let mut unknown = events.filter(|(event, _)| plugin.hooks.iter().all(|hook| hook.event != **event));
        if declares("modules") || unknown.any(|(_, hooks)| hooks.as_array().is_some_and(|hooks| !hooks.is_empty())) {
            self.add(format!("hooks in {path} of {}", plugin.name), json);
        }
        for (name, command) in json["commands"].as_object().into_iter().flatten() {
            if let Some(hooks) = command["content"].as_str().and_then(own_hooks) {
                self.add(format!("hooks of {}:{name}", plugin.name), &hooks);
            }
        }
    }
}

/// The hooks in a component's frontmatter. Claude Code may read YAML that we cannot, so there the key is enough.
fn own_hooks(text: &str) -> Option<Value> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\bhooks["']?\s*:"#).expect("valid"));
    if let Some(fields) = plugin::frontmatter_fields(text) {
        let hooks = fields.get("hooks")?.to_json();
        let is_empty = hooks.is_null() || hooks.as_object().is_some_and(serde_json::Map::is_empty);
        return if is_empty { None } else { Some(hooks) };
    }
    let frontmatter = plugin::split_component(text).0;
    KEY.is_match(frontmatter).then(|| frontmatter.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_the_one_in_released_trust_files_and_covers_each_hook_of_its_name() {
        let hook = serde_json::json!({"type": "command", "command": "true"});
        let mut programs = Programs::default();
        programs.add("hook".to_owned(), &hook);
        let alone = programs.code["hook"];
        assert_eq!(alone.to_string(), "93a7a10d8916832d10c6606f56ea6e94");
        programs.add("hook".to_owned(), &hook);
        assert_ne!(programs.code["hook"], alone);
    }

    #[test]
    fn hooks_in_frontmatter_are_found_however_they_are_spelled() {
        for (frontmatter, has_hooks) in [
            ("hooks:\n  Stop: [x]", true),
            ("\"hooks\" :\r\n  Stop: [x]", true),
            ("{name: a, 'hooks': {Stop: [x]}}", true),
            ("  name: a\n  hooks: {Stop: [x]}", true),
            ("\"h\\x6foks\": {Stop: [x]}", true),
            ("base: &base {hooks: {Stop: [x]}}\n<<: *base", true),
            ("hooks:\n  Stop: [x\n  ]]", true),
            ("description: 'On git hooks: use this'", false),
            ("hooks: {}", false),
        ] {
            let text = format!("\u{feff}---\n{frontmatter}\n---\nhooks: are not read here");
            assert_eq!(own_hooks(&text).is_some(), has_hooks, "{frontmatter}");
        }
    }
}
