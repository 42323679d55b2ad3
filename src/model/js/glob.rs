//! The format's two glob dialects. Neither has classes, braces or escapes, so no glob crate fits.

use regex::Regex;

/// `--case`: `*` is any text and `?` one character, slashes included.
pub fn name_filter(glob: &str) -> impl Fn(&str) -> bool + use<> {
    let whole = translate(glob, &[("*", ".*"), ("?", ".")]);
    move |name| whole.as_ref().is_some_and(|whole| whole.is_match(name))
}

/// `file_exists`: the paths that match, where `*` stays within one folder and `**` does not.
pub fn path_matches<'a>(glob: &str, paths: &'a [String]) -> impl Iterator<Item = &'a String> + use<'a> {
    let whole = translate(glob, &[("**/", "(?:.*/)?"), ("**", ".*"), ("*", "[^/]*"), ("?", ".")]);
    paths.iter().filter(move |path| whole.as_ref().is_some_and(|whole| whole.is_match(path)))
}

/// Fails only for a glob too long to compile, and no path is that long.
fn translate(mut glob: &str, wildcards: &[(&str, &str)]) -> Option<Regex> {
    let mut pattern = String::from("^");
    while let Some(next) = glob.chars().next() {
        let literal = &glob[..next.len_utf8()];
        let escaped = regex::escape(literal);
        let wildcard = wildcards.iter().find(|(wildcard, _)| glob.starts_with(wildcard));
        let (written, meaning) = wildcard.copied().unwrap_or((literal, &escaped));
        pattern.push_str(meaning);
        glob = &glob[written.len()..];
    }
    Regex::new(&(pattern + "$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_globs_follow_the_format() {
        for (glob, path, expected) in [
            ("*.md", "a.md", true),
            ("*.md", "d/a.md", false),
            ("**/*.md", "a.md", true),
            ("**/*.md", "d/e/.a.md", true),
            ("d**", "d/e/f", true),
            ("d?a", "d/a", true),
            ("{a,b}", "a", false),
            ("[a]", "[a]", true),
            ("./a", "a", false),
            ("A", "a", false),
        ] {
            assert_eq!(path_matches(glob, &[path.to_owned()]).count() == 1, expected, "{glob} on {path}");
        }
    }

    #[test]
    fn name_globs_cross_slashes_and_match_the_whole_name() {
        assert!(name_filter("a?c*")("a/c/d"));
        assert!(!name_filter("b")("abc"));
    }
}
