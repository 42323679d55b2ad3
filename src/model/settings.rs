//! What the user chose. Flags and the config file resolve into this once; nothing in a plugin can change it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::arm::Arm;
use super::case::TriggerPrompt;
use super::plugin::PluginId;

pub const DEFAULT_JUDGE: &str = "haiku";
pub const MAX_JOBS: usize = 64;
pub const DEFAULT_BUDGET_USD: f64 = 10.0;

/// The names under which the model calls Claude Code's own tools.
pub fn built_in_tools() -> impl Iterator<Item = &'static str> {
    "Agent Artifact AskUserQuestion Bash CronCreate CronDelete CronList Edit EnterPlanMode EnterWorktree \
    ExitPlanMode ExitWorktree Glob Grep LSP ListAgents ListMcpResourcesTool Monitor NotebookEdit PowerShell Read \
    ReadMcpResourceTool ReportFindings ScheduleWakeup SendMessage Skill TaskCreate TaskGet TaskList TaskOutput \
    TaskStop TaskUpdate TodoWrite ToolSearch WebFetch WebSearch Workflow Write"
        .split_whitespace()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub selection: Selection,
    /// Overrides each case's own number.
    pub runs: Option<u32>,
    /// Overrides each case's own model.
    pub model: Option<String>,
    pub judge_model: Option<String>,
    /// Arms besides with and without.
    pub comparisons: Vec<Arm>,
    /// Prompts to probe besides those of the cases.
    pub prompts: Vec<TriggerPrompt>,
    pub grants: Grants,
    /// `--trust-plugin`: the folders and refs named on the command line need no question.
    pub trusted: bool,
    pub jobs: Option<usize>,
    /// Whether runs from before this process may be shown and counted.
    pub reuse: bool,
    pub keep_temp: bool,
    /// The absolute paths of the files and folders that this command writes. Inside a plugin they are no part of it,
    /// so they outdate no run and no agent sees them. List what is written, never the folder that it is written into.
    pub outputs: Vec<PathBuf>,
}

impl Settings {
    pub fn judge(&self) -> &str {
        self.judge_model.as_deref().unwrap_or(DEFAULT_JUDGE)
    }

    /// The engine may find that fewer is all that the machine or the provider allows. Real servers may share a port
    /// or a database, so they get one run at a time unless the user says otherwise.
    pub fn max_concurrency(&self) -> usize {
        self.jobs.unwrap_or(if self.grants.servers == Servers::Mocked { MAX_JOBS } else { 1 })
    }
}

/// Which cases to load.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// A folder or one case file.
    pub target: PathBuf,
    pub eval_dir: Option<String>,
    /// The glob of `--case`.
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub ablation: Option<Ablation>,
    /// Only the cases of this one of the target's plugins.
    pub plugin: Option<PluginId>,
    /// Each run loads all of the target's plugins, not only its case's.
    pub together: bool,
    /// Each run has the project's CLAUDE.md.
    pub claude_md: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ablation {
    None,
    WithWithout,
}

/// What runs may do beyond reading their workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    /// Permission rules such as `Write` or `Bash(npm test *)`.
    pub tools: Vec<String>,
    /// Tools to keep from every run, even if granted.
    pub withheld: Vec<String>,
    pub scaffold: bool,
    pub servers: Servers,
}

/// Which of a plugin's real MCP servers start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Servers {
    /// None.
    #[default]
    Mocked,
    /// Those that have no mock.
    RealWhereUnmocked,
    /// All, and no mock is served.
    Real,
}

/// The tool that a permission rule is about: `Bash` for `Bash(git *)`.
pub fn tool_of(rule: &str) -> &str {
    rule.split('(').next().unwrap_or(rule).trim()
}

/// Rules are parted by commas or spaces, but a pattern in brackets stays whole.
pub fn rules_in(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let between = move |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && (c == ',' || c.is_whitespace())
    };
    text.split(between).filter(|word| !word.is_empty())
}

/// Only a built-in tool can be withheld, by its bare name or an older one.
pub fn withholdable(name: &str) -> Result<String, String> {
    let mut known = built_in_tools().filter(|tool| *tool != "TaskOutput").chain(["Task", "KillShell", "NotebookRead"]);
    let refusal = || format!("`{name}` is no built-in tool; use a bare name such as Agent or TaskStop");
    known.find(|tool| *tool == name).map(str::to_owned).ok_or_else(refusal)
}

impl Grants {
    /// Those of these grants that `limit` gives too.
    pub fn within(&self, limit: &Self) -> Self {
        Self {
            tools: self.tools.iter().filter(|rule| limit.tools.contains(rule)).cloned().collect(),
            withheld: self.withheld.clone(),
            scaffold: self.scaffold && limit.scaffold,
            servers: self.servers.min(limit.servers),
        }
    }

    /// Whether some rule for this tool was granted.
    pub fn offers(&self, tool: &str) -> bool {
        const WRITERS: [&str; 3] = ["Write", "Edit", "NotebookEdit"];
        self.tools.iter().map(|rule| tool_of(rule)).any(|granted| {
            granted == tool
                || (WRITERS.contains(&granted) && WRITERS.contains(&tool))
                || (granted.starts_with("mcp__")
                    && granted.strip_suffix('*').is_some_and(|stem| tool.starts_with(stem)))
        })
    }

    /// Whether a case that lists `rule` needs a grant that it does not have.
    pub fn lacks(&self, rule: &str) -> bool {
        let tool = tool_of(rule);
        let gated = matches!(tool, "Bash" | "Write" | "Edit" | "NotebookEdit" | "WebFetch" | "WebSearch");
        (gated || tool.starts_with("mcp__")) && !self.offers(tool)
    }
}
