//! Differences between two texts.

use std::time::Duration;

use similar::{ChangeTag, TextDiff, TextDiffConfig};

use super::text::printable;

/// After this long the diff is still right, only coarser.
const TIME_LIMIT: Duration = Duration::from_millis(10);

pub fn differ() -> TextDiffConfig {
    let mut config = TextDiff::configure();
    config.timeout(TIME_LIMIT);
    config
}

/// On one line, as the model is shown a description.
pub fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The pieces of one paragraph, marked as git marks words: `[-old-]{+new+}`.
pub fn words(before: &str, after: &str) -> Vec<(ChangeTag, String)> {
    let (before, after) = (printable(before), printable(after));
    let [before, after] = [&before, &after].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let mut pieces = Vec::new();
    for op in differ().diff_slices(&before, &after).ops() {
        let (old, new) = (before[op.old_range()].join(" "), after[op.new_range()].join(" "));
        if old == new {
            pieces.push((ChangeTag::Equal, new));
        } else {
            if !old.is_empty() {
                pieces.push((ChangeTag::Delete, format!("[-{old}-]")));
            }
            if !new.is_empty() {
                pieces.push((ChangeTag::Insert, format!("{{+{new}+}}")));
            }
        }
        pieces.push((ChangeTag::Equal, " ".to_owned()));
    }
    pieces.pop();
    pieces
}
