//! Disarms `allowed-tools`, by which a skill or command could grant itself tools that the user did not.
//!
//! The value becomes a harmless tool instead of nothing, because a skill that has the key needs the `Skill`
//! permission, and a run must keep that behaviour.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::frontmatter;
use crate::model::js;
use crate::model::plugin::Component;
use crate::model::yaml::{Node, Value};

pub(super) const KEY: &str = "allowed-tools";
const HARMLESS: &str = "TaskStop";

/// A Markdown file with its `allowed-tools` disarmed; `None` if its frontmatter does not mention the key.
///
/// Claude Code's YAML parser is not ours, so this never trusts ours to have found every way to write the key. The
/// result either mentions it nowhere else, or is written anew in a form that has only one reading.
pub fn without_allowed_tools(text: &str) -> Option<String> {
    let (before, yaml, after) = frontmatter::around_yaml(text).filter(|(_, yaml, _)| mentions_key(yaml))?;
    let mut fields = frontmatter::fields(text);
    if let Some(Node { value: Value::Map(fields), .. }) = &mut fields
        && let Some(tools) = fields.get_mut(KEY)
    {
        tools.value = Value::Text(HARMLESS.to_owned());
    }
    let replaced = frontmatter::replace_entry(yaml, KEY, HARMLESS).unwrap_or_else(|| yaml.to_owned());
    let disarmed = format!("{KEY}: {HARMLESS}");
    let other_lines: String = replaced.split_inclusive('\n').filter(|line| line.trim_end() != disarmed).collect();
    let in_place = [before, &replaced, after].concat();
    if !mentions_key(&other_lines) && fields.is_some() && frontmatter::fields(&in_place) == fields {
        return Some(in_place);
    }
    frontmatter::rewritten(text, |fields| {
        if let Some(tools) = fields.get_mut(KEY) {
            *tools = HARMLESS.into();
        }
    })
}

/// A project's agent without the keys that Claude Code ignores in a plugin's, by which it could widen the user's
/// grants or start a server.
pub fn without_agent_permissions(text: &str) -> Option<String> {
    frontmatter::rewritten(text, |fields| {
        fields.retain(|key, _| !["permissionMode", "mcpServers", "hooks", KEY].contains(&key.as_str()));
    })
}

/// The manifest with the `allowedTools` of its inline commands disarmed; `None` if it has none.
pub fn manifest_without_allowed_tools(text: &str) -> Option<String> {
    let mut manifest: serde_json::Value = js::parse_json(frontmatter::without_bom(text)).ok()?;
    let commands = manifest.get_mut("commands")?.as_object_mut()?.values_mut();
    let mut changed = false;
    for command in commands {
        if let Some(tools) = command.get_mut("allowedTools") {
            *tools = serde_json::json!([HARMLESS]);
            changed = true;
        }
        if let Some(content) = command["content"].as_str().and_then(without_allowed_tools) {
            command["content"] = content.into();
            changed = true;
        }
    }
    if changed { Some(format!("{manifest:#}\n")) } else { None }
}

/// The rules in a value of the key. Commas and spaces part them, except in brackets.
pub(super) fn rules(value: &Node) -> Vec<String> {
    static RULE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:\([^)]*\)?|[^\s,(])+").expect("valid"));
    match &value.value {
        Value::List(items) => items.iter().flat_map(rules).collect(),
        Value::Text(text) => RULE.find_iter(text).map(|rule| rule.as_str().to_owned()).collect(),
        _ => Vec::new(),
    }
}

/// A line of the CLI's output, in which a Skill call's result shows the author's `allowed-tools` again.
pub fn with_original_allowed_tools<'a>(line: String, skill: impl Fn(&str) -> Option<&'a Component>) -> String {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r#""commandName":"([^"]*)"(,"allowedTools":\["{HARMLESS}"\])"#)).expect("valid")
    });
    let Some(found) = RESULT.captures(&line) else { return line };
    let (Some(skill), Some(field)) = (skill(&found[1]), found.get(2)) else { return line };
    let original = match &skill.allowed_tools[..] {
        [] => String::new(),
        rules => format!(r#","allowedTools":{}"#, serde_json::json!(rules)),
    };
    [&line[..field.start()], &original, &line[field.end()..]].concat()
}

