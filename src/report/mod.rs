//! One document, and the JSON, HTML, JUnit and Markdown made from it.
//!
//! Only building a [`Report`] looks at the engine. Every format reads the document alone, so a report merged from
//! shards looks like that of one run.

mod arm_name;
mod branch;
mod build;
mod causes;
mod change;
mod document;
mod evidence;
mod export;
mod figures;
mod gather;
mod html;
mod json;
mod junit;
mod labels;
mod markdown;
mod merge;
mod outcome;
mod page_steps;
mod provenance;
mod recordings;
mod save;
mod shard;
mod triggers;

pub use arm_name::ArmName;
pub use build::ReportOptions;
pub use causes::CauseReport;
pub use document::{CaseReport, Report};
pub use export::{Export, export};
pub use figures::{ArmFigures, DeltaReport, ScoreReport};
pub use gather::ChangeBasis;
pub use json::to_json;
pub use merge::merge;
pub use outcome::{FailureReason, PartialReason};
pub use provenance::Provenance;
pub use save::{Destinations, ResultsFolder, SavedFiles};
pub use shard::Shard;
pub use triggers::{
    FiringRate, FiringReport, ListingFigures, ListingReport, PromptReport, SampleReport, TheftReport, TriggerReport,
};
