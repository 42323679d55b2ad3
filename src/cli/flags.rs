//! The flags that commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::values::{self, Allowed, Withheld, unless_empty};
use crate::headless::console::Json;
use crate::model::settings::{Ablation, Grants, Selection, Servers};
use crate::report::{Destinations, ResultsFolder};
use crate::suite;

/// A value that may be given and yet be empty. The alias hides the `Option` from clap, which would unwrap it.
type Maybe<T> = Option<T>;

#[derive(Args)]
pub struct TargetFlags {
    /// A plugin, skill, project or marketplace, one case file, or an installed plugin's name
    #[arg(default_value = ".", value_hint = clap::ValueHint::AnyPath)]
    target: String,
    /// The folder of cases, below the plugin [default: the manifest's experimental.evals, else evals]
    #[arg(long, value_name = "DIR", help_heading = "Cases")]
    pub eval_dir: Option<String>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Cases")]
pub struct FilterFlags {
    /// Only the cases whose name matches, with * and ?
    #[arg(long, value_name = "GLOB")]
    pub case: Option<String>,
    /// Only the cases that have one of these tags
    #[arg(long, num_args = 1..)]
    pub tag: Vec<String>,
    /// Whether cases also run without the plugin [default: with-without, if there is a plugin]
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["none", "with-without"])
        .map(|mode| if mode == "none" { Ablation::None } else { Ablation::WithWithout }))]
    pub ablation: Option<Ablation>,
    /// Load all of the target's plugins in each run, so that their skills compete
    #[arg(long)]
    pub together: bool,
    /// Give every arm the project's CLAUDE.md
    #[arg(long)]
    pub claude_md: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Grants")]
