//! A transcript cut down to what a page can hold.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::text::{counted, one_line};
use crate::model::transcript::{Event, Kind, ToolCall, Transcript};

/// The bytes of transcript that a whole report shows, and the least and most that one run gets of them.
const PAGE_BYTES: usize = 4_000_000;
const RUN_BYTES: (usize, usize) = (1_500, 100_000);
/// Less of a step than this says nothing, so steps are dropped instead.
const STEP_BYTES: usize = 250;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: StepKind,
    pub title: String,
    /// For a call, its main argument.
    pub gist: String,
    pub text: String,
    /// A subagent's step.
    pub nested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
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
pub fn of(transcript: &Transcript, allowance: usize) -> Vec<Step> {
    let results = transcript.results();
    let shown = |event: &&Event| match &event.kind {
        Kind::Text(text) | Kind::Thinking(text) | Kind::Injected(text) | Kind::Notice(text) => !text.trim().is_empty(),
        kind => matches!(kind, Kind::Call(_)),
    };
    let events: Vec<_> = transcript.events().iter().filter(shown).collect();
    let room = events.len().min(allowance / STEP_BYTES).max(1);
    let limit = allowance / room;
    let step = |event: &&Event| {
        let aside = |title: &str, text| Step::aside(title, shorten(text, limit));
        let step = match &event.kind {
            Kind::Text(text) => Step { kind: StepKind::Reply, ..aside("", text) },
            Kind::Thinking(text) => aside("Thinking", text),
            Kind::Injected(text) => aside("Added to the conversation", text),
            Kind::Notice(text) => aside("Notice", text),
            Kind::Call(call) => Step::call(call, results.get(call.id.as_str()).copied(), limit),
            _ => return None,
        };
        Some(Step { nested: event.parent.is_some(), ..step })
    };
    let omitted = events.len().saturating_sub(room);
    let (head, rest) = events.split_at(room / 2);
    let gap = (omitted > 0).then(|| Step::aside(&format!("{} left out", counted(omitted, "step")), String::new()));
    head.iter().filter_map(step).chain(gap).chain(rest[omitted..].iter().filter_map(step)).collect()
}

/// What the CLI and the real servers wrote to stderr.
pub fn of_logs(logs: &BTreeMap<String, String>, allowance: usize) -> impl Iterator<Item = Step> {
    logs.iter().map(move |(name, log)| Step::aside(&format!("stderr of {name}"), shorten(log, allowance / 4)))
}

impl Step {
    fn aside(title: &str, text: String) -> Self {
        Self { kind: StepKind::Aside, title: title.to_owned(), gist: String::new(), text, nested: false }
    }

    fn call(call: &ToolCall, result: Option<(&str, bool)>, limit: usize) -> Self {
        let kind = match result {
            Some((_, true)) => StepKind::FailedCall,
            _ if call.skill().is_some() => StepKind::Skill,
            _ => StepKind::Call,
        };
        let gist = call.input.as_object().and_then(|input| input.values().find_map(Value::as_str));
        let input = shorten(&format!("{:#}", call.input), limit / 2);
        let result = result.map_or_else(|| "no result".to_owned(), |(text, _)| shorten(text, limit / 2));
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
