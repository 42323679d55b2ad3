//! A transcript's events as steps, each tied to the tool call that it belongs to.
//!
//! [`StepReader`] takes one event at a time, for a run that is still going. [`groups`] reads a whole transcript.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::hooks::{self, HookDecision};
use crate::model::plugin::Hook;
use crate::model::transcript::{Finish, HookResult, Init, Kind, Tokens, ToolCall, Transcript, TranscriptEvent};

/// A tool call's place among those of its run, from 1.
pub type CallNumber = usize;

#[derive(Clone, Debug, PartialEq)]
pub struct Step<'a> {
    /// For a subagent's step, the call that started the subagent.
    pub parent: Option<CallNumber>,
    pub kind: StepKind<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepKind<'a> {
    Started(&'a Init),
    Reply(&'a str),
    Thinking(&'a str),
    /// Text that the CLI added to the conversation.
    Injected(&'a str),
    /// The instructions that a Skill call brought in.
    SkillBody(CallNumber, &'a str),
    Notice(&'a str),
    Call(CallNumber, &'a ToolCall),
    Result(CallNumber, CallResult<'a>),
    /// Without a call, a hook of the session.
    Hook(Option<CallNumber>, HookRun<'a>),
    /// A failed request that will be sent again, in words.
    Retry(String),
    UsageLimit,
    /// One of the main agent's model calls ended.
    Turn {
        seconds: f64,
        tokens: Tokens,
    },
    Finished(&'a Finish),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallResult<'a> {
    pub text: &'a str,
    pub is_error: bool,
    pub is_denied: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HookRun<'a> {
    pub result: &'a HookResult,
    pub decision: HookDecision,
    pub milliseconds: u32,
}

#[derive(Debug, Default)]
pub struct StepReader {
    /// By the CLI's id.
    numbers: HashMap<String, CallNumber>,
    calls: usize,
    /// The calls without a result, oldest first.
    open: Vec<OpenCall>,
    /// The Skill call that has just returned, whose body comes next.
    launched: Option<CallNumber>,
    /// The calls whose subagent has had a step.
    answering: HashSet<CallNumber>,
    hooks_started_ms: HashMap<String, u32>,
    requested_ms: u32,
    has_started: bool,
}

#[derive(Debug)]
struct OpenCall {
    number: CallNumber,
    tool: String,
    is_skill: bool,
    is_denied: bool,
    /// The names of the hooks that have run for it.
    hooks: Vec<String>,
}

impl StepReader {
    /// `None` for an event that shows nothing by itself. `registered` holds the plugin's hooks.
    pub fn read<'a>(&mut self, event: &'a TranscriptEvent, registered: &[&Hook]) -> Option<Step<'a>> {
        let parent = event.parent.as_ref().and_then(|id| self.numbers.get(id)).copied();
        let kind = match &event.kind {
            // The CLI repeats this event each turn.
            Kind::Init(_) if self.has_started => return None,
            Kind::Init(init) => {
                self.has_started = true;
                StepKind::Started(init)
            }
            Kind::Requesting => {
                self.requested_ms = event.at_ms;
                self.launched = None;
                return None;
            }
            Kind::Text(text) | Kind::Thinking(text) | Kind::Injected(text) if text.trim().is_empty() => return None,
            Kind::Text(text) => StepKind::Reply(text),
            Kind::Thinking(text) => StepKind::Thinking(text),
            // A subagent's prompt, which its call shows.
            Kind::Injected(_) if parent.is_some_and(|call| !self.answering.contains(&call)) => return None,
            Kind::Injected(text) => match self.launched {
                Some(call) => StepKind::SkillBody(call, text),
                None => StepKind::Injected(text),
            },
            Kind::Notice(text) => StepKind::Notice(text),
            Kind::Call(call) => StepKind::Call(self.open_call(call), call),
            Kind::Denied { call, .. } => {
                let at = self.position(call)?;
                self.open[at].is_denied = true;
                return None;
            }
            Kind::ToolResult { call, text, is_error } => {
                let OpenCall { number, is_skill, is_denied, .. } = self.open.remove(self.position(call)?);
                self.launched = (is_skill && !is_error).then_some(number);
                StepKind::Result(number, CallResult { text, is_error: *is_error, is_denied })
            }
            Kind::HookStarted { id, .. } => {
                self.hooks_started_ms.insert(id.clone(), event.at_ms);
                return None;
            }
            Kind::HookEnded(result) if hooks::is_ours(result, registered) => return None,
            Kind::HookEnded(result) => {
                let started_ms = self.hooks_started_ms.remove(&result.id).unwrap_or(event.at_ms);
                let milliseconds = event.at_ms.saturating_sub(started_ms);
                let run = HookRun { result, decision: HookDecision::of(result), milliseconds };
                StepKind::Hook(self.attach_hook(result, registered), run)
            }
            Kind::Retry { attempt, of, delay_ms, status } => {
                let cause = status.map_or_else(|| "no answer".to_owned(), |status| format!("HTTP {status}"));
                StepKind::Retry(format!("{cause}; retry {attempt} of {of} in {:.1} s", *delay_ms as f64 / 1e3))
            }
            Kind::Allowance(allowance) if allowance.exhausted => StepKind::UsageLimit,
            Kind::Responded(tokens) => {
                let seconds = f64::from(event.at_ms.saturating_sub(self.requested_ms)) / 1e3;
                StepKind::Turn { seconds, tokens: *tokens }
            }
            Kind::Finish(finish) => StepKind::Finished(finish),
            Kind::ModelChanged { from, to } => StepKind::Retry(format!("{from} did not answer; asking {to}")),
            Kind::Responding | Kind::Allowance(_) | Kind::ApiError { .. } => return None,
        };
        if !matches!(kind, StepKind::Result(..) | StepKind::Turn { .. }) {
            self.launched = None;
        }
        self.answering.extend(parent);
        Some(Step { parent, kind })
    }

    fn open_call(&mut self, call: &ToolCall) -> CallNumber {
        self.calls += 1;
        self.numbers.insert(call.id.clone(), self.calls);
        self.open.push(OpenCall {
            number: self.calls,
            tool: call.tool.clone(),
            is_skill: call.skill().is_some(),
            is_denied: false,
            hooks: Vec::new(),
        });
        self.calls
    }

    fn position(&self, id: &str) -> Option<usize> {
        let number = self.numbers.get(id)?;
        self.open.iter().position(|call| call.number == *number)
    }

    /// A hook's event names its tool but not its call. It goes to the oldest open call of that tool that has not had
    /// all its hooks, or else to the newest.
    fn attach_hook(&mut self, hook: &HookResult, registered: &[&Hook]) -> Option<CallNumber> {
        let due = registered.iter().filter(|each| each.serves(&hook.name)).count().max(1);
        let is_of_tool = |call: &OpenCall| Some(call.tool.as_str()) == hooks::tool_of(hook);
        let lacks_hook = |call: &OpenCall| call.hooks.iter().filter(|name| **name == hook.name).count() < due;
        let oldest = self.open.iter().position(|call| is_of_tool(call) && lacks_hook(call));
        let at = oldest.or_else(|| self.open.iter().rposition(is_of_tool))?;
        self.open[at].hooks.push(hook.name.clone());
        Some(self.open[at].number)
    }
}

/// A step, and if it is a call, what later events said about it.
#[derive(Debug)]
pub struct StepGroup<'a> {
    pub step: Step<'a>,
    pub result: Option<CallResult<'a>>,
    pub hooks: Vec<HookRun<'a>>,
}

impl StepGroup<'_> {
    /// Whether some command ran twice under this hook's name. Events do not say which command ran, so that shows only
    /// as more runs than there are commands.
    pub fn repeats(&self, name: &str, registered: &[&Hook]) -> bool {
        let serving = registered.iter().filter(|hook| hook.serves(name));
        let commands: BTreeSet<_> = serving.map(|hook| hook.config.to_string()).collect();
        !commands.is_empty() && self.hooks.iter().filter(|run| run.result.name == name).count() > commands.len()
    }
}

pub fn groups<'a>(transcript: &'a Transcript, registered: &[&Hook]) -> Vec<StepGroup<'a>> {
    let mut reader = StepReader::default();
    let mut groups: Vec<StepGroup> = Vec::new();
    let mut group_of_call: HashMap<CallNumber, usize> = HashMap::new();
    for step in transcript.events().iter().filter_map(|event| reader.read(event, registered)) {
        match step.kind {
            StepKind::Result(call, result) => groups[group_of_call[&call]].result = Some(result),
            StepKind::Hook(Some(call), run) => groups[group_of_call[&call]].hooks.push(run),
            _ => {
                if let StepKind::Call(number, _) = step.kind {
                    group_of_call.insert(number, groups.len());
                }
                groups.push(StepGroup { step, result: None, hooks: Vec::new() });
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::transcript::Line;

    fn call(id: &str) -> Value {
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": "Read"}]}})
    }

    fn result(id: &str) -> Value {
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": id}]}})
    }

    fn hook(name: &str) -> Value {
        json!({"type": "system", "subtype": "hook_response", "hook_name": name, "outcome": "success"})
    }

    #[test]
    fn calls_made_together_each_get_their_own_hook_and_result() {
        let read = || hook("PreToolUse:Read");
        let lines = [call("a"), call("b"), read(), read(), result("b"), result("a"), hook("Stop"), result("unknown")];
        let transcript: Transcript = lines.iter().map(|line| Line { at_ms: 0, json: line.to_string() }).collect();

        let groups = groups(&transcript, &[]);

        let shape: Vec<_> =
            groups.iter().map(|group| (group.result.map(|each| each.text), group.hooks.len())).collect();
        assert_eq!(shape, [(Some("a"), 1), (Some("b"), 1), (None, 0)]);
        assert!(matches!(groups[2].step.kind, StepKind::Hook(None, _)));
    }
}
