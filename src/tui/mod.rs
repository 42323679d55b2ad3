//! The explorer: a reader of the engine's events, and the only part that knows ratatui.
//!
//! From the top down, and no module imports one above it:
//!
//! - `shell` owns the terminal, the clock and the children, and carries out effects.
//! - `app` routes each input to a screen or dialog, and never waits.
//! - `screens` and `dialogs` each own their keys, their jobs and the results of those.
//! - `state` is what they all read, and how they ask for an `effect` or a `job`.
//! - `transcript`, `keymap` and `widgets` are what they are built from; `action` is what a key can mean.
//!
//! A new screen or dialog is a file of its own, its actions in `action.rs`, and an entry in `screens/mod.rs` or
//! `dialogs/mod.rs`.

mod action;
mod app;
mod captions;
mod dialogs;
mod effect;
mod focus;
mod job;
mod keymap;
mod meters;
mod options;
mod remedy;
mod saved;
mod screens;
mod shell;
mod shown_slot;
mod state;
mod transcript;
mod widgets;

pub use app::{App, Input};
pub use effect::Effect;
pub use job::{JobRunner, JobStart};
pub use options::{Options, Tour};
pub use saved::SavedState;
pub use shell::explore;
