//! An author's own verdicts on what a judge graded. They measure the judge, and never change a score.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::case::CaseId;
use super::digest::Digest;
use super::run::RunId;
use super::text::counted;
use super::verdict::{Outcome, Verdict};

/// In a case's folder.
pub const LABELS_FILE: &str = "judge-labels.jsonl";

/// What one run deserved from one judged grader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    pub grader: String,
    pub should_pass: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// What the judge said when the label was made.
    pub judge_passed: bool,
    /// Names the rubric and the judge of that verdict.
    pub judged_by: Digest,
    pub run: RunId,
    /// Scrubbed. `None` for an image, which can be judged again only while its run is stored.
    pub evidence: Option<JudgedText>,
}

/// One piece of what a judge is shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JudgedText {
    /// Such as `the last message`.
    pub title: String,
    pub text: String,
}

/// A label beside the verdict that today's rubric and judge give.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckedLabel {
    pub case: CaseId,
    pub label: Label,
    pub now: JudgeNow,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JudgeNow {
    Says {
        passed: bool,
        reason: String,
    },
    /// It costs a model call, so it waits for the case's next batch.
    NotAsked,
    /// The grader is gone, or reads something that the label does not hold.
    CannotBeAsked,
}

/// How a judge does on some labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agreement {
    /// The labels on which today's rubric and judge have given a verdict. The next three counts are of these.
    pub judged: usize,
    pub matched: usize,
    /// Those that the judge missed when they were made, and now matches.
    pub fixed: usize,
    /// Those that it matched then, and now misses.
    pub broken: usize,
    pub unjudged: usize,
}

impl JudgeNow {
    pub fn passed(&self) -> Option<bool> {
        if let Self::Says { passed, .. } = self { Some(*passed) } else { None }
    }
}

impl From<&Verdict> for JudgeNow {
    fn from(verdict: &Verdict) -> Self {
        if verdict.outcome == Outcome::Ungraded {
            return Self::NotAsked;
        }
        Self::Says { passed: verdict.passed(), reason: verdict.reason.clone() }
    }
}

impl Agreement {
    pub fn of<'a>(labels: impl IntoIterator<Item = &'a CheckedLabel>) -> Self {
        let mut agreement = Self::default();
        for CheckedLabel { label, now, .. } in labels {
            agreement.count(label.should_pass, label.judge_passed, now.passed());
        }
        agreement
    }

    /// Adds one label, with the judge's verdicts when it was made and now.
    pub fn count(&mut self, should_pass: bool, then: bool, now: Option<bool>) {
        let Some(now) = now else {
            self.unjudged += 1;
            return;
        };
        self.judged += 1;
        self.matched += usize::from(now == should_pass);
        self.fixed += usize::from(now == should_pass && then != should_pass);
        self.broken += usize::from(now != should_pass && then == should_pass);
    }

    pub fn is_empty(&self) -> bool {
        self.judged + self.unjudged == 0
    }
}

/// `The judge matches 4 of 5 labels (2 fixed, 1 broken)`.
impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.judged == 0 {
            return write!(f, "The judge has no verdict on {}", counted(self.unjudged, "label"));
        }
        write!(f, "The judge matches {} of {}", self.matched, counted(self.judged, "label"))?;
        let details = [(self.fixed, "fixed"), (self.broken, "broken"), (self.unjudged, "more not judged")];
        let details: Vec<_> =
            details.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        if details.is_empty() { Ok(()) } else { write!(f, " ({})", details.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agreement_counts_what_the_judge_says_now() {
        let mut agreement = Agreement::default();
        agreement.count(true, false, None);
        assert_eq!(agreement.to_string(), "The judge has no verdict on 1 label");
        for (should_pass, then, now) in
            [(true, false, true), (true, true, true), (false, false, true), (true, false, false)]
        {
            agreement.count(should_pass, then, Some(now));
        }
        assert_eq!(agreement.to_string(), "The judge matches 2 of 4 labels (1 fixed, 1 broken, 1 more not judged)");
    }
}
