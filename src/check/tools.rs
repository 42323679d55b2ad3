//! Lints for the tools that a case's graders count on: do they exist, and will the run have them?

use crate::model::case::Case;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::grader::{CallPattern, Check, Grader};
use crate::model::grants::MissingGrant;
use crate::model::mock::{server_id, tool_name};
use crate::model::plugin::Plugin;
use crate::model::settings::{Grants, Servers, built_in_tools, tool_of};
use crate::model::suite::Suite;
use crate::model::text::closest;

pub fn calls(grader: &Grader) -> impl Iterator<Item = &CallPattern> {
    let calls = match &grader.check {
        Check::ToolUsed { call, .. } => [Some(call), None],
        Check::ToolOrder { before, after } => [Some(before), Some(after)],
        _ => [None, None],
    };
    calls.into_iter().flatten()
}

/// Whether the grader fails if its tools are never called.
pub fn needs_a_call(grader: &Grader) -> bool {
    matches!(
        grader.check,
        Check::ToolOrder { .. } | Check::ToolUsed { min: None | Some(1..), max: None | Some(1..), .. }
    )
}

pub fn check(case: &Case, suite: &Suite, grants: &Grants) -> Vec<Diagnostic> {
    let plugins: Vec<&Plugin> = case.plugins.iter().filter_map(|id| suite.plugin(id)).map(AsRef::as_ref).collect();
    let mut found: Vec<Diagnostic> = Vec::new();
    for grader in &case.graders {
        let of_call = |call: &CallPattern| {
            if call.tool.starts_with("mcp__") {
                mcp_tool(&call.tool, grader, case, &plugins, grants)
            } else {
                built_in(&call.tool, grader, grants)
            }
        };
        for finding in calls(grader).filter_map(of_call).chain(unwritable(grader, case, &plugins, grants)) {
            // One grant mends them all.
            if finding.code != Code::NeedsGrant || found.iter().all(|earlier| earlier.help != finding.help) {
                found.push(finding);
            }
        }
    }
    found
}

fn needs_grant(grader: &Grader, need: &str, help: String) -> Diagnostic {
    Diagnostic::warning(Code::NeedsGrant, grader.place.clone(), format!("this grader needs {need}"), help)
}

fn advice_to_grant(tool: &str) -> String {
    format!("pass `{}`", MissingGrant::Tool(tool.to_owned()).flag())
}

fn unknown(grader: &Grader, tool: &str, help: String) -> Diagnostic {
    let outcome = if needs_a_call(grader) { "can never pass" } else { "counts nothing" };
    let message = format!("the model has no tool named `{tool}`, so this grader {outcome}");
    Diagnostic::warning(Code::UnknownTool, grader.place.clone(), message, help)
}

/// A ban on a tool that no version has is harmless, unless it is a slip for a real one.
fn built_in(tool: &str, grader: &Grader, grants: &Grants) -> Option<Diagnostic> {
    if built_in_tools().any(|known| known == tool) {
        if !needs_a_call(grader) || !grants.lacks(tool) {
            return None;
        }
        return Some(needs_grant(grader, &format!("`{tool}`, which was not granted"), advice_to_grant(tool)));
    }
    let meant = if tool == "Task" { Some("Agent") } else { closest(tool_of(tool), built_in_tools()) };
    let help = match meant {
        Some(meant) if tool.contains('(') => format!("write `tool: {meant}`, and match its input with `input_match`"),
        Some(meant) => format!("did you mean `{meant}`?"),
        None if needs_a_call(grader) || tool.contains(['|', '*']) => {
            "name one tool exactly, as the transcript shows it".to_owned()
        }
        None => return None,
    };
    Some(unknown(grader, tool, help))
}

fn mcp_tool(tool: &str, grader: &Grader, case: &Case, plugins: &[&Plugin], grants: &Grants) -> Option<Diagnostic> {
    let mocked: Vec<_> = case.mocks.tools().map(|(name, _)| name).collect();
    if case.setup_fault.is_some() || mocked.iter().any(|name| name == tool) {
        return None;
    }
    let mut declared =
        plugins.iter().flat_map(|plugin| plugin.servers.iter().map(|server| (&plugin.name, &server.name)));
    let prefix = |plugin: &str, server: &str| tool_name(&server_id(Some(plugin), server), "");
    let short = tool.rsplit("__").next().unwrap_or_default();
    if let Some((plugin, server)) = declared.clone().find(|(plugin, server)| tool.starts_with(&prefix(plugin, server)))
    {
        let is_mocked = case.mocks.stand_in_for(plugin, server);
        let is_real = grants.servers == Servers::Real || (grants.servers == Servers::RealWhereUnmocked && !is_mocked);
        if is_real || !needs_a_call(grader) {
            return None;
        }
        let flag = if is_mocked { "--mocks off" } else { "--allow-real-servers" };
        let help = format!("add mocks/{server}/{short}.md, or pass `{flag}`");
        return Some(needs_grant(grader, &format!("`{tool}`, which has no mock"), help));
    }
    let unprefixed = declared
        .find(|(_, server)| tool == tool_name(server, short))
        .map(|(plugin, server)| prefix(plugin, server) + short);
    let help = match unprefixed.or_else(|| mocked.into_iter().find(|name| name.rsplit("__").next() == Some(short))) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if needs_a_call(grader) => "declare its server in the plugin's .mcp.json, or add a mock for it".to_owned(),
        None => return None,
    };
    Some(unknown(grader, tool, help))
}

/// A grader that needs a file which nothing in the run can make.
fn unwritable(grader: &Grader, case: &Case, plugins: &[&Plugin], grants: &Grants) -> Option<Diagnostic> {
    let needs_new_file = matches!(grader.check, Check::FileExists { exists: true, .. })
        || (grader.check.file().is_some() && case.task.scaffold_script.is_none());
    let can_write = grants.offers("Write")
        || grants.offers("Bash")
        || grants.servers != Servers::Mocked
        || plugins.iter().any(|plugin| !plugin.hooks.is_empty());
    if can_write || !needs_new_file {
        return None;
    }
    let need = "a file, and no tool that can write one was granted";
    Some(needs_grant(grader, need, advice_to_grant("Write")))
}
