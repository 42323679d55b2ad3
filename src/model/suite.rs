//! Everything that loading a target found, faults included: a half-saved file is normal input.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::case::{Case, CaseId};
use super::diagnostic::Diagnostic;
use super::plugin::{Component, Plugin, Server};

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
    /// The plugin at `root`, if any, then each other one that a case loads.
    pub plugins: Vec<Arc<Plugin>>,
    /// Trigger sets and `evals.json` files, which `init --from` can turn into cases.
    pub importable: Vec<PathBuf>,
    /// Every plugin and lone skill in the target, whether or not a case loads it.
    pub plugin_roots: Vec<PathBuf>,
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

    pub fn plugin(&self, root: &Path) -> Option<&Arc<Plugin>> {
        self.plugins.iter().find(|plugin| plugin.root == root)
    }

    pub fn skills(&self) -> impl Iterator<Item = &Component> {
        self.plugins.iter().flat_map(|plugin| plugin.skills())
    }

    pub fn skill(&self, called: &str) -> Option<&Component> {
        self.skills().find(|skill| skill.answers_to(called))
    }

    /// The servers that the case's plugins declare and for which it has no mock.
    pub fn unmocked_servers<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = (&'a Plugin, &'a Server)> {
        let plugins = case.plugins.iter().filter_map(|root| self.plugin(root));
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
