//! Typed access to a document's values.

use std::ops::RangeInclusive;

use super::{Checked, Document};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::text::{closest, one_line, ticked};
use crate::model::yaml::{Node, Value};

const QUOTED_CHARS: usize = 40;

/// A value with the key and file that it came from.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub document: &'a Document,
    pub key: &'a str,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn value(self) -> &'a Value {
        &self.node.value
    }

    pub fn place(self) -> Place {
        self.document.place(self.node.at)
    }

    pub fn get(self, key: &'a str) -> Option<Self> {
        self.node.get(key).map(|node| Self { key, node, ..self })
    }

    /// A mapping's fields in the order written; none for any other value.
    pub fn fields(self) -> Vec<Self> {
        let Value::Map(fields) = self.value() else { return Vec::new() };
        let mut fields: Vec<_> = fields.iter().map(|(key, node)| Self { key, node, ..self }).collect();
        fields.sort_by_key(|field| field.node.at);
        fields
    }

    /// A list's items, or else the value itself.
    pub fn one_or_many(self) -> Vec<Self> {
        self.list().unwrap_or_else(|_| vec![self])
    }

    pub fn as_text(self) -> Option<&'a str> {
        match self.value() {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_mapping(self) -> bool {
        matches!(self.value(), Value::Map(_))
    }

    pub fn mapping(self) -> Checked<Self> {
        if self.is_mapping() { Ok(self) } else { Err(self.mismatch("a mapping", "write one `key: value` a line")) }
    }

    pub fn text(self) -> Checked<String> {
        self.as_text().map(str::to_owned).ok_or_else(|| self.mismatch("text", "put the value in quotes"))
    }

    pub fn name(self) -> Checked<String> {
        Some(self.text()?).filter(|name| !name.is_empty()).ok_or_else(|| self.mismatch("a name", "give it one"))
    }

    pub fn flag(self) -> Checked<bool> {
        match self.value() {
            Value::Bool(flag) => Ok(*flag),
            _ => Err(self.mismatch("`true` or `false`", "write one of the two, without quotes")),
        }
    }

    pub fn integer(self, range: RangeInclusive<u32>) -> Checked<u32> {
        let (least, most) = range.into_inner();
        match *self.value() {
            // The cast saturates, so `u32::MAX` stands for "no upper bound".
            Value::Number(n) if n.fract() == 0.0 && n >= f64::from(least) && n as u32 <= most => Ok(n as u32),
            _ => {
                let upper = if most == u32::MAX { String::new() } else { format!(" to {most}") };
                let wanted = format!("a whole number from {least}{upper}");
                Err(self.mismatch(&wanted, format!("write {wanted}, without quotes")))
            }
        }
    }

    pub fn list(self) -> Checked<Vec<Self>> {
        match self.value() {
            Value::List(items) => Ok(items.iter().map(|node| Self { node, ..self }).collect()),
            _ => {
                let items = self.node.scalar().map_or_else(|| "…".to_owned(), |text| one_line(&text, 60));
                Err(self.mismatch("a list", format!("write `{}: [{items}]`", self.key)))
            }
        }
    }

    pub fn texts(self) -> Checked<Vec<String>> {
        let text = |item: Self| item.text().map_err(|_| item.mismatch("a list of text", "put each item in quotes"));
        self.list()?.into_iter().map(text).collect()
    }

    pub fn one_of<T: Clone>(self, choices: &[(&str, T)]) -> Checked<T> {
        let words = || choices.iter().map(|(word, _)| *word);
        let chosen = choices.iter().find(|(word, _)| self.as_text() == Some(word));
        chosen.map(|(_, meaning)| meaning.clone()).ok_or_else(|| {
            let guess = self.as_text().and_then(|written| closest(written, words()));
            let help = guess.map_or_else(|| "write one of these".to_owned(), |word| format!("did you mean `{word}`?"));
            self.mismatch(&format!("one of {}", ticked(words())), help)
        })
    }

    /// A key that this mapping must have. `example` is a value for it.
    pub fn require(self, key: &'a str, example: &str) -> Checked<Self> {
        self.get(key).ok_or_else(|| {
            self.error(Code::MissingKey, format!("`{key}` is missing"), format!("add `{key}: {example}`"))
        })
    }

    /// Refuses this field's key.
    pub fn unknown(self, known: &[&str]) -> Diagnostic {
        let help = match closest(self.key, known.iter().copied()) {
            Some(key) => format!("did you mean `{key}`?"),
            None => format!("remove it; the keys here are {}", ticked(known)),
        };
        self.error(Code::UnknownKey, format!("unknown key `{}`", one_line(self.key, 60)), help)
    }

    /// The mapping, if it has no keys but these.
    pub fn only(self, known: &[&str]) -> Checked<Self> {
        let stranger = self.mapping()?.fields().into_iter().find(|field| !known.contains(&field.key));
        stranger.map_or(Ok(self), |field| Err(field.unknown(known)))
    }

    pub fn mismatch(self, wanted: &str, help: impl Into<String>) -> Diagnostic {
        let found = match self.value() {
            Value::Null => {
                let message = format!("`{}` has no value", self.key);
                return self.error(Code::InvalidValue, message, format!("give it {wanted}, or remove the key"));
            }
            Value::Bool(flag) => format!("`{flag}`"),
            Value::Number(number) => format!("the number {number}"),
            // With escapes, since the fault may be a character that does not show.
            Value::Text(text) if text.chars().count() <= QUOTED_CHARS => format!("the text {text:?}"),
            Value::Text(text) => format!("the text \"{}\"", one_line(text, QUOTED_CHARS)),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a mapping".to_owned(),
        };
        self.error(Code::InvalidValue, format!("`{}` must be {wanted}, not {found}", self.key), help)
    }

    pub fn error(self, code: Code, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, self.place(), message, help)
    }

    pub fn warning(self, code: Code, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(code, self.place(), message, help)
    }
}
