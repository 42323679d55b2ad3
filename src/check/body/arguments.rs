//! `$ARGUMENTS` and `$N`, which Claude Code replaces with the words of a call, in code as well as in prose.

use std::sync::LazyLock;

use regex::Regex;

use super::{MAX_MATCHES, Quotations};
use crate::check::component_file::ComponentFile;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::plugin::ComponentKind;

/// How much of the code before a `$1` is searched for a program that owns it.
const LOOK_BACK_BYTES: usize = 4096;

pub fn check(file: &ComponentFile<'_>) -> Vec<Diagnostic> {
    let body = file.body();
    let placeholders = placeholders(body);
    if placeholders.is_empty() {
        return Vec::new();
    }
    let quotations = Quotations::of(body);
    let is_command = file.component.kind == ComponentKind::Command;
    let declares_arguments = file.get("argument-hint").or(file.get("arguments")).is_some();

    let mut found = Vec::new();
    let mut first_meant = None;
    for (at, placeholder) in placeholders {
        let is_numbered = placeholder != "$ARGUMENTS";
        let is_in_program = quotations.around(at).is_some_and(|code| has_own_arguments(&body[code.range.start..at]));
        let help = if is_numbered && is_in_program {
            "escape the `$` with a backslash, or move the program to a script"
        } else if is_numbered && !is_command && !declares_arguments {
            "escape the `$` with a backslash; if an argument is meant, add `argument-hint`"
        } else {
            first_meant.get_or_insert(at);
            continue;
        };
        let message =
            format!("Claude Code replaces `{placeholder}` with a word of the call's arguments, if it has one");
        found.push(Diagnostic::warning(Code::ArgumentExpanded, file.place_in_body(at), message, help));
    }
    if is_command
        && !declares_arguments
        && let Some(at) = first_meant
    {
        let message = "the command uses arguments, but has no `argument-hint` to tell the user which";
        let help = "add a line such as `argument-hint: <order_id> <reason>` to the frontmatter";
        found.push(Diagnostic::warning(Code::MissingArgumentHint, file.place_in_body(at), message, help));
    }
    found
}

/// Each with its offset. Claude Code leaves `\$1`, `$1.50`, `$1,000` and `$1k` alone, and `$20` needs 21 words.
fn placeholders(body: &str) -> Vec<(usize, &str)> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$ARGUMENTS|\$[0-9](?:[.,][0-9]|[0-9A-Za-z_])?").expect("valid"));
    let is_escaped = |at: usize| body[..at].ends_with('\\') && !body[..at].ends_with(r"\\");
    let all = PLACEHOLDER.find_iter(body).map(|found| (found.start(), found.as_str()));
    let replaced = all.filter(|&(at, text)| (text == "$ARGUMENTS" || text.len() == 2) && !is_escaped(at));
    replaced.take(MAX_MATCHES).collect()
}

/// Whether code that starts like this gives `$1` a meaning of its own: as a field, a group or a parameter.
fn has_own_arguments(code: &str) -> bool {
    static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
        let in_quotes = r"(?-u:\b)(?:[gm]?awk|perl|(?:ba|z)?sh -c) [^'\n]*(?:-F ?'[^']*'[^'\n]*)?'[^']*\z";
        let on_the_line = r"(?:\.replace(?:All)?\(|(?i:where|values)\s)[^\n]*\z";
        let in_a_script = r"(?m:^\s*#!/)|\(\) *\{(?:[^\n]|\n[^}])*\z";
        Regex::new(&[in_quotes, on_the_line, in_a_script].join("|")).expect("valid")
    });
    PROGRAM.is_match(&code[code.floor_char_boundary(code.len().saturating_sub(LOOK_BACK_BYTES))..])
}
