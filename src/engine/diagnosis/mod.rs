//! Why a case came out as it did. It costs nothing: it reads the findings, the listing and the runs' records.

mod cause;
mod choice;
mod outcome;
mod trace;

use std::sync::Arc;

pub use cause::{Cause, CauseKind};

use super::board::Board;
use super::results::{Cell, Firing, Row, Run};
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::plugin::{Component, Plugin};
use crate::model::run::Purpose;
use crate::model::text::counted;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    /// The likeliest first. A case that passes has none, unless there is a reason to doubt the pass.
    pub causes: Vec<Cause>,
}

impl Diagnosis {
    /// From the runs with the plugin. As a probe, the case is asked only which skills fired.
    pub fn of(row: &Row, purpose: Purpose, board: &Board) -> Self {
        let Some(seen) = Observations::of(row, purpose, board) else { return Self::default() };
        let mut causes = choice::causes(&seen);
        causes.extend(trace::causes(&seen));
        if purpose == Purpose::Score {
            causes.extend(outcome::causes(&seen));
        }
        causes.extend(outcome::lost(&seen));
        causes.sort_by_key(|cause| cause.kind);
        Self { causes }
    }

    pub fn likeliest(&self) -> Option<&Cause> {
        self.causes.first()
    }
}

/// All that is known of one case in the with-arm.
struct Observations<'a> {
    row: &'a Row,
    case: &'a Case,
    board: &'a Board,
    /// The cell of the purpose that was asked about, or the probes if only they have run.
    cell: &'a Cell,
    firing: Firing,
}

impl<'a> Observations<'a> {
    fn of(row: &'a Row, purpose: Purpose, board: &'a Board) -> Option<Self> {
        let with_runs = |purpose| row.cell(&Arm::WITH, purpose).filter(|cell| cell.runs().next().is_some());
        let cell = with_runs(purpose).or_else(|| with_runs(Purpose::Probe))?;
        let firing = Firing::in_arm(row, &Arm::WITH).unwrap_or_default();
        Some(Self { row, case: row.case()?, board, cell, firing })
    }

    fn counted_runs(&self) -> impl Iterator<Item = &'a Run> + use<'a> {
        let purpose = self.cell.purpose;
        self.cell.runs().filter(move |run| run.succeeded(purpose).is_some())
    }

    fn failed_runs(&self) -> impl Iterator<Item = &'a Run> + use<'a> {
        let purpose = self.cell.purpose;
        self.cell.runs().filter(move |run| run.succeeded(purpose) == Some(false))
    }

    /// A run failed, or the skills did not do as expected, which need not lower the score.
    fn went_wrong(&self) -> bool {
        self.firing.correct < self.firing.runs || self.failed_runs().next().is_some()
    }

    fn plugins(&self) -> &'a [Arc<Plugin>] {
        self.cell.loaded.plugins()
    }

    fn skill(&self, id: &str) -> Option<&'a Component> {
        self.cell.loaded.skill(id)
    }

    fn command_in_place_of(&self, skill: &Component) -> Option<&'a Component> {
        let mut components = self.plugins().iter().flat_map(|plugin| &plugin.components);
        components.find(|each| skill.is_shadowed_by(each))
    }

    /// Those with one of these codes, about this case or the plugins that it loads.
    fn findings(&self, codes: &[Code]) -> Vec<&'a Diagnostic> {
        let mut found = Vec::new();
        for finding in self.board.findings.iter().filter(|finding| codes.contains(&finding.diagnostic.code)) {
            let bears_on_case = match &finding.case {
                Some(case) => *case == self.case.id,
                None => self.plugins().iter().any(|plugin| finding.diagnostic.place.file.starts_with(&plugin.root)),
            };
            if bears_on_case {
                found.push(&finding.diagnostic);
            }
        }
        found
    }

    /// The first with one of these codes in the skill's own file.
    fn finding_on(&self, skill: &Component, codes: &[Code]) -> Option<&'a Diagnostic> {
        self.findings(codes).into_iter().find(|finding| finding.place.file == skill.place.file)
    }
}

/// `1 of 3 runs`.
fn share(times: usize, runs: usize) -> String {
    format!("{times} of {}", counted(runs, "run"))
}
