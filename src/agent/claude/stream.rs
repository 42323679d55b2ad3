//! Sorts the CLI's output into tokens, which are shown and forgotten, and lines, which are kept.

use std::time::Instant;

use serde::Deserialize;

use crate::agent::Observer;
use crate::model::js;
use crate::model::run::Loss;
use crate::model::transcript::{Draft, Event, Line, Output, Transcript};
use crate::os::files;
use crate::os::secrets::Secrets;

const MAX_TRANSCRIPT_BYTES: usize = 256 << 20;
const MAX_TRANSCRIPT_LINES: usize = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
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

pub(super) struct Stream<'a> {
    pub transcript: Transcript,
    observer: &'a dyn Observer,
    secrets: &'a Secrets,
    started: Instant,
    bytes: usize,
    draft: Draft,
    /// The end of the draft, held back while it could be the start of a secret.
    pending: String,
}

impl<'a> Stream<'a> {
    pub fn new(observer: &'a dyn Observer, secrets: &'a Secrets) -> Self {
        let (transcript, bytes, pending) = Default::default();
        Self { transcript, observer, secrets, started: Instant::now(), bytes, draft: Draft::Text, pending }
    }

    /// Takes one line, and returns the events that it adds to the transcript.
    pub fn feed(&mut self, json: String) -> Result<&[Event], Loss> {
        let Part { r#type: kind, delta, .. } = js::parse_json::<Envelope>(&json).unwrap_or_default().event;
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
            "content_block_delta" => {
                self.pending.push_str(&part.text);
                let text = self.secrets.release(&mut self.pending);
                self.observer.on_output(Output::Delta(self.draft.clone(), text), &mut std::iter::empty());
            }
            "content_block_stop" | "message_stop" => {}
            _ if json.trim().is_empty() => {}
            _ => return self.keep(json),
        }
        Ok(&[])
    }

    fn keep(&mut self, json: String) -> Result<&[Event], Loss> {
        self.bytes += json.len();
        if self.bytes > MAX_TRANSCRIPT_BYTES || self.transcript.lines().len() == MAX_TRANSCRIPT_LINES {
            let size = files::size(MAX_TRANSCRIPT_BYTES as u64);
            return Err(Loss::Crash(format!("the transcript grew past {size} or {MAX_TRANSCRIPT_LINES} lines")));
        }
        let line = Line { at_ms: u32::try_from(self.started.elapsed().as_millis()).unwrap_or(u32::MAX), json };
        let shown = self.secrets.masked_line(&line);
        let events = self.transcript.push(line);
        self.observer.on_output(Output::Line(shown), &mut events.iter().map(|event| &event.kind));
        Ok(events)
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
        let mut stream = Stream::new(&Nobody, &secrets);
        let line = "x".repeat(MAX_TRANSCRIPT_BYTES / 256);
        assert_eq!((0..1000).position(|_| stream.feed(line.clone()).is_err()), Some(256));
    }
}
