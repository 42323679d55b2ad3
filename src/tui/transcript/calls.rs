//! Tool calls and hooks in one line, and in full.

use serde_json::Value;

use crate::model::case::Case;
use crate::model::plugin::short_id;
use crate::model::text::{counted, one_line};
use crate::model::transcript::ToolCall;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{Line, Span, bold, dim, line, plain, span};
use crate::tui::widgets::{diff, theme};
use crate::view::hooks::HookDecision;
use crate::view::steps::HookRun;

const SUMMARY_CHARACTERS: usize = 240;
/// The input that says most about a call, for the tools that have one.
const MAIN_INPUTS: [&str; 8] =
    ["file_path", "notebook_path", "command", "pattern", "url", "query", "description", "path"];

/// `Write report.md`. Paths are given from `cwd`, the run's workspace.
pub fn headline(call: &ToolCall, case: &Case, cwd: &str) -> Line {
    if let Some(skill) = call.skill() {
        let arguments = one_line(call.input["args"].as_str().unwrap_or_default(), SUMMARY_CHARACTERS);
        return line([span(format!("★ Skill {} ", short_id(skill)), theme::SKILL), plain(arguments)]);
    }
    let server_tool = server_tool(&call.tool);
    let subject = match MAIN_INPUTS.iter().find_map(|key| call.input[key].as_str()) {
        Some(text) if server_tool.is_none() => {
            one_line(text.strip_prefix(&format!("{cwd}/")).unwrap_or(text), SUMMARY_CHARACTERS)
        }
        _ => one_line(&call.input.to_string(), SUMMARY_CHARACTERS),
    };
    let name = call.input["subagent_type"].as_str().map(short_id).or(server_tool).unwrap_or(&call.tool);
    let source = server_tool.map(|_| dim(if is_mocked(&call.tool, case) { " (mock)" } else { " (MCP)" }));
    line([span("● ", theme::ACCENT), bold(name)].into_iter().chain(source).chain([plain(" "), plain(subject)]))
}

/// An MCP tool's name on its server.
fn server_tool(name: &str) -> Option<&str> {
    Some(name.strip_prefix("mcp__")?.rsplit_once("__")?.1)
}

/// An error without the CLI's preamble about the hook that raised it.
pub fn gist(error: &str) -> &str {
    let after_hook = error.split_once(" hook error: [").and_then(|(_, rest)| rest.split_once("]: "));
    after_hook.map_or(error, |(_, message)| message)
}

fn is_mocked(tool: &str, case: &Case) -> bool {
    case.mocks.tools().any(|(name, _)| name == tool)
}

/// The change that a call makes to a file, as the text before and after.
fn edit(call: &ToolCall) -> Option<(&str, &str)> {
    match call.tool.as_str() {
        "Write" => Some(("", call.input["content"].as_str()?)),
        "Edit" => call.input["old_string"].as_str().zip(call.input["new_string"].as_str()),
        _ => None,
    }
}

pub fn input(call: &ToolCall) -> Vec<Block> {
    if let Some((before, after)) = edit(call) {
        return diff::lines(before, after).into_iter().map(Block::line).collect();
    }
    let argument = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Block::bullet(dim(format!("{}: ", one_line(name, 20))), &text, theme::PLAIN)
    };
    call.input.as_object().into_iter().flatten().flat_map(argument).collect()
}

/// The size of what a successful call wrote or got back.
pub fn extent(call: &ToolCall, result: &str) -> Span {
    dim(counted(edit(call).map_or(result, |(_, after)| after).lines().count(), "line"))
}

pub fn result(text: &str, is_error: bool) -> Vec<Block> {
    Block::bullet(dim("⎿ "), text, if is_error { theme::BAD } else { theme::DIM })
}

/// `PreToolUse:Write`, its decision and its duration, folded over what it printed.
pub fn hook(run: &HookRun, flag: Option<Span>) -> Vec<Block> {
    let HookRun { result: hook, decision, milliseconds } = run;
    let decision = match (decision, hook.exit_code) {
        (HookDecision::Passed(said), _) => dim(said.as_deref().unwrap_or("ok")),
        (HookDecision::Blocked, _) => span("⊘ blocked", theme::BAD),
        (HookDecision::Failed, Some(code)) => span(format!("✗ failed ({code})"), theme::BAD),
        (HookDecision::Failed, None) => span(format!("✗ {}", hook.outcome), theme::BAD),
    };
    let aside = flag.into_iter().chain([decision, dim(format!(" {milliseconds} ms"))]);
    let short = hook.name.split_once(':').and_then(|(event, tool)| Some(format!("{event}:{}", server_tool(tool)?)));
    let head = Block::summary(dim(format!("  ↪ hook {}", short.as_ref().unwrap_or(&hook.name))), line(aside));
    let printed = [result(&hook.stdout, false), result(&hook.stderr, true)].concat();
    if printed.is_empty() { vec![head] } else { head.over(printed) }
}
