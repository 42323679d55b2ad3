//! Which cells are owed a rerun. Only the author's own save makes one owed, and it stays so until it is started,
//! however many saves or errors come between.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::command::Picks;
use super::event::Watching;
use super::plan::{CellFiles, CellId};
use super::project::Writer;
use super::results::{CaseTable, RunIndex};
use crate::model::case::CaseId;
use crate::model::change::{CasePart, Change};
use crate::model::diagnostic::Code;
use crate::model::suite::Finding;

/// After more saves in a row than this while hooks or servers run, those are taken to be the ones that save.
const MAX_SAVES_DURING_PROGRAMS: usize = 3;

#[derive(Default)]
pub struct Autorun {
    watching: Watching,
    picks: Picks,
    owed: BTreeSet<CellId>,
    /// Each cell as it was when last on the board, which may be before its case broke.
    seen: HashMap<CellId, SeenCell>,
    /// They wait for the user's first batch.
    imported: HashSet<CaseId>,
    /// Errors that the user has started a batch in spite of, by code and file.
    overridden: HashSet<(Code, PathBuf)>,
    /// Saves in a row that a run may have made.
    saves_during_programs: usize,
    /// The number of the last load that the user's stop covers. It makes nothing owed.
    stopped_load: u64,
    /// Since `take_due` last looked, something has happened that can make an owed cell due.
    may_have_due: bool,
}

struct SeenCell {
    files: CellFiles,
    /// It had all its runs, or was getting them.
    was_full: bool,
}

impl Autorun {
    pub fn watching(&self) -> &Watching {
        &self.watching
    }

    pub fn picks(&self) -> &Picks {
        &self.picks
    }

    pub fn pick(&mut self, picks: Picks) {
        self.picks = picks;
    }

    pub fn switch(&mut self, on: bool) {
        self.watching = if on { Watching::Armed } else { Watching::Off };
        self.owed.clear();
    }

    pub fn pause(&mut self, why: String) {
        if self.watching == Watching::Armed {
            self.watching = Watching::Paused(why);
        }
        self.owed.clear();
    }

    /// Nothing is owed any more, not even for the saves that the load with this number has yet to find.
    pub fn stop(&mut self, wanted_load: u64) {
        self.owed.clear();
        self.stopped_load = wanted_load;
    }

