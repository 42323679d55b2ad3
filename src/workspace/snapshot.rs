//! A plugin at one moment, with its files sorted by what an edit to them can change.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::scan::Scanner;
use super::scratch::{Folder, Scratch};
use super::surroundings;
use super::tree::{Item, Tree};
use crate::model::digest::Digest;
use crate::model::plugin::{Component, ComponentKind, Plugin};
use crate::os::blobs::Blobs;
use crate::os::lock;
use crate::plugin;

/// What Claude Code reads or runs without being told to, besides components.
const CONFIGURATION: [&str; 9] = [
    ".claude-plugin",
    "plugin.json",
    "hooks",
    ".mcp.json",
    ".lsp.json",
    "settings.json",
    "bin",
    "monitors",
    "output-styles",
];

#[derive(Debug)]
pub struct Snapshot {
    pub plugin: Arc<Plugin>,
    /// The author's folder, also for another version of the plugin.
    pub(super) origin: PathBuf,
    /// The author's files.
    pub tree: Tree,
    /// What a run gets: the same, with no `allowed-tools` that could widen the user's grants.
    pub staged: Tree,
    /// What can shape any prompt: all frontmatter, commands, agents, configuration and the files that it names.
    pub surface: Digest,
    /// Each skill's body and files, by skill id.
    pub bodies: BTreeMap<String, Digest>,
    /// Every other file.
    pub rest: Digest,
    /// The paths in `surface` and `bodies`.
    pub defining: BTreeSet<String>,
    /// Skills whose bodies can reach the model with no sign in the transcript.
    pub entangled: BTreeSet<String>,
    /// Its hooks, servers and what they may run, by a name for the user.
    pub code: BTreeMap<String, Digest>,
    /// It has hooks, monitors or language servers, which can read and write any file unseen.
    pub starts_programs: bool,
    shared_copy: Mutex<Option<Folder>>,
}

impl Snapshot {
    pub fn capture(plugin: Arc<Plugin>, scanner: &mut Scanner, skip: &dyn Fn(&Path) -> bool) -> io::Result<Self> {
        let components: Vec<&Path> = plugin.components.iter().map(|each| each.place.file.as_path()).collect();
        let tree = scanner.scan(&plugin.root, skip, &components)?;
        Self::new(plugin.root.clone(), plugin, tree, &scanner.scratch)
    }

    /// Another version of this plugin: the given files, and the private and linked ones that no history holds.
    pub fn with_files(&self, mut files: BTreeMap<String, Item>, scratch: &Scratch) -> io::Result<Self> {
        for (path, item) in self.tree.items.iter().filter(|(_, item)| item.public().is_none()) {
            if !files.keys().any(|file| Path::new(file).starts_with(path)) {
                files.insert(path.clone(), item.clone());
            }
        }
        let tree = Tree { items: files, links: self.tree.links.clone(), lossy: self.tree.lossy };
        let root = scratch.folder()?.join(self.folder_name());
        tree.write(&root, &scratch.blobs)?;
        Self::new(self.origin.clone(), Arc::new(plugin::load(&root)), tree, scratch)
    }

    /// A bare skill is named after its folder, so a copy must keep the name.
    pub fn folder_name(&self) -> &Path {
        self.plugin.root.file_name().map_or(Path::new("plugin"), Path::new)
    }

    /// One copy for all the runs that cannot write to it. It lasts as long as this snapshot.
    pub(super) fn shared_copy(&self, scratch: &Scratch) -> io::Result<PathBuf> {
        let mut shared = lock(&self.shared_copy);
        let folder = match shared.take() {
            Some(folder) => folder,
            None => {
                let folder = Folder(scratch.folder()?);
                self.staged.write(&folder.0.join(self.folder_name()), &scratch.blobs)?;
                folder
            }
        };
        Ok(shared.insert(folder).0.join(self.folder_name()))
    }

    pub fn path_of(&self, component: &Component) -> String {
        relative(&self.plugin, &component.place.file)
    }

    /// Folders that are linked into the copy, and that the agent may read.
    pub fn bulk(&self) -> impl Iterator<Item = &PathBuf> {
        self.tree
            .items
            .values()
            .filter_map(|item| if let Item::Bulk { folder, .. } = item { Some(folder) } else { None })
    }

