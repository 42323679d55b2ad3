//! `report.html`: one page with no script and no request. The templates are in `assets/report`.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use askama::Template;
use askama::filters::{Escaper, Html};
use similar::ChangeTag;

use super::arm_name::ArmName;
use super::change::DescriptionChange;
use super::document::{CaseReport, GraderReport, Report, RunReport, VerdictReport};
use super::figures::DeltaReport;
use super::outcome::FailureReason;
use super::page_steps::{self, PageStepKind};
use crate::model::diff;
use crate::model::stats::{Flip, Reading};
use crate::model::text::{counted, one_line, printable};
use crate::view::Mark;

/// So many cases that do not pass start unfolded.
const OPEN_CASES: usize = 5;
const PROMPT_BYTES: usize = 8_000;

#[derive(Template)]
#[template(path = "report.html", config = "assets/askama.toml")]
struct HtmlPage<'a> {
    report: &'a Report,
    failures: Vec<FailureReason>,
    /// The indices of the cases that start unfolded.
    open: Vec<usize>,
    /// The most that is shown of what one judge read.
    evidence_bytes: usize,
}

pub(super) fn render(report: &Report) -> Result<String> {
    let troubled = report.cases.iter().enumerate().filter(|(_, case)| case.mark() != Mark::Pass);
    let page = HtmlPage {
        report,
        failures: report.failures(),
        open: troubled.map(|(index, _)| index).take(OPEN_CASES).collect(),
        evidence_bytes: page_steps::allowance(report.runs().map(|run| run.graders.len()).sum()) / 2,
    };
    Ok(page.render()?)
}

/// Every value in a template passes through this.
#[derive(Clone, Copy)]
pub(super) struct AsText;

impl Escaper for AsText {
    fn write_escaped_str<W: fmt::Write>(&self, page: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(page, &printable(text))
    }
}

impl HtmlPage<'_> {
    /// Says so if the suite's Δ against this arm leaves some cases out.
    fn scope_of_delta(&self, arm: &ArmName) -> String {
        let cases = self.report.pairing(arm).cases;
        if cases < self.report.cases.len() {
            format!(", on the {} with a Δ", counted(cases, "case"))
        } else {
            String::new()
        }
    }
}

fn listed(names: &BTreeSet<String>) -> String {
    Vec::from_iter(names.iter().map(String::as_str)).join(", ")
}

impl DescriptionChange {
    fn words(&self) -> Vec<(ChangeTag, String)> {
        diff::word_changes(self.before.as_deref().unwrap_or_default(), self.after.as_deref().unwrap_or_default())
    }
}

impl DeltaReport {
    /// Where the interval's ends and the value lie on a scale from −1 to +1, as CSS variables.
    fn plot(&self) -> String {
        let [low, value, high] = [self.interval.low, self.value, self.interval.high].map(|at| (at + 1.0) * 50.0);
        format!("--low:{low:.1}%;--value:{value:.1}%;--high:{high:.1}%")
    }

    fn tone(&self) -> &'static str {
        match self.between.reading() {
            Reading::LikelyBetter => "pass",
            Reading::LikelyWorse => "fail",
            Reading::WithinNoise => "noise",
            Reading::BothPass | Reading::BothFallShort | Reading::BothFail => "level",
        }
    }
}

impl CaseReport {
    fn prompt(&self) -> String {
        page_steps::shorten(&self.prompt_markdown, PROMPT_BYTES)
    }
}

impl GraderReport {
    /// What it asks for.
    fn rule(&self) -> String {
        let keys = self.config.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "");
        let keys =
            keys.map(|(key, value)| format!("{key}: {}", value.as_str().map_or(value.to_string(), str::to_owned)));
        page_steps::shorten(&keys.collect::<Vec<_>>().join("\n"), PROMPT_BYTES)
    }

    fn is_indicator(&self, case: &CaseReport) -> bool {
        case.arms.runs().filter_map(|run| run.verdict(self)).any(|verdict| !verdict.scored)
    }
}

impl RunReport {
    fn verdict(&self, grader: &GraderReport) -> Option<&VerdictReport> {
        self.graders.iter().find(|verdict| verdict.name == grader.name)
    }

    fn mark(&self) -> Mark {
        Mark::of(self.counted.then_some(self.passed))
    }
}

impl VerdictReport {
    fn mark(&self) -> Mark {
        Mark::of(self.graded.then_some(self.passed))
    }

    fn other_reasons(&self) -> impl Iterator<Item = &String> {
        self.judge_reasons.iter().filter(|reason| !reason.is_empty() && **reason != self.explanation)
    }
}

impl PageStepKind {
    fn class(self) -> &'static str {
        match self {
            Self::Reply => "reply",
            Self::Skill => "skill",
            Self::Call => "call",
            Self::FailedCall => "call failed",
            Self::Aside => "aside",
        }
    }
}
