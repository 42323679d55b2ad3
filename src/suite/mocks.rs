//! Reads `mocks` folders and lays them over each other. Each folder is read once, however many cases it serves.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use walkdir::WalkDir;

use super::markdown::MarkdownFile;
use super::mock_file::{self, NAME_RULE};
use super::paths;
use super::recordings::{self, RecordingFile};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::mock::{MockServer, MockTool, Mocks, Responder, name_segment, server_id};
use crate::model::plugin::{Plugin, PluginId};
use crate::model::text::ticked;
use crate::os::files;
use crate::plugin::document::{Checked, Document, FolderEntry, Keep, children, unreadable};

const SERVER_FILE: &str = "_server.md";
const TOOLS_FILE: &str = "_tools.json";
const REPLAY_DIR: &str = ".replay";
/// For all the fixtures of one server folder.
const MAX_FIXTURE_BYTES: u64 = 32 << 20;

/// One server's folder in one `mocks` folder.
#[derive(Clone, Default)]
struct ServerFiles {
    tools: BTreeMap<String, MockTool>,
    agent: Option<(MockTool, Vec<String>)>,
    listed: BTreeMap<String, ListedTool>,
    recordings: BTreeMap<String, Vec<RecordingFile>>,
    /// Where each of `tools`, and the agent, was read from, by file name.
    paths: BTreeMap<String, PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedTool {
    name: String,
    description: Option<String>,
    input_schema: Option<serde_json::Value>,
}

#[derive(Default)]
struct Layer {
    servers: BTreeMap<String, ServerFiles>,
    problems: Vec<Diagnostic>,
}

#[derive(Default)]
pub struct MockCache {
    layers: BTreeMap<PathBuf, Layer>,
    /// By layers and plugin roots.
    merged: HashMap<(Vec<PathBuf>, Vec<PluginId>), Arc<Mocks>>,
    stale_recordings: Vec<Diagnostic>,
}

impl MockCache {
    /// A case's mocks, and the faults that keep its runs from starting.
    pub fn mocks(&mut self, folders: &[PathBuf], plugins: &[Arc<Plugin>]) -> (Arc<Mocks>, Vec<Diagnostic>) {
        for folder in folders {
            self.layers.entry(folder.clone()).or_insert_with(|| read_layer(folder));
        }
        let layers = || folders.iter().map(|folder| &self.layers[folder]);
        let mut faults: Vec<_> =
            layers().flat_map(|layer| &layer.problems).filter(|problem| problem.is_error()).cloned().collect();
        for folder in folders {
            faults.extend(self.layers[folder].servers.keys().filter_map(|name| ambiguity(folder, name, plugins)));
        }
        let key = (folders.to_vec(), plugins.iter().map(|plugin| plugin.id.clone()).collect());
        let merged = || Arc::new(merge(layers(), plugins, &mut self.stale_recordings));
        (Arc::clone(self.merged.entry(key).or_insert_with(merged)), faults)
    }

    pub fn into_warnings(self) -> impl Iterator<Item = Diagnostic> {
        let problems = self.layers.into_values().flat_map(|layer| layer.problems);
        problems.filter(|problem| !problem.is_error()).chain(self.stale_recordings)
    }
}

/// An inner layer replaces a tool's file, its listing or the whole `_server.md`. A tool's own file, in any layer,
/// beats `_server.md`. A recording goes with the mock that it was made for.
fn merge<'a>(
    layers: impl Iterator<Item = &'a Layer>,
    plugins: &[Arc<Plugin>],
    warnings: &mut Vec<Diagnostic>,
) -> Mocks {
    let mut merged: BTreeMap<String, (MockServer, ServerFiles)> = BTreeMap::new();
    for (folder, inner) in layers.flat_map(|layer| layer.servers.clone()) {
        let (id, declared_by) = stands_in_for(&folder, plugins).next().unzip();
        let (server, outer) = merged.entry(id.unwrap_or_else(|| folder.clone())).or_default();
        server.folder = folder;
        server.declared_by = declared_by.cloned();
        outer.recordings.retain(|tool, _| {
            let agent_is_replaced = inner.agent.is_some() && !outer.tools.contains_key(tool);
            !inner.tools.contains_key(tool) && !agent_is_replaced
        });
        outer.paths.extend(inner.paths);
        outer.tools.extend(inner.tools);
        outer.listed.extend(inner.listed);
        outer.agent = inner.agent.or(outer.agent.take());
        for (tool, recordings) in inner.recordings {
            outer.recordings.entry(tool).or_default().splice(..0, recordings);
        }
    }
    let servers = merged
        .into_iter()
        .map(|(id, (server, files))| (id, MockServer { tools: files.into_tools(warnings), ..server }));
    Mocks { servers: servers.filter(|(_, server)| !server.tools.is_empty()).collect() }
}

