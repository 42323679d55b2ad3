//! Joins a file's lines into turns. A conversation is a tree, since the user can go back and ask again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::ops::AddAssign;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::line::{LineContent, MessagePart, RecordedLine, TypedPrompt};
use crate::model::digest::Digest;
use crate::model::grader::SKILL_TOOL;
use crate::model::text::counted;

/// A longer line is passed over, which bounds the memory that a search takes.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// A search needs only the start of a pasted log.
const MAX_SEARCHED_PROMPT_BYTES: usize = 2_000;
const MAX_TOOL_OUTPUT_BYTES: usize = 8_000;

#[derive(Debug, Default)]
pub struct PastConversation {
    /// Where Claude Code was started.
    pub folder: Option<PathBuf>,
    /// In the order of the file. A turn's number is its index plus one.
    pub turns: Vec<PastTurn>,
    /// Each list of skills that the model was shown, as names.
    pub listings: Vec<Vec<String>>,
    pub skipped: SkippedLines,
}

/// A prompt and all that answered it.
#[derive(Debug, Default)]
pub struct PastTurn {
    /// The same in each copy of a forked conversation.
    pub id: Digest,
    /// The index of the turn that it follows, which is always lower.
    pub previous: Option<usize>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub prompt: String,
    /// The name of the slash command, if the prompt is one.
    pub command: Option<String>,
    pub has_image: bool,
    /// An index into the conversation's listings.
    pub listing: Option<usize>,
    /// The skills that the model or its subagents called.
    pub fired: Vec<String>,
    /// Without thinking, Skill calls and skills' bodies.
    pub reply: Vec<ReplyPart>,
}

#[derive(Debug)]
pub enum ReplyPart {
    Text(String),
    ToolCall { id: String, name: String, input: Value, output: String },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SkippedLines {
    /// Of a type that this version does not know.
    pub unknown: usize,
    /// Cut off, too long, or not of their type's shape.
    pub damaged: usize,
}

impl AddAssign for SkippedLines {
    fn add_assign(&mut self, more: Self) {
        self.unknown += more.unknown;
        self.damaged += more.damaged;
    }
}

impl SkippedLines {
    /// A sentence, unless there are none.
    pub fn note(self) -> Option<String> {
        if self == Self::default() {
            return None;
        }
        Some(format!(
            "passed over {} and {}",
            counted(self.unknown, "unknown line"),
            counted(self.damaged, "damaged line")
        ))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadDepth {
    /// No replies, and only the start of each prompt.
    Outline,
    Whole,
}

impl PastConversation {
    /// With replies. A file with no readable turn is an error.
    pub fn read(file: &Path) -> Result<Self> {
        let conversation = read(file, ReadDepth::Whole).with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(
            !conversation.turns.is_empty(),
            "{} has no readable turn{}; name a file that `skilldelta conversations` lists",
            file.display(),
            conversation.skipped.note().map(|note| format!(" ({note})")).unwrap_or_default()
        );
        Ok(conversation)
    }

    pub(super) fn outline(file: &Path) -> io::Result<Self> {
        read(file, ReadDepth::Outline)
    }

    pub fn turn(&self, number: usize) -> Result<&PastTurn> {
        match number.checked_sub(1).and_then(|index| self.turns.get(index)) {
            Some(turn) => Ok(turn),
            None => bail!("there is no turn {number}; the conversation has turns 1 to {}", self.turns.len()),
        }
    }

    /// The indices of the turns that led to one, nearest first.
    pub fn before(&self, turn: &PastTurn) -> impl Iterator<Item = usize> + use<'_> {
        iter::successors(turn.previous, |&index| self.turns[index].previous)
    }

    /// The turns that followed the one at `index`. Where the user went back and asked again, the first way is taken.
    pub fn after(&self, index: usize) -> impl Iterator<Item = &PastTurn> {
        let next = |&index: &usize| self.turns.iter().position(|turn| turn.previous == Some(index));
        iter::successors(next(&index), next).map(|index| &self.turns[index])
    }

    pub(super) fn listing(&self, turn: &PastTurn) -> &[String] {
        turn.listing.map_or(&[], |index| &self.listings[index])
    }
}

/// The number of the first line that holds a list of skills.
pub fn find_listing(file: &Path) -> io::Result<Option<usize>> {
    let mut number = 0;
    let mut first = None;
    for_each_line(file, |bytes| {
        number += 1;
        if first.is_none()
            && RecordedLine::parse(bytes).is_some_and(|line| matches!(line.content(), LineContent::Listing { .. }))
        {
            first = Some(number);
        }
    })?;
    Ok(first)
}

fn read(file: &Path, depth: ReadDepth) -> io::Result<PastConversation> {
    let mut builder = TurnBuilder {
        conversation: PastConversation::default(),
        depth,
        by_line: HashMap::new(),
        by_prompt: HashMap::new(),
    };
    for_each_line(file, |bytes| builder.add_line(bytes))?;
    for entry in WalkDir::new(file.with_extension("").join("subagents")).sort_by_file_name().into_iter().flatten() {
        if is_jsonl(entry.path()) {
            let mut turn = None;
            for_each_line(entry.path(), |bytes| builder.add_subagent_line(bytes, &mut turn))?;
        }
    }
    Ok(builder.conversation)
}

pub(super) fn is_jsonl(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "jsonl") && file.is_file()
}

/// A line that is too long arrives cut, and so counts as damaged.
fn for_each_line(file: &Path, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    if !file.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    let mut reader = BufReader::with_capacity(1 << 16, File::open(file)?);
    let mut line = Vec::new();
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        take(&line);
        line.clear();
    }
    Ok(())
}

