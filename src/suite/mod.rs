//! Reads a suite by the rules of `claude plugin eval`: files in, values and diagnostics out.
//!
//! `scope` says where to look, and `discover` finds the folders of plugins and cases. Each case is read on its own
//! (`files`, `case`, `grader`), and joined here with what cases share: `plugins` and `mocks`.

mod add_grader;
mod case;
mod create;
mod discover;
mod duplicates;
mod files;
mod foreign;
mod grader;
mod installed;
pub mod labels;
mod markdown;
mod mock_file;
mod mocks;
mod nearby;
mod new_case;
mod paths;
mod plugins;
mod recordings;
mod scope;
mod sets;
mod trigger;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use add_grader::{OutcomeKind, add_grader};
pub use create::{CaseOnDisk, SavedCase, create_bare, save_cases};
pub use duplicates::{Duplicate, find_duplicates};
pub use files::{GRADERS_DIR, is_definition, scaffold_place};
pub use installed::{Located, locate};
pub use nearby::{installed_neighbours, neighbour_folders, neighbours};
pub use new_case::{CONVERSATION_TAG, IMPORTED_TAG, MODEL_WRITTEN_TAG, NewCase, NewFile, SOURCE_TAGS};
pub use paths::scaffold_script;
pub use scope::TargetError;
pub use sets::{PromptSet, parse_set, read_set};
pub use trigger::{find_skill, is_in_view, skill_choices, trigger_case, trigger_entry};

use crate::model::case::Case;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::layout::Layout;
use crate::model::plugin::Plugin;
use crate::model::settings::{Ablation, Selection};
use crate::model::suite::{Entry, Suite};
use crate::os::parallel;
use crate::plugin;
use case::CaseDraft;
use mocks::MockCache;
use plugins::PluginChooser;
use scope::TargetScope;

/// Fewer cases than this are not worth a thread.
const CASES_PER_THREAD: usize = 64;

/// The `root` of the suite that `load` would give, without reading any case.
pub fn root_of(selection: &Selection) -> Result<PathBuf, TargetError> {
    Ok(TargetScope::of(selection, &mut Vec::new())?.root)
}

/// Loads the selected cases. Only a target or `--eval-dir` that cannot be used is an error.
pub fn load(selection: &Selection) -> Result<Suite, TargetError> {
    let mut problems = Vec::new();
    let scope = TargetScope::of(selection, &mut problems)?;
    let found = discover::search(&scope, &mut problems);
    let plugins = plugins::find(&scope, &found);
    if plugins.is_empty() && found.cases.is_empty() {
        problems.push(nearby::nothing_found(&scope.root));
    }
    let mut suite = Suite {
        root: scope.root.clone(),
        eval_dir: scope.eval_dir.clone(),
        eval_dirs: found.eval_dirs,
        importable: found.importable,
        picked: scope.picked.clone().filter(|picked| plugins.iter().any(|plugin| plugin.id == *picked)),
        plugins,
        together: selection.together,
        marketplaces: found.marketplaces,
        siblings: nearby::siblings(&scope.root),
        problems,
        ..Suite::default()
    };
    if selection.claude_md {
        suite.claude_md = Arc::new(plugin::read_claude_md(&suite.root, &suite.eval_dirs, &mut suite.problems));
        if suite.claude_md.is_empty() {
            let (message, help) = ("there is no CLAUDE.md here to give the runs", "write one, or switch it off");
            suite.problems.push(Diagnostic::warning(Code::NothingFound, Place::start_of(&suite.root), message, help));
        }
    }

    let name_matches = selection.name.as_deref().filter(|glob| !glob.is_empty()).map(js::name_filter);
    let is_selected = |name: &str, tags: &[String]| {
        name_matches.as_ref().is_none_or(|matches| matches(name))
            && (selection.tags.is_empty() || tags.iter().any(|tag| selection.tags.contains(tag)))
    };
    let drafts = parallel::map(found.cases.iter().collect(), CASES_PER_THREAD, |folder| {
        case::read(folder, &scope.root, &is_selected)
    });

    let mut chooser = PluginChooser::new(suite.plugins.clone(), suite.picked.clone());
    let mut mock_cache = MockCache::default();
    let mut difference = None;
    for (draft, folder) in drafts.into_iter().zip(&found.cases) {
        let Some(mut draft) = draft else { continue };
        if let Some(case) = &draft.case {
            let own = chooser.choose(case, &draft.plugin_folders);
            if suite.picked.as_ref().is_some_and(|picked| own.iter().all(|plugin| plugin.id != *picked)) {
                continue;
            }
            difference = difference.or_else(|| unknown_to_plugin_eval(case, &draft.plugin_folders, &own));
            // A case may name a plugin that is none of the target's own, such as a fixture.
            let named = own.iter().filter(|plugin| suite.plugin(&plugin.id).is_none());
            suite.plugins.extend(named.cloned().collect::<Vec<_>>());
            complete(&mut draft, &own, &folder.mock_layers, selection.ablation, &suite, &mut mock_cache);
        }
        let CaseDraft { id, name, case, problems, .. } = draft;
        suite.entries.push(Arc::new(Entry { id, name, case: case.map(Arc::new), problems }));
    }
    suite.problems.extend(difference);
    suite.problems.extend(mock_cache.into_warnings());
    warn_of_equal_names(&mut suite.entries);
    hide_declared_eval_dirs(&mut suite);
    Ok(suite)
}

