//! What the provider's prompt cache should hold. An entry can be read only once the response that writes it has
//! begun, so a run whose request starts like one under way waits for that moment and pays a tenth.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::engine::plan::RunSpec;
use crate::engine::results::RunIndex;
use crate::model::digest::Digest;

/// How long the provider keeps an entry after its last use.
const LIFE: Duration = Duration::from_secs(300);

/// No run waits longer than this for another's response to begin.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct PromptCache {
    /// By the hash of a request's start.
    entries: HashMap<Digest, CacheEntry>,
}

#[derive(Clone, Copy)]
struct CacheEntry {
    is_readable: bool,
    until: Instant,
}

/// The starts of these runs' requests that a stored run of the last minutes should have left in the cache. What follows
/// the start is not counted on, since it changes with an edit.
pub fn warm_starts<'a>(specs: impl Iterator<Item = &'a RunSpec>, index: &RunIndex, now: Timestamp) -> HashSet<Digest> {
    let records = specs.flat_map(|spec| index.runs_for(spec)).map(|run| &run.record);
    let recent = records.filter(|record| now.duration_since(record.started).unsigned_abs() < LIFE);
    recent.filter(|record| record.ending.loss().is_none()).map(|record| record.key.request_start).collect()
}

impl PromptCache {
    /// Whether another run is about to write one of these prefixes.
    pub fn is_being_written(&self, prefixes: &[Digest], now: Instant) -> bool {
        let mut entries = prefixes.iter().filter_map(|prefix| self.entries.get(prefix));
        entries.any(|entry| !entry.is_readable && now < entry.until)
    }

    pub fn note_request(&mut self, prefixes: &[Digest], now: Instant) {
        for prefix in prefixes {
            // After one response that was too slow to wait for, nobody waits for the next.
            let was_awaited = self.entries.get(prefix).is_some_and(|entry| !entry.is_readable || now < entry.until);
            if !was_awaited {
                self.entries.insert(*prefix, CacheEntry { is_readable: false, until: now + PATIENCE });
            }
        }
    }

    /// A response to such a request began `ago`.
    pub fn note_response(&mut self, prefixes: &[Digest], ago: Duration, now: Instant) {
        let Some(left) = LIFE.checked_sub(ago) else { return };
        for prefix in prefixes {
            self.entries.insert(*prefix, CacheEntry { is_readable: true, until: now + left });
        }
    }

    /// A run ended with no response, so another has to write its prefixes.
    pub fn note_failure(&mut self, prefixes: &[Digest]) {
        for prefix in prefixes {
            if self.entries.get(prefix).is_some_and(|entry| !entry.is_readable) {
                self.entries.remove(prefix);
            }
        }
    }

    pub fn forget_expired(&mut self, now: Instant) {
        self.entries.retain(|_, entry| now < entry.until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_waits_only_for_a_response_that_is_on_its_way() {
        type Then = fn(&mut PromptCache, &[Digest], Instant);
        let cases: [(&str, Then, Duration, bool); 5] = [
            ("no response yet", |_, _, _| {}, Duration::ZERO, true),
            ("too slow", |_, _, _| {}, PATIENCE, false),
            (
                "it began",
                |cache, prefixes, now| cache.note_response(prefixes, Duration::ZERO, now),
                Duration::ZERO,
                false,
            ),
            ("it failed", |cache, prefixes, _| cache.note_failure(prefixes), Duration::ZERO, false),
            (
                "it expired, and is written again",
                |cache, prefixes, now| {
                    cache.note_response(prefixes, Duration::ZERO, now);
                    cache.note_request(prefixes, now + LIFE);
                },
                LIFE,
                true,
            ),
        ];
        for (why, then, later, waits) in cases {
            let (mut cache, now) = (PromptCache::default(), Instant::now());
            let prefixes = ["tools", "prompt"].map(Digest::of_bytes);
            cache.note_request(&prefixes, now);
            then(&mut cache, &prefixes, now);
            assert_eq!(cache.is_being_written(&prefixes[..1], now + later), waits, "{why}");
            assert!(!cache.is_being_written(&[Digest::of_bytes("other")], now + later), "{why}");
        }
    }
}
