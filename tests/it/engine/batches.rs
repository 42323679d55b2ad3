//! Batches side by side, and what each leaves behind. Each run costs $0.03.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Bottleneck, Command, Mode, Policy, StopReason};
use skilldelta::model::arm::{Arm, TextEdit, Version};
use skilldelta::model::case::{CaseId, TriggerPrompt};
use skilldelta::model::change::Change;
use skilldelta::model::run::{Loss, Purpose};
use skilldelta::model::settings::Ablation;
use tokio_util::sync::CancellationToken;

use super::rig::{APPLES, Bill, Rig, orchard, parrot};
use crate::commands::git;
use crate::explorer::actor::{Script, Step, system, turn};

fn apple() -> [CaseId; 1] {
    [CaseId::new("evals/apple")]
}

fn described(description: &str) -> Arm {
    Arm::edited("orchard:apples", TextEdit::Description(description.into()))
}

fn probes() -> Batch {
    Batch { purpose: Purpose::Probe, ..Batch::default() }
}

fn holds(_: &Job) -> Script {
    Box::new(turn([Step::Hold]).into_iter())
}

#[test]
fn an_experiments_arms_stay_off_the_board_and_out_of_reruns() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    let arm = described("Knows fruit.");
    let result = rig.experiment(Batch { runs: Some(2), ..Batch::probes(apple(), [Arm::WITH, arm.clone()]) });
    let fired = |arm: &Arm| result.rows[0].cell(arm, Purpose::Probe).unwrap().score().unwrap();
    assert_eq!([fired(&Arm::WITH), fired(&arm)].map(|rate| (rate.mean, rate.n)), [(1.0, 2.0), (0.0, 2.0)]);
    assert_eq!((rig.bill().runs.len(), rig.board().arms()), (4, vec![Arm::WITH, Arm::WITHOUT]));

    lab.replace(APPLES, "Knows", "Loves");
    assert_eq!(rig.save(), Bill::default());
}

#[test]
fn an_arm_combines_a_version_neighbours_and_a_model() {
    let lab = orchard();
    lab.write("rival/SKILL.md", "---\ndescription: Knows fruit.\n---\nFruit.");
    for command in ["init -qb main", "add .", "commit -qm first"] {
        git(&lab, command);
    }
    lab.replace(APPLES, "Crisp", "Tart");
    let arm = Arm {
        version: Version::GitRef("main".into()),
        neighbours: vec![lab.path("rival")],
        model: Some("opus".into()),
    };
    let mut rig = Rig::with(&lab, |setup| setup.settings.comparisons = vec![arm.clone()]);
    rig.run();
    let said = rig.results()["apple git main beside rival model opus"].concat();
    assert!(said.contains("Crisp") && said.contains("opus"), "{said}");
    assert_eq!(rig.row("apple").scored(&arm).unwrap().loaded.plugins().len(), 2);
}

#[test]
fn batches_share_one_limit_and_each_has_its_own_stop() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| (setup.script, setup.settings.jobs) = (holds, Some(7)));
    let counts = |rig: &Rig| rig.board().status.progress.map(|progress| (progress.running, progress.queued));
    rig.send(Command::Run(Batch::default())).until(|rig| counts(rig) == Some((6, 0)));

    let cancel = CancellationToken::new();
    let experiment =
        rig.start_experiment(Batch { runs: Some(3), ..Batch::probes(apple(), [described("New.")]) }, &cancel);
    rig.until(|rig| counts(rig) == Some((7, 2)));
    assert_eq!(rig.board().status.progress.unwrap().bottleneck, Some(Bottleneck::Setting));
    cancel.cancel();
    assert_eq!(rig.wait_for(experiment).stop_reason, Some(StopReason::Stopped));
    assert_eq!((counts(rig.sync()), rig.stop_reason()), (Some((6, 0)), None));

    // What was stopped is still owed to the user.
    rig.send(Command::Stop).rest();
    assert_eq!((rig.stop_reason(), rig.board().status.forecast.runs), (Some(&StopReason::Stopped), 6));
}

#[test]
fn a_save_ends_an_experiment_whose_arms_it_outdates() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.script = holds);
    let experiment = rig.start_experiment(Batch::probes(apple(), [described("New.")]), &CancellationToken::new());
    rig.until(|rig| rig.board().status.progress.is_some());
    lab.skill("pears", "Knows all pears.", "Soft.");
    rig.send(Command::Reload);
    assert_eq!(rig.wait_for(experiment).stop_reason, Some(StopReason::Outdated));
}

#[test]
fn a_broken_prompt_or_arm_blocks_nothing_else() {
    let lab = orchard();
    let prompt =
        |text: &str, skill: &str| TriggerPrompt { prompt: text.into(), skill: Some(skill.into()), should_fire: true };
    let mut rig = Rig::with(&lab, |setup| {
        setup.settings.prompts = vec![prompt("One", "gone"), prompt("Two", "gone"), prompt("Ripe pears", "pears")];
        setup.settings.comparisons = vec![Arm::at(Version::GitRef("nowhere".into()))];
    });
    assert_eq!(rig.send(Command::Run(probes())).rest().bill().cells(), "Ripe pears apple pear");
    assert!(rig.row("One").entry.problems[0].message.contains("gone"));
    assert_eq!(rig.configure(|settings| settings.prompts.truncate(1)).board().rows.len(), 4);

    let naming_it = Batch::probes(apple(), rig.settings.comparisons.clone());
    assert!(matches!(rig.experiment(naming_it).stop_reason, Some(StopReason::Unusable(_))));
}

