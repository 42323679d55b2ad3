//! What lies around a target: the plugins that can be loaded beside it, and a better target if it holds nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scope::{self, Scope};
use super::{discover, installed, plugins};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::plugin::Plugin;
use crate::model::settings::Selection;
use crate::model::suite::Suite;
use crate::os::dirs;
use crate::plugin::document::children;
use crate::plugin::{self, SKILL_FILE};

/// The plugins in these folders, less what is under test. Each folder is read as a target is, and the user's own
/// `.claude` stands for their enabled plugins and personal skills.
///
/// Where the target has several plugins, one can be another's neighbour. A run must then load it only once.
pub fn neighbours(folders: &[PathBuf], suite: &Suite) -> Result<Vec<Arc<Plugin>>, String> {
    let own = suite.only_plugin();
    let own_files: HashSet<_> = own.into_iter().flat_map(|plugin| skill_files(plugin)).collect();
    let mut found: Vec<Arc<Plugin>> = Vec::new();
    for folder in folders {
        let mut plugins = plugins_in(folder)?;
        if plugin::is_personal(folder) {
            // An author has often installed the plugin that they work on.
            let is_named_alike =
                |a: &Plugin, b: &Plugin| a.name == b.name && a.layout.has_prefix() && b.layout.has_prefix();
            plugins.retain(|installed| !suite.plugins_in_view().any(|own| is_named_alike(own, installed)));
        }
        let is_alone = plugins.len() == 1;
        for plugin in plugins {
            if own.is_some_and(|own| own.id == plugin.id) {
                continue;
            }
            match &plugin.manifest_fault {
                Some(fault) if is_alone => return Err(fault.clone()),
                // Claude Code goes on without it too.
                Some(_) => {}
                None if skill_files(&plugin).any(|file| own_files.contains(&file)) => {
                    let others = skill_files(&plugin).filter(|file| !own_files.contains(file));
                    found.extend(others.filter_map(|file| Some(Arc::new(plugins::load_folder(file.parent()?)))));
                }
                None => found.push(plugin),
            }
        }
    }
    let mut ids = HashSet::new();
    found.retain(|plugin| ids.insert(plugin.id.clone()));
    if found.is_empty() {
        return Err("it holds no plugin or skill besides those under test".to_owned());
    }
    Ok(found)
}

fn plugins_in(folder: &Path) -> Result<Vec<Arc<Plugin>>, String> {
    if plugin::is_personal(folder) {
        return Ok(installed::enabled(folder).into_iter().map(Arc::new).collect());
    }
    let selection = Selection { target: folder.to_owned(), ..Selection::default() };
    let scope = Scope::of(&selection, &mut Vec::new()).map_err(|error| error.to_string())?;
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
