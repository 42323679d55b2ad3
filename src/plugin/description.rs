//! Edits a skill's description or body, and keeps every other byte of its file.

use std::io;
use std::path::Path;

use super::document::MAX_FILE_BYTES;
use super::frontmatter;
use crate::model::arm::TextEdit;
use crate::model::digest::Digest;
use crate::model::frontmatter::Fences;
use crate::model::js;
use crate::model::listing::DESCRIPTION_LIMIT;
use crate::model::yaml::{self, Node};
use crate::os::files;

const KEY: &str = "description";

/// The most characters that the Agent Skills specification allows in a description. Claude Code takes more.
pub const PORTABLE_DESCRIPTION_LIMIT: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum DescriptionError {
    #[error("the description is empty")]
    Empty,
    #[error("the description has {0} characters, and the model is shown only {DESCRIPTION_LIMIT}")]
    TooLong(usize),
    #[error("the description holds a line break or another control character")]
    ControlCharacter,
    #[error("the frontmatter is broken or in a form that cannot be edited safely; change it in your editor")]
    Uneditable,
    #[error("the file has changed since it was opened; nothing was written")]
    Changed,
    #[error("cannot update the file: {0}")]
    Io(#[from] io::Error),
}

/// A component's text after an edit.
pub fn with_edit(text: &str, edit: &TextEdit) -> Result<String, DescriptionError> {
    match edit {
        TextEdit::Description(description) => with_entry(text, KEY, description),
        TextEdit::WhenToUse(when) if when.is_empty() => {
            let emptied = with_entry(text, "when_to_use", "")?;
            let entry = format!("when_to_use: {}", yaml::quote(""));
            Ok(emptied.split_inclusive('\n').filter(|line| line.trim_end() != entry).collect())
        }
        TextEdit::WhenToUse(when) => with_entry(text, "when_to_use", when),
        TextEdit::Body(body) => Ok([frontmatter::split_component(text).0, body].concat()),
        TextEdit::Hidden => edit_entry(text, "disable-model-invocation", "true").ok_or(DescriptionError::Uneditable),
    }
}

/// A component's text with another description, which is trimmed.
pub fn with_description(text: &str, description: &str) -> Result<String, DescriptionError> {
    let description = description.trim();
    match js::length(description) {
        0 => return Err(DescriptionError::Empty),
        length if length > DESCRIPTION_LIMIT => return Err(DescriptionError::TooLong(length)),
        _ if description.contains(char::is_control) => return Err(DescriptionError::ControlCharacter),
        _ => {}
    }
    with_entry(text, KEY, description)
}

fn with_entry(text: &str, key: &str, value: &str) -> Result<String, DescriptionError> {
    let reads_back = |text: &str| {
        let fields = frontmatter::fields(text);
        fields.as_ref().and_then(|fields| fields.get(key)).and_then(Node::scalar).as_deref() == Some(value)
    };
    let edited = edit_entry(text, key, &yaml::quote(value)).filter(|edited| reads_back(edited));
    edited.ok_or(DescriptionError::Uneditable)
}

fn edit_entry(text: &str, key: &str, value: &str) -> Option<String> {
    let content = frontmatter::without_bom(text);
    let bom = &text[..text.len() - content.len()];
    let newline = if content.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" };
    let entry = format!("{key}: {value}{newline}");
    let Some(fences) = Fences::find(content) else {
        return Some(format!("{bom}---{newline}{entry}---{newline}{content}"));
    };
    let range = fences.as_written()?;
    let yaml = &content[range.clone()];
    // Where the closing dashes are in mid-line, a new entry would continue that line.
    let can_append = yaml.is_empty() || yaml.ends_with('\n');
    let edited = match frontmatter::replace_entry(yaml, key, value) {
        Some(edited) => edited,
        None if can_append => format!("{yaml}{entry}"),
        None => return None,
    };
    Some([bom, &content[..range.start], &edited, &content[range.end..]].concat())
}

/// `opened_as` is `Digest::of_bytes` of the file when the edit began, so that a save made meanwhile is not lost.
pub fn write_description(file: &Path, opened_as: Digest, description: &str) -> Result<(), DescriptionError> {
    rewrite(file, opened_as, |text| with_description(text, description))
}

/// As `write_description`.
pub fn write_edits(file: &Path, opened_as: Digest, edits: &[TextEdit]) -> Result<(), DescriptionError> {
    rewrite(file, opened_as, |text| edits.iter().try_fold(text.to_owned(), |text, edit| with_edit(&text, edit)))
}

fn rewrite(
    file: &Path,
    opened_as: Digest,
    edit: impl FnOnce(&str) -> Result<String, DescriptionError>,
) -> Result<(), DescriptionError> {
    let bytes = files::read(file, MAX_FILE_BYTES)?;
    if Digest::of_bytes(&bytes) != opened_as {
        return Err(DescriptionError::Changed);
    }
    // A command can be defined inside the manifest, which has no frontmatter to edit.
    if file.ends_with(super::MANIFEST) {
        return Err(DescriptionError::Uneditable);
    }
    let text = str::from_utf8(&bytes).map_err(|_| DescriptionError::Uneditable)?;
    Ok(files::write(file, edit(text)?)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::plugin::{split_component, without_allowed_tools};

    #[test]
    fn only_the_description_changes() {
        for (before, after) in [
            ("---\n# c\ndescription: old: x # y\nname: n\n---\nb", "---\n# c\ndescription: new\nname: n\n---\nb"),
            ("---\ndescription: >\n  a\n\n  b\n\nname: n\n---\n", "---\ndescription: new\n\nname: n\n---\n"),
            ("\u{feff}---\r\nname: n\r\n---\r\nb", "\u{feff}---\r\nname: n\r\ndescription: new\r\n---\r\nb"),
            ("---\n'description': a --- b\n---\n", "---\n'description': new\n---\n"),
            ("---\ndescription: new\n---\n", "---\ndescription: new\n---\n"),
            ("# Title\n", "---\ndescription: new\n---\n# Title\n"),
        ] {
            assert_eq!(with_description(before, " new\n").unwrap(), after);
        }
    }

    #[test]
    fn other_edits_leave_the_rest_alone() {
        let text = "---\r\ndescription: d\r\nwhen_to_use: >\r\n  w\r\n---\r\nbody";
        for (edit, after) in [
            (TextEdit::WhenToUse("new".into()), "---\r\ndescription: d\r\nwhen_to_use: new\r\n---\r\nbody"),
            (TextEdit::WhenToUse(String::new()), "---\r\ndescription: d\r\n---\r\nbody"),
            (TextEdit::Body("less".into()), &text.replace("body", "less")),
            (TextEdit::Hidden, &text.replace("---\r\nbody", "disable-model-invocation: true\r\n---\r\nbody")),
        ] {
            assert_eq!(with_edit(text, &edit).unwrap(), after);
        }
    }

    #[test]
    fn what_would_not_read_back_is_refused() {
        for description in [" ", &"a".repeat(1537), "a\nb", "a\u{1b}[0m"] {
            assert!(with_description("---\n---\n", description).is_err(), "{description:?}");
        }
        for text in ["---\nname: n\n", "---\n{description: old}\n---\n", "\n---\nname: n\n---\n", "---\n\n  ---\n"] {
            assert!(matches!(with_description(text, "new"), Err(DescriptionError::Uneditable)), "{text:?}");
        }
    }

    /// Text made of the pieces that mean something to YAML or to frontmatter.
    fn symbols() -> impl Strategy<Value = String> {
        r#"(---|: | #|<<|&a |\*a|null|010|allowed-tools|[-'"\\\[\]{}|>!%@`,? a\u{2028}\u{feff}é😀]){1,12}"#
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_description_reads_back(description in symbols(), hint in "(\\[a\\] \\[b\\])?") {
            prop_assume!(!description.trim().is_empty());
            let rest = format!("\r\nargument-hint: {hint}\r\n---\r\nbody");
            let edited = with_description(&format!("---\r\ndescription: old{rest}"), &description).unwrap();
            prop_assert!(edited.ends_with(&rest));
            prop_assert_eq!(&frontmatter::fields(&edited).unwrap().to_json()[KEY], description.trim());
        }

        #[test]
        fn no_frontmatter_makes_a_reader_panic(lines in prop::collection::vec(symbols(), 0..6), end in "\r?\n[ \t]?") {
            let text = format!("---\n{}\n---\nbody", lines.join(&end));
            let (head, body) = split_component(&text);
            prop_assert_eq!([head, body].concat(), text.as_str());
            with_description(&text, "new").ok();
            let disarmed = frontmatter::fields(&without_allowed_tools(&text).unwrap_or(text)).unwrap_or_default();
            prop_assert!(disarmed.get("allowed-tools").is_none_or(|tools| tools.to_json() == "TaskStop"));
        }
    }
}
