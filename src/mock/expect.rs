//! A mock's `expect`: what a call's input must hold.

use std::sync::Arc;

use serde_json::Value;
use tokio::task::spawn_blocking;

use super::template::{field, text_of};
use crate::model::js;
use crate::model::mock::Expectation;
use crate::model::run::Loss;
use crate::model::text::one_line;
use crate::os::matcher::Matcher;

/// The first expectation that `input` breaks, in words.
pub(super) async fn broken(
    expect: &[(String, Expectation)],
    input: &Value,
    matcher: &Arc<Matcher>,
) -> Result<Option<String>, Loss> {
    for (path, expectation) in expect {
        let value = field(input, path);
        let scalar = value.filter(|value| value.is_string() || value.is_number() || value.is_boolean());
        let (holds, wanted) = match expectation {
            Expectation::Type(name) => (value.is_some_and(|value| type_of(value) == name), format!("of type {name}")),
            Expectation::OneOf(allowed) => {
                let same = |value: &Value| allowed.iter().any(|each| text_of(each) == text_of(value));
                (scalar.is_some_and(same), format!("one of {}", js::stringify(&allowed.clone().into())))
            }
            Expectation::Pattern { pattern, flags } => {
                (matches(pattern, flags, scalar, matcher).await?, format!("a match of /{pattern}/{flags}"))
            }
        };
        if !holds {
            let found = value.map_or_else(|| "missing".to_owned(), |value| one_line(&js::stringify(value), 120));
            return Ok(Some(format!("{path} should be {wanted}, and is {found}")));
        }
    }
    Ok(None)
}

async fn matches(pattern: &str, flags: &str, value: Option<&Value>, matcher: &Arc<Matcher>) -> Result<bool, Loss> {
    let Some(text) = value.map(text_of) else { return Ok(false) };
    let (pattern, flags, matcher) = (pattern.to_owned(), flags.to_owned(), matcher.clone());
    let found =
        spawn_blocking(move || matcher.find(&pattern, &flags, &text, 1)).await.map_err(|_| Loss::Interrupted)?;
    Ok(found.map_err(|error| Loss::Setup(format!("a mock's expect failed: {error}")))?.count > 0)
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
