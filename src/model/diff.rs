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

/// One paragraph in stretches of words that stay, go or come.
pub fn word_changes(before: &str, after: &str) -> Vec<(ChangeTag, String)> {
    let [before, after] = [before, after].map(printable);
    let [before, after] = [&before, &after].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let mut stretches = Vec::new();
    for op in differ().diff_slices(&before, &after).ops() {
        let old = before[op.old_range()].join(" ");
        let new = after[op.new_range()].join(" ");
        if old == new {
            stretches.push((ChangeTag::Equal, new));
        } else {
            stretches.extend([(ChangeTag::Delete, old), (ChangeTag::Insert, new)]);
        }
    }
    stretches.retain(|(_, words)| !words.is_empty());
    stretches
}

/// The pieces of one paragraph, marked as git marks words: `[-old-]{+new+}`.
pub fn words(before: &str, after: &str) -> Vec<(ChangeTag, String)> {
    let mut pieces: Vec<(ChangeTag, String)> = Vec::new();
    for (tag, words) in word_changes(before, after) {
        let is_replacement = tag == ChangeTag::Insert && matches!(pieces.last(), Some((ChangeTag::Delete, _)));
        if !pieces.is_empty() && !is_replacement {
            pieces.push((ChangeTag::Equal, " ".to_owned()));
        }
        pieces.push(match tag {
            ChangeTag::Equal => (tag, words),
            ChangeTag::Delete => (tag, format!("[-{words}-]")),
            ChangeTag::Insert => (tag, format!("{{+{words}+}}")),
        });
    }
    pieces
}
