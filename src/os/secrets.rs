//! Keeps the values of secret variables out of everything that is stored or shown.

use std::borrow::Cow;

use regex::bytes::Regex;
use serde_json::Value;

const MASK: &[u8] = b"[masked]";

/// A shorter value is a switch or a placeholder, and masking it would garble ordinary text.
const SHORTEST: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: Vec<String>,
    any: Option<Regex>,
}

pub fn is_secret_name(name: &str) -> bool {
    let telling = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSPHRASE", "HEADERS"];
    name.split('_').any(|word| telling.contains(&word)) && !name.ends_with("_MS") && !name.ends_with("_FILE")
}

impl Secrets {
    pub fn of_this_process() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::in_variables(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    /// The values of variables with telling names, each header's value, and the passwords in URLs.
    pub fn in_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            if name.ends_with("_HEADERS") {
                values.extend(value.lines().filter_map(|line| line.rsplit([':', ' ']).next()).map(str::to_owned));
            } else if let Some((login, _)) = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')) {
                values.extend(login.rsplit(':').next().map(str::to_owned));
            } else if is_secret_name(&name) {
                values.push(value.trim().to_owned());
            }
        }
        Self::default().and(values)
    }

    pub fn and(mut self, more: impl IntoIterator<Item = String>) -> Self {
        for value in more.into_iter().filter(|value| value.len() >= SHORTEST) {
            let quoted = Value::from(value.as_str()).to_string();
            self.values.extend([quoted[1..quoted.len() - 1].to_owned(), value]);
        }
        // Longest first, so that a secret that begins another does not leave the other's tail showing.
        self.values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.values.dedup();
        let literals: Vec<String> = self.values.iter().map(|value| regex::escape(value)).collect();
        self.any = Regex::new(&literals.join("|")).ok().filter(|_| !literals.is_empty());
        self
    }

    pub fn occur_in(&self, bytes: &[u8]) -> bool {
        self.any.as_ref().is_some_and(|any| any.is_match(bytes))
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.any.as_ref().map_or(bytes.into(), |any| any.replace_all(bytes, MASK))
    }

    pub fn masked_text(&self, bytes: impl AsRef<[u8]>) -> String {
        String::from_utf8_lossy(&self.mask(bytes.as_ref())).into_owned()
    }

    /// For text that arrives in pieces: takes from `pending` all but a tail that may be the start of a secret.
    pub fn release(&self, pending: &mut String) -> String {
        let mut text = self.masked_text(&*pending);
        let longest = self.values.first().map_or(0, String::len);
        let starts_secret =
            |&at: &usize| text.get(at..).is_some_and(|tail| self.values.iter().any(|value| value.starts_with(tail)));
        let held = (text.len().saturating_sub(longest)..text.len()).find(starts_secret).unwrap_or(text.len());
        *pending = text.split_off(held);
        text
    }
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