struct TurnBuilder {
    conversation: PastConversation,
    depth: ReadDepth,
    /// The turn that each line belongs to, by the line's `uuid`. Some lines come before any turn.
    by_line: HashMap<String, Option<usize>>,
    by_prompt: HashMap<String, usize>,
}

impl TurnBuilder {
    /// Counts the lines that cannot be used.
    fn parse<'a>(&mut self, bytes: &'a [u8]) -> Option<(RecordedLine<'a>, LineContent<'a>)> {
        let skipped = &mut self.conversation.skipped;
        let Some(line) = RecordedLine::parse(bytes) else {
            skipped.damaged += usize::from(!bytes.trim_ascii().is_empty());
            return None;
        };
        let content = line.content();
        match content {
            LineContent::Unknown => skipped.unknown += 1,
            LineContent::Damaged => skipped.damaged += 1,
            _ => {}
        }
        Some((line, content))
    }

    fn add_line(&mut self, bytes: &[u8]) {
        let Some((line, content)) = self.parse(bytes) else { return };
        if line.is_sidechain || line.uuid.as_ref().is_some_and(|uuid| self.by_line.contains_key(uuid)) {
            return;
        }
        let latest = self.conversation.turns.len().checked_sub(1);
        let mut index = match line.parent() {
            // The parent may have been damaged.
            Some(parent) => self.by_line.get(parent).copied().unwrap_or(latest),
            None if line.uuid.is_some() => None,
            None => latest,
        };
        let time = line.timestamp.as_ref().and_then(|time| time.parse().ok());
        match (content, index) {
            (LineContent::Prompt(prompt), previous) => index = Some(self.start_turn(&line, prompt, previous, time)),
            (LineContent::Reply(parts), Some(index)) => self.add_reply(index, &parts, time),
            (LineContent::ToolResults(parts), Some(index)) => self.add_results(index, &parts),
            (LineContent::Listing { names, is_whole }, _) => self.add_listing(index, names, is_whole),
            _ => {}
        }
        if let Some(uuid) = line.uuid {
            self.by_line.insert(uuid, index);
        }
    }

    /// `turn` is the one that the subagent works for, as far as its lines have told.
    fn add_subagent_line(&mut self, bytes: &[u8], turn: &mut Option<usize>) {
        let Some((line, content)) = self.parse(bytes) else { return };
        if let Some(prompt_id) = &line.prompt_id {
            *turn = self.by_prompt.get(prompt_id).copied();
        }
        if let (LineContent::Reply(parts), Some(index)) = (content, *turn) {
            self.conversation.turns[index].fired.extend(parts.iter().filter_map(called_skill));
        }
    }

    fn start_turn(
        &mut self,
        line: &RecordedLine<'_>,
        typed: TypedPrompt,
        previous: Option<usize>,
        time: Option<Timestamp>,
    ) -> usize {
        let PastConversation { folder, turns, listings, .. } = &mut self.conversation;
        if folder.is_none() {
            *folder = line.cwd.as_ref().map(PathBuf::from);
        }
        if let Some(prompt_id) = &line.prompt_id {
            self.by_prompt.insert(prompt_id.clone(), turns.len());
        }
        turns.push(PastTurn {
            id: Digest::of(&(&line.uuid, &line.timestamp, &typed.text)),
            previous,
            started: time,
            ended: time,
            prompt: match self.depth {
                ReadDepth::Outline => shortened(typed.text, MAX_SEARCHED_PROMPT_BYTES),
                ReadDepth::Whole => typed.text,
            },
            command: typed.command,
            has_image: typed.has_image,
            listing: previous.map_or(listings.len().checked_sub(1), |index| turns[index].listing),
            ..PastTurn::default()
        });
        turns.len() - 1
    }

    fn add_reply(&mut self, index: usize, parts: &[MessagePart<'_>], time: Option<Timestamp>) {
        let turn = &mut self.conversation.turns[index];
        turn.ended = time.or(turn.ended);
        for part in parts {
            if part.name.as_deref() == Some(SKILL_TOOL) {
                turn.fired.extend(called_skill(part));
            } else if self.depth == ReadDepth::Whole {
                turn.reply.extend(reply_part(part));
            }
        }
    }

    fn add_results(&mut self, index: usize, results: &[MessagePart<'_>]) {
        for part in &mut self.conversation.turns[index].reply {
            if let ReplyPart::ToolCall { id, output, .. } = part
                && let Some(result) = results.iter().find(|result| result.id.as_ref() == Some(id))
            {
                *output = shortened(result.output(), MAX_TOOL_OUTPUT_BYTES);
            }
        }
    }

    fn add_listing(&mut self, index: Option<usize>, mut names: Vec<String>, is_whole: bool) {
        let conversation = &mut self.conversation;
        if let Some(index) = index {
            if !is_whole {
                names.extend_from_slice(conversation.listing(&conversation.turns[index]));
                names.sort();
                names.dedup();
            }
            conversation.turns[index].listing = Some(conversation.listings.len());
        }
        conversation.listings.push(names);
    }
}

fn called_skill(part: &MessagePart<'_>) -> Option<String> {
    if !part.is_tool_call() || part.name.as_deref() != Some(SKILL_TOOL) {
        return None;
    }
    Some(part.input()["skill"].as_str()?.trim_start_matches('/').to_owned())
}

fn reply_part(part: &MessagePart<'_>) -> Option<ReplyPart> {
    if !part.is_tool_call() {
        return part.text().filter(|text| !text.trim().is_empty()).map(ReplyPart::Text);
    }
    Some(ReplyPart::ToolCall {
        id: part.id.clone()?,
        name: part.name.clone()?,
        input: part.input(),
        output: String::new(),
    })
}

/// Cuts between words, since half a key would not be known for one.
fn shortened(text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    let head = &text[..text.floor_char_boundary(limit)];
    format!("{}…", head.trim_end_matches(|c: char| c.is_ascii_graphic()))
}
