//! Frozen copies of a plugin and a case's inputs, and the throwaway folders that runs use.

mod ignores;
mod inputs;
mod run_folder;
mod scan;
mod scratch;
mod snapshot;
mod surroundings;
mod tree;

pub use inputs::{Inputs, InputsReader};
pub use run_folder::RunFolder;
pub use scan::{Scanner, folders, is_noise, shippable};
pub use scratch::Scratch;
pub use snapshot::Snapshot;
pub use tree::{Item, Tree};
