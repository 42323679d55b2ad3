//! JSON as JavaScript writes it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parses JSON in which half an emoji may stand alone, as it does after JavaScript cuts a string.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&replace_lone_surrogates(text)))
}

fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})").expect("valid")
    });
    ESCAPE.replace_all(text, |escape: &Captures| escape.get(1).map_or(&escape[0], |_| r"\ufffd").to_owned())
}

/// `JSON.stringify`: no spaces, JavaScript's numbers, and integer-like keys first.
pub fn stringify(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(",");
    match value {
        Value::Number(number) => ryu_js::Buffer::new().format(number.as_f64().unwrap_or_default()).to_owned(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(stringify).collect())),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| array_index(key).unwrap_or(u32::MAX));
            let field = |(key, value): (&String, &Value)| format!("{}:{}", Value::from(key.as_str()), stringify(value));
            format!("{{{}}}", joined(fields.into_iter().map(field).collect()))
        }
        _ => value.to_string(),
    }
}

fn array_index(key: &str) -> Option<u32> {
    key.parse().ok().filter(|index: &u32| index.to_string() == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_as_in_javascript() {
        for (json, expected) in [
            (
                r#"{"b": 1.0, "2": 1e-6, "01": 1e21, "1": [true, null]}"#,
                r#"{"1":[true,null],"2":0.000001,"b":1,"01":1e+21}"#,
            ),
            (r#""\u00e9\/\n""#, r#""é/\n""#),
            (r#"["\ud83d", "\ud83d\ude00", "\\ud83d"]"#, "[\"\u{fffd}\",\"😀\",\"\\\\ud83d\"]"),
        ] {
            assert_eq!(stringify(&parse_json(json).unwrap()), expected);
        }
    }
}
