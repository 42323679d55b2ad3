//! Validates one grader, from a file of its own or from the list in `case.yaml`.

use std::path::Path;

use super::case::refuse_template;
use super::markdown::MarkdownFile;
use super::paths;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::grader::{CallPattern, Check, Grader, Matches, Role, Source};
use crate::model::text::ticked;
use crate::model::yaml::Value;
use crate::plugin::document::{Checked, Field, Keep};

const COMMON_KEYS: [&str; 4] = ["type", "name", "weight", "arm"];

/// A type's own keys, and how to read them.
type GraderType = (&'static [&'static str], fn(&Definition<'_>) -> Checked<(Check, Place)>);

const TYPES: [(&str, GraderType); 6] = [
    ("regex", (&["pattern", "flags", "match", "target"], regex)),
    ("tool_used", (&["tool", "input_match", "min", "max"], tool_used)),
    ("tool_order", (&["before", "after"], tool_order)),
    ("file_exists", (&["path", "exists"], file_exists)),
    ("llm", (&["criteria", "focus"], llm)),
    ("baseline", (&["baseline_file", "criteria"], baseline)),
];

struct Definition<'a> {
    fields: Field<'a>,
    file: Option<&'a MarkdownFile>,
    case_dir: &'a Path,
}

pub fn read(
    fields: Field<'_>,
    file: Option<&MarkdownFile>,
    case_dir: &Path,
    problems: &mut Vec<Diagnostic>,
) -> Option<Grader> {
    let (own_keys, read_check) = problems.keep(type_field(fields).and_then(|kind| kind.one_of(&TYPES)))?;
    let known = [own_keys, &COMMON_KEYS].concat();
    let unknown = fields.fields().into_iter().filter(|field| !known.contains(&field.key));
    problems.extend(unknown.map(|field| unknown_key_error(field, &known)));

    let name = problems.keep(match file {
        Some(file) if fields.get("name").is_none() => {
            Ok(file.document.path.file_stem().unwrap_or_default().to_string_lossy().into_owned())
        }
        _ => fields.require("name", "what-it-checks").and_then(Field::name),
    });
    let weight = problems.optional(fields.get("weight"), weight).unwrap_or(1.0);
    let role =
        problems.optional(fields.get("arm"), |arm| arm.one_of(&[("with-only", Role::WithOnly), ("both", Role::Both)]));
    let (check, place) = problems.keep(read_check(&Definition { fields, file, case_dir }))?;
    Some(Grader { name: name?, weight, role, check, place })
}

pub fn type_field(fields: Field<'_>) -> Checked<Field<'_>> {
    fields.mapping()?.get("type").ok_or_else(|| {
        let help = format!("add `type:` with one of {}", ticked(TYPES.map(|(kind, _)| kind)));
        fields.error(Code::MissingKey, "the grader has no `type`", help)
    })
}

fn unknown_key_error(field: Field<'_>, known: &[&str]) -> Diagnostic {
    let confusions = [
        ("target", "focus"),
        ("focus", "target"),
        ("prompt", "criteria"),
        ("rubric", "criteria"),
        ("regex", "pattern"),
    ];
    let confusion = confusions.into_iter().find(|(written, meant)| *written == field.key && known.contains(meant));
    let owner = TYPES.into_iter().find(|(_, (keys, _))| keys.contains(&field.key));
    let unknown = field.unknown(known);
    let help = match (confusion, owner) {
        (Some((_, meant)), _) => format!("in this type of grader it is called `{meant}`"),
        (None, Some((kind, _))) => format!("it belongs to `{kind}` graders; the keys here are {}", ticked(known)),
        (None, None) => return unknown,
    };
    Diagnostic { help, ..unknown }
}

fn weight(field: Field<'_>) -> Checked<f64> {
    match *field.value() {
        Value::Number(weight) if weight > 0.0 && weight.is_finite() => Ok(weight),
        _ => Err(field.mismatch("a number above 0", "write a number such as 1 or 0.5, without quotes")),
    }
}

impl<'a> Definition<'a> {
    fn optional<T>(&self, key: &'a str, read: impl FnOnce(Field<'a>) -> Checked<T>) -> Checked<Option<T>> {
        self.fields.get(key).map(read).transpose()
    }

    /// A key that a file's body stands in for.
    fn text_or_body(&self, key: &'a str) -> Checked<(String, Place)> {
        let (text, place) = match self.file.and_then(MarkdownFile::placed_body) {
            Some(body) if self.fields.get(key).is_none() => body,
            _ => {
                let field = self.fields.require(key, "…")?;
                (field.text()?, field.place())
            }
        };
        refuse_template(&text, &place)?;
        Ok((text, place))
    }
}

