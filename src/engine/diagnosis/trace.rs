//! What went wrong around the model during the runs: a plugin or skill that did not load, a hook, a refusal.

use std::collections::BTreeMap;

use super::{Cause, CauseKind, Observations, share};
use crate::model::activity::HookFailure;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::grader::SKILL_TOOL;
use crate::model::grants::MissingGrant;
use crate::model::plugin::{Hook, short_id};
use crate::model::run::Purpose;
use crate::model::settings::{Grants, tool_of};

/// The exit code by which a hook stops what it was asked about.
const BLOCKS: i64 = 2;
const SCRIPT_FAULTS: [Code; 5] = [
    Code::MissingScript,
    Code::ScriptLetterCase,
    Code::ScriptNotExecutable,
    Code::ScriptCannotStart,
    Code::ScriptRelative,
];

pub(super) fn causes(seen: &Observations<'_>) -> Vec<Cause> {
    let mut causes = failed_calls(seen);
    causes.extend(failed_hooks(seen));
    if seen.went_wrong() {
        causes.extend(plugin_error(seen));
    }
    if seen.cell.purpose == Purpose::Score {
        causes.extend(denied_read(seen));
        causes.extend(denied_tool(seen));
    }
    causes
}

fn plugin_error(seen: &Observations<'_>) -> Option<Cause> {
    let error = seen.counted_runs().find_map(|run| run.record.activity.plugin_errors.first())?;
    let message = format!("Claude Code did not load the whole plugin: {error}");
    let problem = seen.plugins().iter().flat_map(|plugin| &plugin.problems).find(|problem| problem.is_error());
    Some(Cause::new(CauseKind::NotLoaded, message, "`claude plugin validate` says more").explained_by(problem))
}

fn failed_calls(seen: &Observations<'_>) -> Vec<Cause> {
    let mut failures: BTreeMap<&str, (&str, usize)> = BTreeMap::new();
    for (id, error) in seen.counted_runs().flat_map(|run| &run.record.activity.failed_skills) {
        failures.entry(id).or_insert((error, 0)).1 += 1;
    }
    let runs = seen.counted_runs().count();
    let mut causes = Vec::new();
    for (id, (error, times)) in failures {
        if seen.went_wrong() || seen.skill(id).is_some() {
            let message = format!("the Skill call for {} failed in {}: \"{error}\"", short_id(id), share(times, runs));
            causes.push(failed_call(id, message, seen));
        }
    }
    causes
}

fn failed_call(id: &str, message: String, seen: &Observations<'_>) -> Cause {
    let cause = |remedy| Cause::new(CauseKind::CallFailed, &message, remedy);
    let Some(skill) = seen.skill(id) else {
        return cause("no loaded skill has that name; correct the text that suggests it");
    };
    let was_denied = seen.counted_runs().any(|run| run.record.activity.denied.contains(SKILL_TOOL));
    if skill.manual {
        cause("remove `disable-model-invocation`, or the text that tells the model to call it").at(&skill.place)
    } else if was_denied && !is_listed(SKILL_TOOL, seen) {
        cause("a skill that has `allowed-tools` needs `Skill` in the case's `allowed_tools`").at(&seen.case.place)
    } else {
        cause("a !`command` in the body must succeed, and runs only if `--allow-tools` grants it")
            .at(&skill.place)
            .explained_by(seen.finding_on(skill, &[Code::ShellExpanded, Code::NeedsGrant]))
    }
}

fn failed_hooks(seen: &Observations<'_>) -> Vec<Cause> {
    let mut failures: BTreeMap<&str, &HookFailure> = BTreeMap::new();
    for (name, failure) in seen.counted_runs().flat_map(|run| &run.record.activity.failed_hooks) {
        failures.entry(name).or_insert(failure);
    }
    failures.into_iter().filter_map(|(name, failure)| failed_hook(name, failure, seen)).collect()
}

/// `name` is as in `PreToolUse:Write`.
fn failed_hook(name: &str, failure: &HookFailure, seen: &Observations<'_>) -> Option<Cause> {
    let hooks: Vec<&Hook> =
        seen.plugins().iter().flat_map(|plugin| &plugin.hooks).filter(|hook| hook.serves(name)).collect();
    let is_on_a_hook = |finding: &&Diagnostic| hooks.iter().any(|hook| hook.place == finding.place);
    let script_fault = seen.findings(&SCRIPT_FAULTS).into_iter().find(is_on_a_hook);
    let event = name.split(':').next().unwrap_or(name);
    let said = if failure.stderr.is_empty() { String::new() } else { format!(": \"{}\"", failure.stderr) };

    let cause = match failure.exit_code {
        // Our own hooks, which stop probes and guard mocks, also end in these two ways.
        None | Some(BLOCKS) if hooks.is_empty() => return None,
        None => {
            let message = format!("the {event} hook timed out");
            Cause::new(CauseKind::HookFailed, message, "make it faster, or raise its `timeout`")
        }
        Some(BLOCKS) if script_fault.is_none() && event != "SessionStart" => {
            if !seen.went_wrong() {
                return None;
            }
            // Nothing else can happen once the prompt is blocked.
            let kind = if event == "UserPromptSubmit" { CauseKind::HookFailed } else { CauseKind::HookBlocked };
            let message = format!("the {name} hook blocked it{said}");
            Cause::new(kind, message, "exit code 2 blocks; if that was not meant, mend the hook")
        }
        Some(code) => {
            let message = format!("the {event} hook failed with exit code {code}{said}");
            Cause::new(CauseKind::HookFailed, message, "run its command by hand, with the event as JSON on stdin")
        }
    };
    let place = hooks.first().map(|hook| hook.place.clone());
    Some(Cause { place, ..cause }.explained_by(script_fault))
}

fn denied_read(seen: &Observations<'_>) -> Option<Cause> {
    let path = seen.failed_runs().find_map(|run| run.record.activity.denied_reads.first())?;
    // The start of the path is a temporary folder that differs in each run.
    let shown = match path.rmatch_indices('/').nth(2) {
        Some((at @ 1.., _)) => format!("…{}", &path[at..]),
        _ => path.clone(),
    };
    let remedy = if is_listed("Read", seen) {
        "a run reads only its workspace and the plugin; bring other files in with `add_dirs` or a scaffold"
    } else {
        "a run reads only its workspace; for the plugin's own files, list `Read` in the case's `allowed_tools`"
    };
    Some(
        Cause::new(CauseKind::ReadDenied, format!("Claude was not allowed to read {shown}"), remedy)
            .at(&seen.case.place),
    )
}

/// A refused read or Skill call has a cause of its own.
fn denied_tool(seen: &Observations<'_>) -> Option<Cause> {
    let tool = seen.failed_runs().find_map(|run| {
        let activity = &run.record.activity;
        activity.denied.iter().find(|tool| match tool.as_str() {
            "Read" => activity.denied_reads.is_empty(),
            SKILL_TOOL => activity.failed_skills.is_empty(),
            _ => true,
        })
    })?;
    let remedy = if Grants::default().lacks(tool) {
        format!("pass `{}`, if it should have it", MissingGrant::Tool(tool.clone()).flag())
    } else {
        "list it in the case's `allowed_tools`, if it should have it".to_owned()
    };
    let message = format!("Claude asked for {tool} and was denied");
    Some(Cause::new(CauseKind::ToolDenied, message, remedy).at(&seen.case.place))
}

fn is_listed(tool: &str, seen: &Observations<'_>) -> bool {
    seen.case.task.allowed_tools.iter().any(|rule| tool_of(rule) == tool)
}
