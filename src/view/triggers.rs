//! Trigger counts over many prompts: each skill's rates, and who takes whose prompts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::engine::{Cell, Firing, Row, SkillFiring, Theft};
use crate::model::arm::{Arm, Version};
use crate::model::case::CaseId;
use crate::model::run::Purpose;
use crate::model::suite::Suite;

/// Why a stolen prompt's run is longer, and costs more, than one that went right.
pub const RIVAL_NOTE: &str = "A run goes on after another skill fires: the wanted one may still follow.";

/// Sums over the current probes. A suite can have thousands of prompts, so a row is counted again only when it changes.
#[derive(Debug, Default)]
pub struct TriggerTotals {
    counted: Vec<Arc<Row>>,
    arms: BTreeMap<Arm, ArmTotals>,
}

#[derive(Debug, Default)]
struct ArmTotals {
    /// The rows that have a probe cell in this arm.
    prompts: usize,
    /// Those of them with a run that was not correct.
    misfiring: usize,
    skills: HashMap<String, SkillFiring>,
    /// The runs that each theft took, by prompt.
    thefts: BTreeMap<Theft, BTreeMap<CaseId, usize>>,
}

/// One thief and one victim in one arm.
#[derive(Clone, Debug, PartialEq)]
pub struct RankedTheft {
    pub theft: Theft,
    pub arm: Arm,
    pub runs: usize,
    /// Each with the runs that were taken from it, the most first.
    pub prompts: Vec<(CaseId, usize)>,
}

impl TriggerTotals {
    pub fn of(rows: &[Arc<Row>]) -> Self {
        let mut totals = Self::default();
        totals.update(rows);
        totals
    }

    /// Brings the sums up to date, and returns the indices of the rows that are new or changed.
    pub fn update(&mut self, rows: &[Arc<Row>]) -> Vec<usize> {
        let mut counted = std::mem::take(&mut self.counted);
        let is_same = |index: &usize| counted.get(*index).is_some_and(|old| Arc::ptr_eq(old, &rows[*index]));
        let changed: Vec<usize> = (0..rows.len()).filter(|index| !is_same(index)).collect();
        // All old rows go first, since a prompt may have moved to another index.
        for old in changed.iter().filter_map(|&index| counted.get(index)).chain(counted.iter().skip(rows.len())) {
            self.subtract(old);
        }
        counted.truncate(rows.len());
        for &index in &changed {
            self.add(&rows[index]);
            match counted.get_mut(index) {
                Some(old) => *old = rows[index].clone(),
                None => counted.push(rows[index].clone()),
            }
        }
        self.counted = counted;
        self.arms.retain(|_, totals| totals.prompts > 0);
        changed
    }

    fn add(&mut self, row: &Row) {
        for (cell, firing) in probes(row) {
            let totals = self.arms.entry(cell.arm.clone()).or_default();
            totals.prompts += 1;
            totals.misfiring += usize::from(firing.correct < firing.runs);
            if firing.runs == 0 {
                continue;
            }
            for skill in cell.loaded.skills() {
                *totals.skills.entry(skill.id.clone()).or_default() += firing.of_skill(row, &skill.id);
            }
            for (theft, runs) in firing.thefts {
                totals.thefts.entry(theft).or_default().insert(row.entry.id.clone(), runs);
            }
        }
    }

    fn subtract(&mut self, row: &Row) {
        for (cell, firing) in probes(row) {
            let Some(totals) = self.arms.get_mut(&cell.arm) else { continue };
            totals.prompts -= 1;
            totals.misfiring -= usize::from(firing.correct < firing.runs);
            if firing.runs == 0 {
                continue;
            }
            for skill in cell.loaded.skills() {
                if let Some(counts) = totals.skills.get_mut(&skill.id) {
                    *counts -= firing.of_skill(row, &skill.id);
                }
            }
            for theft in firing.thefts.into_keys() {
                let prompts = totals.thefts.entry(theft.clone()).or_default();
                prompts.remove(&row.entry.id);
                if prompts.is_empty() {
                    totals.thefts.remove(&theft);
                }
            }
        }
    }

