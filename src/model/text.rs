//! Text from users, plugins and models on its way to a person.

use std::borrow::Cow;

/// Leaves only what prints: no escape sequence, control character or change of direction. Newlines stay, and a tab
/// becomes four spaces.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(hidden) {
        return text.into();
    }
    // Line by line, because an unclosed sequence would swallow the rest.
    let clean = |line: &str| anstream::adapter::strip_str(line).to_string().replace('\t', "    ").replace(hidden, "");
    text.split('\n').map(clean).collect::<Vec<_>>().join("\n").into()
}

/// Printable text on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim_start();
    let head = &text[..text.floor_char_boundary(limit.saturating_mul(16))];
    let line = printable(head).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit && head.len() == text.len() {
        return line;
    }
    line.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// What is left of a prompt without letter case, spacing and its closing punctuation. Equal wordings are one prompt.
pub fn wording(prompt: &str) -> String {
    let lower = prompt.to_lowercase();
    lower.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches(['.', '?', '!', ' ']).to_owned()
}

/// `1 run`, `2 runs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The known word that `written` is most likely a slip for. Letter case and separators do not count.
pub fn closest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let bare = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    let written = bare(&one_line(written, 100));
    let distances = known.into_iter().map(|word| (strsim::osa_distance(&written, &bare(word)), word));
    let near = distances.filter(|(distance, word)| *distance <= word.len().div_ceil(4));
    near.min_by_key(|(distance, _)| *distance).map(|(_, word)| word)
}

/// `` `a`, `b`, `c` ``.
pub fn ticked(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| format!("`{}`", word.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A message as the start of a sentence.
pub fn sentence(message: &str) -> String {
    let first = message.chars().next().map_or(0, char::len_utf8);
    message[..first].to_uppercase() + &message[first..]
}

/// `a`, `a and b`, or `a, b and 3 more`.
pub fn some_of(items: &[impl std::fmt::Display]) -> String {
    match items {
        [] => String::new(),
        [only] => only.to_string(),
        [first, second] => format!("{first} and {second}"),
        [first, second, rest @ ..] => format!("{first}, {second} and {} more", rest.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_a_terminal_is_left() {
        for (text, expected) in [
            ("\x1b[31mred\x1b[0m", "red"),
            ("a\x1b]52;c;unclosed\nb", "a\nb"),
            ("a\r\n\tb\u{9b}\u{202e}", "a\n    b"),
            ("đủ dài 😀", "đủ dài 😀"),
        ] {
            assert_eq!(printable(text), expected);
        }
    }

    #[test]
    fn one_line_marks_what_it_cuts() {
        assert_eq!(one_line(" a\n  b ", 5), "a b");
        assert_eq!(one_line("đủ dài chưa", 5), "đủ d…");
    }
}
