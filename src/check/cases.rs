//! Lints for one case: graders that can never pass, never fail or never count.

use std::path::{self, Path};

use super::patterns::{self, Counted, PatternCache};
use super::{prompts, tools};
use crate::model::case::Case;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::grader::{Check, Grader, Matches, Source};
use crate::model::grants::MissingGrant;
use crate::model::plugin::{Component, ComponentKind};
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::model::text::{one_line, ticked};
use crate::os::matcher::MatchError;
use crate::{conversations, suite};

pub fn check<'a>(
    case: &'a Case,
    suite: &'a Suite,
    settings: &Settings,
    patterns: &mut PatternCache<'a>,
) -> Vec<Diagnostic> {
    let has_baseline = case.has_baseline(settings.selection.ablation);
    let mut found = Vec::new();
    found.extend(prompts::check(case, suite, has_baseline, patterns));
    found.extend(scaffold(case, settings.grants.scaffold));
    found.extend(old_listing(case));
    let mut scored = Vec::new();
    for (grader, is_indicator) in case.graders.iter().zip(case.indicators(has_baseline)) {
        let fault = bad_pattern(grader, patterns)
            .or_else(|| impossible(grader, case))
            .or_else(|| skill(grader, case, suite, patterns))
            .or_else(|| always_matches(grader, case, patterns));
        found.extend(fault);
        if !is_indicator {
            scored.push(grader);
        } else if grader.forbids_firing() && grader.role.is_none() {
            let message = "this must-not-fire grader is not scored, so the case passes even if the skill fires";
            found.push(Diagnostic::warning(Code::UnscoredNearMiss, grader.place.clone(), message, "add `arm: both`"));
        }
    }
    // A near miss is meant to pass when nothing happens.
    let is_near_miss = case.graders.iter().any(Grader::forbids_firing);
    if !is_near_miss && scored.iter().all(|grader| passes_doing_nothing(grader, patterns)) {
        let message = "every scored grader passes when the agent does nothing";
        let help = "add one that needs something done or said";
        found.push(Diagnostic::warning(Code::PassesDoingNothing, case.place.clone(), message, help));
    }
    found.extend(tools::check(case, suite, &settings.grants));
    if case.graders.iter().any(|grader| grader.check.is_judged()) {
        found.extend(suite::labels::read(&case.dir).problems);
    }
    found
}

/// Whether the grader surely passes a run with no answer, no call and no new file.
fn passes_doing_nothing<'a>(grader: &'a Grader, patterns: &mut PatternCache<'a>) -> bool {
    match &grader.check {
        Check::ToolUsed { min, .. } => *min == Some(0),
        Check::FileExists { exists, .. } => !exists,
        Check::Regex { target: Source::File(_), .. } => false,
        Check::Regex { pattern, flags, expect, .. } => {
            let wants_a_match = !matches!(expect, Matches::None | Matches::Exactly(0));
            patterns.matches_empty_text(pattern, flags) == Some(wants_a_match)
        }
        Check::ToolOrder { .. } | Check::Llm { .. } | Check::Baseline { .. } => false,
    }
}

fn bad_pattern<'a>(grader: &'a Grader, patterns: &mut PatternCache<'a>) -> Option<Diagnostic> {
    let own = match &grader.check {
        Check::Regex { pattern, flags, .. } => Some((pattern.as_str(), flags.as_str())),
        _ => None,
    };
    let inputs = tools::calls(grader).filter_map(|call| Some((call.input_match.as_deref()?, "")));
    own.into_iter().chain(inputs).find_map(|(pattern, flags)| {
        let message =
            format!("/{}/{flags} does not compile: {}", one_line(pattern, 60), patterns.fault(pattern, flags)?);
        let help = match pattern {
            _ if pattern.contains("(?P<") => "JavaScript names a group with `(?<name>…)`",
            _ if pattern.starts_with("(?") && own.is_some() => "JavaScript has no `(?i)` prefix; write `flags: i`",
            _ => "patterns are JavaScript's; put a backslash before a symbol that is meant literally",
        };
        Some(Diagnostic::error(Code::InvalidRegex, grader.place.clone(), message, help))
    })
}

