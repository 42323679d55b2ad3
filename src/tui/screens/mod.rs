//! The tabs of the explorer.

pub mod cases;
pub mod history;
pub mod plugin;
pub mod triggers;
