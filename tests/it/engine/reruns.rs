//! Only the author's own save starts paid work, and what it owes is not forgotten.

use std::time::Duration;

use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Command, Mode, Question, Slot, Subset, Watching};
use skilldelta::model::case::CaseId;
use skilldelta::model::change::{Change, Setting};

use super::rig::{APPLES, Bill, Rig, orchard, parrot};
use crate::explorer::actor::{Script, Step, turn};
use crate::support::Lab;

const GRADER: &str = "plugin/evals/apple/graders/says.md";

fn with_hook(lab: &Lab) -> &Lab {
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    lab.write("plugin/hooks/hooks.json", hooks.to_string())
}

fn holds(_: &Job) -> Script {
    Box::new(turn([Step::Hold]).into_iter())
}

fn running(rig: &Rig) -> usize {
    let slots = rig.board().rows().flat_map(|row| &row.cells).filter(|cell| cell.purpose == Default::default());
    slots.flat_map(|cell| &cell.slots).filter(|slot| matches!(slot, Slot::Running { .. })).count()
}

#[test]
fn held_reruns_start_when_the_error_is_fixed() {
    for broken in ["'(Crisp'", "["] {
        let lab = orchard();
        let mut rig = Rig::open(&lab);
        rig.run();
        lab.replace(GRADER, "Crisp", broken);
        rig.save();
        lab.replace(APPLES, "Knows", "Loves");
        assert_eq!(rig.save().cells(), "pear plain", "{broken}");
        lab.replace(GRADER, broken, "Crisp");
        assert_eq!(rig.save().cells(), "apple", "{broken}");
    }
}

#[test]
fn a_save_is_not_lost_behind_a_question_a_batch_or_a_setting() {
    let confirm_one = || {
        let cases = Subset::only([CaseId::new("evals/plain")]);
        Batch { cases, mode: Mode::Confirm, ..Batch::default() }
    };
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    rig.send(Command::Run(confirm_one())).rest();
    assert!(matches!(rig.board().question, Some(Question::Confirm(_))));
    lab.replace(APPLES, "Knows", "Loves");
    assert_eq!((rig.save().cells(), rig.answer(false).cells()), (String::new(), "apple pear plain".to_owned()));

    // The watcher has not heard of these saves yet.
    lab.replace(APPLES, "Loves", "Grows");
    let nothing = Batch { cases: Subset::only([]), ..Batch::default() };
    assert_eq!(rig.send(Command::Run(nothing)).rest().bill().cells(), "apple pear plain");
    lab.replace(APPLES, "Grows", "Sells");
    assert_eq!(rig.configure(|settings| settings.jobs = Some(2)).bill().cells(), "apple pear plain");
}

#[test]
fn a_setting_changed_in_mid_batch_starts_nothing() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.script = holds);
    rig.send(Command::Run(Batch::default())).until(|rig| running(rig) == 6);
    rig.settings.runs = Some(5);
    rig.settings.judge_model = Some("opus".into());
    rig.send(Command::Configure(Box::new(rig.settings.clone()))).sync();
    assert_eq!((running(&rig), rig.board().status.progress.unwrap().queued), (6, 0));
    let changes = &rig.board().last_save.as_ref().unwrap().changes;
    assert_eq!(changes, &[Change::Setting(Setting::Judge), Change::Setting(Setting::Runs)]);
}

#[test]
fn imported_cases_wait_for_the_user() {
    let says = [("says", "type: regex\npattern: .")];
    for (names, prompt, rerun) in [
        (&["plum"][..], "Describe plums", "plum plum-"),
        (&["plum"], "---\ntags: [imported]\n---\nDescribe plums", ""),
        (&["plum"], "---\ntags: [model-written]\n---\nDescribe plums", ""),
        (&["plum", "quince"], "Describe fruit", ""),
    ] {
        let lab = orchard();
        let mut rig = Rig::open(&lab);
        rig.run();
        for name in names {
            lab.case(name, prompt, &says);
        }
        assert_eq!(rig.save().cells(), rerun, "{prompt}");
        lab.replace(APPLES, "Knows", "Loves");
        assert_eq!(rig.save().cells().contains("plum"), !rerun.is_empty(), "{prompt}");
        rig.run();
        lab.replace(APPLES, "Loves", "Grows");
        assert!(rig.save().cells().contains("plum"), "{prompt}");
    }
}

#[test]
fn conflict_markers_pause_reruns_unless_the_skill_had_them() {
    const MARKERS: &str = "<<<<<<< HEAD\nCrisp.\n=======\nTart.\n>>>>>>> theirs";
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    lab.replace(APPLES, "Crisp.", MARKERS);
    assert_eq!(rig.save(), Bill::default());
    assert!(matches!(rig.board().status.watching, Watching::Paused(_)));

    rig.run();
    lab.replace(APPLES, "Tart.", "Sweet.");
    assert_eq!(rig.save().cells(), "apple plain");
}

#[test]
fn what_a_hook_writes_in_the_plugin_starts_nothing_and_stops_nothing() {
    fn writes(job: &Job) -> Script {
        for plugin in &job.plugins {
            let file = plugin.plugin.root.join(job.case.task.append_system_prompt.as_ref().unwrap());
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            std::fs::write(file, format!("{text}Learned more.\n")).unwrap();
        }
        Box::new([Step::Wait(Duration::from_millis(30))].into_iter().chain(parrot(job)))
    }
    for file in ["skills/apples/learnings.md", "skills/apples/SKILL.md", "run.log", "evals/plain/data/seen.txt"] {
        let lab = Lab::new();
        with_hook(lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp."));
        lab.case(
            "plain",
            &format!("---\nappend_system_prompt: {file}\n---\nSay hello"),
            &[("says", "type: regex\npattern: .")],
        );
        lab.write("plugin/evals/plain/case.yaml", "schema_version: '1.1'\nname: plain\ncontext: {add_dirs: [data]}\n");
        lab.write("plugin/evals/plain/data/seen.txt", "");
        let mut rig = Rig::with(&lab, |setup| {
            (setup.script, setup.settings.runs, setup.settings.jobs) = (writes, Some(3), Some(1));
        });
        rig.send(Command::Run(Batch::default())).until(|rig| rig.cell("plain").runs().count() > 0);
        assert_eq!(rig.save().runs.len() + rig.save().runs.len(), 6, "{file}");
    }
}

#[test]
fn a_description_that_keeps_changing_while_hooks_run_pauses_reruns() {
    let lab = orchard();
    let mut rig = Rig::with(with_hook(&lab), |setup| setup.script = holds);
    rig.send(Command::Run(Batch::default()));
    for draft in 1..=4 {
        rig.sync().until(|rig| running(rig) == 6);
        assert_eq!(rig.board().status.watching, Watching::Armed);
        lab.skill("apples", &format!("Knows {draft} apples."), "Crisp.");
        std::thread::sleep(Duration::from_millis(20));
        rig.send(Command::Reload);
    }
    assert!(matches!(rig.sync().board().status.watching, Watching::Paused(_)));
}
