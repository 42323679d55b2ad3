//! ECMAScript regular expressions over UTF-16, as graders use them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Enough to highlight; the count goes on past them.
const KEPT_MATCHES: usize = 100;

/// The compiler recurses once for each alternative, so a far longer pattern would overflow the stack.
pub const MAX_PATTERN_CHARS: usize = 10_000;

/// Compiling is safe anywhere. Matching has no step limit, so it belongs in `os::matcher`'s worker process.
pub struct Pattern {
    regex: regress::Regex,
    unicode: bool,
    sticky: bool,
    /// Letter case is ignored by the rules of a pattern without `u`.
    uses_legacy_folding: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatchList {
    pub count: u64,
    /// Byte ranges of the first matches.
    pub ranges: Vec<Range<usize>>,
}

impl Pattern {
    pub fn new(source: &str, flags: &str) -> Result<Self, String> {
        let has = |flag| flags.contains(flag);
        let repeated = flags.char_indices().any(|(at, flag)| flags[..at].contains(flag));
        if repeated || (has('u') && has('v')) || !flags.chars().all(|flag| "dgimsuvy".contains(flag)) {
            return Err(format!("the flags \"{flags}\" are not valid"));
        }
        if source.chars().count() > MAX_PATTERN_CHARS {
            return Err(format!("it is longer than {MAX_PATTERN_CHARS} characters"));
        }
        let unicode = has('u') || has('v');
        let options = regress::Flags { unicode, ..regress::Flags::from(flags) };
        let uses_legacy_folding = !unicode && (has('i') || source.contains("(?i"));
        let units =
            if unicode { source.chars().map(u32::from).collect() } else { legacy_units(source, uses_legacy_folding) };
        let regex = regress::Regex::from_unicode(units.into_iter(), options).map_err(|error| error.to_string())?;
        Ok(Self { regex, unicode, sticky: has('y'), uses_legacy_folding })
    }

    /// Finds non-overlapping matches, and stops after `limit` of them.
    pub fn find(&self, text: &str, limit: u64) -> MatchList {
        let mut units: Vec<u16> = text.encode_utf16().collect();
        if self.uses_legacy_folding {
            for unit in &mut units {
                *unit = without_ascii_fold(*unit);
            }
        }
        let matches: Box<dyn Iterator<Item = regress::Match>> = if self.unicode {
            Box::new(self.regex.find_from_utf16(&units, 0))
        } else {
            Box::new(self.regex.find_from_ucs2(&units, 0))
        };
        let mut found = MatchList::default();
        let mut offsets = ByteOffsets { text, units: 0, bytes: 0 };
        let mut adjacent = 0;
        for range in matches.take(usize::try_from(limit).unwrap_or(usize::MAX)).map(|each| each.range) {
            if self.sticky && range.start != adjacent {
                break;
            }
            adjacent = range.end.max(range.start + 1);
            found.count += 1;
            if found.ranges.len() < KEPT_MATCHES {
                found.ranges.push(offsets.at(range.start)..offsets.at(range.end));
            }
        }
        found
    }
}

/// Without `u`, JavaScript folds no other letter onto an ASCII one, but regress does so with `ı`, `ſ` and the kelvin
/// sign. Each goes in as a caseless neighbour from its own block.
fn without_ascii_fold(unit: u16) -> u16 {
    match unit {
        0x131 => 0x138,
        0x17f => 0x149,
        0x212a => 0x2129,
        other => other,
    }
}

/// Without `u`, an escaped surrogate is one unit and `\u{` is a plain `u{`; regress reads both the modern way.
fn legacy_units(source: &str, folds: bool) -> Vec<u32> {
    let mut units: Vec<u16> = Vec::new();
    let mut in_class = false;
    let mut rest = source;
    while let Some(next) = rest.chars().next() {
        let after_dash = units.last() == Some(&u16::from(b'-'));
        let escaped = rest.strip_prefix("\\u").and_then(|hex| u16::from_str_radix(hex.get(..4)?, 16).ok());
        let taken = if let Some(unit @ 0x80..) = escaped {
            units.push(unit);
            6
        } else if rest.starts_with("\\u{") {
            1
        } else {
            let is_escape = [r"\\", r"\[", r"\]"].iter().any(|escape| rest.starts_with(escape));
            let taken = if is_escape { 2 } else { next.len_utf8() };
            units.extend(rest[..taken].encode_utf16());
            taken
        };
        rest = &rest[taken..];
        in_class = next == '[' || (in_class && next != ']');
        let bounds_a_range = in_class && (after_dash || rest.starts_with('-'));
        if folds
            && !bounds_a_range
            && let Some(unit) = units.last_mut()
        {
            *unit = without_ascii_fold(*unit);
        }
    }
    units.into_iter().map(u32::from).collect()
}

/// Turns rising UTF-16 offsets into byte offsets in one pass.
struct ByteOffsets<'a> {
    text: &'a str,
    units: usize,
    bytes: usize,
}

impl ByteOffsets<'_> {
    fn at(&mut self, unit: usize) -> usize {
        while self.units < unit
            && let Some(next) = self.text[self.bytes..].chars().next()
        {
            self.units += next.len_utf16();
            self.bytes += next.len_utf8();
        }
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_those_of_javascript() {
        for (source, flags, text, expected) in [
            (r"\w+", "", "café", &["caf"][..]),
            (r"(?<=a+)b", "", "aab", &["b"]),
            (r"\Aa", "", "Aa", &["Aa"]),
            (r"a$", "", "a\n", &[]),
            (r"^.$", "", "😀", &[]),
            (r"^.$", "u", "😀", &["😀"]),
            (r"\ud83d\ude00", "", "é😀", &["😀"]),
            (r"\u{2}", "", "uu", &["uu"]),
            (r"\\u{2}", "", r"\uu", &[r"\uu"]),
            (r"[a-z]|s|i", "i", "ſıK\u{212a}", &["K"]),
            (r"s", "iu", "ſ", &["ſ"]),
            (r"ı-\u017f", "i", "i-s I-S ı-ſ", &["ı-ſ"]),
            (r"[\u0100-\u017f]+", "i", "ıžſ", &["ıžſ"]),
            (r"a", "y", "aaba", &["a", "a"]),
            (r"", "", "ab", &["", "", ""]),
        ] {
            let found = Pattern::new(source, flags).unwrap().find(text, u64::MAX);
            let matched: Vec<_> = found.ranges.into_iter().map(|range| &text[range]).collect();
            assert_eq!(matched, expected, "/{source}/{flags}");
        }
    }

    #[test]
    fn what_javascript_refuses_is_refused() {
        for (source, flags) in [("(", ""), ("(?i)a", ""), ("(?P<x>a)", ""), ("a++", ""), ("a", "ii"), ("a", "uv")] {
            assert!(Pattern::new(source, flags).is_err(), "/{source}/{flags}");
        }
    }
}
