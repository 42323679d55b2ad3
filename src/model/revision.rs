//! The plugin as it was at one save, and how it did.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::case::CaseId;
use super::digest::Digest;
use super::stats::{Delta, Rate, reaches};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub id: Digest,
    pub saved: Timestamp,
    /// The revision that it was edited from.
    pub parent: Option<Digest>,
    /// What differs from the parent, such as `word-count description`.
    pub changes: Vec<String>,
    /// By skill id.
    pub descriptions: BTreeMap<String, String>,
    /// The with-arm's results when it was last the current revision.
    pub results: BTreeMap<CaseId, Standing>,
    /// What the runs made on it cost.
    pub spent_usd: f64,
}

/// How one case did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub name: String,
    /// The prompt, graders and model. Standings with different terms cannot be compared.
    pub terms: Digest,
    pub score: Option<Rate>,
    pub baseline: Option<Rate>,
    /// The share of probes in which the skills did as expected.
    pub triggers: Option<Rate>,
}

impl Standing {
    /// Trigger rates if both have them and they differ, since scores leave indicators out; otherwise scores.
    pub fn against(&self, earlier: &Self) -> Option<Delta> {
        let triggers = Delta::between(self.triggers, earlier.triggers);
        let moved = triggers.filter(|delta| delta.value() != 0.0);
        moved.or(Delta::between(self.score, earlier.score)).or(triggers).filter(|_| self.terms == earlier.terms)
    }
}

/// The cases whose result changed between two revisions, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flips {
    pub fixed: Vec<(String, Delta)>,
    pub broke: Vec<(String, Delta)>,
    /// Over all cases that both revisions ran.
    pub overall: Option<Delta>,
}

impl Flips {
    /// A case is fixed when it now always passes and did not before, and broken the other way round.
    pub fn of(cases: impl IntoIterator<Item = (String, Delta)>) -> Self {
        let cases: Vec<_> = cases.into_iter().collect();
        let turned = |to_passing: bool| {
            let turned = |delta: &Delta| {
                reaches(delta.of.mean, 1.0) == to_passing && reaches(delta.against.mean, 1.0) != to_passing
            };
            cases.iter().filter(|(_, delta)| turned(delta)).cloned().collect()
        };
        Self {
            fixed: turned(true),
            broke: turned(false),
            overall: Delta::across(cases.iter().map(|(_, delta)| *delta)),
        }
    }
}

impl Revision {
    pub fn against(&self, earlier: &Self) -> Flips {
        let compared =
            |(id, now): (&CaseId, &Standing)| Some((now.name.clone(), now.against(earlier.results.get(id)?)?));
        Flips::of(self.results.iter().filter_map(compared))
    }

    pub fn score(&self) -> Option<Rate> {
        Rate::across(self.results.values().filter_map(|standing| standing.score))
    }

    pub fn triggers(&self) -> Option<Rate> {
        Rate::across(self.results.values().filter_map(|standing| standing.triggers))
    }

    pub fn delta(&self) -> Option<Delta> {
        Delta::across(self.results.values().filter_map(|standing| Delta::between(standing.score, standing.baseline)))
    }
}

/// A file that differs between two revisions. A side is `None` where the file is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}
