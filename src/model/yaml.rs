//! YAML and JSON as a tree that remembers where each value was written. No other module knows the YAML crate.
//!
//! The crate gives no spans, but it lends out keys and simple strings as slices of its input, and a slice's address
//! is its position. So positions cost nothing, and no file is parsed twice.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

/// These two count what aliases expand to, which a cap on the file's size does not bound.
const MAX_VALUES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 4 << 20;
/// The scanner takes time in proportion to the open brackets for every token, before it checks any depth.
const MAX_OPEN_BRACKETS: usize = 2_000;

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The byte offset of the value's key or, in a list, of the value or the nearest thing before it.
    pub at: usize,
    pub value: Value,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub at: usize,
    pub message: String,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Map(fields) => fields.get(key),
            _ => None,
        }
    }

    /// A string, number or boolean as JavaScript's `String` prints it.
    pub fn scalar(&self) -> Option<String> {
        match &self.value {
            Value::Text(text) => Some(text.clone()),
            Value::Number(number) => Some(ryu_js::Buffer::new().format(*number).to_owned()),
            Value::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) if (*number as i64) as f64 == *number => (*number as i64).into(),
            Value::Number(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(fields) => fields.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }
}

/// Reads the YAML 1.2 core schema with merge keys; of two equal keys the last wins. Offsets count from `start`.
pub fn parse(text: &str, start: usize) -> Result<Node, SyntaxError> {
    let error = |at: usize, message: &str| SyntaxError { at: start + at, message: message.to_owned() };
    if let Some(at) = too_many_brackets(text) {
        return Err(error(at, &format!("more than {MAX_OPEN_BRACKETS} brackets are open")));
    }
    Builder::new(text, start).deserialize(serde_yaml::Deserializer::from_str(text)).or_else(|fault| {
        // All JSON is YAML 1.2, but the crate refuses the escaped surrogate pairs that JSON writers emit.
        parse_json(text, start).map_err(|_| match fault.location() {
            Some(location) => error(location.index(), without_position(&fault.to_string())),
            None if fault.to_string().contains("more than one document") => {
                error(text.rfind("\n---").map_or(0, |newline| newline + 1), "a second document starts here")
            }
            None => error(0, &fault.to_string()),
        })
    })
}

pub fn parse_json(text: &str, start: usize) -> Result<Node, SyntaxError> {
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = Builder::new(text, start).deserialize(&mut json).and_then(|node| json.end().map(|()| node));
    parsed.map_err(|fault| {
        let line: usize = text.split_inclusive('\n').take(fault.line().saturating_sub(1)).map(str::len).sum();
        let at = start + line + fault.column().saturating_sub(1);
        SyntaxError { at, message: without_position(&fault.to_string()).to_owned() }
    })
}

/// A scalar on one line that every reader takes for `text`, including one that ends frontmatter at any `---`.
pub fn quote(text: &str) -> String {
    if !text.contains(needs_escape) && !text.contains("---") {
        let reads_back = || parse(text, 0).is_ok_and(|node| matches!(node.value, Value::Text(read) if read == text));
        if text.starts_with(char::is_alphabetic) && reads_back() {
            return text.to_owned();
        }
        if text.contains(['\\', '"']) {
            return format!("'{}'", text.replace('\'', "''"));
        }
    }
    double_quoted(text)
}

/// Like `quote`, but also right inside brackets and as JSON.
pub fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            _ if needs_escape(c) || (c == '-' && quoted.ends_with("--")) => {
                write!(quoted, "\\u{:04x}", u32::from(c)).expect("a string grows");
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn without_position(message: &str) -> &str {
    message.split(" at line ").next().and_then(|rest| rest.split(" at position ").next()).unwrap_or(message)
}

fn too_many_brackets(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    text.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > MAX_OPEN_BRACKETS
    })
}

struct Builder<'de> {
    source: &'de str,
    start: usize,
    /// The offset of the last string that had one.
    at: Cell<usize>,
    values: Cell<usize>,
    text_bytes: Cell<usize>,
}

impl<'de> Builder<'de> {
    fn new(source: &'de str, start: usize) -> Self {
        Self { source, start, at: Cell::new(start), values: Cell::new(0), text_bytes: Cell::new(0) }
    }

    fn node<E: de::Error>(&self, value: Value) -> Result<Node, E> {
        self.values.update(|values| values + 1);
        if let Value::Text(text) = &value {
            self.text_bytes.update(|bytes| bytes + text.len());
        }
        if self.values.get() > MAX_VALUES || self.text_bytes.get() > MAX_TEXT_BYTES {
            let mebibytes = MAX_TEXT_BYTES >> 20;
            return Err(E::custom(format!("it expands to more than {MAX_VALUES} values or {mebibytes} MiB of text")));
        }
        Ok(Node { at: self.at.get(), value })
    }
}

