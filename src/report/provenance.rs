//! Where a report's runs came from: which models answered, and what was not paid for again.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arm_name::ArmName;
use crate::engine::Row;
use crate::model::run::Purpose;
use crate::model::usage::Usage;
use crate::view::cost::Savings;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Provenance {
    pub models: BTreeSet<String>,
    /// The models that gave the judged verdicts.
    pub judges: BTreeSet<String>,
    /// Of the report's `tokens`, those that were read from the prompt cache.
    pub cache_read_tokens: u64,
    /// What the reused runs cost when they were made.
    pub reuse_saved_usd: f64,
    pub reused: Vec<ReusedRuns>,
}

/// Of one case in one arm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReusedRuns {
    pub case: String,
    pub arm: ArmName,
    pub runs: usize,
}

impl Provenance {
    pub fn of(rows: &[Arc<Row>], purpose: Purpose, spent: Usage) -> Self {
        let mut provenance = Self { cache_read_tokens: spent.cache_read, ..Self::default() };
        // Two arms with the same skills share their runs.
        let mut seen = HashSet::new();
        for row in rows {
            for cell in row.cells.iter().filter(|cell| cell.purpose == purpose) {
                let mut runs = 0;
                for run in cell.runs().filter(|run| seen.insert(run.record.id)) {
                    provenance.models.extend(run.record.model.clone());
                    let verdicts = run.grades.iter().filter_map(|grade| grade.verdict.as_ref());
                    provenance.judges.extend(verdicts.filter_map(|verdict| verdict.judge.clone()));
                    if run.reused {
                        runs += 1;
                        provenance.reuse_saved_usd += run.record.usage.usd;
                    }
                }
                if runs > 0 {
                    provenance.reused.push(ReusedRuns { case: row.entry.name.clone(), arm: (&cell.arm).into(), runs });
                }
            }
        }
        provenance
    }

    pub(super) fn join(&mut self, shard: Self) {
        self.models.extend(shard.models);
        self.judges.extend(shard.judges);
        self.cache_read_tokens += shard.cache_read_tokens;
        self.reuse_saved_usd += shard.reuse_saved_usd;
        self.reused.extend(shard.reused);
    }

    /// Given all the tokens that the command spent.
    pub fn savings(&self, tokens: u64) -> Savings {
        Savings {
            spent: Usage { tokens, cache_read: self.cache_read_tokens, ..Usage::default() },
            reused_runs: self.reused.iter().map(|cell| cell.runs).sum(),
            reused_usd: self.reuse_saved_usd,
        }
    }
}
