//! Better descriptions on request: a model proposes some, probes pick one, and held-out prompts say whether it helps.
//!
//! `procedure` holds the order of the steps and all that waits. What is decided between them is in plain functions:
//! `split`, `plan`, `proposal` and `compare`. Both readers show the text of `render`.

mod compare;
mod plan;
mod procedure;
mod proposal;
mod render;
mod split;
mod tuning;

pub use compare::DescriptionResults;
pub use plan::{DEFAULT_CANDIDATES, MAX_CANDIDATES};
pub use procedure::{PreparedTuning, TuneRequest, prepare};
pub use split::TooFew;
pub use tuning::{Comparison, Outcome, Tuning};
