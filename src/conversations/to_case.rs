//! Makes a case of one turn.
//!
//! The case's history is written afresh from what was said. Nothing is copied as recorded, so no listing, skill body,
//! environment or instruction can come along, whatever a later Claude Code records.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::read::{PastConversation, PastTurn, ReplyPart};
use crate::model::case::TriggerPrompt;
use crate::os::scrub::Scrubber;
use crate::suite::{CONVERSATION_TAG, NewCase};

/// How much of what came before the prompt goes into the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeptContext {
    pub earlier_turns: usize,
    /// Their tool calls, with the output.
    pub tool_output: bool,
}

impl Default for KeptContext {
    fn default() -> Self {
        Self { earlier_turns: 3, tool_output: false }
    }
}

impl PastConversation {
    /// The turns that led to one, oldest first. A command that got no reply, such as `/model`, is none of them.
    pub fn earlier_turns(&self, turn: &PastTurn) -> Vec<&PastTurn> {
        let before = self.before(turn).map(|index| &self.turns[index]);
        let mut turns: Vec<_> = before.filter(|turn| turn.command.is_none() || !turn.reply.is_empty()).collect();
        turns.reverse();
        turns
    }

    pub fn to_case(
        &self,
        number: usize,
        skill: &str,
        should_fire: bool,
        kept: KeptContext,
        scrubber: &Scrubber,
    ) -> Result<NewCase> {
        let turn = self.turn(number)?;
        ensure!(
            turn.command.is_none(),
            "turn {number} is a slash command, which leaves the model no choice; take the request before it"
        );
        let trigger = TriggerPrompt { prompt: scrubber.text(&turn.prompt), skill: Some(skill.to_owned()), should_fire };
        let mut case = NewCase::new(trigger).tagged(CONVERSATION_TAG);

        let earlier = self.earlier_turns(turn);
        let mut history = HistoryFile { scrubber, text: String::new(), messages: 0 };
        for turn in &earlier[earlier.len().saturating_sub(kept.earlier_turns)..] {
            history.add_turn(turn, kept.tool_output);
        }
        if history.messages > 0 {
            case.history = Some(history.text);
        }
        Ok(case)
    }
}

/// Where the message's content is, if this is a line of a history that `to_case` made.
pub fn said_in(line: &str) -> Option<Range<usize>> {
    let (head, rest) = line.split_once(r#""content":"#)?;
    let (said, _) = rest.rsplit_once(r#"},"uuid":"#)?;
    let start = head.len() + r#""content":"#.len();
    Some(start..start + said.len())
}

/// The least that `claude --resume` accepts. Ids and times are made up, so equal turns give equal files.
struct HistoryFile<'a> {
    scrubber: &'a Scrubber,
    text: String,
    messages: usize,
}

impl HistoryFile<'_> {
    fn add_turn(&mut self, turn: &PastTurn, with_tools: bool) {
        self.add("user", self.scrubber.text(&turn.prompt).into());
        let mut said = Vec::new();
        for part in &turn.reply {
            match part {
                ReplyPart::Text(text) => said.push(json!({"type": "text", "text": self.scrubber.text(text)})),
                ReplyPart::ToolCall { name, input, output, .. } if with_tools => {
                    let id = format!("toolu_{}", self.messages);
                    said.push(json!({"type": "tool_use", "id": id, "name": name, "input": self.scrubber.json(input)}));
                    self.add("assistant", said.drain(..).collect());
                    let output = self.scrubber.text(output);
                    self.add("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}]));
                }
                ReplyPart::ToolCall { .. } => {}
            }
        }
        // Claude Code would ask the model to go on with a turn that has no reply.
        if said.is_empty() {
            said.push(json!({"type": "text", "text": "[no reply]"}));
        }
        self.add("assistant", said.into());
    }

    fn add(&mut self, role: &str, content: Value) {
        let uuid = |number: usize| format!("00000000-0000-4000-8000-{number:012}");
        let parent = if self.messages == 0 { None } else { Some(uuid(self.messages)) };
        self.messages += 1;
        let line = json!({
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": uuid(self.messages),
            "parentUuid": parent,
            "sessionId": uuid(0),
            "timestamp": "2000-01-01T00:00:00.000Z",
        });
        self.text += &format!("{line}\n");
    }
}
