//! Which of a batch's runs wait for the prompt cache. Waiting for another run's first token saves most of a request's
//! price, so a run is let off only if it would hold up its batch and the cache should be warm anyway.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::cache;
use crate::engine::plan::{CellId, RunSpec};
use crate::engine::results::{CaseTable, RunIndex};
use crate::model::digest::Digest;

/// About how long a provider takes to begin a response, and so what one wait adds to a run.
const TYPICAL_WAIT: Duration = Duration::from_secs(2);

/// The requests under way whose first token a run waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheWait {
    /// Any that starts like its own.
    #[default]
    SameStart,
    /// Only one that is equal to its own.
    SameRequest,
    Never,
}

impl CacheWait {
    pub fn prefixes(self, spec: &RunSpec) -> &[Digest] {
        match self {
            Self::SameStart => &spec.prefixes,
            Self::SameRequest => &spec.prefixes[1..],
            Self::Never => &[],
        }
    }
}

/// The cells of a new batch that wait less than usual. `room` is how many runs can go at once.
pub fn shortened(table: &CaseTable, room: usize, index: &RunIndex, now: Timestamp) -> HashMap<CellId, CacheWait> {
    let longest_first: Vec<Duration> = table.queued_cells().map(|(_, state)| state.expected_duration()).collect();
    let Some(&longest) = longest_first.first() else { return HashMap::new() };
    let fits = table.workload().queued <= room;
    let outlier_past = if fits { outlier_duration(&longest_first) } else { None };
    let specs = table.queued_cells().map(|(plan, _)| &*plan.spec);
    let warm_starts = cache::warm_starts(specs, index, now);

    let mut waits = HashMap::new();
    for (plan, state) in table.queued_cells().filter(|(plan, _)| warm_starts.contains(&plan.spec.key.request_start)) {
        let duration = state.expected_duration();
        let wait = match outlier_past {
            Some(limit) if duration > limit => CacheWait::Never,
            None if longest.saturating_sub(duration) < TYPICAL_WAIT => CacheWait::SameRequest,
            _ => continue,
        };
        waits.insert(plan.id.clone(), wait);
    }
    waits
}

/// One and a half times the duration that three quarters of the cells stay within, if any cell is known to take longer.
fn outlier_duration(longest_first: &[Duration]) -> Option<Duration> {
    let usual = *longest_first.get(longest_first.len() / 4)?;
    let limit = usual.checked_add(usual / 2)?;
    let is_known = longest_first[0] < Duration::MAX;
    if is_known && longest_first[0] > limit { Some(limit) } else { None }
}
