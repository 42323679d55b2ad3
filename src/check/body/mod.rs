//! Lints for a body that does not reach the model as written, or that asks for what the model cannot do.

mod arguments;
mod attachments;
mod shell;
mod skill_calls;

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::component_file::ComponentFile;
use crate::model::case::Case;
use crate::model::diagnostic::Diagnostic;
use crate::model::plugin::{Component, ComponentKind, Plugin};
use crate::model::settings::Grants;
use crate::model::suite::Suite;

/// Enough to show a fault. A body that repeats it more often has one cause.
const MAX_MATCHES: usize = 100;

pub fn check(file: &ComponentFile<'_>, plugin: &Plugin, suite: &Suite, grants: &Grants) -> Vec<Diagnostic> {
    let mut found = skill_calls::check(file, plugin);
    if file.component.kind == ComponentKind::Agent {
        return found;
    }
    found.extend(arguments::check(file));
    let shell_faults = shell::check(file);
    if is_under_test(file.component, plugin, suite) {
        found.extend(attachments::check(file));
        if shell_faults.is_empty() {
            found.extend(shell::missing_grant(file, grants));
        }
    }
    found.extend(shell_faults);
    found
}

/// Whether a run of some case is likely to load it.
fn is_under_test(component: &Component, plugin: &Plugin, suite: &Suite) -> bool {
    let can_be_chosen = component.kind == ComponentKind::Skill && component.listed;
    let is_typed = |case: &Case| case.task.slash_command().is_some_and(|called| component.answers_to(called));
    suite.cases().any(|case| case.plugins.contains(&plugin.id) && (can_be_chosen || is_typed(case)))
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
