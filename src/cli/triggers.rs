//! `skilldelta triggers`.

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::choices::Choices;
use super::flags::{
    ArmFlags, EngineFlags, FilterFlags, GrantFlags, JsonFlag, LogFlags, PromptFlags, TargetFlags, ThresholdFlag,
};
use crate::headless::console::Json;
use crate::headless::{self, Exit};
use crate::report::ReportOptions;

const EXAMPLES: &str = "\
A prompt's score is the share of its runs in which the skills did as expected. The exit codes are those of `run`.

Examples:
  skilldelta triggers my-plugin
  skilldelta triggers my-plugin --set queries.json --skill word-count --threshold 0.6
  skilldelta triggers my-plugin --with-plugin ../rival --json";

/// Show which skill fires on which prompt, stopping each run as soon as that is known
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Triggers {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    prompts: PromptFlags,
    #[command(flatten)]
    engine: EngineFlags,
    /// Count stored runs that still hold, and pay only for the rest
    #[arg(long, help_heading = "Runs")]
    reuse: bool,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    arms: ArmFlags,
    #[command(flatten)]
    threshold: ThresholdFlag,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl Triggers {
    pub fn execute(self) -> Result<Exit> {
        let (terms, json) =
            (ReportOptions { threshold: self.threshold.value(), ..ReportOptions::strict() }, Json::from(self.json));
        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        let services = choices.services(self.engine, false)?;
        choices.compare(self.arms, &services)?;
        choices.probe(self.prompts)?;
        choices.settings.reuse = self.reuse;
        choices.writes(json.file());
        block_on(headless::triggers(choices.job(services, self.log), &terms, &json))
    }
}
