//! The reuse rule: what each run is keyed by, and so which edits outdate it.

mod planner;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use self::planner::Planner;
use crate::model::activity::Activity;
use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId};
use crate::model::digest::Digest;
use crate::model::plugin::LoadedPlugins;
use crate::model::run::{Purpose, RunKey};
use crate::model::settings::Grants;
use crate::model::suite::Entry;
use crate::workspace::{Inputs, Snapshot};

/// One case in one arm, for one purpose.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId {
    pub case: CaseId,
    pub arm: Arm,
    pub purpose: Purpose,
}

pub struct CasePlan {
    pub entry: Arc<Entry>,
    /// It is a prompt that only one batch has.
    is_off_the_board: bool,
    /// Per grader, the name of its verdicts in the store.
    pub checks: Vec<Digest>,
    pub should_fire: Vec<String>,
    pub must_not_fire: Vec<String>,
    /// None for a case that does not load.
    pub cells: Vec<CellPlan>,
}

/// What one cell wants.
pub struct CellPlan {
    pub id: CellId,
    pub spec: Arc<RunSpec>,
    pub runs: u32,
    /// The graders that apply, each with its weight if it is scored.
    pub graders: Vec<(usize, Option<f64>)>,
    relevant_bodies: RelevantBodies,
}

/// All that starting a run takes, frozen, so that a save in mid-run cannot mix versions.
#[derive(Clone)]
pub struct RunSpec {
    pub case: Arc<Case>,
    pub arm: Arm,
    pub key: RunKey,
    /// The part of the key that comes from the case's and the skills' own files, bodies aside.
    files_key: Digest,
    /// The key's base without the other files, which outdate runs but do not stop those under way.
    restart_key: Digest,
    /// What its first request shares with others, for the prompt cache: the start, and the whole.
    pub prefixes: [Digest; 2],
    pub revision: Digest,
    pub skills: Arc<SkillSet>,
    /// `Err` if no run can start.
    pub inputs: Result<Arc<Inputs>, String>,
    pub grants: Grants,
    /// It has hooks, real servers or a scaffold, which run outside any sandbox.
    pub starts_programs: bool,
    /// What the agent must not read.
    pub hidden: Arc<[PathBuf]>,
    pub judge: String,
    pub cli_version: String,
    pub keep_temp: bool,
}

/// The plugins that a case loads in an arm. Most cases share one set, so it is hashed once.
pub struct SkillSet {
    pub snapshots: Vec<Arc<Snapshot>>,
    pub loaded: LoadedPlugins,
    always_loaded: Digest,
    other_files: Digest,
    /// What its hooks, and with real servers those, could read.
    readable_by_hooks: Digest,
    readable_by_servers: Digest,
    bodies: Arc<BTreeMap<String, Digest>>,
}

/// The skills that any run of a case, on any revision, has reached. If each run went by its own, a body edit would
/// rerun only those in which the skill fired, and so lower its rate.
#[derive(Clone, Debug, Default)]
pub struct ReachedSkills {
    /// Called, expanded, read or searched.
    touched: BTreeSet<String>,
    /// Those of them whose files a run may have seen before it called them, or without a call.
    seen_uncalled: BTreeSet<String>,
}

/// The skills whose bodies can shape a cell's runs.
enum RelevantBodies {
    All,
    Some {
        /// These, even if no run was seen to touch them; and all that one has.
        always: BTreeSet<String>,
        /// A probe stops at a call of one of these, before its body is read.
        deciding: BTreeSet<String>,
    },
}

/// The part of a cell's plan that saves change and settings do not.
pub struct CellFiles {
    files_key: Digest,
    bodies: Arc<BTreeMap<String, Digest>>,
    /// The graders, and the number of runs that the case asks for.
    grading: Digest,
}

impl RunSpec {
    pub fn cell(&self) -> CellId {
        CellId { case: self.case.id.clone(), arm: self.arm.clone(), purpose: self.key.purpose() }
    }
}

impl ReachedSkills {
    pub fn note(&mut self, activity: &Activity) {
        for skill in &activity.touched {
            self.touched.insert(skill.clone());
            if !activity.fired.iter().any(|(fired, turn)| fired == skill && *turn == 1) {
                self.seen_uncalled.insert(skill.clone());
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.touched.extend(other.touched.iter().cloned());
        self.seen_uncalled.extend(other.seen_uncalled.iter().cloned());
    }
}

impl CasePlan {
    pub fn files_of(&self, cell: &CellPlan) -> CellFiles {
        let RunSpec { case, files_key, key, .. } = &*cell.spec;
        let checks: Vec<_> = case.graders.iter().map(|grader| (&grader.check, grader.role)).collect();
        CellFiles { files_key: *files_key, bodies: key.bodies.clone(), grading: Digest::of(&(checks, case.runs)) }
    }
}

impl CellFiles {
    pub fn is_graded_alike(&self, other: &Self) -> bool {
        self.grading == other.grading
    }
}

impl CellPlan {
    /// Whether a run made under `made` is as good as one made under `wanted`.
    pub fn accepts(&self, wanted: &RunKey, made: &RunKey, reached: &ReachedSkills) -> bool {
        // A scored run goes to its end, so it answers any probe. A probe answers only the question it stopped for.
        made.base == wanted.base
            && (made.stop_rule.is_none() || made.stop_rule == wanted.stop_rule)
            && self.has_same_bodies(&wanted.bodies, &made.bodies, reached)
    }

    /// Whether runs started for `earlier` are still worth finishing.
    pub fn continues(&self, earlier: &RunSpec, reached: &ReachedSkills) -> bool {
        earlier.restart_key == self.spec.restart_key
            && earlier.key.stop_rule == self.spec.key.stop_rule
            && self.has_same_bodies(&self.spec.key.bodies, &earlier.key.bodies, reached)
    }

    pub fn is_outdated_since(&self, earlier: &CellFiles, reached: &ReachedSkills) -> bool {
        earlier.files_key != self.spec.files_key
            || !self.has_same_bodies(&self.spec.key.bodies, &earlier.bodies, reached)
    }

    fn has_same_bodies(
        &self,
        one: &BTreeMap<String, Digest>,
        other: &BTreeMap<String, Digest>,
        reached: &ReachedSkills,
    ) -> bool {
        match &self.relevant_bodies {
            RelevantBodies::All => std::ptr::eq(one, other) || one == other,
            RelevantBodies::Some { always, deciding } => {
                let mut relevant =
                    always.iter().chain(reached.touched.difference(deciding)).chain(&reached.seen_uncalled);
                relevant.all(|skill| one.get(skill) == other.get(skill))
            }
        }
    }
}
