//! Which parts of a skill do the work, and why a prompt misses: the experiments that an author would do by hand.
//!
//! `split` cuts a description into clauses and a body into sections. `ablation` decides which of them matter, from
//! runs that `trials` gets from the engine. `miss` looks at one prompt. `procedure` holds the order of the steps.

mod ablation;
mod explanation;
mod miss;
mod procedure;
mod render;
mod split;
mod trials;

pub use explanation::{ExplainStage, Explanation, PartEffect, TextPart, Topic};
pub use miss::{Miss, ask_why};
pub use procedure::{PreparedExplanation, prepare};
