//! Which tools a run is offered, and what they may touch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::environment::Environment;
use super::{saved_output, search_path};
use crate::agent::Job;
use crate::model::grader::SKILL_TOOL;
use crate::model::mock::tool_name;
use crate::model::settings::tool_of;
use crate::os::dirs;
use crate::workspace::RunFolder;

const READERS: [&str; 3] = ["Read", "Glob", "Grep"];
const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', ']'];

pub(super) struct Confinement<'a> {
    job: &'a Job,
    folder: &'a RunFolder,
    /// The case's `add_dirs`, both where the author has them and in the frozen copy.
    added: Vec<PathBuf>,
    /// What the copies of the plugins link to.
    bulk: Vec<PathBuf>,
}

impl<'a> Confinement<'a> {
    pub fn new(job: &'a Job, folder: &'a RunFolder) -> Self {
        let added = job.case.task.add_dirs.iter().flat_map(|dir| [job.case.dir.join(dir), folder.case.join(dir)]);
        Self { job, folder, added: added.filter_map(|dir| folder.canonical(&dir)).collect(), bulk: bulk(job) }
    }

    fn lists(&self, tools: &[&str]) -> bool {
        let rules = self.job.case.task.allowed_tools.iter().chain(&self.job.grants.tools);
        rules.map(|rule| tool_of(rule)).any(|tool| tools.contains(&tool))
    }

    /// A rule with a pattern opens nothing beyond the workspace and that pattern.
    fn reads(&self) -> bool {
        let mut rules = self.job.case.task.allowed_tools.iter().chain(&self.job.grants.tools);
        rules.any(|rule| READERS.contains(&rule.as_str()))
    }

    /// The tools that `claude plugin eval` offers for the same case and grants.
    pub fn tools(&self) -> String {
        let grants = &self.job.grants;
        let mut tools = vec!["Agent", "Read", SKILL_TOOL, "TaskStop", "TaskOutput", "ToolSearch"];
        if !grants.offers("Bash") || self.lists(&READERS) || !self.added.is_empty() {
            tools.extend(["Glob", "Grep"]);
        }
        tools.extend(
            ["Write", "Edit", "NotebookEdit", "Bash", "WebFetch", "WebSearch"]
                .iter()
                .filter(|tool| grants.offers(tool)),
        );
        if self.lists(&["TodoWrite", "TaskCreate"]) || self.job.model.as_deref().is_some_and(is_older_model) {
            tools.extend(["TaskCreate", "TaskGet", "TaskList", "TaskUpdate"]);
        }
        tools.join(",")
    }

    pub fn settings(&self, environment: &Environment) -> Map<String, Value> {
        let mut settings = Map::new();
        settings.insert("autoMemoryDirectory".into(), json!(self.folder.memory.to_string_lossy()));
        settings.insert("permissions".into(), json!({"allow": self.allowed(), "deny": self.denied()}));
        if self.job.grants.offers("Bash") {
            settings.insert("sandbox".into(), self.sandbox(environment));
        }
        settings
    }

    fn allowed(&self) -> Vec<String> {
        let RunFolder { home, cwd, tmp, plugins, .. } = self.folder;
        let mut rules: Vec<String> = self.added.iter().map(|dir| rule("Read", dir)).collect();
        rules.push(rule("Read", &saved_output::folder_in(self.folder)));
        if self.reads() {
            // A shared workspace lies in another home than the run's own.
            let around_cwd = cwd.parent().filter(|parent| parent != home);
            rules.extend(around_cwd.map(|dir| rule("Read", dir)));
            rules.extend([home, tmp].into_iter().chain(plugins).chain(&self.bulk).map(|dir| rule("Read", dir)));
        }
        for granted in &self.job.grants.tools {
            match granted.trim() {
                // Bare, these would open the whole disk.
                "Write" | "Edit" | "NotebookEdit" => rules.extend([cwd, tmp].map(|dir| rule("Edit", dir))),
                "Read" | "Glob" | "Grep" => {}
                other => rules.push(other.to_owned()),
            }
        }
        let listed = self.job.case.task.allowed_tools.iter();
        rules.extend(listed.filter(|rule| tool_of(rule) == SKILL_TOOL).cloned());
        for (server, tools) in self.job.mocks.iter().flat_map(|mocks| mocks.servers()) {
            rules.extend(tools.iter().map(|tool| tool_name(&server, tool)));
        }
        rules
    }

