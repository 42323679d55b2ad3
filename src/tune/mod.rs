//! Better descriptions on request: a model proposes some, probes pick one, and held-out prompts say whether it helps.
//!
//! `procedure` holds the order of the steps and all that waits. What is decided between them is in plain functions:
//! `split`, `plan`, `proposal` and `compare`. Both readers show the one text of `render`. Nothing here writes a skill's file.

mod compare;
mod invention;
mod plan;
mod procedure;
mod proposal;
mod render;
mod split;
mod subject;
mod task;
mod tuning;

pub use compare::DescriptionResults;
pub use invention::{INVENTION_OFFER, MODEL_WRITTEN_TAG, keep};
pub use plan::{DEFAULT_CANDIDATES, MAX_CANDIDATES};
pub use procedure::{Host, Request, invent, tune};
pub use split::{Kind, TooFew};
pub use task::{Errand, News, Reply, Task};
pub use tuning::{Comparison, Outcome, Stage, Tuning};
