//! Which run starts next, and when it may send its prompt.

use std::time::Duration;

use super::{Scheduling, cells_of};
use crate::engine::batch::{Batch, Mode, Subset};
use crate::engine::scheduler::Scheduler;
use crate::engine::tasks::RunStage;
use crate::engine::tests::builder::{add, hour, record, series};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::Record;

#[test]
fn the_focus_starts_first_then_the_longest_and_the_baseline_last() {
    for (focus, slow, order) in [
        (None, None, "apple pear plain apple- pear- plain-"),
        (Some("plain"), None, "plain plain- apple pear apple- pear-"),
        (None, Some("pear-"), "pear- apple pear plain apple- plain-"),
        (Some("plain"), Some("pear"), "plain plain- pear apple apple- pear-"),
    ] {
        let mut scheduling = Scheduling::new(8);
        for cell in order.split(' ') {
            let seconds = if slow == Some(cell) { 60.0 } else { 10.0 };
            add(&mut scheduling.index, Record { seconds, ..record(&scheduling.orchard.spec(cell), series(0)) });
        }
        scheduling.focus = focus.map(CaseId::new);
        scheduling.admit(&Batch::default());
        assert_eq!(cells_of(&scheduling.start_runs()), order);
    }
}

#[test]
fn a_repeat_waits_for_the_first_response_and_lets_other_cells_go_ahead() {
    let mut scheduling = Scheduling::new(8);
    scheduling.admit(&Batch { arms: Subset::only([Arm::WITH]), ..Batch::default() });
    let runs = scheduling.start_runs();
    assert_eq!(cells_of(&runs), "apple pear plain apple pear plain");
    let sending = || cells_of(runs.iter().filter(|run| run.may_send.is_given()));
    assert_eq!(sending(), "apple");

    scheduling.scheduler.note_stage(runs[0].id, RunStage::Answered, scheduling.now.instant);
    scheduling.start_runs();
    assert_eq!(sending(), "apple pear plain apple");
}

#[test]
fn a_run_has_its_core_until_it_has_sent_its_request_or_waits_for_the_cache() {
    let mut scheduling = Scheduling::new(8);
    scheduling.scheduler = Scheduler::new(1, Digest::default());
    scheduling.admit(&Batch { arms: Subset::only([Arm::WITH]), ..Batch::default() });
    let mut runs = scheduling.start_runs();
    for (stage, started) in
        [(RunStage::Ready, "apple"), (RunStage::Requested, "apple pear"), (RunStage::Ready, "apple pear plain")]
    {
        scheduling.scheduler.note_stage(runs.last().unwrap().id, stage, scheduling.now.instant);
        runs.extend(scheduling.start_runs());
        assert_eq!(cells_of(&runs), started, "{stage:?}");
    }
}

#[test]
fn runs_that_waited_for_the_cache_send_one_for_each_core_and_the_longest_first() {
    let mut scheduling = Scheduling::new(8);
    scheduling.scheduler = Scheduler::new(1, Digest::default());
    for (cell, seconds) in [("apple", 10.0), ("pear", 60.0), ("plain", 10.0)] {
        let run = Record { seconds, started: hour(-1), ..record(&scheduling.orchard.spec(cell), series(1)) };
        add(&mut scheduling.index, run);
    }
    scheduling.admit(&Batch { arms: Subset::only([Arm::WITH]), mode: Mode::Afresh, ..Batch::default() });
    let mut runs = Vec::new();
    while let Some(run) = scheduling.start_runs().pop() {
        let stage = if run.may_send.is_given() { RunStage::Requested } else { RunStage::Ready };
        // The last is still starting, and must not pass the earlier run of its case.
        if runs.len() < 5 {
            scheduling.scheduler.note_stage(run.id, stage, scheduling.now.instant);
        }
        runs.push(run);
    }
    assert_eq!(cells_of(&runs), "pear apple plain pear apple plain");
    let sending = || cells_of(runs.iter().filter(|run| run.may_send.is_given()));

    for (run, stage, sent) in [(0, RunStage::Answered, "pear pear"), (3, RunStage::Requested, "pear apple pear")] {
        scheduling.scheduler.note_stage(runs[run].id, stage, scheduling.now.instant);
        scheduling.start_runs();
        assert_eq!(sending(), sent, "{stage:?}");
    }
    // A slow hook of the plugin holds up one run, and not those behind it.
    scheduling.now.instant += Duration::from_secs(1);
    scheduling.start_runs();
    assert_eq!(sending(), "pear apple plain pear");
}

#[test]
fn a_few_long_runs_do_not_wait_for_the_cache_if_they_alone_hold_up_the_batch() {
    let each_once = "pear apple plain apple- pear- plain-";
    for (jobs, seconds, started, expected) in [
        (12, 30.0, hour(0), "pear pear"),
        (12, 30.0, hour(-1), "pear"),
        (12, 18.0, hour(0), "pear pear"),
        (12, 15.0, hour(0), "pear"),
        (11, 30.0, hour(0), "pear"),
    ] {
        let mut scheduling = Scheduling::new(jobs);
        for cell in each_once.split(' ') {
            let seconds = if cell == "pear" { seconds } else { 10.0 };
            let run = Record { seconds, started, ..record(&scheduling.orchard.spec(cell), series(1)) };
            add(&mut scheduling.index, run);
        }
        scheduling.admit(&Batch { mode: Mode::Afresh, ..Batch::default() });
        let runs = scheduling.start_runs();
        let sent = cells_of(runs.iter().filter(|run| run.may_send.is_given()));
        assert_eq!(sent, expected, "{jobs} at once, {seconds} s, at {started}");
    }
}

#[test]
fn on_a_warm_cache_only_the_runs_that_may_end_last_skip_the_wait_for_their_tools() {
    for (why, edited, apple_seconds, started, tools, sent) in [
        ("all are as long", "pears", 10.0, hour(0), vec![], "apple pear plain"),
        ("one has time to spare", "pears", 6.0, hour(0), vec![], "pear plain"),
        ("its skill may now fire", "apples", 6.0, hour(0), vec![], "apple pear plain"),
        ("the cache has expired", "pears", 10.0, hour(-1), vec![], "apple"),
        ("it holds other tools", "pears", 10.0, hour(0), vec!["Write".to_owned()], "apple"),
    ] {
        let mut scheduling = Scheduling::new(8);
        for (cell, seconds) in [("apple", apple_seconds), ("pear", 10.0), ("plain", 10.0)] {
            let mut run = Record { seconds, started, ..record(&scheduling.orchard.spec(cell), series(0)) };
            if cell == "pear" {
                run.activity.fired.push(("orchard:pears".to_owned(), 1));
            }
            add(&mut scheduling.index, run);
        }
        scheduling.revisions.push(scheduling.orchard.revision());
        scheduling.orchard.edit_description(edited);
        scheduling.revisions.push(scheduling.orchard.revision());
        scheduling.orchard.settings.grants.tools = tools;
        scheduling.admit(&Batch { arms: Subset::only([Arm::WITH]), ..Batch::default() });
        assert_eq!(cells_of(scheduling.start_runs().iter().filter(|run| run.may_send.is_given())), sent, "{why}");
    }
}
