//! Drives the user's `claude`: agent runs and one-shot calls. It knows nothing of graders, budgets or the store.

mod checks;
mod cli;
mod confinement;
mod control;
mod driver;
mod ending;
mod environment;
mod exec_hooks;
mod known_version;
mod login;
mod oneshot;
mod preflight;
mod process;
mod program;
mod run;
mod saved_output;
mod scaffold;
mod search_path;
mod servers;
mod silence;
mod stream;
mod touched;

pub use cli::ClaudeCli;
