//! When runs are graded, and when a judge is interrupted.

use super::{Scheduling, plain};
use crate::engine::batch::{Batch, Mode};
use crate::engine::stop_reason::StopReason;
use crate::engine::tests::builder::{add, judged, record, says, series};
use crate::model::run::Ending;

#[test]
fn stored_runs_are_graded_a_few_at_a_time_and_a_fresh_one_never_waits() {
    let mut scheduling = Scheduling::new(8);
    scheduling.orchard.case("plain").graders = vec![judged(), judged(), says(".")];
    for _ in 0..11 {
        add(&mut scheduling.index, record(&scheduling.orchard.spec("plain"), series(0)));
    }
    let id = scheduling.admit(&Batch { runs: Some(12), ..plain(Mode::Missing) });
    let run = scheduling.start_runs().remove(0);
    let mut gradings = scheduling.start_gradings();
    assert_eq!((gradings.len(), gradings[0].checks.len()), (8, 2));

    scheduling.end(run, Ending::Completed);
    gradings.extend(scheduling.start_gradings());
    assert!(gradings.len() == 9 && gradings[8].fresh.is_some());
    scheduling.grade(gradings);
    let last = scheduling.start_gradings();
    assert_eq!((last.len(), scheduling.finished()), (3, Vec::new()));
    scheduling.grade(last);
    assert_eq!(scheduling.finished(), [(id, None)]);
}

#[test]
fn a_judge_is_interrupted_only_if_no_batch_waits_for_it() {
    for (reason, stops_both, is_interrupted) in
        [(StopReason::Stopped, true, true), (StopReason::Stopped, false, false), (StopReason::Budget, true, false)]
    {
        let mut scheduling = Scheduling::new(8);
        scheduling.orchard.case("plain").graders = vec![judged()];
        add(&mut scheduling.index, record(&scheduling.orchard.spec("plain"), series(0)));
        let first = scheduling.admit(&plain(Mode::Missing));
        scheduling.admit(&plain(Mode::Missing));
        let gradings = scheduling.start_gradings();
        scheduling.scheduler.stop(|batch| stops_both || batch.id() == first, &reason, &mut scheduling.index);
        scheduling.gradings.cancel_unwanted(scheduling.scheduler.batches());
        assert_eq!(Vec::from_iter(gradings.iter().map(|each| each.cancel.is_cancelled())), [is_interrupted]);
    }
}
