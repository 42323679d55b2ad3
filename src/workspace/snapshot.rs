//! A plugin at one moment, with its files sorted by what an edit to them can change.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use super::defining::{self, FileRole, FileRoles, relative};
use super::freeze::{Contents, ROOM_FOR_OTHERS, freeze_plugin};
use super::hashes::FileHashes;
use super::names::is_generated;
use super::programs::Programs;
use super::scratch::{OwnedFolder, Scratch};
use super::surroundings::Surroundings;
use super::tree::{FrozenFile, Item, Tree};
use super::walk::{SMALL_FILE_BYTES, WalkRules, walk};
use super::watched::Watched;
use crate::model::digest::Digest;
use crate::model::layout::Layout;
use crate::model::plugin::{Component, ComponentKind, Plugin};
use crate::os::lock;
use crate::plugin;

#[derive(Debug)]
pub struct Snapshot {
    pub plugin: Arc<Plugin>,
    /// The author's files.
    pub tree: Tree,
    /// What a run gets: the same, with nothing that could widen the user's grants.
    pub staged: Tree,
    /// What can shape any prompt: all that the listing shows, commands, agents, configuration and the files it names.
    pub always_loaded: Digest,
    /// Each skill's body and files, by skill id.
    pub bodies: BTreeMap<String, Digest>,
    /// Every other file in its folder.
    pub other_files: Digest,
    /// All that its programs could read outside its folder.
    pub readable: Digest,
    /// Skills whose bodies can reach the model with no sign in the transcript.
    pub indirect_skills: BTreeSet<String>,
    /// Its hooks, servers and what they may run, by a name for the user. Empty if nothing can run.
    pub code: BTreeMap<String, Digest>,
    /// It has hooks, monitors or language servers, which can read and write any file unseen.
    pub starts_programs: bool,
    pub(super) roles: FileRoles,
    pub(super) surroundings: Arc<Surroundings>,
    /// Where `plugin` was loaded from, if this is another version than the author's.
    _version_folder: Option<OwnedFolder>,
    shared_copy: Mutex<Option<OwnedFolder>>,
}

impl Snapshot {
    pub(super) fn new(
        plugin: Arc<Plugin>,
        tree: Tree,
        roles: FileRoles,
        programs: Programs,
        surroundings: Arc<Surroundings>,
    ) -> Self {
        let keys = Keys::of(&plugin, &tree, &roles);
        let mut code = programs.code;
        let mut readable = Digest::default();
        if !code.is_empty() {
            readable = surroundings.digest;
            if let Some(scripts) = surroundings.scripts {
                code.insert(format!("the scripts beside {}", plugin.name), scripts);
            }
        }
        // A skill with no description of its own is listed under the first line of its body.
        let listing: Vec<_> = plugin.components.iter().map(Component::listed_text).collect();
        let servers: Vec<_> = plugin.servers.iter().map(|server| (&server.name, &server.config)).collect();
        Self {
            staged: staged(&plugin, &tree),
            always_loaded: Digest::of(&(&plugin.name, &keys.always_loaded, listing, servers, &plugin.merged_manifest)),
            bodies: keys.bodies.iter().map(|(skill, files)| ((*skill).clone(), Digest::of(files))).collect(),
            other_files: Digest::of(&keys.other_files),
            readable,
            indirect_skills: indirect_skills(&plugin, &tree),
            code,
            starts_programs: programs.start_unasked,
            roles,
            surroundings,
            _version_folder: None,
            shared_copy: Mutex::default(),
            plugin,
            tree,
        }
    }

    /// Whether this file is part of a skill or of the configuration, and does not merely share the folder.
    pub fn is_defined_by(&self, path: &str) -> bool {
        self.roles.contains_key(path)
    }

    /// What the history keeps: the files that define the plugin, unless they are private, large or a program's data.
    pub fn stored_files(&self) -> impl Iterator<Item = (&String, &FrozenFile)> {
        let files = self.roles.keys().filter_map(|path| Some((path, self.tree.items.get(path)?.public()?)));
        files.filter(|(path, file)| file.bytes.len() as u64 <= SMALL_FILE_BYTES && !is_generated(path))
    }

    /// The files that a revision has in place of these.
    fn replaced_by_revisions(&self) -> BTreeSet<&String> {
        self.stored_files().map(|(path, _)| path).filter(|path| self.roles[*path].is_by_place()).collect()
    }

    /// Changes when an older version must be made again: it takes from this one whatever no history holds.
    pub fn lent_to_older_versions(&self) -> Digest {
        let replaced = self.replaced_by_revisions();
        let lent: Vec<_> = self.tree.digests().filter(|(path, _)| !replaced.contains(path)).collect();
        Digest::of(&(lent, self.readable))
    }

