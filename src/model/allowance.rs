//! What the CLI says of a subscription's usage limits.

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    /// Of the limit that is nearest to being reached.
    pub used_percent: Option<u8>,
    pub resets: Option<Timestamp>,
    /// The limit is reached, and requests are refused.
    pub exhausted: bool,
    /// The limit is reached, and requests are billed as extra usage.
    pub paid_overage: bool,
}

impl Allowance {
    /// A few words for a status line, if there is anything to say.
    pub fn summary(&self) -> Option<String> {
        if self.paid_overage {
            Some("billing extra usage".to_owned())
        } else {
            self.used_percent.map(|percent| format!("plan {percent}% used"))
        }
    }
}