/// Gives a case its plugins and mocks. An error among the problems of a case that loads is its setup fault.
fn complete(
    draft: &mut CaseDraft,
    own: &[Arc<Plugin>],
    mock_layers: &[PathBuf],
    ablation: Option<Ablation>,
    suite: &Suite,
    mock_cache: &mut MockCache,
) {
    let CaseDraft { case: Some(case), problems, .. } = draft else { return };
    case.plugins = suite.loaded_with(own);
    case.own_plugins = own.iter().map(|plugin| plugin.id.clone()).collect();
    if case.plugins.is_empty() && ablation == Some(Ablation::WithWithout) {
        let message = "there is no plugin to compare with its absence";
        let help = format!("add {}, list `plugins` in the case, or drop `--ablation with-without`", plugin::MANIFEST);
        problems.push(Diagnostic::error(Code::NoPlugin, case.place.clone(), message, help));
        draft.case = None;
        return;
    }
    if case.plugins.is_empty() {
        problems.extend(runs_without_skills(case, suite));
    }
    case.task.claude_md = Arc::clone(&suite.claude_md);
    let (mocks, faults) = mock_cache.mocks(mock_layers, own);
    case.mocks = mocks;
    problems.extend(faults);
    let own_fault = problems.iter().find(|problem| problem.is_error()).map(Diagnostic::to_string);
    case.setup_fault = own.iter().find_map(|plugin| plugin.manifest_fault.clone()).or(own_fault);
}

/// For a case that loads no plugin although one lies around it.
fn runs_without_skills(case: &Case, suite: &Suite) -> Option<Diagnostic> {
    let (steps, plugin) = case
        .dir
        .ancestors()
        .enumerate()
        .skip(1)
        .find_map(|(steps, folder)| Some((steps, suite.plugins.iter().find(|plugin| plugin.root == folder)?)))?;
    let message =
        format!("the case could be about several plugins, so it runs with none, and without `{}`", plugin.name);
    let help = format!("to load that one, add `plugins: [{}]`", vec![".."; steps].join("/"));
    Some(Diagnostic::warning(Code::NoPlugin, case.place.clone(), message, help))
}

/// `claude plugin eval` loads only the folders that a case lists or lies in, and each as `--plugin-dir` does. Another
/// prefix is not worth a warning, but other skills are.
fn unknown_to_plugin_eval(case: &Case, folders: &[PathBuf], own: &[Arc<Plugin>]) -> Option<Diagnostic> {
    let has_other_skills = |plugin: &Plugin| match plugin.layout {
        Layout::Entry(_) => plugin.manifest.is_some(),
        Layout::ProjectSkill => true,
        Layout::Folder | Layout::Project | Layout::Personal => false,
    };
    let plugin = own.iter().find(|plugin| folders.is_empty() || has_other_skills(plugin))?;
    let message = if folders.is_empty() {
        format!("`claude plugin eval` finds no plugin for this case, and would run it without `{}`", plugin.name)
    } else {
        format!("`claude plugin eval` does not load `{}` as Claude Code does where it lives", plugin.name)
    };
    let help = format!("skilldelta does; to use both tools, keep the cases in a folder with a {}", plugin::MANIFEST);
    Some(Diagnostic::warning(Code::ReferenceDiffers, case.place.clone(), message, help))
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
