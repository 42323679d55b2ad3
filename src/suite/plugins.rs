//! The plugins of a target, and which of them each case loads.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::discover::Discovered;
use super::installed;
use super::scope::{RootKind, TargetScope};
use crate::model::case::Case;
use crate::model::grader::Check;
use crate::model::layout::{CLAUDE_DIR, Layout, MarketplaceEntry};
use crate::model::plugin::{Component, Plugin, PluginId};
use crate::model::trigger::SkillNames;
use crate::os::{dirs, parallel};
use crate::plugin::{self, MARKETPLACE, SKILL_FILE};

/// Fewer plugins than this are not worth a thread.
const PLUGINS_PER_THREAD: usize = 16;

/// Every plugin in the target, with no skill in two of them unless a marketplace says so.
pub fn find(scope: &TargetScope, found: &Discovered) -> Vec<Arc<Plugin>> {
    if scope.kind == RootKind::Personal {
        return vec![Arc::new(plugin::load_as(&scope.root, Layout::Personal))];
    }
    let mut homes: Vec<(PathBuf, Layout)> = Vec::new();
    let listed = found.marketplaces.iter().flat_map(|folder| plugin::marketplace_entries(folder));
    for entry in listed.chain(entry_from_outside(scope)) {
        let Some(root) = entry.source.clone() else { continue };
        let home = (root.clone(), plugin::layout_of(entry, &root));
        if home.1 != Layout::Folder || !homes.contains(&home) {
            homes.push(home);
        }
    }
    let mut add_folder = |root: &Path| {
        if !homes.iter().any(|(known, _)| known == root) {
            homes.push((root.to_owned(), Layout::Folder));
        }
    };
    found.plugins.iter().for_each(|root| add_folder(root));
    skills_only_folders(scope, found).into_iter().for_each(add_folder);
    homes.extend(found.projects.iter().map(|project| (project.join(CLAUDE_DIR), Layout::Project)));
    homes.sort_by_key(|(root, _)| *root != scope.root);
    let mut plugins = parallel::map(homes, PLUGINS_PER_THREAD, |(root, layout)| plugin::load_as(&root, layout));

    // A repository often links the skills that it ships into its own `.claude`, to try them.
    let shipped = plugins.iter().filter(|plugin| plugin.layout.has_prefix()).flat_map(Plugin::skills);
    let shipped: HashSet<_> = shipped.filter_map(real_folder).collect();
    let is_shipped = |component: &Component| real_folder(component).is_some_and(|folder| shipped.contains(&folder));
    plugins.retain(|plugin| {
        let only_links =
            plugin.layout == Layout::Project && plugin.skills().next().is_some() && plugin.skills().all(is_shipped);
        !only_links || scope.picked.as_ref() == Some(&plugin.id)
    });

    let taken: HashSet<_> = plugins.iter().flat_map(Plugin::skills).filter_map(real_folder).collect();
    let is_free = |folder: &&PathBuf| !taken.contains(*folder) && !plugins.iter().any(|each| each.root == **folder);
    let lone_skills: Vec<_> = found.skills.iter().filter(is_free).collect();
    plugins.extend(parallel::map(lone_skills, PLUGINS_PER_THREAD, |folder| load_folder(folder)));
    let mut ids = HashSet::new();
    plugins.retain(|plugin| ids.insert(plugin.id.clone()));
    plugins.into_iter().map(Arc::new).collect()
}

/// The entry that defines the target's own folder, in a marketplace above it or among the installed plugins.
fn entry_from_outside(scope: &TargetScope) -> Option<MarketplaceEntry> {
    let root = &scope.root;
    if root.join(MARKETPLACE).exists() || (scope.kind == RootKind::Plugin && scope.picked.is_none()) {
        return None;
    }
    let above = root.ancestors().find(|folder| folder.join(MARKETPLACE).exists()).map(plugin::marketplace_entries);
    let id = |entry: &MarketplaceEntry| PluginId::new(root, Some(&entry.name));
    let is_picked = |entry: &MarketplaceEntry| scope.picked.as_ref().is_none_or(|picked| *picked == id(entry));
    let own = above.into_iter().flatten().find(|entry| entry.source.as_ref() == Some(root) && is_picked(entry));
    own.or_else(|| installed::entry_at(root))
}