/// The id of each server that a folder is named after, by its own name or its full one, with the plugin that declares it.
fn stands_in_for<'a>(folder: &str, plugins: &'a [Arc<Plugin>]) -> impl Iterator<Item = (String, &'a String)> {
    let declared = plugins.iter().flat_map(|plugin| plugin.servers.iter().map(|server| (&server.name, &plugin.name)));
    declared.filter_map(move |(server, plugin)| {
        let id = server_id(Some(plugin), server);
        if name_segment(server) == folder || name_segment(&id) == folder { Some((id, plugin)) } else { None }
    })
}

fn ambiguity(layer: &Path, folder: &str, plugins: &[Arc<Plugin>]) -> Option<Diagnostic> {
    let full_names: BTreeSet<_> = stands_in_for(folder, plugins).map(|(id, _)| name_segment(&id)).collect();
    if full_names.len() < 2 {
        return None;
    }
    let message = format!("several plugins declare a server named `{folder}`");
    let help = format!("rename the folder to one of {}", ticked(full_names));
    Some(Diagnostic::error(Code::InvalidMock, Place::start_of(layer.join(folder)), message, help))
}

impl ServerFiles {
    fn into_tools(mut self, warnings: &mut Vec<Diagnostic>) -> BTreeMap<String, MockTool> {
        if let Some((agent, names)) = self.agent {
            for name in names {
                self.tools.entry(name).or_insert_with(|| agent.clone());
            }
        }
        for (name, tool) in &mut self.tools {
            if let Some(listed) = self.listed.remove(name) {
                tool.description = listed.description.unwrap_or_default();
                tool.input_schema = listed.input_schema;
            }
            let file = self.paths.get(&format!("{name}.md")).unwrap_or_else(|| &self.paths[SERVER_FILE]);
            let found = self.recordings.remove(name).unwrap_or_default();
            let (stale, current): (Vec<_>, Vec<_>) = found.into_iter().partition(|each| each.is_stale(tool, file));
            if let Responder::Agent { recordings, .. } = &mut tool.responder {
                *recordings = current.into_iter().map(|each| each.recording).collect();
                for warning in stale.iter().map(RecordingFile::stale_warning) {
                    if !warnings.contains(&warning) {
                        warnings.push(warning);
                    }
                }
            }
        }
        self.tools
    }
}

fn read_layer(folder: &Path) -> Layer {
    let mut layer = Layer::default();
    for child in layer.problems.keep(children(folder).map_err(|error| unreadable(folder, &error))).unwrap_or_default() {
        if child.name == REPLAY_DIR && !child.is_link {
            for server in children(&child.path).unwrap_or_default().into_iter().filter(|server| !server.is_link) {
                layer.servers.entry(server.name).or_default().recordings = recordings::read(&server.path);
            }
        } else if child.is_dir
            && !child.name.starts_with('.')
            && layer.problems.keep(check_name(&child, &child.name)).is_some()
        {
            read_server(&child, layer.servers.entry(child.name.clone()).or_default(), &mut layer.problems);
        } else if child.name.ends_with(".md") && !child.name.eq_ignore_ascii_case("README.md") {
            let (message, help) = ("a mock outside a server's folder is not read", "move it to mocks/SERVER/TOOL.md");
            layer.problems.push(Diagnostic::warning(Code::IgnoredFile, Place::start_of(child.path), message, help));
        }
    }
    layer
}

