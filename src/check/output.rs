//! Findings as a person or a script reads them.

use std::collections::HashMap;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use crate::model::diagnostic::{Diagnostic, Place, Severity};
use crate::model::js;
use crate::model::suite::{Finding, Suite};
use crate::model::text::printable;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;

/// More findings in one file than this have one cause, and would only bury the others.
const SHOWN_PER_FILE: usize = 50;
/// A longer line was written by a program, and is not quoted.
const QUOTED_LINE_BYTES: usize = 10_000;

/// In rustc's style, with ANSI colours and a blank line after each. Paths below `base` are shown from there.
pub fn render<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>, base: &Path) -> String {
    let mut by_file: HashMap<&Path, usize> = HashMap::new();
    let mut text = String::new();
    for diagnostic in diagnostics {
        let count = by_file.entry(&diagnostic.place.file).and_modify(|count| *count += 1).or_insert(1);
        if *count <= SHOWN_PER_FILE {
            text += &(snippet(diagnostic, base) + "\n\n");
        }
    }
    let left_out: usize = by_file.values().map(|count| count.saturating_sub(SHOWN_PER_FILE)).sum();
    if left_out > 0 {
        text += &format!("{left_out} more in the same files; `skilldelta check --json` lists them all\n\n");
    }
    text
}

fn snippet(diagnostic: &Diagnostic, base: &Path) -> String {
    let Diagnostic { severity, code, place, message, help } = diagnostic;
    let level = if *severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    // A newline in a name must not be able to forge a line of output.
    let one_line = |text: &str| printable(text).replace('\n', " ");
    let path = one_line(&relative(&place.file, base));
    let title = level.primary_title(one_line(message)).id(code.as_str());
    let group = match source_line(place) {
        Some(line) => {
            let start = line.char_indices().nth(place.column - 1).map_or(line.len(), |(at, _)| at);
            let word = line[start..].find([' ', ':']).unwrap_or(line.len() - start);
            let mark = AnnotationKind::Primary.span(start..start + word);
            title.element(Snippet::source(line).line_start(place.line).path(path).annotation(mark))
        }
        None if (place.line, place.column) == (1, 1) => title.element(Origin::path(path)),
        None => title.element(Origin::path(path).line(place.line).char_column(place.column)),
    };
    Renderer::styled().render(&[group.element(Level::HELP.message(one_line(help)))])
}

/// Each character that does not print becomes one that does, so that columns stay true. A link is never quoted,
/// because a plugin that nobody has trusted yet can point one at a secret.
fn source_line(place: &Place) -> Option<String> {
    let file = Some(&place.file).filter(|file| !file.is_symlink())?;
    let text = js::decode(&files::read(file, MAX_FILE_BYTES).ok()?);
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
    let mut document = json!({"root": suite.root.to_string_lossy()});
    (document["cases"], document["problems"]) = (cases.collect(), problems.collect());
    document
}

fn relative(path: &Path, base: &Path) -> String {
    let below = path.strip_prefix(base).ok().filter(|below| !below.as_os_str().is_empty());
    below.unwrap_or(path).to_string_lossy().into_owned()
}