    /// The user has started a batch of these cells, knowing of these findings.
    pub fn note_batch<'a>(&mut self, cells: impl Iterator<Item = &'a CellId>, findings: &[Finding]) {
        if self.watching != Watching::Off {
            self.watching = Watching::Armed;
        }
        self.saves_during_programs = 0;
        self.overridden = errors_in(findings).map(key_of).collect();
        self.may_have_due = true;
        for cell in cells {
            self.owed.remove(cell);
            self.imported.remove(&cell.case);
        }
    }

    /// Call it with the outgoing board, before `note_changes` with the new one.
    pub fn note_board(&mut self, board: &CaseTable) {
        for case in board.cases() {
            for (plan, state) in case.cells() {
                let seen = SeenCell { files: case.plan.files_of(plan), was_full: state.forecast.runs <= state.queued };
                self.seen.insert(plan.id.clone(), seen);
            }
        }
    }

    /// Errors that were mended hold reruns again if they come back.
    pub fn note_findings(&mut self, findings: &[Finding]) {
        let present: HashSet<_> = errors_in(findings).map(key_of).collect();
        self.overridden.retain(|error| present.contains(error));
    }

    /// Takes in what the load with this number found.
    pub fn note_changes(&mut self, load: u64, changes: &[(Change, Writer)], board: &CaseTable, index: &RunIndex) {
        self.may_have_due = true;
        let new_cases = self.sort_new_cases(changes);
        let is_save = self.note_writers(changes);
        if !is_save || self.watching != Watching::Armed || load <= self.stopped_load {
            return;
        }
        for case in board.cases().iter().filter(|case| !self.imported.contains(&case.plan.entry.id)) {
            for plan in case.plan.cells.iter().filter(|plan| self.picks.has(&plan.id)) {
                let files = case.plan.files_of(plan);
                let is_owed = match self.seen.get(&plan.id) {
                    Some(seen) if plan.is_outdated_since(&seen.files, &index.reached_skills(&plan.spec)) => true,
                    // A new grader is a reason to judge stored runs, but not to make runs that were lacking before.
                    Some(seen) => seen.was_full && !seen.files.is_graded_alike(&files),
                    None => new_cases.contains(&plan.id.case),
                };
                if is_owed {
                    self.owed.insert(plan.id.clone());
                }
            }
        }
    }

    /// Returns the new cases that the author wrote, and notes the others as imported.
    fn sort_new_cases<'a>(&mut self, changes: &'a [(Change, Writer)]) -> HashSet<&'a CaseId> {
        let mut written = HashSet::new();
        let known: HashSet<&CaseId> = self.seen.keys().map(|cell| &cell.case).collect();
        for (change, writer) in changes {
            if let Change::Case { id, part: CasePart::Added, .. } = change
                && !known.contains(id)
            {
                if *writer == Writer::Author {
                    written.insert(id);
                } else {
                    self.imported.insert(id.clone());
                }
            }
        }
        written
    }

    /// Pauses reruns after changes by git, or too many that runs may have made. Returns whether they hold a save of
    /// the author's.
    fn note_writers(&mut self, changes: &[(Change, Writer)]) -> bool {
        let by = |writer: Writer| changes.iter().filter(move |(_, by)| *by == writer).map(|(change, _)| change);
        if let Some(change) = by(Writer::Git).next() {
            self.pause(format!("git changed {change}"));
            return false;
        }
        if by(Writer::Author).any(Change::can_start_reruns) {
            self.saves_during_programs = 0;
            return true;
        }
        let Some(change) = by(Writer::AuthorOrRun).find(|change| change.is_seldom_written_by_programs()) else {
            return false;
        };
        self.saves_during_programs += 1;
        if self.saves_during_programs > MAX_SAVES_DURING_PROGRAMS {
            self.pause(format!("{change} keeps changing while hooks or servers run"));
        }
        true
    }

    /// Takes the owed cells that can be rerun now. A cell stays owed while its case is broken or an error holds it,
    /// and is dropped if it is not picked when that ends.
    pub fn take_due(&mut self, board: &CaseTable, findings: &[Finding]) -> BTreeSet<CellId> {
        let mut due = BTreeSet::new();
        if !self.may_have_due {
            return due;
        }
        self.may_have_due = false;
        for cell in std::mem::take(&mut self.owed) {
            let is_broken = board.case(&cell.case).is_some_and(|case| case.plan.entry.case.is_none());
            let has_work = has_work(&cell, board);
            if is_broken || (has_work && self.error_for(&cell, findings).is_some()) {
                self.owed.insert(cell);
            } else if has_work && self.picks.has(&cell) {
                due.insert(cell);
            }
        }
        due
    }

    pub fn has_due(&self, board: &CaseTable, findings: &[Finding]) -> bool {
        self.owed_work(board).any(|cell| self.error_for(cell, findings).is_none())
    }

    /// An error that holds some owed cell.
    pub fn holding<'a>(&self, board: &CaseTable, findings: &'a [Finding]) -> Option<&'a Finding> {
        self.owed_work(board).find_map(|cell| self.error_for(cell, findings))
    }

    fn owed_work(&self, board: &CaseTable) -> impl Iterator<Item = &CellId> {
        self.owed.iter().filter(|cell| self.picks.has(cell) && has_work(cell, board))
    }

    /// An error that would waste this cell's runs.
    fn error_for<'a>(&self, cell: &CellId, findings: &'a [Finding]) -> Option<&'a Finding> {
        let mut errors = errors_in(findings).filter(|error| error.case.as_ref().is_none_or(|case| *case == cell.case));
        errors.find(|error| !self.overridden.contains(&key_of(error)))
    }
}

fn has_work(cell: &CellId, board: &CaseTable) -> bool {
    board.cell(cell).is_some_and(|(_, state)| state.forecast.has_work())
}

fn errors_in(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(|finding| finding.diagnostic.wastes_runs())
}

fn key_of(finding: &Finding) -> (Code, PathBuf) {
    (finding.diagnostic.code, finding.diagnostic.place.file.clone())
}
