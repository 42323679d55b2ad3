//! Measures how long the API keeps a run waiting, so that an outage is not taken for a slow plugin.

use std::collections::HashSet;

use super::control::HookCall;
use crate::model::grader::SKILL_TOOL;
use crate::model::transcript::Kind;

/// These take long only when they wait for a subagent, and so for the model.
const DELEGATING_TOOLS: [&str; 3] = ["Agent", "Task", SKILL_TOOL];

#[derive(Default)]
pub(super) struct Silence {
    main_agent_is_active: bool,
    active_subagents: HashSet<String>,
    /// The ids of the tool calls and hooks that are running.
    local_work: HashSet<String>,
    /// The API has sent something in the current second.
    heard: bool,
    seconds: u32,
    longest: u32,
}

impl Silence {
    /// The most whole seconds in a row in which an agent waited for nothing but the API. Retries do not break them.
    pub fn longest(&self) -> u32 {
        self.longest
    }

    pub fn count_second(&mut self) {
        let is_waiting = (self.main_agent_is_active || !self.active_subagents.is_empty()) && self.local_work.is_empty();
        self.seconds = if is_waiting && !self.heard { self.seconds + 1 } else { 0 };
        self.longest = self.longest.max(self.seconds);
        self.heard = false;
    }

    pub fn note_token(&mut self) {
        self.heard = true;
    }

    pub fn note_event(&mut self, kind: &Kind) {
        self.heard |= matches!(kind, Kind::Responding | Kind::Text(_) | Kind::Thinking(_) | Kind::Call(_));
        match kind {
            Kind::Requesting => self.main_agent_is_active = true,
            Kind::Finish(_) => self.main_agent_is_active = false,
            Kind::Call(call) if !DELEGATING_TOOLS.contains(&call.tool.as_str()) => {
                self.local_work.insert(call.id.clone());
            }
            Kind::HookStarted { id, .. } => {
                self.local_work.insert(id.clone());
            }
            Kind::ToolResult { call, .. } => {
                self.local_work.remove(call);
            }
            Kind::HookEnded(hook) => {
                self.local_work.remove(&hook.id);
            }
            _ => {}
        }
    }

    pub fn note_hook(&mut self, call: &HookCall) {
        let Some(subagent) = &call.agent_id else { return };
        if call.is_stop() || call.is_failure() {
            self.active_subagents.remove(subagent);
        } else {
            self.active_subagents.insert(subagent.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::model::transcript::{Finish, ToolCall};

    #[test]
    fn only_waiting_for_the_api_is_silence() {
        let call = |tool: &str| Kind::Call(ToolCall { id: "1".into(), tool: tool.into(), input: Value::Null });
        let result = Kind::ToolResult { call: "1".into(), text: String::new(), is_error: false };
        for (events, expected) in [
            (vec![], 0),
            (vec![Kind::Requesting], 10),
            (vec![Kind::Requesting, Kind::Responding], 9),
            (vec![Kind::Requesting, call("Bash")], 0),
            (vec![Kind::Requesting, call("Bash"), result], 9),
            (vec![Kind::Requesting, call("Agent")], 9),
            (vec![Kind::Requesting, Kind::Finish(Finish::default())], 0),
        ] {
            let mut silence = Silence::default();
            events.iter().for_each(|kind| silence.note_event(kind));
            (0..10).for_each(|_| silence.count_second());
            assert_eq!(silence.longest(), expected, "{events:?}");
        }
    }
}
