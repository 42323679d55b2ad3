//! Calls to a skill that has `disable-model-invocation`, which Claude Code refuses.

use std::sync::LazyLock;

use regex::Regex;

use super::MAX_MATCHES;
use crate::check::component_file::ComponentFile;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::plugin::{Component, ComponentKind, Plugin};
use crate::model::settings::rules_in;

pub fn check(file: &ComponentFile<'_>, plugin: &Plugin) -> Vec<Diagnostic> {
    let is_other_manual = |each: &&Component| each.manual && each.id != file.component.id;
    let manual: Vec<&Component> = plugin.components.iter().filter(is_other_manual).collect();
    if manual.is_empty() {
        return Vec::new();
    }
    let mut found: Vec<Diagnostic> = Vec::new();
    for (called, place) in in_body(file).into_iter().chain(in_frontmatter(file)) {
        let Some(skill) = manual.iter().find(|skill| skill.answers_to(&called)) else { continue };
        let message = format!("`{}` has `disable-model-invocation`, so the model cannot load it from here", skill.id);
        if found.iter().all(|earlier| earlier.message != message) {
            let help = "remove that key from it, or have this file tell the user to type the command";
            found.push(Diagnostic::warning(Code::UncallableSkill, place, message, help));
        }
    }
    found
}

/// The skills that an agent preloads, or that a skill's `allowed-tools` grants.
fn in_frontmatter(file: &ComponentFile<'_>) -> Vec<(String, Place)> {
    let is_agent = file.component.kind == ComponentKind::Agent;
    let key = if is_agent { "skills" } else { "allowed-tools" };
    let Some(field) = file.get(key) else { return Vec::new() };
    let name = |entry: &str| {
        let name = if is_agent { entry } else { entry.strip_prefix("Skill(")?.trim_end_matches([')', '*', ':', ' ']) };
        Some((name.to_owned(), field.place()))
    };
    rules_in(&file.joined(key)).filter_map(name).collect()
}

/// The names in sentences that tell the model to call a skill. One about the user, or with a "not", does not.
fn in_body(file: &ComponentFile<'_>) -> Vec<(String, Place)> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let name = r#"[`"'*]*/?([\w:-]*\w)[`"'*]*"#;
        let forms = [
            format!(r"Skill\((?:skill[:=] ?)?{name}"),
            format!(r"Skill`? tool(?: to (?:call|invoke|load|run)| with| on| for)?:? (?:the |`?skill[:=] ?)?{name}"),
            format!(r"{name}(?: skill)? (?:with|via|using|through) the `?Skill`? tool"),
            format!(r"(?i:call|invoke|load|run|use) (?:the )?{name} skill"),
            format!(r"(?i:call|invoke|load|run|use) (?:the )?skill {name}"),
            format!(r"(?i:invoke) {name}"),
        ];
        Regex::new(&forms.join("|")).expect("valid")
    });
    static NOT_FOR_THE_MODEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(?:users?|they|them|suggest|recommend|not|never|cannot)\b|n't").expect("valid")
    });
    let mut calls = Vec::new();
    let mut start = 0;
    for line in file.body().split_inclusive('\n') {
        if !NOT_FOR_THE_MODEL.is_match(line) {
            for call in CALL.captures_iter(line).take(MAX_MATCHES) {
                let name = call.iter().skip(1).flatten().next().expect("each form has a name");
                calls.push((name.as_str().to_owned(), file.place_in_body(start + name.start())));
            }
        }
        start += line.len();
    }
    calls
}
