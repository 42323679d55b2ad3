//! Styled text, measured in terminal columns. Every span on the screen is made by [`span`], which is where foreign
//! text loses its escape sequences.

use std::fmt::Display;
use std::ops::Range;

use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme;
use crate::model::text::printable;
use crate::view::{Styled, Tone};

pub type Line = ratatui::text::Line<'static>;
pub type Span = ratatui::text::Span<'static>;

pub fn span(text: impl AsRef<str>, style: Style) -> Span {
    Span::styled(printable(text.as_ref()).replace('\n', " "), style)
}

pub fn plain(text: impl AsRef<str>) -> Span {
    span(text, theme::PLAIN)
}

pub fn dim(text: impl AsRef<str>) -> Span {
    span(text, theme::DIM)
}

pub fn bold(text: impl AsRef<str>) -> Span {
    span(text, theme::BOLD)
}

pub fn toned(text: impl AsRef<str>, tone: Tone) -> Span {
    let style = match tone {
        Tone::Plain => theme::PLAIN,
        Tone::Dim => theme::DIM,
        Tone::Bold => theme::BOLD,
        Tone::Good => theme::GOOD,
        Tone::Bad => theme::BAD,
        Tone::Warning => theme::WARN,
        Tone::Added => theme::ADDED,
        Tone::Removed => theme::REMOVED,
    };
    span(text, style)
}

pub fn styled(text: &Styled) -> Line {
    line(text.pieces().map(|(tone, piece)| toned(piece, tone)))
}

/// `Cases 5`, for a pane's title.
pub fn titled(name: &str, count: impl Display) -> Line {
    line([plain(name), span(format!(" {count}"), theme::DIM.not_bold())])
}

pub fn line(spans: impl IntoIterator<Item = Span>) -> Line {
    spans.into_iter().collect()
}

pub fn blank(width: usize) -> Span {
    Span::raw(" ".repeat(width))
}

/// Cuts a line to `width` columns, and marks the cut.
pub fn fit(text: impl Into<Line>, width: usize) -> Line {
    let text = text.into();
    if text.width() <= width {
        return text;
    }
    let mut room = width.saturating_sub(1);
    let mut kept = Line::default();
    for span in text.spans {
        let mut head = String::new();
        for grapheme in span.content.graphemes(true) {
            let Some(left) = room.checked_sub(grapheme.width()) else { break };
            room = left;
            head.push_str(grapheme);
        }
        if head.len() < span.content.len() {
            if width > 0 {
                kept.push_span(Span::styled(head + "…", span.style));
            }
            break;
        }
        kept.push_span(span);
    }
    kept
}

/// Exactly `width` columns, with `right` at the end and `left` giving way.
pub fn spread(left: impl Into<Line>, right: impl Into<Line>, width: usize) -> Line {
    let right = fit(right, width);
    let room = width.saturating_sub(right.width());
    let mut row = fit(left, room.saturating_sub(usize::from(right.width() > 0)));
    row.push_span(blank(room.saturating_sub(row.width())));
    row.extend(right);
    row
}

/// A table column of exactly `width`.
pub fn left(text: impl Into<Line>, width: usize) -> Line {
    spread(text, Line::default(), width)
}

pub fn right(text: impl Into<Line>, width: usize) -> Line {
    spread(Line::default(), text, width)
}

/// Columns side by side.
pub fn join(columns: impl IntoIterator<Item = Line>) -> Line {
    columns.into_iter().flatten().collect()
}

/// Breaks between words, and within a word that is wider than a row. Later rows keep the first one's indent.
pub fn wrap(text: impl Into<Line>, width: usize) -> Vec<Line> {
    let text = text.into();
    if text.width() <= width {
        return vec![text];
    }
    let whole = text.to_string();
    let indent = (whole.len() - whole.trim_start_matches(' ').len()).min(width / 2);
    let mut rows: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    let mut used = 0;
    // Where the current word starts, and the columns before it.
    let mut word = None;
    for (at, grapheme) in whole.grapheme_indices(true) {
        if grapheme == " " {
            used += 1;
            word = (at > indent).then_some((at + 1, used));
            continue;
        }
        while used + grapheme.width() > width && at > start {
            let (end, before) = word.take().unwrap_or((at, used));
            rows.push(start..start + whole[start..end].trim_end_matches(' ').len());
            start = end;
            used = indent + used - before;
        }
        used += grapheme.width();
    }
    rows.push(start..start + whole[start..].trim_end_matches(' ').len());
    let hanging = |range: &Range<usize>| (range.start > 0).then(|| blank(indent));
    rows.into_iter().map(|range| line(hanging(&range).into_iter().chain(slice(&text, range)))).collect()
}

/// Lays `style` over these bytes of the line's text.
pub fn highlight(text: &Line, range: Range<usize>, style: Style) -> Line {
    let marked = slice(text, range.clone()).map(|span| span.patch_style(style));
    line(slice(text, 0..range.start).chain(marked).chain(slice(text, range.end..usize::MAX)))
}

fn slice(text: &Line, range: Range<usize>) -> impl Iterator<Item = Span> {
    let mut offset = 0;
    text.spans.iter().filter_map(move |span| {
        let within = |at: usize| at.saturating_sub(offset).min(span.content.len());
        let part = &span.content[within(range.start)..within(range.end)];
        offset += span.content.len();
        (!part.is_empty()).then(|| Span::styled(part.to_owned(), span.style))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wrapped(text: &str, width: usize) -> Vec<String> {
        wrap(plain(text), width).iter().map(Line::to_string).collect()
    }

    #[test]
    fn rows_break_between_words_and_keep_their_indent() {
        assert_eq!(wrapped("one two three", 7), ["one two", "three"]);
        assert_eq!(wrapped("  one two three", 9), ["  one two", "  three"]);
        assert_eq!(wrapped("a abcdefgh", 4), ["a", "abcd", "efgh"]);
        assert_eq!(wrapped("日本語です", 5), ["日本", "語で", "す"]);
        assert_eq!(wrapped("đu\u{309} da\u{300}i chưa", 6), ["đu\u{309} da\u{300}i", "chưa"]);
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(fit(plain("日本語"), 4).to_string(), "日…");
        assert_eq!(left(plain("日本語"), 4).to_string(), "日… ");
        assert_eq!(fit(plain("da\u{300}i chưa"), 3).to_string(), "da\u{300}…");
    }

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn wrapping_fits_and_loses_only_spaces(text in "( |ab|日|e\u{301}|😀){0,60}", width in 4..30usize) {
            let rows = wrapped(&text, width);
            prop_assert!(rows.iter().all(|row| row.width() <= width), "{rows:?}");
            prop_assert_eq!(rows.concat().replace(' ', ""), text.replace(' ', ""));
        }

        #[test]
        fn columns_have_exactly_their_width(text in "( |ab|日|e\u{301}|😀){0,20}", width in 0..30usize) {
            prop_assert_eq!(spread(plain(&text), plain(&text), width).width(), width);
        }
    }
}
