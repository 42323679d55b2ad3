//! Each part of the engine by itself, with no thread, disk or CLI.

mod autorun;
mod builder;
mod gate;
mod history;
mod plan;
mod results;
mod scheduler;
