//! Findings as a person or a script reads them.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use super::fold::{Folded, fold};
use crate::model::diagnostic::{Diagnostic, Place, Severity};
use crate::model::js;
use crate::model::suite::{Finding, Suite};
use crate::model::text::printable;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;

/// A longer line was written by a program, and is not quoted.
const QUOTED_LINE_BYTES: usize = 10_000;
/// How many of the findings that are folded into another get a line each.
const LISTED_REPEATS: usize = 8;

/// In rustc's style, with ANSI colours and a blank line after each. Paths below `base` are shown from there.
pub fn render<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>, base: &Path) -> String {
    let mut groups = fold(diagnostics);
    // Errors come last, where a terminal still shows them.
    groups.sort_by_key(|group| group.first.is_error());
    groups.iter().map(|group| snippet(group, base) + "\n\n").collect()
}

fn snippet(Folded { first, repeats }: &Folded<'_>, base: &Path) -> String {
    let Diagnostic { severity, code, place, message, help } = first;
    let level = if *severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let path = unbroken(&relative(&place.file, base));
    let title = level.primary_title(unbroken(message)).id(code.as_str());
    let mut group = match source_line(place) {
        Some(line) => {
            let start = line.char_indices().nth(place.column - 1).map_or(line.len(), |(at, _)| at);
            let word = line[start..].find([' ', ':']).unwrap_or(line.len() - start);
            let mark = AnnotationKind::Primary.span(start..start + word);
            title.element(Snippet::source(line).line_start(place.line).path(path).annotation(mark))
        }
        None if (place.line, place.column) == (1, 1) => title.element(Origin::path(path)),
        None => title.element(Origin::path(path).line(place.line).char_column(place.column)),
    };
    group = group.element(Level::HELP.message(unbroken(help)));
    if !repeats.is_empty() {
        group = group.element(Level::NOTE.message(list_of_repeats(first, repeats, base)));
    }
    Renderer::styled().render(&[group])
}

fn list_of_repeats(first: &Diagnostic, repeats: &[&Diagnostic], base: &Path) -> String {
    let mut lines = vec![format!("{} more like this:", repeats.len())];
    for repeat in repeats.iter().take(LISTED_REPEATS) {
        let mut line = format!("{}:{}", relative(&repeat.place.file, base), repeat.place.line);
        if repeat.message != first.message {
            line = format!("{line}: {}", repeat.message);
        }
        if repeat.help != first.help {
            line = format!("{line}; {}", repeat.help);
        }
        lines.push(unbroken(&line));
    }
    if repeats.len() > LISTED_REPEATS {
        lines.push(format!("and {} that `skilldelta check --json` lists", repeats.len() - LISTED_REPEATS));
    }
    lines.join("\n")
}

/// A newline in a name must not be able to forge a line of output.
fn unbroken(text: &str) -> String {
    printable(text).replace('\n', " ")
}

/// Each character that does not print becomes one that does, so that columns stay true. A link is never quoted,
/// because a plugin that nobody has trusted yet can point one at a secret.
fn source_line(place: &Place) -> Option<String> {
    if place.file.is_symlink() {
        return None;
    }
    let text = js::decode(&files::read(&place.file, MAX_FILE_BYTES).ok()?);
    let line = text.lines().nth(place.line.checked_sub(1)?).filter(|line| line.len() <= QUOTED_LINE_BYTES)?;
    let visible = |c: char| match c {
        '\t' => ' ',
        _ if printable(c.encode_utf8(&mut [0; 4])).is_empty() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    Some(line.chars().map(visible).collect())
}

/// Paths are relative to `root`.
pub fn to_json(suite: &Suite, findings: &[Finding]) -> Value {
    let cases =
        suite.entries.iter().map(|entry| json!({"name": entry.name, "dir": entry.id, "loads": entry.case.is_some()}));
    let problems = findings.iter().map(|Finding { case, diagnostic }| {
        json!({
            "severity": diagnostic.severity,
            "code": diagnostic.code,
            "file": relative(&diagnostic.place.file, &suite.root),
            "line": diagnostic.place.line,
            "column": diagnostic.place.column,
            "message": diagnostic.message,
            "help": diagnostic.help,
            "case": case,
        })
    });
    let plugins = suite.plugins_in_view().map(|plugin| {
        let dir = if plugin.root == suite.root { ".".to_owned() } else { relative(&plugin.root, &suite.root) };
        json!({"name": plugin.name, "dir": dir, "skills": plugin.skills().map(|skill| &skill.id).collect::<Vec<_>>()})
    });
    json!({
        "root": suite.root.to_string_lossy(),
        "plugins": plugins.collect::<Value>(),
        "cases": cases.collect::<Value>(),
        "problems": problems.collect::<Value>(),
    })
}

fn relative(path: &Path, base: &Path) -> String {
    let below = path.strip_prefix(base).ok().filter(|below| !below.as_os_str().is_empty());
    below.unwrap_or(path).to_string_lossy().into_owned()
}
