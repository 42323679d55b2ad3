//! Runs as text to read: live or stored, as a conversation, an audit or raw JSON.

mod audit;
mod calls;
mod conversation;
mod library;
mod reading;
mod side;

pub use library::Library;
pub use reading::Reading;
pub use side::Side;
