//! Lints for frontmatter keys that look as if they did something, and that Claude Code ignores without a word.
//!
//! A key that only describes, such as `author` or `tags`, is left alone: other tools read those.

use super::component_file::ComponentFile;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::plugin::ComponentKind;
use crate::model::text::one_line;
use crate::plugin::document::Field;

const SKILL_KEYS: &str = "name description when_to_use argument-hint arguments disable-model-invocation \
    user-invocable allowed-tools disallowed-tools model effort context agent background hooks paths shell";
const AGENT_KEYS: &str = "name description tools disallowedTools model permissionMode maxTurns skills mcpServers \
    hooks memory background effort isolation color initialPrompt";
/// Each is one slip away from a real key, and means something else.
const LOOKALIKES: [&str; 4] = ["mode", "agents", "content", "contact"];

/// The stems of keys under which authors say when a skill should fire.
const TRIGGER_STEMS: [&str; 6] = ["trigger", "when", "keyword", "activat", "use_for", "use-for"];

/// Keys of other tools or other kinds of file, and the key that does the job in a skill.
const SKILL_SYNONYMS: [(&str, &str); 8] = [
    ("tools", "allowed-tools"),
    ("args", "arguments"),
    ("globs", "paths"),
    ("desc", "description"),
    ("auto-invoke", "disable-model-invocation"),
    ("model-invocable", "disable-model-invocation"),
    ("disable-invocation", "disable-model-invocation"),
    ("disable-auto-invocation", "disable-model-invocation"),
];
const AGENT_SYNONYMS: [(&str, &str); 2] = [("allowed-tools", "tools"), ("desc", "description")];

pub fn check(file: &ComponentFile<'_>) -> Vec<Diagnostic> {
    file.fields().into_iter().filter_map(|field| ignored(field, file)).collect()
}

fn ignored(field: Field<'_>, file: &ComponentFile<'_>) -> Option<Diagnostic> {
    let (known, synonyms, for_triggers) = match file.component.kind {
        ComponentKind::Skill | ComponentKind::Command => (SKILL_KEYS, &SKILL_SYNONYMS[..], "when_to_use"),
        ComponentKind::Agent => (AGENT_KEYS, &AGENT_SYNONYMS[..], "description"),
    };
    if known.split_whitespace().any(|key| key == field.key) || LOOKALIKES.contains(&field.key) {
        return None;
    }
    let spelling = letters(field.key);
    let synonym = synonyms.iter().find(|(other, _)| letters(other) == spelling).map(|(_, real)| *real);
    let meant = synonym.or_else(|| known.split_whitespace().find(|key| is_slip_for(key, &spelling, file)));
    let is_about_triggers = TRIGGER_STEMS.iter().any(|stem| field.key.to_lowercase().contains(stem));
    let help = match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if is_about_triggers => format!("move the text to `{for_triggers}`"),
        None => return None,
    };
    let ignores = format!("Claude Code ignores `{}` here", one_line(field.key, 60));
    if is_about_triggers {
        return Some(field.warning(
            Code::IgnoredTriggers,
            format!("{ignores}, so the model never sees its text"),
            help,
        ));
    }
    Some(field.warning(Code::IgnoredKey, ignores, help))
}

/// Stricter than `text::closest`, since any key is valid here. Beside `description`, `description_zh` is no slip.
fn is_slip_for(key: &'static str, spelling: &str, file: &ComponentFile<'_>) -> bool {
    let distance = strsim::osa_distance(spelling, &letters(key));
    distance == 0 || (distance <= (key.len() / 5).max(1) && file.get(key).is_none())
}

fn letters(key: &str) -> String {
    one_line(key, 100).to_lowercase().replace(['-', '_', ' '], "")
}
