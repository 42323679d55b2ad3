//! What lies around a target: the plugins that can be loaded beside it, and a better target if it holds nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scope::{self, TargetScope};
use super::{discover, installed, plugins};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::plugin::Plugin;
use crate::model::settings::Selection;
use crate::model::suite::Suite;
use crate::os::dirs;
use crate::plugin::document::children;
use crate::plugin::{self, SKILL_FILE};

/// The canonical folders that a word stands for as a neighbour: a path, or a glob that no shell has expanded.
pub fn neighbour_folders(word: &str) -> Result<Vec<PathBuf>, String> {
    let path = match (word.strip_prefix("~/"), dirs::home()) {
        (Some(rest), Ok(home)) => home.join(rest),
        _ => PathBuf::from(word),
    };
    if path.is_dir() {
        return path.canonicalize().map(|folder| vec![folder]).map_err(|error| format!("{word}: {error}"));
    }
    if !word.contains(['*', '?', '[']) {
        return Err(format!("there is no folder {word}"));
    }
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches =
        glob::glob_with(&path.to_string_lossy(), options).map_err(|error| format!("{word}: {}", error.msg))?;
    let folders: Vec<_> = matches
        .flatten()
        .filter(|folder| scope::is_home(folder))
        .filter_map(|folder| folder.canonicalize().ok())
        .collect();
    if folders.is_empty() {
        return Err(format!("{word} matches no folder with a plugin or skill"));
    }
    Ok(folders)
}

/// The folder that stands, as a neighbour, for the user's enabled plugins and personal skills.
pub fn installed_neighbours() -> Result<PathBuf, String> {
    let config = dirs::claude_config().and_then(|config| config.canonicalize());
    config.map_err(|_| "no plugin or personal skill is installed".to_owned())
}

/// The plugins in a folder, less what is under test. It is read as a target is, and the user's own `.claude` stands
/// for their enabled plugins and personal skills.
///
/// Where the target has several plugins, one can be another's neighbour. A run must then load it only once.
pub fn neighbours(folder: &Path, suite: &Suite) -> Result<Vec<Arc<Plugin>>, String> {
    let mut plugins = if plugin::is_personal(folder) { installed_besides(folder, suite)? } else { plugins_in(folder)? };
    if let [only] = &plugins[..]
        && let Some(fault) = &only.manifest_fault
    {
        return Err(fault.clone());
    }
    // Among several, Claude Code goes on without one that it refuses.
    plugins.retain(|plugin| plugin.manifest_fault.is_none());
    let Some(own) = suite.only_plugin() else { return Ok(plugins) };

    let own_files: HashSet<_> = skill_files(own).collect();
    let mut found = Vec::new();
    for plugin in plugins.into_iter().filter(|plugin| plugin.id != own.id) {
        if skill_files(&plugin).any(|file| own_files.contains(&file)) {
            let others = skill_files(&plugin).filter(|file| !own_files.contains(file));
            found.extend(others.filter_map(|file| Some(Arc::new(plugins::load_folder(file.parent()?)))));
        } else {
            found.push(plugin);
        }
    }
    Ok(found)
}

/// An author has often installed the plugin that they work on.
fn installed_besides(config: &Path, suite: &Suite) -> Result<Vec<Arc<Plugin>>, String> {
    let is_copy = |installed: &Plugin| {
        let is_named_alike = |own: &Arc<Plugin>| own.layout.has_prefix() && own.name == installed.name;
        installed.layout.has_prefix() && suite.plugins_in_view().any(is_named_alike)
    };
    let others: Vec<_> =
        installed::enabled(config).into_iter().filter(|plugin| !is_copy(plugin)).map(Arc::new).collect();
    if others.is_empty() {
        return Err("no other plugin is enabled, and there is no personal skill".to_owned());
    }
    Ok(others)
}

fn plugins_in(folder: &Path) -> Result<Vec<Arc<Plugin>>, String> {
    let selection = Selection { target: folder.to_owned(), ..Selection::default() };
    let scope = TargetScope::of(&selection, &mut Vec::new()).map_err(|error| error.to_string())?;
    let mut found = plugins::find(&scope, &discover::search(&scope, &mut Vec::new()));
    if let Some(picked) = &scope.picked {
        found.retain(|plugin| plugin.id == *picked);
    }
    if found.is_empty() {
        // `claude --plugin-dir` also loads a folder with only commands or agents.
        let plugin = plugin::load(folder);
        if plugin.components.is_empty() {
            return Err(format!("{} holds no plugin or skill", folder.display()));
        }
        found.push(Arc::new(plugin));
    }
    Ok(found)
}

fn skill_files(plugin: &Plugin) -> impl Iterator<Item = PathBuf> {
    plugin.skills().filter_map(|skill| skill.place.file.canonicalize().ok())
}

/// The other skill folders beside a skill that was opened alone.
pub fn siblings(root: &Path) -> Vec<PathBuf> {
    let Some(parent) = root.parent() else { return Vec::new() };
    if !root.join(SKILL_FILE).is_file() || plugin::has_manifest(root) {
        return Vec::new();
    }
    let folders = children(parent).unwrap_or_default().into_iter().map(|child| child.path);
    folders.filter(|folder| folder != root && folder.join(SKILL_FILE).is_file()).collect()
}

/// The error for a target with no plugin, skill or case.
pub fn nothing_found(root: &Path) -> Diagnostic {
    let help = match nearest_target(root) {
        Some(folder) => format!("the nearest skills are in {}; open that folder", folder.display()),
        None => "name a plugin, a marketplace, a project with `.claude/skills`, or a skill's folder".to_owned(),
    };
    Diagnostic::error(Code::NothingFound, Place::start_of(root), "no plugin, skill or case was found here", help)
}

/// The nearest folder above that holds skills, or else the user's personal ones.
fn nearest_target(root: &Path) -> Option<PathBuf> {
    let above = root.ancestors().skip(1).find(|folder| scope::is_home(folder)).map(Path::to_owned);
    above.or_else(|| dirs::claude_config().ok().filter(|config| scope::has_skills(config)).map(|it| it.join("skills")))
}
