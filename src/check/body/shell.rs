//! `` !`command` `` and ` ```! ` blocks, which Claude Code runs as it loads a body. If one fails, or is not
//! allowed, the whole Skill call fails.

use std::sync::LazyLock;

use regex::Regex;

use super::Quotations;
use crate::check::component_file::ComponentFile;
use crate::model::diagnostic::{Code, Diagnostic};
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
    let allows_bash = file.joined("allowed-tools").contains("Bash");
    let mut found = Vec::new();
    for (at, command) in commands {
        let program = command.split_whitespace().next().unwrap_or_default();
        let is_reader = READERS.split_whitespace().any(|reader| reader == program);
        let (consequence, help) = match quotations.around(at) {
            // An author who allows Bash and puts a command in a code block wants its output shown there.
            Some(quotation) if !quotation.is_code_block || !allows_bash => (
                "even in an example, and the call fails if the command does",
                "escape the `!` with a backslash; if it is meant to run, allow it in `allowed-tools`".to_owned(),
            ),
            None if !allows_bash && !is_reader => (
                "and the call fails unless the user has allowed the command",
                format!("add `allowed-tools: Bash({} *)` to the frontmatter", one_line(program, 60)),
            ),
            _ => continue,
        };
        let message = format!("Claude Code runs `{}` as it loads this file, {consequence}", one_line(command, 40));
        found.push(Diagnostic::warning(Code::ShellExpanded, file.place_in_body(at), message, help));
    }
    found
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