fn regex(grader: &Definition<'_>) -> Checked<(Check, Place)> {
    let (pattern, place) = grader.text_or_body("pattern")?;
    let flags = grader.optional("flags", flags)?.unwrap_or_default();
    let expect = grader.optional("match", matches)?.unwrap_or(Matches::Some);
    let target = grader.optional("target", source)?.unwrap_or(Source::LastMessage);
    Ok((Check::Regex { pattern, flags, expect, target }, place))
}

fn tool_used(grader: &Definition<'_>) -> Checked<(Check, Place)> {
    let bound = |key| grader.optional(key, |field| field.integer(0..=u32::MAX).map(u64::from));
    let check = Check::ToolUsed { call: call(grader.fields)?, min: bound("min")?, max: bound("max")? };
    Ok((check, grader.fields.get("tool").unwrap_or(grader.fields).place()))
}

fn tool_order(grader: &Definition<'_>) -> Checked<(Check, Place)> {
    let side = |field: Field<'_>| match field.as_text() {
        Some(tool) => Ok(CallPattern { tool: tool.to_owned(), input_match: None }),
        None if field.is_mapping() => call(field.only(&["tool", "input_match"])?),
        None => Err(field.mismatch("a tool's name", "write a name, or `{tool: NAME, input_match: PATTERN}`")),
    };
    let (before, after) = (grader.fields.require("before", "Read")?, grader.fields.require("after", "Write")?);
    Ok((Check::ToolOrder { before: side(before)?, after: side(after)? }, before.place()))
}

fn file_exists(grader: &Definition<'_>) -> Checked<(Check, Place)> {
    let path = grader.fields.require("path", "report.md")?;
    let exists = grader.optional("exists", Field::flag)?.unwrap_or(true);
    Ok((Check::FileExists { path: path.text()?, exists }, path.place()))
}

fn llm(grader: &Definition<'_>) -> Checked<(Check, Place)> {
    let (criteria, place) = grader.text_or_body("criteria")?;
    Ok((Check::Llm { criteria, focus: grader.optional("focus", source)?.unwrap_or(Source::LastMessage) }, place))
}

fn baseline(grader: &Definition<'_>) -> Checked<(Check, Place)> {
    let baseline_file = grader.fields.require("baseline_file", "baseline.jsonl")?.text()?;
    let (criteria, place) = grader.text_or_body("criteria")?;
    let reference = paths::baseline(grader.case_dir, &baseline_file);
    Ok((Check::Baseline { baseline_file, criteria, reference }, place))
}

fn call(fields: Field<'_>) -> Checked<CallPattern> {
    let tool = fields.require("tool", "Skill")?.text()?;
    Ok(CallPattern { tool, input_match: fields.get("input_match").map(Field::text).transpose()? })
}

fn flags(field: Field<'_>) -> Checked<String> {
    let flags = Some(field.text()?).filter(|flags| flags.chars().all(|flag| "dgimsuvy".contains(flag)));
    flags.ok_or_else(|| field.mismatch("letters of `dgimsuvy`", "use JavaScript's flags, such as `i` or `ms`"))
}

fn matches(field: Field<'_>) -> Checked<Matches> {
    let count = field.as_text().and_then(|text| text.strip_prefix("count:"));
    match (
        field.as_text(),
        count.filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())),
    ) {
        (Some("contains"), _) => Ok(Matches::Some),
        (Some("not_contains"), _) => Ok(Matches::None),
        (_, Some(digits)) => Ok(Matches::Exactly(digits.parse().unwrap_or(u64::MAX))),
        _ => {
            Err(field.mismatch("`contains`, `not_contains` or `count:N`", "write one of these; `count:2` has no space"))
        }
    }
}

fn source(field: Field<'_>) -> Checked<Source> {
    if field.is_mapping() {
        field.only(&["source", "path"])?.require("source", "file")?.one_of(&[("file", ())])?;
        return Ok(Source::File(field.require("path", "report.md")?.text()?));
    }
    let named = [
        ("last_message", Source::LastMessage),
        ("trace", Source::Trace),
        ("files", Source::Files),
        ("mock_calls", Source::MockCalls),
    ];
    field.one_of(&named).map_err(|fault| {
        let help = format!("{} (for one file's text, write `{{source: file, path: report.md}}`)", fault.help);
        Diagnostic { help, ..fault }
    })
}
