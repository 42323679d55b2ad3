//! What a grader looked at, for a person who wants to check its verdict.

use std::collections::HashSet;
use std::ops::Range;

use super::{GradeError, JudgeInput, calls, source};
use crate::model::evidence::Evidence;
use crate::model::grader::{CallPattern, Check};
use crate::model::js;
use crate::model::text::{counted, one_line};
use crate::os::matcher::Matcher;

const MARKED_MATCHES: u64 = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GraderInput {
    pub title: String,
    pub text: String,
    /// Byte ranges of `text`, in order.
    pub marks: Vec<Range<usize>>,
}

/// Blocks while a regex runs.
pub fn input_of(check: &Check, evidence: &Evidence, matcher: &Matcher) -> GraderInput {
    let shown = |input: JudgeInput| GraderInput {
        title: "what the judge was shown".into(),
        text: input.shown(),
        marks: Vec::new(),
    };
    let input = match check {
        Check::Regex { pattern, flags, target, .. } => source::text(target, evidence).map(|text| {
            let marks = matcher.find(pattern, flags, &text, MARKED_MATCHES).unwrap_or_default().ranges;
            GraderInput { title: target.to_string(), text: text.into_owned(), marks }
        }),
        Check::ToolUsed { call, .. } => Ok(tool_calls(&[call], evidence, matcher)),
        Check::ToolOrder { before, after } => Ok(tool_calls(&[before, after], evidence, matcher)),
        Check::FileExists { path, .. } => {
            let created = &evidence.files.created;
            let matching: HashSet<_> = js::path_matches(path, created).collect();
            Ok(listing(
                counted(created.len(), "new file"),
                created.iter().map(|path| (path.clone(), matching.contains(path))),
            ))
        }
        Check::Llm { criteria, focus } => JudgeInput::of_focus(criteria, focus, evidence).map(shown),
        Check::Baseline { criteria, reference, .. } => {
            JudgeInput::of_baseline(criteria, reference, evidence).map(shown)
        }
    };
    input.unwrap_or_else(|error: GradeError| GraderInput { title: error.to_string(), ..GraderInput::default() })
}

/// Every call, with those that match marked, or for want of any the one that came nearest.
fn tool_calls(patterns: &[&CallPattern], evidence: &Evidence, matcher: &Matcher) -> GraderInput {
    let lines: Vec<_> = evidence.transcript.calls().map(|call| (&call.tool, js::stringify(&call.input))).collect();
    let mut title = counted(lines.len(), "tool call");
    let mut marked = Vec::new();
    for pattern in patterns {
        let matching = calls::matching(pattern, evidence, matcher).unwrap_or_default();
        let likeness = |at: usize| {
            let (tool, input) = &lines[at];
            let wanted = pattern.input_match.as_deref().unwrap_or_default();
            2.0 * strsim::sorensen_dice(tool, &pattern.tool) + strsim::sorensen_dice(&one_line(input, 500), wanted)
        };
        if matching.is_empty()
            && let Some(nearest) = (0..lines.len()).max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)))
        {
            title += &format!("; none matches {}, so the nearest is marked", pattern.tool);
            marked.push(nearest);
        }
        marked.extend(matching);
    }
    listing(
        title,
        lines.iter().enumerate().map(|(at, (tool, input))| (format!("{tool} {input}"), marked.contains(&at))),
    )
}

fn listing(title: String, lines: impl Iterator<Item = (String, bool)>) -> GraderInput {
    let mut input = GraderInput { title, ..GraderInput::default() };
    for (line, marked) in lines {
        if marked {
            input.marks.push(input.text.len()..input.text.len() + line.len());
        }
        input.text.extend([&line, "\n"]);
    }
    input
}
