//! A terminal explorer for Claude Code plugin evals. `docs/architecture.md` has the map.

#[cfg(not(unix))]
compile_error!("skilldelta needs Linux or macOS; on Windows, build it in WSL2");

pub mod agent;
pub mod check;
pub mod cli;
pub mod conversations;
pub mod demo;
mod doctor;
pub mod engine;
mod experiments;
mod grade;
mod headless;
mod mock;
pub mod model;
pub mod os;
mod pack;
pub mod plugin;
pub mod report;
pub mod store;
pub mod suite;
pub mod tui;
pub mod view;
pub mod watch;
pub mod workspace;
