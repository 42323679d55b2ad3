//! Validates one mock: a `<tool>.md`, or the `_server.md` that answers several tools.

use super::markdown::MarkdownFile;
use crate::model::diagnostic::Code;
use crate::model::js::Pattern;
use crate::model::mock::{Expectation, MockTool, Responder};
use crate::model::yaml::Value;
use crate::plugin::document::{Checked, Field};

const KEYS: [&str; 5] = ["type", "expect", "error", "tools", "abort_when"];
const TYPES: [&str; 5] = ["string", "number", "boolean", "array", "object"];
pub const NAME_RULE: &str = "use only letters, digits, `-` and single `_`";

/// Whether a server or tool may have this name; `__` separates the two in a full name.
pub fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains("__") && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

pub fn tool(file: &MarkdownFile) -> Checked<MockTool> {
    match file.fields().get("tools") {
        Some(tools) => {
            Err(tools.error(Code::InvalidMock, "a tool's own file takes no `tools`", "move it to _server.md"))
        }
        None => responder(file),
    }
}

/// The agent, and the tools that it answers.
pub fn server(file: &MarkdownFile) -> Checked<(MockTool, Vec<String>)> {
    let fields = file.fields();
    let agent = responder(file)?;
    if matches!(agent.responder, Responder::Fixed { .. }) {
        let help = "add `type: agent`, or put a fixed answer in a file named after its tool";
        return Err(fields.error(Code::InvalidMock, "_server.md must be an agent", help));
    }
    let list = fields.require("tools", "[search, open]")?;
    let tools = list.texts()?;
    if tools.is_empty() || !tools.iter().all(|tool| is_name(tool)) {
        return Err(list.error(Code::InvalidMock, "`tools` must list at least one tool, by its short name", NAME_RULE));
    }
    if tools.len() > 1
        && let Some(expect) = fields.get("expect")
    {
        let help = "move it to a file named after the tool that it is meant for";
        return Err(expect.error(Code::InvalidMock, "`expect` here would guard every tool", help));
    }
    Ok((agent, tools))
}

fn responder(file: &MarkdownFile) -> Checked<MockTool> {
    let fields = file.fields().only(&KEYS)?;
    let is_agent = fields.get("type").map_or(Ok(false), |kind| kind.one_of(&[("fixed", false), ("agent", true)]))?;
    let responder = match (is_agent, fields.get("error"), fields.get("abort_when")) {
        (false, error, None) => Responder::Fixed { error: error.map_or(Ok(false), Field::flag)? },
        (false, _, Some(abort)) => {
            let help = "add `type: agent`, or guard the input with `expect`";
            return Err(abort.error(Code::InvalidMock, "a fixed mock takes no `abort_when`", help));
        }
        (true, Some(error), _) => {
            let help = "remove it, and say in the body when the tool fails";
            return Err(error.error(Code::InvalidMock, "an agent mock takes no `error`", help));
        }
        (true, None, _) if file.body().is_empty() => {
            let help = "describe the server that it plays, below the frontmatter";
            return Err(fields.error(Code::InvalidMock, "an agent mock needs instructions", help));
        }
        (true, None, abort) => {
            Responder::Agent { abort_when: abort.map(Field::text).transpose()?, recordings: Vec::new() }
        }
    };
    let mut expect = Vec::new();
    if let Some(guards) = fields.get("expect") {
        flatten(guards.mapping()?, "", &mut expect)?;
    }
    let template = file.body().to_owned();
    Ok(MockTool {
        description: String::new(),
        input_schema: None,
        expect,
        template,
        fixtures: Default::default(),
        responder,
    })
}

/// A nested mapping means the same as dotted keys.
fn flatten(guards: Field<'_>, prefix: &str, found: &mut Vec<(String, Expectation)>) -> Checked<()> {
    for guard in guards.fields() {
        let path = format!("{prefix}{}", guard.key);
        if guard.is_mapping() {
            flatten(guard, &format!("{path}."), found)?;
        } else {
            found.push((path, expectation(guard)?));
        }
    }
    Ok(())
}

fn expectation(guard: Field<'_>) -> Checked<Expectation> {
    if let Value::Text(text) = guard.value() {
        if TYPES.contains(&text.as_str()) {
            return Ok(Expectation::Type(text.clone()));
        }
        let slashed = text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
        let is_regex =
            |(pattern, flags): &(&str, &str)| !pattern.is_empty() && flags.bytes().all(|c| c.is_ascii_lowercase());
        if let Some((pattern, flags)) = slashed.filter(is_regex) {
            return check_pattern(pattern, flags)
                .map(|()| Expectation::Pattern { pattern: pattern.to_owned(), flags: flags.to_owned() })
                .map_err(|fault| {
                    let help = format!("simplify it; for this very text, write a list of one: `[\"{text}\"]`");
                    guard.error(Code::InvalidMock, format!("`{text}` is read as a regex, and {fault}"), help)
                });
        }
    }
    let literals = guard.one_or_many();
    if literals.is_empty() || literals.iter().any(|literal| literal.node.scalar().is_none()) {
        return Err(
            guard.mismatch("a type, a /regex/, a literal or a list of literals", "give at least one plain value")
        );
    }
    Ok(Expectation::OneOf(literals.iter().map(|literal| literal.node.to_json()).collect()))
}

/// Guards use a small dialect of JavaScript's.
fn check_pattern(pattern: &str, flags: &str) -> Result<(), String> {
    if !flags.chars().all(|flag| "is".contains(flag)) {
        return Err("a guard takes no flags but `i` and `s`".to_owned());
    }
    Pattern::new(pattern, flags).map_err(|fault| format!("it does not compile: {fault}"))?;
    let mut in_class = false;
    let mut chars = pattern.chars();
    while let Some(next) = chars.next() {
        let is_refused = match next {
            '\\' => matches!(chars.next(), Some('1'..='9' | 'k')),
            '[' | ']' => {
                in_class = next == '[';
                false
            }
            other => matches!(other, '(' | '|'),
        };
        if is_refused && !in_class {
            return Err("a guard takes no groups, alternatives or backreferences".to_owned());
        }
    }
    Ok(())
}
