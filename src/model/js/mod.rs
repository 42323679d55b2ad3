//! The parts of JavaScript that decide verdicts in `claude plugin eval`, which is written in it.

mod glob;
mod json;
mod pattern;

use std::cmp::Ordering;

pub use glob::{name_filter, path_matches};
pub use json::{parse_json, stringify};
pub use pattern::{MAX_PATTERN_CHARS, MatchList, Pattern};

/// JavaScript's default string order, by UTF-16 units.
pub fn compare(a: &str, b: &str) -> Ordering {
    a.encode_utf16().cmp(b.encode_utf16())
}

/// Sorts as `compare` does, for long strings that share a prefix.
pub fn sort_key(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

/// JavaScript's `length`.
pub fn length(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// Bytes as a `TextDecoder` reads them: lossy UTF-8 without the byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).into_owned()
}

/// Sorts ASCII as `localeCompare` does: punctuation, digits, then letters, whose case only breaks a tie. Other
/// characters come last.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocaleKey {
    ranks: Vec<usize>,
    capitals: Vec<bool>,
}

impl LocaleKey {
    pub fn of(text: &str) -> Self {
        const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
        let rank = |c: char| PUNCTUATION.find(c).unwrap_or(PUNCTUATION.len() + c.to_ascii_lowercase() as usize);
        Self { ranks: text.chars().map(rank).collect(), capitals: text.chars().map(char::is_uppercase).collect() }
    }
}
