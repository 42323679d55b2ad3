//! A case that is not saved yet, and the files that it will become.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::files::{CASE_FILE, GRADERS_DIR, PROMPT_FILE};
use super::trigger::{READ_ONLY_TOOLS, WatchedSkills};
use crate::model::case::TriggerPrompt;
use crate::model::suite::Suite;
use crate::model::yaml;
use crate::os::files::size;
use crate::plugin;
use crate::plugin::document::MAX_FILE_BYTES;

pub const IMPORTED_TAG: &str = "imported";
pub const MODEL_WRITTEN_TAG: &str = "model-written";
pub const CONVERSATION_TAG: &str = "conversation";
/// Each says where a case came from that its author did not write.
pub const SOURCE_TAGS: [&str; 3] = [IMPORTED_TAG, MODEL_WRITTEN_TAG, CONVERSATION_TAG];

const HISTORY_FILE: &str = "history.jsonl";
const MAX_NAME_CHARS: usize = 40;

/// What every source of cases yields: a set, a model's proposals, a typed prompt or a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewCase {
    pub trigger: TriggerPrompt,
    /// Names its folder. Without one, the prompt does.
    pub title: Option<String>,
    pub tags: Vec<String>,
    pub expected_outcome: Option<String>,
    /// Each becomes an `llm` grader on the trace.
    pub criteria: Vec<String>,
    /// The turns before the prompt, as the text of a `history_file`.
    pub history: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewFile {
    /// Below the case's folder.
    pub path: String,
    pub text: String,
}

impl NewFile {
    fn markdown(path: String, settings: &[String], body: &str) -> Self {
        let text = format!("---\n{}\n---\n\n{body}", settings.join("\n"));
        Self { path, text: format!("{}\n", text.trim_end()) }
    }

    pub(super) fn grader(name: &str, settings: &str, body: &str) -> Self {
        Self::markdown(format!("{GRADERS_DIR}/{name}.md"), &[settings.to_owned()], body)
    }

    /// `settings` are lines of YAML.
    pub(super) fn prompt(mut settings: Vec<String>, prompt: &str) -> Self {
        settings.push(format!("allowed_tools: [{}]", READ_ONLY_TOOLS.join(", ")));
        Self::markdown(PROMPT_FILE.to_owned(), &settings, prompt)
    }
}

impl NewCase {
    pub fn new(trigger: TriggerPrompt) -> Self {
        Self { trigger, title: None, tags: Vec::new(), expected_outcome: None, criteria: Vec::new(), history: None }
    }

    pub fn tagged(mut self, tag: &str) -> Self {
        self.tags.push(tag.to_owned());
        self
    }

    /// Its folder's name, unless that is taken.
    pub(super) fn slug(&self) -> String {
        match &self.title {
            Some(title) => slug(title),
            None if self.trigger.should_fire => slug(&self.trigger.prompt),
            None => slug(&format!("near miss {}", self.trigger.prompt)),
        }
    }

    /// Its files in a folder called `name`. Those that make the folder a case come last.
    pub(super) fn files(&self, name: &str, suite: &Suite) -> Result<Vec<NewFile>> {
        let prompt = self.trigger.prompt.trim();
        ensure!(!prompt.is_empty(), "the prompt is empty");
        ensure!(!prompt.contains('\0'), "the prompt holds a NUL character");
        let watched = WatchedSkills::of(&self.trigger, suite).map_err(|unknown| anyhow!(unknown))?;

        let mut files = Vec::new();
        // A slash command makes no Skill call.
        if !prompt.starts_with('/') || self.criteria.is_empty() {
            files.extend(trigger_graders(&watched, self.trigger.should_fire, suite));
        }
        // skill-creator's judge reads the whole transcript too.
        for (criterion, number) in self.criteria.iter().zip(1..) {
            let name = format!("{number:02}-{}", slug(criterion));
            files.push(NewFile::grader(&name, "type: llm\nfocus: trace", criterion));
        }
        if let Some(history) = &self.history {
            let name = yaml::quote(name);
            let text = format!("schema_version: \"1.1\"\nname: {name}\ncontext:\n  history_file: {HISTORY_FILE}\n");
            let ignored = format!("# `claude plugin eval` records its runs here.\n*.jsonl\n!{HISTORY_FILE}\n");
            files.push(NewFile { path: ".gitignore".to_owned(), text: ignored });
            files.push(NewFile { path: HISTORY_FILE.to_owned(), text: history.clone() });
            files.push(NewFile { path: CASE_FILE.to_owned(), text });
        }

        let mut settings = Vec::new();
        for (key, items) in [("tags", &self.tags), ("plugins", &plugin_paths(&watched, suite)?)] {
            if !items.is_empty() {
                let items: Vec<_> = items.iter().map(|item| yaml::double_quoted(item)).collect();
                settings.push(format!("{key}: [{}]", items.join(", ")));
            }
        }
        if let Some(outcome) = &self.expected_outcome {
            settings.push(format!("expected_outcome: {}", yaml::quote(outcome)));
        }
        let prompt = NewFile::prompt(settings, prompt);
        ensure!(
            prompt.text.len() as u64 <= MAX_FILE_BYTES,
            "the prompt is longer than a case's {}",
            size(MAX_FILE_BYTES)
        );
        files.push(prompt);
        Ok(files)
    }
}

fn trigger_graders(watched: &WatchedSkills<'_>, should_fire: bool, suite: &Suite) -> Vec<NewFile> {
    let bounds = if should_fire { "" } else { "\nmin: 0\nmax: 0\narm: both" };
    let file = |(name, pattern): (String, String)| {
        let settings = format!("type: tool_used\ntool: Skill\ninput_match: {}{bounds}", yaml::quote(&pattern));
        NewFile::grader(&name, &settings, "")
    };
    watched.graders(should_fire, suite).into_iter().map(file).collect()
}

/// The skills' plugins as seen from a new case's folder. Empty if a case there gets that plugin anyway.
fn plugin_paths(watched: &WatchedSkills<'_>, suite: &Suite) -> Result<Vec<String>> {
    let plugins = watched.plugins();
    if plugins.iter().all(|plugin| plugin.root == suite.root) && plugin::is_root(&suite.root) {
        return Ok(Vec::new());
    }
    let up = "../".repeat(below_root(&suite.eval_dir, suite)?.components().count() + 1);
    // The entries of a marketplace can share a folder, and the grader then tells which is meant.
    let mut folders: Vec<_> = plugins.iter().map(|plugin| &plugin.root).collect();
    folders.dedup();
    folders.into_iter().map(|folder| Ok(format!("{up}{}", below_root(folder, suite)?.display()))).collect()
}

fn below_root<'a>(path: &'a Path, suite: &Suite) -> Result<&'a Path> {
    let outside = || format!("{} is outside the target; open the folder that holds both", path.display());
    path.strip_prefix(&suite.root).with_context(outside)
}

/// The first words, in lower case and joined by `-`.
pub(super) fn slug(text: &str) -> String {
    let lower = text.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let joined = words.join("-");
    let Some((limit, _)) = joined.char_indices().nth(MAX_NAME_CHARS) else {
        return if joined.is_empty() { "case".to_owned() } else { joined };
    };
    let whole_words = joined[..limit].rfind('-').filter(|&end| end > limit / 2);
    joined[..whole_words.unwrap_or(limit)].to_owned()
}
