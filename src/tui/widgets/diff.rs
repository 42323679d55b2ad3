//! Differences between two texts, by word or by line.

use std::time::Duration;

use similar::{ChangeTag, TextDiff, TextDiffConfig};

use super::text::{Line, dim, line, plain, span};
use super::theme;
use crate::model::text::printable;

/// After this long the diff is still right, only coarser.
const PATIENCE: Duration = Duration::from_millis(10);
const CONTEXT_LINES: usize = 2;

fn differ() -> TextDiffConfig {
    let mut config = TextDiff::configure();
    config.timeout(PATIENCE);
    config
}

/// One paragraph, marked as git marks words: `[-old-]{+new+}`.
pub fn words(before: &str, after: &str) -> Line {
    let (before, after) = (printable(before), printable(after));
    let [before, after] = [&before, &after].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let mut spans = Vec::new();
    for op in differ().diff_slices(&before, &after).ops() {
        let (old, new) = (before[op.old_range()].join(" "), after[op.new_range()].join(" "));
        if old == new {
            spans.push(plain(new));
        } else {
            spans.extend((!old.is_empty()).then(|| span(format!("[-{old}-]"), theme::REMOVED)));
            spans.extend((!new.is_empty()).then(|| span(format!("{{+{new}+}}"), theme::ADDED)));
        }
        spans.push(plain(" "));
    }
    spans.pop();
    line(spans)
}

/// The changed lines with a little context.
pub fn lines(before: &str, after: &str) -> Vec<Line> {
    let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let diff = differ().diff_slices(&before, &after);
    let mut rows = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        rows.extend((!rows.is_empty()).then(|| dim("⋯").into()));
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
