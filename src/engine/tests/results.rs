use std::collections::HashSet;
use std::sync::Arc;

use super::builder::{Orchard, RUN_USD, add, hour, judged, known, name_of, reads_a_private_file, record, series};
use crate::engine::command::Picks;
use crate::engine::results::{CaseTable, KnownResults, Order, RunIndex, RunOrigin, Slot};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Ending, Loss, Purpose, Record, Series};
use crate::model::usage::Usage;
use crate::model::verdict::{Outcome, Verdict};
use crate::store::JournalEntry;

const WEEK: i64 = 7 * 24;

/// `o` for a run that counts, `x` for a lost one, `q` for a queued one and `.` for a missing one.
fn slots_of_plain(board: &CaseTable) -> String {
    let row = &board.case(&CaseId::new("plain")).unwrap().row;
    let letter = |slot: &Slot| match slot {
        Slot::Ended(run) if run.record.ending.loss().is_some() => 'x',
        Slot::Ended(_) => 'o',
        Slot::Running { .. } => 'r',
        Slot::Queued => 'q',
        Slot::Missing => '.',
    };
    row.scored(&Arm::WITH).unwrap().slots.iter().map(letter).collect()
}

/// Adds runs of `plain`: `o` counts, `x` met an outage, and `i` was interrupted.
fn add_runs(orchard: &Orchard, index: &mut RunIndex, series: Series, runs: &str) {
    for letter in runs.chars() {
        let ending = match letter {
            'o' => Ending::Completed,
            'x' => Ending::Lost(Loss::Api("500".into())),
            _ => Ending::Lost(Loss::Interrupted),
        };
        add(index, Record { ending, ..record(&orchard.spec("plain"), series) });
    }
}

#[test]
fn a_cell_shows_one_series_and_forecasts_what_that_lacks() {
    // Each series by its age in hours; then the age of the one shown, its slots, and the runs to make.
    for (stored, shown, slots, lacking) in [
        (&[][..], None, "..", 2),
        (&[(0, "o")], Some(0), "o.", 1),
        (&[(0, "ooo")], Some(0), "oo", 0),
        (&[(0, "ox")], Some(0), "ox", 1),
        (&[(0, "xoo")], Some(0), "oo", 0),
        (&[(1, "oo"), (0, "oo")], Some(0), "oo", 0),
        (&[(1, "oo"), (0, "o")], Some(1), "oo", 0),
        (&[(1, "oo"), (0, "oi")], Some(1), "oo", 0),
        (&[(WEEK, "oo")], None, "..", 2),
    ] {
        let orchard = Orchard::new();
        let mut index = RunIndex::default();
        for (age, runs) in stored {
            add_runs(&orchard, &mut index, series(*age), runs);
        }
        let board = orchard.board(&index);
        let (_, state) = board.cell(&orchard.spec("plain").cell()).unwrap();
        let found = (state.series, slots_of_plain(&board), state.forecast.runs);
        assert_eq!(found, (shown.map(series), slots.to_owned(), lacking), "{stored:?}");
    }
}

#[test]
fn an_order_queues_each_run_once_whatever_becomes_of_it() {
    type Arrange = fn(&mut Orchard);
    let ungradable: Arrange = |orchard| orchard.case("plain").graders.push(reads_a_private_file());
    // The runs made before the order and since; then the slots, and the runs that are forecast.
    let table: [(&str, i64, Arrange, [&str; 3], usize); 6] = [
        ("nothing yet", 0, |_| {}, ["", "", "qq"], 2),
        ("an earlier error is tried again", 0, |_| {}, ["ox", "", "oq"], 1),
        ("its own error stands", 0, |_| {}, ["o", "x", "ox"], 1),
        ("more runs were set meanwhile", 0, |orchard| orchard.settings.runs = Some(3), ["", "o", "oq."], 2),
        ("the series turned a week old", WEEK, |_| {}, ["o", "o", "oo"], 0),
        ("a new grader cannot read the series", 0, ungradable, ["o", "o", "oo"], 2),
    ];
    for (why, age, arrange, [before, since, slots], lacking) in table {
        let mut orchard = Orchard::new();
        let mut index = RunIndex::default();
        add_runs(&orchard, &mut index, series(age), before);
        let spec = orchard.spec("plain");
        let order = Order { spec, series: series(age), runs: 2, since: index.now(), checks: Arc::default() };
        add_runs(&orchard, &mut index, series(age), since);
        arrange(&mut orchard);

        let mut board = CaseTable::new(orchard.plans());
        board.refresh(known(&index), |cell| if name_of(cell) == "plain" { Some(&order) } else { None });
        let (_, state) = board.cell(&order.spec.cell()).unwrap();
        assert_eq!((slots_of_plain(&board), state.forecast.runs), (slots.to_owned(), lacking), "{why}");
    }
}

