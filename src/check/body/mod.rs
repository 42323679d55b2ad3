//! Lints for a body that does not reach the model as written, or that asks for what the model cannot do.

mod arguments;
mod attachments;
mod shell;
mod skill_calls;

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::component_file::ComponentFile;
use crate::model::diagnostic::Diagnostic;
use crate::model::plugin::{ComponentKind, Plugin};
use crate::model::suite::Suite;

pub fn check(file: &ComponentFile<'_>, plugin: &Plugin, suite: &Suite) -> Vec<Diagnostic> {
    let mut found = skill_calls::check(file, plugin);
    if file.component.kind != ComponentKind::Agent {
        found.extend(arguments::check(file));
        found.extend(shell::check(file));
        if !suite.entries.is_empty() {
            found.extend(attachments::check(file));
        }
    }
    found
}

/// A stretch of Markdown that its author takes to be quoted. Claude Code expands text there all the same.
struct Quotation {
    range: Range<usize>,
    is_code_block: bool,
}

/// The code spans, code blocks and comments of a body, in order.
struct Quotations(Vec<Quotation>);

impl Quotations {
    fn of(body: &str) -> Self {
        let quotation = |(event, range): (Event<'_>, Range<usize>)| match event {
            Event::Start(Tag::CodeBlock(_)) => Some(Quotation { range, is_code_block: true }),
            Event::Code(_) => Some(Quotation { range, is_code_block: false }),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) if body[range.clone()].starts_with("<!--") => {
                Some(Quotation { range, is_code_block: false })
            }
            _ => None,
        };
        Self(Parser::new(body).into_offset_iter().filter_map(quotation).collect())
    }

    /// The one that opens before this offset and closes after it.
    fn around(&self, at: usize) -> Option<&Quotation> {
        let opened = &self.0[..self.0.partition_point(|quotation| quotation.range.start < at)];
        opened.last().filter(|quotation| at < quotation.range.end)
    }
}
