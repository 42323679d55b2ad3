use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::SignedDuration;

use super::builder::{Orchard, add, hour, judged, known, name_of, record, says, series};
use crate::agent::Priority;
use crate::engine::batch::{Batch, BatchId, Mode, Subset};
use crate::engine::budget::Budget;
use crate::engine::event::Bottleneck;
use crate::engine::results::{KnownResults, RunIndex, RunOrigin};
use crate::engine::scheduler::{Gradings, LiveBatch, Now, Scheduler};
use crate::engine::stop_reason::StopReason;
use crate::engine::tasks::{FreshRun, Grading, RunStage, RunStart};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::model::run::{Ending, Loss, Purpose, Record};
use crate::model::settings::Grants;
use crate::model::verdict::Verdict;

/// A scheduler, with the test in the place of the engine's loop and its tasks.
struct Scheduling {
    scheduler: Scheduler,
    gradings: Gradings,
    orchard: Orchard,
    index: RunIndex,
    budget: Budget,
    focus: Option<CaseId>,
    now: Now,
    revisions: Vec<Revision>,
    batches: u64,
}

impl Scheduling {
    fn new(jobs: usize) -> Self {
        let mut orchard = Orchard::new();
        orchard.settings.jobs = Some(jobs);
        let mut scheduler = Scheduler::new(64, Digest::default());
        scheduler.configure(&orchard.settings, false);
        Self {
            scheduler,
            gradings: Gradings::default(),
            orchard,
            index: RunIndex::default(),
            budget: Budget::default(),
            focus: None,
            now: Now { instant: Instant::now(), time: hour(0) },
            revisions: Vec::new(),
            batches: 0,
        }
    }

    fn admit_as(&mut self, batch: &Batch, is_experiment: bool) -> BatchId {
        self.batches += 1;
        self.now.time += SignedDuration::from_secs(1);
        let id = BatchId(self.batches);
        let plans = self.orchard.with_planner(|planner| planner.batch(batch)).unwrap();
        let known = KnownResults { now: self.now.time, revisions: &self.revisions, ..known(&self.index) };
        let live = LiveBatch::new(id, is_experiment, plans, batch.mode, known, |cell| self.scheduler.order(cell));
        self.scheduler.admit(live, &mut self.index, self.now);
        id
    }

    fn admit(&mut self, batch: &Batch) -> BatchId {
        self.admit_as(batch, false)
    }

    fn refresh(&mut self) {
        let changed = self.index.take_changed();
        self.scheduler.refresh(KnownResults { revisions: &self.revisions, ..known(&self.index) }, &changed);
    }

    fn start_runs(&mut self) -> Vec<RunStart> {
        let mut started = Vec::new();
        loop {
            self.refresh();
            match self.scheduler.start_run(
                self.focus.as_ref(),
                &self.budget,
                &self.gradings,
                || None,
                &mut self.index,
                self.now,
            ) {
                Some(start) => started.push(start),
                None => return started,
            }
        }
    }

    /// Starts runs, and has the provider answer until all of them have sent their prompts.
    fn start_answered_runs(&mut self) -> Vec<RunStart> {
        let runs = self.start_runs();
        for run in &runs {
            self.scheduler.note_stage(run.id, RunStage::Answered, self.now.instant);
        }
        assert!(self.start_runs().is_empty());
        runs
    }

    /// Returns whether the run is shown.
    fn end(&mut self, run: RunStart, ending: Ending) -> bool {
        let record = Arc::new(Record { id: run.id, ending, ..record(&run.spec, run.series) });
        let is_shown = self.scheduler.end_run(&record, &mut self.index, self.now);
        if is_shown {
            self.index.add_fresh(record.clone(), RunOrigin::ThisSession);
            let (evidence, unmasked) = (Arc::default(), Arc::default());
            self.gradings.add_fresh(FreshRun { record, evidence, unmasked, _reservation: run.reservation });
        }
        is_shown
    }

    fn start_gradings(&mut self) -> Vec<Grading> {
        self.refresh();
        let tables: Vec<_> = self.scheduler.batches().iter().map(LiveBatch::table).collect();
        let gradings = self.gradings.start(&tables, &self.index);
        self.gradings.release_ungraded(&mut self.index);
        gradings
    }

    fn grade(&mut self, gradings: Vec<Grading>) {
        for grading in gradings {
            for due in &grading.checks {
                self.index.add_verdict(grading.record.id, due.key, Arc::new(Verdict::new(true, "")));
            }
            self.gradings.end(&grading.record, &mut self.index);
        }
    }

    /// Ends each run at once, until none is left. Returns their cells in the order of their starts.
    fn run_to_the_end(&mut self, ending: &Ending) -> Vec<String> {
        let mut cells = Vec::new();
        loop {
            let runs = self.start_runs();
            if runs.is_empty() {
                return cells;
            }
            assert!(cells.len() < 100, "it goes on for ever");
            for run in runs {
                cells.push(name_of(&run.spec.cell()));
                self.end(run, ending.clone());
            }
            let gradings = self.start_gradings();
            self.grade(gradings);
        }
    }

