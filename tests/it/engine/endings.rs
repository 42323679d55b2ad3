//! Every batch ends, and spends no more than it ordered.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Budget, Command};
use skilldelta::model::arm::Arm;
use skilldelta::model::case::TriggerPrompt;
use skilldelta::model::run::Purpose;

use super::rig::{APPLES, Bill, JUDGE_PANICS, Rig, orchard, parrot, waits_for};
use crate::explorer::actor::{Script, calls, turn};
use crate::support::Lab;

#[test]
fn a_grader_that_needs_what_a_running_batch_did_not_keep_costs_one_rerun() {
    static MAY_END: AtomicBool = AtomicBool::new(false);
    fn writes_a_private_file(_: &Job) -> Script {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let steps = turn([calls("w", "Write", json!({"file_path": ".env", "content": "ripe"}))]).into_iter();
        let is_first = STARTED.fetch_add(1, Ordering::Relaxed) == 0;
        if is_first { Box::new(steps) } else { Box::new(steps.chain(waits_for(&MAY_END))) }
    }
    let lab = Lab::new();
    lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.");
    lab.case("plain", "Say hello", &[("says", "type: regex\npattern: .")]);
    let mut rig = Rig::with(&lab, |setup| {
        setup.script = writes_a_private_file;
        setup.services.budget = Budget::new(Some(3.0));
        setup.settings.runs = Some(2);
        setup.settings.jobs = Some(1);
    });
    rig.send(Command::Run(Batch::default())).until(|rig| rig.cell("plain").score().is_some());
    lab.case("plain", "Say hello", &[("ripe", "type: regex\npattern: ripe\ntarget: {source: file, path: .env}")]);
    rig.send(Command::Reload).sync();
    MAY_END.store(true, Ordering::Relaxed);

    let runs = rig.rest().bill().runs;
    assert!(runs.len() <= 6, "{} runs were paid for", runs.len());
    assert!(!rig.board().status.forecast.has_work());
}

#[test]
fn a_panic_in_a_run_or_a_judge_is_an_error_of_that_run() {
    fn panics_on_apples(job: &Job) -> Script {
        assert_ne!(job.case.name, "apple", "this agent panics");
        parrot(job)
    }
    let lab = orchard();
    lab.replace("plugin/evals/pear/graders/kind.md", "It is kind.", JUDGE_PANICS);
    let mut rig = Rig::with(&lab, |setup| setup.script = panics_on_apples);
    assert_eq!(rig.run().runs.len(), 6);
    for case in ["apple", "pear"] {
        let error = rig.cell(case).runs().next().unwrap().error(rig.row(case).case().unwrap()).unwrap();
        assert!(error.contains("a fault in skilldelta"), "{case}: {error}");
    }
    assert!(rig.cell("plain").score().is_some());
}

#[test]
fn a_stop_also_covers_a_save_that_is_still_being_read() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    let slow_cli = rig.hold_identify();
    lab.replace(APPLES, "Knows", "Loves");
    rig.send(Command::Reload).send(Command::Stop).until(|rig| rig.board().status.is_loading);
    drop(slow_cli);
    assert_eq!(rig.rest().bill(), Bill::default());

    lab.replace(APPLES, "Loves", "Grows");
    assert_eq!(rig.save().cells(), "apple pear plain");
}

#[test]
fn prompts_with_the_same_words_share_their_probes_and_are_graded_before_the_batch_ends() {
    for (other_skill, runs) in [("apples", 3), ("pears", 6)] {
        let lab = Lab::new();
        lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.").skill("pears", "Knows pears.", "Soft.");
        let prompt = |skill: &str, should_fire| TriggerPrompt {
            prompt: "Describe apples".into(),
            skill: Some(skill.into()),
            should_fire,
        };
        let mut rig = Rig::with(&lab, |setup| {
            setup.settings.runs = Some(3);
            setup.settings.prompts = vec![prompt("apples", true), prompt(other_skill, false)];
        });
        rig.send(Command::Run(Batch { purpose: Purpose::Probe, ..Batch::default() })).until_finished();
        for row in rig.board().rows() {
            assert_eq!(row.cell(&Arm::WITH, Purpose::Probe).unwrap().score().map(|rate| rate.n), Some(3.0));
        }
        assert_eq!(rig.bill().runs.len(), runs, "{other_skill}");
    }
}
