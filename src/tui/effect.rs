//! What the explorer asks its shell to do.

use super::job::JobStart;
use super::saved::SavedSettings;
use crate::engine::Command;
use crate::model::diagnostic::Place;

#[derive(Debug)]
pub enum Effect {
    Engine(Command),
    Start(JobStart),
    StopJobs,
    Remember(Box<SavedSettings>),
    Edit(Place),
    Copy(String),
    Bell,
    /// Something else has written on the terminal.
    Redraw,
    Suspend,
    Quit,
}
