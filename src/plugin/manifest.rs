//! The manifest: the plugin's name, where its parts are, and the faults for which Claude Code refuses it.

use std::path::{Component, Path, PathBuf};

use super::document::{Checked, Document, Field, Keep};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::layout::Layout;
use crate::model::plugin::Plugin;
use crate::model::yaml::{Node, Value};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
/// It marks a plugin's root and may name the eval folder, but Claude Code loads nothing from it.
pub const ROOT_MANIFEST: &str = "plugin.json";

/// What the plugin's own manifest and its marketplace entry say. Empty if either is refused.
#[derive(Default)]
pub struct Manifest {
    own: Option<JsonFile>,
    entry: Option<JsonFile>,
    /// The entry's `skills` are the only ones, as entries that share a marketplace's folder need.
    pub lists_every_skill: bool,
}

struct JsonFile {
    document: Document,
    node: Node,
}

impl JsonFile {
    fn read(path: &Path, problems: &mut Vec<Diagnostic>) -> Option<Self> {
        let document = Document::read(path, problems)?;
        let node = problems.keep(document.json())?;
        Some(Self { document, node })
    }

    fn fields(&self) -> Field<'_> {
        self.document.field("plugin.json", &self.node)
    }
}

impl Manifest {
    pub fn load(plugin: &mut Plugin) -> Self {
        let mut manifest = Self::default();
        if let Layout::Entry(entry) = &plugin.layout {
            let document = Document::new(&entry.file, &*entry.text);
            manifest.entry = Some(JsonFile { document, node: entry.fields.clone() });
            let listed = manifest.entry_field("skills").map(Field::one_or_many).unwrap_or_default();
            let folders: Vec<_> = listed.into_iter().filter_map(|path| resolve(&plugin.root, path).ok()).collect();
            manifest.lists_every_skill = entry.is_at_root && !folders.is_empty() && !folders.contains(&plugin.root);
        }
        let path = plugin.root.join(MANIFEST);
        if path.exists() {
            manifest.own = JsonFile::read(&path, &mut plugin.problems);
            plugin.manifest = Some(path);
        }
        // The plugin's own name and version win.
        for fields in manifest.entry.iter().chain(&manifest.own).map(JsonFile::fields) {
            if let Ok(name) = name(fields) {
                plugin.name = name;
            }
            if let Some(version) = fields.get("version").and_then(Field::as_text) {
                plugin.version = Some(version.to_owned());
            }
            plugin.problems.extend(faults(fields).map(|fault| Diagnostic { code: Code::InvalidManifest, ..fault }));
        }
        plugin.manifest_fault = plugin.problems.iter().find(|problem| problem.is_error()).map(Diagnostic::to_string);
        if plugin.manifest_fault.is_some() { Self::default() } else { manifest }
    }

    pub fn own_field<'a>(&'a self, key: &'a str) -> Option<Field<'a>> {
        self.own.as_ref()?.fields().get(key)
    }

    pub fn entry_field<'a>(&'a self, key: &'a str) -> Option<Field<'a>> {
        self.entry.as_ref()?.fields().get(key)
    }

    pub fn own_fields(&self) -> serde_json::Map<String, serde_json::Value> {
        self.own.as_ref().and_then(|own| own.node.to_json().as_object().cloned()).unwrap_or_default()
    }

    /// The paths and inline objects under a key that Claude Code goes by.
    pub fn entries<'a>(&'a self, key: &'a str) -> Vec<Field<'a>> {
        let mut own = self.own_field(key).map(Field::one_or_many).unwrap_or_default();
        let mut added = self.entry_field(key).map(Field::one_or_many).unwrap_or_default();
        match key {
            "skills" if self.lists_every_skill => own.clear(),
            "commands" => added.retain(|commands| !commands.is_mapping()),
            "hooks" => added.retain(|hooks| hooks.is_mapping()),
            "mcpServers" if self.own.is_some() => added.clear(),
            _ => {}
        }
        own.extend(added);
        own
    }
}

/// `experimental.evals`, if it names a folder, and where it does.
pub fn declared_eval_dir(root: &Path) -> Option<(String, Place)> {
    let path = [MANIFEST, ROOT_MANIFEST].iter().map(|file| root.join(file)).find(|path| path.exists())?;
    let manifest = JsonFile::read(&path, &mut Vec::new())?;
    let first = *manifest.fields().get("experimental")?.get("evals")?.one_or_many().first()?;
    Some((first.as_text()?.to_owned(), first.place()))
}

