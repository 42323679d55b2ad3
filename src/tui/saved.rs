//! What is kept in a plugin's store for the next time that it is opened.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::action::{Tab, View};
use crate::model::arm::Arm;
use crate::model::case::{CaseId, TriggerPrompt};
use crate::model::settings::Settings;
use crate::os::files;

const VIEW_FILE: &str = "view.json";
const SETTINGS_FILE: &str = "settings.json";
const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, Default)]
pub struct SavedState {
    pub view: SavedView,
    pub settings: SavedSettings,
}

impl SavedState {
    pub fn load(store: &Path) -> Self {
        Self { view: read(&store.join(VIEW_FILE)), settings: read(&store.join(SETTINGS_FILE)) }
    }
}

fn read<T: DeserializeOwned + Default>(file: &Path) -> T {
    let json = files::read(file, MAX_FILE_BYTES).unwrap_or_default();
    serde_json::from_slice(&json).unwrap_or_default()
}

/// The picks and the layout, which are saved on quitting.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedView {
    pub skipped_cases: BTreeSet<CaseId>,
    pub skipped_arms: BTreeSet<Arm>,
    pub focus: Option<CaseId>,
    pub tab: Tab,
    pub view: View,
    pub arrangement: Arrangement,
}

impl SavedView {
    pub fn save(&self, store: &Path) -> io::Result<()> {
        files::write(&store.join(VIEW_FILE), serde_json::to_vec(self)?)
    }
}

/// How the cases are listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrangement {
    pub failing_only: bool,
    pub by_delta: bool,
    /// Groups, by path.
    pub closed: BTreeSet<String>,
}

/// What the user typed or chose in the explorer, and nothing that came from a flag. It is saved at each change, so that
/// a closed terminal loses none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedSettings {
    prompts: Vec<TriggerPrompt>,
    arms: Vec<Arm>,
    runs: Option<u32>,
    model: Option<String>,
    judge_model: Option<String>,
    jobs: Option<usize>,
    together: bool,
    claude_md: bool,
    /// As typed in the form. Raising it at a question holds for that one time.
    pub budget_usd: Option<f64>,
}

impl SavedSettings {
    pub fn save(&self, store: &Path) -> io::Result<()> {
        files::write(&store.join(SETTINGS_FILE), serde_json::to_vec_pretty(self)?)
    }

    /// Takes in a change that the user made.
    pub fn record(&mut self, before: &Settings, after: &Settings) {
        record_list(&mut self.prompts, &before.prompts, &after.prompts);
        record_list(&mut self.arms, &before.comparisons, &after.comparisons);
        record_value(&mut self.runs, &before.runs, &after.runs);
        record_value(&mut self.model, &before.model, &after.model);
        record_value(&mut self.judge_model, &before.judge_model, &after.judge_model);
        record_value(&mut self.jobs, &before.jobs, &after.jobs);
        record_value(&mut self.together, &before.selection.together, &after.selection.together);
        record_value(&mut self.claude_md, &before.selection.claude_md, &after.selection.claude_md);
    }

    /// Fills in what flags and the config file left open.
    pub fn apply(&self, settings: &mut Settings) {
        add_missing(&mut settings.prompts, &self.prompts);
        add_missing(&mut settings.comparisons, &self.arms);
        settings.runs = settings.runs.or(self.runs);
        settings.model = settings.model.take().or(self.model.clone());
        settings.judge_model = settings.judge_model.take().or(self.judge_model.clone());
        settings.jobs = settings.jobs.or(self.jobs);
        settings.selection.together |= self.together;
        settings.selection.claude_md |= self.claude_md;
    }
}

fn record_value<T: Clone + PartialEq>(saved: &mut T, before: &T, after: &T) {
    if before != after {
        saved.clone_from(after);
    }
}

fn record_list<T: Clone + Eq + std::hash::Hash>(saved: &mut Vec<T>, before: &[T], after: &[T]) {
    let before: HashSet<_> = before.iter().collect();
    let kept: HashSet<_> = after.iter().collect();
    saved.retain(|item| kept.contains(item) || !before.contains(item));
    let added: Vec<_> = after.iter().filter(|item| !before.contains(item)).cloned().collect();
    add_missing(saved, &added);
}

fn add_missing<T: Clone + Eq + std::hash::Hash>(list: &mut Vec<T>, items: &[T]) {
    let mut known: HashSet<T> = list.iter().cloned().collect();
    for item in items {
        if known.insert(item.clone()) {
            list.push(item.clone());
        }
    }
}
