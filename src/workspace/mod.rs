//! Frozen copies of a plugin and a case's inputs, and the throwaway folders that runs use.
//!
//! A `Scan` walks folders and hashes their files (`walk`, `hashes`). What runs need is then read into memory as a
//! `Tree` (`freeze`), apart from large folders, which are linked. Nothing is copied until a run starts.

mod activity;
mod collect;
mod defining;
mod freeze;
mod hashes;
mod ignores;
mod inputs;
mod names;
mod programs;
mod project;
mod restore;
mod run_folder;
mod scan;
mod scratch;
mod shared_paths;
mod snapshot;
mod stamps;
mod surroundings;
mod tree;
mod walk;
mod watched;

pub use activity::RunningPrograms;
pub use inputs::Inputs;
pub use names::is_litter;
pub use restore::{FileAction, PlannedChange, RestorePlan};
pub use run_folder::{RunFolder, Staging};
pub use scan::{Scan, Scanner, shippable};
pub use scratch::Scratch;
pub use snapshot::Snapshot;
pub use stamps::Stamp;
pub use tree::{FrozenFile, Item, Tree};
pub use watched::Watched;
