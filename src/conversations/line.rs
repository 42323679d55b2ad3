//! One line of a conversation's file. The format is Claude Code's own and changes, so only this module knows it.
//!
//! Most of a file is tool output and pictures. Fields borrow their JSON, and are decoded only when they are wanted.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::js;

/// The types of line that hold nothing of a turn.
const BOOKKEEPING: &str = "ai-title agent-name api-request api-request-blob api-request-route api-request-shape \
    atis-latch call-started cost-state custom-title file-history-snapshot last-prompt mode permission-mode progress \
    queue-operation summary system tools-used";

/// What Claude Code or an editor adds to a message, or writes in the user's name.
static ADDED_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let tags = "system-reminder ide_opened_file ide_selection local-command-caveat local-command-stdout \
        local-command-stderr bash-input bash-stdout bash-stderr task-notification user-prompt-submit-hook";
    let elements: Vec<_> = tags.split(' ').map(|tag| format!("<{tag}>.*?</{tag}>")).collect();
    Regex::new(&format!(r"(?s){}|^\[Request interrupted by user[^\]]*\]", elements.join("|"))).expect("valid")
});

static SLASH_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"^(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<]*)</command-name>";
    Regex::new(&format!(r"(?s){name}(?:.*?<command-args>(.*)</command-args>)?")).expect("valid")
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedLine<'a> {
    #[serde(rename = "type")]
    kind: String,
    pub uuid: Option<String>,
    parent_uuid: Option<String>,
    /// Stands in for the parent where a conversation was compacted.
    logical_parent_uuid: Option<String>,
    /// Shared by a prompt and the subagents that worked on it.
    pub prompt_id: Option<String>,
    pub timestamp: Option<String>,
    pub cwd: Option<String>,
    #[serde(default)]
    pub is_sidechain: bool,
    #[serde(default)]
    is_meta: bool,
    #[serde(default)]
    is_compact_summary: bool,
    #[serde(borrow)]
    message: Option<RecordedMessage<'a>>,
    #[serde(borrow)]
    attachment: Option<Attachment<'a>>,
}

#[derive(Deserialize)]
struct RecordedMessage<'a> {
    model: Option<String>,
    #[serde(borrow)]
    content: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    names: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    is_initial: Option<bool>,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
    command_mode: Option<String>,
}

/// A part of a message: text, a picture, a tool call or its result.
#[derive(Default, Deserialize)]
pub struct MessagePart<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "tool_use_id")]
    pub id: Option<String>,
    pub name: Option<String>,
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

pub enum LineContent<'a> {
    Prompt(TypedPrompt),
    Reply(Vec<MessagePart<'a>>),
    ToolResults(Vec<MessagePart<'a>>),
    /// The skills that the model is shown. One that is not whole adds to the last.
    Listing {
        names: Vec<String>,
        is_whole: bool,
    },
    Bookkeeping,
    Unknown,
    Damaged,
}

pub struct TypedPrompt {
    /// For a slash command, as it was typed.
    pub text: String,
    pub command: Option<String>,
    pub has_image: bool,
}

impl<'a> RecordedLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)).ok()
    }

    pub fn parent(&self) -> Option<&String> {
        self.parent_uuid.as_ref().or(self.logical_parent_uuid.as_ref())
    }

    pub fn content(&self) -> LineContent<'a> {
        match self.kind.as_str() {
            "user" | "assistant" => self.message_content().unwrap_or(LineContent::Damaged),
            "attachment" => self.attachment.as_ref().and_then(Attachment::content).unwrap_or(LineContent::Bookkeeping),
            kind if BOOKKEEPING.split(' ').any(|known| known == kind) => LineContent::Bookkeeping,
            _ => LineContent::Unknown,
        }
    }

    fn message_content(&self) -> Option<LineContent<'a>> {
        let message = self.message.as_ref()?;
        // A skill's body, a summary, or an error in the model's name.
        if self.is_meta || self.is_compact_summary || message.model.as_deref() == Some("<synthetic>") {
            return Some(LineContent::Bookkeeping);
        }
        let parts = parts(message.content)?;
        if self.kind == "assistant" {
            return Some(LineContent::Reply(parts));
        }
        if parts.iter().any(|part| part.kind == "tool_result") {
            return Some(LineContent::ToolResults(parts));
        }
        Some(TypedPrompt::of(&parts).map_or(LineContent::Bookkeeping, LineContent::Prompt))
    }
}

impl Attachment<'_> {
    fn content(&self) -> Option<LineContent<'static>> {
        match self.kind.as_str() {
            "skill_listing" => Some(self.listing()),
            // What the user typed while the model was still at work.
            "queued_command" if self.command_mode.as_deref() == Some("prompt") => {
                TypedPrompt::of(&parts(self.prompt?)?).map(LineContent::Prompt)
            }
            _ => None,
        }
    }

    fn listing(&self) -> LineContent<'static> {
        let from_text = || {
            let text: String = decode(self.content?)?;
            let labels = text.lines().filter_map(|line| line.strip_prefix("- ")?.split(' ').next());
            Some(labels.map(|label| label.trim_end_matches(':').to_owned()).collect())
        };
        let names = self.names.and_then(decode).or_else(from_text).unwrap_or_default();
        LineContent::Listing { names, is_whole: self.is_initial.unwrap_or(true) }
    }
}

impl MessagePart<'_> {
    pub fn text(&self) -> Option<String> {
        decode(self.text?)
    }

    pub fn is_tool_call(&self) -> bool {
        self.kind == "tool_use"
    }

    pub fn input(&self) -> Value {
        self.input.and_then(decode).unwrap_or_default()
    }

    /// The text of a tool's result.
    pub fn output(&self) -> String {
        own_text(&self.content.and_then(parts).unwrap_or_default())
    }
}

impl TypedPrompt {
    /// `None` if the user typed nothing of it.
    fn of(parts: &[MessagePart<'_>]) -> Option<Self> {
        let text = own_text(parts);
        let has_image = parts.iter().any(|part| part.kind == "image");
        if let Some(found) = SLASH_COMMAND.captures(&text) {
            let arguments = found.get(2).map_or("", |arguments| arguments.as_str());
            let text = format!("/{} {arguments}", &found[1]).trim_end().to_owned();
            return Some(Self { text, command: Some(found[1].to_owned()), has_image });
        }
        match (text.is_empty(), has_image) {
            (true, false) => None,
            (true, true) => Some(Self { text: "[image]".to_owned(), command: None, has_image }),
            (false, _) => Some(Self { text, command: None, has_image }),
        }
    }
}

/// Content is a list of parts, or only a text.
fn parts(content: &RawValue) -> Option<Vec<MessagePart<'_>>> {
    if content.get().starts_with('"') {
        return Some(vec![MessagePart { text: Some(content), ..MessagePart::default() }]);
    }
    serde_json::from_str(content.get()).ok()
}

fn own_text(parts: &[MessagePart<'_>]) -> String {
    let texts: Vec<_> = parts.iter().filter_map(MessagePart::text).collect();
    let own: Vec<Cow<'_, str>> = texts.iter().map(|text| ADDED_TEXT.replace_all(text, "")).collect();
    own.join("\n").trim().replace('\0', "")
}

fn decode<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
    js::parse_json(json.get()).ok()
}
