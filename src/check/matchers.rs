//! Lints for a hook's `matcher` and `if`: conditions that are never met, or never looked at.

use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::hook_matcher::HookMatcher;
use crate::model::js::Pattern;
use crate::model::mock::{server_id, tool_name};
use crate::model::plugin::{Hook, Plugin};
use crate::model::settings::{built_in_tools, tool_of};
use crate::model::text::{closest, one_line, ticked};

const TOOL_EVENTS: [&str; 5] =
    ["PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied"];

/// Why a matcher, or a part of it, never matches.
struct Mismatch {
    why: String,
    help: String,
}

pub fn check(hook: &Hook, plugin: &Plugin) -> Option<Diagnostic> {
    let event = hook.event.as_str();
    let is_tool_event = TOOL_EVENTS.contains(&event);
    if !is_tool_event && hook.config["if"].is_string() {
        let message = format!("`if` is about a tool call, so on `{event}` this hook never runs");
        return Some(Diagnostic::warning(Code::HookNeverFires, hook.place.clone(), message, "remove `if`"));
    }
    if hook.config["matcher"].is_string() && hook.matcher.is_none() && is_tool_event {
        let message = "Claude Code ignores a `matcher` inside the hook, so it runs for every tool";
        let help = "move it out, next to the `hooks` list";
        return Some(Diagnostic::warning(Code::IgnoredField, hook.place.clone(), message, help));
    }
    let written = hook.matcher.as_deref()?;
    let Mismatch { why, help } = match event {
        _ if is_tool_event => of_tools(written, plugin)?,
        "SessionStart" => of_words(written, &["startup", "resume", "clear", "compact", "fork"])?,
        "PreCompact" | "PostCompact" => of_words(written, &["manual", "auto"])?,
        "UserPromptSubmit" | "Stop" if !["", "*", ".*"].contains(&written) => {
            let message = format!("Claude Code ignores a `matcher` on `{event}`, so this hook runs every time");
            let help = "remove it, and test the condition in the hook";
            return Some(Diagnostic::warning(Code::IgnoredField, hook.matcher_place.clone(), message, help));
        }
        _ => return None,
    };
    Some(Diagnostic::warning(Code::HookNeverFires, hook.matcher_place.clone(), why, help))
}

fn of_words(written: &str, words: &[&str]) -> Option<Mismatch> {
    if HookMatcher::new(Some(written)).matches_any(words) {
        return None;
    }
    Some(Mismatch {
        why: format!("the matcher `{}` fits nothing that this event reports, so the hook never runs", shown(written)),
        help: format!("remove it, or write one of {}", ticked(words)),
    })
}

fn of_tools(written: &str, plugin: &Plugin) -> Option<Mismatch> {
    let tools: Vec<&str> = built_in_tools().collect();
    let mismatch = match HookMatcher::new(Some(written)) {
        HookMatcher::Everything => None,
        HookMatcher::Names(names) => of_names(&names, &tools),
        HookMatcher::Pattern(pattern) => permission_rule(pattern, &tools).or_else(|| of_pattern(pattern, &tools)),
    };
    mismatch.or_else(|| unprefixed_server(written, plugin))
}

/// Lists often keep the names of tools that are gone, so one unknown name among known ones is no fault.
fn of_names(names: &[&str], tools: &[&str]) -> Option<Mismatch> {
    let is_real = |name: &str| tools.contains(&name) || name == "Task" || name.starts_with("mcp__");
    let has_real_name = names.iter().any(|name| is_real(name));
    for &name in names {
        let meant = tools.iter().find(|tool| tool.eq_ignore_ascii_case(name) && !names.contains(tool));
        let help = if let Some(meant) = meant {
            format!("letter case counts; write `{meant}`")
        } else if name.starts_with("mcp__") && name.matches("__").count() == 1 {
            format!("for all of a server's tools, write `{name}__.*`")
        } else if has_real_name {
            continue;
        } else if name.contains(' ') {
            "put `|` between the names".to_owned()
        } else if let Some(meant) = closest(name, tools.iter().copied()) {
            format!("did you mean `{meant}`?")
        } else {
            "name a tool as the transcript shows it, such as `Bash` or `Edit|Write`".to_owned()
        };
        let why = format!("no tool is called `{}`, so the hook never runs for it", shown(name));
        return Some(Mismatch { why, help });
    }
    None
}

/// `Bash(git *)`, which is the form of a permission rule.
fn permission_rule(pattern: &str, tools: &[&str]) -> Option<Mismatch> {
    let is_rule = |part: &&str| part.ends_with(')') && tools.contains(&tool_of(part));
    let rule = pattern.split('|').filter(is_rule).find(|rule| !HookMatcher::Pattern(rule).matches_any(tools))?;
    Some(Mismatch {
        why: format!("a matcher sees only the tool's name, so `{}` never matches", shown(rule)),
        help: format!(r#"write `"matcher": "{}"`, and `"if": "{}"` in the hook"#, tool_of(rule), shown(rule)),
    })
}

/// A pattern that fits no built-in tool may be meant for a server's, unless it could not fit one of those either.
fn of_pattern(pattern: &str, tools: &[&str]) -> Option<Mismatch> {
    if let Err(fault) = Pattern::new(pattern, "") {
        return Some(Mismatch {
            why: format!("the matcher `{}` is not a valid regex ({fault}), so the hook never runs", shown(pattern)),
            help: "write tool names parted by `|`, or a JavaScript regex, in which `.*` stands for any text".to_owned(),
        });
    }
    let has_foreign_symbol = pattern.contains(['"', '/', ' ']) || pattern.contains(r"\.");
    let is_whole_name = pattern.starts_with('^') && pattern.ends_with('$') && !pattern.contains(['.', '\\', '[']);
    let may_fit_a_server = pattern.contains("mcp") || !(has_foreign_symbol || is_whole_name);
    if may_fit_a_server || HookMatcher::Pattern(pattern).matches_any(tools) {
        return None;
    }
    Some(Mismatch {
        why: format!("the matcher `{}` fits the name of no tool, so the hook never runs", shown(pattern)),
        help: "match only the name, in its own letter case; test the tool's input with `if`, or in the hook".to_owned(),
    })
}

/// The tools of a plugin's own server carry the plugin's name.
fn unprefixed_server(written: &str, plugin: &Plugin) -> Option<Mismatch> {
    if written.contains("plugin") {
        return None;
    }
    let server = plugin.servers.iter().find(|server| written.contains(&tool_name(&server.name, "")))?;
    let real = tool_name(&server_id(Some(&plugin.name), &server.name), "");
    Some(Mismatch {
        why: format!("the tools of this plugin's `{}` server have longer names, so the hook misses them", server.name),
        help: format!("write `{real}` in place of `{}`", tool_name(&server.name, "")),
    })
}

fn shown(matcher: &str) -> String {
    one_line(matcher, 60)
}
