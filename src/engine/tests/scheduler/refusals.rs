//! What follows when the provider refuses a run.

use super::{Scheduling, plain};
use crate::engine::batch::Mode;
use crate::engine::event::Bottleneck;
use crate::engine::tasks::RunStage;
use crate::engine::tests::builder::{add, judged, record, says, series};
use crate::model::run::{Ending, Loss};

#[test]
fn a_refused_run_goes_back_to_the_queue_if_it_has_cost_nothing_and_another_is_served() {
    use RunStage::{Answered, Ready, Requested};
    for (own, other, is_withdrawn) in
        [(Requested, Answered, true), (Answered, Answered, false), (Requested, Ready, false)]
    {
        let mut scheduling = Scheduling::new(8);
        scheduling.admit(&plain(Mode::Missing));
        let mut runs = scheduling.start_runs();
        for (run, stage) in runs.iter().zip([other, own]) {
            scheduling.scheduler.note_stage(run.id, stage, scheduling.now.instant);
        }
        let refused = runs.remove(1);
        scheduling.scheduler.note_refusal(refused.id, &scheduling.gradings, &mut scheduling.index);
        assert_eq!(refused.cancel.is_cancelled(), is_withdrawn, "{own:?} {other:?}");
        assert!(scheduling.start_runs().is_empty());
        assert_eq!(scheduling.bottleneck(), Some(Bottleneck::RateLimit));

        assert_eq!(scheduling.end(refused, Ending::Lost(Loss::Interrupted)), !is_withdrawn);
        scheduling.end(runs.remove(0), Ending::Completed);
        assert_eq!(scheduling.start_runs().len(), usize::from(is_withdrawn));
    }
}

#[test]
fn a_run_that_is_refused_beside_a_judge_waits_for_that_judge_and_for_no_free_grader() {
    for (grader, is_withdrawn) in [(judged(), true), (says("."), false)] {
        let mut scheduling = Scheduling::new(8);
        scheduling.orchard.case("plain").graders = vec![grader];
        add(&mut scheduling.index, record(&scheduling.orchard.spec("plain"), series(0)));
        scheduling.admit(&plain(Mode::Missing));
        let run = scheduling.start_runs().remove(0);
        let gradings = scheduling.start_gradings();

        scheduling.scheduler.note_refusal(run.id, &scheduling.gradings, &mut scheduling.index);

        assert_eq!((run.cancel.is_cancelled(), scheduling.start_runs().len()), (is_withdrawn, 0));
        scheduling.grade(gradings);
        assert_eq!(scheduling.start_runs().len(), usize::from(is_withdrawn));
    }
}

#[test]
fn each_batch_gets_its_own_retries_after_a_rate_limit() {
    let mut scheduling = Scheduling::new(1);
    for _ in 0..2 {
        scheduling.admit(&plain(Mode::Afresh));
        assert_eq!(scheduling.run_to_the_end(&Ending::Lost(Loss::Throttled("429".into()))).len(), 4);
        scheduling.finished();
    }
}
