//! The CLI's `stream-json`, decoded leniently: a field of an unexpected shape reads as empty.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::allowance::Allowance;
use crate::model::grader::SKILL_TOOL;
use crate::model::usage::Usage;

#[derive(Clone, Debug, PartialEq)]
pub struct TranscriptEvent {
    /// The index of the line that it came from.
    pub line: usize,
    pub at_ms: u32,
    /// For a subagent's event, the id of the call that started the subagent.
    pub parent: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Init(Box<Init>),
    /// The main agent is about to call the model.
    Requesting,
    /// The model's first byte.
    Responding,
    Text(String),
    Thinking(String),
    Call(ToolCall),
    /// One of the main agent's model calls ended.
    Responded(Tokens),
    ToolResult {
        call: String,
        text: String,
        is_error: bool,
    },
    /// Text that the CLI put into the conversation, such as a skill's body.
    Injected(String),
    Denied {
        call: String,
        tool: String,
    },
    /// `name` is the event and what it matched, as in `PreToolUse:Write`.
    HookStarted {
        id: String,
        name: String,
    },
    HookEnded(HookResult),
    Retry {
        attempt: u64,
        of: u64,
        delay_ms: u64,
        status: Option<u64>,
    },
    Allowance(Allowance),
    /// The CLI fell back to another model.
    ModelChanged {
        from: String,
        to: String,
    },
    /// The text before this is the CLI's report of an API error, of a class such as `billing_error`.
    ApiError {
        class: String,
    },
    Notice(String),
    Finish(Finish),
}

/// What Claude Code loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Init {
    pub model: String,
    pub version: String,
    pub cwd: String,
    pub tools: Vec<String>,
    pub skills: Vec<String>,
    pub commands: Vec<String>,
    pub agents: Vec<String>,
    pub plugins: Vec<String>,
    pub plugin_errors: Vec<String>,
    /// Each MCP server's name and status, such as `connected` or `failed`.
    pub servers: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    pub input: Value,
}

