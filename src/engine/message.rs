//! Everything that the engine's loop waits for, in one ordered stream.

use super::command::Command;
use super::gate::BatchRequest;
use super::project::Load;
use super::tasks::TaskReport;

pub enum EngineMessage {
    Command(Command),
    /// From an experiment, which wants an answer of its own.
    Request(BatchRequest),
    /// An experiment has asked a model, so the status is out of date.
    Spent,
    Loaded(Load),
    Task(TaskReport),
}
