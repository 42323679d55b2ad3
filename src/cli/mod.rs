//! The command line. Flags and the user's config file resolve once into `Settings`; each command is one file.

mod check;
mod choices;
mod ci;
mod config;
mod conversations;
mod doctor;
mod explain;
mod explore;
mod flags;
mod init;
mod merge;
mod pack;
mod run;
mod store;
mod triggers;
mod tune;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::headless::{Exit, console};
use crate::model::values;

const EXAMPLES: &str = "\
Examples:
  skilldelta demo                     Try it on a bundled example, with no account
  skilldelta my-plugin                Open the explorer; press r to run, then edit and save
  skilldelta check my-plugin          Find faults before paying for a run
  skilldelta run . --trust-plugin     Replace `claude plugin eval` in CI";

/// A terminal explorer for Claude Code plugin evals
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 110)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    explore: explore::ExploreCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    Demo(explore::DemoCommand),
    Run(Box<run::RunCommand>),
    Triggers(Box<triggers::TriggersCommand>),
    Explain(Box<explain::ExplainCommand>),
    Tune(Box<tune::TuneCommand>),
    Check(check::CheckCommand),
    Conversations(conversations::ConversationsCommand),
    Doctor(doctor::DoctorCommand),
    Init(init::InitCommand),
    Merge(merge::MergeCommand),
    Pack(pack::PackCommand),
    Store(store::StoreCommand),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  skilldelta completions fish > ~/.config/fish/completions/skilldelta.fish")]
    Completions {
        shell: Shell,
    },
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    crate::os::descriptors::raise_limit();
    let exit = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.execute(),
        // Not clap's own exit code, because 2 means partial results.
        Err(usage) => {
            usage.print().ok();
            Ok(if usage.use_stderr() { Exit::Failure } else { Exit::Success })
        }
    };
    match exit {
        Ok(exit) => exit.into(),
        Err(error) => {
            console::error(error);
            Exit::Failure.into()
        }
    }
}

impl Cli {
    fn execute(self) -> Result<Exit> {
        let Some(command) = self.command else { return self.explore.execute() };
        match command {
            CliCommand::Demo(demo) => demo.execute(),
            CliCommand::Run(run) => run.execute(),
            CliCommand::Triggers(triggers) => triggers.execute(),
            CliCommand::Explain(explain) => explain.execute(),
            CliCommand::Tune(tune) => tune.execute(),
            CliCommand::Check(check) => check.execute(),
            CliCommand::Conversations(conversations) => conversations.execute(),
            CliCommand::Doctor(doctor) => doctor.execute(),
            CliCommand::Init(init) => init.execute(),
            CliCommand::Merge(merge) => merge.execute(),
            CliCommand::Pack(pack) => pack.execute(),
            CliCommand::Store(store) => store.execute(),
            CliCommand::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), env!("CARGO_PKG_NAME"), &mut script);
                console::data(&script).map(|()| Exit::Success)
            }
        }
    }
}

/// Only the commands that start the engine pay for a runtime.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Runtime::new().context("cannot start threads")?.block_on(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
