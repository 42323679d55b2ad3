//! Everything that the engine's loop waits for, in one ordered stream.

use std::io;
use std::sync::Arc;

use super::command::Command;
use super::flight::Landing;
use super::pace::Stage;
use crate::model::digest::Digest;
use crate::model::run::{Record, RunId};
use crate::model::verdict::Verdict;

pub(super) enum Message {
    Command(Command),
    Reached(RunId, Stage),
    /// The provider asked a run to slow down.
    Throttled,
    Landed(Landing),
    Verdict(Arc<Record>, Digest, Arc<Verdict>),
    /// A grading ended; an error means that the run's files cannot be read.
    Graded(Arc<Record>, io::Result<()>),
}
