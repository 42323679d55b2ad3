//! Cuts a text into the parts that are left out one at a time. The parts, joined, are the text.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use unicode_width::UnicodeWidthStr;

/// Each part costs runs on every prompt.
const MAX_PARTS: usize = 12;

/// A comma parts off no piece narrower than this, so that a list of single words stays whole.
const MIN_COMMA_WIDTH: usize = 16;

const ABBREVIATIONS: [&str; 8] = ["e.g", "i.e", "vs", "cf", "incl", "z.b", "p.ex", "approx"];

/// Sentences, and within them what semicolons, dashes and commas part. It goes by punctuation, so by no language.
pub fn clauses(text: &str) -> Vec<&str> {
    let (mut ends, mut commas) = (Vec::new(), Vec::new());
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let rest = text[at + c.len_utf8()..].trim_start_matches(['"', '”', '」', ')', '）']);
        let is_before_space = rest.starts_with(char::is_whitespace);
        let next_start = text.len() - rest.trim_start().len();
        match c {
            '(' | '[' | '“' | '「' | '（' | '«' => depth += 1,
            ')' | ']' | '”' | '」' | '）' | '»' => depth = depth.saturating_sub(1),
            '"' | '`' => is_quoted = !is_quoted,
            _ => {}
        }
        let closes_quote = rest.len() < text.len() - at - c.len_utf8();
        let is_outside = (depth == 0 && !is_quoted) || closes_quote;
        match c {
            _ if !is_outside => {}
            '。' | '！' | '？' | '；' | '।' | '؟' | '؛' | '۔' | '።' => ends.push(next_start),
            '!' | '?' | ';' if is_before_space => ends.push(next_start),
            '.' if is_before_space && !ends_in_abbreviation(&text[..at]) => ends.push(next_start),
            '—' | '–' | '-' if previous == ' ' && is_before_space => commas.push(next_start),
            ',' | '،' if is_before_space => commas.push(next_start),
            '，' | '、' => commas.push(next_start),
            // Thai has no full stop, and parts its clauses with spaces.
            ' ' if ('\u{e00}'..='\u{e7f}').contains(&previous) => commas.push(next_start),
            _ => {}
        }
        previous = c;
    }
    ends.push(text.len());
    let mut marks = [&[0], &ends[..], &commas[..]].concat();
    marks.sort_unstable();
    for around in marks.windows(3) {
        let narrower = text[around[0]..around[1]].width().min(text[around[1]..around[2]].width());
        if commas.contains(&around[1]) && narrower >= MIN_COMMA_WIDTH && ends.len() < MAX_PARTS {
            ends.push(around[1]);
        }
    }
    cut_at(text, ends)
}

fn ends_in_abbreviation(text: &str) -> bool {
    let word = text.rsplit([' ', '(']).next().unwrap_or_default();
    ABBREVIATIONS.contains(&word.to_lowercase().as_str())
}

/// What lies under each heading of the highest level that occurs twice. Without such headings, each block.
pub fn sections(markdown: &str) -> Vec<&str> {
    let mut headings: Vec<(HeadingLevel, usize)> = Vec::new();
    let mut blocks = Vec::new();
    let mut depth = 0;
    for (event, Range { start, .. }) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if let (0, Tag::Heading { level, .. }) = (depth, tag) {
                    headings.push((level, start));
                }
                if depth == 0 {
                    blocks.push(start);
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    let count = |level: HeadingLevel| headings.iter().filter(|(other, _)| *other == level).count();
    let mut ends = match headings.iter().map(|(level, _)| *level).filter(|level| count(*level) > 1).min() {
        Some(level) => headings.iter().filter(|(other, _)| *other <= level).map(|(_, start)| *start).collect(),
        None => blocks,
    };
    ends.push(markdown.len());
    cut_at(markdown, ends)
}

/// No part is blank, and past the most that there may be, the shortest neighbours are joined.
fn cut_at(text: &str, mut ends: Vec<usize>) -> Vec<&str> {
    ends.sort_unstable();
    let mut parts: Vec<Range<usize>> = Vec::new();
    for end in ends {
        let start = parts.last().map_or(0, |last| last.end);
        if text[start..end].contains(char::is_alphanumeric) {
            parts.push(start..end);
        } else if let Some(last) = parts.last_mut() {
            last.end = end;
        }
    }
    while parts.len() > MAX_PARTS {
        let second = (1..parts.len()).min_by_key(|&at| parts[at].end - parts[at - 1].start).unwrap_or(1);
        parts[second - 1].end = parts.remove(second).end;
    }
    parts.into_iter().map(|part| &text[part]).collect()
}

/// An estimate: four characters of ASCII make a token, and other scripts take about one for each character or two.
pub fn tokens(text: &str) -> usize {
    let quarters: usize = text.trim().chars().map(|c| if c.is_ascii() { 1 } else { c.len_utf8().min(3) + 1 }).sum();
    quarters.div_ceil(4)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_description_is_cut_at_its_punctuation_in_any_language() {
        for expected in [
            &["Counts words. ", "use it for drafts; ", "not for code!"][..],
            &["Reads PDF, DOCX, XLSX and v1.2 files (e.g. a scan. Or two), e.g. forms."],
            &["Use when the user asks about length, ", "or wants a draft measured"],
            &["Says \"done. Really, truly and for good\" at the end. ", "Triggers on \"how long?\" ", "Never else."],
            &["字数を数えます。", "下書きの長さを聞かれたとき、", "必ず使ってください。"],
            &["Đếm từ trong bản nháp. ", "يعد الكلمات؛ ", "शब्द गिनता है।"],
        ] {
            assert_eq!(clauses(&expected.concat()), expected);
        }
        assert_eq!(clauses(&"A b. ".repeat(40)).len(), MAX_PARTS);
    }

    #[test]
    fn a_body_is_cut_at_its_headings_or_else_its_blocks() {
        for expected in [
            &["\n# Title\nIntro.\n\n", "## One\n```\n## Not one\n```\n### Deeper\n", "## Two\r\nText"][..],
            &["First.\n\n", "- a\n\n- b\n\n", "Last.\n"],
        ] {
            assert_eq!(sections(&expected.concat()), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_parts_are_the_whole_text(text in "a(é|字|ก|[ab .,;!()\"`#\n。、」—-]|## |```){0,80}") {
            prop_assert_eq!(clauses(&text).concat(), text.as_str());
            prop_assert_eq!(sections(&text).concat(), text.as_str());
        }
    }
}