impl ToolCall {
    /// The skill that this call fires.
    pub fn skill(&self) -> Option<&str> {
        if self.tool == SKILL_TOOL { self.input["skill"].as_str() } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HookResult {
    pub id: String,
    pub name: String,
    pub exit_code: Option<i64>,
    pub outcome: String,
    pub stdout: String,
    pub stderr: String,
}

/// A `result` event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finish {
    pub is_error: bool,
    /// The CLI's `terminal_reason`, or why it could not start.
    pub reason: String,
    pub failed_to_start: bool,
    /// The final text, or the errors.
    pub text: String,
    pub api_error: Option<String>,
    pub api_status: Option<u64>,
    pub turns: u64,
    /// For the whole session so far.
    pub usage: Usage,
}

pub(super) fn decode(mut value: Value, line: usize, at_ms: u32) -> impl Iterator<Item = TranscriptEvent> {
    let parent = value["parent_tool_use_id"].as_str().map(str::to_owned);
    let mut kinds = match text(&value["type"]).as_str() {
        role @ ("assistant" | "user") => blocks(role, value.pointer_mut("/message/content").map(Value::take)),
        "system" => Vec::from_iter(system(&value)),
        "stream_event" => Vec::from_iter(stream_event(&value["event"])),
        "rate_limit_event" => vec![Kind::Allowance(allowance(&value["rate_limit_info"]))],
        "result" => vec![Kind::Finish(finish(&value))],
        _ => Vec::new(),
    };
    if let (Some("assistant"), Some(class)) = (value["type"].as_str(), value["error"].as_str()) {
        kinds.push(Kind::ApiError { class: class.to_owned() });
    }
    kinds.into_iter().map(move |kind| TranscriptEvent { line, at_ms, parent: parent.clone(), kind })
}

fn blocks(role: &str, content: Option<Value>) -> Vec<Kind> {
    let said = if role == "assistant" { Kind::Text } else { Kind::Injected };
    let block = |mut block: Value| match block["type"].as_str()? {
        "text" => Some(said(text(&block["text"]))),
        "thinking" => Some(Kind::Thinking(text(&block["thinking"]))),
        "tool_use" => Some(Kind::Call(ToolCall {
            id: text(&block["id"]),
            tool: text(&block["name"]),
            input: block["input"].take(),
        })),
        "tool_result" => Some(Kind::ToolResult {
            call: text(&block["tool_use_id"]),
            text: result_text(&block["content"]),
            is_error: block["is_error"] == true,
        }),
        _ => None,
    };
    match content {
        Some(Value::Array(blocks)) => blocks.into_iter().filter_map(block).collect(),
        Some(Value::String(text)) => vec![said(text)],
        _ => Vec::new(),
    }
}

fn result_text(content: &Value) -> String {
    let part = |part: &Value| part["text"].as_str().map_or_else(|| format!("[{}]", text(&part["type"])), str::to_owned);
    content.as_str().map_or_else(|| list(content, part).join("\n"), str::to_owned)
}

fn system(event: &Value) -> Option<Kind> {
    Some(match event["subtype"].as_str()? {
        "init" => Kind::Init(Box::new(init(event))),
        "status" if event["status"] == "requesting" => Kind::Requesting,
        "permission_denied" => Kind::Denied { call: text(&event["tool_use_id"]), tool: text(&event["tool_name"]) },
        "hook_started" => Kind::HookStarted { id: text(&event["hook_id"]), name: text(&event["hook_name"]) },
        "hook_response" => Kind::HookEnded(HookResult {
            id: text(&event["hook_id"]),
            name: text(&event["hook_name"]),
            exit_code: event["exit_code"].as_i64(),
            outcome: text(&event["outcome"]),
            stdout: text(&event["stdout"]),
            stderr: text(&event["stderr"]),
        }),
        "api_retry" => Kind::Retry {
            attempt: count(&event["attempt"]),
            of: count(&event["max_retries"]),
            delay_ms: count(&event["retry_delay_ms"]),
            status: event["error_status"].as_u64(),
        },
        "model_fallback" | "model_refusal_fallback" => {
            Kind::ModelChanged { from: text(&event["original_model"]), to: text(&event["fallback_model"]) }
        }
        "informational" => Kind::Notice(text(&event["content"])),
        _ => return None,
    })
}

fn allowance(info: &Value) -> Allowance {
    let windows = info["unifiedWindows"].as_object().into_iter().flat_map(|windows| windows.values());
    let used = windows.chain([info]).filter_map(|window| window["utilization"].as_f64()).reduce(f64::max);
    let paid_overage = info["isUsingOverage"] == true;
    Allowance {
        used_percent: used.map(|share| (100.0 * share).round() as u8),
        resets: info["resetsAt"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()),
        exhausted: info["status"] == "rejected" && !paid_overage,
        paid_overage,
    }
}

fn init(event: &Value) -> Init {
    Init {
        model: text(&event["model"]),
        version: text(&event["claude_code_version"]),
        cwd: text(&event["cwd"]),
        tools: list(&event["tools"], text),
        skills: list(&event["skills"], text),
        commands: list(&event["slash_commands"], text),
        agents: list(&event["agents"], text),
        plugins: list(&event["plugins"], |plugin| text(&plugin["name"])),
        plugin_errors: list(&event["plugin_errors"], |error| text(&error["message"])),
        servers: list(&event["mcp_servers"], |server| (text(&server["name"]), text(&server["status"]))),
    }
}

fn stream_event(event: &Value) -> Option<Kind> {
    let usage = &event["usage"];
    match event["type"].as_str()? {
        "message_start" => Some(Kind::Responding),
        "message_delta" => Some(Kind::Responded(Tokens {
            input: count(&usage["input_tokens"]),
            cache_read: count(&usage["cache_read_input_tokens"]),
            cache_write: count(&usage["cache_creation_input_tokens"]),
            output: count(&usage["output_tokens"]),
        })),
        _ => None,
    }
}

fn finish(event: &Value) -> Finish {
    Finish {
        is_error: event["is_error"] == true,
        reason: ["startup_failure_reason", "terminal_reason"]
            .iter()
            .find_map(|key| event[key].as_str())
            .unwrap_or_default()
            .into(),
        failed_to_start: event["startup_failure_reason"].is_string(),
        text: event["result"].as_str().map_or_else(|| list(&event["errors"], text).join("; "), str::to_owned),
        api_error: event["api_error"].as_str().map(str::to_owned),
        api_status: event["api_error_status"].as_u64(),
        turns: count(&event["num_turns"]),
        usage: session_usage(&event["total_cost_usd"], &event["modelUsage"]),
    }
}

/// From the CLI's dollars and its token counts by model.
pub fn session_usage(usd: &Value, by_model: &Value) -> Usage {
    let models = by_model.as_object().into_iter().flat_map(|models| models.values());
    let total = |kind: &str| models.clone().map(|model| count(&model[kind])).sum::<u64>();
    let (cache_read, cache_write) = (total("cacheReadInputTokens"), total("cacheCreationInputTokens"));
    Usage {
        usd: usd.as_f64().unwrap_or_default().max(0.0),
        tokens: total("inputTokens") + total("outputTokens") + cache_read + cache_write,
        cache_read,
        cache_write,
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Capped, so that no sum of counts can overflow.
fn count(value: &Value) -> u64 {
    u64::from(value.as_f64().unwrap_or_default() as u32)
}

fn list<T>(value: &Value, item: impl Fn(&Value) -> T) -> Vec<T> {
    value.as_array().into_iter().flatten().map(item).collect()
}
