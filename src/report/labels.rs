//! How the judge does on the author's labels. None of it bears on a score or on whether a report passes.

use serde::{Deserialize, Serialize};

use super::document::{CaseReport, Report};
use crate::model::label::{Agreement, CheckedLabel, JudgeNow};
use crate::model::run::RunId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelReport {
    pub grader: String,
    pub run: RunId,
    pub should_pass: bool,
    pub note: String,
    /// When the label was made.
    pub judge_passed: bool,
    /// With today's rubric and judge. Absent if that could not be found out.
    pub judge_passes: Option<bool>,
    pub judge_reason: Option<String>,
}

impl LabelReport {
    /// `the judge flipped to PASS, as labelled`.
    pub fn agreement_text(&self) -> String {
        let word = |passed| if passed { "PASS" } else { "FAIL" };
        let label = word(self.should_pass);
        let Some(passes) = self.judge_passes else { return format!("labelled {label}, and not judged") };
        let flipped = if passes == self.judge_passed { "says" } else { "flipped to" };
        if passes == self.should_pass {
            format!("the judge {flipped} {label}, as labelled")
        } else {
            format!("the judge {flipped} {}, but it is labelled {label}", word(passes))
        }
    }

    pub fn is_matched(&self) -> Option<bool> {
        self.judge_passes.map(|passes| passes == self.should_pass)
    }
}

impl Report {
    pub fn add_labels(&mut self, labels: &[CheckedLabel]) {
        for CheckedLabel { case, label, now } in labels {
            let Some(case) = self.cases.iter_mut().find(|each| each.dir == *case) else { continue };
            case.labels.push(LabelReport {
                grader: label.grader.clone(),
                run: label.run,
                should_pass: label.should_pass,
                note: label.note.clone(),
                judge_passed: label.judge_passed,
                judge_passes: now.passed(),
                judge_reason: if let JudgeNow::Says { reason, .. } = now { Some(reason.clone()) } else { None },
            });
        }
        self.aggregates.labels = agreement(&self.cases);
    }

    /// The labels that the judge misses, and those on which it has flipped.
    pub fn notable_labels(&self) -> impl Iterator<Item = (&CaseReport, &LabelReport)> {
        let all = self.cases.iter().flat_map(|case| case.labels.iter().map(move |label| (case, label)));
        all.filter(|(_, label)| {
            label.judge_passes.is_some_and(|now| now != label.should_pass || now != label.judge_passed)
        })
    }
}

/// `None` without labels.
pub(super) fn agreement(cases: &[CaseReport]) -> Option<Agreement> {
    let mut agreement = Agreement::default();
    for label in cases.iter().flat_map(|case| &case.labels) {
        agreement.count(label.should_pass, label.judge_passed, label.judge_passes);
    }
    if agreement.is_empty() { None } else { Some(agreement) }
}
