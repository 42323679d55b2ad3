//! How a run's copy of a plugin differs from its folder, so that Claude Code loads the copy as it does the original.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::manifest::Manifest;
use super::{MANIFEST, SKILL_FILE};
use crate::model::layout::{Layout, PROJECT_PARTS};
use crate::model::plugin::{Component, ComponentKind, ListingSection, Plugin};

/// Whether a path below the plugin's root is no part of it: a project's settings, or the skills and plugins that
/// share a marketplace's folder with it.
pub fn leaves_out(plugin: &Plugin, path: &Path) -> bool {
    let Ok(below) = path.strip_prefix(&plugin.root) else { return false };
    let Some(top) = below.iter().next() else { return false };
    match &plugin.layout {
        Layout::Project => !PROJECT_PARTS.iter().any(|part| top == *part),
        Layout::Entry(entry) if entry.is_at_root => {
            // A skill's folder may hold anything, templates of other skills included.
            let is_own = |component: &Component| {
                let folder = component.place.file.parent().unwrap_or(&plugin.root);
                folder.starts_with(path) || (component.kind == ComponentKind::Skill && path.starts_with(folder))
            };
            !plugin.components.iter().any(is_own) && (path.join(SKILL_FILE).exists() || path.join(MANIFEST).exists())
        }
        _ => false,
    }
}

/// For a plugin with no prefix: each path that a run's `.claude` folder needs, and what it is in `copy`.
pub fn project_links(plugin: &Plugin, copy: &Path) -> Vec<(PathBuf, PathBuf)> {
    let folders = match plugin.layout {
        Layout::Folder | Layout::Entry(_) => Vec::new(),
        Layout::Project => PROJECT_PARTS.map(|part| (part, copy.join(part))).into(),
        Layout::Personal => vec![("skills", copy.to_owned())],
        Layout::ProjectSkill => return vec![(Path::new("skills").join(&plugin.name), copy.to_owned())],
    };
    let mut links = Vec::new();
    for (part, folder) in folders {
        for child in folder.read_dir().into_iter().flatten().flatten() {
            links.push((Path::new(part).join(child.file_name()), child.path()));
        }
    }
    links
}

/// The one manifest that says what a marketplace entry and the plugin's own manifest say together.
pub(super) fn merged_manifest(plugin: &Plugin, manifest: &Manifest) -> String {
    let mut merged = manifest.own_fields();
    merged.insert("name".into(), json!(plugin.name));
    let path = |path: &Path| format!("./{}", path.strip_prefix(&plugin.root).unwrap_or(path).display());
    let values = |key| {
        let fields = manifest.entries(key).into_iter();
        let usable = fields.filter(|field| field.as_text().is_none_or(|path| plugin.root.join(path).exists()));
        usable.map(|field| field.node.to_json()).collect::<Vec<_>>()
    };
    let mut set = |key: &str, values: Vec<Value>| match &values[..] {
        [] => merged.remove(key),
        [only] => merged.insert(key.into(), only.clone()),
        _ => merged.insert(key.into(), values.into()),
    };
    for key in ["skills", "hooks", "mcpServers"] {
        set(key, values(key));
    }
    if manifest.entry_field("agents").is_some() {
        let agents = plugin.components.iter().filter(|component| component.kind == ComponentKind::Agent);
        set("agents", agents.map(|agent| json!(path(&agent.place.file))).collect());
    }
    if manifest.entry_field("commands").is_some() {
        let mut commands = values("commands");
        if commands.iter().any(Value::is_object) {
            // A mapping cannot be mixed with paths, so each command becomes one of its items.
            let mut named: Map<_, _> = commands.iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
            for command in plugin.components.iter().filter(|each| each.section == ListingSection::PluginCommands) {
                named.entry(command.short_id()).or_insert_with(|| json!({"source": path(&command.place.file)}));
            }
            commands = vec![named.into()];
        } else if manifest.own_field("commands").is_none() && plugin.root.join("commands").is_dir() {
            commands.insert(0, json!("./commands"));
        }
        set("commands", commands);
    }
    format!("{:#}\n", Value::from(merged))
}
