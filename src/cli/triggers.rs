//! `skilldelta triggers`.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::choices::Choices;
use super::flags::{
    ArmFlags, EngineFlags, FilterFlags, GrantFlags, JsonFlag, LogFlags, PromptFlags, SummaryFlags, TargetFlags,
    ThresholdFlag,
};
use crate::headless::console::Json;
use crate::headless::{self, Exit, TriggerOptions};
use crate::report::ReportOptions;
use crate::view::sample::USUAL_SEED;

const EXAMPLES: &str = "\
A prompt's score is the share of its runs in which the skills did as expected. The exit codes are those of `run`.

Examples:
  skilldelta triggers my-plugin
  skilldelta triggers my-plugin --set queries.json --skill word-count --threshold 0.6
  skilldelta triggers my-plugin --with-plugin ../rival --json
  skilldelta triggers my-marketplace --together --sample 100";

/// Show which skill fires on which prompt, stopping each run as soon as that is known
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct TriggersCommand {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    prompts: PromptFlags,
    /// Probe only N prompts, drawn from each skill in turn
    #[arg(long, value_name = "N", help_heading = "Cases")]
    sample: Option<NonZeroUsize>,
    /// The same seed draws the same sample
    #[arg(long, value_name = "N", default_value_t = USUAL_SEED, help_heading = "Cases")]
    seed: u64,
    /// Probe a large set without asking first
    #[arg(short, long, help_heading = "Runs")]
    yes: bool,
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
    summaries: SummaryFlags,
    #[command(flatten)]
    log: LogFlags,
}

impl TriggersCommand {
    pub fn execute(self) -> Result<Exit> {
        let options = TriggerOptions {
            report: ReportOptions { threshold: self.threshold.value(), ..ReportOptions::strict() },
            to: self.summaries.into(),
            json: Json::from(self.json),
            sample: self.sample.map(NonZeroUsize::get),
            seed: self.seed,
            yes: self.yes,
        };
        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        let services = choices.services(self.engine, false)?;
        choices.compare(self.arms, &services)?;
        choices.probe(self.prompts)?;
        choices.settings.reuse = self.reuse;
        choices.writes(options.to.paths().iter().chain(options.json.file()));
        block_on(headless::triggers(choices.job(services, self.log), options))
    }
}