/// The folders that hold `skills/NAME/SKILL.md` and no manifest.
///
/// A skill with cases of its own is a plugin by itself to `claude plugin eval`, so then its siblings are too. A hidden
/// folder is another tool's, and the home folder holds far more than skills.
fn skills_only_folders<'a>(scope: &TargetScope, found: &'a Discovered) -> Vec<&'a Path> {
    let holder = |skill: &'a Path| skill.parent().filter(|parent| parent.ends_with("skills"))?.parent();
    let cases = found.cases.iter().filter_map(|case| case.plugin.as_deref());
    let split: HashSet<&Path> = cases.filter(|folder| !plugin::has_manifest(folder)).filter_map(holder).collect();
    let home = dirs::home().and_then(|home| home.canonicalize()).ok();
    let is_hidden = |folder: &Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));

    let mut folders: Vec<&Path> = found.skills.iter().filter_map(|skill| holder(skill)).collect();
    folders.dedup();
    folders.retain(|&folder| {
        folder.starts_with(&scope.root)
            && (folder == scope.root || !is_hidden(folder))
            && !split.contains(folder)
            && home.as_deref() != Some(folder)
    });
    folders
}

/// A folder by itself. One skill of a project is loaded as a plugin, like any other, unless that would change
/// whether the model is shown it.
pub fn load_folder(folder: &Path) -> Plugin {
    let claude_dir = folder.parent().filter(|parent| parent.ends_with("skills")).and_then(Path::parent);
    if folder.ends_with(CLAUDE_DIR) && !plugin::is_root(folder) {
        return plugin::load_as(folder, Layout::Project);
    }
    let as_plugin = plugin::load(folder);
    if as_plugin.manifest.is_none()
        && folder.join(SKILL_FILE).is_file()
        && claude_dir.is_some_and(|dir| dir.ends_with(CLAUDE_DIR) || plugin::is_personal(dir))
    {
        let at_home = plugin::load_as(folder, Layout::ProjectSkill);
        let is_listed = |plugin: &Plugin| plugin.skills().any(|skill| skill.listed);
        if is_listed(&at_home) != is_listed(&as_plugin) {
            return at_home;
        }
    }
    as_plugin
}

fn real_folder(skill: &Component) -> Option<PathBuf> {
    skill.place.file.parent()?.canonicalize().ok()
}

/// Gives cases their plugins.
pub struct PluginChooser {
    plugins: Vec<Arc<Plugin>>,
    picked: Option<PluginId>,
    at_folder: HashMap<PathBuf, Vec<Arc<Plugin>>>,
    /// By `input_match`.
    with_skill: HashMap<String, Vec<Arc<Plugin>>>,
    names: SkillNames,
}

impl PluginChooser {
    pub fn new(plugins: Vec<Arc<Plugin>>, picked: Option<PluginId>) -> Self {
        Self { plugins, picked, at_folder: HashMap::new(), with_skill: HashMap::new(), names: SkillNames::default() }
    }

    /// `folders` are those that the case lists, or else the nearest with a manifest or a SKILL.md. With none, the
    /// case is about the plugin whose skill it names, or else the one around it.
    pub fn choose(&mut self, case: &Case, folders: &[PathBuf]) -> Vec<Arc<Plugin>> {
        if folders.is_empty() {
            let named = self.named_by(case);
            return if named.is_empty() { self.around(&case.dir) } else { named };
        }
        let mut chosen = Vec::new();
        for folder in folders {
            let mut candidates = self.at(folder);
            if candidates.len() > 1 {
                let named = self.named_by(case);
                if candidates.iter().any(|plugin| holds(&named, plugin)) {
                    candidates.retain(|plugin| holds(&named, plugin));
                }
                candidates = preferred(candidates, self.picked.as_ref());
            }
            candidates.retain(|plugin| !holds(&chosen, plugin));
            chosen.extend(candidates);
        }
        chosen
    }

