//! A pull request's evidence: what changed in the skills, and what that did to the results.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arm_name::ArmName;
use super::branch::{self, Branch, FileEdit};
use super::figures::DeltaReport;
use super::gather::ChangeBasis;
use crate::engine::{Cell, Firing, FiringCount, Row, SkillFiring};
use crate::model::arm::Arm;
use crate::model::diff::flat;
use crate::model::plugin::Component;
use crate::model::run::Purpose;
use crate::model::stats::{Delta, Flip, Rate};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChangeReport {
    /// The arm that stands for "before". Absent if there is no earlier version to compare with.
    pub base: Option<ArmName>,
    pub branch: Option<Branch>,
    /// By skill id, for those whose description changed.
    pub descriptions: BTreeMap<String, DescriptionChange>,
    /// The cases that were measured both before and now.
    pub cases: Vec<CaseChange>,
    /// By skill id.
    pub skills: BTreeMap<String, SkillChange>,
}

/// A side is absent where the skill is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DescriptionChange {
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseChange {
    pub case: String,
    pub prompt: String,
    /// The share of runs in which the skills fired as expected, now against before.
    pub triggers: Option<Delta>,
    pub score: Option<Delta>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SkillChange {
    /// Today's skill over all prompts.
    pub now: SkillFiring,
    /// This and `after` are over the prompts that were measured on both versions.
    pub before: SkillFiring,
    pub after: SkillFiring,
}

/// One thing that was measured on both versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Measure {
    #[strum(to_string = "Right skill")]
    Triggers,
    #[strum(to_string = "Score")]
    Score,
}

const MEASURES: [Measure; 2] = [Measure::Triggers, Measure::Score];

/// A case that now always passes and did not, or the other way round.
pub struct FlippedCase<'a> {
    pub flip: Flip,
    pub case: &'a CaseChange,
    /// The measures on which it flipped that way.
    pub deltas: Vec<(Measure, Delta)>,
}

/// An earlier version of the skills, and the runs that are known of it.
#[derive(Clone, Debug)]
pub struct Before {
    pub arm: Arm,
    /// A case may have one row for its probes and another for its scored runs.
    pub rows: Vec<Arc<Row>>,
}

impl ChangeReport {
    pub fn new(rows: &[Arc<Row>], basis: &ChangeBasis) -> Self {
        let (before, branch) = (basis.before.as_ref(), basis.branch.clone());
        let mut earlier = HashMap::new();
        if let Some(Before { arm, rows }) = before {
            for row in rows {
                for cell in row.cells.iter().filter(|cell| cell.arm == *arm) {
                    earlier.insert((&row.entry.id, cell.purpose), (&**row, cell));
                }
            }
        }
        let mut change = Self { base: before.map(|before| (&before.arm).into()), branch, ..Self::default() };
        for row in rows {
            let [probes, scored] =
                [Purpose::Probe, Purpose::Score].map(|purpose| earlier.get(&(&row.entry.id, purpose)));
            if let (Some((_, old)), Some(new)) =
                (probes.or(scored), row.cells.iter().find(|cell| cell.arm == Arm::WITH))
            {
                change.note_descriptions(old, new);
            }
            let triggers = change.count_firing(row, probes.copied());
            let score = scored.and_then(|(_, old)| compared(row.scored(&Arm::WITH)?, old, Cell::score));
            if let Some(case) = row.case()
                && (triggers.is_some() || score.is_some())
            {
                change.cases.push(CaseChange {
                    case: case.name.clone(),
                    prompt: case.task.prompt.clone(),
                    triggers,
                    score,
                });
            }
        }
        change
    }

    fn note_descriptions(&mut self, old: &Cell, new: &Cell) {
        for skill in old.loaded.skills().chain(new.loaded.skills()) {
            let [before, after] = [old, new].map(|cell| cell.loaded.skill(&skill.id).map(description));
            if before != after {
                self.descriptions.insert(skill.id.clone(), DescriptionChange { before, after });
            }
        }
    }

    /// Adds one prompt to its skills' counts, and returns how its share of correct runs moved.
    fn count_firing(&mut self, row: &Row, earlier: Option<(&Row, &Cell)>) -> Option<Delta> {
        let new = row.cell(&Arm::WITH, Purpose::Probe)?;
        let after = Firing::of(row, new.runs());
        let before = earlier.map(|(old_row, old)| Firing::of(old_row, old.runs()));
        let delta = match earlier {
            Some((_, old)) if !share_runs(new, old) => {
                Delta::between(after.rate(), before.as_ref().and_then(Firing::rate))
            }
            _ => None,
        };
        for skill in new.loaded.skills() {
            let now = after.of_skill(row, &skill.id);
            if now == SkillFiring::default() {
                continue;
            }
            let counts = self.skills.entry(skill.id.clone()).or_default();
            counts.now += now;
            if let (Some(_), Some(before)) = (delta, &before) {
                counts.before += before.of_skill(row, &skill.id);
                counts.after += now;
            }
        }
        delta
    }

