//! The parts that every screen is built from. They know nothing of the engine.

pub mod block;
pub mod canvas;
pub mod cursor;
pub mod diff;
pub mod field;
pub mod figures;
pub mod pager;
pub mod text;
pub mod theme;
