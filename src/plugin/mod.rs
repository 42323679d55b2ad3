//! Reads a plugin's files the way Claude Code loads them. Nothing from the plugin is ever run.

mod allowed_tools;
mod component;
mod components;
mod description;
pub(crate) mod document;
mod header;
mod hooks;
mod manifest;
mod references;
mod servers;

use std::path::Path;

pub use allowed_tools::{manifest_without_allowed_tools, with_original_allowed_tools, without_allowed_tools};
pub use description::{DescriptionError, PORTABLE_DESCRIPTION_LIMIT, with_description, write_description};
pub use header::{Header, fields as frontmatter_fields, split_component};
pub use hooks::{HOOKS_FILE, event_meant_by, settings_hooks};
pub use manifest::{MANIFEST, ROOT_MANIFEST, declared_eval_dir};

use crate::model::plugin::Plugin;
use manifest::Manifest;

pub const SKILL_FILE: &str = "SKILL.md";

/// Reads what it can; the faults it meets are in `problems`. The parts of a plugin whose manifest is refused are
/// still listed, so that a half-saved manifest does not empty the screen.
pub fn load(root: &Path) -> Plugin {
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let mut plugin = Plugin { name: document::file_name(&root), root, ..Plugin::default() };
    let manifest = Manifest::load(&mut plugin);
    components::load(&mut plugin, &manifest);
    hooks::load(&mut plugin, &manifest);
    servers::load(&mut plugin, &manifest);
    plugin
}

pub fn has_manifest(folder: &Path) -> bool {
    [MANIFEST, ROOT_MANIFEST].iter().any(|file| folder.join(file).metadata().is_ok_and(|found| !found.is_dir()))
}

/// Whether a folder is a plugin or a bare skill.
pub fn is_root(folder: &Path) -> bool {
    has_manifest(folder) || folder.join(SKILL_FILE).is_file()
}
