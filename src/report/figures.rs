//! Each arm's score and cost, and the plugin's lead over it, with intervals.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::arm_name::ArmName;
use super::document::{CaseAggregates, CaseReport, Report, SuiteAggregates};
use super::labels;
use crate::engine::{Cell, Row};
use crate::model::arm::Arm;
use crate::model::stats::{Delta, Interval, Rate};

/// One arm of a case or of the suite. Arms stand side by side and are never pooled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArmFigures {
    pub arm: ArmName,
    pub runs: usize,
    pub runs_counted: usize,
    pub runs_passed: usize,
    pub cost_usd: f64,
    pub tokens: u64,
    /// Absent if no run counts.
    pub score: Option<ScoreReport>,
    /// The with-arm minus this one.
    pub delta: Option<DeltaReport>,
    /// There is no Δ, because the graders only ask whether the plugin acted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub foregone: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ScoreReport {
    #[serde(flatten)]
    pub rate: Rate,
    #[serde(flatten)]
    pub interval: Interval,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeltaReport {
    pub value: f64,
    #[serde(flatten)]
    pub interval: Interval,
    pub reading: String,
    #[serde(flatten)]
    pub between: Delta,
}

impl From<Rate> for ScoreReport {
    fn from(rate: Rate) -> Self {
        Self { rate, interval: rate.interval() }
    }
}

impl From<Delta> for DeltaReport {
    fn from(between: Delta) -> Self {
        Self { value: between.value(), interval: between.interval(), reading: between.reading().to_string(), between }
    }
}

impl DeltaReport {
    /// How to read it between two versions of the plugin.
    pub fn change_reading(&self) -> &str {
        if self.value == 0.0 { "no change" } else { &self.reading }
    }
}

/// `+0.50 (-0.06 to 0.94)`.
impl fmt::Display for DeltaReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.between, self.interval)
    }
}

/// `0.67 (0.21 to 0.94)`.
impl fmt::Display for ScoreReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} ({})", self.rate.mean, self.interval)
    }
}

impl ArmFigures {
    fn of(row: &Row, cell: &Cell) -> Self {
        let usage = cell.usage();
        Self {
            arm: ArmName::from(&cell.arm),
            runs: cell.runs().count(),
            runs_counted: cell.runs().filter(|run| run.score().is_some()).count(),
            runs_passed: cell.runs().filter(|run| run.passed()).count(),
            cost_usd: usage.usd,
            tokens: usage.tokens,
            score: cell.score().map(ScoreReport::from),
            delta: if cell.arm == Arm::WITH { None } else { row.delta(&cell.arm).map(DeltaReport::from) },
            foregone: row.is_foregone(&cell.arm),
        }
    }

    fn across<'a>(arm: &ArmName, cases: impl Iterator<Item = &'a CaseReport> + Clone) -> Self {
        let each = || cases.clone().filter_map(|case| case.figures(arm));
        Self {
            arm: arm.clone(),
            runs: each().map(|case| case.runs).sum(),
            runs_counted: each().map(|case| case.runs_counted).sum(),
            runs_passed: each().map(|case| case.runs_passed).sum(),
            cost_usd: each().map(|case| case.cost_usd).sum(),
            tokens: each().map(|case| case.tokens).sum(),
            score: Rate::across(each().filter_map(|case| Some(case.score?.rate))).map(ScoreReport::from),
            delta: Delta::across(each().filter_map(|case| Some(case.delta.as_ref()?.between))).map(DeltaReport::from),
            foregone: each().all(|case| case.foregone),
        }
    }

    /// `0.67`, or a dash if no run counts.
    pub fn mean(&self) -> String {
        self.score.map_or_else(|| "–".to_owned(), |score| format!("{:.2}", score.rate.mean))
    }

    /// How to read its Δ, or why it has none.
    pub fn reading(&self) -> &str {
        match &self.delta {
            Some(delta) => &delta.reading,
            None if self.foregone => "no outcome is graded",
            None => "not measured",
        }
    }

    /// Neither the plugin as it is nor the baseline.
    pub fn is_comparison(&self) -> bool {
        matches!(self.arm, ArmName::Other(_))
    }
}

impl CaseAggregates {
    /// Takes the row's scored cells that have runs.
    pub(super) fn of(row: &Row, cells: &[&Cell]) -> Self {
        let cell = |arm: Arm| cells.iter().find(|cell| cell.arm == arm);
        let pass_rate = |cell: &&Cell| mean(cell.pass_rate());
        // The format gives a Δ even where it is foregone.
        let delta = Delta::between(row.score(&Arm::WITH), row.score(&Arm::WITHOUT));
        Self {
            score: mean(row.score(&Arm::WITH)),
            pass_rate: cell(Arm::WITH).map_or(0.0, pass_rate),
            score_without: delta.map(|delta| delta.against.mean),
            pass_rate_without: cell(Arm::WITHOUT).map(pass_rate),
            delta: delta.map(Delta::value),
            by_arm: cells.iter().map(|cell| ArmFigures::of(row, cell)).collect(),
        }
    }
}

impl SuiteAggregates {
    pub(super) fn of(cases: &[CaseReport]) -> Self {
        let arms: BTreeSet<_> = cases.iter().flat_map(|case| &case.aggregates.by_arm).map(|each| &each.arm).collect();
        let measured = || cases.iter().filter(|case| case.with().is_some_and(|with| with.score.is_some()));
        Self {
            cases_total: cases.len(),
            cases_passed: cases.iter().filter(|case| case.passed).count(),
            overall_score: mean(Rate::of(measured().map(|case| case.aggregates.score))),
            overall_pass_rate: mean(Rate::of(measured().map(|case| case.aggregates.pass_rate))),
            mean_delta: Rate::of(cases.iter().filter_map(|case| case.aggregates.delta)).map(|delta| delta.mean),
            by_arm: arms.into_iter().map(|arm| ArmFigures::across(arm, cases.iter())).collect(),
            labels: labels::agreement(cases),
        }
    }

    pub fn figures(&self, arm: &ArmName) -> Option<&ArmFigures> {
        self.by_arm.iter().find(|figures| figures.arm == *arm)
    }

    pub fn with(&self) -> Option<&ArmFigures> {
        self.figures(&ArmName::With)
    }

    /// The arms that the plugin is compared with, the baseline first.
    pub fn compared(&self) -> impl Iterator<Item = &ArmFigures> {
        self.by_arm.iter().filter(|figures| figures.arm != ArmName::With)
    }
}

/// The with-arm and one other over the cases that have a Δ between them, so that the three figures add up.
pub struct Pairing {
    pub cases: usize,
    pub with: ArmFigures,
    pub other: ArmFigures,
}

impl Report {
    pub fn pairing(&self, other: &ArmName) -> Pairing {
        let paired = self.cases.iter().filter(|case| case.figures(other).is_some_and(|other| other.delta.is_some()));
        Pairing {
            cases: paired.clone().count(),
            with: ArmFigures::across(&ArmName::With, paired.clone()),
            other: ArmFigures::across(other, paired),
        }
    }
}

impl CaseReport {
    pub fn figures(&self, arm: &ArmName) -> Option<&ArmFigures> {
        self.aggregates.by_arm.iter().find(|figures| figures.arm == *arm)
    }

    pub fn with(&self) -> Option<&ArmFigures> {
        self.figures(&ArmName::With)
    }
}

/// The format has no way to say "not measured" here; `byArm` does.
fn mean(rate: Option<Rate>) -> f64 {
    rate.map_or(0.0, |rate| rate.mean)
}
