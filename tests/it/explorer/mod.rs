//! The explorer: its screens in process, on the real engine with an actor for an agent, and the binary on a terminal.

pub mod actor;
mod causes;
mod conversations;
mod demo;
mod desk;
mod explaining;
mod labels;
mod picture;
mod plugins;
mod screens;
mod sessions;
mod transcripts;
mod triggers;
mod tuning;
mod working;
