//! A suite's Markdown file: a prompt, a grader or a mock.

use super::paths;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::frontmatter::{self, Fences};
use crate::model::yaml::{Node, Value};
use crate::plugin::document::{Checked, Document, Field, FolderEntry, Keep};

pub struct MarkdownFile {
    pub document: Document,
    /// Always a mapping, and empty without frontmatter.
    fields: Node,
    body_start: usize,
}

impl MarkdownFile {
    pub fn read(file: &FolderEntry, problems: &mut Vec<Diagnostic>) -> Option<Self> {
        let document = paths::definition(file, problems)?;
        let fences = Fences::find(&document.text);
        let header = match fences {
            Some(fences) if fences.opening == 0 => Some(problems.keep(header(&document, fences))?),
            // After a blank line, dashes that open no mapping are a rule in the text.
            Some(fences) => header(&document, fences).ok(),
            None => None,
        };
        problems.extend(match (fences, &header) {
            (Some(fences), Some(_)) => misread_by_plugin_eval(&document, fences),
            _ => broken_fence(&document),
        });
        let (fields, body_start) = header.unwrap_or_else(|| (empty(), 0));
        Some(Self { document, fields, body_start })
    }

    pub fn has_frontmatter(&self) -> bool {
        self.body_start > 0
    }

    pub fn fields(&self) -> Field<'_> {
        self.document.field("frontmatter", &self.fields)
    }

    pub fn body(&self) -> &str {
        self.document.text[self.body_start..].trim()
    }

    /// The body and where it starts, unless it is blank.
    pub fn placed_body(&self) -> Option<(String, Place)> {
        let start = self.document.text.trim_end().len().saturating_sub(self.body().len());
        if self.body().is_empty() { None } else { Some((self.body().to_owned(), self.document.place(start))) }
    }
}

fn empty() -> Node {
    Node { at: 0, value: Value::Map(Default::default()) }
}

fn header(document: &Document, fences: Fences) -> Checked<(Node, usize)> {
    let yaml = fences.as_written().ok_or_else(|| {
        let message = "the frontmatter is never closed";
        Diagnostic::error(Code::UnclosedFrontmatter, document.place(0), message, "end it with a `---` line")
    })?;
    let body_start = frontmatter::body_start(&yaml);
    let fields = document.yaml(yaml)?;
    if fields.value == Value::Null {
        return Ok((empty(), body_start));
    }
    document.field("frontmatter", &fields).mapping()?;
    Ok((fields, body_start))
}

fn misread_by_plugin_eval(document: &Document, fences: Fences) -> Option<Diagnostic> {
    let (at, misreading, help) = match fences.early_end() {
        _ if fences.opening > 0 => {
            (fences.opening, "misses frontmatter that does not start the file", "remove the blank space before it")
        }
        Some(at) => {
            (at, "ends the frontmatter at this `---`", r"avoid three dashes in a row; in a pattern, write `-{3}`")
        }
        None => return None,
    };
    let message = format!("`claude plugin eval` {misreading}; skilldelta reads it as written");
    Some(Diagnostic::warning(Code::ReferenceDiffers, document.place(at), message, help))
}

/// Dashes that were surely meant to open frontmatter, since a second set follows.
fn broken_fence(document: &Document) -> Option<Diagnostic> {
    let rest = document.text.trim_start().strip_prefix("---")?;
    if !rest.contains("\n---") {
        return None;
    }
    let message = "these dashes open no frontmatter, so all of the file is read as text";
    let help = "start the file with a line that is only `---`";
    let place = document.place(document.text.len() - rest.len() - 3);
    Some(Diagnostic::warning(Code::IgnoredFrontmatter, place, message, help))
}
