//! How batches share the runs, and how they end.

use super::{Scheduling, cancelled, plain};
use crate::engine::batch::{Batch, Mode, Subset};
use crate::engine::event::Bottleneck;
use crate::engine::stop_reason::StopReason;
use crate::engine::tests::builder::{Orchard, add, record, says, series};
use crate::model::arm::Arm;
use crate::model::run::{Ending, Loss};

#[test]
fn all_batches_share_the_limits() {
    for (jobs, usd, started, bottleneck) in [
        (64, 100.0, 14, None),
        (5, 100.0, 5, Some(Bottleneck::Setting)),
        (64, 3.5, 3, Some(Bottleneck::Budget)),
        (64, 0.1, 1, Some(Bottleneck::Budget)),
    ] {
        let mut scheduling = Scheduling::new(jobs);
        scheduling.budget.set_limit(usd);
        scheduling.admit(&Batch::default());
        scheduling.admit_as(&Batch { arms: Subset::only([Arm::on_model("opus")]), ..plain(Mode::Missing) }, true);
        assert_eq!((scheduling.start_runs().len(), scheduling.bottleneck()), (started, bottleneck), "{jobs} {usd}");
        assert_eq!(scheduling.scheduler.progress(scheduling.now).unwrap().queued, 14 - started);
    }
}

#[test]
fn a_batch_ends_after_a_bounded_number_of_runs_however_they_end() {
    for (mode, stored, ending, runs) in [
        (Mode::Missing, 1, Ending::Completed, 1),
        (Mode::Afresh, 1, Ending::Completed, 2),
        (Mode::Confirm, 1, Ending::Completed, 10),
        (Mode::Missing, 0, Ending::Lost(Loss::Api("500".into())), 2),
        (Mode::Missing, 0, Ending::Lost(Loss::Throttled("429".into())), 4),
    ] {
        let mut scheduling = Scheduling::new(1);
        for _ in 0..stored {
            add(&mut scheduling.index, record(&scheduling.orchard.spec("plain"), series(0)));
        }
        let id = scheduling.admit(&plain(mode));
        assert_eq!(scheduling.run_to_the_end(&ending).len(), runs, "{mode:?} {ending:?}");
        assert_eq!(scheduling.finished(), [(id, None)]);
    }
}

#[test]
fn a_second_batch_shares_replaces_or_leaves_the_runs_of_the_first() {
    for (mode, is_experiment, stopped, started) in
        [(Mode::Missing, false, 0, 0), (Mode::Afresh, false, 2, 2), (Mode::Afresh, true, 0, 2)]
    {
        let mut scheduling = Scheduling::new(8);
        scheduling.admit(&plain(Mode::Missing));
        let first = scheduling.start_answered_runs();
        scheduling.admit_as(&plain(mode), is_experiment);
        assert_eq!((cancelled(&first), scheduling.start_runs().len()), (stopped, started), "{mode:?} {is_experiment}");
    }
}

#[test]
fn a_stopped_batch_starts_nothing_and_ends_once_its_runs_have_told_their_cost() {
    use StopReason::{Budget, Stopped};
    for (reasons, interrupted, told) in [
        (&[Stopped][..], 2, Stopped),
        (&[Budget], 0, Budget),
        (&[Budget, Stopped], 2, Stopped),
        (&[Stopped, Budget], 2, Stopped),
    ] {
        let mut scheduling = Scheduling::new(2);
        let id = scheduling.admit(&Batch::default());
        let runs = scheduling.start_answered_runs();
        for reason in reasons {
            scheduling.scheduler.stop(|_| true, reason, &mut scheduling.index);
        }
        assert_eq!((cancelled(&runs), scheduling.finished()), (interrupted, Vec::new()), "{reasons:?}");
        for run in runs {
            assert!(scheduling.end(run, Ending::Lost(Loss::Interrupted)));
        }
        assert!(scheduling.start_runs().is_empty());
        assert_eq!(scheduling.finished(), [(id, Some(told))]);
    }
}

#[test]
fn an_edit_stops_the_runs_that_it_outdates_and_all_of_an_experiment() {
    type Edit = fn(&mut Orchard);
    let table: [(&str, Edit, usize); 6] = [
        ("a description", |orchard| orchard.edit_description("apples"), 6),
        ("a prompt", |orchard| orchard.case("pear").task.prompt.push('!'), 4),
        ("a deleted case", |orchard| orchard.cases.retain(|name, _| *name != "pear"), 4),
        ("a broken case", |orchard| *orchard.cases.get_mut("pear").unwrap() = None, 0),
        ("a grader", |orchard| orchard.case("plain").graders.push(says("more")), 0),
        ("more runs", |orchard| orchard.settings.runs = Some(9), 0),
    ];
    for (what, edit, outdated) in table {
        for is_experiment in [false, true] {
            let mut scheduling = Scheduling::new(64);
            scheduling.admit_as(&Batch::default(), is_experiment);
            let runs = scheduling.start_runs();
            edit(&mut scheduling.orchard);
            let Scheduling { orchard, scheduler, index, .. } = &mut scheduling;
            orchard.with_planner(|planner| scheduler.replan(index, |plan| planner.again(plan)));
            let stopped = if is_experiment && outdated > 0 { runs.len() } else { outdated };
            assert_eq!((cancelled(&runs), scheduling.start_runs().len()), (stopped, 0), "{what} {is_experiment}");
        }
    }
}

#[test]
fn no_run_outlives_the_scheduler() {
    let mut scheduling = Scheduling::new(8);
    scheduling.admit(&plain(Mode::Missing));
    let runs = scheduling.start_runs();
    drop(scheduling);
    assert_eq!(cancelled(&runs), 2);
}
