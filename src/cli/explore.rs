//! `skilldelta [TARGET]` and `skilldelta demo`.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::block_on;
use super::choices::Choices;
use super::flags::{ArmFlags, EngineFlags, FilterFlags, GrantFlags, PromptFlags, TargetFlags};
use crate::headless::Exit;
use crate::tui;

#[derive(Args)]
pub struct Explore {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    prompts: PromptFlags,
    #[command(flatten)]
    engine: EngineFlags,
    /// Start the first batch at once, and so rerun on each save without pressing r first
    #[arg(long, help_heading = "Runs")]
    watch: bool,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    arms: ArmFlags,
}

impl Explore {
    pub fn execute(self) -> Result<Exit> {
        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        need_terminal()?;
        let services = choices.services(self.engine, true)?;
        choices.compare(self.arms, &services)?;
        choices.probe(self.prompts)?;
        let options = tui::Options { watch: self.watch, ..tui::Options::default() };
        Ok(block_on(tui::explore(services, choices.settings, options))?.map_or(Exit::Success, Exit::Signal))
    }
}

/// Open the explorer on a scratch copy of a bundled example; needs no CLI, account or network
#[derive(Args)]
#[command(after_help = "Examples:\n  skilldelta demo\n  skilldelta demo support-desk")]
pub struct Demo {
    example: Option<String>,
}

impl Demo {
    pub fn execute(self) -> Result<Exit> {
        need_terminal()?;
        bail!("the demo is not part of this build yet")
    }
}

fn need_terminal() -> Result<()> {
    let advice = "in a script or a pipe, use `skilldelta run`";
    ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "the explorer needs a terminal; {advice}");
    Ok(())
}