    fn new(origin: PathBuf, plugin: Arc<Plugin>, tree: Tree, scratch: &Scratch) -> io::Result<Self> {
        let blobs = &scratch.blobs;
        let mut texts = BTreeMap::new();
        for component in &plugin.components {
            let path = relative(&plugin, &component.place.file);
            texts.extend(tree.text(&path, blobs)?.map(|text| (path, (component, text))));
        }
        let staged = disarmed(&tree, |path| texts.contains_key(path), blobs)?;

        let places = plugin.hooks.iter().map(|hook| &hook.place).chain(plugin.servers.iter().map(|each| &each.place));
        let configured: BTreeSet<String> = places.map(|place| relative(&plugin, &place.file)).collect();
        let is_configuration = |path: &str| {
            configured.contains(path) || CONFIGURATION.iter().any(|start| Path::new(path).starts_with(start))
        };
        let mut configuration = String::new();
        for path in tree.items.keys().filter(|path| is_configuration(path) && path.ends_with(".json")) {
            configuration.extend(tree.text(path, blobs)?);
        }

        let mut surface = BTreeMap::new();
        let mut bodies: BTreeMap<String, BTreeMap<&String, Digest>> = BTreeMap::new();
        let mut rest = BTreeMap::new();
        for (path, digest) in tree.digests() {
            let file = plugin.root.join(path);
            let holds = |skill: &&Component| skill.place.file.parent().is_some_and(|folder| file.starts_with(folder));
            let mut owners = plugin.skills().filter(holds).peekable();
            match texts.get(path) {
                _ if is_configuration(path) || configuration.contains(path.as_str()) => {
                    _ = surface.insert(path, digest)
                }
                Some((component, text)) if component.kind == ComponentKind::Skill => {
                    let (frontmatter, body) = plugin::split_component(text);
                    surface.insert(path, Digest::of_bytes(frontmatter));
                    bodies.entry(component.id.clone()).or_default().insert(path, Digest::of_bytes(body));
                }
                Some(_) => _ = surface.insert(path, digest),
                None if owners.peek().is_none() => _ = rest.insert(path, digest),
                None => owners.for_each(|skill| _ = bodies.entry(skill.id.clone()).or_default().insert(path, digest)),
            }
        }

        let has_daemons = tree.items.keys().any(|path| path == ".lsp.json" || path.starts_with("monitors/"))
            || ["\"lspServers\"", "\"monitors\""].iter().any(|key| configuration.contains(key));
        let daemons = has_daemons.then(|| Digest::of_bytes(&configuration));
        let outside = surroundings::named_in(&configuration, &origin);
        let mut code = code(&plugin, &tree, daemons, texts.values());
        code.extend(outside.iter().map(|(path, stamp)| (format!("{path}, beside {}", plugin.name), *stamp)));
        let servers: Vec<_> = plugin.servers.iter().map(|server| (&server.name, &server.config)).collect();
        Ok(Self {
            surface: Digest::of(&(&plugin.name, &surface, servers, &outside)),
            bodies: bodies.iter().map(|(skill, files)| (skill.clone(), Digest::of(files))).collect(),
            rest: Digest::of(&rest),
            defining: tree.items.keys().filter(|path| !rest.contains_key(path)).cloned().collect(),
            entangled: entangled(&plugin, texts.values()),
            starts_programs: !plugin.hooks.is_empty()
                || daemons.is_some()
                || texts.values().any(|(_, text)| own_hooks(text).is_some()),
            origin,
            shared_copy: Mutex::default(),
            code,
            staged,
            plugin: plugin.clone(),
            tree,
        })
    }
}

/// The tree with no `allowed-tools` in force. A file that appeared after the plugin was read is in the tree all the
/// same, so this goes by paths as well.
fn disarmed(tree: &Tree, is_component: impl Fn(&String) -> bool, blobs: &Blobs) -> io::Result<Tree> {
    let mut staged = tree.clone();
    for path in tree.items.keys() {
        let is_command = path.starts_with("commands/") && path.ends_with(".md");
        let disarm = match path.as_str() {
            ".claude-plugin/plugin.json" | "plugin.json" => plugin::manifest_without_allowed_tools,
            _ if is_component(path) || is_command || path.ends_with("SKILL.md") => plugin::without_allowed_tools,
            _ => continue,
        };
        if let Some(text) = tree.text(path, blobs)?.as_deref().and_then(disarm) {
            staged.replace(path, &text, blobs)?;
        }
    }
    Ok(staged)
}

fn relative(plugin: &Plugin, file: &Path) -> String {
    file.strip_prefix(&plugin.root).unwrap_or(file).to_string_lossy().into_owned()
}

/// A component's frontmatter from its `hooks` key on.
fn own_hooks(text: &str) -> Option<&str> {
    plugin::split_component(text).0.split_once("\nhooks:").map(|(_, hooks)| hooks)
}

/// An agent can preload a skill, and an `@path` in any component attaches a file.
fn entangled<'a>(plugin: &Plugin, texts: impl Iterator<Item = &'a (&'a Component, String)>) -> BTreeSet<String> {
    let mut skills = BTreeSet::new();
    for (component, text) in texts {
        let preloads = Some(plugin::split_component(text).0).filter(|_| component.kind == ComponentKind::Agent);
        let mentions: Vec<&str> = text.split_whitespace().filter(|word| word.contains('@')).chain(preloads).collect();
        let named = |skill: &&Component| {
            let names = || [Some(skill.short_id()), skill.name.as_deref()].into_iter().flatten();
            skill.id != component.id && mentions.iter().any(|text| names().any(|name| text.contains(name)))
        };
        skills.extend(plugin.skills().filter(named).map(|skill| skill.id.clone()));
    }
    skills
}

fn code<'a>(
    plugin: &Plugin,
    tree: &Tree,
    daemons: Option<Digest>,
    texts: impl Iterator<Item = &'a (&'a Component, String)>,
) -> BTreeMap<String, Digest> {
    let hooks = plugin.hooks.iter().map(|hook| {
        (format!("{} hook: {}", hook.event, hook.command().unwrap_or("(no command)")), Digest::of(&hook.config))
    });
    let servers =
        plugin.servers.iter().map(|server| (format!("MCP server {}", server.name), Digest::of(&server.config)));
    let in_components = texts.filter_map(|(component, text)| {
        Some((format!("hooks of {}", component.id), Digest::of_bytes(own_hooks(text)?)))
    });
    let mut code: BTreeMap<_, _> = hooks.chain(servers).chain(in_components).collect();
    code.extend(daemons.map(|digest| (format!("the monitors and language servers of {}", plugin.name), digest)));
    if !code.is_empty() {
        let scripts: Vec<_> = tree.digests().filter(|(path, _)| !path.ends_with(".md")).collect();
        code.insert(format!("the scripts of {}", plugin.name), Digest::of(&scripts));
    }
    code
}