    /// Each shard knows the whole branch, and its own cases.
    pub(super) fn join(&mut self, shard: Self) {
        self.descriptions.extend(shard.descriptions);
        self.cases.extend(shard.cases);
        self.cases.sort_by(|a, b| a.case.cmp(&b.case));
        for (skill, theirs) in shard.skills {
            let ours = self.skills.entry(skill).or_default();
            ours.now += theirs.now;
            ours.before += theirs.before;
            ours.after += theirs.after;
        }
    }

    /// What the change is measured against, for a heading.
    pub fn base_name(&self) -> Option<String> {
        match (&self.base, &self.branch) {
            (None, _) => None,
            (Some(arm), Some(branch)) if arm.as_str().ends_with(&branch.base_commit) => {
                Some(format!("commit {}", branch::short(&branch.base_commit)))
            }
            (Some(arm), Some(branch)) => Some(format!("{arm} ({})", branch::short(&branch.base_commit))),
            (Some(arm), None) => Some(arm.to_string()),
        }
    }

    /// Whether the skills differ from the base's, and nothing says what that did.
    pub fn is_unmeasured(&self) -> bool {
        let skills_changed =
            self.branch.iter().flat_map(|branch| &branch.skill_files).any(|file| file.change != FileEdit::Added);
        self.cases.is_empty() && (skills_changed || !self.descriptions.is_empty())
    }

    /// The mean difference for each measure that has one, with its number of cases.
    pub fn totals(&self) -> Vec<(Measure, usize, DeltaReport)> {
        let total = |measure: Measure| {
            let deltas: Vec<_> = self.cases.iter().filter_map(|case| case.delta(measure)).collect();
            Some((measure, deltas.len(), Delta::across(deltas)?.into()))
        };
        MEASURES.into_iter().filter_map(total).collect()
    }

    /// The broken ones first.
    pub fn flips(&self) -> Vec<FlippedCase<'_>> {
        let mut flips = Vec::new();
        for flip in [Flip::Broken, Flip::Fixed] {
            for case in &self.cases {
                let measured = MEASURES.into_iter().filter_map(|measure| Some((measure, case.delta(measure)?)));
                let deltas: Vec<_> = measured.filter(|(_, delta)| delta.flip() == Some(flip)).collect();
                if !deltas.is_empty() {
                    flips.push(FlippedCase { flip, case, deltas });
                }
            }
        }
        flips
    }
}

impl CaseChange {
    fn delta(&self, measure: Measure) -> Option<Delta> {
        match measure {
            Measure::Triggers => self.triggers,
            Measure::Score => self.score,
        }
    }
}

impl FlippedCase<'_> {
    /// For each measure a line such as `Right skill 0/3 → 3/3, likely better`.
    pub fn movements(&self) -> Vec<String> {
        let movement = |&(measure, delta): &(Measure, Delta)| {
            let [before, after] = [delta.against, delta.of].map(|rate| match measure {
                Measure::Triggers => format!("{}/{}", (rate.mean * rate.n).round(), rate.n),
                Measure::Score => format!("{:.2}", rate.mean),
            });
            format!("{measure} {before} → {after}, {}", delta.reading())
        };
        self.deltas.iter().map(movement).collect()
    }
}

impl SkillChange {
    pub fn recall(&self) -> String {
        movement(self.before.recall, self.after.recall, self.now.recall)
    }

    pub fn false_fires(&self) -> String {
        movement(self.before.false_fires, self.after.false_fires, self.now.false_fires)
    }
}

/// `3/6 → 6/6`, with today's count over all prompts where that is another.
fn movement(before: FiringCount, after: FiringCount, now: FiringCount) -> String {
    if now.runs == 0 {
        "–".to_owned()
    } else if after.runs == 0 {
        now.to_string()
    } else if after == now {
        format!("{before} → {after}")
    } else {
        format!("{before} → {after}; {now} on all prompts")
    }
}

/// With `when_to_use`, which the model is shown as part of it.
fn description(skill: &Component) -> String {
    let parts: Vec<_> = skill.description.iter().chain(&skill.when_to_use).map(|part| flat(part)).collect();
    parts.join(" - ")
}

fn compared(new: &Cell, old: &Cell, measure: fn(&Cell) -> Option<Rate>) -> Option<Delta> {
    if share_runs(new, old) { None } else { Delta::between(measure(new), measure(old)) }
}

/// The change cannot reach this case, so its Δ could only be 0.
fn share_runs(a: &Cell, b: &Cell) -> bool {
    a.runs().any(|run| b.runs().any(|other| other.record.id == run.record.id))
}
