//! Where a Markdown file's frontmatter starts and ends.

use std::ops::Range;

const FENCE: &str = "---";

/// An opening `---` line, and the two places at which the block can be said to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fences {
    /// Claude Code sees frontmatter only if this is 0; otherwise blank lines come first.
    pub opening: usize,
    start: usize,
    /// The next `---` anywhere, even inside a value, which is where Claude Code stops.
    next_dashes: Option<usize>,
    next_fence_line: Option<usize>,
}

impl Fences {
    pub fn find(text: &str) -> Option<Self> {
        let opening = text.len() - text.trim_start().len();
        let (rest_of_line, after) = text[opening..].strip_prefix(FENCE)?.split_once('\n')?;
        let start = text.len() - after.len();
        if !rest_of_line.chars().all(|c| c.is_whitespace() || c == '\u{feff}') {
            return None;
        }
        let mut dashes = after.match_indices(FENCE).map(|(at, _)| start + at);
        let next_dashes = dashes.clone().next();
        let next_fence_line = dashes.find(|&at| text[..at].ends_with('\n'));
        Some(Self { opening, start, next_dashes, next_fence_line })
    }

    /// The YAML that the author meant; `None` if the block is never closed.
    pub fn as_written(self) -> Option<Range<usize>> {
        Some(self.start..self.next_fence_line.or(self.next_dashes)?)
    }

    /// The YAML that Claude Code reads.
    pub fn as_claude_reads(self) -> Option<Range<usize>> {
        if self.opening == 0 { Some(self.start..self.next_dashes?) } else { None }
    }

    /// The `---` inside a value at which Claude Code stops too early.
    pub fn early_end(self) -> Option<usize> {
        self.next_dashes.filter(|&at| self.next_fence_line.is_some_and(|line| at < line))
    }
}

/// The offset of the text that follows a block's closing dashes.
pub fn body_start(yaml: &Range<usize>) -> usize {
    yaml.end + FENCE.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_readings_differ_only_where_claude_code_misreads() {
        for (text, written, read) in [
            ("---\na: 1\n---\nbody --- more", Some("a: 1\n"), Some("a: 1\n")),
            ("--- \r\na: 1\r\n---\r\n", Some("a: 1\r\n"), Some("a: 1\r\n")),
            ("---\n---", Some(""), Some("")),
            ("---\na: b---c\n---\n", Some("a: b---c\n"), Some("a: b")),
            ("---\na: b --- body", Some("a: b "), Some("a: b ")),
            ("\n---\na: 1\n---\n", Some("a: 1\n"), None),
            ("---\na: 1\n", None, None),
            ("----\na: 1\n---\n", None, None),
        ] {
            let fences = Fences::find(text);
            assert_eq!(fences.and_then(Fences::as_written).map(|yaml| &text[yaml]), written, "{text:?}");
            assert_eq!(fences.and_then(Fences::as_claude_reads).map(|yaml| &text[yaml]), read, "{text:?}");
        }
    }
}