    fn finished(&mut self) -> Vec<(BatchId, Option<StopReason>)> {
        self.refresh();
        let finished = self.scheduler.take_finished(&self.gradings, &mut self.index);
        finished.iter().map(|batch| (batch.id(), batch.result().stop_reason)).collect()
    }

    fn bottleneck(&self) -> Option<Bottleneck> {
        self.scheduler.progress(self.now).unwrap().bottleneck
    }
}

fn plain(mode: Mode) -> Batch {
    Batch { cases: Subset::only([CaseId::new("plain")]), arms: Subset::only([Arm::WITH]), mode, ..Batch::default() }
}

fn cells_of<'a>(runs: impl IntoIterator<Item = &'a RunStart>) -> String {
    Vec::from_iter(runs.into_iter().map(|run| name_of(&run.spec.cell()))).join(" ")
}

fn cancelled(runs: &[RunStart]) -> usize {
    runs.iter().filter(|run| run.cancel.is_cancelled()).count()
}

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
fn the_first_probe_in_focus_starts_on_two_cores_and_the_probes_beside_it_get_a_low_priority() {
    use Priority::{Low, Normal};
    for (cores, purpose, focus, priorities) in [
        (3, Purpose::Probe, Some("apple"), &[Normal, Low][..]),
        (1, Purpose::Probe, Some("apple"), &[Normal]),
        (3, Purpose::Probe, None, &[Normal; 3]),
        (3, Purpose::Score, Some("apple"), &[Normal; 3]),
    ] {
        let mut scheduling = Scheduling::new(8);
        scheduling.scheduler = Scheduler::new(cores, Digest::default());
        scheduling.focus = focus.map(CaseId::new);
        scheduling.admit(&Batch { purpose, ..Batch::default() });
        let started: Vec<_> = scheduling.start_runs().iter().map(|run| run.priority).collect();
        assert_eq!(started, priorities, "{cores} {purpose:?} {focus:?}");
    }
}

#[test]
fn a_scored_run_never_gets_a_low_priority() {
    let mut scheduling = Scheduling::new(8);
    scheduling.focus = Some(CaseId::new("apple"));
    scheduling.admit(&Batch { purpose: Purpose::Probe, ..Batch::default() });
    scheduling.start_runs();
    scheduling.admit(&plain(Mode::Missing));
    let started: Vec<_> = scheduling.start_runs().iter().map(|run| run.priority).collect();
    assert_eq!(started, [Priority::Normal; 2]);
}

#[test]
fn a_probe_that_can_start_programs_never_gets_a_low_priority() {
    for grants in
        [Grants { tools: vec!["Bash".to_owned()], ..Grants::default() }, Grants { scaffold: true, ..Grants::default() }]
    {
        let mut scheduling = Scheduling::new(4);
        for case in ["apple", "pear"] {
            scheduling.orchard.case(case).task.scaffold_script = Some("setup.sh".into());
        }
        scheduling.orchard.settings.grants = grants.clone();
        scheduling.focus = Some(CaseId::new("apple"));
        scheduling.admit(&Batch { purpose: Purpose::Probe, ..Batch::default() });
        let started: Vec<_> = scheduling.start_runs().iter().map(|run| run.priority).collect();
        assert_eq!(started, [Priority::Normal; 4], "{grants:?}");
    }
}

#[test]
fn the_normal_priority_moves_with_the_focus() {
    let mut scheduling = Scheduling::new(8);
    for name in ["apple", "pear"] {
        let case = CaseId::new(name);
        scheduling.focus = Some(case.clone());
        scheduling.admit(&Batch { cases: Subset::only([case]), purpose: Purpose::Probe, ..Batch::default() });
        let started: Vec<_> = scheduling.start_runs().iter().map(|run| run.priority).collect();
        assert_eq!(started, [Priority::Normal, Priority::Low], "{name}");
    }
}

#[test]
fn no_run_gets_a_low_priority_once_the_first_probe_in_focus_has_ended() {
    let mut scheduling = Scheduling::new(2);
    scheduling.focus = Some(CaseId::new("apple"));
    scheduling.admit(&Batch { purpose: Purpose::Probe, ..Batch::default() });
    let first = scheduling.start_answered_runs().remove(0);
    scheduling.end(first, Ending::Decided);
    let started: Vec<_> = scheduling.start_runs().iter().map(|run| run.priority).collect();
    assert_eq!(started, [Priority::Normal]);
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

#[test]
fn no_run_outlives_the_scheduler() {
    let mut scheduling = Scheduling::new(8);
    scheduling.admit(&plain(Mode::Missing));
    let runs = scheduling.start_runs();
    drop(scheduling);
    assert_eq!(cancelled(&runs), 2);
}
