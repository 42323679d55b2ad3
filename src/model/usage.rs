//! What model calls cost.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The CLI's estimate at list prices, which a gateway may not charge.
    pub usd: f64,
    /// Input, cached or not, and output.
    pub tokens: u64,
}

impl Usage {
    /// `$0.84`, and with tokens `$0.84, 1.2M tokens`.
    pub fn shown(self, with_tokens: bool) -> String {
        if with_tokens { format!("{}, {}", dollars(self.usd), tokens(self.tokens)) } else { dollars(self.usd) }
    }
}

/// With a third decimal where two would round a real cost to nothing.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.3}") } else { format!("${:.2}", usd.abs()) }
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1_000 => format!("{count} tokens"),
        1_000..1_000_000 => format!("{:.1}k tokens", count as f64 / 1e3),
        _ => format!("{:.1}M tokens", count as f64 / 1e6),
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { usd: self.usd + other.usd, tokens: self.tokens + other.tokens }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
