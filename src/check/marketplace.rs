//! Lints for a marketplace: what keeps it from being added, or one of its plugins from being installed whole.
//!
//! No run meets these faults, since a run loads a plugin from its folder.

use std::collections::HashSet;
use std::path::Path;

use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::layout::MarketplaceEntry;
use crate::plugin::document::{Checked, Document, Field, Keep};
use crate::plugin::{ENTRY_PARTS, HOOKS_FILE, MANIFEST, MARKETPLACE, marketplace_entries};

/// Each kind of remote source, and the key that it cannot do without.
const REMOTE_SOURCES: [(&str, &str); 4] =
    [("github", "repo"), ("url", "url"), ("git-subdir", "url"), ("npm", "package")];

pub fn check(folder: &Path) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let warnings = read(folder, &mut errors).unwrap_or_default();
    let errors = errors.into_iter().map(|error| Diagnostic { code: Code::InvalidMarketplace, ..error });
    errors.chain(warnings).collect()
}

/// Returns the warnings.
fn read(folder: &Path, errors: &mut Vec<Diagnostic>) -> Option<Vec<Diagnostic>> {
    let document = Document::read(&folder.join(MARKETPLACE), errors)?;
    let json = errors.keep(document.json())?;
    let marketplace = errors.keep(document.field("marketplace.json", &json).mapping())?;
    errors.keep(name(marketplace));
    errors.keep(
        required(marketplace, "owner", r#"{"name": "Your Name"}"#)
            .and_then(|owner| required(owner, "name", r#""Your Name""#)),
    );
    let entries = errors.keep(required(marketplace, "plugins", "[]").and_then(Field::list))?;

    let resolved = marketplace_entries(folder);
    let mut warnings = Vec::new();
    let mut names = HashSet::new();
    for entry in entries {
        let Some(name) = errors.keep(name(entry)) else { continue };
        if !names.insert(name.clone()) {
            let message = format!("an earlier entry is also called `{name}`");
            errors.push(entry.error(Code::InvalidMarketplace, message, "rename or remove one"));
            continue;
        }
        let Some(MarketplaceEntry { source: root, .. }) = resolved.iter().find(|each| each.name == name) else {
            continue;
        };
        if root.is_none() {
            errors.keep(remote_source(entry, marketplace));
        }
        let has_manifest = root.as_ref().is_some_and(|root| root.join(MANIFEST).exists());
        errors.keep(one_manifest(entry, has_manifest));
        warnings.extend(ignored_parts(entry, has_manifest));
    }
    Some(warnings)
}

/// `example` is a value for it, as JSON.
fn required<'a>(object: Field<'a>, key: &'a str, example: &str) -> Checked<Field<'a>> {
    if !object.is_mapping() {
        return Err(object.mismatch("an object", format!(r#"write `{{"{key}": {example}}}`"#)));
    }
    let missing =
        || object.error(Code::MissingKey, format!("`{key}` is missing"), format!(r#"add `"{key}": {example}`"#));
    object.get(key).ok_or_else(missing)
}

fn name(object: Field<'_>) -> Checked<String> {
    let field = required(object, "name", r#""my-name""#)?;
    let name = field.name()?;
    if name.contains(char::is_whitespace) {
        return Err(field.mismatch("free of spaces", "use kebab-case, as in `my-name`"));
    }
    Ok(name)
}

/// For an entry whose source is no folder of the marketplace, and so must be remote.
fn remote_source(entry: Field<'_>, marketplace: Field<'_>) -> Checked<()> {
    let source = required(entry, "source", r#""./plugins/my-plugin""#)?;
    let Some(path) = source.as_text() else {
        let kind = required(source, "source", r#""github""#)?;
        if let Some((_, key)) = REMOTE_SOURCES.iter().find(|(known, _)| kind.as_text() == Some(known)) {
            required(source, key, r#""…""#)?;
        }
        return Ok(());
    };
    let has_plugin_root = marketplace.get("metadata").and_then(|metadata| metadata.get("pluginRoot")).is_some();
    let (fault, help) = if path.starts_with("./") || (has_plugin_root && !path.contains('/')) {
        ("is no folder inside the marketplace", "correct the path; it starts at the folder that holds .claude-plugin")
    } else {
        ("does not start with `./`", r#"write a path such as "./plugins/my-plugin", or an object for a remote source"#)
    };
    Err(source.error(Code::InvalidMarketplace, format!("`{path}` {fault}, so the plugin cannot be installed"), help))
}

/// With `strict: false` the entry is the manifest, and there may be no other.
fn one_manifest(entry: Field<'_>, has_manifest: bool) -> Checked<()> {
    let Some(strict) = entry.get("strict") else { return Ok(()) };
    if strict.flag()? || !has_manifest {
        return Ok(());
    }
    let Some(part) = ENTRY_PARTS.iter().find(|key| entry.get(key).is_some()) else { return Ok(()) };
    let message = format!(
        "conflicting manifests: this entry names `{part}` and the plugin has a plugin.json, so once installed it fails to load"
    );
    Err(strict.error(
        Code::InvalidMarketplace,
        message,
        format!(r#"remove `"strict": false`, or the entry's `{part}`"#),
    ))
}

fn ignored_parts(entry: Field<'_>, has_manifest: bool) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for field in entry.fields() {
        let (fault, help) = match field.key {
            "hooks" if !field.is_mapping() => (
                "as a path, and reports the plugin as partly loaded",
                format!("remove it; {HOOKS_FILE} loads by itself"),
            ),
            "commands" if field.is_mapping() => {
                ("as an object", format!("move them to {MANIFEST}, or list their files"))
            }
            "mcpServers" if has_manifest => ("beside a plugin.json", "move them to the plugin's .mcp.json".to_owned()),
            _ => continue,
        };
        let message = format!("Claude Code ignores an entry's `{}` {fault}", field.key);
        found.push(field.warning(Code::IgnoredField, message, help));
    }
    found
}
