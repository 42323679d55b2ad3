//! Writes new cases. A case always gets a folder that did not exist, so nothing is ever overwritten.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::case::{BLANK_CRITERIA, BLANK_PROMPT};
use super::discover::SKIPPED;
use super::files::{CASE_FILE, GRADERS_DIR, PROMPT_FILE};
use super::trigger::{READ_ONLY_TOOLS, call_pattern, find_skill, grader_name};
use crate::model::case::TriggerPrompt;
use crate::model::plugin::{Component, Plugin};
use crate::model::suite::Suite;
use crate::model::yaml;
use crate::os::files;
use crate::plugin;

const MAX_NAME_CHARS: usize = 40;

/// A case on its way to disk.
pub struct NewCase {
    /// Lines of YAML.
    settings: Vec<String>,
    prompt: String,
    /// Each file's stem and text.
    graders: Vec<(String, String)>,
}

impl NewCase {
    pub fn new(prompt: &str) -> Self {
        let settings = vec![format!("allowed_tools: [{}]", READ_ONLY_TOOLS.join(", "))];
        Self { settings, prompt: prompt.trim().to_owned(), graders: Vec::new() }
    }

    pub fn set(&mut self, key: &str, text: &str) {
        self.settings.push(format!("{key}: {}", yaml::quote(text)));
    }

    pub fn set_list(&mut self, key: &str, items: &[&str]) {
        if !items.is_empty() {
            let items: Vec<_> = items.iter().map(|item| yaml::double_quoted(item)).collect();
            self.settings.push(format!("{key}: [{}]", items.join(", ")));
        }
    }

    pub fn add_grader(&mut self, name: &str, settings: &str, body: &str) {
        self.graders.push((name.to_owned(), markdown(settings, body)));
    }

    pub fn add_trigger_grader(&mut self, plugin: &Plugin, skill: &Component, should_fire: bool) {
        let bounds = if should_fire { "" } else { "\nmin: 0\nmax: 0\narm: both" };
        let settings =
            format!("type: tool_used\ntool: Skill\ninput_match: {}{bounds}", yaml::quote(&call_pattern(plugin, skill)));
        self.add_grader(grader_name(should_fire), &settings, "");
    }

    /// Names the plugin, unless a case in the suite's eval folder gets that one anyway.
    pub fn set_plugin(&mut self, plugin: &Plugin, suite: &Suite) -> Result<()> {
        if plugin.root != suite.root || !plugin::is_root(&plugin.root) {
            let outside =
                || format!("{} is outside the target; open the folder that holds both", plugin.root.display());
            let depth = suite.eval_dir.strip_prefix(&suite.root).with_context(outside)?.components().count();
            let below = plugin.root.strip_prefix(&suite.root).with_context(outside)?;
            self.set_list("plugins", &[&format!("{}{}", "../".repeat(depth + 1), below.display())]);
        }
        Ok(())
    }

    /// Saves it under a name made from `title`, numbered if that is taken.
    pub fn save(&self, eval_dir: &Path, title: &str) -> Result<PathBuf> {
        let name = slug(title);
        for number in 1.. {
            let name = if number == 1 { name.clone() } else { format!("{name}-{number}") };
            if !SKIPPED.contains(&name.as_str()) && self.save_as(eval_dir, &name)? {
                return Ok(eval_dir.join(name));
            }
        }
        bail!("no name is free in {}", eval_dir.display())
    }

    /// False if the name is taken.
    fn save_as(&self, eval_dir: &Path, name: &str) -> Result<bool> {
        ensure!(!self.prompt.is_empty(), "the prompt is empty");
        ensure!(!self.prompt.contains('\0'), "the prompt holds a NUL character");
        let is_case = [PROMPT_FILE, CASE_FILE].iter().any(|file| eval_dir.join(file).exists());
        ensure!(
            !is_case,
            "{} is itself a case, which hides any below it; move that to a folder first",
            eval_dir.display()
        );
        let dir = eval_dir.join(name);
        let write = || {
            fs::create_dir_all(eval_dir)?;
            match fs::create_dir(&dir) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
                claimed => claimed?,
            }
            for (name, text) in &self.graders {
                files::write(&dir.join(GRADERS_DIR).join(format!("{name}.md")), text)?;
            }
            // Last, because this file makes the folder a case for whoever is watching.
            files::write(&dir.join(PROMPT_FILE), markdown(&self.settings.join("\n"), &self.prompt)).map(|()| true)
        };
        write().with_context(|| format!("cannot create {}", dir.display()))
    }
}

fn markdown(settings: &str, body: &str) -> String {
    format!("---\n{settings}\n---\n\n{body}").trim_end().to_owned() + "\n"
}

/// The first words, in lower case and joined by `-`.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let joined = words.join("-");
    let Some((limit, _)) = joined.char_indices().nth(MAX_NAME_CHARS) else {
        return if joined.is_empty() { "case".to_owned() } else { joined };
    };
    let whole_words = joined[..limit].rfind('-').filter(|&end| end > limit / 2);
    joined[..whole_words.unwrap_or(limit)].to_owned()
}

/// The template of `claude plugin eval init --bare`, which loads only once it is edited. Returns its folder.
pub fn create_bare(eval_dir: &Path, name: &str) -> Result<PathBuf> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    ensure!(
        is_plain && !matches!(name, "" | "." | ".."),
        "a case's name may use letters, digits and `._-`, unlike {name:?}"
    );
    ensure!(!SKIPPED.contains(&name), "a folder named `{name}` is never searched for cases; choose another name");
    let mut case = NewCase::new(BLANK_PROMPT);
    case.settings.insert(0, "max_turns: 10".to_owned());
    case.add_grader("criteria", "type: llm\nweight: 1", BLANK_CRITERIA);
    let dir = eval_dir.join(name);
    ensure!(case.save_as(eval_dir, name)?, "{} already exists; choose another name", dir.display());
    Ok(dir)
}

/// Saves a prompt as a case that its skill must, or must not, fire on. Returns its folder.
pub fn create_trigger_case(suite: &Suite, trigger: &TriggerPrompt, tags: &[&str]) -> Result<PathBuf> {
    let (plugin, skill) = find_skill(suite, &trigger.skill).map_err(|unknown| anyhow!(unknown))?;
    let mut case = NewCase::new(&trigger.prompt);
    case.set_list("tags", tags);
    case.set_plugin(plugin, suite)?;
    case.add_trigger_grader(plugin, skill, trigger.should_fire);
    let kind = if trigger.should_fire { "" } else { "near miss " };
    case.save(&suite.eval_dir, &format!("{kind}{}", trigger.prompt))
}