    /// This plugin as it was at a revision: its stored files, and the others as they are now.
    pub fn at_revision(&self, files: BTreeMap<String, Item>, scratch: &Scratch) -> io::Result<Self> {
        let mut tree = Tree { uncounted: BTreeMap::new(), ..self.tree.clone() };
        for path in self.replaced_by_revisions() {
            tree.items.remove(path);
        }
        for (path, item) in files {
            tree.insert(&path, item);
        }
        self.version(tree, scratch)
    }

    /// Another version of this plugin: the given files, and the private and linked ones that no history holds.
    pub fn with_files(&self, files: BTreeMap<String, Item>, scratch: &Scratch) -> io::Result<Self> {
        let mut tree = Tree { items: files, links: self.tree.links.clone(), ..Tree::default() };
        for (path, item) in self.tree.items.iter().filter(|(_, item)| item.public().is_none()) {
            let is_below_file = path.match_indices('/').any(|(end, _)| tree.items.contains_key(&path[..end]));
            if !tree.has_any_at(path) && !is_below_file {
                tree.items.insert(path.clone(), item.clone());
            }
        }
        self.version(tree, scratch)
    }

    fn version(&self, mut tree: Tree, scratch: &Scratch) -> io::Result<Self> {
        let is_left_out = |path: &Path| plugin::leaves_out(&self.plugin, path);
        tree.items.retain(|path, _| !self.plugin.root.join(path).ancestors().any(is_left_out));
        let folder = OwnedFolder(scratch.folder()?);
        let root = folder.0.join(self.folder_name());
        tree.write(&root)?;
        let plugin = Arc::new(plugin::load_copy(&self.plugin, &root));
        // A git ref brings all of a repository's source, which each run is no more to copy than the present one.
        let mut limit = self.tree.weight();
        limit.bytes += ROOM_FOR_OTHERS.bytes;
        limit.files += ROOM_FOR_OTHERS.files;
        if !tree.weight().fits_in(limit) {
            tree = with_bulk_linked(&plugin, &tree)?;
        }
        let paths: Vec<&str> = tree.items.keys().map(String::as_str).collect();
        let roles = defining::roles(&plugin, &paths, |path| tree.text(path));
        let programs = Programs::of(&plugin, &tree, &roles);
        let version = Self::new(plugin, tree, roles, programs, self.surroundings.clone());
        Ok(Self { _version_folder: Some(folder), ..version })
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
                let folder = OwnedFolder(scratch.folder()?);
                self.staged.write(&folder.0.join(self.folder_name()))?;
                folder
            }
        };
        Ok(shared.insert(folder).0.join(self.folder_name()))
    }

    pub fn path_of(&self, component: &Component) -> String {
        relative(&self.plugin, &component.place.file)
    }

    /// The files and folders that its programs use where they lie, and not from a run's copy.
    pub fn uncopied(&self) -> impl Iterator<Item = &PathBuf> {
        self.tree.link_targets().chain(self.surroundings.uncopied())
    }

    /// What is linked into the copy, and that the agent may read.
    pub fn bulk(&self) -> impl Iterator<Item = &PathBuf> {
        let items = self.tree.items.values();
        items.filter_map(|item| if let Item::Bulk { target, .. } = item { Some(target) } else { None })
    }
}

/// A tree that was written to the plugin's folder, with its large folders as links to that.
fn with_bulk_linked(plugin: &Plugin, tree: &Tree) -> io::Result<Tree> {
    let mut links = tree.items.clone();
    links.retain(|_, item| matches!(item, Item::Bulk { .. } | Item::Outside { .. }));
    let is_link = |path: &Path| links.contains_key(&relative(plugin, path));
    let rules = WalkRules { hidden: &is_link, ..WalkRules::PLAIN };
    let found = walk(&plugin.root, rules, &mut FileHashes::default(), &mut Watched::default())?;
    let (mut linked, _) = freeze_plugin(plugin, &found.ok_or(io::ErrorKind::NotFound)?, &mut Contents::new())?;
    linked.items.append(&mut links);
    Ok(linked)
}

/// The hash of each file, or of each half of a skill's file, under the key that it belongs to.
#[derive(Default)]
struct Keys<'a> {
    always_loaded: BTreeMap<&'a String, Digest>,
    /// By skill id.
    bodies: BTreeMap<&'a String, BTreeMap<&'a String, Digest>>,
    other_files: BTreeMap<&'a String, Digest>,
}

