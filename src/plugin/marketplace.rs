//! A marketplace's entries, and which of them define a plugin. Its faults are for `check` to report.

use std::path::Path;
use std::sync::Arc;

use super::MANIFEST;
use super::document::{Document, Field};
use crate::model::layout::{Layout, MarketplaceEntry};
use crate::model::yaml::Value;

pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// The keys by which an entry adds to a plugin that has its own manifest.
pub const ENTRY_PARTS: [&str; 4] = ["skills", "commands", "agents", "hooks"];

/// The entries of the marketplace in this canonical folder; none if it has none, or one that cannot be read.
pub fn marketplace_entries(folder: &Path) -> Vec<MarketplaceEntry> {
    let Some(document) = Document::read(&folder.join(MARKETPLACE), &mut Vec::new()) else { return Vec::new() };
    let json = document.json().unwrap_or_default();
    let marketplace = document.field("marketplace.json", &json);
    let plugin_root = marketplace.get("metadata").and_then(|metadata| metadata.get("pluginRoot")?.as_text());
    let text: Arc<str> = document.text.as_str().into();

    let local_source = |entry: Field<'_>| {
        let written = entry.get("source")?.as_text()?;
        let is_path = written == "." || written.starts_with("./");
        let path = if is_path { folder.join(written) } else { folder.join(plugin_root?).join(written) };
        path.canonicalize().ok().filter(|real| real.is_dir() && real.starts_with(folder))
    };
    let mut entries = Vec::new();
    for entry in marketplace.get("plugins").and_then(|plugins| plugins.list().ok()).unwrap_or_default() {
        let Some(name) = entry.get("name").and_then(Field::as_text) else { continue };
        let source = local_source(entry);
        entries.push(MarketplaceEntry {
            name: name.to_owned(),
            is_at_root: source.as_deref() == Some(folder),
            source,
            file: document.path.clone(),
            text: Arc::clone(&text),
            fields: entry.node.clone(),
        });
    }
    entries
}

/// How the entry's plugin is loaded from `root`.
///
/// With `strict: false` beside a manifest, an entry that names parts cannot be installed. The folder is then loaded
/// as `claude plugin eval` loads it.
pub fn layout_of(entry: MarketplaceEntry, root: &Path) -> Layout {
    let is_strict = entry.fields.get("strict").is_none_or(|strict| strict.value != Value::Bool(false));
    // Claude Code ignores an entry's hooks unless they are written in it.
    let is_added =
        |key: &&str| entry.fields.get(key).is_some_and(|part| *key != "hooks" || matches!(part.value, Value::Map(_)));
    let adds_parts = is_strict && ENTRY_PARTS.iter().any(is_added);
    if adds_parts || !root.join(MANIFEST).exists() { Layout::Entry(Arc::new(entry)) } else { Layout::Folder }
}
