//! Runs as text to read: live or stored, as a conversation, an audit or raw JSON.

mod audit;
mod cache;
mod calls;
mod conversation;
mod pages;

pub use cache::TranscriptCache;
pub use conversation::Conversation;
pub use pages::TranscriptPages;
