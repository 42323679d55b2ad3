//! `@path`, for which Claude Code attaches the file to the body and `claude plugin eval` does not.

use std::sync::LazyLock;

use regex::Regex;

use super::Quotations;
use crate::check::component_file::ComponentFile;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::text::one_line;

/// The first is enough. A package such as `@types/node` and a person such as `@ada` are no paths.
pub fn check(file: &ComponentFile<'_>) -> Option<Diagnostic> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|\s)(@(?:(?:\$\{CLAUDE_\w+\}|\.\.?)/\S*\w|[\w/-]+\.(?:md|txt|json|ya?ml|csv)\b))")
            .expect("valid")
    });
    let mentions: Vec<_> = MENTION.captures_iter(file.body()).filter_map(|found| found.get(1)).collect();
    if mentions.is_empty() {
        return None;
    }
    let quotations = Quotations::of(file.body());
    let mention = mentions.into_iter().find(|mention| quotations.around(mention.start()).is_none())?;
    let message = format!(
        "Claude Code attaches `{}` and `claude plugin eval` does not, so its verdicts may differ from ours",
        one_line(mention.as_str(), 80)
    );
    let help = "for the same result in both, tell the model to read the file";
    Some(Diagnostic::warning(Code::ReferenceDiffers, file.place_in_body(mention.start()), message, help))
}
