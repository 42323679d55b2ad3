//! The parts of JavaScript that decide verdicts in `claude plugin eval`, which is written in it.

mod glob;
mod json;
mod pattern;

use std::cmp::Ordering;

pub use glob::{name_filter, path_matches};
pub use json::{parse_json, stringify};
pub use pattern::{Found, Pattern};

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
