//! The graders that look at tool calls.

use serde_json::Value;

use super::GradeError;
use crate::model::case::Case;
use crate::model::evidence::Evidence;
use crate::model::grader::CallPattern;
use crate::model::js;
use crate::model::text::{counted, one_line};
use crate::model::verdict::Verdict;
use crate::os::matcher::{MatchError, Matcher};

fn input_matches(pattern: &CallPattern, input: &Value, matcher: &Matcher) -> Result<bool, MatchError> {
    let Some(regex) = &pattern.input_match else { return Ok(true) };
    Ok(matcher.find(regex, "", &js::stringify(input), 1)?.count > 0)
}

/// The positions, among all calls, of those that match.
pub(super) fn matching(
    pattern: &CallPattern,
    evidence: &Evidence,
    matcher: &Matcher,
) -> Result<Vec<usize>, MatchError> {
    let mut positions = Vec::new();
    for (at, call) in evidence.transcript.calls().enumerate() {
        if call.tool == pattern.tool && input_matches(pattern, &call.input, matcher)? {
            positions.push(at);
        }
    }
    Ok(positions)
}

fn describe(pattern: &CallPattern) -> String {
    let tool = one_line(&pattern.tool, 80);
    pattern.input_match.as_ref().map_or_else(|| tool.clone(), |regex| format!("{tool} /{}/", one_line(regex, 60)))
}

pub(super) fn used(
    call: &CallPattern,
    min: Option<u64>,
    max: Option<u64>,
    evidence: &Evidence,
    matcher: &Matcher,
) -> Result<Verdict, GradeError> {
    let count = matching(call, evidence, matcher)?.len();
    let min = min.unwrap_or(1);
    let expected = match max {
        None => format!("at least {min}"),
        Some(max) if max == min => max.to_string(),
        Some(max) => format!("{min} to {max}"),
    };
    let passed = (min..=max.unwrap_or(u64::MAX)).contains(&(count as u64));
    // The pattern comes last, since a narrow pane cuts the text short.
    let mut text = format!("{} of {}, expected {expected}", counted(count, "call"), one_line(&call.tool, 80));
    if let Some(regex) = &call.input_match {
        text += &format!(", with input /{}/", one_line(regex, 60));
    }
    Ok(Verdict::new(passed, text))
}

pub(super) fn order(
    before: &CallPattern,
    after: &CallPattern,
    evidence: &Evidence,
    matcher: &Matcher,
) -> Result<Verdict, GradeError> {
    let first = |pattern| {
        let first = matching(pattern, evidence, matcher)?.first().copied();
        first.ok_or_else(|| GradeError::Fails(format!("no call of {}", describe(pattern))))
    };
    let early = first(before)?;
    let late = first(after)?;
    let reason = format!("{} is call {}, {} is call {}", describe(before), early + 1, describe(after), late + 1);
    Ok(Verdict::new(early < late, reason))
}

/// Whether, after Skill calls with these inputs, no further call could change any trigger grader's verdict.
pub fn triggers_decided(case: &Case, inputs: &[Value], matcher: &Matcher) -> bool {
    case.trigger_graders().all(|grader| {
        let Some((call, deciding)) = grader.deciding_call() else { return true };
        let count = inputs.iter().filter(|input| input_matches(call, input, matcher) == Ok(true)).count() as u64;
        count >= deciding
    })
}
