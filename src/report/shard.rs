//! One machine's share of a suite, and what `merge` needs to know that shares belong together.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::arm_name::ArmName;
use super::build::ReportOptions;
use crate::engine::Board;
use crate::model::case::{Case, CaseId};
use crate::model::digest::Digest;
use crate::model::settings::Settings;
use crate::model::suite::Suite;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u16,
    pub count: u16,
}

impl Shard {
    /// Cases are dealt out in turn, since neighbours tend to take equally long.
    pub fn cases(self, suite: &Suite) -> Vec<CaseId> {
        suite.cases().skip(usize::from(self.index) - 1).step_by(self.count.into()).map(|case| case.id.clone()).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let parts = parts.filter(|(index, count)| (1..=*count).contains(index));
        parts.map(|(index, count)| Self { index, count }).ok_or("write K/N, with K from 1 to N, such as 2/4")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShardStamp {
    #[serde(flatten)]
    pub shard: Shard,
    pub cases_in_suite: usize,
    /// Hashes of all that must be equal between shards, by a name that a refusal can use. None holds a path, as
    /// each machine has its own checkout.
    pub basis: BTreeMap<String, Digest>,
}

impl ShardStamp {
    pub(super) fn new(shard: Shard, board: &Board, settings: &Settings, options: &ReportOptions) -> Self {
        let cases: Vec<_> = board.suite.cases().map(|case| definition(case)).collect();
        let arms: BTreeSet<_> = settings.comparisons.iter().map(ArmName::from).collect();
        let basis = [
            ("cases", Digest::of(&cases)),
            ("plugin files", board.status.revision),
            ("arms", Digest::of(&(arms, settings.selection.ablation))),
            ("choices of --together and --claude-md", Digest::of(&(board.suite.together, &board.suite.claude_md))),
            ("commits to compare with", Digest::of(&board.status.commits)),
            ("skills beside the plugin", Digest::of(&neighbouring_skills(board))),
            ("numbers of runs", Digest::of(&settings.runs)),
            ("models", Digest::of(&(&settings.model, settings.judge()))),
            ("grants", Digest::of(&settings.grants)),
            ("thresholds", Digest::of(&(options.threshold, options.min_delta))),
        ];
        Self { shard, cases_in_suite: cases.len(), basis: basis.map(|(name, hash)| (name.to_owned(), hash)).into() }
    }
}

/// The id and description of each skill in the arms with neighbours. A folder's name does not say what is in it.
fn neighbouring_skills(board: &Board) -> BTreeSet<(&str, Option<&str>)> {
    let cells = board.rows().flat_map(|row| &row.cells).filter(|cell| !cell.arm.neighbours.is_empty());
    cells.flat_map(|cell| cell.loaded.skills()).map(|skill| (&*skill.id, skill.description.as_deref())).collect()
}

fn definition(case: &Case) -> Digest {
    let scored = case.indicators(true);
    let graders: Vec<_> = case.graders.iter().map(|grader| (&grader.name, grader.weight, &grader.check)).collect();
    Digest::of(&(&case.id, &case.name, case.runs, &case.task, graders, scored, &case.mocks))
}
