//! One skill, command or agent file, and the ways in which Claude Code reads less of it than its author wrote.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::allowed_tools;
use super::document::{Checked, Document, Field};
use super::frontmatter::{Frontmatter, split_component};
use super::references;
use crate::model::diagnostic::{Code, Diagnostic, Place, Severity};
use crate::model::frontmatter::Fences;
use crate::model::plugin::{Component, ComponentKind};
use crate::model::text::one_line;

/// The most lines, such as a licence, that are taken to stand above frontmatter by mistake.
const HIDING_LINES: usize = 30;

/// The id is left for the caller, which knows the file's place in the plugin.
pub fn read(kind: ComponentKind, file: &Path, problems: &mut Vec<Diagnostic>) -> Component {
    match Document::read(file, problems) {
        Some(document) => parse(kind, &document, problems),
        None => Component::blank(kind, Place::start_of(file)),
    }
}

/// A command whose text is in the manifest.
pub fn inline(content: &str, place: Place) -> Component {
    let document = Document::new(&place.file, content);
    Component { place, ..parse(ComponentKind::Command, &document, &mut Vec::new()) }
}

fn parse(kind: ComponentKind, document: &Document, problems: &mut Vec<Diagnostic>) -> Component {
    let mut component = Component::blank(kind, Place::start_of(&document.path));
    if let Some(at) = Fences::find(&document.text).and_then(Fences::early_end) {
        let message = "Claude Code ends the frontmatter at this `---`, and takes the rest for the body";
        let help = "reword it without three dashes";
        problems.push(Diagnostic::warning(Code::FrontmatterCut, document.place(at), message, help));
    }
    let frontmatter = match read_frontmatter(document) {
        Ok(frontmatter) => frontmatter,
        Err(fault) => {
            problems.push(dropped(kind, fault));
            return component;
        }
    };
    let get = |key| frontmatter.as_ref()?.fields().get(key);
    let text = |key| get(key)?.node.scalar().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let is_on = |word: String| ["true", "yes", "on", "1"].contains(&word.to_lowercase().as_str());
    let (head, body) = split_component(&document.text);

    component.name = text("name");
    component.description = text("description");
    component.when_to_use = text("when_to_use");
    component.manual = text("disable-model-invocation").is_some_and(is_on);
    component.allowed_tools = get(allowed_tools::KEY).map(|field| allowed_tools::rules(field.node)).unwrap_or_default();
    if component.when_to_use.is_some() && component.description.is_none() {
        component.description = first_line(body);
    }
    component.listed |= component.description.is_some() && !component.manual;
    component.place = get("description").map_or(component.place, Field::place);
    if kind == ComponentKind::Skill {
        component.references = references::find(document, head.len());
    }

    if frontmatter.is_none()
        && let Some(hidden) = hidden_frontmatter(document)
    {
        problems.push(hidden);
    } else if kind == ComponentKind::Skill && component.description.is_none() && !component.manual {
        let message = "the skill has no description, so the model is never shown it";
        let help = "add `description:` to the frontmatter, as text that says when to use the skill";
        problems.push(Diagnostic::warning(Code::MissingDescription, component.place.clone(), message, help));
    }
    if frontmatter.as_ref().is_some_and(|frontmatter| !frontmatter.repaired) {
        problems.extend(["description", "when_to_use"].into_iter().filter_map(get).filter_map(cut_by_comment));
    }
    component
}

/// The frontmatter, if the file has any, or why Claude Code drops it.
fn read_frontmatter(document: &Document) -> Checked<Option<Frontmatter>> {
    let Some(fences) = Fences::find(&document.text) else { return Ok(None) };
    let Some(frontmatter) = Frontmatter::read(document) else {
        let (fault, help) = match fences.opening {
            0 => ("it is never closed", "end it with a `---` line"),
            _ => ("it does not start the file", "remove the blank space before the first `---`"),
        };
        return Err(Diagnostic::error(Code::FrontmatterDropped, document.place(fences.opening), fault, help));
    };
    frontmatter.map(Some)
}

/// Frontmatter below a comment or a title. After a code fence it is more likely an example.
fn hidden_frontmatter(document: &Document) -> Option<Diagnostic> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?mR)^[^\n]*?---[ \t]*\r?\n(?:[\w-]+:.*\r?\n(?:[ \t]+.*\r?\n)*)*description:").expect("valid")
    });
    let block = BLOCK.find(&document.text)?;
    let before = &document.text[..block.start()];
    let opens_with_fence = before.trim().lines().count() == 1 && before.trim_start().starts_with("```");
    if (before.contains("```") && !opens_with_fence) || before.lines().count() > HIDING_LINES {
        return None;
    }
    let line = document.place(block.start()).line;
    let message = format!("this hides the frontmatter on line {line}, so Claude Code reads no description");
    let help = "make `---` the first line of the file, and move this below the frontmatter";
    Some(Diagnostic::warning(Code::IgnoredFrontmatter, document.place(0), message, help))
}

/// A skill without its frontmatter can never fire, which wastes a batch. A command or agent still works.
fn dropped(kind: ComponentKind, fault: Diagnostic) -> Diagnostic {
    let severity = if kind == ComponentKind::Skill { Severity::Error } else { Severity::Warning };
    let message = format!("Claude Code drops this frontmatter, description included: {}", fault.message);
    Diagnostic { severity, code: Code::FrontmatterDropped, message, ..fault }
}

/// What stands in for a description: the first line, less the marks of a heading, cut to 100 characters.
pub fn first_line(body: &str) -> Option<String> {
    let line = body.lines().map(str::trim).find(|line| !line.is_empty())?;
    let title = line.trim_start_matches('#');
    let line = if title.starts_with(char::is_whitespace) { title.trim_start() } else { line };
    if line.chars().count() > 100 {
        Some(line.chars().take(97).collect::<String>() + "...")
    } else {
        Some(line.to_owned())
    }
}

/// In a value without quotes, ` #` starts a comment.
fn cut_by_comment(field: Field<'_>) -> Option<Diagnostic> {
    let text = &field.document.text;
    let value = text.get(field.node.at..)?.split_once(':')?.1.trim_start();
    if value.starts_with(['"', '\'', '|', '>']) {
        return None;
    }
    let mut rest = value;
    for word in field.as_text()?.split_whitespace() {
        rest = rest.trim_start().strip_prefix(word)?;
    }
    let lost = rest.trim_start_matches([' ', '\t']);
    if !lost.starts_with('#') {
        return None;
    }
    let words = one_line(lost.lines().next().unwrap_or_default(), 40);
    let message = format!("` #` starts a comment, so the model never sees \"{words}\" in `{}`", field.key);
    let help = "put the value in quotes, or move a real comment to a line of its own";
    Some(Diagnostic::warning(Code::DescriptionCut, field.document.place(text.len() - lost.len()), message, help))
}
