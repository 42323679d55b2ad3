//! Sorts the CLI's output into tokens, which are shown and forgotten, lines, which are kept, and control messages.

use std::ops::Range;
use std::time::Instant;

use serde::Deserialize;

use super::control::Control;
use crate::agent::Observer;
use crate::model::js;
use crate::model::run::Loss;
use crate::model::transcript::{Draft, Line, Output, Transcript};
use crate::os::files;
use crate::os::secrets::Secrets;

const MAX_TRANSCRIPT_BYTES: usize = 256 << 20;
const MAX_TRANSCRIPT_LINES: usize = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    r#type: String,
    subtype: String,
    event: Part,
}

/// The API's streaming events, and their blocks and deltas, have few enough fields to share one shape.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    r#type: String,
    name: String,
    #[serde(alias = "thinking", alias = "partial_json")]
    text: String,
    #[serde(alias = "content_block")]
    delta: Option<Box<Part>>,
}

pub(super) enum Received {
    Token,
    /// The indexes of the events that a line added to the transcript.
    Events(Range<usize>),
    Control(Control),
}

pub(super) struct OutputReader<'a> {
    pub transcript: Transcript,
    observer: &'a dyn Observer,
    secrets: &'a Secrets,
    started: Instant,
    bytes: usize,
    draft: Draft,
    /// The end of the draft, held back while it could be the start of a secret.
    pending: String,
}

impl<'a> OutputReader<'a> {
    pub fn new(observer: &'a dyn Observer, secrets: &'a Secrets) -> Self {
        Self {
            transcript: Transcript::default(),
            observer,
            secrets,
            started: Instant::now(),
            bytes: 0,
            draft: Draft::Text,
            pending: String::new(),
        }
    }

    pub fn feed(&mut self, json: String) -> Result<Received, Loss> {
        let envelope: Envelope = js::parse_json(&json).unwrap_or_default();
        if let Some(control) = Control::parse(&envelope.r#type, &envelope.subtype, &json) {
            return Ok(Received::Control(control));
        }
        let Part { r#type: kind, delta, .. } = envelope.event;
        let part = delta.unwrap_or_default();
        match kind.as_str() {
            "content_block_start" => {
                self.pending.clear();
                self.draft = match part.r#type.as_str() {
                    "tool_use" => Draft::Call(part.name),
                    "thinking" => Draft::Thinking,
                    _ => Draft::Text,
                };
            }
            "content_block_delta" if self.observer.wants_tokens() => {
                self.pending.push_str(&part.text);
                let text = self.secrets.release(&mut self.pending);
                self.observer.on_output(Output::Delta(self.draft.clone(), text), &mut std::iter::empty());
            }
            "content_block_delta" | "content_block_stop" | "message_stop" => {}
            _ if json.trim().is_empty() => {}
            _ => return self.keep(json),
        }
        Ok(Received::Token)
    }

    fn keep(&mut self, json: String) -> Result<Received, Loss> {
        self.bytes += json.len();
        if self.bytes > MAX_TRANSCRIPT_BYTES || self.transcript.lines().len() == MAX_TRANSCRIPT_LINES {
            let size = files::size(MAX_TRANSCRIPT_BYTES as u64);
            return Err(Loss::Crash(format!("the transcript grew past {size} or {MAX_TRANSCRIPT_LINES} lines")));
        }
        let line = Line { at_ms: u32::try_from(self.started.elapsed().as_millis()).unwrap_or(u32::MAX), json };
        let shown = self.secrets.masked_line(&line);
        let events = self.transcript.push(line);
        self.observer.on_output(Output::Line(shown), &mut events.iter().map(|event| &event.kind));
        let added = events.len();
        let end = self.transcript.events().len();
        Ok(Received::Events(end - added..end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::transcript::Kind;

    struct Nobody;

    impl Observer for Nobody {
        fn on_output(&self, _: Output, _: &mut dyn Iterator<Item = &Kind>) {}
    }

    #[test]
    fn an_endless_transcript_is_cut_off() {
        let secrets = Secrets::default();
        let mut stream = OutputReader::new(&Nobody, &secrets);
        let line = "x".repeat(MAX_TRANSCRIPT_BYTES / 256);
        assert_eq!((0..1000).position(|_| stream.feed(line.clone()).is_err()), Some(256));
    }
}
