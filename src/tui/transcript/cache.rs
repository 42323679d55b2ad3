//! The transcripts in memory: those of running runs, those on the screen, and a few that were just there. All others
//! stay in the store, so memory does not grow with the number of runs.

use std::collections::{HashMap, HashSet, VecDeque};

use super::TranscriptPages;
use crate::engine::{Event, Row, Slot};
use crate::model::case::CaseId;
use crate::model::run::RunId;
use crate::model::transcript::Output;

const RECENT: usize = 6;
/// Holding a key down passes many runs; only where it stops matters.
const MAX_LOADS: usize = 2;

#[derive(Debug, Default)]
pub struct TranscriptCache {
    pages: HashMap<RunId, TranscriptPages>,
    running: HashMap<RunId, CaseId>,
    /// Newest first.
    recent: VecDeque<RunId>,
    loading: HashSet<RunId>,
}

impl TranscriptCache {
    /// Adds to a live transcript. Returns whether the screen may be showing it.
    pub fn push(&mut self, run: RunId, output: Output) -> bool {
        self.pages.entry(run).or_default().push(output);
        self.recent.iter().take(2).any(|&shown| shown == run)
    }

    /// Keeps track of which runs are running.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Planned { rows, .. } => {
                self.running.clear();
                for row in rows {
                    self.add_running(row);
                }
            }
            Event::Row(_, row) => {
                self.running.retain(|_, case| *case != row.entry.id);
                self.add_running(row);
            }
            _ => {}
        }
    }

    fn add_running(&mut self, row: &Row) {
        for slot in row.cells.iter().flat_map(|cell| &cell.slots) {
            if let Slot::Running { id, .. } = slot {
                self.running.insert(*id, row.entry.id.clone());
            }
        }
    }

    /// Notes that a run is on the screen. Returns whether the caller should now load it from the store.
    pub fn show(&mut self, run: RunId) -> bool {
        self.recent.retain(|&other| other != run);
        self.recent.push_front(run);
        self.recent.truncate(RECENT);
        self.prune();
        let is_here = self.running.contains_key(&run) || self.pages.get(&run).is_some_and(TranscriptPages::is_complete);
        if is_here || self.loading.len() >= MAX_LOADS {
            return false;
        }
        self.loading.insert(run)
    }

    pub fn add_stored(&mut self, run: RunId, stored: TranscriptPages) {
        self.loading.remove(&run);
        match self.pages.get_mut(&run) {
            Some(live) => live.complete(stored),
            None => {
                self.pages.insert(run, stored);
            }
        }
    }

    pub fn get(&mut self, run: RunId) -> Option<&mut TranscriptPages> {
        self.pages.get_mut(&run)
    }

    /// Lets go of the runs that have ended unseen.
    pub fn prune(&mut self) {
        self.pages.retain(|run, _| self.running.contains_key(run) || self.recent.contains(run));
    }
}
