//! Reads a plugin's files the way Claude Code loads them. Nothing from the plugin is ever run.

mod allowed_tools;
mod component;
mod components;
mod description;
pub(crate) mod document;
mod frontmatter;
mod hooks;
mod manifest;
mod marketplace;
mod project;
mod references;
mod servers;
mod staging;

use std::path::Path;

pub use allowed_tools::{
    manifest_without_allowed_tools, with_original_allowed_tools, without_agent_permissions, without_allowed_tools,
};
pub use description::{
    DescriptionError, PORTABLE_DESCRIPTION_LIMIT, with_description, with_edit, write_description, write_edits,
};
pub use frontmatter::{
    Frontmatter, fields as frontmatter_fields, rewritten as with_frontmatter_rewritten, split_component,
};
pub use hooks::{HOOKS_FILE, event_meant_by, settings_hooks};
pub use manifest::{MANIFEST, ROOT_MANIFEST, declared_eval_dir};
pub use marketplace::{ENTRY_PARTS, MARKETPLACE, layout_of, marketplace_entries};
pub use project::{is_personal, is_project, project_id, read_claude_md};
pub use staging::{leaves_out, project_links};

use crate::model::layout::Layout;
use crate::model::plugin::{Plugin, PluginId};
use manifest::Manifest;

pub const SKILL_FILE: &str = "SKILL.md";

/// A folder as `claude --plugin-dir` loads it.
pub fn load(root: &Path) -> Plugin {
    load_as(root, Layout::Folder)
}

/// Reads what it can; the faults it meets are in `problems`. The parts of a plugin whose manifest is refused are
/// still listed, so that a half-saved manifest does not empty the screen.
pub fn load_as(root: &Path, layout: Layout) -> Plugin {
    let real = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let (id, name) = match &layout {
        Layout::Entry(entry) => (PluginId::new(&real, Some(&entry.name)), entry.name.clone()),
        Layout::Project => (PluginId::new(&real, None), document::file_name(root.parent().unwrap_or(root))),
        Layout::Personal => (PluginId::new(&real, None), "personal".to_owned()),
        Layout::Folder | Layout::ProjectSkill => (PluginId::new(&real, None), document::file_name(&real)),
    };
    read_parts(Plugin { id, root: real, layout, name, ..Plugin::default() })
}

/// Another version of a plugin, whose files are in the canonical `root`.
pub fn load_copy(original: &Plugin, root: &Path) -> Plugin {
    let Plugin { id, layout, name, .. } = original;
    read_parts(Plugin {
        id: id.clone(),
        root: root.to_owned(),
        layout: layout.clone(),
        name: name.clone(),
        ..Plugin::default()
    })
}

fn read_parts(mut plugin: Plugin) -> Plugin {
    if !plugin.layout.has_prefix() {
        components::load(&mut plugin, &Manifest::default());
        return plugin;
    }
    let manifest = Manifest::load(&mut plugin);
    components::load(&mut plugin, &manifest);
    hooks::load(&mut plugin, &manifest);
    servers::load(&mut plugin, &manifest);
    if let Layout::Entry(_) = plugin.layout {
        plugin.merged_manifest = Some(staging::merged_manifest(&plugin, &manifest));
    }
    plugin
}

pub fn has_manifest(folder: &Path) -> bool {
    [MANIFEST, ROOT_MANIFEST].iter().any(|file| folder.join(file).metadata().is_ok_and(|found| !found.is_dir()))
}

/// Whether a folder is a plugin or a bare skill.
pub fn is_root(folder: &Path) -> bool {
    has_manifest(folder) || folder.join(SKILL_FILE).is_file()
}
