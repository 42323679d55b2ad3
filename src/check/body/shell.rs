//! `` !`command` `` and ` ```! ` blocks, which Claude Code runs as it loads a body. If one fails, or is not
//! allowed, the whole Skill call fails.

use std::sync::LazyLock;

use regex::Regex;

use super::{MAX_MATCHES, Quotations};
use crate::check::component_file::ComponentFile;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::grants::MissingGrant;
use crate::model::settings::{Grants, rules_in, tool_of};
use crate::model::text::one_line;

/// Programs that Claude Code may run without a permission, because they can be used only to read.
const READERS: &str = "basename cat cd cut date diff dirname du echo file find git grep head hostname id jq ls \
    printf pwd realpath rg sed sort stat tail test tr tree true uname uniq wc which whoami [";

pub fn check(file: &ComponentFile<'_>) -> Vec<Diagnostic> {
    let commands = commands(file.body());
    if commands.is_empty() {
        return Vec::new();
    }
    let quotations = Quotations::of(file.body());
    let allowed_tools = file.joined("allowed-tools");
    let rules: Vec<&str> = rules_in(&allowed_tools).filter(|rule| tool_of(rule) == "Bash").collect();
    let mut found = Vec::new();
    for (at, command) in commands.into_iter().take(MAX_MATCHES) {
        let program = program(command);
        let is_reader = READERS.split_whitespace().any(|reader| reader == program);
        let is_allowed = is_reader || rules.iter().any(|rule| may_allow(rule, program));
        // An author who allows a command and puts it in a code block wants its output shown there.
        let is_meant_to_run = is_allowed && !rules.is_empty();
        let (consequence, help) = match quotations.around(at) {
            Some(quotation) if !quotation.is_code_block || !is_meant_to_run => (
                "even in an example, and the call fails if the command does",
                "escape the `!` with a backslash; if it is meant to run, allow it in `allowed-tools`".to_owned(),
            ),
            None if !is_allowed => (
                "and the call fails unless the user has allowed the command",
                format!("add `Bash({} *)` to `allowed-tools`", one_line(program, 60)),
            ),
            _ => continue,
        };
        let message = format!("Claude Code runs `{}` as it loads this file, {consequence}", one_line(command, 40));
        found.push(Diagnostic::warning(Code::ShellExpanded, file.place_in_body(at), message, help));
    }
    found
}

/// In a run even a command that only reads needs Bash, and the file's own `allowed-tools` grants nothing.
pub fn missing_grant(file: &ComponentFile<'_>, grants: &Grants) -> Option<Diagnostic> {
    if grants.offers("Bash") {
        return None;
    }
    let (at, command) = *commands(file.body()).first()?;
    let message =
        format!("`{}` runs as this file loads, so without Bash every call of it fails", one_line(command, 40));
    let help = format!("pass `{}`", MissingGrant::Tool("Bash".to_owned()).flag());
    Some(Diagnostic::warning(Code::NeedsGrant, file.place_in_body(at), message, help))
}

fn program(command: &str) -> &str {
    command.split_whitespace().next().unwrap_or_default().trim_matches(['"', '\''])
}

/// Only a rule and a command that each start with a plain word are sure not to fit.
fn may_allow(rule: &str, called: &str) -> bool {
    let Some((_, pattern)) = rule.trim_end_matches(')').split_once('(') else { return true };
    let allowed = program(pattern.trim_end_matches(":*"));
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || c == '-');
    allowed == called || !is_plain(allowed) || !is_plain(called)
}

/// Each with the offset of its opening mark. The `!` must follow white space, outside a `` `code span` ``.
fn commands(body: &str) -> Vec<(usize, &str)> {
    static COMMAND_OR_SPAN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?<block>```!(?s:(?<lines>.*?))```)|(?:^|\s)(?<inline>!`(?<line>[^`]+)`)|(?:^|[^`!])`[^`\n]+`")
            .expect("valid")
    });
    let mut commands = Vec::new();
    for found in COMMAND_OR_SPAN.captures_iter(body) {
        let whole = found.name("block").or(found.name("inline"));
        if let (Some(whole), Some(command)) = (whole, found.name("lines").or(found.name("line"))) {
            commands.push((whole.start(), command.as_str()));
        }
    }
    commands
}
