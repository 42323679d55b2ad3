//! What the agent did in a run, and what went wrong around it, in brief. It is stored with the run's record.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::case::Task;
use super::plugin::Component;
use super::text::one_line;
use super::transcript::{HookResult, Kind, ToolCall, Transcript};

/// How much of an error is kept. The transcript has the rest.
const QUOTED_CHARS: usize = 240;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The CLI's `num_turns`.
    pub turns: u64,
    /// Skill calls in order, each as the skill's id, with the number of the model call that made it.
    pub fired: Vec<(String, u32)>,
    /// The error for each skill that was called and never loaded.
    pub failed_skills: BTreeMap<String, String>,
    /// Calls by tool name.
    pub tools: BTreeMap<String, u32>,
    /// Subagent starts by agent id.
    pub agents: BTreeMap<String, u32>,
    /// Hook runs by `Event:match`.
    pub hooks: BTreeMap<String, u32>,
    /// The first failure of each of those.
    pub failed_hooks: BTreeMap<String, HookFailure>,
    /// Tools that were refused, or called although not offered.
    pub denied: BTreeSet<String>,
    /// The paths that Read was refused.
    pub denied_reads: BTreeSet<String>,
    /// The ids of the skills that the run called, expanded, read or searched.
    pub touched: BTreeSet<String>,
    /// For each skill that loaded, the files that its body names and that no call did.
    pub unopened: BTreeMap<String, Vec<String>>,
    /// What Claude Code said of the parts of a plugin that it could not load.
    pub plugin_errors: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookFailure {
    /// `None` if it timed out.
    pub exit_code: Option<i64>,
    pub stderr: String,
}

impl Activity {
    /// Skills are given under their ids among `skills`, however the model or the prompt spelled them.
    pub fn of(transcript: &Transcript, task: &Task, skills: &[&Component]) -> Self {
        let mut activity = Self::default();
        let mut turn = 0;
        for kind in transcript.kinds() {
            match kind {
                Kind::Init(init) => {
                    activity.plugin_errors = init.plugin_errors.iter().map(|error| quote(error)).collect();
                }
                Kind::Responding => turn += 1,
                Kind::Call(call) => {
                    count(&mut activity.tools, &call.tool);
                    if let Some(called) = call.skill() {
                        activity.fired.push((id_of(called, skills), turn.max(1)));
                    }
                    if let Some(agent) = call.input["subagent_type"].as_str() {
                        count(&mut activity.agents, agent);
                    }
                }
                Kind::HookEnded(hook) => activity.add_hook(hook),
                Kind::Finish(finish) => activity.turns += finish.turns,
                _ => {}
            }
        }
        activity.turns = activity.turns.max(turn.into());
        activity.add_refusals(transcript);
        activity.add_skills(transcript, task, skills);
        activity
    }

    /// Whether a Skill call gave the model this skill's body.
    pub fn has_loaded(&self, skill: &str) -> bool {
        self.fired.iter().any(|(id, _)| id == skill) && !self.failed_skills.contains_key(skill)
    }

    fn add_hook(&mut self, hook: &HookResult) {
        count(&mut self.hooks, &hook.name);
        let exit_code = match hook.outcome.as_str() {
            "error" => hook.exit_code.or(Some(1)),
            "cancelled" => None,
            _ => return,
        };
        self.failed_hooks.entry(hook.name.clone()).or_insert(HookFailure { exit_code, stderr: quote(&hook.stderr) });
    }

    fn add_refusals(&mut self, transcript: &Transcript) {
        // The CLI reports these two only as a tool's error.
        const REFUSALS: [&str; 2] = ["No such tool available", "denied by your permission settings"];
        let calls: BTreeMap<&str, &ToolCall> = transcript.calls().map(|call| (call.id.as_str(), call)).collect();
        for kind in transcript.kinds() {
            let id = match kind {
                Kind::Denied { call, tool } => {
                    self.denied.insert(tool.clone());
                    call
                }
                Kind::ToolResult { call, text, is_error: true } if REFUSALS.iter().any(|each| text.contains(each)) => {
                    call
                }
                _ => continue,
            };
            let Some(call) = calls.get(id.as_str()) else { continue };
            self.denied.insert(call.tool.clone());
            if let ("Read", Some(path)) = (call.tool.as_str(), call.input["file_path"].as_str()) {
                self.denied_reads.insert(path.to_owned());
            }
        }
    }

    fn add_skills(&mut self, transcript: &Transcript, task: &Task, skills: &[&Component]) {
        let results = transcript.results();
        let mut loaded = BTreeSet::new();
        for call in transcript.calls() {
            let Some(id) = call.skill().map(|called| id_of(called, skills)) else { continue };
            if let Some((error, true)) = results.get(call.id.as_str()) {
                self.failed_skills.entry(id).or_insert_with(|| quote(error));
            } else {
                loaded.insert(id);
            }
        }
        loaded.extend(task.slash_command().map(|called| id_of(called, skills)));
        self.failed_skills.retain(|id, _| !loaded.contains(id));

        for skill in skills {
            if loaded.contains(&skill.id) || self.failed_skills.contains_key(&skill.id) {
                self.touched.insert(skill.id.clone());
            }
            if loaded.contains(&skill.id) {
                let unopened = unopened_files(skill, transcript);
                if !unopened.is_empty() {
                    self.unopened.insert(skill.id.clone(), unopened);
                }
            }
        }
    }
}

/// A file counts as opened if any call holds its name, since a shell command can read it from any folder.
fn unopened_files(skill: &Component, transcript: &Transcript) -> Vec<String> {
    let inputs: String = transcript.calls().map(|call| call.input.to_string()).collect();
    let is_opened = |path: &str| inputs.contains(path.rsplit('/').next().unwrap_or(path));
    skill.references.iter().map(|reference| reference.path.clone()).filter(|path| !is_opened(path)).collect()
}

/// The name as it was called, if it is none of these skills'.
fn id_of(called: &str, skills: &[&Component]) -> String {
    let exact = skills.iter().find(|skill| skill.id == called);
    let skill = exact.or_else(|| skills.iter().find(|skill| skill.answers_to(called)));
    skill.map_or(called, |skill| &skill.id).to_owned()
}

fn count(counts: &mut BTreeMap<String, u32>, name: &str) {
    *counts.entry(name.to_owned()).or_default() += 1;
}

/// An error without its markup, and without the instructions to the model that the CLI adds to a refusal.
fn quote(error: &str) -> String {
    let error = error.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
    one_line(error.split(" IMPORTANT: ").next().unwrap_or(error), QUOTED_CHARS)
}
