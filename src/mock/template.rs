//! `{{input.a.b}}` and `{{file:fixtures/{input.id}.json}}` in a mock's body.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::js;

const FIELD: &str = "[A-Za-z0-9_.-]+";

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let field = format!(r"input\.(?<field>{FIELD})");
    let file = format!(r"file:(?<file>(?:[^{{}}]|\{{input\.{FIELD}\}})+?)");
    Regex::new(&format!(r"\{{\{{\s*(?:{field}|{file})\s*\}}\}}")).expect("valid")
});
static IN_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"\{{input\.(?<field>{FIELD})\}}")).expect("valid"));

/// What is inserted is never scanned again. An error is for the agent, as a failed call.
pub(super) fn render(template: &str, input: &Value, fixtures: &BTreeMap<String, String>) -> Result<String, String> {
    replace(&PLACEHOLDER, template, |found| match found.name("file") {
        None => Ok(field_text(input, &found["field"])),
        Some(path) => {
            let path = replace(&IN_PATH, path.as_str().trim(), |found| segment(input, &found["field"]))?;
            let fixture = tidy(&path).and_then(|path| fixtures.get(&path));
            fixture.cloned().ok_or_else(|| format!("the mock has no fixture {path}"))
        }
    })
}

fn replace(
    pattern: &Regex,
    text: &str,
    with: impl Fn(&regex::Captures) -> Result<String, String>,
) -> Result<String, String> {
    let mut done = String::new();
    let mut rest = 0;
    for found in pattern.captures_iter(text) {
        done.extend([&text[rest..found.get_match().start()], &with(&found)?]);
        rest = found.get_match().end();
    }
    Ok(done + &text[rest..])
}

pub(super) fn field<'a>(input: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(input, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)))
}

pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| js::stringify(value), str::to_owned)
}

fn field_text(input: &Value, path: &str) -> String {
    field(input, path).map(text_of).unwrap_or_default()
}

/// Without `.` and `..`; `None` if it leaves the mock's folder.
fn tidy(path: &str) -> Option<String> {
    if path.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The agent chooses this value, so it must not be able to choose a folder.
fn segment(input: &Value, path: &str) -> Result<String, String> {
    let text = field_text(input, path);
    if matches!(text.as_str(), "" | "." | "..")
        || text.contains(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
    {
        return Err(format!("{path} cannot name a fixture: it must be one path segment of letters, digits and ._-"));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn placeholders_are_filled_once() {
        let input = json!({"id": 7, "none": null, "up": "../7", "meta": {"tags": ["a"]}, "loop": "{{input.id}}"});
        let fixtures = [("fixtures/7.txt".to_owned(), " {{input.id}}\n".to_owned())].into();
        for (template, expected) in [
            ("{{ input.id }} {{input.meta}} {{input.meta.tags.0}}", Some(r#"7 {"tags":["a"]} a"#)),
            ("[{{input.absent}}] {{other}} {{input.loop}}", Some("[] {{other}} {{input.id}}")),
            ("{{file:fixtures/{input.id}.txt}}", Some(" {{input.id}}\n")),
            ("{{file:fixtures/{input.up}.txt}}", None),
            ("{{file:../fixtures/7.txt}}", None),
            ("{{file:./fixtures/..//fixtures/7.txt}}", Some(" {{input.id}}\n")),
            ("{{input.none}} {{input.meta.tags[0]}}", Some("null {{input.meta.tags[0]}}")),
        ] {
            assert_eq!(render(template, &input, &fixtures).ok().as_deref(), expected, "{template}");
        }
    }
}