/// The file or folder that a manifest entry names.
pub fn resolve(root: &Path, entry: Field<'_>) -> Checked<PathBuf> {
    let written = entry.text()?;
    let mut path = root.to_owned();
    for part in Path::new(&written).components() {
        match part {
            Component::ParentDir => {
                path.pop();
            }
            Component::CurDir => {}
            _ => path.push(part),
        }
    }
    let fault = match (path.starts_with(root), path.exists()) {
        (true, true) => return Ok(path),
        (true, false) => "does not exist",
        (false, _) => "is outside the plugin",
    };
    let message = format!("`{written}` {fault}, so Claude Code loads nothing from it");
    Err(entry.error(Code::MissingPath, message, "name a path inside the plugin, or remove the entry"))
}

/// Reads the default file, the files that a key names and its inline objects, each once and in that order.
/// `read` is told whether it gets a whole file.
pub fn read_configs(
    plugin: &mut Plugin,
    default: &str,
    entries: Vec<Field<'_>>,
    read: impl Fn(&mut Plugin, Field<'_>, bool),
) {
    let mut seen = Vec::new();
    let mut read_file = |plugin: &mut Plugin, path: PathBuf| {
        if !seen.contains(&path)
            && let Some(JsonFile { document, node }) = JsonFile::read(&path, &mut plugin.problems)
        {
            read(plugin, document.field("the file", &node), true);
        }
        seen.push(path);
    };
    let default = plugin.root.join(default);
    if default.exists() {
        read_file(plugin, default);
    }
    for entry in entries {
        if entry.is_mapping() {
            read(plugin, entry, false);
        } else if let Some(path) = plugin.problems.keep(resolve(&plugin.root, entry))
            && path.extension().is_some_and(|extension| extension == "json")
        {
            read_file(plugin, path);
        }
    }
}

fn name(fields: Field<'_>) -> Checked<String> {
    let missing = || fields.error(Code::MissingKey, "the manifest has no `name`", r#"add `"name": "my-plugin"`"#);
    let field = fields.mapping()?.get("name").ok_or_else(missing)?;
    let name = field.name()?;
    if name.contains(|c: char| c.is_whitespace() || c.is_control() || "@:/\\".contains(c)) {
        return Err(field.mismatch("free of spaces, slashes, `@` and `:`", "use kebab-case, as in `my-plugin`"));
    }
    Ok(name)
}

/// Only what stops the plugin from loading. `claude plugin validate` covers the descriptive fields.
fn faults(fields: Field<'_>) -> impl Iterator<Item = Diagnostic> {
    let checks = fields.fields().into_iter().flat_map(|field| match field.key {
        "version" => vec![field.text().map(drop)],
        "dependencies" => vec![field.list().map(drop)],
        "commands" if field.is_mapping() => field.fields().into_iter().map(|each| each.mapping().map(drop)).collect(),
        "skills" | "commands" | "agents" | "hooks" | "mcpServers" => {
            field.one_or_many().into_iter().map(entry).collect()
        }
        _ => Vec::new(),
    });
    name(fields).err().into_iter().chain(checks.filter_map(Result::err))
}

fn entry(field: Field<'_>) -> Checked<()> {
    let endings: &[&str] = match (field.key, field.value()) {
        ("hooks", Value::Map(_)) => return Ok(()),
        ("mcpServers", Value::Map(_)) => return field.fields().into_iter().try_for_each(super::servers::validate),
        ("hooks", _) => &[".json"],
        ("mcpServers", _) => &[".json", ".mcpb", ".dxt"],
        ("agents", _) => &[".md"],
        _ => &[""],
    };
    let path = field.as_text().unwrap_or_default();
    let relative = path.starts_with("./") || (field.key, path) == ("skills", ".");
    if (relative || super::servers::is_remote_bundle(field)) && endings.iter().any(|ending| path.ends_with(ending)) {
        return Ok(());
    }
    let wanted = format!("a path such as \"./{}{}\"", field.key, endings[0]);
    Err(field.mismatch(&wanted, "correct it, or remove the key; Claude Code refuses the whole plugin as it is"))
}
