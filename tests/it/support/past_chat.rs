//! Conversations in the shape in which Claude Code records them, for the tests that need no CLI.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct PastChat {
    folder: String,
    lines: Vec<Value>,
    parent: Value,
    now: Timestamp,
}

impl PastChat {
    /// One that was started in `folder`.
    pub fn new(folder: &str) -> Self {
        Self { folder: folder.to_owned(), lines: Vec::new(), parent: Value::Null, now: Timestamp::UNIX_EPOCH }
    }

    fn line(mut self, mut line: Value) -> Self {
        let uuid = json!(format!("{}#{}", self.folder, self.lines.len()));
        line["parentUuid"] = std::mem::replace(&mut self.parent, uuid.clone());
        line["uuid"] = uuid;
        line["timestamp"] = json!(self.now);
        line["cwd"] = json!(self.folder);
        self.lines.push(line);
        self
    }

    fn message(self, role: &str, content: Value) -> Self {
        self.line(json!({"type": role, "message": {"role": role, "content": content}}))
    }

    pub fn user(self, text: &str) -> Self {
        self.message("user", text.into())
    }

    /// A prompt that was typed while the model was at work.
    pub fn queued(self, text: &str) -> Self {
        let attachment = json!({"type": "queued_command", "prompt": text, "commandMode": "prompt"});
        self.line(json!({"type": "attachment", "attachment": attachment}))
    }

    pub fn command(self, name: &str) -> Self {
        self.user(&format!("<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"))
    }

    pub fn listing(self, names: &[&str]) -> Self {
        self.line(
            json!({"type": "attachment", "attachment": {"type": "skill_listing", "isInitial": true, "names": names}}),
        )
    }

    pub fn says(self, text: &str) -> Self {
        self.message("assistant", json!([{"type": "text", "text": text}]))
    }

    pub fn tool(self, name: &str, input: Value, output: &str) -> Self {
        let id = format!("toolu_{}", self.lines.len());
        self.message("assistant", json!([{"type": "tool_use", "id": id, "name": name, "input": input}]))
            .message("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}]))
    }

    pub fn fires(self, skill: &str) -> Self {
        let body = json!({"type": "user", "isMeta": true, "message": {"role": "user", "content": "THE-BODY"}});
        self.tool("Skill", json!({"skill": skill}), "Launching skill").line(body)
    }

    pub fn pause(mut self, minutes: i64) -> Self {
        self.now += SignedDuration::from_mins(minutes);
        self
    }

    /// Rewinds, so that the next line takes the place of this prompt.
    pub fn back_to_before(mut self, prompt: &str) -> Self {
        self.parent =
            self.lines.iter().find(|line| line["message"]["content"] == prompt).unwrap()["parentUuid"].clone();
        self
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}
