//! Runs as text to read: live or stored, as a conversation, an audit or raw JSON.

mod audit;
mod calls;
mod conversation;
mod library;
mod reading;

pub use conversation::Conversation;
pub use library::Library;
pub use reading::Reading;