#[test]
fn a_stop_does_not_wait_for_the_files_to_be_read() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.script = holds);
    rig.send(Command::Run(Batch::default())).sync();
    let slow_cli = rig.hold_identify();
    rig.send(Command::Reload).send(Command::Stop).until(|rig| rig.stop_reason().is_some());
    assert!(rig.board().status.is_loading);
    drop(slow_cli);
}

#[test]
fn a_short_or_stopped_series_does_not_hide_a_full_one() {
    let lab = orchard();
    Rig::with(&lab, |setup| setup.settings.runs = Some(5)).run();
    Rig::with(&lab, |setup| setup.settings.reuse = false).run();
    let mut rig = Rig::with(&lab, |setup| (setup.script, setup.settings.runs) = (holds, Some(5)));
    assert!(!rig.board().status.forecast.has_work());
    rig.send(Command::Run(Batch { mode: Mode::Afresh, ..Batch::default() })).sync().send(Command::Stop).rest();
    assert!(!rig.board().status.forecast.has_work());
}

#[test]
fn a_narrower_view_erases_nothing_from_the_history() {
    let lab = orchard();
    let figures = |rig: &Rig| (rig.board().history[0].score(), rig.board().history[0].delta());
    let mut rig = Rig::with(&lab, |setup| setup.settings.runs = Some(2));
    rig.run();
    let stored = figures(&rig);
    drop(rig);
    for (batch, ablation, runs) in
        [(probes(), None, 2), (Batch::default(), Some(Ablation::None), 2), (Batch::default(), None, 1)]
    {
        let mut rig = Rig::with(&lab, |setup| {
            (setup.settings.reuse, setup.settings.selection.ablation) = (false, ablation);
            (setup.settings.runs, setup.policy) = (Some(runs), Policy::COMMAND);
        });
        assert_eq!(figures(rig.send(Command::Run(batch)).rest()), stored);
    }
}

#[test]
fn after_an_undo_the_results_that_were_in_view_are_the_stale_ones() {
    let lab = orchard();
    lab.replace(APPLES, "Knows apples.", "Knows fruit.");
    let mut rig = Rig::open(&lab);
    rig.run();
    let failing = rig.board().status.revision;
    lab.replace(APPLES, "Knows fruit.", "Knows apples.");
    rig.save();
    lab.replace(APPLES, "Knows apples.", "Knows fruit.");
    rig.save();
    drop(rig);

    lab.replace(APPLES, "Knows fruit.", "Knows fruit!");
    let rig = Rig::open(&lab);
    assert_eq!(rig.cell("apple").stale_score().unwrap().mean, 0.0);
    assert_eq!(rig.board().history.last().unwrap().parent, Some(failing));
    assert_eq!(rig.board().outdated_by, [Change::Description { skill: "orchard:apples".into() }]);
}

#[test]
fn a_body_edit_keeps_the_probes_that_stop_before_it_matters() {
    let lab = orchard();
    lab.case("stolen", "Describe ripe pears", &[("fired", &super::rig::fired("apples"))]);
    let mut rig = Rig::open(&lab);
    rig.send(Command::Watch(false)).send(Command::Run(probes())).rest().bill();
    for (skill, description, rerun) in [("apples", "Knows apples.", ""), ("pears", "Knows pears.", "stolen")] {
        lab.skill(skill, description, "A new body.");
        assert_eq!(rig.send(Command::Run(probes())).rest().bill().cells(), rerun, "{skill}");
    }
}

#[test]
fn a_new_model_behind_the_same_name_outdates_the_other_arm_too() {
    fn by_a_new_model(job: &Job) -> Script {
        Box::new([Step::AnswerAs("claude-next")].into_iter().chain(parrot(job)))
    }
    let lab = orchard();
    Rig::open(&lab).run();
    lab.replace(APPLES, "Knows", "Loves");
    let mut rig = Rig::with(&lab, |setup| setup.script = by_a_new_model);
    assert_eq!(rig.run().cells(), "apple apple- pear pear- plain plain-");
}

#[test]
fn a_rate_limit_costs_no_run() {
    fn throttled(job: &Job) -> Script {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        match STARTED.fetch_add(1, Ordering::Relaxed) {
            2 => Box::new([Step::Lose(Loss::Throttled("429".into()))].into_iter()),
            4 => Box::new([system("api_retry", json!({"error_status": 429}))].into_iter().chain(parrot(job))),
            _ => parrot(job),
        }
    }
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| (setup.script, setup.settings.runs) = (throttled, Some(2)));
    rig.run();
    assert!(
        rig.board().rows().all(|row| row.delta(&Arm::WITHOUT).is_some_and(|delta| delta.of.n + delta.against.n == 4.0))
    );

    let mut rig = Rig::with(&lab, |setup| {
        setup.settings.reuse = false;
        setup.script = |_| Box::new([Step::Lose(Loss::Throttled("429".into()))].into_iter());
    });
    assert!(rig.run().runs.len() < 30, "it gives up on a provider that refuses everything");
}

#[test]
fn a_store_that_cannot_be_written_stops_the_batch_and_keeps_what_was_paid_for() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.settings.jobs = Some(1));
    lab.write(rig.session.archive.dir().join("runs"), "no folder");
    assert_eq!(rig.run().runs.len(), 1);
    assert!(matches!(rig.stop_reason(), Some(StopReason::StoreFailed(_))));
    assert!(rig.results()["apple with"][0].contains("Crisp"));
}
