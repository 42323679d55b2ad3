//! A step of the script, put on the wire as the Messages API would.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::Duration;
use std::{iter, thread};

use serde_json::{Value, json};

use super::script::{BYTES_PER_TOKEN, Request, Step};

const TOKENS_PER_DELTA: usize = 8;
const SIGNATURE: &str = "scripted-signature";

/// Answers the request that is `number` in the log.
pub fn send(
    wire: &mut impl Write,
    request: &Request,
    number: usize,
    step: &Step,
    per_token: Duration,
) -> io::Result<()> {
    let message = Message::new(request, number, step);
    if request.body["stream"] == true {
        return message.stream(wire, per_token);
    }
    thread::sleep(per_token * output_tokens(request, step) as u32);
    let response = response(200, &step.headers, &message.whole());
    wire.write_all(&response[..if step.cut { response.len() / 2 } else { response.len() }])
}

pub fn output_tokens(request: &Request, step: &Step) -> usize {
    let blocks = Message::new(request, 0, step).blocks;
    blocks.iter().map(|block| block.body().len()).sum::<usize>() / BYTES_PER_TOKEN + 1
}

pub fn send_error(
    wire: &mut impl Write,
    status: u16,
    text: &str,
    headers: &BTreeMap<String, String>,
) -> io::Result<()> {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    wire.write_all(&response(status, headers, &json!({"type": "error", "error": {"type": kind, "message": text}})))
}

pub fn response(status: u16, headers: &BTreeMap<String, String>, body: &Value) -> Vec<u8> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    format!("{}content-length: {}\r\n\r\n{body}", head(status, "application/json", headers), body.len()).into_bytes()
}

fn head(status: u16, content_type: &str, headers: &BTreeMap<String, String>) -> String {
    let extra: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-type: {content_type}\r\n{extra}")
}

struct Message<'a> {
    request: &'a Request,
    number: usize,
    step: &'a Step,
    blocks: Vec<Block>,
}

enum Block {
    Thinking(String),
    Text(String),
    ToolUse { id: String, name: String, input_json: String },
}

impl<'a> Message<'a> {
    fn new(request: &'a Request, number: usize, step: &'a Step) -> Self {
        let workspace = request.workspace().unwrap_or(".");
        let quoted = json!(workspace).to_string();
        let text = step.text.iter().map(|text| Block::Text(text.replace("$CWD", workspace)));
        let calls = step.calls().enumerate().map(|(index, call)| Block::ToolUse {
            id: format!("toolu_{number}_{index}"),
            name: call.tool,
            input_json: json!(call.input).to_string().replace("$CWD", &quoted[1..quoted.len() - 1]),
        });
        let thinking = step.thinking.iter().cloned().map(Block::Thinking);
        Self { request, number, step, blocks: thinking.chain(text).chain(calls).collect() }
    }

    fn whole(&self) -> Value {
        let calls_tool = self.blocks.iter().any(|block| matches!(block, Block::ToolUse { .. }));
        let mut message = json!({
            "id": format!("msg_{}", self.number),
            "type": "message",
            "role": "assistant",
            "model": self.request.model(),
            "content": self.blocks.iter().map(Block::whole).collect::<Vec<_>>(),
            "stop_reason": if calls_tool { "tool_use" } else { "end_turn" },
            "stop_sequence": null,
            "usage": self.request.bill.unwrap_or_default().to_json(),
        });
        if let Some(category) = &self.step.refuse {
            message["stop_reason"] = json!("refusal");
            message["stop_details"] = json!({"type": "refusal", "category": category});
        }
        message
    }

    fn events(&self) -> impl Iterator<Item = Value> {
        let whole = self.whole();
        let mut opening = whole.clone();
        opening["content"] = json!([]);
        opening["stop_reason"] = Value::Null;
        opening["usage"]["output_tokens"] = json!(1);
        let mut ending = json!({"stop_reason": whole["stop_reason"], "stop_sequence": null});
        if let Some(details) = whole.get("stop_details") {
            ending["stop_details"] = details.clone();
        }
        let end = json!({"type": "message_delta", "delta": ending, "usage": whole["usage"]});
        iter::once(json!({"type": "message_start", "message": opening}))
            .chain(self.blocks.iter().enumerate().flat_map(|(index, block)| block.events(index)))
            .chain([end, json!({"type": "message_stop"})])
    }

    /// Chunked, so that a client can tell a cut stream from a finished one. Events are made one at a time and written
    /// together, since a real provider takes no processor time from the tools that are being timed.
    fn stream(&self, wire: &mut impl Write, per_token: Duration) -> io::Result<()> {
        let mut wire = BufWriter::new(wire);
        write!(wire, "{}transfer-encoding: chunked\r\n\r\n", head(200, "text/event-stream", &self.step.headers))?;
        let count = if self.step.cut { self.events().count() / 2 } else { usize::MAX };
        for event in self.events().take(count) {
            let kind = event["type"].as_str().unwrap();
            if kind == "content_block_delta" && !per_token.is_zero() {
                wire.flush()?;
                thread::sleep(per_token * TOKENS_PER_DELTA as u32);
            }
            let chunk = format!("event: {kind}\ndata: {event}\n\n");
            write!(wire, "{:x}\r\n{chunk}\r\n", chunk.len())?;
        }
        if !self.step.cut {
            wire.write_all(b"0\r\n\r\n")?;
        }
        wire.flush()
    }
}

impl Block {
    fn events(&self, index: usize) -> impl Iterator<Item = Value> {
        let characters: Vec<char> = self.body().chars().collect();
        let pieces: Vec<_> = characters.chunks(TOKENS_PER_DELTA * BYTES_PER_TOKEN).map(String::from_iter).collect();
        let is_thinking = matches!(self, Self::Thinking(_));
        let signature = is_thinking.then(|| json!({"type": "signature_delta", "signature": SIGNATURE}));
        let deltas = pieces.into_iter().map(|piece| self.delta(&piece)).chain(signature);
        iter::once(json!({"type": "content_block_start", "index": index, "content_block": self.empty()}))
            .chain(deltas.map(move |delta| json!({"type": "content_block_delta", "index": index, "delta": delta})))
            .chain([json!({"type": "content_block_stop", "index": index})])
    }

    /// The part that streams.
    fn body(&self) -> &str {
        match self {
            Self::Thinking(body) | Self::Text(body) | Self::ToolUse { input_json: body, .. } => body,
        }
    }

    fn empty(&self) -> Value {
        match self {
            Self::Thinking(_) => json!({"type": "thinking", "thinking": "", "signature": ""}),
            Self::Text(_) => json!({"type": "text", "text": ""}),
            Self::ToolUse { id, name, .. } => json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
        }
    }

    fn delta(&self, piece: &str) -> Value {
        match self {
            Self::Thinking(_) => json!({"type": "thinking_delta", "thinking": piece}),
            Self::Text(_) => json!({"type": "text_delta", "text": piece}),
            Self::ToolUse { .. } => json!({"type": "input_json_delta", "partial_json": piece}),
        }
    }

    fn whole(&self) -> Value {
        let mut block = self.empty();
        match self {
            Self::Thinking(text) => block = json!({"type": "thinking", "thinking": text, "signature": SIGNATURE}),
            Self::Text(text) => block["text"] = json!(text),
            Self::ToolUse { input_json, .. } => block["input"] = serde_json::from_str(input_json).unwrap(),
        }
        block
    }
}