fn check_name(child: &FolderEntry, name: &str) -> Checked<()> {
    if mock_file::is_name(name) {
        return Ok(());
    }
    let message = format!("`{name}` cannot be part of a tool's name");
    Err(Diagnostic::error(Code::InvalidMock, Place::start_of(&child.path), message, NAME_RULE))
}

fn read_server(folder: &FolderEntry, server: &mut ServerFiles, problems: &mut Vec<Diagnostic>) {
    let files = problems.keep(children(&folder.path).map_err(|error| unreadable(&folder.path, &error)));
    for file in files.unwrap_or_default().iter().filter(|file| !file.is_dir && !file.name.starts_with('.')) {
        if file.name == TOOLS_FILE {
            let listed = paths::definition(file, problems).and_then(|document| problems.keep(listed_tools(&document)));
            server.listed = listed.into_iter().flatten().map(|tool| (tool.name.clone(), tool)).collect();
        } else if let Some(name) = file.name.strip_suffix(".md")
            && problems.keep(check_name(file, name)).is_some()
            && let Some(mock) = MarkdownFile::read(file, problems)
        {
            server.paths.insert(file.name.clone(), file.path.clone());
            if file.name == SERVER_FILE {
                server.agent = problems.keep(mock_file::server(&mock));
            } else {
                server.tools.extend(problems.keep(mock_file::tool(&mock)).map(|tool| (name.to_owned(), tool)));
            }
        }
    }
    let tools = server.tools.values_mut().chain(server.agent.iter_mut().map(|(agent, _)| agent));
    let mut fixtures = None;
    for tool in tools.filter(|tool| tool.template.contains("{{") && tool.template.contains("file:")) {
        let read = || Arc::new(problems.keep(read_fixtures(&folder.path)).unwrap_or_default());
        tool.fixtures = Arc::clone(fixtures.get_or_insert_with(read));
    }
}

fn listed_tools(document: &Document) -> Checked<Vec<ListedTool>> {
    // Plain JSON keeps a schema's keys in the order that the model should see.
    let json: Option<serde_json::Value> = js::parse_json(&document.text).ok();
    if let Some(tools) = json.and_then(|json| Vec::deserialize(json.get("tools")?).ok()) {
        return Ok(tools);
    }
    document.json()?;
    let help = r#"write `{"tools": [{"name": …, "description": …, "inputSchema": …}]}`"#;
    Err(Diagnostic::error(Code::InvalidMock, document.place(0), "this is not a saved `tools/list` response", help))
}

/// Every file below a server's folder, but for links that lead out of it.
fn read_fixtures(folder: &Path) -> Checked<BTreeMap<String, String>> {
    let real = folder.canonicalize().map_err(|error| unreadable(folder, &error))?;
    let is_inside = |path: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(&real) && path.is_file());
    let mut fixtures = BTreeMap::new();
    let mut room = MAX_FIXTURE_BYTES;
    for entry in WalkDir::new(folder).into_iter().flatten().filter(|entry| is_inside(entry.path())) {
        let bytes = files::read(entry.path(), room).map_err(|error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => {
                let message = format!("a server's fixtures may take {} in all", files::size(MAX_FIXTURE_BYTES));
                Diagnostic::error(Code::TooLarge, Place::start_of(entry.path()), message, "shorten or remove some")
            }
            _ => unreadable(entry.path(), &error),
        })?;
        room -= bytes.len() as u64;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        fixtures.insert(name.to_string_lossy().into_owned(), js::decode(&bytes));
    }
    Ok(fixtures)
}
