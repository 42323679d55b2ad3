//! The CLI's control messages, which share its pipes with the conversation and are no part of the transcript.
//!
//! We register as a hook for each event that comes before a model request. The CLI then waits for our reply, so a run
//! can be stopped there for certain, where an interrupt alone would race with the request.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::js;
use crate::model::transcript::session_usage;
use crate::model::usage::Usage;

/// Makes the CLI say when it and its background subagents are done.
pub(super) const REPORT_STATE: (&str, &str) = ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1");

/// The CLI would go on without our reply after this long. We are that slow only while suspended.
const HOOK_TIMEOUT_SECONDS: u32 = 86_400;

#[derive(Debug, PartialEq)]
pub(super) enum Control {
    /// The CLI has started up.
    Initialized,
    Hook(Box<HookCall>),
    /// The reply to `cost_request`; `None` if the CLI would not say.
    Cost(Option<Usage>),
    Working,
    Idle,
    Other,
}

/// A hook event for whose reply the CLI waits.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct HookCall {
    #[serde(skip)]
    pub id: String,
    #[serde(rename = "hook_event_name")]
    pub event: String,
    /// Set for a subagent's event.
    pub agent_id: Option<String>,
    /// For a failure, the class of the API error and the CLI's words for it.
    pub error: String,
    pub last_assistant_message: Option<String>,
    /// Where the session would be kept.
    pub transcript_path: Option<PathBuf>,
    /// After a batch of tool calls, their inputs and results.
    pub tool_calls: Value,
}

impl HookCall {
    /// Whether an agent is about to finish. It then makes another request only if one of the plugin's hooks objects.
    pub fn is_stop(&self) -> bool {
        matches!(self.event.as_str(), "Stop" | "SubagentStop")
    }

    /// The reply that lets the agent go on, with a `note` for the model.
    pub fn reply(&self, note: Option<String>) -> Value {
        match note {
            Some(note) => json!({"hookSpecificOutput": {"hookEventName": self.event, "additionalContext": note}}),
            None => json!({}),
        }
    }

    /// Whether an agent ended on an API error.
    pub fn is_failure(&self) -> bool {
        self.event == "StopFailure"
    }
}

/// An `initialize` request that registers no hooks.
pub(super) fn greeting_request() -> Value {
    json!({"subtype": "initialize"})
}

/// The CLI's reply to a control request, if this line is one.
pub(super) fn reply_in(json: &str) -> Option<Value> {
    let line: Value = js::parse_json(json).ok()?;
    if line["type"] == "control_response" { Some(line["response"]["response"].clone()) } else { None }
}

pub(super) fn initialize_request() -> Value {
    let hook = |matcher: &str| json!([{"matcher": matcher, "hookCallbackIds": ["skilldelta"], "timeout": HOOK_TIMEOUT_SECONDS}]);
    let hooks = json!({
        "UserPromptSubmit": hook(""),
        "PostToolBatch": hook(""),
        "SubagentStart": hook(""),
        "PreCompact": hook(""),
        "Stop": hook(""),
        "SubagentStop": hook(""),
        // Only this reports a subagent's API error, however the subagent was started.
        "StopFailure": hook(""),
        // These tools call a model themselves.
        "PreToolUse": hook("WebFetch|WebSearch"),
    });
    json!({"subtype": "initialize", "hooks": hooks})
}

/// Asks what the run has cost so far, subagents included. Without the flag, the CLI reads the user's conversations.
pub(super) fn cost_request() -> Value {
    json!({"subtype": "get_usage", "skip_behaviors": true})
}

impl Control {
    /// `None` for a line that belongs in the transcript. That includes the reply to an interrupt, which marks its end.
    pub fn parse(kind: &str, subtype: &str, json: &str) -> Option<Self> {
        if !kind.starts_with("control_") && subtype != "session_state_changed" {
            return None;
        }
        let line: Value = js::parse_json(json).ok()?;
        Some(match kind {
            "control_request" if line["request"]["subtype"] == "hook_callback" => {
                let id = line["request_id"].as_str().unwrap_or_default().to_owned();
                Self::Hook(Box::new(HookCall {
                    id,
                    ..HookCall::deserialize(&line["request"]["input"]).unwrap_or_default()
                }))
            }
            "control_response" => match line["response"]["request_id"].as_str() {
                Some("initialize") => Self::Initialized,
                Some("get_usage") => {
                    let session = line.pointer("/response/response/session");
                    Self::Cost(session.map(|each| session_usage(&each["total_cost_usd"], &each["model_usage"])))
                }
                _ => return None,
            },
            "system" if line["state"] == "idle" => Self::Idle,
            "system" => Self::Working,
            _ => Self::Other,
        })
    }
}
