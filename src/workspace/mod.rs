//! Frozen copies of a plugin and a case's inputs, and the throwaway folders that runs use.

mod ignores;
mod inputs;
mod names;
mod run_folder;
mod scan;
mod scratch;
mod snapshot;
mod surroundings;
mod tree;

pub use inputs::{Inputs, InputsReader};
pub use names::is_litter;
pub use run_folder::RunFolder;
pub use scan::{Scanner, folders, shippable};
pub use scratch::Scratch;
pub use snapshot::Snapshot;
pub use tree::{Item, Tree};
