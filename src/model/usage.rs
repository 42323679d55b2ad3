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
    /// The part of `tokens` that was read from the prompt cache.
    #[serde(default)]
    pub cache_read: u64,
    /// The part of `tokens` that was written to the prompt cache.
    #[serde(default)]
    pub cache_write: u64,
}

impl Usage {
    pub fn from_usd(usd: f64) -> Self {
        Self { usd, ..Self::default() }
    }

    /// Of two readings of a running total, the later.
    pub fn max(self, other: Self) -> Self {
        Self {
            usd: self.usd.max(other.usd),
            tokens: self.tokens.max(other.tokens),
            cache_read: self.cache_read.max(other.cache_read),
            cache_write: self.cache_write.max(other.cache_write),
        }
    }

    /// What a running total has gained since an earlier reading.
    pub fn since(self, earlier: Self) -> Self {
        let total = self.max(earlier);
        Self {
            usd: total.usd - earlier.usd,
            tokens: total.tokens - earlier.tokens,
            cache_read: total.cache_read - earlier.cache_read,
            cache_write: total.cache_write - earlier.cache_write,
        }
    }

    /// `$0.84`, and with tokens `$0.84, 1.2M tokens`.
    pub fn shown(self, with_tokens: bool) -> String {
        if with_tokens { format!("{}, {}", dollars(self.usd), tokens(self.tokens)) } else { dollars(self.usd) }
    }
}

/// An amount under a cent gets as many decimals as it needs not to read as nothing.
pub fn dollars(usd: f64) -> String {
    let decimals = if usd > 0.0 && usd < 0.01 { -usd.log10().floor() as usize } else { 2 };
    format!("${:.decimals$}", usd.abs())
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
        Self {
            usd: self.usd + other.usd,
            tokens: self.tokens + other.tokens,
            cache_read: self.cache_read + other.cache_read,
            cache_write: self.cache_write + other.cache_write,
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_cost_never_reads_as_nothing() {
        for (usd, shown) in
            [(-0.0, "$0.00"), (1.234, "$1.23"), (0.004, "$0.004"), (0.00042, "$0.0004"), (2e-6, "$0.000002")]
        {
            assert_eq!(dollars(usd), shown);
        }
    }
}
