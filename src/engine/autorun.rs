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

/// An author seldom saves more often than this without once letting the runs end.
const SAVES_DURING_PROGRAMS: usize = 3;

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
    doubtful_saves: usize,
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
        self.forget_owed();
    }

    pub fn pause(&mut self, why: String) {
        if self.watching == Watching::Armed {
            self.watching = Watching::Paused(why);
        }
        self.forget_owed();
    }

    pub fn forget_owed(&mut self) {
        self.owed.clear();
    }

    /// The user has started a batch of these cells, knowing of these findings.
    pub fn note_batch<'a>(&mut self, cells: impl Iterator<Item = &'a CellId>, findings: &[Finding]) {
        if self.watching != Watching::Off {
            self.watching = Watching::Armed;
        }
        self.doubtful_saves = 0;
        self.overridden.extend(findings.iter().map(key_of));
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

    pub fn note_changes(&mut self, changes: &[(Change, Writer)], board: &CaseTable, index: &RunIndex) {
        let mut new_cases = HashSet::new();
        let known: HashSet<&CaseId> = self.seen.keys().map(|cell| &cell.case).collect();
        for (change, writer) in changes {
            if let Change::Case { id, part: CasePart::Added, .. } = change
                && !known.contains(id)
            {
                if *writer == Writer::Author {
                    new_cases.insert(id);
                } else {
                    self.imported.insert(id.clone());
                }
            }
        }
        if !self.accepts_as_save(changes) {
            return;
        }
        for case in board.cases().iter().filter(|case| !self.imported.contains(&case.plan.entry.id)) {
            for plan in case.plan.cells.iter().filter(|plan| self.picks.has(&plan.id)) {
                let files = case.plan.files_of(plan);
                let is_owed = match self.seen.get(&plan.id) {
                    Some(seen) if plan.is_outdated_since(&seen.files, &index.skill_use(&plan.spec)) => true,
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

    /// Whether these changes may start paid work. Some pause all reruns.
    fn accepts_as_save(&mut self, changes: &[(Change, Writer)]) -> bool {
        let by = |writer: Writer| changes.iter().filter(move |(_, by)| *by == writer).map(|(change, _)| change);
        if let Some(change) = by(Writer::Git).next() {
            self.pause(format!("git changed {change}"));
        } else if by(Writer::Author).any(Change::can_start_reruns) {
            self.doubtful_saves = 0;
            return self.watching == Watching::Armed;
        } else if let Some(change) = by(Writer::AuthorOrRun).find(|change| change.is_seldom_written_by_programs()) {
            self.doubtful_saves += 1;
            if self.doubtful_saves > SAVES_DURING_PROGRAMS {
                self.pause(format!("{change} keeps changing while hooks or servers run"));
            }
            return self.watching == Watching::Armed;
        }
        false
    }

    /// Takes the owed cells that can be rerun now. A cell stays owed while its case is broken or an error holds it.
    pub fn take_due(&mut self, board: &CaseTable, findings: &[Finding]) -> BTreeSet<CellId> {
        let mut due = BTreeSet::new();
        for cell in std::mem::take(&mut self.owed) {
            let is_broken = board.case(&cell.case).is_some_and(|case| case.plan.entry.case.is_none());
            let has_work = self.has_work(&cell, board);
            if is_broken || (has_work && self.error_for(&cell, findings).is_some()) {
                self.owed.insert(cell);
            } else if has_work {
                due.insert(cell);
            }
        }
        due
    }

    pub fn has_due(&self, board: &CaseTable, findings: &[Finding]) -> bool {
        self.owed.iter().any(|cell| self.has_work(cell, board) && self.error_for(cell, findings).is_none())
    }

    /// An error that holds some owed cell.
    pub fn holding<'a>(&self, board: &CaseTable, findings: &'a [Finding]) -> Option<&'a Finding> {
        self.owed.iter().filter(|cell| self.has_work(cell, board)).find_map(|cell| self.error_for(cell, findings))
    }

    fn has_work(&self, cell: &CellId, board: &CaseTable) -> bool {
        self.picks.has(cell) && board.cell(cell).is_some_and(|(_, state)| state.forecast.has_work())
    }

    /// An error that would waste this cell's runs.
    fn error_for<'a>(&self, cell: &CellId, findings: &'a [Finding]) -> Option<&'a Finding> {
        findings.iter().find(|finding| {
            finding.diagnostic.wastes_runs()
                && finding.case.as_ref().is_none_or(|case| *case == cell.case)
                && !self.overridden.contains(&key_of(finding))
        })
    }
}

fn key_of(finding: &Finding) -> (Code, PathBuf) {
    (finding.diagnostic.code, finding.diagnostic.place.file.clone())
}
