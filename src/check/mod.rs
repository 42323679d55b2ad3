//! Finds what would waste a batch, before it is paid for. It calls no model and runs nothing from the plugin.
//!
//! A rule speaks only when it is sure: a false finding teaches authors to ignore the true ones.

mod body;
mod cases;
mod component_file;
mod fold;
mod hooks;
mod keys;
mod manifest;
mod marketplace;
mod matchers;
mod output;
mod patterns;
mod prompts;
mod scripts;
mod servers;
mod skills;
mod tools;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use fold::{Folded, fold};
pub use output::{render, to_json};

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::settings::Settings;
use crate::model::suite::{Finding, Suite};
use crate::os::dirs;
use crate::os::matcher::Matcher;
use crate::{plugin, suite};
use component_file::ComponentFile;
use patterns::PatternCache;

/// What the findings depend on besides the suite.
#[derive(Clone)]
pub struct CheckContext {
    /// The selection, grants and model that the runs would have.
    pub settings: Settings,
    /// Claude Code's own `settings.json`, whose hooks may repeat the plugin's.
    pub user_settings: Option<PathBuf>,
    pub matcher: Arc<Matcher>,
}

impl CheckContext {
    pub fn new(settings: &Settings, matcher: Arc<Matcher>) -> Self {
        let user_settings = dirs::claude_config().ok().map(|config| config.join("settings.json"));
        Self { settings: settings.clone(), user_settings, matcher }
    }
}

/// The loaders' problems and every lint: those of the plugins, of the suite, then of each case in order. A fault
/// that several cases share, such as a broken mock, is given once.
pub fn check(suite: &Suite, context: &CheckContext) -> Vec<Finding> {
    let mut patterns = PatternCache::new(suite, &context.matcher);
    let user_hooks = context.user_settings.as_deref().map(plugin::settings_hooks).unwrap_or_default();
    let mut general = Vec::new();
    for plugin in suite.plugins_in_view() {
        general.extend(plugin.problems.iter().cloned());
        general.extend(skills::check(plugin, suite, &context.settings, &mut patterns));
        if plugin.layout.has_prefix() {
            general.extend(manifest::check(plugin));
            general.extend(hooks::check(plugin, &user_hooks));
        } else {
            general.extend(hooks::in_project(plugin));
        }
        general.extend(servers::check(plugin, &context.settings.grants));
        for file in plugin.components.iter().filter_map(ComponentFile::read) {
            general.extend(keys::check(&file));
            general.extend(body::check(&file, plugin, suite, &context.settings.grants));
            general.extend(hooks::in_agent(&file, plugin));
        }
    }
    general.extend(skills::crowded_out(suite, &context.settings));
    general.extend(suite.marketplaces.iter().flat_map(|folder| marketplace::check(folder)));
    general.sort_by(|a, b| a.place.cmp(&b.place));
    general.extend(suite.problems.iter().cloned().chain(unused_files(suite)));

    let mut findings: Vec<_> = general.into_iter().map(|diagnostic| Finding { case: None, diagnostic }).collect();
    for entry in &suite.entries {
        let lints = entry.case.iter().flat_map(|case| cases::check(case, suite, &context.settings, &mut patterns));
        let own = entry.problems.iter().cloned().chain(lints);
        findings.extend(own.map(|diagnostic| Finding { case: Some(entry.id.clone()), diagnostic }));
    }
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.diagnostic.clone()));
    findings
}

/// Sets of prompts, until some have been imported.
fn unused_files(suite: &Suite) -> Vec<Diagnostic> {
    if suite.cases().any(|case| case.tags.iter().any(|tag| tag == suite::IMPORTED_TAG)) {
        return Vec::new();
    }
    let message = "this set of prompts is not read as cases";
    let help = "`skilldelta init --from FILE` converts it";
    let warning = |file| Diagnostic::warning(Code::OtherHarness, Place::start_of(file), message, help);
    suite.importable.iter().map(warning).collect()
}
