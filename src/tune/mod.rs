//! Better descriptions on request: a model proposes some, probes pick one, and held-out prompts say whether it helps.
//!
//! `procedure` holds the order of the steps and all that waits. What is decided between them is in plain functions:
//! `split`, `plan`, `proposal` and `contest`. Both readers show the one `account`. Nothing here writes a skill's file.

mod account;
mod contest;
mod invention;
mod plan;
mod procedure;
mod proposal;
mod split;
mod subject;
mod task;
mod tuning;

pub use account::{Paragraph, Tone};
pub use contest::Results;
pub use invention::{INVENTION_OFFER, MODEL_WRITTEN_TAG, keep};
pub use plan::{DEFAULT_CANDIDATES, MAX_CANDIDATES};
pub use procedure::{Host, Request, invent, tune};
pub use split::{Kind, TooFew};
pub use task::{Errand, News, Reply, Task};
pub use tuning::{Comparison, Outcome, Stage, Tuning};
