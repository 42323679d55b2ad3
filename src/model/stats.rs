//! Means, differences and how far to trust them. Every interval is a 95% one.

use std::fmt;

use serde::{Deserialize, Serialize};

const Z: f64 = 1.959_963_984_540_054;

/// Sums of floats miss exact values by about this much: three runs of 0.7 must meet a threshold of 0.7.
const TOLERANCE: f64 = 1e-9;

pub fn reaches(score: f64, threshold: f64) -> bool {
    score >= threshold - TOLERANCE
}

/// A mean score or a share, from `n` runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub mean: f64,
    pub n: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Rate {
    /// `None` without scores: nothing measured is not 0.
    pub fn of(scores: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sum = 0.0;
        let mut n = 0.0;
        for score in scores {
            sum += score;
            n += 1.0;
        }
        if n > 0.0 { Some(Self { mean: sum / n, n }) } else { None }
    }

    pub fn share(count: usize, of: usize) -> Option<Self> {
        if of > 0 { Some(Self { mean: count as f64 / of as f64, n: of as f64 }) } else { None }
    }

    /// The unweighted mean of several cases. It speaks of these cases, not of prompts in general.
    pub fn across(cases: impl IntoIterator<Item = Self>) -> Option<Self> {
        let cases: Vec<Self> = cases.into_iter().collect();
        let Self { mean, n: count } = Self::of(cases.iter().map(|case| case.mean))?;
        Some(Self { mean, n: count * count / cases.iter().map(|case| case.n.recip()).sum::<f64>() })
    }

    /// Wilson's score interval.
    pub fn interval(self) -> Interval {
        let Self { mean: p, n } = self;
        let centre = p + Z * Z / (2.0 * n);
        let spread = Z * ((p * (1.0 - p)).max(0.0) / n + Z * Z / (4.0 * n * n)).sqrt();
        let scale = 1.0 + Z * Z / n;
        Interval { low: ((centre - spread) / scale).max(0.0), high: ((centre + spread) / scale).min(1.0) }
    }
}

/// One arm or revision against another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub of: Rate,
    pub against: Rate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    LikelyBetter,
    LikelyWorse,
    WithinNoise,
    BothPass,
    BothFallShort,
    BothFail,
}

/// A case is fixed when it now always passes and did not before, and broken the other way round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flip {
    Fixed,
    Broken,
}

impl Delta {
    pub fn between(of: Option<Rate>, against: Option<Rate>) -> Option<Self> {
        Some(Self { of: of?, against: against? })
    }

    /// The mean difference over cases that each have one.
    pub fn across(cases: impl IntoIterator<Item = Self>) -> Option<Self> {
        let (of, against): (Vec<_>, Vec<_>) = cases.into_iter().map(|case| (case.of, case.against)).unzip();
        Self::between(Rate::across(of), Rate::across(against))
    }

    pub fn value(self) -> f64 {
        let difference = self.of.mean - self.against.mean;
        if difference.abs() < TOLERANCE { 0.0 } else { difference }
    }

    /// Newcombe's hybrid score interval.
    pub fn interval(self) -> Interval {
        let (of, against) = (self.of.interval(), self.against.interval());
        Interval {
            low: self.value() - (self.of.mean - of.low).hypot(against.high - self.against.mean),
            high: self.value() + (of.high - self.of.mean).hypot(self.against.mean - against.low),
        }
    }

    pub fn flip(self) -> Option<Flip> {
        match (reaches(self.against.mean, 1.0), reaches(self.of.mean, 1.0)) {
            (false, true) => Some(Flip::Fixed),
            (true, false) => Some(Flip::Broken),
            _ => None,
        }
    }

    pub fn reading(self) -> Reading {
        let Interval { low, high } = self.interval();
        match self.value() {
            0.0 if reaches(self.of.mean, 1.0) => Reading::BothPass,
            0.0 if self.of.mean > 0.0 => Reading::BothFallShort,
            0.0 => Reading::BothFail,
            _ if low > 0.0 => Reading::LikelyBetter,
            _ if high < 0.0 => Reading::LikelyWorse,
            _ => Reading::WithinNoise,
        }
    }
}

/// `+0.50`, `0.00` or `-0.17`.
impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value();
        f.pad(&if value.abs() < 0.005 { "0.00".to_owned() } else { format!("{value:+.2}") })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.2} to {:.2}", self.low, self.high))
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LikelyBetter => "likely better",
            Self::LikelyWorse => "likely worse",
            Self::WithinNoise => "within noise",
            Self::BothPass => "both arms pass",
            Self::BothFallShort => "the same score",
            Self::BothFail => "both arms fail",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(count: usize, of: usize) -> Rate {
        Rate::share(count, of).unwrap()
    }

    fn shown(interval: Interval) -> String {
        format!("{:.4} {:.4}", interval.low, interval.high)
    }

    #[test]
    fn wilson_intervals_have_the_published_values() {
        assert_eq!(shown(rate(3, 3).interval()), "0.4385 1.0000");
        assert_eq!(shown(rate(2, 3).interval()), "0.2077 0.9385");
        assert_eq!(shown(rate(18, 20).interval()), "0.6990 0.9721");
    }

    #[test]
    fn a_difference_is_read_from_its_newcombe_interval() {
        for (of, against, interval, reading) in [
            (3, 0, "0.2059 1.0000", Reading::LikelyBetter),
            (3, 1, "-0.0586 0.9385", Reading::WithinNoise),
            (0, 3, "-1.0000 -0.2059", Reading::LikelyWorse),
            (3, 3, "-0.5615 0.5615", Reading::BothPass),
            (2, 2, "-0.5335 0.5335", Reading::BothFallShort),
            (0, 0, "-0.5615 0.5615", Reading::BothFail),
        ] {
            let delta = Delta { of: rate(of, 3), against: rate(against, 3) };
            assert_eq!((shown(delta.interval()).as_str(), delta.reading()), (interval, reading));
        }
    }

    #[test]
    fn a_suite_counts_as_its_effective_number_of_runs() {
        let cases =
            [(3, 0), (3, 1), (2, 1), (3, 3), (3, 2)].map(|(a, b)| Delta { of: rate(a, 3), against: rate(b, 3) });
        let suite = Delta::across(cases).unwrap();
        assert_eq!(format!("{:.4} {}", suite.value(), shown(suite.interval())), "0.4667 0.1388 0.6920");
    }

    #[test]
    fn rounding_does_not_fail_a_threshold() {
        assert!(reaches(Rate::of([0.7; 3]).unwrap().mean, 0.7));
        assert!(!reaches(0.699, 0.7));
    }
}
