use std::sync::Arc;

use super::builder::{Orchard, hour, known, name_of, says, series};
use crate::engine::history::RevisionHistory;
use crate::engine::results::{CaseTable, Order, RunIndex};
use crate::model::case::CaseId;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::revision::Revision;

type Edit = fn(&mut Orchard);

fn revision(id: Digest, saved: i64) -> Revision {
    Revision { id, saved: hour(saved), ..Revision::default() }
}

fn record(history: &mut RevisionHistory, board: &CaseTable, index: &RunIndex) {
    history.note_new_results();
    history.record(board, index, hour(0));
}

/// One revision, on which every run passed.
fn passed() -> (Orchard, RunIndex, RevisionHistory) {
    let orchard = Orchard::new();
    let mut index = RunIndex::default();
    orchard.run_all(&mut index, true);
    let mut history = RevisionHistory::default();
    history.add(revision(orchard.project().revision, -2));
    record(&mut history, &orchard.board(&index), &index);
    history.take_unsaved();
    (orchard, index, history)
}

#[test]
fn results_are_replaced_only_by_as_many_and_a_new_cause_is_named() {
    // An edit, after which all runs fail; then the score of `plain`, and what the history says of the change.
    let table: [(Edit, f64, &[&str]); 4] = [
        (|_| {}, 0.0, &[]),
        (|orchard| orchard.settings.runs = Some(1), 1.0, &[]),
        (|orchard| orchard.case("plain").graders.push(says("more")), 0.0, &["plain graders"]),
        (|orchard| orchard.settings.model = Some("opus".into()), 0.0, &["the model"]),
    ];
    for (edit, score, causes) in table {
        let (mut orchard, _, mut history) = passed();
        edit(&mut orchard);
        let mut index = RunIndex::default();
        orchard.run_all(&mut index, false);
        record(&mut history, &orchard.board(&index), &index);

        let revision = &history.all()[0];
        assert_eq!(revision.results[&CaseId::new("plain")].score.unwrap().mean, score);
        assert_eq!(Vec::from_iter(revision.remeasured.iter().flat_map(|each| &each.changes)), causes);
    }
}

#[test]
fn a_board_with_nothing_new_leaves_nothing_to_save() {
    let (orchard, index, mut history) = passed();
    for index in [&index, &RunIndex::default()] {
        record(&mut history, &orchard.board(index), index);
        assert!(!history.has_unsaved());
    }
}

#[test]
fn a_revision_gets_no_results_from_a_batch_that_goes_on_with_earlier_files() {
    let (mut orchard, index, mut history) = passed();
    let spec = orchard.spec("plain");
    let order = Order { spec, series: series(0), runs: 2, since: index.now(), checks: Arc::default() };
    orchard.edit_body("apples");
    history.add(revision(orchard.project().revision, -1));

    let mut board = CaseTable::new(orchard.plans());
    board.refresh(known(&index), |cell| if name_of(cell) == "plain" { Some(&order) } else { None });
    record(&mut history, &board, &index);
    assert!(!history.all()[1].results.contains_key(&CaseId::new("plain")));
    assert!(history.all()[1].results.contains_key(&CaseId::new("pear")), "the edit cannot have reached it");
}

#[test]
fn what_outdated_the_last_results_is_named_once() {
    let table: [(Edit, &[&str]); 4] = [
        (|_| {}, &[]),
        (|orchard| orchard.case("pear").task.prompt.push('!'), &["pear prompt"]),
        (|orchard| orchard.settings.model = Some("opus".into()), &["the model"]),
        (|orchard| orchard.settings.judge_model = Some("opus".into()), &[]),
    ];
    for (edit, named) in table {
        let (mut orchard, index, history) = passed();
        edit(&mut orchard);
        let earlier = history.latest_with_results().unwrap();
        let changes = RevisionHistory::changed_conditions(earlier, &orchard.board(&index), &index);
        assert_eq!(Vec::from_iter(changes.iter().map(Change::to_string)), named);
    }
}

#[test]
fn an_undo_makes_a_revision_the_latest_and_reopening_changes_nothing() {
    let [first, second] = ["first", "second"].map(Digest::of_bytes);
    for (id, is_changed) in [(first, true), (second, false)] {
        let mut history = RevisionHistory::new(vec![revision(first, -2), revision(second, -1)]);
        history.return_to(id, hour(0));
        assert_eq!((history.latest().unwrap().id, history.has_unsaved()), (id, is_changed));
    }
}

#[test]
fn pruning_spares_the_current_revision_and_unsaved_changes() {
    let [pruned, named, stored, current] = ["pruned", "named", "stored", "current"].map(Digest::of_bytes);
    let mut history = RevisionHistory::new(vec![revision(pruned, -4), revision(named, -3), revision(current, -1)]);
    history.return_to(current, hour(0));
    history.rename(named, " good ");
    history.replace_stored(vec![revision(named, -3), revision(stored, -2)]);
    let left: Vec<_> = history.all().iter().map(|revision| (revision.id, revision.name.as_deref())).collect();
    assert_eq!(left, [(named, Some("good")), (stored, None), (current, None)]);
}
