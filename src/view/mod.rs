//! Results made ready to read, for the explorer, the commands and the reports alike. Nothing here knows a terminal.

pub mod cost;
pub mod coverage;
pub mod hooks;
mod mark;
pub mod sample;
pub mod steps;
mod styled;
pub mod triggers;

pub use mark::Mark;
pub use styled::{Styled, Tone};
