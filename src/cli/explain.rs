//! `skilldelta explain`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::choices::{Choices, skill_or_only};
use super::flags::{EngineFlags, FilterFlags, GrantFlags, JsonFlag, LogFlags, PromptFlags, TargetFlags};
use crate::experiments::explain::Topic;
use crate::headless::console::Json;
use crate::headless::{self, Exit, ExplainOptions};
use crate::suite;

const EXAMPLES: &str = "\
Each part is left out in turn, and only what a fresh batch confirms is marked. Stored runs count.

Examples:
  skilldelta explain my-plugin --skill word-count
  skilldelta explain my-plugin --skill word-count --body
  skilldelta explain my-plugin --set queries.json --trust-plugin --yes --json";

/// Measure what each clause of a description, or each section of a body, does
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ExplainCommand {
    #[command(flatten)]
    target: TargetFlags,
    /// The skill to explain [default: the only one]
    #[arg(long, value_name = "NAME", help_heading = "Explaining")]
    skill: Option<String>,
    /// Leave out the sections of its body, and score its cases
    #[arg(long, help_heading = "Explaining")]
    body: bool,
    /// Also use the prompts of a set: JSON, JSON Lines, YAML, CSV, TSV, Markdown files or plain text
    #[arg(long, value_name = "FILE", help_heading = "Explaining", conflicts_with = "body")]
    set: Option<PathBuf>,
    /// Also ask the model that missed a prompt for its own account
    #[arg(long, help_heading = "Explaining", conflicts_with = "body")]
    ask_why: bool,
    /// Spend without asking first
    #[arg(short, long, help_heading = "Explaining")]
    yes: bool,
    /// Write a confirmed shorter text without asking
    #[arg(long, help_heading = "Explaining")]
    write: bool,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl ExplainCommand {
    pub fn execute(self) -> Result<Exit> {
        let json = Json::from(self.json);
        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        let writing = choices.writing(self.write)?;
        let skill = skill_or_only(self.skill, &suite::load(&choices.settings.selection)?)?;
        let services = choices.services(self.engine, true)?;
        choices.probe(PromptFlags { set: self.set, skill: Some(skill.clone()) })?;
        choices.settings.reuse = true;
        choices.writes(json.file());
        let topic = if self.body { Topic::Body } else { Topic::Description };
        let options = ExplainOptions { skill, topic, ask_why: self.ask_why, yes: self.yes, writing, json };
        block_on(headless::explain(choices.job(services, self.log), options))
    }
}
