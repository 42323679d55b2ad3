//! Differences between two texts, by word or by line.

use similar::ChangeTag;

use super::text::{Line, dim, line, span};
use super::theme;
use crate::model::diff::{self, differ};

const CONTEXT_LINES: usize = 2;

pub fn words(before: &str, after: &str) -> Line {
    line(diff::words(before, after).into_iter().map(|(tag, text)| match tag {
        ChangeTag::Equal => span(text, theme::PLAIN),
        ChangeTag::Delete => span(text, theme::REMOVED),
        ChangeTag::Insert => span(text, theme::ADDED),
    }))
}

/// The changed lines with a little context.
pub fn lines(before: &str, after: &str) -> Vec<Line> {
    let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let diff = differ().diff_slices(&before, &after);
    let mut rows = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if !rows.is_empty() {
            rows.push(dim("⋯").into());
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let style = match change.tag() {
                ChangeTag::Equal => theme::DIM,
                ChangeTag::Delete => theme::BAD,
                ChangeTag::Insert => theme::GOOD,
            };
            rows.push(span(format!("{} {}", change.tag(), change.value()), style).into());
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_can_be_read_without_colour() {
        assert_eq!(
            words("Helps with\nsome drafts", "Helps with long drafts now").to_string(),
            "Helps with [-some-]{+long+} drafts {+now+}"
        );
        assert_eq!(lines("a\nb", "a\nc\n").iter().map(Line::to_string).collect::<Vec<_>>(), ["  a", "- b", "+ c"]);
    }
}
