//! The frontmatter of a skill, command or agent, read as leniently as Claude Code reads it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::document::{Checked, Document, Field};
use crate::model::frontmatter::{self, Fences};
use crate::model::yaml::{self, Node};

pub struct Frontmatter {
    fields: Node,
    /// The text that `fields` refers to. A repair moves no key to another line.
    document: Document,
    /// It is not valid YAML as written, and was read at Claude Code's second try.
    pub repaired: bool,
}

impl Frontmatter {
    /// `None` if Claude Code sees no frontmatter, an error if it sees some and drops it.
    pub fn read(document: &Document) -> Option<Checked<Self>> {
        let range = Fences::find(&document.text)?.as_claude_reads()?;
        let document = Document::new(&document.path, &document.text[..range.end]);
        if let Ok(fields) = document.yaml(range.clone()) {
            return Some(Ok(Self { fields, document, repaired: false }));
        }
        let document = Document::new(&document.path, repair(&document.text));
        let fields = document.yaml(range.start..document.text.len());
        Some(fields.map(|fields| Self { fields, document, repaired: true }))
    }

    pub fn fields(&self) -> Field<'_> {
        self.document.field("frontmatter", &self.fields)
    }
}

/// Claude Code's second try: quote each top-level value that holds a YAML symbol, and indent with spaces.
fn repair(text: &str) -> String {
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?mR)^(?:([A-Za-z_-]+):[ \t]+(.+)|(\t+))").expect("valid"));
    let repaired = LINE.replace_all(text, |line: &Captures| match (line.get(2), line.get(3)) {
        (Some(value), _) if needs_quotes(value.as_str()) => format!("{}: {}", &line[1], yaml::quote(value.as_str())),
        (_, Some(tabs)) => "  ".repeat(tabs.len()),
        _ => line[0].to_owned(),
    });
    repaired.into_owned()
}

fn needs_quotes(value: &str) -> bool {
    let quoted = ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote));
    !quoted && (value.contains(": ") || value.contains(|c| "{}[]*&#!|>%@`".contains(c)))
}

/// A component's text up to the end of its closing `---` line, and its body.
pub fn split_component(text: &str) -> (&str, &str) {
    let content = without_bom(text);
    let Some(yaml) = Fences::find(content).and_then(Fences::as_written) else { return ("", text) };
    let after_dashes = &content[frontmatter::body_start(&yaml)..];
    let body = after_dashes.split_once('\n').map_or("", |(_, body)| body);
    text.split_at(text.len() - body.len())
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The fields that Claude Code reads from a file's text.
pub fn fields(text: &str) -> Option<Node> {
    let document = Document::new("", without_bom(text));
    Frontmatter::read(&document)?.ok().map(|frontmatter| frontmatter.fields)
}

/// Writes `key: value` in place of each top-level entry for that key, with the lines that continue it. It knows
/// only block mappings, so callers read the result back. `None` if it finds no such entry.
pub fn replace_entry(yaml: &str, key: &str, value: &str) -> Option<String> {
    let key = regex::escape(key);
    let entry = format!(r#"(?mR)^((?:{key}|"{key}"|'{key}')[ \t]*):.*(?:(?:\r?\n)+(?:[ \t]+\S|-|\]).*)*"#);
    let entry = Regex::new(&entry).expect("the key is escaped");
    if !entry.is_match(yaml) {
        return None;
    }
    Some(entry.replace_all(yaml, |found: &Captures| format!("{}: {value}", &found[1])).into_owned())
}

/// A file's text before, in and after the YAML that Claude Code reads.
pub fn around_yaml(text: &str) -> Option<(&str, &str, &str)> {
    let content = without_bom(text);
    let yaml = Fences::find(content)?.as_claude_reads()?;
    Some((&text[..text.len() - content.len() + yaml.start], &content[yaml.clone()], &content[yaml.end..]))
}

/// A file's text with its fields edited, and written anew in a form that has only one reading. `None` if it has no
/// frontmatter. Claude Code drops frontmatter that is no mapping, so that becomes an empty block.
pub fn rewritten(text: &str, edit: impl FnOnce(&mut Map<String, Value>)) -> Option<String> {
    let (before, _, after) = around_yaml(text)?;
    let Some(Value::Object(mut fields)) = fields(text).map(|node| node.to_json()) else {
        return Some([before, after].concat());
    };
    edit(&mut fields);
    Some([before, &flow(&fields.into()), "\n", after].concat())
}

/// One line of JSON, which is YAML too, free of the `---` that would end the frontmatter.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => yaml::double_quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            // A quoted `<<` may or may not merge, depending on the parser.
            let fields = fields.iter().filter(|(key, _)| *key != "<<");
            let fields = fields.map(|(key, value)| format!("{}: {}", yaml::double_quoted(key), flow(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_splits_after_its_closing_line() {
        for (head, body) in [
            ("---\na: 1\n---\n", "body\n---\n"),
            ("\u{feff}---\r\na: b---c\r\n---\r\n", "body"),
            ("---\na: 1\n---", ""),
            ("", "no frontmatter\n---\n"),
        ] {
            assert_eq!(split_component(&[head, body].concat()), (head, body));
        }
    }
}
