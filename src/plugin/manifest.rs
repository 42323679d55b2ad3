//! The manifest: the plugin's name, where its parts are, and the faults for which Claude Code refuses it.

use std::path::{Component, Path, PathBuf};

use super::document::{Checked, Document, Field, Keep};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::plugin::Plugin;
use crate::model::yaml::{Node, Value};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
/// It marks a plugin's root and may name the eval folder, but Claude Code loads nothing from it.
pub const ROOT_MANIFEST: &str = "plugin.json";

/// Empty if the plugin has none, or one that is refused.
#[derive(Default)]
pub struct Manifest(Option<(Document, Node)>);

impl Manifest {
    pub fn load(plugin: &mut Plugin) -> Self {
        let path = plugin.root.join(MANIFEST);
        if !path.exists() {
            return Self::default();
        }
        let manifest = Self::read(&path, &mut plugin.problems);
        plugin.manifest = Some(path);
        if let Some((document, node)) = &manifest.0 {
            let fields = document.field("plugin.json", node);
            plugin.name = name(fields).unwrap_or_else(|_| plugin.name.clone());
            plugin.version = fields.get("version").and_then(|version| version.text().ok());
            plugin.problems.extend(faults(fields).map(|fault| Diagnostic { code: Code::InvalidManifest, ..fault }));
        }
        plugin.manifest_fault = plugin.problems.iter().find(|problem| problem.is_error()).map(Diagnostic::to_string);
        if plugin.manifest_fault.is_some() { Self::default() } else { manifest }
    }

    fn read(path: &Path, problems: &mut Vec<Diagnostic>) -> Self {
        Self(
            Document::read(path, problems)
                .and_then(|document| problems.keep(document.json()).map(|node| (document, node))),
        )
    }

    pub fn get<'a>(&'a self, key: &'a str) -> Option<Field<'a>> {
        self.0.as_ref().and_then(|(document, node)| document.field("plugin.json", node).get(key))
    }

    /// The paths and inline objects under a key.
    pub fn entries<'a>(&'a self, key: &'a str) -> Vec<Field<'a>> {
        self.get(key).map(Field::one_or_many).unwrap_or_default()
    }
}

/// `experimental.evals`, if it names a folder, and where it does.
pub fn declared_eval_dir(root: &Path) -> Option<(String, Place)> {
    let path = [MANIFEST, ROOT_MANIFEST].iter().map(|file| root.join(file)).find(|path| path.exists())?;
    let manifest = Manifest::read(&path, &mut Vec::new());
    let first = *manifest.get("experimental")?.get("evals")?.one_or_many().first()?;
    Some((first.as_text()?.to_owned(), first.place()))
}

/// The file or folder that a manifest entry names.
pub fn resolve(root: &Path, entry: Field<'_>) -> Checked<PathBuf> {
    let written = entry.text()?;
    let mut path = root.to_owned();
    for part in Path::new(&written).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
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
            && let Manifest(Some((document, node))) = Manifest::read(&path, &mut plugin.problems)
        {
            read(plugin, document.field("the file", &node), true);
        }
        seen.push(path);
    };
    if let Some(path) = Some(plugin.root.join(default)).filter(|path| path.exists()) {
        read_file(plugin, path);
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
