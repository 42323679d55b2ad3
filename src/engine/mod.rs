//! Plans which runs are missing, schedules them and keeps the budget: commands in, events out.

mod archive;
mod board;
mod budget;
mod cells;
mod changes;
mod command;
mod conductor;
mod consent;
mod diagnosis;
mod echo;
mod estimates;
mod event;
mod firing;
mod flight;
mod grading;
mod history;
mod ledger;
mod listings;
mod message;
mod pace;
mod plan;
mod project;
mod row;
mod session;

pub use archive::Archive;
pub use board::Board;
pub use budget::{Budget, BudgetedModel};
pub use command::{Batch, CONFIRMATION_RUNS, Command, Mode, Picks};
pub use diagnosis::{Cause, CauseKind, Diagnosis};
pub use event::{Event, Forecast, Grant, Halt, Progress, Question, Save, Status, Watching};
pub use firing::{Firing, FiringCount, Instead, SkillFiring, Theft};
pub use row::{Cell, Grade, LoadedPlugins, Row, Run, Slot};
pub use session::{Audience, Handle, Services, Session, start};
