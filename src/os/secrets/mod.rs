//! Keeps the values of secret variables out of everything that is stored, shown or sent to a judge.

mod names;
mod run;

use std::borrow::Cow;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

pub use names::is_secret;

pub const MASK: &str = "[masked]";

/// A shorter value is a switch or a placeholder, and masking it would garble ordinary text.
const SHORTEST: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: Vec<String>,
    any: Option<Regex>,
}

impl Secrets {
    pub fn of_this_process() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::in_variables(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    /// The values of variables and headers with telling names, and the passwords in URLs.
    pub fn in_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            values.extend(names::secrets_in(&name, &value).into_iter().map(str::to_owned));
        }
        Self::default().and(values)
    }

    pub fn and(mut self, more: impl IntoIterator<Item = String>) -> Self {
        for value in more.into_iter().filter(|value| value.len() >= SHORTEST) {
            // A transcript is JSON, and may hold a tool's output that is JSON too.
            let in_json = escaped(&value);
            self.values.extend([escaped(&in_json), in_json, value]);
        }
        // Longest first, so that a secret that begins another does not leave the other's tail showing.
        self.values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.values.dedup();
        if !self.values.is_empty() {
            let literals: Vec<String> = self.values.iter().map(|value| regex::escape(value)).collect();
            self.any = RegexBuilder::new(&literals.join("|")).size_limit(usize::MAX).build().ok();
        }
        self
    }

    pub fn occur_in(&self, bytes: &[u8]) -> bool {
        self.any.as_ref().is_some_and(|any| any.is_match(bytes))
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.any.as_ref().map_or(bytes.into(), |any| any.replace_all(bytes, MASK.as_bytes()))
    }

    pub fn masked_text(&self, bytes: impl AsRef<[u8]>) -> String {
        String::from_utf8_lossy(&self.mask(bytes.as_ref())).into_owned()
    }

    /// Masks the strings, and leaves the keys and the shape as they are.
    pub fn masked_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.masked_text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.masked_json(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), self.masked_json(field))).collect(),
            other => other.clone(),
        }
    }

    /// For a message whose quotations may have been cut short with `…` in the middle of a secret.
    pub fn masked_message(&self, message: &str) -> String {
        let mut masked = String::new();
        for piece in self.masked_text(message).split_inclusive('…') {
            let quoted = piece.strip_suffix('…').unwrap_or_default();
            match self.start_of_unfinished(quoted) {
                Some(at) if quoted.len() - at >= SHORTEST => masked.extend([&quoted[..at], MASK, "…"]),
                _ => masked.push_str(piece),
            }
        }
        masked
    }

    /// For text that arrives in pieces: takes from `pending` all but a tail that may be the start of a secret.
    pub fn release(&self, pending: &mut String) -> String {
        let mut text = self.masked_text(&*pending);
        let held = self.start_of_unfinished(&text).unwrap_or(text.len());
        *pending = text.split_off(held);
        text
    }

    /// Where the longest end of `text` begins that is also the start of a secret.
    fn start_of_unfinished(&self, text: &str) -> Option<usize> {
        let longest = self.values.first()?.len();
        let starts_secret = |tail: &str| self.values.iter().any(|value| value.starts_with(tail));
        (text.len().saturating_sub(longest)..text.len()).find(|&at| text.get(at..).is_some_and(starts_secret))
    }
}

/// As inside a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let variables = [
            ("ANTHROPIC_API_KEY", "sk-planted\"key"),
            ("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer header-secret"),
            ("HTTPS_PROXY", "http://me:proxy-password@proxy.invalid"),
            ("MAX_THINKING_TOKENS", "10000000"),
        ];
        Secrets::in_variables(variables.map(|(name, value)| (name.to_owned(), value.to_owned())))
    }

    #[test]
    fn secrets_are_masked_as_text_and_as_json() {
        let text = r#"sk-planted"key sk-planted\"key header-secret proxy-password 10000000"#;
        assert_eq!(secrets().masked_text(text), "[masked] [masked] [masked] [masked] 10000000");
    }

    #[test]
    fn a_secret_that_a_message_cuts_short_is_masked() {
        assert_eq!(secrets().masked_message("is proxy-pass…, not head…"), "is [masked]…, not head…");
    }

    #[test]
    fn a_secret_split_anywhere_is_still_masked() {
        let text = "đủ header-secret.";
        for (at, _) in text.char_indices() {
            let mut pending = text[..at].to_owned();
            let first = secrets().release(&mut pending);
            pending.push_str(&text[at..]);
            assert_eq!(first + &secrets().release(&mut pending), "đủ [masked].");
        }
    }
}
