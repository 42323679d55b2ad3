//! `skilldelta run`, with every flag of `claude plugin eval`.

use anyhow::Result;
use clap::{Args, Subcommand};

use super::choices::Choices;
use super::flags::{
    ArmFlags, EngineFlags, FilterFlags, GrantFlags, JsonFlag, LogFlags, ReportFlags, TargetFlags, ThresholdFlag,
};
use super::init::InitCommand;
use super::{block_on, values};
use crate::headless::console::{self, Json};
use crate::headless::{self, Exit, RunOptions};
use crate::report::{Destinations, ReportOptions, ResultsFolder, Shard};

const EXAMPLES: &str = "\
Put the target first: --allow-tools, --disallow-tools, --tag and --json take the words after them.

Examples:
  skilldelta run my-plugin --allow-tools Write
  skilldelta run my-plugin --watch --case 'refund-*'
  skilldelta run . --trust-plugin --threshold 0.8 --max-cost-usd 5 --junit junit.xml
  skilldelta run . --trust-plugin --against origin/main --min-delta -0.05 --threshold 0

Exit codes:
  0  Every case reaches the threshold
  1  A case does not, a case does not load, a run ended in an error, or a flag is wrong
  2  Partial results: the budget, the login or the plan's limit ended the batch
  130, 143, 129  Partial results after SIGINT, SIGTERM, SIGHUP";

/// Run the suite without a screen, in place of `claude plugin eval`
#[derive(Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct RunCommand {
    #[command(subcommand)]
    alias: Option<Alias>,
    #[command(flatten)]
    target: TargetFlags,
    /// The reference takes these and ignores them.
    #[arg(hide = true)]
    surplus: Vec<String>,
    #[command(flatten)]
    filter: FilterFlags,
    /// Run only share K of N, for `skilldelta merge`
    #[arg(long, value_name = "K/N", conflicts_with = "watch", help_heading = "Cases")]
    shard: Option<Shard>,
    #[command(flatten)]
    engine: EngineFlags,
    /// Count stored runs that still hold, and pay only for the rest
    #[arg(long, help_heading = "Runs")]
    reuse: bool,
    /// Stay, and after each save rerun what it changed; implies --reuse
    #[arg(long, help_heading = "Runs")]
    watch: bool,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    arms: ArmFlags,
    /// Exit 1 if the suite's score minus that at the --against ref is below this
    #[arg(long, value_name = "DELTA", requires = "against", allow_hyphen_values = true, value_parser = values::delta)]
    #[arg(help_heading = "More arms")]
    min_delta: Option<f64>,
    #[command(flatten)]
    threshold: ThresholdFlag,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    reports: ReportFlags,
    #[command(flatten)]
    log: LogFlags,
    /// Accepted and has no effect: reports always stay local
    #[arg(long, help_heading = "Output")]
    no_publish: bool,
    /// Accepted, with a note that reports stay local
    #[arg(long, conflicts_with = "no_publish", help_heading = "Output")]
    publish_report: bool,
}

#[derive(Subcommand)]
enum Alias {
    /// The same as `skilldelta init`
    Init(InitCommand),
}

impl RunCommand {
    pub fn execute(self) -> Result<Exit> {
        if let Some(Alias::Init(init)) = self.alias {
            return init.execute();
        }
        if !self.surplus.is_empty() {
            console::warning(format_args!("only the first target is run, not {}", self.surplus.join(", ")));
        }
        if self.publish_report {
            console::note("skilldelta publishes nothing; the report stays on this machine");
        }
        let terms = ReportOptions {
            threshold: self.threshold.value(),
            min_delta: self.min_delta,
            shard: self.shard,
            ..ReportOptions::strict()
        };
        let json = Json::from(self.json);
        let mut to = Destinations::from(self.reports);

        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        let services = choices.services(self.engine, self.watch)?;
        choices.compare(self.arms, &services)?;
        choices.settings.reuse = self.reuse || self.watch;
        if choices.is_installed {
            // As in the reference: installing it let its code run already. That says nothing of another arm's code.
            choices.settings.trusted |= choices.settings.comparisons.is_empty() && !choices.settings.selection.together;
            to.results.get_or_insert(ResultsFolder::Below(self.target.eval_dir.as_deref().unwrap_or("evals").into()));
        }
        choices.writes(to.paths().iter().chain(json.file()));
        let options = RunOptions { terms, to, json, watch: self.watch, skip_baseline: false };
        block_on(headless::run(choices.job(services, self.log), options))
    }
}
