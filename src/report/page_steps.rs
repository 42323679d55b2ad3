//! A transcript cut down to what a page can hold.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::text::{counted, one_line};
use crate::model::transcript::{ToolCall, Transcript};
use crate::view::steps::{self, CallResult, StepGroup, StepKind};

/// The bytes of transcript that a whole report shows, and the least and most that one run gets of them.
const PAGE_BYTES: usize = 4_000_000;
const RUN_BYTES: (usize, usize) = (1_500, 100_000);
/// Less of a step than this says nothing, so steps are dropped instead.
const STEP_BYTES: usize = 250;

#[derive(Clone, Debug, PartialEq)]
pub struct PageStep {
    pub kind: PageStepKind,
    pub title: String,
    /// For a call, its main argument.
    pub gist: String,
    pub text: String,
    /// A subagent's step.
    pub nested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageStepKind {
    Reply,
    Skill,
    Call,
    FailedCall,
    Aside,
}

/// The bytes that each of so many runs may show.
pub fn allowance(runs: usize) -> usize {
    (PAGE_BYTES / runs.max(1)).clamp(RUN_BYTES.0, RUN_BYTES.1)
}

/// About `allowance` bytes: long steps lose their middle, and so does a long run.
pub fn of(transcript: &Transcript, allowance: usize) -> Vec<PageStep> {
    let mut groups = steps::groups(transcript, &[]);
    groups.retain(|group| PageStep::of(group, 0).is_some());
    let room = groups.len().min(allowance / STEP_BYTES).max(1);
    let shown = |groups: &[StepGroup]| -> Vec<PageStep> {
        groups.iter().filter_map(|group| PageStep::of(group, allowance / room)).collect()
    };
    let omitted = groups.len().saturating_sub(room);
    let (head, rest) = groups.split_at(room / 2);
    let mut page = shown(head);
    if omitted > 0 {
        page.push(PageStep::aside(&format!("{} left out", counted(omitted, "step")), String::new()));
    }
    page.extend(shown(&rest[omitted..]));
    page
}

/// What the CLI and the real servers wrote to stderr.
pub fn of_logs(logs: &BTreeMap<String, String>, allowance: usize) -> impl Iterator<Item = PageStep> {
    logs.iter().map(move |(name, log)| PageStep::aside(&format!("stderr of {name}"), shorten(log, allowance / 4)))
}

impl PageStep {
    /// Of about `limit` bytes. `None` for a step that a page does not show.
    fn of(group: &StepGroup, limit: usize) -> Option<Self> {
        let aside = |title, text| Self::aside(title, shorten(text, limit));
        let step = match group.step.kind {
            StepKind::Reply(text) => Self { kind: PageStepKind::Reply, ..aside("", text) },
            StepKind::Thinking(text) => aside("Thinking", text),
            StepKind::Injected(text) | StepKind::SkillBody(_, text) => aside("Added to the conversation", text),
            StepKind::Notice(text) => aside("Notice", text),
            StepKind::Call(_, call) => Self::call(call, group.result, limit),
            _ => return None,
        };
        Some(Self { nested: group.step.parent.is_some(), ..step })
    }

    fn aside(title: &str, text: String) -> Self {
        Self { kind: PageStepKind::Aside, title: title.to_owned(), gist: String::new(), text, nested: false }
    }

    fn call(call: &ToolCall, result: Option<CallResult>, limit: usize) -> Self {
        let kind = match result {
            Some(CallResult { is_error: true, .. }) => PageStepKind::FailedCall,
            _ if call.skill().is_some() => PageStepKind::Skill,
            _ => PageStepKind::Call,
        };
        let gist = call.input.as_object().and_then(|input| input.values().find_map(Value::as_str));
        let input = shorten(&format!("{:#}", call.input), limit / 2);
        let result = result.map_or_else(|| "no result".to_owned(), |result| shorten(result.text, limit / 2));
        Self {
            kind,
            title: one_line(&call.tool, 100),
            gist: one_line(gist.unwrap_or_default(), 100),
            text: format!("{input}\n\n→ {result}"),
            nested: false,
        }
    }
}

/// About `limit` bytes from the two ends.
pub fn shorten(text: &str, limit: usize) -> String {
    let text = text.trim();
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(limit * 2 / 3), text.ceil_char_boundary(text.len() - limit / 3));
    format!("{}\n[… {} left out …]\n{}", &text[..head], counted(tail - head, "byte"), &text[tail..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::transcript::Line;

    fn says(texts: impl IntoIterator<Item = String>) -> Transcript {
        let line = |text| json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}});
        texts.into_iter().map(|text| Line { at_ms: 0, json: line(text).to_string() }).collect()
    }

    #[test]
    fn a_long_run_keeps_its_start_and_its_end() {
        let steps = of(&says((1..=1000).map(|turn| turn.to_string())), 4 * STEP_BYTES);
        let shown: Vec<_> = steps.iter().map(|step| format!("{}{}", step.title, step.text)).collect();
        assert_eq!(shown, ["1", "2", "996 steps left out", "999", "1000"]);
    }

    #[test]
    fn a_long_step_is_cut_between_characters() {
        let steps = of(&says(["đủ dài".repeat(500_000)]), 1000);
        assert!(steps[0].text.len() < 1100 && steps[0].text.ends_with("dài"), "{steps:?}");
    }

    #[test]
    fn an_empty_transcript_has_no_steps() {
        assert_eq!(of(&Transcript::default(), 1000), []);
    }
}
