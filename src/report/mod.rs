//! One document, and the JSON, HTML, JUnit and Markdown made from it.
//!
//! Only building a [`Report`] looks at the engine. Every format reads the document alone, so a report merged from
//! shards looks like that of one run.

mod build;
mod document;
mod evidence;
mod figures;
mod html;
mod json;
mod junit;
mod markdown;
mod merge;
mod outcome;
mod recordings;
mod save;
mod shard;
mod steps;
mod triggers;

pub use build::Terms;
pub use document::{CaseReport, Report};
pub use figures::{ArmFigures, Difference, Estimate};
pub use json::to_json;
pub use merge::merge;
pub use outcome::{Objection, PartialReason, Standing};
pub use save::{Destinations, Results, Saved, export};
pub use shard::Shard;
pub use triggers::{FiringRate, ListingReport, PromptReport, Tally, TriggerReport};
