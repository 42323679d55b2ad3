//! Plans which runs are missing, schedules them and keeps the budget: commands in, events out.
//! `docs/architecture.md` follows a save through the parts.

mod archive;
mod autorun;
mod batch;
mod board;
mod budget;
mod client;
mod command;
mod diagnosis;
mod event;
mod forecast;
mod gate;
mod history;
mod listings;
mod main_loop;
mod message;
mod outbox;
mod plan;
mod policy;
mod project;
mod records;
mod results;
mod scheduler;
mod session;
mod stop_reason;
mod storage;
mod tasks;

pub use archive::Archive;
pub use batch::{Batch, BatchId, CONFIRMATION_RUNS, Mode, Subset};
pub use board::Board;
pub use budget::{Budget, BudgetedModel};
pub use client::Client;
pub use command::{Command, Picks};
pub use diagnosis::{Cause, CauseKind, Diagnosis};
pub use event::{BatchResult, Bottleneck, Event, Grant, Progress, Question, Save, Status, Watching};
pub use forecast::Forecast;
pub use policy::Policy;
pub use results::{Cell, Firing, FiringCount, Grade, Instead, Row, Run, SkillFiring, Slot, Theft};
pub use session::{Services, Session, start};
pub use stop_reason::StopReason;

#[cfg(test)]
mod tests;
