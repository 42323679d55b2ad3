//! The MCP servers of one run: our mocks, and the plugin's real ones where the user allowed them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::agent::Job;
use crate::model::mock::server_id;
use crate::model::settings::Servers;
use crate::os::files;
use crate::os::relay::Relay;
use crate::os::secrets::Secrets;
use crate::workspace::RunFolder;

const MAX_LOG_BYTES: u64 = 16 << 20;
const KEPT_LOG_LINES: usize = 200;

#[derive(Default)]
pub(super) struct ServerSet {
    /// The `mcpServers` of `--mcp-config`.
    pub config: Map<String, Value>,
    logs: BTreeMap<String, PathBuf>,
}

impl ServerSet {
    pub fn new(job: &Job, folder: &RunFolder, relay: &Relay) -> Self {
        let mut set = Self::default();
        for (id, _) in job.mocks.iter().flat_map(|mocks| mocks.servers()) {
            let [command, arguments @ ..] = relay.argv(&id);
            set.config.insert(id, json!({"command": command, "args": arguments}));
        }
        if job.grants.servers == Servers::Mocked {
            return set;
        }
        for (snapshot, root) in job.plugins.iter().zip(&folder.plugins) {
            for server in &snapshot.plugin.servers {
                let id = server_id(Some(&snapshot.plugin.name), &server.name);
                if !set.config.contains_key(&id) {
                    let log = folder.root.join(format!("server-{}.log", set.logs.len()));
                    set.config.insert(id.clone(), real(server.config.clone(), root, &folder.tmp, &log));
                    set.logs.insert(id, log);
                }
            }
        }
        set
    }

    /// The end of what each real server wrote to stderr.
    pub fn logs(&self, secrets: &Secrets) -> impl Iterator<Item = (String, String)> {
        self.logs.iter().filter_map(|(id, file)| {
            let text = secrets.masked_text(files::read(file, MAX_LOG_BYTES).ok()?);
            let lines: Vec<&str> = text.lines().collect();
            Some((id.clone(), lines[lines.len().saturating_sub(KEPT_LOG_LINES)..].join("\n")))
        })
    }
}

/// A real server's config, made to work outside its plugin. There the CLI does not know the plugin's variables,
/// and it shows no server's stderr.
fn real(mut config: Value, root: &Path, data: &Path, log: &Path) -> Value {
    let variables = [("CLAUDE_PLUGIN_ROOT", root.to_string_lossy()), ("CLAUDE_PLUGIN_DATA", data.to_string_lossy())];
    for (name, value) in &variables {
        expand(&mut config, &format!("${{{name}}}"), value);
    }
    if let Some(fields) = config.as_object_mut()
        && let Some(command) = fields.get("command").cloned()
    {
        let own = fields.get("args").and_then(Value::as_array).cloned().unwrap_or_default();
        let wrapper = [json!("-c"), json!(r#"exec "$@" 2>>"$0""#), json!(log.to_string_lossy()), command];
        fields.insert("command".into(), "sh".into());
        fields.insert("args".into(), wrapper.into_iter().chain(own).collect());
        if let Value::Object(env) = fields.entry("env").or_insert_with(|| json!({})) {
            env.extend(variables.map(|(name, value)| (name.to_owned(), json!(value))));
        }
    }
    config
}

fn expand(value: &mut Value, variable: &str, with: &str) {
    match value {
        Value::String(text) => *text = text.replace(variable, with),
        Value::Array(items) => items.iter_mut().for_each(|item| expand(item, variable, with)),
        Value::Object(fields) => fields.values_mut().for_each(|field| expand(field, variable, with)),
        _ => {}
    }
}
