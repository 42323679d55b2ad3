//! Reads a suite by the rules of `claude plugin eval`: files in, values and diagnostics out.
//!
//! `scope` says where to look and `discover` finds the case folders. Each is then read on its own (`files`,
//! `case`, `grader`), and joined here with what cases share: plugins and mocks.

mod case;
mod create;
mod discover;
mod files;
mod foreign;
mod grader;
mod import;
mod locate;
mod markdown;
mod mock_file;
mod mocks;
mod new_case;
mod paths;
mod recordings;
mod scope;
mod sets;
mod trigger;
mod twins;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use create::{CaseOnDisk, SavedCase, create_bare, save_cases};
pub use files::scaffold_place;
pub use import::{Imported, create_trigger_case, import};
pub use locate::{Located, locate};
pub use new_case::{NewCase, NewFile};
pub use paths::scaffold_script;
pub use scope::LoadError;
pub use sets::{IMPORTED_TAG, PromptSet, parse_set, read_set, with_nearby_skills};
pub use trigger::{find_skill, skill_choices, trigger_case};
pub use twins::{Twin, find_twins};

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::plugin::Plugin;
use crate::model::settings::{Ablation, Selection};
use crate::model::suite::{Entry, Suite};
use crate::os::parallel;
use crate::plugin;
use case::Draft;
use mocks::MockShelf;
use scope::Scope;

/// Fewer cases than this are not worth a thread.
const CASES_PER_THREAD: usize = 64;

/// Loads the selected cases. Only a target or `--eval-dir` that cannot be used is an error.
pub fn load(selection: &Selection) -> Result<Suite, LoadError> {
    let mut problems = Vec::new();
    let scope = Scope::of(selection, &mut problems)?;
    let found = discover::search(&scope, &mut problems);
    let mut suite = Suite {
        root: scope.root.clone(),
        eval_dir: scope.eval_dir.clone(),
        eval_dirs: found.eval_dirs,
        importable: found.importable,
        plugin_roots: found.plugin_roots,
        problems,
        ..Suite::default()
    };
    if scope.in_plugin {
        plugin_at(&mut suite, &scope.root);
    }

    let name_matches = selection.name.as_deref().filter(|glob| !glob.is_empty()).map(js::name_filter);
    let is_selected = |name: &str, tags: &[String]| {
        name_matches.as_ref().is_none_or(|matches| matches(name))
            && (selection.tags.is_empty() || tags.iter().any(|tag| selection.tags.contains(tag)))
    };
    let drafts = parallel::map(found.cases.iter().collect(), CASES_PER_THREAD, |folder| {
        case::read(folder, &scope.root, &is_selected)
    });

    let mut shelf = MockShelf::default();
    for (draft, folder) in drafts.into_iter().zip(&found.cases) {
        if let Some(draft) = draft {
            let entry = complete(draft, &folder.mock_layers, selection.ablation, &mut suite, &mut shelf);
            suite.entries.push(Arc::new(entry));
        }
    }
    suite.problems.extend(shelf.into_warnings());
    warn_of_equal_names(&mut suite.entries);
    hide_declared_eval_dirs(&mut suite);
    Ok(suite)
}

/// Also loads the target's plugins and skills that no case uses. Runs have no need of them, but `check` has.
pub fn load_with_every_plugin(selection: &Selection) -> Result<Suite, LoadError> {
    let mut suite = load(selection)?;
    for root in suite.plugin_roots.clone() {
        plugin_at(&mut suite, &root);
    }
    if suite.plugins.is_empty() && suite.entries.is_empty() {
        let (message, help) = ("no plugin, skill or case was found here", "name the plugin's folder");
        suite.problems.push(Diagnostic::error(Code::NothingFound, Place::start_of(&suite.root), message, help));
    }
    Ok(suite)
}

fn plugin_at(suite: &mut Suite, root: &Path) -> Arc<Plugin> {
    suite.plugin(root).cloned().unwrap_or_else(|| {
        let plugin = Arc::new(plugin::load(root));
        suite.plugins.push(Arc::clone(&plugin));
        plugin
    })
}

/// Gives a case its plugins and mocks. An error among the problems of a case that loads is its setup fault.
fn complete(
    draft: Draft,
    layers: &[PathBuf],
    ablation: Option<Ablation>,
    suite: &mut Suite,
    shelf: &mut MockShelf,
) -> Entry {
    let Draft { id, name, mut case, mut problems } = draft;
    if let Some(lone) = case.take_if(|case| case.plugins.is_empty() && ablation == Some(Ablation::WithWithout)) {
        let message = "there is no plugin to compare with its absence";
        let help = format!("add {}, list `plugins` in the case, or drop `--ablation with-without`", plugin::MANIFEST);
        problems.push(Diagnostic::error(Code::NoPlugin, lone.place, message, help));
    }
    if let Some(case) = &mut case {
        let plugins: Vec<_> = case.plugins.iter().map(|root| plugin_at(suite, root)).collect();
        let (mocks, faults) = shelf.mocks(layers, &plugins);
        problems.extend(faults);
        case.mocks = mocks;
        let own_fault = problems.iter().find(|problem| problem.is_error()).map(Diagnostic::to_string);
        case.setup_fault = plugins.iter().find_map(|plugin| plugin.manifest_fault.clone()).or(own_fault);
    }
    Entry { id, name, case: case.map(Arc::new), problems }
}

fn warn_of_equal_names(entries: &mut [Arc<Entry>]) {
    let mut names = HashSet::new();
    for entry in entries {
        if let Some(case) = entry.case.as_ref().filter(|case| !names.insert(case.name.clone())) {
            let place = Place::start_of(&case.place.file);
            let message = format!("another case is also named `{}`; both run", case.name);
            let warning = Diagnostic::warning(Code::DuplicateCaseName, place, message, "give each a `name` of its own");
            Arc::make_mut(entry).problems.push(warning);
        }
    }
}

/// A manifest's eval folder holds answers even when this load takes its cases from elsewhere.
fn hide_declared_eval_dirs(suite: &mut Suite) {
    let declared = suite.plugins.iter().filter_map(|plugin| {
        let folder = scope::tidy_eval_dir(&plugin::declared_eval_dir(&plugin.root)?.0).ok()?;
        Some(plugin.root.join(folder))
    });
    suite.eval_dirs.extend(declared);
    let real: Vec<_> = suite.eval_dirs.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    suite.eval_dirs.extend(real);
    suite.eval_dirs.sort();
    // A plugin that lies inside an eval folder is still staged, and its own must then be left out.
    let roots = || suite.plugins.iter().map(|plugin| &plugin.root);
    suite.eval_dirs.dedup_by(|inner, outer| {
        inner.starts_with(&outer)
            && !roots().any(|root| root.starts_with(&outer) && inner.starts_with(root) && inner != outer)
    });
}
