//! Plans which runs are missing, schedules them and keeps the budget: commands in, events out.

mod board;
mod command;
mod diagnosis;
mod event;
mod firing;
mod row;

pub use board::Board;
pub use command::{Batch, CONFIRMATION_RUNS, Command, Mode, Picks};
pub use diagnosis::Diagnosis;
pub use event::{Event, Forecast, Grant, Halt, Progress, Question, Save, Status, Watching};
pub use firing::{Count, Firing, Instead, SkillFiring};
pub use row::{Cell, Grade, Row, Run, Slot};
