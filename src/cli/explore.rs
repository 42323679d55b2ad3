//! `skilldelta [TARGET]` and `skilldelta demo`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::block_on;
use super::choices::Choices;
use super::config::Config;
use super::flags::{ArmFlags, EngineFlags, FilterFlags, GrantFlags, PromptFlags, TargetFlags};
use crate::agent::replay;
use crate::conversations::UserConversations;
use crate::demo::{DemoSetup, EXAMPLES, Example};
use crate::engine::Services;
use crate::headless::Exit;
use crate::model::settings::Settings;
use crate::os::Helper;
use crate::tui::{self, Options, Tour};

#[derive(Args)]
pub struct ExploreCommand {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    prompts: PromptFlags,
    #[command(flatten)]
    engine: EngineFlags,
    /// Rerun on each save from the start, and not only after the first batch
    #[arg(long, help_heading = "Runs")]
    watch: bool,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    arms: ArmFlags,
}

impl ExploreCommand {
    pub fn execute(self) -> Result<Exit> {
        let mut choices = Choices::new(&self.target, self.filter, self.grants)?;
        need_terminal()?;
        let is_budget_given = self.engine.max_cost_usd.is_some() || choices.config.budget_usd.is_some();
        let services = choices.services(self.engine, true)?;
        choices.compare(self.arms, &services)?;
        choices.probe(self.prompts)?;
        let conversations = Some(Arc::new(UserConversations::of_this_user()?));
        explore(
            services,
            choices.settings,
            Options { watch: self.watch, is_budget_given, conversations, ..options(&choices.config) },
        )
    }
}

/// Open the explorer on a scratch copy of a bundled example; needs no CLI, account or network
#[derive(Args)]
#[command(after_help = "Examples:\n  skilldelta demo\n  skilldelta demo support-desk")]
pub struct DemoCommand {
    #[arg(default_value = EXAMPLES[0].name, value_parser = PossibleValuesParser::new(EXAMPLES.iter().map(|each| each.name)))]
    example: String,
}

impl DemoCommand {
    pub fn execute(self) -> Result<Exit> {
        need_terminal()?;
        let example = Example::named(&self.example).context("there is no such example")?;
        let helper = Helper::this_program().context("cannot find this program's own file")?;
        let DemoSetup { services, settings, scratch: _removed_at_the_end } = example.set_up(helper)?;
        let tour = Tour { rule: replay::RULE, fix: example.fix };
        explore(services, settings, Options { demo: Some(tour), ..options(&Config::load()?) })
    }
}

fn options(config: &Config) -> Options {
    let usual = Options::default();
    Options { bell: config.bell.unwrap_or(usual.bell), mouse: config.mouse.unwrap_or(usual.mouse), ..usual }
}

fn explore(services: Services, settings: Settings, options: Options) -> Result<Exit> {
    Ok(block_on(tui::explore(services, settings, options))?.map_or(Exit::Success, Exit::Signal))
}

fn need_terminal() -> Result<()> {
    let advice = "in a script or a pipe, use `skilldelta run`";
    ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "the explorer needs a terminal; {advice}");
    Ok(())
}