impl<'de> DeserializeSeed<'de> for &Builder<'de> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $number:ty),*) => {$(
        fn $method<E: de::Error>(self, number: $number) -> Result<Node, E> {
            self.node(Value::Number(number as f64))
        }
    )*};
}

impl<'de> Visitor<'de> for &Builder<'de> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit_numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.node(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.node(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Node, E> {
        self.node(Value::Bool(flag))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.node(Value::Text(text.to_owned()))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        let offset = text.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        let Some(before) = self.source.get(..offset) else { return self.visit_str(text) };
        let quoted = before.ends_with(['"', '\'']);
        self.at.set(self.start + offset - usize::from(quoted));
        // The crate keeps `010` a string; in the core schema it is ten.
        let digits = text.bytes().all(|byte| byte.is_ascii_digit());
        if digits
            && !quoted
            && !before.trim_end().ends_with("!!str")
            && let Ok(number) = text.parse()
        {
            return self.visit_f64(number);
        }
        self.visit_str(text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let at = self.at.get();
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node { at, ..self.node(Value::List(items))? })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut at = None;
        let mut fields = BTreeMap::new();
        while let Some(key) = map.next_key_seed(self)? {
            let name = key.scalar().ok_or_else(|| de::Error::custom("a key must be text"))?;
            at.get_or_insert(key.at);
            match map.next_value_seed(self)?.value {
                Value::List(sources) if name == "<<" => {
                    sources.into_iter().for_each(|source| merge(source.value, &mut fields));
                }
                source @ Value::Map(_) if name == "<<" => merge(source, &mut fields),
                value => drop(fields.insert(name, Node { at: key.at, value })),
            }
        }
        Ok(Node { at: at.unwrap_or(self.at.get()), ..self.node(Value::Map(fields))? })
    }

    /// A tag that the schema does not know changes nothing.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Node, A::Error> {
        tagged.variant::<de::IgnoredAny>()?.1.newtype_variant_seed(self)
    }
}

fn merge(source: Value, fields: &mut BTreeMap<String, Node>) {
    if let Value::Map(inherited) = source {
        for (key, node) in inherited {
            fields.entry(key).or_insert(node);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_follow_the_core_schema() {
        for (yaml, expected) in [
            ("[yes, no, on, 2020-01-01, 1_0]", json!(["yes", "no", "on", "2020-01-01", "1_0"])),
            ("[False, FALSE, ~]", json!([false, false, null])),
            ("[2.0, 1e1, 0x10, 0o10, 010, 0.5]", json!([2, 10, 16, 8, 10, 0.5])),
            ("['010', \"010\", !!str 010, !!str 1]", json!(["010", "010", "010", "1"])),
            ("a: 1\na: 2", json!({"a": 2})),
            ("x: &x {a: 1, b: 1}\ny: {b: 2, <<: *x}", json!({"x": {"a": 1, "b": 1}, "y": {"a": 1, "b": 2}})),
            ("<<: [{a: 1}, {a: 2, b: 2}]", json!({"a": 1, "b": 2})),
            (r#"{"a": "\ud83d\ude00"}"#, json!({"a": "😀"})),
            ("# nothing", json!(null)),
        ] {
            assert_eq!(parse(yaml, 0).unwrap().to_json(), expected, "{yaml}");
        }
    }

    #[test]
    fn values_and_errors_know_their_place() {
        let yaml = "é: 1\n\"list\":\n  - {name: a}\n";
        let list = parse(yaml, 100).unwrap().get("list").cloned().unwrap();
        let Value::List(items) = &list.value else { panic!("not a list") };
        assert!(yaml[list.at - 100..].starts_with("\"list\""));
        assert!(yaml[items[0].at - 100..].starts_with("name"));
        for (yaml, rest) in [("é: đủ\nb: c: d", ": d"), ("a: 1\n---\n", "---\n")] {
            assert_eq!(&yaml[parse(yaml, 0).unwrap_err().at..], rest);
        }
    }

    #[test]
    fn input_past_a_limit_is_refused() {
        let flat_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1_000));
        let many_values = format!("a: &a [{}]\nb: [{}]", "1,".repeat(1_000), "*a,".repeat(1_000));
        for yaml in [flat_aliases, many_values, "[".repeat(1 << 20), "- ".repeat(200), "&a [*a]".to_owned()] {
            assert!(parse(&yaml, 0).is_err(), "{}", &yaml[..7]);
        }
    }
}
