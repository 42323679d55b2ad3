//! Values and the rules between them. Nothing here reads a file, a clock or a terminal.

pub mod arm;
pub mod case;
pub mod diagnostic;
pub mod diff;
pub mod digest;
pub mod evidence;
pub mod frontmatter;
pub mod grader;
pub mod grants;
pub mod identity;
pub mod js;
pub mod listing;
pub mod mock;
pub mod plugin;
pub mod revision;
pub mod run;
pub mod settings;
pub mod stats;
pub mod suite;
pub mod text;
pub mod transcript;
pub mod trigger;
pub mod usage;
pub mod values;
pub mod verdict;
pub mod yaml;
