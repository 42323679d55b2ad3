//! `skilldelta tune`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};

use super::block_on;
use super::choices::{Choices, skill_or_only};
use super::flags::{EngineFlags, FilterFlags, GrantFlags, JsonFlag, LogFlags, PromptFlags, TargetFlags};
use crate::experiments::propose_prompts;
use crate::experiments::tune::{DEFAULT_CANDIDATES, MAX_CANDIDATES, TuneRequest};
use crate::headless::console::Json;
use crate::headless::{self, Exit, TuneOptions};
use crate::model::case::Case;
use crate::suite;

const EXAMPLES: &str = "\
The best candidate is compared with the current description on prompts that the proposer never saw. \
\"Better\" and \"no better\" both exit 0.

Examples:
  skilldelta tune my-plugin --skill word-count
  skilldelta tune my-plugin --skill word-count --propose-prompts
  skilldelta tune my-plugin --set queries.json --trust-plugin --yes --write --json tuning.json";

/// Have a model propose descriptions for a skill, and test whether one is better
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct TuneCommand {
    #[command(flatten)]
    target: TargetFlags,
    /// The skill to tune [default: the only one; with --propose-prompts, all]
    #[arg(long, value_name = "NAME", help_heading = "Tuning")]
    skill: Option<String>,
    /// Also use the prompts of a set: JSON, JSON Lines, YAML, CSV, TSV, Markdown files or plain text
    #[arg(long, value_name = "FILE", help_heading = "Tuning")]
    set: Option<PathBuf>,
    /// How many descriptions to try
    #[arg(long, value_name = "N", help_heading = "Tuning", default_value_t = DEFAULT_CANDIDATES,
        value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_CANDIDATES as u64))]
    candidates: usize,
    /// The model that proposes [default: that of --model]
    #[arg(long, value_name = "MODEL", help_heading = "Tuning", value_parser = NonEmptyStringValueParser::new())]
    proposer_model: Option<String>,
    /// Propose prompts and near misses to keep as cases, instead of descriptions
    #[arg(long, help_heading = "Tuning", conflicts_with_all = ["set", "candidates"])]
    propose_prompts: bool,
    /// Spend without asking first
    #[arg(short, long, help_heading = "Tuning")]
    yes: bool,
    /// Write a recommended description, or save all proposed prompts, without asking
    #[arg(long, help_heading = "Tuning")]
    write: bool,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    engine: EngineFlags,
    /// Count stored runs of the working prompts; held-out prompts always run afresh
    #[arg(long, help_heading = "Runs")]
    reuse: bool,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl TuneCommand {
    pub fn execute(self) -> Result<Exit> {
        let json = Json::from(self.json);
        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        let writing = choices.writing(self.write)?;
        let suite = suite::load(&choices.settings.selection)?;
        let services = choices.services(self.engine, true)?;
        choices.settings.reuse = self.reuse;
        choices.writes(json.file());
        let proposer = self.proposer_model.or(choices.settings.model.clone());
        let options = TuneOptions { yes: self.yes, writing, json };
        if self.propose_prompts {
            let skills = self.skill.map_or_else(|| propose_prompts::listed_skills(&suite), |skill| vec![skill]);
            return block_on(headless::propose_prompts(choices.job(services, self.log), &skills, proposer, options));
        }
        let skill = skill_or_only(self.skill, &suite)?;
        choices.probe(PromptFlags { set: self.set, skill: Some(skill.clone()) })?;
        let runs = choices.settings.runs.unwrap_or(Case::DEFAULT_RUNS);
        let request = TuneRequest { skill, candidates: self.candidates, runs, proposer, holds_out: true };
        block_on(headless::tune(choices.job(services, self.log), request, options))
    }
}
