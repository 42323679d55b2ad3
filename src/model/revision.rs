//! The plugin as it was at one save, and how it did.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::case::CaseId;
use super::change::{CasePart, Change, Setting};
use super::digest::Digest;
use super::run::Series;
use super::stats::{Delta, Flip, Rate};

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
    pub results: BTreeMap<CaseId, CaseResult>,
    /// What the runs made on it cost.
    pub spent_usd: f64,
    /// When the files last went back to it, as by an undo.
    #[serde(default)]
    pub returned: Option<Timestamp>,
    /// Given by the user.
    #[serde(default)]
    pub name: Option<String>,
    /// The commit that was checked out when it was saved. Its files may differ from that commit's.
    #[serde(default)]
    pub commit: Option<String>,
    /// Oldest first.
    #[serde(default)]
    pub remeasured: Vec<Remeasurement>,
}

/// Results were replaced with no edit to the plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remeasurement {
    pub at: Timestamp,
    /// What had changed, such as `casual-ask graders` or `the judge`.
    pub changes: Vec<String>,
    /// The revision's figures until then.
    pub score: Option<Rate>,
    pub triggers: Option<Rate>,
}

/// How one case did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    /// The prompt, graders and model. Scores with different terms cannot be compared.
    pub terms: Digest,
    pub score: Option<Rate>,
    pub baseline: Option<Rate>,
    /// The share of probes in which the skills did as expected.
    pub triggers: Option<Rate>,
    /// As `terms`, with only the trigger graders.
    #[serde(default)]
    pub trigger_terms: Option<Digest>,
    /// The series that were last shown for it, in any arm.
    #[serde(default)]
    pub series: Vec<Series>,
    #[serde(default)]
    pub conditions: Option<Conditions>,
}

/// What a result depends on besides the plugin, in parts that can be named.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub prompt: Digest,
    /// The prompt and all else that the case asks of the agent.
    pub task: Digest,
    pub graders: Digest,
    pub grants: Digest,
    /// `None` for a case with no judged grader.
    pub judge: Option<String>,
    pub cli_version: String,
    pub model_asked: Option<String>,
    pub model_answering: Option<String>,
}

/// A case's results as one process sees them, which may be a narrower view than an earlier one had.
pub struct Measurement {
    pub result: CaseResult,
    /// Every wanted run of the with-arm has a score.
    pub is_scored_in_full: bool,
    pub is_probed_in_full: bool,
    /// Without a baseline arm the indicators are scored too, so the score means something else.
    pub has_baseline_arm: bool,
}

impl CaseResult {
    /// Trigger rates if both have them and they differ, since scores leave indicators out; otherwise scores.
    pub fn against(&self, earlier: &Self) -> Option<Delta> {
        let triggers = self.triggers_against(earlier);
        triggers.filter(|delta| delta.value() != 0.0).or(self.score_against(earlier)).or(triggers)
    }

    /// `None` unless both have a score, on the same terms.
    pub fn score_against(&self, earlier: &Self) -> Option<Delta> {
        if self.terms == earlier.terms { Delta::between(self.score, earlier.score) } else { None }
    }

    pub fn triggers_against(&self, earlier: &Self) -> Option<Delta> {
        let has_same_terms = match (self.trigger_terms, earlier.trigger_terms) {
            (Some(now), Some(then)) => now == then,
            _ => self.terms == earlier.terms,
        };
        if has_same_terms { Delta::between(self.triggers, earlier.triggers) } else { None }
    }

    /// Takes each figure that is at least as well founded as the one that it replaces.
    pub fn merge(&mut self, measured: Measurement) {
        let new = measured.result;
        let replaces = |old: Option<Rate>, new: Option<Rate>, has_new_terms: bool, is_full: bool| match (old, new) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(old), Some(new)) => new.n >= old.n || (has_new_terms && is_full),
        };
        let has_new_terms = self.terms != new.terms;
        let drops_baseline = self.baseline.is_some() && !measured.has_baseline_arm && !has_new_terms;
        let takes_score = !drops_baseline && replaces(self.score, new.score, has_new_terms, measured.is_scored_in_full);
        if takes_score || self.score.is_none() {
            if has_new_terms || replaces(self.baseline, new.baseline, false, false) {
                self.baseline = new.baseline;
            }
            self.score = new.score;
            self.terms = new.terms;
        }
        let has_new_trigger_terms = self.trigger_terms != new.trigger_terms;
        let takes_triggers = replaces(self.triggers, new.triggers, has_new_trigger_terms, measured.is_probed_in_full);
        if takes_triggers {
            self.triggers = new.triggers;
            self.trigger_terms = new.trigger_terms;
        }
        if takes_score || (takes_triggers && self.score.is_none()) {
            self.conditions = new.conditions;
        }
        self.name = new.name;
        self.series = new.series;
    }
}

