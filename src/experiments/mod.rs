//! Questions about a skill that take more than one batch, or a model's help. Each is a plain async function over the
//! engine's client, and writes no file of a skill.

pub mod explain;
pub mod labels;
pub mod prompt;
pub mod propose_prompts;
mod proposer;
mod subject;
pub mod tune;