/// A grader whose verdict is the same whatever the agent does.
fn impossible(grader: &Grader, case: &Case) -> Option<Diagnostic> {
    let never = |why: &str, help: &str| {
        let message = format!("this grader can never pass: {why}");
        Some(Diagnostic::error(Code::NeverPasses, grader.place.clone(), message, help))
    };
    let leaves_workspace = |path: &str| {
        matches!(Path::new(path).components().next(), Some(path::Component::RootDir | path::Component::ParentDir))
    };
    match &grader.check {
        Check::ToolUsed { min: None, max: Some(0), .. } => never("`max` is 0, and `min` defaults to 1", "add `min: 0`"),
        Check::ToolUsed { min: Some(min), max: Some(max), .. } if min > max => {
            never("`min` is above `max`", "swap them")
        }
        Check::Baseline { reference: Err(why), .. } => never(why, "name a transcript inside the case's folder"),
        Check::Regex { target: Source::MockCalls, .. } | Check::Llm { focus: Source::MockCalls, .. }
            if case.mocks.servers.is_empty() && case.setup_fault.is_none() =>
        {
            never("it reads `mock_calls`, and the case has no mock", "add mocks/SERVER/TOOL.md, or read `trace`")
        }
        Check::FileExists { path, exists }
            if path.starts_with("./") || path.ends_with('/') || leaves_workspace(path) =>
        {
            let why = format!("`{path}` matches no file");
            let help =
                "write the path from the workspace with no `./` before it; for a folder's files, end it in `/**`";
            if *exists {
                return never(&why, help);
            }
            let message = format!("this grader can never fail: {why}");
            Some(Diagnostic::warning(Code::NeverFails, grader.place.clone(), message, help))
        }
        check if check.file().is_some_and(|path| path.contains('*') || leaves_workspace(path)) => {
            never("its `path` must be one file inside the workspace", "write a relative path, without wildcards")
        }
        _ => None,
    }
}

fn skill<'a>(grader: &'a Grader, case: &'a Case, suite: &Suite, patterns: &mut PatternCache<'a>) -> Option<Diagnostic> {
    let names_a_skill = grader.is_trigger() && tools::calls(grader).any(|call| call.input_match.is_some());
    if !names_a_skill || case.plugins.is_empty() {
        return None;
    }
    let counted = patterns.counted_by(case, grader);
    let Counted::These(skills) = &*counted else { return None };
    let warning =
        |code, message: String, help: String| Some(Diagnostic::warning(code, grader.place.clone(), message, help));
    match skills[..] {
        [] => {
            let known = patterns::components(suite, case).filter(|each| each.kind == ComponentKind::Skill);
            let help = match ticked(known.map(Component::short_id).take(12)) {
                none if none.is_empty() => "the plugin has no skill; one goes in skills/NAME/SKILL.md".to_owned(),
                known => format!("its skills include {known}"),
            };
            warning(Code::UnknownSkill, "`input_match` matches the name of no skill of the plugin".to_owned(), help)
        }
        [skill] if !skill.listed && tools::needs_a_call(grader) => {
            let message = format!("the model is never shown `{}`, so it cannot choose it", skill.id);
            let help = if skill.manual {
                "remove its `disable-model-invocation`"
            } else if skill.description.is_some() {
                "remove its `paths`, with which it is listed only once such a file is touched"
            } else {
                "see the finding on its file: Claude Code reads no description from it"
            };
            warning(Code::UnlistedSkill, message, help.to_owned())
        }
        _ => None,
    }
}

fn always_matches<'a>(grader: &'a Grader, case: &'a Case, patterns: &mut PatternCache<'a>) -> Option<Diagnostic> {
    let Check::Regex { pattern, flags, expect, target: Source::Trace } = &grader.check else { return None };
    let verdict = match expect {
        Matches::Some => "passes",
        Matches::None => "fails",
        Matches::Exactly(_) => return None,
    };
    let matched = match patterns.match_in_init_event(case, pattern, flags)? {
        Ok(matched) => one_line(&matched, 40),
        Err(MatchError::Runaway) => {
            let message = "this pattern does not finish even on a trace's first event, so it will grade no run";
            let help = "anchor it, or remove nested repeats such as `(.*)*`";
            return Some(Diagnostic::warning(Code::RunawayRegex, grader.place.clone(), message, help));
        }
        Err(_) => return None,
    };
    let message =
        format!("this grader always {verdict} with the plugin: every trace opens with an event that holds `{matched}`");
    let help = "to see whether a skill or tool was called, use `type: tool_used`";
    Some(Diagnostic::warning(Code::MatchesInitEvent, grader.place.clone(), message, help))
}

/// A recorded conversation holds the descriptions of its day, and resuming it shows them to the model again.
fn old_listing(case: &Case) -> Option<Diagnostic> {
    if case.setup_fault.is_some() {
        return None;
    }
    let file = case.dir.join(case.task.history_file.as_ref()?);
    let line = conversations::find_listing(&file).ok()??;
    let message = "this history holds a list of skills, so the model sees the old descriptions as well as today's";
    let help = "make the case with `skilldelta init --from FILE --turn N`, which leaves the list out";
    Some(Diagnostic::warning(Code::OldListing, Place { file, line, column: 1 }, message, help))
}

fn scaffold(case: &Case, is_granted: bool) -> Option<Diagnostic> {
    let help = "name a script inside the case's folder";
    let place = || suite::scaffold_place(case);
    match suite::scaffold_script(case)? {
        Err(why) if is_granted => Some(Diagnostic::error(Code::InvalidPath, place(), why, help)),
        Err(why) => Some(Diagnostic::warning(Code::InvalidPath, place(), why, help)),
        Ok(_) if is_granted => None,
        Ok(_) => {
            let message = "the scaffold is skipped unless it is granted";
            let help = format!("pass `{}`", MissingGrant::Scaffold.flag());
            Some(Diagnostic::warning(Code::NeedsGrant, place(), message, help))
        }
    }
}
