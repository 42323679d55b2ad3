//! Where the crate's YAML 1.1 scanner and Claude Code's parser disagree on text that people write.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The start of a private-use plane, in which each character that the scanner refuses has a stand-in.
const STAND_INS: u32 = 0x10_0000;

/// YAML with stand-ins for what Claude Code takes as plain text and the scanner refuses or takes for a line break:
/// the escape character of a pasted log, say.
pub struct Masked<'a> {
    pub text: Cow<'a, str>,
    /// The end of each replacement, here and in the original.
    ends: Vec<(usize, usize)>,
}

impl<'a> Masked<'a> {
    pub fn unchanged(text: &'a str) -> Self {
        Self { text: text.into(), ends: Vec::new() }
    }

    pub fn new(text: &'a str) -> Self {
        if text.contains(needs_stand_in) { Self::replace(text, false) } else { Self::unchanged(text) }
    }

    /// Also decodes `\ud83d\ude00`, which is how JSON writers spell an emoji. That would change the same text
    /// outside double quotes, so it is for a file that the scanner has refused.
    pub fn with_surrogates_joined(text: &'a str) -> Self {
        Self::replace(text, true)
    }

    fn replace(text: &str, join_surrogates: bool) -> Self {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}").expect("valid")
        });
        let mut masked = String::new();
        let mut ends = Vec::new();
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            let (replacement, length) = if join_surrogates && let Some(pair) = PAIR.find(rest) {
                (serde_json::from_str(&format!("\"{}\"", pair.as_str())).ok(), pair.len())
            } else if needs_stand_in(next) {
                (char::from_u32(STAND_INS + u32::from(next)), next.len_utf8())
            } else {
                (None, next.len_utf8())
            };
            masked.push(replacement.unwrap_or(next));
            rest = &rest[length..];
            if replacement.is_some() {
                ends.push((masked.len(), text.len() - rest.len()));
            }
        }
        Self { text: masked.into(), ends }
    }

    pub fn original_offset(&self, at: usize) -> usize {
        let earlier = &self.ends[..self.ends.partition_point(|&(end, _)| end <= at)];
        earlier.last().map_or(at, |&(end, original_end)| original_end + (at - end))
    }

    pub fn original_text(&self, text: &str) -> String {
        if self.ends.is_empty() {
            return text.to_owned();
        }
        let original = |c: char| char::from_u32(u32::from(c).checked_sub(STAND_INS)?).filter(|&c| needs_stand_in(c));
        text.chars().map(|c| original(c).unwrap_or(c)).collect()
    }
}

fn needs_stand_in(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

/// In a block mapping, a line that continues a quoted or bracketed value but is not indented. The scanner lets it
/// pass, and Claude Code refuses the file.
pub fn unindented_line(text: &str) -> Option<usize> {
    let mut content =
        text.lines().map(|line| line.trim_start_matches(['-', ' ', '\t'])).filter(|line| !line.is_empty());
    if content.find(|line| !line.starts_with('#'))?.starts_with('{') {
        return None;
    }
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let may_start_line = |c: char| c.is_whitespace() || "#-.%?&!]}".contains(c);
        if !line.starts_with(may_start_line) && !line.contains(':') {
            return Some(start);
        }
        start += line.len();
    }
    None
}
