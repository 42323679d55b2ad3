//! Gives the run's home to hooks that have `args`.
//!
//! With a stored login the CLI has the user's own `HOME`. Our shell prefix replaces it for other hooks, but these are
//! started without a shell, so in the run's copy of the plugin they are made to start through `env`.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::js;
use crate::os::files;
use crate::workspace::{RunFolder, Snapshot};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn give_run_home(plugins: &[Arc<Snapshot>], folder: &RunFolder) -> io::Result<()> {
    let assignment = format!("HOME={}", folder.home.display());
    for (snapshot, copy) in plugins.iter().zip(&folder.plugins) {
        let hooks = snapshot.plugin.hooks.iter().filter(|hook| is_exec_hook(&hook.config));
        let paths: BTreeSet<_> =
            hooks.filter_map(|hook| hook.place.file.strip_prefix(&snapshot.plugin.root).ok()).collect();
        for path in paths {
            // Part of a copy can be a link to the author's own files.
            if let Ok(file) = copy.join(path).canonicalize()
                && file.starts_with(&folder.root)
                && let Ok(mut document) = js::parse_json(&js::decode(&files::read(&file, MAX_FILE_BYTES)?))
            {
                start_through_env(&mut document, &assignment);
                files::write(&file, format!("{document:#}\n"))?;
            }
        }
    }
    Ok(())
}

fn is_exec_hook(config: &Value) -> bool {
    config["type"] == "command" && config["command"].is_string() && config["args"].is_array()
}

fn start_through_env(value: &mut Value, assignment: &str) {
    if is_exec_hook(value) {
        let program = std::mem::replace(&mut value["command"], json!("/usr/bin/env"));
        if let Value::Array(arguments) = &mut value["args"] {
            arguments.splice(..0, [json!(assignment), program]);
        }
        return;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| start_through_env(item, assignment)),
        Value::Object(fields) => fields.values_mut().for_each(|field| start_through_env(field, assignment)),
        _ => {}
    }
}
