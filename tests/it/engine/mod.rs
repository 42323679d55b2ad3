//! The engine and the store in process, with an actor for an agent.

mod batches;
mod endings;
mod files;
mod money;
mod random;
mod reruns;
mod restore;
mod reuse;
mod reused_equals_fresh;
pub mod rig;
mod store;
mod trust;
mod watching;