impl Conditions {
    pub fn changes_since(&self, earlier: &Self, id: &CaseId, name: &str) -> Vec<Change> {
        let in_case = |part| Change::Case { id: id.clone(), name: name.to_owned(), part };
        let mut changes = Vec::new();
        if self.prompt != earlier.prompt {
            changes.push(in_case(CasePart::Prompt));
        } else if self.task != earlier.task {
            changes.push(in_case(CasePart::Settings));
        }
        if self.graders != earlier.graders {
            changes.push(in_case(CasePart::Graders));
        } else if self.judge != earlier.judge {
            changes.push(Change::Setting(Setting::Judge));
        }
        if self.grants != earlier.grants {
            changes.push(Change::Setting(Setting::Grants));
        }
        // With no CLI there is no version to compare.
        if self.cli_version != earlier.cli_version && !self.cli_version.is_empty() {
            changes.push(Change::Cli { from: earlier.cli_version.clone(), to: self.cli_version.clone() });
        }
        if self.model_asked != earlier.model_asked {
            changes.push(Change::Setting(Setting::Model));
        } else if let (Some(from), Some(to)) = (&earlier.model_answering, &self.model_answering)
            && from != to
        {
            changes.push(Change::Model { from: from.clone(), to: to.clone() });
        }
        changes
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
    pub fn of(cases: impl IntoIterator<Item = (String, Delta)>) -> Self {
        let cases: Vec<_> = cases.into_iter().collect();
        let turned = |flip| cases.iter().filter(|(_, delta)| delta.flip() == Some(flip)).cloned().collect();
        Self {
            fixed: turned(Flip::Fixed),
            broke: turned(Flip::Broken),
            overall: Delta::across(cases.iter().map(|(_, delta)| *delta)),
        }
    }
}

impl Revision {
    /// When it last became the current revision.
    pub fn current_since(&self) -> Timestamp {
        self.returned.unwrap_or(self.saved)
    }

    pub fn against(&self, earlier: &Self) -> Flips {
        let compared =
            |(id, now): (&CaseId, &CaseResult)| Some((now.name.clone(), now.against(earlier.results.get(id)?)?));
        Flips::of(self.results.iter().filter_map(compared))
    }

    pub fn score(&self) -> Option<Rate> {
        Rate::across(self.results.values().filter_map(|result| result.score))
    }

    pub fn triggers(&self) -> Option<Rate> {
        Rate::across(self.results.values().filter_map(|result| result.triggers))
    }

    pub fn delta(&self) -> Option<Delta> {
        Delta::across(self.results.values().filter_map(|result| Delta::between(result.score, result.baseline)))
    }
}

/// The series that the user saw last for a case.
pub fn last_seen<'a>(revisions: &'a [Revision], case: &CaseId) -> &'a [Series] {
    let results = revisions.iter().filter_map(|revision| Some((revision.current_since(), revision.results.get(case)?)));
    results.max_by_key(|(since, _)| *since).map_or(&[], |(_, result)| &result.series)
}

/// A file that differs between two revisions. A side is `None` where the file is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each figure is passes of runs, out of three wanted.
    fn measured(terms: &str, [score, baseline, triggers]: [(usize, usize); 3], has_baseline_arm: bool) -> Measurement {
        let [score, baseline, triggers] = [score, baseline, triggers].map(|(passes, runs)| Rate::share(passes, runs));
        let is_full = |rate: Option<Rate>| rate.is_some_and(|rate| rate.n >= 3.0);
        let result = CaseResult { terms: Digest::of_bytes(terms), score, baseline, triggers, ..CaseResult::default() };
        Measurement {
            result,
            is_scored_in_full: is_full(score),
            is_probed_in_full: is_full(triggers),
            has_baseline_arm,
        }
    }

    #[test]
    fn a_narrower_view_replaces_nothing() {
        const NONE: (usize, usize) = (0, 0);
        let stored = [(2, 4), (1, 4), (4, 4)];
        for (why, terms, seen, has_baseline_arm, expected) in [
            ("only probes", "a", [NONE, NONE, (0, 4)], true, [(2, 4), (1, 4), (0, 4)]),
            ("fewer runs", "a", [(1, 1), (1, 1), (0, 1)], true, stored),
            ("no baseline arm", "a", [(4, 4), NONE, (4, 4)], false, stored),
            ("the baseline was not picked", "a", [(4, 4), NONE, (4, 4)], true, [(4, 4), (1, 4), (4, 4)]),
            ("a judge that gives no verdict", "b", [NONE, NONE, (4, 4)], true, stored),
            ("a new grader, on some runs", "b", [(1, 1), NONE, (4, 4)], true, stored),
            ("a new grader, in full", "b", [(3, 3), NONE, (4, 4)], true, [(3, 3), NONE, (4, 4)]),
        ] {
            let mut result = measured("a", stored, true).result;
            result.merge(measured(terms, seen, has_baseline_arm));
            let expected = expected.map(|(passes, runs)| Rate::share(passes, runs));
            assert_eq!([result.score, result.baseline, result.triggers], expected, "{why}");
        }
    }
}