pub struct GrantFlags {
    /// Grant gated tools: Write, Edit, WebFetch, Bash, 'Bash(npm test *)', 'mcp__shop__*'
    #[arg(long, value_name = "TOOLS", num_args = 1.., value_parser = values::allowed)]
    allow_tools: Vec<Allowed>,
    /// Keep built-in tools from every run, even if granted
    #[arg(long, value_name = "TOOLS", num_args = 1.., value_parser = values::withheld)]
    disallow_tools: Vec<Withheld>,
    /// Run each case's scaffold_script, as you
    #[arg(long, overrides_with = "no_scaffold")]
    scaffold: bool,
    /// Skip scaffold scripts, whatever the config file grants
    #[arg(long)]
    no_scaffold: bool,
    /// Whether mocks stand in for MCP servers; with off, every real server starts, as you [default: record]
    #[arg(long, value_name = "MODE")]
    mocks: Option<MockMode>,
    /// Start the plugin's real MCP servers that have no mock, as you
    #[arg(long)]
    allow_real_servers: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum MockMode {
    Record,
    Off,
}

#[derive(Args)]
#[command(next_help_heading = "Runs")]
pub struct EngineFlags {
    /// Runs of each case in each arm [default: the case's own number, else 3]
    #[arg(long, value_name = "N", value_parser = unless_empty(values::runs), default_value = "", hide_default_value = true)]
    pub runs: Maybe<u32>,
    /// Runs at once, up to 64 [default: what the machine and the provider allow; 1 with real MCP servers]
    #[arg(short = 'j', long, value_name = "N", value_parser = values::jobs)]
    pub concurrency: Option<usize>,
    /// The model for every case
    #[arg(long)]
    pub model: Option<String>,
    /// The model for judged graders and agent mocks [default: haiku]
    #[arg(long, value_name = "MODEL")]
    pub judge_model: Option<String>,
    /// Make no model request once this much is spent [default: 10 in the explorer, in tune and with --watch, else none]
    #[arg(long, value_name = "USD", value_parser = unless_empty(values::dollars), default_value = "", hide_default_value = true)]
    pub max_cost_usd: Maybe<f64>,
    /// On a subscription, go on when the plan's allowance is used up and runs are billed as extra usage
    #[arg(long)]
    pub allow_overage: bool,
    /// The Claude Code program [default: claude, from PATH]
    #[arg(long, value_name = "PATH")]
    pub claude: Option<PathBuf>,
    /// Keep runs and history in this folder [default: one for the plugin, in your data folder]
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Keep each run's workspace, for debugging
    #[arg(long)]
    pub keep_temp: bool,
    /// Do not ask whether the plugin's code may run as you; grants nothing else
    #[arg(long, help_heading = "Grants")]
    pub trust_plugin: bool,
}

#[derive(Args)]
#[command(next_help_heading = "More arms")]
pub struct ArmFlags {
    /// Compare with the plugin as it is at this git ref
    #[arg(long, value_name = "REF", value_parser = NonEmptyStringValueParser::new())]
    pub against: Option<String>,
    /// Compare with an earlier save, by an id from `skilldelta store`
    #[arg(long, value_name = "ID")]
    pub against_revision: Vec<String>,
    /// Compare with the plugin on this model, by score and cost
    #[arg(long, value_name = "MODEL", value_parser = NonEmptyStringValueParser::new())]
    pub against_model: Vec<String>,
    /// Compare with the plugin beside these, whose skills may take its prompts: a plugin, a marketplace or a quoted glob
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub with_plugin: Vec<String>,
    /// Compare with the plugin beside your own enabled plugins and personal skills
    #[arg(long)]
    pub with_installed: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Cases")]
pub struct PromptFlags {
    /// Probe the prompts of a set: JSON, JSON Lines, YAML, CSV, TSV, Markdown files or plain text
    #[arg(long, value_name = "FILE")]
    pub set: Option<PathBuf>,
    /// The skill of the prompts that name none [default: told from the file and its place]
    #[arg(long, value_name = "NAME", requires = "set")]
    pub skill: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct JsonFlag {
    /// Print the results as JSON, or write them to this .json file
    #[arg(long, value_name = "PATH", value_parser = values::json_path)]
    json: Option<Option<PathBuf>>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ThresholdFlag {
    /// Exit 1 if any case scores below this
    #[arg(long, value_name = "0..1", value_parser = unless_empty(values::threshold), default_value = "1")]
    threshold: Maybe<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ReportFlags {
    /// The folder for aggregate-result.json, report.html and traces [default: results/TIME in the eval folder]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Write the HTML report here instead
    #[arg(long, value_name = "PATH")]
    report: Option<PathBuf>,
    #[command(flatten)]
    summaries: SummaryFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct SummaryFlags {
    /// Also write JUnit XML
    #[arg(long, value_name = "PATH")]
    junit: Option<PathBuf>,
    /// Also write Markdown: the results, and for a pull request what changed and what that did
    #[arg(long, value_name = "PATH")]
    markdown: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct LogFlags {
    /// Print each reply and tool call as it happens
    #[arg(long)]
    pub verbose: bool,
    /// Write every line from Claude Code to this file, after its run's id
    #[arg(long, value_name = "PATH")]
    pub debug_file: Option<PathBuf>,
}

impl TargetFlags {
    /// All its cases, and whether it is an installed plugin.
    pub fn locate(&self) -> Result<(Selection, bool)> {
        let suite::Located { path, plugin, installed } = suite::locate(&self.target)?;
        Ok((Selection { target: path, plugin, eval_dir: self.eval_dir.clone(), ..Selection::default() }, installed))
    }
}

impl GrantFlags {
    /// Tools add up, and a switch replaces the standing one.
    pub fn over(self, mut grants: Grants) -> Grants {
        grants.tools.extend(self.allow_tools.into_iter().flat_map(|rules| rules.0));
        grants.withheld.extend(self.disallow_tools.into_iter().flat_map(|names| names.0));
        // The order of flags must not outdate stored runs.
        for list in [&mut grants.tools, &mut grants.withheld] {
            list.sort();
            list.dedup();
        }
        grants.scaffold = (grants.scaffold || self.scaffold) && !self.no_scaffold;
        grants.servers = match (self.mocks, self.allow_real_servers) {
            (Some(MockMode::Off), _) => Servers::Real,
            (_, true) => Servers::RealWhereUnmocked,
            (Some(MockMode::Record), false) => Servers::Mocked,
            (None, false) => grants.servers,
        };
        grants
    }
}

impl From<JsonFlag> for Json {
    fn from(flag: JsonFlag) -> Self {
        flag.json.map_or(Self::No, |path| path.map_or(Self::Stdout, Self::File))
    }
}

impl ThresholdFlag {
    pub fn value(&self) -> f64 {
        self.threshold.unwrap_or(1.0)
    }
}

impl From<ReportFlags> for Destinations {
    fn from(ReportFlags { output_dir, report, summaries }: ReportFlags) -> Self {
        Self { results: output_dir.map(ResultsFolder::At), html: report, ..summaries.into() }
    }
}

impl From<SummaryFlags> for Destinations {
    fn from(SummaryFlags { junit, markdown }: SummaryFlags) -> Self {
        Self { junit, markdown, ..Self::default() }
    }
}
