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
    command: Option<Command>,
    #[command(flatten)]
    explore: explore::Explore,
}

#[derive(Subcommand)]
enum Command {
    Demo(explore::Demo),
    Run(Box<run::Run>),
    Triggers(Box<triggers::Triggers>),
    Explain(Box<explain::Explain>),
    Tune(Box<tune::Tune>),
    Check(check::Check),
    Conversations(conversations::Conversations),
    Doctor(doctor::Doctor),
    Init(init::Init),
    Merge(merge::Merge),
    Pack(pack::Pack),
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
            Command::Demo(demo) => demo.execute(),
            Command::Run(run) => run.execute(),
            Command::Triggers(triggers) => triggers.execute(),
            Command::Explain(explain) => explain.execute(),
            Command::Tune(tune) => tune.execute(),
            Command::Check(check) => check.execute(),
            Command::Conversations(conversations) => conversations.execute(),
            Command::Doctor(doctor) => doctor.execute(),
            Command::Init(init) => init.execute(),
            Command::Merge(merge) => merge.execute(),
            Command::Pack(pack) => pack.execute(),
            Command::Store(store) => store.execute(),
            Command::Completions { shell } => {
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
