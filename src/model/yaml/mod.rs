//! YAML and JSON as a tree that remembers where each value was written. No other module knows the YAML crate.

mod builder;
mod dialect;

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::de::DeserializeSeed;
use serde_json::value::RawValue;

use builder::Builder;
use dialect::Masked;

/// The scanner visits every open bracket for each token, before it checks any depth. This bounds the product.
const MAX_BRACKET_VISITS: usize = 100_000_000;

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
        return Err(error(at, "too many brackets and commas"));
    }
    let node = match parse_masked(&Masked::new(text), start) {
        // The crate tells its errors apart only by their text.
        Err(fault) if fault.message.contains("Unicode") => parse_masked(&Masked::with_surrogates_joined(text), start)?,
        parsed => parsed?,
    };
    if let Value::Map(_) = node.value
        && let Some(at) = dialect::unindented_line(text)
    {
        return Err(error(at, "this line continues a value, but is not indented"));
    }
    Ok(node)
}

fn parse_masked(yaml: &Masked<'_>, start: usize) -> Result<Node, SyntaxError> {
    Builder::new(yaml, start).deserialize(serde_yaml::Deserializer::from_str(&yaml.text)).map_err(|fault| {
        let message = fault.to_string();
        let (at, message) = match fault.location() {
            None if message.contains("more than one document") => {
                (yaml.text.rfind("\n---").map_or(0, |newline| newline + 1), "a second document starts here")
            }
            location => (location.map_or(0, |location| location.index()), without_position(&message)),
        };
        SyntaxError { at: start + yaml.original_offset(at), message: message.to_owned() }
    })
}

pub fn parse_json(text: &str) -> Result<Node, SyntaxError> {
    parse_json_at(text, 0)
}

/// Any number of JSON values one after another, as in JSON Lines.
pub fn parse_json_values(text: &str) -> Result<Vec<Node>, SyntaxError> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut nodes = Vec::new();
    while let Some(value) = values.next() {
        let value = value.map_err(|fault| json_error(text, 0, &fault))?.get();
        nodes.push(parse_json_at(value, values.byte_offset() - value.len())?);
    }
    Ok(nodes)
}

fn parse_json_at(text: &str, start: usize) -> Result<Node, SyntaxError> {
    let source = Masked::unchanged(text);
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = Builder::new(&source, start).deserialize(&mut json).and_then(|node| json.end().map(|()| node));
    parsed.map_err(|fault| json_error(text, start, &fault))
}

fn json_error(text: &str, start: usize, fault: &serde_json::Error) -> SyntaxError {
    let line: usize = text.split_inclusive('\n').take(fault.line().saturating_sub(1)).map(str::len).sum();
    let at = start + line + fault.column().saturating_sub(1);
    SyntaxError { at, message: without_position(&fault.to_string()).to_owned() }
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

/// Only the scanner knows which brackets are inside quotes, so none counts as closed.
fn too_many_brackets(text: &str) -> Option<usize> {
    let mut brackets = 0;
    let mut visits = 0;
    text.bytes().position(|byte| {
        brackets += usize::from(matches!(byte, b'[' | b'{'));
        visits += if matches!(byte, b'[' | b'{' | b',') { brackets } else { 0 };
        visits > MAX_BRACKET_VISITS
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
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
            ("a: \"\\ud83d\\ude00\"\nb: |\n  \x1b[0m\u{85}\u{2028}", json!({"a": "😀", "b": "\x1b[0m\u{85}\u{2028}"})),
            ("a: [\n  b,\n# c\n]", json!({"a": ["b"]})),
            ("{\n\"a\": [\n1\n]}", json!({"a": [1]})),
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
        for (yaml, rest) in
            [("é: đủ\nb: c: d", ": d"), ("a: 1\n---\n", "---\n"), ("a: \x1b\x1b\nb: c: d", ": d"), ("a: 'b\nc'", "c'")]
        {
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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_is_read_or_refused_in_bounds_and_can_be_quoted(
            text in r#"(a: |\n|\n  |- |---| #|<<: |&a |\*a|!!str |010|\\ud83d\\ude00|[-'"\\\[\]{}|>!%?,:\t\r\x1b\u{85}\u{feff}é😀a]){0,16}"#
        ) {
            for parsed in [parse(&text, 0), parse_json(&text)] {
                prop_assert!(parsed.map_or_else(|error| error.at, |node| node.at) <= text.len());
            }
            let line = format!("a: {}", quote(&text));
            prop_assert_eq!(parse(&line, 0).unwrap().to_json(), json!({"a": text}));
            prop_assert!(!line.contains("---") && !line.contains('\n'));
        }
    }
}
