//! The engine without a screen: progress and notices on stderr, results on stdout, and an exit code.

mod causes;
pub mod console;
mod conversations;
mod driver;
mod explain;
mod notices;
mod progress;
mod propose_prompts;
mod run;
mod summary;
mod table;
mod triggers;
mod tune;
mod tune_report;

use std::process::ExitCode;

pub use conversations::conversations;
pub use driver::{CommandSetup, Driver, Logging, Writing};
pub use explain::{ExplainOptions, explain};
pub use propose_prompts::propose_prompts;
pub use run::{RunOptions, conclude, run};
pub use table::Table;
pub use triggers::{TriggerOptions, triggers};
pub use tune::{TuneOptions, tune};

use crate::engine::StopReason;
use crate::report::{FailureReason, PartialReason};

/// How a command ends. Scripts rely on the codes, which are those of `claude plugin eval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success,
    Failure,
    /// Work was left undone for want of money or a login.
    Partial,
    Signal(u8),
}

impl Exit {
    /// Of an experiment that was stopped.
    fn after(reason: &StopReason) -> Self {
        if PartialReason::from(reason) == PartialReason::CannotRun { Self::Failure } else { Self::Partial }
    }

    fn of(failures: &[FailureReason]) -> Self {
        let exit = |failure: &FailureReason| match failure {
            FailureReason::Partial { reason, .. } if *reason != PartialReason::CannotRun => Self::Partial,
            _ => Self::Failure,
        };
        failures.iter().map(exit).max().unwrap_or(Self::Success)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failure => 1,
            Exit::Partial => 2,
            Exit::Signal(number) => 128 + number,
        })
    }
}
