//! A step of the script, put on the wire as the Messages API would.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::script::{BYTES_PER_TOKEN, Pace, Request, Step};

const TOKENS_PER_DELTA: usize = 8;

/// Answers the request that is `number` in the log.
pub fn send(wire: &mut impl Write, request: &Request, number: usize, step: &Step, pace: Pace) -> io::Result<()> {
    thread::sleep(pace.first_token);
    if let Some(status) = step.status {
        return send_error(wire, status, step.text.as_deref().unwrap_or("scripted error"), &step.headers);
    }
    let message = Message::new(request, number, step);
    if request.body["stream"] == true {
        return message.stream(wire, pace.per_token, step.cut);
    }
    thread::sleep(pace.per_token * message.output_tokens() as u32);
    let response = response(200, &BTreeMap::new(), &message.whole());
    wire.write_all(&response[..if step.cut { response.len() / 2 } else { response.len() }])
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
    let extra: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = head(status, "application/json");
    format!("{head}content-length: {}\r\n{extra}\r\n{body}", body.len()).into_bytes()
}

fn head(status: u16, content_type: &str) -> String {
    format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-type: {content_type}\r\n")
}

struct Message<'a> {
    request: &'a Request,
    number: usize,
    blocks: Vec<Block>,
}

enum Block {
    Text(String),
    ToolUse { id: String, name: String, input_json: String },
}

impl<'a> Message<'a> {
    fn new(request: &'a Request, number: usize, step: &Step) -> Self {
        let workspace = request.workspace().unwrap_or(".");
        let quoted = json!(workspace).to_string();
        let text = step.text.iter().map(|text| Block::Text(text.replace("$CWD", workspace)));
        let calls = step.calls().enumerate().map(|(index, call)| Block::ToolUse {
            id: format!("toolu_{number}_{index}"),
            name: call.tool,
            input_json: json!(call.input).to_string().replace("$CWD", &quoted[1..quoted.len() - 1]),
        });
        Self { request, number, blocks: text.chain(calls).collect() }
    }

    fn output_tokens(&self) -> usize {
        self.blocks.iter().map(|block| block.body().len()).sum::<usize>() / BYTES_PER_TOKEN + 1
    }

    fn whole(&self) -> Value {
        let calls_tool = self.blocks.iter().any(|block| matches!(block, Block::ToolUse { .. }));
        json!({
            "id": format!("msg_{}", self.number),
            "type": "message",
            "role": "assistant",
            "model": self.request.body["model"],
            "content": self.blocks.iter().map(Block::whole).collect::<Vec<_>>(),
            "stop_reason": if calls_tool { "tool_use" } else { "end_turn" },
            "stop_sequence": null,
            "usage": {"input_tokens": self.request.input_tokens, "output_tokens": self.output_tokens()},
        })
    }

    fn events(&self) -> Vec<Value> {
        let whole = self.whole();
        let mut opening = whole.clone();
        opening["content"] = json!([]);
        opening["stop_reason"] = Value::Null;
        opening["usage"]["output_tokens"] = json!(1);
        let mut events = vec![json!({"type": "message_start", "message": opening})];
        for (index, block) in self.blocks.iter().enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block.empty()}));
            for piece in block.body().chars().collect::<Vec<_>>().chunks(TOKENS_PER_DELTA * BYTES_PER_TOKEN) {
                let delta = block.delta(&String::from_iter(piece));
                events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let ending = json!({"stop_reason": whole["stop_reason"], "stop_sequence": null});
        events.push(json!({"type": "message_delta", "delta": ending, "usage": whole["usage"]}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    /// Chunked, so that a client can tell a cut stream from a finished one.
    fn stream(&self, wire: &mut impl Write, per_token: Duration, cut: bool) -> io::Result<()> {
        wire.write_all(format!("{}transfer-encoding: chunked\r\n\r\n", head(200, "text/event-stream")).as_bytes())?;
        let events = self.events();
        for event in &events[..if cut { events.len() / 2 } else { events.len() }] {
            let kind = event["type"].as_str().unwrap();
            if kind == "content_block_delta" {
                thread::sleep(per_token * TOKENS_PER_DELTA as u32);
            }
            let chunk = format!("event: {kind}\ndata: {event}\n\n");
            wire.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes())?;
        }
        if cut { Ok(()) } else { wire.write_all(b"0\r\n\r\n") }
    }
}

impl Block {
    /// The part that streams.
    fn body(&self) -> &str {
        match self {
            Self::Text(body) | Self::ToolUse { input_json: body, .. } => body,
        }
    }

    fn empty(&self) -> Value {
        match self {
            Self::Text(_) => json!({"type": "text", "text": ""}),
            Self::ToolUse { id, name, .. } => json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
        }
    }

    fn delta(&self, piece: &str) -> Value {
        match self {
            Self::Text(_) => json!({"type": "text_delta", "text": piece}),
            Self::ToolUse { .. } => json!({"type": "input_json_delta", "partial_json": piece}),
        }
    }

    fn whole(&self) -> Value {
        let mut block = self.empty();
        match self {
            Self::Text(text) => block["text"] = json!(text),
            Self::ToolUse { input_json, .. } => block["input"] = serde_json::from_str(input_json).unwrap(),
        }
        block
    }
}
