//! Lints for a prompt that makes the choice of a skill for the model, so that the case does not test the description.

use super::patterns::{self, Counted, PatternCache};
use super::tools;
use crate::model::case::Case;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::plugin::{Component, ComponentKind};
use crate::model::suite::Suite;

const HELP: &str = "ask in plain words, as a user would";

pub fn check<'a>(
    case: &'a Case,
    suite: &'a Suite,
    has_baseline: bool,
    patterns: &mut PatternCache<'a>,
) -> Option<Diagnostic> {
    let mut expected = Vec::new();
    for grader in case.trigger_graders().filter(|grader| tools::needs_a_call(grader)) {
        if let Counted::These(skills) = &*patterns.counted_by(case, grader)
            && let [skill] = skills[..]
        {
            expected.push(skill);
        }
    }
    slash_command(case, suite, has_baseline, &expected).or_else(|| {
        let skill = expected.iter().find(|skill| names(&case.task.prompt, skill))?;
        let message = format!("the prompt names `{}`, so it can fire whatever its description says", skill.short_id());
        Some(Diagnostic::warning(Code::PromptNamesSkill, case.place.clone(), message, HELP))
    })
}

/// A command exists to be typed, so only a skill that the model could have chosen is worth a word.
fn slash_command(case: &Case, suite: &Suite, has_baseline: bool, expected: &[&Component]) -> Option<Diagnostic> {
    let called = case.task.slash_command()?;
    let skill =
        patterns::components(suite, case).find(|each| each.kind == ComponentKind::Skill && each.answers_to(called))?;
    let consequence = if expected.contains(&skill) {
        "makes no Skill call for the case's grader to count"
    } else if has_baseline && skill.listed {
        "means nothing without the plugin, so the baseline has no fair chance"
    } else {
        return None;
    };
    Some(Diagnostic::warning(Code::SlashPrompt, case.place.clone(), format!("`/{called}` {consequence}"), HELP))
}

/// Many skills are named with a word of their subject, so the name counts only where it is used as a name.
fn names(prompt: &str, skill: &Component) -> bool {
    let prompt = prompt.to_lowercase();
    let (id, name) = (skill.id.to_lowercase(), skill.short_id().to_lowercase());
    let is_part_of_word = |c: char| c.is_alphanumeric() || c == '/';
    let words: Vec<&str> = prompt.split_whitespace().map(|word| word.trim_matches(|c| !is_part_of_word(c))).collect();
    let is_unmistakable = |word: &&str| {
        let typed = word.strip_prefix('/');
        typed == Some(&name) || typed == Some(&id) || (*word == id && id != name)
    };
    let is_named = |pair: &[&str]| match *pair {
        [word, "skill"] | ["skill", word] => word == name,
        ["use" | "using" | "run" | "invoke", word] => word == name && name.contains('-'),
        _ => false,
    };
    words.iter().any(is_unmistakable) || words.windows(2).any(is_named)
}