    /// The plugins whose root this is, or else those that have it as a skill.
    fn at(&mut self, folder: &Path) -> Vec<Arc<Plugin>> {
        if let Some(known) = self.at_folder.get(folder) {
            return known.clone();
        }
        let mut found: Vec<_> = self.plugins.iter().filter(|plugin| plugin.root == folder).cloned().collect();
        if found.is_empty() && !plugin::has_manifest(folder) {
            let has_skill = |plugin: &&Arc<Plugin>| {
                plugin.layout != Layout::Folder
                    && plugin.skills().any(|each| real_folder(each).as_deref() == Some(folder))
            };
            found.extend(self.plugins.iter().filter(has_skill).cloned());
        }
        if found.is_empty() {
            found.push(Arc::new(load_folder(folder)));
        }
        self.at_folder.insert(folder.to_owned(), found.clone());
        found
    }

    /// The plugins with a skill that one of the case's graders names.
    fn named_by(&mut self, case: &Case) -> Vec<Arc<Plugin>> {
        let mut named = Vec::new();
        for grader in case.trigger_graders() {
            let Check::ToolUsed { call, .. } = &grader.check else { continue };
            let Some(pattern) = &call.input_match else { continue };
            let with_skill = self.with_skill.entry(pattern.clone()).or_insert_with(|| {
                let mut is_named = |skill: &Component| {
                    let mut names = [Some(skill.short_id()), skill.name.as_deref()].into_iter().flatten();
                    names.any(|name| grader.mentions(name)) && self.names.counts(grader, skill) != Some(false)
                };
                let plugins = self.plugins.iter().filter(|plugin| plugin.skills().any(&mut is_named));
                preferred(plugins.cloned().collect(), self.picked.as_ref())
            });
            for plugin in with_skill {
                if !holds(&named, plugin) {
                    named.push(Arc::clone(plugin));
                }
            }
        }
        named
    }

    /// The plugins of the nearest folder above a case that has any.
    fn around(&self, case_dir: &Path) -> Vec<Arc<Plugin>> {
        for folder in case_dir.ancestors().skip(1) {
            let mut here: Vec<_> = self.plugins.iter().filter(|plugin| plugin.home() == folder).cloned().collect();
            if !here.is_empty() {
                here.retain(|plugin| !self.is_ambiguous(plugin));
                return preferred(here, self.picked.as_ref());
            }
        }
        Vec::new()
    }

    /// A `skills/` folder with a real plugin beside it. A case there could be about either, and so gets neither, as in
    /// `claude plugin eval`.
    fn is_ambiguous(&self, plugin: &Plugin) -> bool {
        let is_inside = |other: &Arc<Plugin>| other.manifest.is_some() && other.root.starts_with(&plugin.root);
        plugin.layout == Layout::Folder && plugin.manifest.is_none() && self.plugins.iter().any(is_inside)
    }
}

fn holds(plugins: &[Arc<Plugin>], plugin: &Arc<Plugin>) -> bool {
    plugins.iter().any(|each| Arc::ptr_eq(each, plugin))
}

/// Of several plugins that a case could be about: the picked one, or else all but a project, which often only links
/// to the skills of the others.
fn preferred(mut plugins: Vec<Arc<Plugin>>, picked: Option<&PluginId>) -> Vec<Arc<Plugin>> {
    if plugins.iter().any(|plugin| Some(&plugin.id) == picked) {
        plugins.retain(|plugin| Some(&plugin.id) == picked);
    } else if plugins.iter().any(|plugin| plugin.layout != Layout::Project) {
        plugins.retain(|plugin| plugin.layout != Layout::Project);
    }
    plugins
}
