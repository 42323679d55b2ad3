//! One eval case, as its files define it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::diagnostic::Place;
use super::grader::{Check, Grader, Role, Source};
use super::mock::Mocks;
use super::plugin::PluginId;
use super::settings::Ablation;

/// A case's folder relative to the suite's root. Names may repeat; folders cannot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CaseId(Arc<str>);

impl CaseId {
    pub fn new(dir: impl Into<Arc<str>>) -> Self {
        Self(dir.into())
    }

    /// Of the case in `dir`, in a suite at `root`.
    pub fn of_folder(dir: &Path, root: &Path) -> Self {
        let relative = dir.strip_prefix(root).unwrap_or(dir).to_string_lossy();
        Self::new(if relative.is_empty() { "." } else { &relative })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Which files define a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Prose,
    CaseYaml,
    Mixed,
    /// A typed prompt or a line of a trigger set. It has no folder, and is probed but never scored.
    Trigger,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub id: CaseId,
    pub name: String,
    pub dir: PathBuf,
    pub origin: Origin,
    /// Where the prompt is written.
    pub place: Place,
    pub tags: Vec<String>,
    pub runs: u32,
    /// The plugins that its runs load; empty when none resolved.
    pub plugins: Vec<PluginId>,
    /// Those of them that it is about. The others are there because all are loaded together.
    pub own_plugins: Vec<PluginId>,
    pub task: Task,
    pub graders: Vec<Grader>,
    pub mocks: Arc<Mocks>,
    /// Why no run can start although the case loads: a bad `env` key, a missing folder, a broken mock.
    pub setup_fault: Option<String>,
}

/// All that a case asks of the agent. Changing any of it outdates the case's runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Task {
    pub prompt: String,
    pub model: Option<String>,
    pub append_system_prompt: Option<String>,
    pub max_turns: u32,
    pub timeout_seconds: u32,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// This and the paths below are relative to the case's folder, as written.
    pub scaffold_script: Option<String>,
    pub history_file: Option<String>,
    pub add_dirs: Vec<String>,
    /// The project's CLAUDE.md and what it imports, by path, if the user has switched them on. Every arm gets them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub claude_md: Arc<BTreeMap<String, String>>,
}

impl Task {
    /// The format's defaults.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            model: None,
            append_system_prompt: None,
            max_turns: 10,
            timeout_seconds: 300,
            allowed_tools: Vec::new(),
            disallowed_tools: Vec::new(),
            env: BTreeMap::new(),
            scaffold_script: None,
            history_file: None,
            add_dirs: Vec::new(),
            claude_md: Arc::default(),
        }
    }

    /// The name after the slash, if the prompt is a typed command. Claude Code expands a slash nowhere but in the
    /// prompt's first character.
    pub fn slash_command(&self) -> Option<&str> {
        self.prompt.strip_prefix('/')?.split(char::is_whitespace).next()
    }
}

impl Case {
    pub const DEFAULT_RUNS: u32 = 3;

    /// Whether the case is compared with a run that has no plugin.
    pub fn has_baseline(&self, ablation: Option<Ablation>) -> bool {
        let wanted = ablation.map_or(self.task.history_file.is_none(), |chosen| chosen == Ablation::WithWithout);
        wanted && !self.plugins.is_empty() && self.origin != Origin::Trigger
    }

    /// Whether the baseline's score is known before it runs, because every scored grader only asks what the plugin's
    /// own skills or tools did. A Δ against such a baseline is no finding.
    pub fn has_foregone_baseline(&self) -> bool {
        let is_about_plugin = |grader: &Grader| match &grader.check {
            Check::ToolUsed { call, .. } => call.needs_plugin(),
            Check::ToolOrder { before, after } => before.needs_plugin() || after.needs_plugin(),
            Check::Regex { target: Source::MockCalls, .. } | Check::Llm { focus: Source::MockCalls, .. } => {
                self.mocks.all_declared()
            }
            _ => false,
        };
        let mut graders = self.graders.iter().zip(self.indicators(true));
        graders.all(|(grader, is_indicator)| is_indicator || is_about_plugin(grader))
    }

    /// The graders that say whether a skill should fire.
    pub fn trigger_graders(&self) -> impl Iterator<Item = &Grader> {
        self.graders.iter().filter(|grader| grader.is_trigger())
    }

    /// Per grader, whether it only shows that the plugin acted. Scoring such a grader against a baseline that has
    /// no plugin would hand the plugin a Δ for free.
    pub fn indicators(&self, has_baseline: bool) -> Vec<bool> {
        let needs_plugin = |grader: &Grader| match (grader.role, &grader.check) {
            (Some(role), _) => role == Role::WithOnly,
            (None, Check::Regex { target: Source::MockCalls, .. } | Check::Llm { focus: Source::MockCalls, .. }) => {
                self.mocks.all_declared()
            }
            (None, _) => grader.is_trigger(),
        };
        let applies = has_baseline && !self.graders.iter().all(needs_plugin);
        self.graders.iter().map(|grader| applies && needs_plugin(grader)).collect()
    }
}

/// A prompt on which a skill should, or should not, fire.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TriggerPrompt {
    pub prompt: String,
    /// The skill's folder name, with or without its `plugin:` prefix. `None` stands for any skill of the target.
    pub skill: Option<String>,
    pub should_fire: bool,
}
