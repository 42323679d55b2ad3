//! Values and the rules between them. Nothing here reads a file, a clock or a terminal.

pub mod arm;
pub mod case;
pub mod diagnostic;
pub mod digest;
pub mod grader;
pub mod js;
pub mod mock;
pub mod plugin;
pub mod settings;
pub mod suite;
pub mod text;
pub mod trigger;