impl<'a> Keys<'a> {
    fn of(plugin: &'a Plugin, tree: &'a Tree, roles: &FileRoles) -> Self {
        let skills: Vec<_> = plugin.skills().map(|skill| (relative(plugin, &skill.place.file), &skill.id)).collect();
        let mut keys = Self::default();
        for (path, digest) in tree.digests() {
            let is_in_folder = |file: &String| path.starts_with(&file[..file.rfind('/').map_or(0, |slash| slash + 1)]);
            let owners = || skills.iter().filter(|(file, _)| is_in_folder(file));
            let skill = skills.iter().find(|(file, _)| file == path);
            match (roles.get(path), skill) {
                (Some(FileRole::Component), Some((_, id))) => {
                    let text = tree.text(path).unwrap_or_default();
                    let (frontmatter, body) = plugin::split_component(&text);
                    keys.always_loaded.insert(path, Digest::of(&(frontmatter, inline_commands(body))));
                    keys.bodies.entry(id).or_default().insert(path, Digest::of_bytes(body));
                }
                (Some(FileRole::Configuration | FileRole::Component | FileRole::NamedByConfiguration), _) => {
                    keys.always_loaded.insert(path, digest);
                }
                (Some(_), _) if owners().next().is_some() => {
                    for (_, id) in owners() {
                        keys.bodies.entry(id).or_default().insert(path, digest);
                    }
                }
                _ => {
                    keys.other_files.insert(path, digest);
                }
            }
        }
        keys
    }
}

/// The shell commands that run as a skill is loaded. One that fails makes the Skill call fail, which a probe sees.
fn inline_commands(body: &str) -> Vec<&str> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)```!.*?```|!`[^`]*`").expect("valid"));
    COMMAND.find_iter(body).map(|found| found.as_str()).collect()
}

/// The tree with nothing in force that could widen the user's grants, and with a marketplace entry's manifest. A file
/// that appeared after the plugin was read is in the tree all the same, so this goes by paths as well.
fn staged(plugin: &Plugin, tree: &Tree) -> Tree {
    let components: BTreeSet<String> =
        plugin.components.iter().map(|each| relative(plugin, &each.place.file)).collect();
    let mut staged = tree.clone();
    if let Some(manifest) = &plugin.merged_manifest {
        staged.insert(plugin::MANIFEST, Item::File(FrozenFile::new(manifest.as_bytes().to_vec(), false)));
    }
    for path in staged.items.keys().cloned().collect::<Vec<_>>() {
        let is_project_agent = plugin.layout == Layout::Project && path.starts_with("agents/");
        let is_command = path.starts_with("commands/") && path.ends_with(".md");
        let rewrite = match path.as_str() {
            ".claude-plugin/plugin.json" | "plugin.json" => plugin::manifest_without_allowed_tools,
            _ if is_project_agent => plugin::without_agent_permissions,
            _ if components.contains(&path) || is_command || path.ends_with("SKILL.md") => {
                plugin::without_allowed_tools
            }
            _ => continue,
        };
        if let Some(text) = staged.text(&path).as_deref().and_then(rewrite) {
            staged.replace(&path, &text);
        }
    }
    staged
}

/// An agent can preload a skill, and an `@path` in any component attaches a file.
fn indirect_skills(plugin: &Plugin, tree: &Tree) -> BTreeSet<String> {
    let mut skills = BTreeSet::new();
    for component in &plugin.components {
        let Some(text) = tree.text(&relative(plugin, &component.place.file)) else { continue };
        let mut mentions: Vec<&str> = text.split_whitespace().filter(|word| word.contains('@')).collect();
        if component.kind == ComponentKind::Agent {
            mentions.push(plugin::split_component(&text).0);
        }
        let is_named = |skill: &&Component| {
            let names = || [Some(skill.short_id()), skill.name.as_deref()].into_iter().flatten();
            skill.id != component.id && mentions.iter().any(|text| names().any(|name| text.contains(name)))
        };
        skills.extend(plugin.skills().filter(is_named).map(|skill| skill.id.clone()));
    }
    skills
}

#[cfg(test)]
impl Snapshot {
    /// Of files that are on no disk, each a path and its text.
    pub fn in_memory(plugin: Plugin, files: Vec<(String, String)>) -> Self {
        let mut tree = Tree::default();
        for (path, text) in files {
            tree.insert(&path, Item::File(FrozenFile::new(text.into_bytes(), false)));
        }
        let paths: Vec<&str> = tree.items.keys().map(String::as_str).collect();
        let roles = defining::roles(&plugin, &paths, |path| tree.text(path));
        let programs = Programs::of(&plugin, &tree, &roles);
        let surroundings = Arc::new(Surroundings::unread(&plugin.root));
        Self::new(Arc::new(plugin), tree, roles, programs, surroundings)
    }
}
