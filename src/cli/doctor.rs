//! `skilldelta doctor`.

use std::io::{self, IsTerminal};
use std::path::{self, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::block_on;
use super::config::Config;
use super::flags::JsonFlag;
use crate::agent::{Agent, claude};
use crate::doctor::{self, BUDGET_USD, SetupReport};
use crate::engine::{Budget, Services};
use crate::headless::Exit;
use crate::headless::console::{self, Json, Stream};
use crate::model::identity::{SetupCheck, SetupError};
use crate::model::settings::Settings;
use crate::model::usage::dollars;
use crate::os::{Helper, dirs};
use crate::view::{Styled, Tone};

const EXAMPLES: &str = "\
The output names no key, account or user, so it can go into a bug report.

Examples:
  skilldelta doctor
  skilldelta doctor --live --yes --json";

/// Check that this machine can run evals, without a model call
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DoctorCommand {
    /// The folder whose saves would be watched
    #[arg(default_value = ".")]
    target: PathBuf,
    /// Also run a bundled case and its judge, for a few cents
    #[arg(long)]
    live: bool,
    /// Spend without asking first
    #[arg(short, long)]
    yes: bool,
    /// The model for runs
    #[arg(long)]
    model: Option<String>,
    /// The model for judged graders [default: haiku]
    #[arg(long, value_name = "MODEL")]
    judge_model: Option<String>,
    /// The Claude Code program [default: claude, from PATH]
    #[arg(long, value_name = "PATH")]
    claude: Option<PathBuf>,
    /// The folder for runs and history [default: in your data folder]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(flatten)]
    json: JsonFlag,
}

impl DoctorCommand {
    pub fn execute(self) -> Result<Exit> {
        let target = self.target.canonicalize().with_context(|| format!("cannot open {}", self.target.display()))?;
        let mut checks = Vec::new();
        let config = Config::load().unwrap_or_else(|error| {
            checks.push(SetupCheck::new(
                "config",
                Err(SetupError::new(format!("{error:#}"), "mend or remove that file")),
            ));
            Config::default()
        });
        let settings = Settings {
            model: self.model.or(config.model.clone()),
            judge_model: self.judge_model.or(config.judge_model.clone()),
            ..Settings::default()
        };
        let helper = Helper::this_program().context("cannot find this program's own file")?;
        let program = self.claude.or(config.claude.as_ref().map(|path| path.0.clone()));
        let cli = Arc::new(claude::ClaudeCli::new(program, config.pass_env.clone(), helper.clone(), None));
        let data_dir = dirs::data()?;
        let store = self.store.map_or(Ok(data_dir.clone()), path::absolute)?;

        checks.extend(doctor::machine_checks(&target, &store));
        let of_cli = block_on(async { Ok(cli.setup_checks(settings.model.as_deref(), settings.judge()).await) })?;
        checks.splice(..0, of_cli);

        let mut exit = Exit::Success;
        if self.live && block_on(async { Ok(cli.identify().await) })?.is_ok() {
            ensure!(self.yes || agrees()?, "nothing was spent");
            let services = Services {
                agent: cli.clone(),
                model_client: cli,
                helper,
                budget: Budget::new(Some(BUDGET_USD)),
                data_dir,
                store_dir: None,
                store_limit: config.store_limit(),
            };
            let (live, live_exit) = block_on(doctor::live_checks(services, settings))?;
            checks.extend(live);
            exit = live_exit;
        }

        let report = SetupReport::new(checks);
        let json = Json::from(self.json);
        json.other_stream().print(&report.text());
        json.deliver(&report)?;
        Ok(exit.max(if report.passes() { Exit::Success } else { Exit::Failure }))
    }
}

fn agrees() -> Result<bool> {
    ensure!(io::stdin().is_terminal(), "nothing was spent; answer the question in a terminal, or pass --yes");
    let question =
        format!("One run and its judge cost a few cents, and stop at {}. Go ahead? [y/N] ", dollars(BUDGET_USD));
    Stream::Err.print(&Styled::new(Tone::Bold, question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(console::is_yes(&answer))
}
