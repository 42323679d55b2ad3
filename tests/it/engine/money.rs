//! The budget, the order of runs, and what a lost run does to a batch. Each run costs $0.03.

use skilldelta::agent::Job;
use skilldelta::engine::{Budget, Command, Mode, Picks, Policy, Question, StopReason, Watching};
use skilldelta::model::arm::Arm;
use skilldelta::model::case::CaseId;
use skilldelta::model::run::Loss;

use super::rig::{APPLES, Bill, Rig, orchard, parrot};
use crate::explorer::actor::{Script, Step};

#[test]
fn opening_and_saving_spend_nothing_before_the_first_batch() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    lab.replace(APPLES, "Knows", "Loves");
    assert_eq!(rig.save(), Bill::default());
}

#[test]
fn a_save_spends_only_on_picked_cases_and_arms() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    let skipped_cases = [CaseId::new("evals/pear")].into();
    let picks = Picks { skipped_cases, skipped_arms: [Arm::WITHOUT].into(), ..Picks::default() };
    rig.send(Command::Pick(picks.clone()));
    assert_eq!(rig.send(Command::Run(picks.batch(Mode::Missing))).rest().bill().cells(), "apple plain");
    lab.replace(APPLES, "Knows", "Loves").case("pear", "Describe ripe pears", &[]);
    assert_eq!(rig.save().cells(), "apple plain");
    lab.replace(APPLES, "Loves", "Grows");
    assert_eq!(rig.send(Command::Watch(false)).save(), Bill::default());
}

#[test]
fn the_focused_case_starts_first() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.settings.jobs = Some(1));
    rig.send(Command::Pick(Picks { focus: Some(CaseId::new("evals/plain")), ..Picks::default() }));
    assert_eq!(rig.run().runs[..2], ["plain", "plain-"]);
}

#[test]
fn the_budget_holds_with_many_runs_at_once() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| {
        (setup.settings.jobs, setup.settings.runs) = (Some(64), Some(20));
        (setup.services.budget, setup.policy) = (Budget::new(Some(0.5)), Policy::COMMAND);
    });
    rig.run();
    assert_eq!(rig.stop_reason(), Some(&StopReason::Budget));
    let spent = rig.board().status.spent.usd;
    assert!((0.5..0.54).contains(&spent), "only the last run may pass the limit, yet ${spent} was spent");
}

#[test]
fn a_batch_that_known_costs_put_over_the_budget_asks_first() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.services.budget = Budget::new(Some(0.25)));
    assert_eq!(rig.run().runs.len(), 6);
    lab.replace(APPLES, "Knows", "Loves");
    assert_eq!(rig.save(), Bill::default());
    assert!(matches!(rig.board().question, Some(Question::Budget { .. })));
    assert_eq!((rig.answer(false), rig.stop_reason()), (Bill::default(), Some(&StopReason::Budget)));
    rig.run();
    assert_eq!(rig.answer(true).runs.len(), 3);
}

#[test]
fn a_lost_run_counts_for_nothing_and_is_made_again() {
    fn outage(job: &Job) -> Script {
        if job.case.name == "plain" { Box::new([Step::Lose(Loss::Api("529".into()))].into_iter()) } else { parrot(job) }
    }
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.script = outage);
    rig.run();
    assert_eq!((rig.cell("plain").score(), rig.row("plain").delta(&Arm::WITHOUT)), (None, None));
    assert_eq!(rig.run().cells(), "plain plain-");
    drop(rig);
    assert_eq!(Rig::open(&lab).run().cells(), "plain plain-");
}

#[test]
fn a_usage_limit_ends_the_batch_and_pauses_reruns() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| {
        setup.script = |_| Box::new([Step::Lose(Loss::UsageLimit { resets: None })].into_iter());
    });
    assert_eq!((rig.run().runs.len(), rig.stop_reason()), (1, Some(&StopReason::UsageLimit(None))));
    assert!(matches!(rig.board().status.watching, Watching::Paused(_)));
    lab.replace(APPLES, "Knows", "Loves");
    assert_eq!(rig.save(), Bill::default());
}

#[test]
fn an_error_that_would_waste_a_batch_holds_reruns_until_the_user_insists() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    lab.replace(APPLES, "Knows", "Loves").replace("plugin/evals/apple/graders/says.md", "Crisp", "'(Crisp'");
    assert_eq!(rig.save().cells(), "pear plain");
    assert!(rig.notices[0].contains("held"), "{:?}", rig.notices);
    assert_eq!(rig.run().cells(), "apple");
}
