//! The transcripts in memory: those of runs in flight, those on the screen, and a few that were just there. All others
//! stay in the store, so memory does not grow with the number of runs.

use std::collections::{HashMap, HashSet, VecDeque};

use super::Reading;
use crate::engine::{Board, Slot};
use crate::model::run::RunId;
use crate::model::transcript::Output;

const RECENT: usize = 6;
/// Holding a key down passes many runs; only where it stops matters.
const MAX_LOADS: usize = 2;

#[derive(Debug, Default)]
pub struct Library {
    readings: HashMap<RunId, Reading>,
    running: HashSet<RunId>,
    /// Newest first.
    recent: VecDeque<RunId>,
    loading: HashSet<RunId>,
}

impl Library {
    /// Returns whether the screen may be showing this run.
    pub fn hear(&mut self, run: RunId, output: Output) -> bool {
        self.readings.entry(run).or_default().push(output);
        self.recent.iter().take(2).any(|&shown| shown == run)
    }

    /// Lets go of the runs that have ended unseen.
    pub fn follow(&mut self, board: &Board) {
        let slots = board.rows().flat_map(|row| &row.cells).flat_map(|cell| &cell.slots);
        self.running =
            slots.filter_map(|slot| if let Slot::Running { id, .. } = slot { Some(*id) } else { None }).collect();
        self.prune();
    }

    /// Notes that a run is on the screen. Returns whether to load it from the store now.
    pub fn want(&mut self, run: RunId) -> bool {
        self.recent.retain(|&other| other != run);
        self.recent.push_front(run);
        self.recent.truncate(RECENT);
        self.prune();
        let is_here = self.running.contains(&run) || self.readings.get(&run).is_some_and(Reading::is_complete);
        !is_here && self.loading.len() < MAX_LOADS && self.loading.insert(run)
    }

    pub fn loaded(&mut self, run: RunId, stored: Reading) {
        self.loading.remove(&run);
        match self.readings.get_mut(&run) {
            Some(live) => live.complete(stored),
            None => self.readings.extend([(run, stored)]),
        }
    }

    pub fn reading(&mut self, run: RunId) -> Option<&mut Reading> {
        self.readings.get_mut(&run)
    }

    fn prune(&mut self) {
        self.readings.retain(|run, _| self.running.contains(run) || self.recent.contains(run));
    }
}
