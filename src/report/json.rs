//! JSON as scripts written for `claude plugin eval` expect it.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// The one key that is null, rather than left out, when it does not apply.
const NULLABLE: &str = "error";

pub fn to_json(document: &impl Serialize) -> serde_json::Result<String> {
    let mut value = serde_json::to_value(document)?;
    tidy(&mut value);
    Ok(serde_json::to_string_pretty(&value)? + "\n")
}

/// Drops what does not apply, and writes `1` for `1.0`, since a shell script compares the text.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| !value.is_null() || key == NULLABLE);
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|number| *number == *number as i64 as f64) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// JavaScript's `toISOString`.
pub(super) fn milliseconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whole_numbers_have_no_point_and_only_an_error_is_null() {
        let document = json!({"runs": [{"score": 1.0, "delta": -0.0, "model": null, "error": null, "cost": 0.25}]});
        let text: String = to_json(&document).unwrap().split_whitespace().collect();
        assert_eq!(text, r#"{"runs":[{"score":1,"delta":0,"error":null,"cost":0.25}]}"#);
    }
}