    /// Everything not allowed is refused anyway. These rules also hold against a hook that approves calls, and
    /// against `@path` in a skill.
    fn denied(&self) -> Vec<String> {
        let closed = self.closed();
        let opened = || self.added.iter().chain(&self.bulk).chain([&self.folder.root]);
        // A deny rule beats any allow rule below it.
        let unreadable = closed.iter().filter(|dir| !opened().any(|open| open.starts_with(dir)));
        let unwritable = closed.iter().filter(|dir| !self.folder.root.starts_with(dir)).chain(&self.folder.plugins);
        // Claude Code lets the agent write to its memory unasked, and other runs would read that.
        let shared_memory = Some(&self.folder.memory).filter(|memory| !memory.starts_with(&self.folder.root));
        let unwritable = unwritable.chain(shared_memory);
        let paths = unreadable.map(|dir| rule("Read", dir)).chain(unwritable.map(|dir| rule("Edit", dir)));
        let withheld = self.job.case.task.disallowed_tools.iter().chain(&self.job.grants.withheld).cloned();
        paths.chain([rule("Read", Path::new("/proc"))]).chain(withheld).collect()
    }

    fn closed(&self) -> Vec<PathBuf> {
        let personal =
            [dirs::home(), dirs::claude_config()].into_iter().filter_map(|dir| dir.ok()?.canonicalize().ok());
        let personal = personal.filter(|dir| dir.parent().is_some());
        personal.chain(self.job.hidden.iter().cloned()).collect()
    }

    fn sandbox(&self, environment: &Environment) -> Value {
        let RunFolder { root, home, tmp, plugins, .. } = self.folder;
        let texts =
            |paths: Vec<&Path>| paths.iter().map(|path| path.to_string_lossy().into_owned()).collect::<Vec<_>>();
        let domains =
            self.job.grants.tools.iter().filter_map(|rule| rule.strip_prefix("WebFetch(domain:")?.strip_suffix(')'));
        let mut closed = self.closed();
        closed.extend(["/tmp".into(), "/var/tmp".into(), self.job.scratch.base().to_owned()]);
        let bin = root.join("bin");
        let mut private = self.job.hidden.clone();
        private.extend(dirs::claude_config().and_then(|dir| dir.canonicalize()));
        let programs = search_path::programs_within(environment.search_path(), &closed, &private);
        let readable =
            [home, tmp, &bin].into_iter().chain(&programs).chain(plugins).chain(&self.added).chain(&self.bulk);
        let credentials = environment.credential_names().map(|name| json!({"name": name, "mode": "deny"}));
        json!({
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "autoAllowBashIfSandboxed": false,
            "network": {"allowedDomains": domains.collect::<Vec<_>>()},
            "filesystem": {
                "allowWrite": texts(vec![home, tmp]),
                "denyRead": texts(closed.iter().map(|dir| literal_ancestor(dir)).collect()),
                "allowRead": texts(readable.map(PathBuf::as_path).collect()),
            },
            "credentials": {"envVars": credentials.collect::<Vec<_>>()},
        })
    }
}

/// Each path costs the sandbox a mount, and it takes only so many. So a folder stands for a crowd of links into it,
/// if it lies inside a plugin and holds nothing hidden.
fn bulk(job: &Job) -> Vec<PathBuf> {
    const CROWD: usize = 20;
    const MAX_PATHS: usize = 1_000;
    let mut by_folder: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for target in job.plugins.iter().flat_map(|plugin| plugin.bulk()) {
        by_folder.entry(target.parent().unwrap_or(target)).or_default().push(target);
    }
    let may_open = |folder: &Path| {
        job.hidden.iter().any(|hidden| folder.starts_with(hidden))
            && !job.hidden.iter().any(|hidden| hidden.starts_with(folder))
    };
    let mut paths = Vec::new();
    for (folder, targets) in by_folder {
        if targets.len() > CROWD && may_open(folder) { paths.push(folder) } else { paths.extend(targets) }
    }
    paths.into_iter().take(MAX_PATHS).map(Path::to_owned).collect()
}

/// A permission rule for all below an absolute path. Rules are gitignore patterns, but an escaped `?` or backslash
/// matches nothing, so the wildcard stands in for both.
fn rule(tool: &str, dir: &Path) -> String {
    let pattern = dir.to_string_lossy().replace('\\', "?").replace('*', r"\*").replace('[', r"\[").replace(']', r"\]");
    format!("{tool}(/{pattern}/**)")
}

/// The sandbox reads a path with glob characters as a pattern and has no escape, so close a folder further up.
fn literal_ancestor(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| !dir.to_string_lossy().contains(GLOB_CHARACTERS)).unwrap_or(dir)
}

/// Models before the fifth generation get the task tools without asking.
fn is_older_model(model: &str) -> bool {
    model.split(['-', '.']).find_map(|part| part.parse::<u32>().ok()).is_some_and(|generation| generation < 5)
}