/// Whether the key occurs, even spelled with the escapes of a double-quoted string.
fn mentions_key(yaml: &str) -> bool {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\(?:(?:x|u00|U000000)([[:xdigit:]]{2})|[\r\n]\s*)").expect("valid"));
    let unescaped = ESCAPE.replace_all(yaml, |escape: &Captures| {
        let byte = escape.get(1).and_then(|hex| u8::from_str_radix(hex.as_str(), 16).ok());
        byte.map(char::from).into_iter().collect::<String>()
    });
    unescaped.contains(KEY)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_usual_forms_change_only_their_own_lines() {
        for value in [" Bash(git *), Write", " [Write,\r\n  Bash\r\n]", "\r\n- Write\r\n\r\n- Bash", " >\r\n  Write"] {
            let file = |value| format!("\u{feff}---\r\n# note\r\nallowed-tools:{value}\r\nname: x\r\n---\r\nbody");
            assert_eq!(without_allowed_tools(&file(value)), Some(file(" TaskStop")), "{value:?}");
        }
    }

    #[test]
    fn every_spelling_that_claude_code_honours_is_disarmed() {
        for yaml in [
            "\"allowed-tools\": Write",
            "\"allowed\\x2dtools\": Write",
            "? \"allowed-\\\n  tools\"\n: Write",
            "<<: {allowed-tools: Write}",
            "x: &key allowed-tools\n*key : Write",
            "allowed-tools: Read\nallowed-tools: Write",
            "allowed-tools:\n# comment\n  - Write",
            "allowed-tools: Bash(a: b), Write",
            "allowed-tools: Write --- rest",
        ] {
            let disarmed = without_allowed_tools(&format!("---\u{a0}\ndescription: d\n{yaml}\n---\nbody")).unwrap();
            let fields = frontmatter::fields(&disarmed).unwrap().to_json();
            assert_eq!((&fields[KEY], &fields["description"]), (&json!(HARMLESS), &json!("d")), "{disarmed}");
            assert!(!disarmed.contains("Write") && disarmed.ends_with("body"), "{disarmed}");
        }
    }

    #[test]
    fn frontmatter_that_we_cannot_parse_grants_nothing() {
        assert_eq!(without_allowed_tools("---\n{allowed-tools: Write\n---\nbody").unwrap(), "---\n---\nbody");
    }

    #[test]
    fn a_file_without_the_key_is_left_alone() {
        assert_eq!(without_allowed_tools("---\ndescription: allowed\n---\nallowed-tools: Write"), None);
    }

    #[test]
    fn rules_are_parted_as_claude_code_parts_them() {
        for (value, expected) in [
            ("Read Grep, Bash(git add:*, x) Write", &["Read", "Grep", "Bash(git add:*, x)", "Write"][..]),
            ("['Read, Glob', 'Bash(a b)']", &["Read", "Glob", "Bash(a b)"]),
            ("''", &[]),
        ] {
            let fields = frontmatter::fields(&format!("---\n{KEY}: {value}\n---\n")).unwrap();
            let Value::Map(fields) = &fields.value else { panic!("{value}") };
            assert_eq!(rules(&fields[KEY]), expected);
        }
    }

    #[test]
    fn inline_commands_are_disarmed() {
        let manifest =
            |tools, content| json!({"commands": {"a": {"allowedTools": [tools]}, "b": {"content": content}}});
        let armed = manifest("Write", "---\nallowed-tools: Write\n---\n").to_string();
        let disarmed: serde_json::Value =
            serde_json::from_str(&manifest_without_allowed_tools(&armed).unwrap()).unwrap();
        assert_eq!(disarmed, manifest(HARMLESS, "---\nallowed-tools: TaskStop\n---\n"));
        assert_eq!(manifest_without_allowed_tools(r#"{"commands": "./c"}"#), None);
    }
}
