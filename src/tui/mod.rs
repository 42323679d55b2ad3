//! The explorer: a reader of the engine's events, and the only part that knows ratatui.
//!
//! [`App`] decides and never waits; `shell` owns the terminal, the clock and the children, and carries out the effects
//! that it returns. A new dialog is a variant of `Overlay`, new work off the drawing task one of `Job` and `Done`, and
//! a new key a line in `keymap`.

mod action;
mod app;
mod attempt;
mod chrome;
mod dialogs;
mod job;
mod keymap;
mod remedy;
mod screen;
mod screens;
mod shell;
mod state;
mod status;
mod tour;
mod transcript;
mod widgets;

pub use app::{App, Effect, Input, Memory};
pub use dialogs::tune::Tasks;
pub use shell::explore;
pub use tour::Tour;

#[derive(Clone, Debug)]
pub struct Options {
    /// Saves start paid reruns from the beginning, and not only after the first batch.
    pub watch: bool,
    /// Ring when a long batch ends.
    pub bell: bool,
    /// Without it, the terminal's own selection works as usual.
    pub mouse: bool,
    /// The runs are a replay, which the header says at all times.
    pub demo: Option<Tour>,
}

impl Default for Options {
    fn default() -> Self {
        Self { watch: false, bell: true, mouse: true, demo: None }
    }
}
