//! Which runs give way to the first probe in focus.

use super::{Scheduling, plain};
use crate::agent::Priority;
use crate::engine::batch::{Batch, Mode, Subset};
use crate::engine::scheduler::Scheduler;
use crate::engine::tasks::RunStart;
use crate::model::case::CaseId;
use crate::model::digest::Digest;
use crate::model::run::{Ending, Purpose};
use crate::model::settings::Grants;

fn priorities_of(runs: &[RunStart]) -> Vec<Priority> {
    runs.iter().map(|run| run.priority).collect()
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
        assert_eq!(priorities_of(&scheduling.start_runs()), priorities, "{cores} {purpose:?} {focus:?}");
    }
}

#[test]
fn a_scored_run_never_gets_a_low_priority() {
    let mut scheduling = Scheduling::new(8);
    scheduling.focus = Some(CaseId::new("apple"));
    scheduling.admit(&Batch { purpose: Purpose::Probe, ..Batch::default() });
    scheduling.start_runs();
    scheduling.admit(&plain(Mode::Missing));
    assert_eq!(priorities_of(&scheduling.start_runs()), [Priority::Normal; 2]);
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
        assert_eq!(priorities_of(&scheduling.start_runs()), [Priority::Normal; 4], "{grants:?}");
    }
}

#[test]
fn the_normal_priority_moves_with_the_focus() {
    let mut scheduling = Scheduling::new(8);
    for name in ["apple", "pear"] {
        let case = CaseId::new(name);
        scheduling.focus = Some(case.clone());
        scheduling.admit(&Batch { cases: Subset::only([case]), purpose: Purpose::Probe, ..Batch::default() });
        assert_eq!(priorities_of(&scheduling.start_runs()), [Priority::Normal, Priority::Low], "{name}");
    }
}

#[test]
fn no_run_gets_a_low_priority_once_the_first_probe_in_focus_has_ended() {
    let mut scheduling = Scheduling::new(2);
    scheduling.focus = Some(CaseId::new("apple"));
    scheduling.admit(&Batch { purpose: Purpose::Probe, ..Batch::default() });
    let first = scheduling.start_answered_runs().remove(0);
    scheduling.end(first, Ending::Decided);
    assert_eq!(priorities_of(&scheduling.start_runs()), [Priority::Normal]);
}
