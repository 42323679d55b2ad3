//! Gives the run's home to hooks that have `args`.
//!
//! With a stored login the CLI has the user's own `HOME`. Our shell prefix replaces it for other hooks, but these are
//! started without a shell, so in the run's copy of the plugin they are made to start through `env`.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::js;
use crate::model::plugin::Plugin;
use crate::os::files;
use crate::plugin;
use crate::workspace::{RunFolder, Snapshot};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn give_run_home(plugins: &[Arc<Snapshot>], folder: &RunFolder) -> io::Result<()> {
    let assignment = format!("HOME={}", folder.home.display());
    for (snapshot, copy) in plugins.iter().zip(&folder.plugins).filter(|(snapshot, _)| snapshot.starts_programs) {
        let Plugin { root, hooks, components, .. } = &*snapshot.plugin;
        let places = hooks.iter().map(|hook| &hook.place).chain(components.iter().map(|component| &component.place));
        let paths: BTreeSet<_> = places.filter_map(|place| place.file.strip_prefix(root).ok()).collect();
        for path in paths {
            // Part of a copy can be a link to the author's own files.
            if let Ok(file) = copy.join(path).canonicalize()
                && file.starts_with(&folder.root)
                && let Some(text) = rewritten_file(&js::decode(&files::read(&file, MAX_FILE_BYTES)?), &assignment)
            {
                files::write(&file, text)?;
            }
        }
    }
    Ok(())
}

/// `None` if the file, which is JSON or Markdown, has no such hook.
fn rewritten_file(text: &str, assignment: &str) -> Option<String> {
    let Ok(mut document) = js::parse_json::<Value>(text) else { return rewritten_markdown(text, assignment) };
    if start_through_env(&mut document, assignment) { Some(format!("{document:#}\n")) } else { None }
}

fn rewritten_markdown(text: &str, assignment: &str) -> Option<String> {
    let mut changed = false;
    let text = plugin::with_frontmatter_rewritten(text, |fields| {
        changed = fields.get_mut("hooks").is_some_and(|hooks| start_through_env(hooks, assignment));
    });
    if changed { text } else { None }
}

/// Returns whether it changed anything.
fn start_through_env(value: &mut Value, assignment: &str) -> bool {
    if value["type"] == "command" && value["command"].is_string() && value["args"].is_array() {
        let program = std::mem::replace(&mut value["command"], json!("/usr/bin/env"));
        if let Value::Array(arguments) = &mut value["args"] {
            arguments.splice(..0, [json!(assignment), program]);
        }
        return true;
    }
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    let mut changed = false;
    for child in children {
        changed |= start_through_env(child, assignment);
    }
    changed
}
