//! One skill, command or agent file, and the ways in which Claude Code reads less of it than its author wrote.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::document::{Document, Field};
use super::header::{Header, split_component};
use crate::model::diagnostic::{Code, Diagnostic, Place, Severity};
use crate::model::frontmatter::Fences;
use crate::model::plugin::{Component, ComponentKind};
use crate::model::text::one_line;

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
    let fences = Fences::find(&document.text);
    problems.extend(fences.and_then(Fences::early_end).map(|at| {
        let message = "Claude Code ends the frontmatter at this `---`, and takes the rest for the body";
        Diagnostic::warning(Code::FrontmatterCut, document.place(at), message, "reword it without three dashes")
    }));
    let header = match (Header::read(document), fences) {
        (Some(Ok(header)), _) => Some(header),
        (None, None) => None,
        (Some(Err(fault)), _) => return dropped(component, fault, problems),
        (None, Some(fences)) => {
            let (fault, help) = match fences.opening {
                0 => ("it is never closed", "end it with a `---` line"),
                _ => ("it does not start the file", "remove the blank space before the first `---`"),
            };
            return dropped(
                component,
                Diagnostic::error(Code::FrontmatterDropped, document.place(fences.opening), fault, help),
                problems,
            );
        }
    };
    let get = |key| header.as_ref().and_then(|header| header.document.field("frontmatter", &header.fields).get(key));
    let text = |key| get(key)?.node.scalar().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let is_on = |word: String| ["true", "yes", "on", "1"].contains(&word.to_lowercase().as_str());
    let is_manual = text("disable-model-invocation").is_some_and(is_on);
    let body = split_component(&document.text).1;

    (component.name, component.description, component.when_to_use) =
        (text("name"), text("description"), text("when_to_use"));
    if component.when_to_use.is_some() && component.description.is_none() {
        component.description = first_line(body);
    }
    component.listed |= component.description.is_some() && !is_manual;
    component.place = get("description").map_or(component.place, Field::place);

    if kind == ComponentKind::Skill && component.description.is_none() && !is_manual {
        let message = "the skill has no description, so the model is never shown it";
        let help = "add `description:` to the frontmatter, as text that says when to use the skill";
        problems.push(Diagnostic::warning(Code::MissingDescription, component.place.clone(), message, help));
    }
    if header.as_ref().is_some_and(|header| !header.repaired) {
        problems.extend(["description", "when_to_use"].into_iter().filter_map(get).filter_map(cut_by_comment));
    }
    if kind == ComponentKind::Command && get("argument-hint").is_none() {
        problems.extend(missing_hint(document, body));
    }
    component
}

/// A skill without its frontmatter can never fire, which wastes a batch. A command or agent still works.
fn dropped(component: Component, fault: Diagnostic, problems: &mut Vec<Diagnostic>) -> Component {
    let severity = if component.kind == ComponentKind::Skill { Severity::Error } else { Severity::Warning };
    let message = format!("Claude Code drops this frontmatter, description included: {}", fault.message);
    problems.push(Diagnostic { severity, code: Code::FrontmatterDropped, message, ..fault });
    component
}

fn first_line(body: &str) -> Option<String> {
    body.lines()
        .map(|line| line.trim_start_matches('#').trim())
        .find(|line| !line.is_empty())
        .map(|line| one_line(line, 100))
}

/// In a value without quotes, ` #` starts a comment.
fn cut_by_comment(field: Field<'_>) -> Option<Diagnostic> {
    let text = &field.document.text;
    let value = text.get(field.node.at..)?.split_once(':')?.1.trim_start();
    let read = field.as_text().filter(|_| !value.starts_with(['"', '\'', '|', '>']))?;
    let rest = read.split_whitespace().try_fold(value, |rest, word| rest.trim_start().strip_prefix(word))?;
    let lost = rest.trim_start_matches([' ', '\t']);
    lost.starts_with('#').then(|| {
        let words = one_line(lost.lines().next().unwrap_or_default(), 40);
        let message = format!("` #` starts a comment, so the model never sees \"{words}\" in `{}`", field.key);
        let help = "put the value in quotes, or move a real comment to a line of its own";
        Diagnostic::warning(Code::DescriptionCut, field.document.place(text.len() - lost.len()), message, help)
    })
}

fn missing_hint(document: &Document, body: &str) -> Option<Diagnostic> {
    // `$1` is left alone where it starts a price, as in `$1.50` or `$1,000`.
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$ARGUMENTS|\$[1-9](?:[.,]?(?:\s|$)|[^\w.,])").expect("valid"));
    let at = document.text.len() - body.len() + ARGUMENT.find(body)?.start();
    let message = "the command uses arguments, but has no `argument-hint` to tell the user which";
    let help = "add a line such as `argument-hint: <order_id> <reason>` to the frontmatter";
    Some(Diagnostic::warning(Code::MissingArgumentHint, document.place(at), message, help))
}
