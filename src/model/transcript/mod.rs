//! What the CLI printed during a run, and the views of it that graders read.

mod event;

use std::collections::HashMap;

use serde_json::Value;

pub use event::{Finish, HookResult, Init, Kind, Tokens, ToolCall, TranscriptEvent, session_usage};

use super::allowance::Allowance;
use super::js;

/// One line of `stream-json`.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// When it arrived, from the start of the run.
    pub at_ms: u32,
    pub json: String,
}

/// A piece of a run's output, while it streams.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Line(Line),
    /// More of the block being written. The finished block follows as a line and replaces these.
    Delta(Draft, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Draft {
    Text,
    Thinking,
    /// The JSON input of a call to this tool.
    Call(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    lines: Vec<Line>,
    events: Vec<TranscriptEvent>,
    /// The lines that `claude plugin eval` would have seen too.
    traced: Vec<usize>,
    /// We interrupted the run. The reference kills it instead, so of what follows only the cost matters.
    interrupted: bool,
}

impl Transcript {
    /// Adds a line and returns its events. One that is not understood is kept and has none.
    pub fn push(&mut self, line: Line) -> &[TranscriptEvent] {
        let known = self.events.len();
        if let Ok(value) = js::parse_json::<Value>(&line.json) {
            self.interrupted |= value["type"] == "control_response";
            if is_traced(&value) && !self.interrupted {
                self.traced.push(self.lines.len());
            }
            let events = event::decode(value, self.lines.len(), line.at_ms);
            if self.interrupted {
                self.events.extend(events.filter_map(cost_only));
            } else {
                self.events.extend(events);
            }
        }
        self.lines.push(line);
        &self.events[known..]
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn events(&self) -> &[TranscriptEvent] {
        &self.events
    }

    pub fn kinds(&self) -> impl DoubleEndedIterator<Item = &Kind> {
        self.events.iter().map(|event| &event.kind)
    }

    pub fn init(&self) -> Option<&Init> {
        self.kinds().find_map(|kind| if let Kind::Init(init) = kind { Some(&**init) } else { None })
    }

    /// The model that answered last, which is the one that the CLI started with unless it fell back to another.
    pub fn model(&self) -> Option<&str> {
        let fallback = self.kinds().rev().find_map(|kind| match kind {
            Kind::ModelChanged { to, .. } => Some(to.as_str()),
            _ => None,
        });
        fallback.or(self.init().map(|init| init.model.as_str()))
    }

    /// As last reported.
    pub fn allowance(&self) -> Option<Allowance> {
        self.kinds().rev().find_map(|kind| if let Kind::Allowance(latest) = kind { Some(*latest) } else { None })
    }

    pub fn cli_version(&self) -> Option<&str> {
        self.init().map(|init| init.version.as_str()).filter(|version| !version.is_empty())
    }

    /// Background subagents make several results; the last has the totals.
    pub fn finish(&self) -> Option<&Finish> {
        self.kinds().rev().find_map(|kind| if let Kind::Finish(finish) = kind { Some(finish) } else { None })
    }

    /// Every tool call in order, those of subagents included.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.kinds().filter_map(|kind| if let Kind::Call(call) = kind { Some(call) } else { None })
    }

    /// The text of each call's result and whether it is an error, by the call's id.
    pub fn results(&self) -> HashMap<&str, (&str, bool)> {
        let results = self.kinds().filter_map(|kind| match kind {
            Kind::ToolResult { call, text, is_error } => Some((call.as_str(), (text.as_str(), *is_error))),
            _ => None,
        });
        results.collect()
    }

    /// The format's `last_message`: not the result's text, which a timeout or a blank ending would leave empty.
    pub fn last_message(&self) -> &str {
        let mut texts = self.kinds().filter_map(|kind| if let Kind::Text(text) = kind { Some(text) } else { None });
        texts.rfind(|text| !text.trim().is_empty()).map_or("", String::as_str)
    }

    /// The format's `trace`.
    pub fn trace(&self) -> String {
        self.traced.iter().map(|&index| self.lines[index].json.as_str()).collect::<Vec<_>>().join("\n")
    }
}

impl FromIterator<Line> for Transcript {
    fn from_iter<I: IntoIterator<Item = Line>>(lines: I) -> Self {
        let mut transcript = Self::default();
        for line in lines {
            transcript.push(line);
        }
        transcript
    }
}

/// What matters of an event that follows our interrupt. The error and the turns in the result are the interrupt's own.
fn cost_only(event: TranscriptEvent) -> Option<TranscriptEvent> {
    match event.kind {
        Kind::Requesting => Some(event),
        Kind::Finish(Finish { usage, .. }) => {
            Some(TranscriptEvent { kind: Kind::Finish(Finish { usage, ..Finish::default() }), ..event })
        }
        _ => None,
    }
}

/// Graders must see what the reference's child prints, and nothing that our own flags and hooks add.
fn is_traced(line: &Value) -> bool {
    match (line["type"].as_str(), line["subtype"].as_str().unwrap_or_default()) {
        (None | Some("stream_event" | "control_request" | "control_response" | "control_cancel_request"), _) => false,
        (Some("system"), "status") => false,
        (Some("system"), subtype) if subtype.starts_with("hook_") => line["hook_event"] == "SessionStart",
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transcript(lines: &[&str]) -> Transcript {
        lines.iter().map(|json| Line { at_ms: 0, json: (*json).to_owned() }).collect()
    }

    #[test]
    fn the_trace_has_only_what_the_reference_prints() {
        let kept = [r#"{"type":"system","subtype":"hook_response","hook_event":"SessionStart"}"#, r#"{"type":"new"}"#];
        let dropped = [
            r#"{"type":"system","subtype":"hook_started","hook_event":"PreToolUse"}"#,
            r#"{"type":"system","subtype":"status"}"#,
            r#"{"type":"stream_event"}"#,
            r#"{"type":"control_response"}"#,
            r#"{"type":"result"}"#,
            "not json",
            "42",
        ];
        assert_eq!(transcript(&[&kept[..], &dropped].concat()).trace(), kept.join("\n"));
    }

    #[test]
    fn the_last_message_skips_a_blank_ending() {
        let says =
            |text| format!(r#"{{"type":"assistant","message":{{"content":[{{"type":"text","text":"{text}"}}]}}}}"#);
        assert_eq!(transcript(&[&says("first"), &says(r"half \ud83d "), &says(" ")]).last_message(), "half \u{fffd} ");
    }
}
