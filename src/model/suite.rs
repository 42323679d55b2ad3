//! Everything that loading a target found, faults included: a half-saved file is normal input.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::case::{Case, CaseId};
use super::diagnostic::Diagnostic;
use super::layout::Layout;
use super::plugin::{Component, Plugin, PluginId, Server, short_id};
use super::text::counted;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Suite {
    /// The plugin that encloses the target, or else the target, as a canonical folder. Case ids are relative to it, and
    /// history, trust and watching belong to it.
    pub root: PathBuf,
    /// Where new cases and `results/` go. It may not exist yet.
    pub eval_dir: PathBuf,
    /// Every folder below `root` that must stay hidden from the agent, selected or not, and the real path of each
    /// that is a link.
    pub eval_dirs: Vec<PathBuf>,
    /// The selected cases in running order, and those too broken to say whether they are selected.
    pub entries: Vec<Arc<Entry>>,
    /// Every plugin in the target, whether or not a case loads it. The one at `root`, if any, is first.
    pub plugins: Vec<Arc<Plugin>>,
    /// The one of them to which the cases and screens are narrowed.
    pub picked: Option<PluginId>,
    /// Each run loads all of them.
    pub together: bool,
    /// The project's CLAUDE.md and what it imports, if runs are to have it.
    pub claude_md: Arc<BTreeMap<String, String>>,
    /// The folders in the target that have a marketplace.
    pub marketplaces: Vec<PathBuf>,
    /// The other skills' folders, if one skill was opened alone.
    pub siblings: Vec<PathBuf>,
    /// Trigger sets and `evals.json` files, which `init --from` can turn into cases.
    pub importable: Vec<PathBuf>,
    /// Faults that belong to no one case.
    pub problems: Vec<Diagnostic>,
}

/// A case folder, whether or not it loads.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: CaseId,
    pub name: String,
    pub case: Option<Arc<Case>>,
    pub problems: Vec<Diagnostic>,
}

impl Suite {
    pub fn cases(&self) -> impl Iterator<Item = &Arc<Case>> {
        self.entries.iter().filter_map(|entry| entry.case.as_ref())
    }

    pub fn plugin(&self, id: &PluginId) -> Option<&Arc<Plugin>> {
        self.plugins.iter().find(|plugin| plugin.id == *id)
    }

    /// Whether a case in `eval_dir` has a plugin around it, or a marketplace to name one of.
    pub fn has_plugin_at_root(&self) -> bool {
        self.plugins.iter().any(|plugin| plugin.home() == self.root) || self.marketplaces.contains(&self.root)
    }

    /// The picked plugin, or else all.
    pub fn plugins_in_view(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.plugins.iter().filter(|plugin| self.picked.as_ref().is_none_or(|picked| *picked == plugin.id))
    }

    /// The plugin in view, unless there are several.
    pub fn only_plugin(&self) -> Option<&Arc<Plugin>> {
        match (&self.picked, &self.plugins[..]) {
            (Some(picked), _) => self.plugin(picked),
            (None, [only]) => Some(only),
            (None, _) => None,
        }
    }

    /// What a run loads if it is about these plugins. Claude Code goes on without another that it refuses.
    pub fn loaded_with(&self, own: &[Arc<Plugin>]) -> Vec<PluginId> {
        if !self.together {
            return own.iter().map(|plugin| plugin.id.clone()).collect();
        }
        let loads =
            |plugin: &&Arc<Plugin>| plugin.manifest_fault.is_none() || own.iter().any(|own| own.id == plugin.id);
        self.plugins.iter().filter(loads).map(|plugin| plugin.id.clone()).collect()
    }

    /// `42 plugins, 80 skills, 27 cases`.
    pub fn summary(&self) -> String {
        let contents = format!("{}, {}", counted(self.skills().count(), "skill"), counted(self.entries.len(), "case"));
        let is_plugin = |plugin: &&Arc<Plugin>| matches!(plugin.layout, Layout::Folder | Layout::Entry(_));
        match self.plugins_in_view().filter(is_plugin).count() {
            0 => contents,
            plugins => format!("{}, {contents}", counted(plugins, "plugin")),
        }
    }

    /// Those of the plugins in view.
    pub fn skills(&self) -> impl Iterator<Item = &Component> {
        self.plugins_in_view().flat_map(|plugin| plugin.skills())
    }

    /// Whether some plugin has another skill whose id differs from this one only in its prefix.
    pub fn has_namesake(&self, id: &str) -> bool {
        let mut skills = self.plugins.iter().flat_map(|plugin| plugin.skills());
        skills.any(|other| other.id != id && other.short_id() == short_id(id))
    }

    /// A skill's id for a table: without its prefix, unless that is needed.
    pub fn brief_id<'a>(&self, id: &'a str) -> &'a str {
        if self.has_namesake(id) { id } else { short_id(id) }
    }

    pub fn skill(&self, called: &str) -> Option<&Component> {
        self.skills().find(|skill| skill.answers_to(called))
    }

    /// The servers that the case's plugins declare and for which it has no mock.
    pub fn unmocked_servers<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = (&'a Plugin, &'a Server)> {
        let plugins = case.plugins.iter().filter_map(|id| self.plugin(id));
        let declared = plugins.flat_map(|plugin| plugin.servers.iter().map(move |server| (&**plugin, server)));
        declared.filter(|(plugin, server)| !case.mocks.stand_in_for(&plugin.name, &server.name))
    }

    /// The selected cases were not all found or not all readable.
    pub fn has_load_errors(&self) -> bool {
        self.entries.iter().any(|entry| entry.case.is_none()) || self.problems.iter().any(Diagnostic::is_error)
    }
}

/// A lint's result. An error holds the automatic reruns that it would waste: its case's, or without one, all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub case: Option<CaseId>,
    pub diagnostic: Diagnostic,
}
