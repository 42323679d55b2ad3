//! What some work would still take.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;

use crate::model::text::counted;
use crate::model::usage::dollars;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forecast {
    pub runs: usize,
    /// Judged graders to be asked about stored runs.
    pub judgements: usize,
    /// `None` while no cost is known.
    pub usd: Option<f64>,
    /// Stored runs that still hold, apart from the baseline's.
    pub kept: usize,
    pub kept_baseline: usize,
}

impl Forecast {
    /// Whether it would take any model call.
    pub fn has_work(&self) -> bool {
        self.runs + self.judgements > 0
    }
}

impl Default for Forecast {
    fn default() -> Self {
        Self { runs: 0, judgements: 0, usd: Some(0.0), kept: 0, kept_baseline: 0 }
    }
}

impl Add for Forecast {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            runs: self.runs + other.runs,
            judgements: self.judgements + other.judgements,
            usd: self.usd.zip(other.usd).map(|(one, other)| one + other),
            kept: self.kept + other.kept,
            kept_baseline: self.kept_baseline + other.kept_baseline,
        }
    }
}

impl Sum for Forecast {
    fn sum<I: Iterator<Item = Self>>(forecasts: I) -> Self {
        forecasts.fold(Self::default(), Add::add)
    }
}

/// `24 runs, about $0.90; 24 baseline runs kept`.
impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let work = listed([(self.runs, "run"), (self.judgements, "judgement")]);
        match self.usd {
            _ if !self.has_work() => f.write_str("nothing to run")?,
            Some(usd) => write!(f, "{work}, about {}", dollars(usd))?,
            None => write!(f, "{work}, cost not known yet")?,
        }
        if self.kept + self.kept_baseline > 0 {
            write!(f, "; {} kept", listed([(self.kept, "run"), (self.kept_baseline, "baseline run")]))?;
        }
        Ok(())
    }
}

fn listed(counts: [(usize, &str); 2]) -> String {
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    present.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
}
