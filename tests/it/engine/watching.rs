//! Saves as editors and git make them, heard by the real watcher.

use std::fs;
use std::os::unix::fs::symlink;

use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Command, Slot};

use super::rig::{APPLES, Rig, orchard, parrot};
use crate::explorer::actor::{Script, Step, turn};
use crate::support::Lab;

fn watched(lab: &Lab) -> Rig {
    let mut rig = Rig::open(lab);
    rig.watch().run();
    rig
}

/// Waits until the apple case's run has read `text`.
#[track_caller]
fn sees(rig: &mut Rig, text: &str) {
    let has_read = |rig: &Rig| rig.results().get("apple with").is_some_and(|runs| runs.concat().contains(text));
    rig.until(has_read).rest();
}

#[test]
fn writes_in_place_and_by_rename_are_both_heard() {
    let lab = orchard();
    let mut rig = watched(&lab);
    lab.replace(APPLES, "Crisp", "Tart");
    sees(&mut rig, "Tart");
    lab.write("draft", lab.read(APPLES).replace("Tart", "Sweet"));
    fs::rename(lab.path("draft"), lab.path(APPLES)).unwrap();
    sees(&mut rig, "Sweet");
}

#[test]
fn cases_come_break_mend_and_go() {
    let lab = orchard();
    let mut rig = watched(&lab);
    let loads = |rig: &Rig| rig.board().rows().find(|row| row.entry.name == "plum").map(|row| row.case().is_some());
    lab.case("stone/plum", "Describe plums", &[("says", "type: regex\npattern: plums")]);
    rig.until(|rig| loads(rig) == Some(true) && rig.cell("plum").score().is_some()).rest().bill();

    lab.case("stone/plum", "Describe plums", &[("says", "type: [")]);
    rig.until(|rig| loads(rig) == Some(false));
    assert!(rig.cell("apple").score().is_some());
    lab.case("stone/plum", "Describe plums", &[("says", "type: regex\npattern: plums")]);
    assert_eq!(rig.until(|rig| loads(rig) == Some(true)).rest().bill().cells(), "");
    fs::remove_dir_all(lab.path("plugin/evals/stone")).unwrap();
    rig.until(|rig| loads(rig).is_none());
}

#[test]
fn a_thousand_saves_end_on_the_last_and_cost_few_runs() {
    let lab = orchard();
    let mut rig = watched(&lab);
    for draft in 0..=1000 {
        lab.skill("apples", "Knows apples.", &format!("Draft {draft}."));
    }
    sees(&mut rig, "Draft 1000.");
    // A busy machine can pause the burst, which then counts as several.
    assert!(rig.bill().runs.len() < 50);
}

#[test]
fn a_folder_that_is_deleted_and_restored_is_watched_again() {
    for folder in ["plugin/evals", "plugin"] {
        let lab = orchard();
        let mut rig = watched(&lab);
        let before = rig.results();
        lab.command("cp", &format!("-R {folder} backup")).run().exits(0);
        fs::remove_dir_all(lab.path(folder)).unwrap();
        rig.until(|rig| rig.board().rows.is_empty() || !rig.notices.is_empty());
        fs::rename(lab.path("backup"), lab.path(folder)).unwrap();
        rig.until(|rig| rig.results() == before);

        lab.case("apple", "Describe red apples", &[]);
        sees(&mut rig, "red apples");
    }
}

#[test]
fn a_skill_behind_a_link_is_watched_and_a_loop_or_pipe_is_passed_over() {
    let lab = orchard();
    fs::rename(lab.path("plugin/skills/apples"), lab.path("elsewhere")).unwrap();
    symlink(lab.path("elsewhere"), lab.path("plugin/skills/apples")).unwrap();
    symlink("..", lab.path("plugin/skills/pears/up")).unwrap();
    lab.command("mkfifo", "plugin/skills/pears/pipe.md").run().exits(0);
    let mut rig = watched(&lab);
    lab.replace("elsewhere/SKILL.md", "Crisp", "Tart");
    sees(&mut rig, "Tart");
}

#[test]
fn whatever_is_hashed_is_watched() {
    let hook =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/../shared/a"}]}]}}"#;
    let grader = |pattern: &str| format!("---\ntype: regex\npattern: {pattern}\n---\n");
    for in_git in [false, true] {
        for link in ["skills/apples/kinds.md", "evals/apple/graders/shared.md", ""] {
            let lab = orchard();
            lab.write("shared/file.md", grader("Crisp"));
            if in_git {
                lab.write(".git/HEAD", "");
            }
            if link.is_empty() {
                lab.write("plugin/hooks/hooks.json", hook);
            } else {
                symlink(lab.path("shared/file.md"), lab.path("plugin").join(link)).unwrap();
            }
            let mut rig = watched(&lab);
            rig.send(Command::Watch(false)).rest();
            let passes = |rig: &Rig| rig.cell("apple").score().is_some_and(|score| score.mean == 1.0);
            assert!(passes(&rig));
            lab.write("shared/file.md", grader("Mealy"));
            rig.until(|rig| !passes(rig));
        }
    }
}

#[test]
fn the_watcher_is_told_when_runs_can_write_to_what_it_watches() {
    let hook = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;
    for (has_hook, scaffold, is_writable) in [(false, false, false), (true, false, true), (false, true, true)] {
        let lab = orchard();
        if has_hook {
            lab.write("plugin/hooks/hooks.json", hook);
        }
        let mut rig = Rig::with(&lab, |setup| setup.settings.grants.scaffold = scaffold);
        rig.rest();
        assert_eq!(rig.session.client.watched().borrow().is_writable_by_runs, is_writable, "{has_hook} {scaffold}");
    }
}

#[test]
fn a_newer_save_stops_only_the_runs_that_it_outdates() {
    fn slow(job: &Job) -> Script {
        let is_mended = job.plugins.iter().any(|each| each.plugin.skills().any(|skill| skill.when_to_use.is_some()));
        if is_mended { parrot(job) } else { Box::new(turn([Step::Hold]).into_iter()) }
    }
    let running = |rig: &Rig| {
        let cells = rig.board().rows().flat_map(|row| &row.cells[..]).filter(|cell| cell.purpose == Default::default());
        cells.filter(|cell| matches!(cell.slots[0], Slot::Running { .. })).count()
    };
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.script = slow);
    rig.watch().send(Command::Run(Batch::default())).until(|rig| running(rig) == 6).sync();

    lab.replace(APPLES, "name: apples", "when_to_use: Always.");
    rig.until(|rig| ["apple", "pear", "plain"].iter().all(|case| rig.cell(case).score().is_some()));
    assert_eq!((running(&rig), rig.bill().runs.len()), (3, 9));
}