#[test]
fn a_run_in_doubt_is_stale_and_not_current() {
    type Spoil = fn(&mut Orchard, &mut RunIndex, &mut Record);
    let table: [(&str, Spoil, &str); 5] = [
        ("nothing", |_, _, _| {}, "o."),
        ("an edit", |orchard, _, _| orchard.edit_description("apples"), ".."),
        ("files changed under its hooks", |_, _, run| run.key.saw_changing_files = true, ".."),
        (
            "a grader that it cannot answer",
            |orchard, _, _| orchard.case("plain").graders.push(reads_a_private_file()),
            "..",
        ),
        (
            "a new model behind the name",
            |orchard, index, run| {
                run.model = Some("old".into());
                add(index, Record { model: Some("new".into()), ..record(&orchard.spec("pear"), series(0)) });
            },
            "..",
        ),
    ];
    for (why, spoil, slots) in table {
        let mut orchard = Orchard::new();
        let mut index = RunIndex::new(hour(0));
        let mut run = record(&orchard.spec("plain"), series(1));
        spoil(&mut orchard, &mut index, &mut run);
        add(&mut index, run);
        let board = orchard.board(&index);
        let stale = board.case(&CaseId::new("plain")).unwrap().row.scored(&Arm::WITH).unwrap().stale.len();
        assert_eq!((slots_of_plain(&board), stale), (slots.to_owned(), usize::from(slots == "..")), "{why}");
    }
}

#[test]
fn the_runs_of_other_processes_count_only_with_reuse_and_never_if_lost_or_damaged() {
    let orchard = Orchard::new();
    let good = || Arc::new(record(&orchard.spec("plain"), series(0)));
    let lost =
        Arc::new(Record { ending: Ending::Lost(Loss::Interrupted), ..record(&orchard.spec("plain"), series(0)) });
    let (kept, damaged, ours) = (good(), good(), good());
    let mut index = RunIndex::default();
    index.discard(damaged.id);
    let entries = [&kept, &kept, &lost, &damaged, &ours].map(|record| JournalEntry::Run(record.clone()));
    index.add_stored(entries.into(), |run| run == ours.id);
    for (reuse, slots) in [(true, "o."), (false, "..")] {
        let mut board = CaseTable::new(orchard.plans());
        board.refresh(KnownResults { reuse, ..known(&index) }, |_| None);
        assert_eq!(slots_of_plain(&board), slots);
    }
}

#[test]
fn a_judge_is_due_only_under_an_order_and_once_for_each() {
    // Whether there is an order, and whether the judge failed before it or since.
    for (is_ordered, failed_before, failed_since, is_due) in
        [(false, false, false, false), (true, false, false, true), (true, true, false, true), (true, true, true, false)]
    {
        let mut orchard = Orchard::new();
        orchard.case("plain").graders = vec![judged()];
        let checks = orchard.plans().remove(2).checks;
        let mut index = RunIndex::default();
        let run = add(&mut index, record(&orchard.spec("plain"), series(0)));
        if failed_before {
            index.add_verdict(run, checks[0], Arc::new(Verdict::ungraded("500")));
        }
        let since = index.now();
        if failed_since {
            index.add_verdict(run, checks[0], Arc::new(Verdict::ungraded("500")));
        }
        let order = Order { spec: orchard.spec("plain"), series: series(0), runs: 1, since, checks: checks.into() };
        let mut board = CaseTable::new(orchard.plans());
        board.refresh(known(&index), |cell| if is_ordered && name_of(cell) == "plain" { Some(&order) } else { None });
        let found = (board.cases_to_grade().count() == 1, board.workload().forecast.judgements);
        assert_eq!(found, (is_due, 1), "{is_ordered} {failed_before} {failed_since}");
    }
}

#[test]
fn the_first_verdict_stands_unless_it_gave_no_answer() {
    use Outcome::{Fail, Pass, Ungraded};
    for (first, second, standing) in [(Pass, Fail, Pass), (Fail, Ungraded, Fail), (Ungraded, Pass, Pass)] {
        let mut index = RunIndex::default();
        let run = add(&mut index, record(&Orchard::new().spec("plain"), series(0)));
        for outcome in [first, second] {
            index.add_verdict(run, Digest::default(), Arc::new(Verdict { outcome, ..Verdict::ungraded("") }));
        }
        assert_eq!(index.verdict(run, Digest::default()).unwrap().verdict.outcome, standing);
    }
}

