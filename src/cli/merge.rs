//! `skilldelta merge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::flags::{JsonFlag, ReportFlags};
use crate::headless::{self, Exit};
use crate::report;

const EXAMPLES: &str = "\
The threshold and the exit codes are those of the runs.

Example:
  skilldelta run . --trust-plugin --shard 1/2 --output-dir shards/1
  skilldelta run . --trust-plugin --shard 2/2 --output-dir shards/2
  skilldelta merge shards/* --output-dir results --markdown summary.md";

/// Join the results of `run --shard` into those of one run
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct MergeCommand {
    /// Each shard's results folder, or its JSON file
    #[arg(required = true)]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    reports: ReportFlags,
}

impl MergeCommand {
    pub fn execute(self) -> Result<Exit> {
        let (report, saved) = report::merge(&self.shards, &self.reports.into())?;
        headless::conclude(&report, &saved, &self.json.into())
    }
}