    /// As of the last update.
    pub fn rows(&self) -> &[Arc<Row>] {
        &self.counted
    }

    /// Those that have probes, the with-arm first.
    pub fn arms(&self) -> impl Iterator<Item = &Arm> {
        self.arms.keys()
    }

    /// How many prompts have a run that was not correct.
    pub fn misfiring(&self, arm: &Arm) -> usize {
        self.arms.get(arm).map_or(0, |totals| totals.misfiring)
    }

    /// Over the runs that loaded the skill.
    pub fn skill(&self, id: &str, arm: &Arm) -> SkillFiring {
        self.arms.get(arm).and_then(|totals| totals.skills.get(id)).copied().unwrap_or_default()
    }

    /// The worst first. Arms with another version of the skills are left out, as today's files cannot mend theirs.
    pub fn thefts(&self) -> Vec<RankedTheft> {
        let mut ranked = Vec::new();
        for (arm, totals) in self.arms.iter().filter(|(arm, _)| has_current_skills(arm)) {
            for (theft, prompts) in &totals.thefts {
                let mut prompts: Vec<_> = prompts.iter().map(|(case, runs)| (case.clone(), *runs)).collect();
                prompts.sort_by_key(|(_, runs)| Reverse(*runs));
                let runs = prompts.iter().map(|(_, runs)| runs).sum();
                ranked.push(RankedTheft { theft: theft.clone(), arm: arm.clone(), runs, prompts });
            }
        }
        ranked.sort_by_key(|theft| Reverse(theft.runs));
        ranked
    }
}

/// The skill that took the most runs in one arm, from all other skills together.
#[derive(Debug, PartialEq)]
pub struct WorstThief<'a> {
    pub skill: &'a str,
    pub prompts: usize,
    pub victims: usize,
    /// The position of its largest theft among the ranked ones.
    pub position: usize,
}

impl<'a> WorstThief<'a> {
    pub fn among(ranked: &'a [RankedTheft]) -> Option<Self> {
        let mut by_thief: BTreeMap<(&str, &Arm), Vec<usize>> = BTreeMap::new();
        for (position, each) in ranked.iter().enumerate() {
            by_thief.entry((&each.theft.thief, &each.arm)).or_default().push(position);
        }
        let runs = |positions: &[usize]| positions.iter().map(|&position| ranked[position].runs).sum::<usize>();
        let ((skill, _), positions) =
            by_thief.into_iter().max_by_key(|(_, positions)| (runs(positions), Reverse(positions[0])))?;
        let prompts: HashSet<_> =
            positions.iter().flat_map(|&position| &ranked[position].prompts).map(|(case, _)| case).collect();
        Some(Self { skill, prompts: prompts.len(), victims: positions.len(), position: positions[0] })
    }
}

/// What a prompt expects, in brief: `word-count`, `not proofread`, `none of 12 skills`.
pub fn wants(should_fire: &[String], must_not_fire: &[String], suite: &Suite) -> String {
    let mut parts = Vec::new();
    match should_fire {
        [] | [_] | [_, _] => parts.extend(should_fire.iter().map(|skill| suite.brief_id(skill).to_owned())),
        [first, rest @ ..] => parts.push(format!("{} +{}", suite.brief_id(first), rest.len())),
    }
    match must_not_fire {
        [] | [_] | [_, _] => parts.extend(must_not_fire.iter().map(|skill| format!("not {}", suite.brief_id(skill)))),
        many => parts.push(format!("none of {} skills", many.len())),
    }
    parts.join(", ")
}

fn has_current_skills(arm: &Arm) -> bool {
    arm.version == Version::Current
}

fn probes(row: &Row) -> impl Iterator<Item = (&Cell, Firing)> {
    row.cells.iter().filter(|cell| cell.purpose == Purpose::Probe).map(move |cell| (cell, Firing::of(row, cell.runs())))
}