#[test]
fn memory_drops_old_runs_but_not_those_shown_or_unsaved() {
    let spec = Orchard::new().spec("plain");
    let mut index = RunIndex::default();
    let runs: Vec<_> = (0..200).map(|age| add(&mut index, record(&spec, series(age)))).collect();
    let has = |index: &RunIndex, age: usize| index.runs_for(&spec).any(|run| run.record.id == runs[age]);
    assert!(index.trim(&[runs[199]].into()));
    assert_eq!([0, 198, 199].map(|age| has(&index, age)), [true, false, true]);

    index.add(Arc::new(record(&spec, series(0))), RunOrigin::Unsaved);
    index.keep_only_stored(&HashSet::from([runs[0]]));
    assert_eq!(index.runs_for(&spec).count(), 2);
}

#[test]
fn after_the_first_a_run_changes_only_its_own_case() {
    let orchard = Orchard::new();
    let mut index = RunIndex::default();
    for (cell, changes_all) in [("apple", true), ("apple", false), ("pear-", false), ("pear?", false)] {
        add(&mut index, record(&orchard.spec(cell), series(0)));
        let changed = index.take_changed();
        assert_eq!((changed.all, changed.some.len()), (changes_all, 1), "{cell}");
    }
}

#[test]
fn an_estimate_comes_from_the_most_alike_runs_of_the_latest_series() {
    type Edit = fn(&mut Orchard);
    let mut index = RunIndex::default();
    for (cell, age, usd) in
        [("apple", 1, 9.0), ("apple", 0, 3.0), ("apple", 0, 1.0), ("pear-", 0, 0.5), ("pear?", 0, 0.1)]
    {
        add(&mut index, Record { usage: Usage::from_usd(usd), ..record(&Orchard::new().spec(cell), series(age)) });
    }
    let table: [(&str, Edit, _); 7] = [
        ("apple", |_| {}, Some((2.0, false))),
        ("apple", |orchard| orchard.edit_body("pears"), Some((2.0, true))),
        ("plain", |_| {}, Some((2.0, true))),
        ("plain-", |_| {}, Some((0.5, true))),
        ("pear?", |_| {}, Some((0.1, false))),
        ("apple?", |_| {}, Some((2.0, true))),
        ("apple", |orchard| orchard.settings.model = Some("opus".into()), None),
    ];
    for (cell, edit, expected) in table {
        let mut orchard = Orchard::new();
        edit(&mut orchard);
        let spec = orchard.spec(cell);
        let estimate = index.estimates().run(&spec.case.id, &spec.arm, &spec.key);
        assert_eq!(estimate.map(|estimate| (estimate.usd, estimate.is_guess)), expected, "{cell}");
    }
}

#[test]
fn a_case_that_missed_its_skill_is_forecast_to_fire_it_once_the_description_has_changed() {
    for (edited, usd) in [("apples", 3.0), ("pears", 1.0)] {
        let mut orchard = Orchard::new();
        let mut index = RunIndex::default();
        let run = |cell, usd| Record { usage: Usage::from_usd(usd), ..record(&orchard.spec(cell), series(0)) };
        let mut fired = run("pear", 3.0);
        fired.activity.fired.push(("orchard:pears".to_owned(), 1));
        add(&mut index, fired);
        add(&mut index, run("apple", 1.0));
        let before = orchard.revision();
        orchard.edit_description(edited);

        let mut board = CaseTable::new(orchard.plans());
        board.refresh(KnownResults { revisions: &[before, orchard.revision()], ..known(&index) }, |_| None);

        let (_, state) = board.cell(&orchard.spec("apple").cell()).unwrap();
        assert_eq!(state.forecast.usd, Some(2.0 * usd), "{edited}");
    }
}

#[test]
fn the_forecast_is_of_the_picked_cells_and_counts_shared_runs_once() {
    let mut orchard = Orchard::new();
    orchard.settings.model = Some("opus".into());
    orchard.settings.comparisons = vec![Arm::on_model("opus")];
    let mut index = RunIndex::default();
    add(&mut index, record(&orchard.spec("plain"), series(0)));
    let mut board = orchard.board(&index);
    for (picks, runs) in [
        (Picks::default(), 11),
        (Picks { skipped_arms: [Arm::WITH, Arm::WITHOUT].into(), ..Picks::default() }, 5),
        (Picks { skipped_cases: [CaseId::new("plain")].into(), ..Picks::default() }, 8),
        (Picks { purpose: Purpose::Probe, ..Picks::default() }, 4),
    ] {
        board.count_only(&picks);
        let forecast = board.workload().forecast;
        assert_eq!((forecast.runs, forecast.usd), (runs, Some(runs as f64 * RUN_USD)), "{picks:?}");
    }
}
