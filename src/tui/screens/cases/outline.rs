//! Which cases are listed and in what order: a tree of groups, or a flat list once they are filtered or sorted.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::engine::{Board, Row};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::tui::action::Motion;
use crate::tui::remedy::is_failing;
use crate::tui::saved::Arrangement;
use crate::tui::state::State;
use crate::tui::widgets::canvas::cells;
use crate::tui::widgets::cursor::Cursor;

#[derive(Default)]
pub struct Outline {
    pub arrangement: Arrangement,
    pub filter: String,
    pub cursor: Cursor,
    pub items: Vec<OutlineItem>,
    /// The indices in the board of the listed cases, those in closed groups included.
    pub rows: Vec<usize>,
    /// The path of the item in focus, which keeps the focus when the list changes.
    focus: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct OutlineItem {
    /// A case's id, or a group's folder.
    pub path: String,
    pub depth: usize,
    /// Its part of `Outline::rows`.
    pub rows: Range<usize>,
    /// For a group, whether it is open.
    pub open: Option<bool>,
}

impl Outline {
    pub fn new(arrangement: Arrangement) -> Self {
        Self { arrangement, ..Self::default() }
    }

    pub fn turn_to(&mut self, case: &CaseId) {
        self.focus = Some(case.to_string());
    }

    pub fn arrange(&mut self, against: &Arm, state: &mut State) {
        let board = &state.board;
        if let Some(id) = state.new_case.take_if(|id| board.suite.entries.iter().any(|entry| entry.id == *id)) {
            self.turn_to(&id);
            self.show_all();
        }
        self.rows = (0..board.suite.entries.len().min(board.rows.len())).collect();
        if !self.filter.is_empty() {
            self.rows = matching(&self.filter, &board.rows[..self.rows.len()]);
        }
        self.rows.retain(|&row| !self.arrangement.failing_only || is_failing(&board.rows[row]));
        if self.arrangement.by_delta {
            let delta = |row: usize| board.rows[row].delta(against).map_or(f64::INFINITY, |delta| delta.value());
            let mut keyed: Vec<_> = self.rows.iter().map(|&row| (delta(row), row)).collect();
            keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        let path = |row: usize| board.rows[row].entry.id.as_str();
        let is_tree = self.filter.is_empty() && !self.arrangement.by_delta;
        if is_tree {
            self.rows.sort_by(|&a, &b| path(a).split('/').cmp(path(b).split('/')));
        }
        let paths: Vec<_> = self.rows.iter().map(|&row| path(row)).collect();
        self.items = items(&paths, is_tree.then_some(&self.arrangement.closed));
        let kept = self.items.iter().position(|item| Some(&item.path) == self.focus.as_ref());
        self.select(kept.unwrap_or(self.cursor.index));
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor.go(motion, self.items.len());
        self.select(self.cursor.index);
    }

    /// The best match takes the focus.
    pub fn set_filter(&mut self, filter: String) {
        if !filter.is_empty() {
            self.focus = None;
            self.cursor.index = 0;
        }
        self.filter = filter;
    }

    pub fn show_all(&mut self) {
        self.filter.clear();
        self.arrangement.failing_only = false;
    }

    /// Closes or opens the group in focus, or with `None` does the opposite of what is. False if a case is in focus.
    pub fn fold(&mut self, close: Option<bool>) -> bool {
        let Some(OutlineItem { path, open: Some(open), .. }) = self.items.get(self.cursor.index) else { return false };
        if close.unwrap_or(*open) {
            self.arrangement.closed.insert(path.clone());
        } else {
            self.arrangement.closed.remove(path);
        }
        true
    }

    /// The case in focus, or the first of the group in focus.
    pub fn row(&self, board: &Board) -> Option<Arc<Row>> {
        board.rows.get(self.rows[self.items.get(self.cursor.index)?.rows.start]).cloned()
    }

    pub fn focused_cases(&self, board: &Board) -> Vec<CaseId> {
        ids(self.items.get(self.cursor.index).map_or(&[], |item| &self.rows[item.rows.clone()]), board)
    }

    pub fn listed_cases(&self, board: &Board) -> Vec<CaseId> {
        ids(&self.rows, board)
    }

    /// With its frame.
    pub fn height(&self) -> u16 {
        cells(self.items.len() + 2)
    }

    fn select(&mut self, index: usize) {
        self.cursor.select(index, self.items.len());
        if let Some(item) = self.items.get(self.cursor.index) {
            self.focus = Some(item.path.clone());
        }
    }
}

fn ids(rows: &[usize], board: &Board) -> Vec<CaseId> {
    rows.iter().map(|&row| board.rows[row].entry.id.clone()).collect()
}

/// The rows whose name, group or tags match, best first.
fn matching(filter: &str, rows: &[Arc<Row>]) -> Vec<usize> {
    let words = |row: &Arc<Row>| {
        let group = row.entry.id.as_str().split('/').rev().skip(1).take_while(|folder| *folder != "evals");
        let tags = row.case().into_iter().flat_map(|case| &case.tags).map(String::as_str);
        std::iter::once(row.entry.name.as_str()).chain(tags).chain(group).collect::<Vec<_>>().join(" ")
    };
    let texts: Vec<_> = rows.iter().map(words).collect();
    let found = frizbee::Matcher::from_query(filter, &frizbee::Config::default()).match_list(&texts);
    found.into_iter().map(|found| found.index as usize).collect()
}

/// An item for each path. With `closed`, the paths are sorted, and each folder that they do not all share is a group.
fn items(paths: &[&str], closed: Option<&BTreeSet<String>>) -> Vec<OutlineItem> {
    let folders = |path: &'_ str| path.match_indices('/').map(|(end, _)| end + 1).collect::<Vec<_>>();
    let shared = paths.first().zip(paths.last()).map_or(0, |(first, last)| {
        folders(first).into_iter().take_while(|&end| last.starts_with(&first[..end])).count()
    });
    let mut items = Vec::new();
    let mut next = 0;
    'paths: while let Some(path) = paths.get(next) {
        let groups = closed.map_or_else(Vec::new, |_| folders(path).split_off(shared));
        for (depth, folder) in groups.iter().map(|&end| &path[..end]).enumerate() {
            if next > 0 && paths[next - 1].starts_with(folder) {
                continue;
            }
            let end = next + paths[next..].iter().take_while(|path| path.starts_with(folder)).count();
            let open = closed.is_none_or(|closed| !closed.contains(folder));
            items.push(OutlineItem { path: folder.to_owned(), depth, rows: next..end, open: Some(open) });
            if !open {
                next = end;
                continue 'paths;
            }
        }
        items.push(OutlineItem { path: (*path).to_owned(), depth: groups.len(), rows: next..next + 1, open: None });
        next += 1;
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_that_not_all_cases_share_are_groups() {
        let paths = ["evals/a", "evals/g/b", "evals/g/h/c", "evals/g2/d"];
        let shown = |closed: &[&str]| {
            let closed = closed.iter().map(|path| (*path).to_owned()).collect();
            let item = |item: OutlineItem| format!("{}{} {:?}", " ".repeat(item.depth), &item.path[6..], item.rows);
            items(&paths, Some(&closed)).into_iter().map(item).collect::<Vec<_>>()
        };
        assert_eq!(
            shown(&[]),
            ["a 0..1", "g/ 1..3", " g/b 1..2", " g/h/ 2..3", "  g/h/c 2..3", "g2/ 3..4", " g2/d 3..4"]
        );
        assert_eq!(shown(&["evals/g/"]), ["a 0..1", "g/ 1..3", "g2/ 3..4", " g2/d 3..4"]);
    }
}
