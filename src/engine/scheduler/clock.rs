//! Time as an argument, so that a test can choose it.

use std::time::Instant;

use jiff::Timestamp;

/// The moment of a decision, on both clocks.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub time: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), time: Timestamp::now() }
    }
}
