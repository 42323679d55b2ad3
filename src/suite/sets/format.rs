//! A set's file as values that know their line, the same however it was saved.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::table;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::frontmatter::{self, Fences};
use crate::model::yaml::{self, Node, Value};
use crate::plugin::document::{Checked, Document};

static JSON_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(\s*//.*\n)*\s*(\[\s*[{\]"]|\{\s*["}])"#).expect("valid"));
static YAML_ENTRY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?im)^\s*- (query|prompt|id):").expect("valid"));
static LIST_MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([-*•]|\d+[.)])\s+").expect("valid"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetFormat {
    /// One value, or one a line.
    Json,
    Yaml,
    /// CSV or TSV.
    Table,
    Markdown,
    Lines,
}

impl SetFormat {
    /// `None` for `.txt` too, under which spreadsheets save tables.
    pub fn by_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "csv" | "tsv" => Some(Self::Table),
            "md" | "markdown" => Some(Self::Markdown),
            _ => None,
        }
    }

    fn by_content(text: &str) -> Self {
        if JSON_START.is_match(text) {
            Self::Json
        } else if YAML_ENTRY.is_match(text) {
            Self::Yaml
        } else if table::is_table(text) {
            Self::Table
        } else if text.starts_with("---\n") {
            Self::Markdown
        } else {
            Self::Lines
        }
    }

    /// The remedy for a file that cannot be read.
    pub fn shape(self) -> &'static str {
        match self {
            Self::Json => {
                r#"write a list, or one a line, of {"query": "…", "should_trigger": true} or {"prompt": "…", "expected_skill": "NAME"}"#
            }
            Self::Yaml => {
                "write a list whose items have `query` and `should_trigger`, or `prompt` and `expected_skill`"
            }
            Self::Table => {
                "name the columns `query` and `should_trigger`, or `prompt` and `expected_skill`, and write a prompt a row"
            }
            Self::Markdown => {
                "start the file with frontmatter that has `should_trigger` or `expected_skill`, and write the prompt below it"
            }
            Self::Lines => "write a prompt a line",
        }
    }
}

pub struct SetFile {
    pub document: Document,
    pub format: SetFormat,
    /// Each is an entry, or holds a list of them.
    pub values: Vec<Node>,
    /// The rows that could not be read.
    pub problems: Vec<Diagnostic>,
}

impl SetFile {
    pub fn parse(path: &Path, text: &str) -> Checked<Self> {
        let document = Document::new(path, tidy(text));
        let format = SetFormat::by_extension(path).unwrap_or_else(|| SetFormat::by_content(&document.text));
        let mut problems = Vec::new();
        let values = match format {
            SetFormat::Json => json(&document)?,
            SetFormat::Yaml => vec![document.yaml(0..document.text.len()).map_err(|fault| with_shape(fault, format))?],
            SetFormat::Table => table::rows(&document, &mut problems)?,
            SetFormat::Markdown => vec![markdown(&document)?],
            SetFormat::Lines => lines(&document.text),
        };
        Ok(Self { document, format, values, problems })
    }
}

/// Undoes what systems, web pages and chats do to text. Every line keeps its number.
fn tidy(text: &str) -> String {
    let text: String = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ").nfc().collect();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("\n```"));
    match fenced.and_then(|inside| inside.split_once('\n')) {
        Some((_language, inside)) => format!("\n{inside}\n"),
        None => text,
    }
}

fn with_shape(fault: Diagnostic, format: SetFormat) -> Diagnostic {
    Diagnostic { help: format!("{}; {}", fault.help, format.shape()), ..fault }
}

fn json(document: &Document) -> Checked<Vec<Node>> {
    yaml::parse_json_values(&document.text).map_err(|error| {
        let help = format!("{}, with no comment and no comma after the last", SetFormat::Json.shape());
        Diagnostic::error(Code::InvalidJson, document.place(error.at), format!("invalid JSON: {}", error.message), help)
    })
}

/// The frontmatter, with the text below it as its `body`.
fn markdown(document: &Document) -> Checked<Node> {
    let Some(range) = Fences::find(&document.text).and_then(Fences::as_written) else {
        let (message, shape) = ("this file has no frontmatter", SetFormat::Markdown.shape());
        return Err(Diagnostic::error(Code::InvalidValue, document.place(0), message, shape));
    };
    let at = frontmatter::body_start(&range);
    let mut node = document.yaml(range).map_err(|fault| with_shape(fault, SetFormat::Markdown))?;
    if let Value::Map(fields) = &mut node.value {
        fields.insert("body".to_owned(), Node { at, value: Value::Text(document.text[at..].to_owned()) });
    }
    Ok(node)
}

/// A prompt for each line but blank ones and comments. If all are items of a list, their markers go.
fn lines(text: &str) -> Vec<Node> {
    let mut lines = Vec::new();
    let mut at = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() && !line.starts_with("# ") {
            lines.push((at, line.trim()));
        }
        at += line.len();
    }
    let is_list = lines.iter().all(|(_, line)| LIST_MARKER.is_match(line));
    let prompt = |line: &str| if is_list { LIST_MARKER.replace(line, "").into_owned() } else { line.to_owned() };
    lines.into_iter().map(|(at, line)| Node { at, value: Value::Text(prompt(line)) }).collect()
}
