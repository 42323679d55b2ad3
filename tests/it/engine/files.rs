//! What is copied, stored and taken for a change, in a plugin that shares its folder with other things.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::engine::Command;
use skilldelta::model::arm::{Arm, Version};
use skilldelta::workspace::{RunFolder, Staging};
use walkdir::WalkDir;

use super::rig::{APPLES, Bill, Rig, orchard, parrot};
use crate::explorer::actor::{Script, says, turn};
use crate::faults::fake_claude;
use crate::support::Lab;

const WITH: &str = "apple pear plain";

fn with_hook(command: &str) -> Lab {
    let lab = orchard();
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}});
    lab.write("plugin/hooks/hooks.json", hooks.to_string());
    lab
}

/// What the real agent starts a run in.
pub fn staged(job: &Job) -> RunFolder {
    let Job { case, inputs, plugins, grants, scratch, .. } = job;
    RunFolder::stage(&Staging { case, inputs, plugins, grants, keep: false, can_mount: false }, scratch).unwrap()
}

/// Links count as nothing.
fn bytes_in(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

fn append(file: &Path) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    writeln!(fs::File::options().create(true).append(true).open(file).unwrap(), "more").unwrap();
}

#[test]
fn a_repositorys_source_is_neither_copied_nor_stored_but_outdates_runs() {
    const SOURCE_BYTES: u64 = 600 * 10_000;
    let lab = with_hook("node ${CLAUDE_PLUGIN_ROOT}/src/0/main.js");
    lab.write("plugin/src/0/main.js", "");
    for file in 0..600 {
        lab.write(format!("plugin/src/1/{file}.js"), format!("{file:10000}"));
    }
    fs::create_dir(lab.path("plugin/logs")).unwrap();
    let open = || {
        Rig::with(&lab, |setup| {
            setup.script = |job| {
                let folder = staged(job);
                assert!(bytes_in(&folder.root) < SOURCE_BYTES / 10);
                for copy in &folder.plugins {
                    assert!(copy.join("src/1/599.js").is_file() && copy.join("logs").is_dir());
                }
                parrot(job)
            };
        })
    };
    let mut rig = open();
    rig.run();
    assert!(rig.cell("apple").score().is_some());
    assert!(bytes_in(rig.session.archive.dir()) < SOURCE_BYTES / 10);
    drop(rig);

    lab.write("plugin/src/1/7.js", format!("{:10000}", 7));
    assert_eq!(open().run(), Bill::default());
    lab.write("plugin/src/1/7.js", format!("{:10000}", 8));
    assert_eq!(open().run().cells(), WITH);
}

#[test]
fn an_idle_engine_stores_no_version_of_a_programs_data() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    let kept = || lab.files("data");
    let before = kept();
    for (file, size) in [("notes.txt", 100), ("skills/apples/dev.sqlite", 100), ("skills/apples/bundle.js", 2 << 20)] {
        for version in 0..3 {
            lab.write(format!("plugin/{file}"), vec![version; size]);
            rig.save();
        }
    }
    assert_eq!(kept(), before);
}

#[test]
fn a_skill_without_a_description_is_listed_by_its_body() {
    let lab = orchard();
    let skill = |first_line: &str, rest: &str| {
        lab.write("plugin/skills/plums/SKILL.md", format!("---\nwhen_to_use: Asked.\n---\n{first_line}\n\n{rest}\n"));
    };
    skill("Knows plums.", "Sour.");
    let mut rig = Rig::open(&lab);
    rig.run();
    skill("Knows plums.", "Sweet.");
    assert_eq!(rig.save().cells(), "plain");
    skill("Knows everything.", "Sweet.");
    assert_eq!(rig.save().cells(), WITH);
}

#[test]
fn what_a_hook_writes_beside_its_plugin_goes_with_the_run() {
    for in_git in [false, true] {
        let lab = with_hook("date > ${CLAUDE_PLUGIN_ROOT}/../state/last.txt");
        lab.write("state/last.txt", "never");
        if in_git {
            lab.write(".git/HEAD", "");
        }
        let open = || {
            Rig::with(&lab, |setup| {
                setup.script = |job| {
                    for copy in &staged(job).plugins {
                        assert_eq!(fs::read_to_string(copy.join("../state/last.txt")).unwrap(), "never");
                        append(&copy.join("../state/last.txt"));
                    }
                    parrot(job)
                };
            })
        };
        open().run();
        assert_eq!((open().run(), lab.read("state/last.txt")), (Bill::default(), "never".into()));
    }
}

/// Changes the author's own file that the prompt of the case `plain` names, as a hook or the author could.
fn meddle(job: &Job) -> Script {
    if let (Some((verb, file)), [plugin]) = (job.case.task.prompt.split_once(" /"), &job.plugins[..]) {
        let file = plugin.plugin.root.join(file);
        if verb == "append" { append(&file) } else { fs::write(file, "rewritten").unwrap() }
    }
    parrot(job)
}

#[test]
fn only_a_growing_log_is_put_down_to_the_runs() {
    for (deed, rerun) in [
        ("append /../common/old.log", ""),
        ("append /../common/logs/new.txt", ""),
        ("append /../empty/new.log", ""),
        ("append /skills/apples/new.log", ""),
        ("rewrite /../common/old.log", WITH),
        ("append /../common/rules.txt", WITH),
        ("append /../common/log.sh", WITH),
        ("append /../common/new.txt", WITH),
    ] {
        let lab = with_hook("true");
        lab.write(".git/HEAD", "").case("plain", deed, &[]);
        for file in ["old.log", "rules.txt", "log.sh"] {
            lab.write(format!("common/{file}"), "old\n");
        }
        fs::create_dir(lab.path("empty")).unwrap();
        Rig::with(&lab, |setup| setup.script = meddle).run();
        assert_eq!(Rig::open(&lab).run().cells(), rerun, "{deed}");
    }
}

#[test]
fn a_log_that_changes_between_runs_is_the_authors() {
    let lab = with_hook("true");
    lab.write(".git/HEAD", "").write("common/sample.log", "old\n");
    Rig::open(&lab).run();
    let mut rig = Rig::open(&lab);
    // File times lag behind the clock by a tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    append(&lab.path("common/sample.log"));
    assert_eq!((rig.save(), rig.run().cells()), (Bill::default(), WITH.into()));
}

#[test]
fn undoing_an_edit_made_under_a_scaffold_does_not_bring_back_its_runs() {
    let lab = orchard();
    let yaml = "schema_version: '1.1'\nname: plain\ncontext: {scaffold_script: setup.sh}\n";
    lab.write("plugin/evals/plain/case.yaml", yaml).write("plugin/evals/plain/setup.sh", "");
    lab.write("plugin/evals/data.txt", "old").case("plain", "rewrite /evals/data.txt", &[]);
    let mut rig = Rig::with(&lab, |setup| {
        setup.script = meddle;
        setup.settings.grants.scaffold = true;
    });
    rig.run();
    rig.send(Command::Watch(false)).save();
    lab.write("plugin/evals/data.txt", "old");
    assert_eq!(rig.run().cells(), "plain plain-");
}

#[test]
fn a_grader_edit_stays_free_beside_hooks_and_scaffolds() {
    let lab = with_hook("true");
    let yaml = "schema_version: '1.1'\nname: plain\ncontext: {scaffold_script: setup.sh}\n";
    lab.write(".git/HEAD", "").write("plugin/evals/plain/case.yaml", yaml).write("plugin/evals/plain/setup.sh", "");
    let mut rig = Rig::with(&lab, |setup| setup.settings.grants.scaffold = true);
    rig.run();
    lab.replace("plugin/evals/plain/graders/says.md", "hello", "hel+o").write("plugin/evals/results/1/report.html", "");
    assert_eq!(rig.run(), Bill::default());
    lab.replace(APPLES, "Crisp", "Tart");
    assert_eq!(rig.run().cells(), "apple pear plain plain-");
}

#[test]
fn a_folder_that_a_skill_speaks_of_is_copied_whole_and_a_refs_source_is_linked() {
    let lab = orchard();
    lab.replace(APPLES, "Crisp.", "Crisp. Search ${CLAUDE_PLUGIN_ROOT}/kinds.");
    for file in 0..1200 {
        lab.write(format!("plugin/{}/{file}.txt", if file < 600 { "kinds" } else { "src" }), "committed");
    }
    let commit = "-c 'git init -q && git add . && git -c user.name=A -c user.email=a@example.invalid commit -qm First'";
    lab.command("sh", commit).within("plugin").run().exits(0);
    lab.write("plugin/src/600.txt", "edited").write("plugin/.env", "MINE=1");
    let mut rig = Rig::with(&lab, |setup| {
        setup.settings.comparisons = vec![Arm::at(Version::GitRef("HEAD".into()))];
        setup.script = |job| {
            let Some(copy) = staged(job).plugins.first().cloned() else { return parrot(job) };
            assert!(copy.join("src").is_symlink() && !copy.join("kinds/599.txt").is_symlink());
            assert!(!copy.join("kinds").is_symlink() && copy.join(".env").exists());
            Box::new(turn([says(&fs::read_to_string(copy.join("src/600.txt")).unwrap())]).into_iter())
        };
    });
    rig.run();
    rig.answer(true);
    let results = rig.results();
    let read = |text: &str| results.values().filter(|runs| runs.concat().contains(text)).count();
    assert_eq!((read("edited"), read("committed")), (3, 3), "{results:?}");
}

#[test]
fn claude_codes_login_and_records_are_not_read_for_a_hook_that_lies_beside_them() {
    let lab = Lab::new();
    fake_claude(&lab, "init; say Hello; result");
    let skill = "home/.claude/skills/jot";
    let hooks = "hooks: {Stop: [{hooks: [{type: command, command: 'ls ${CLAUDE_PLUGIN_ROOT}/.. ${CLAUDE_PLUGIN_ROOT}/../..'}]}]}";
    lab.write(format!("{skill}/SKILL.md"), format!("---\ndescription: Jots.\n{hooks}\n---\nJot."));
    lab.write(format!("{skill}/evals/a/prompt.md"), "Hi");
    lab.write(format!("{skill}/evals/a/graders/any.md"), "---\ntype: regex\npattern: .\n---\n");
    for file in [".git/HEAD", ".credentials.json", "projects/talk.jsonl", "scripts/helper.sh"] {
        lab.write(format!("home/.claude/{file}"), "");
    }
    lab.skilldelta("run --trust-plugin --runs 1 --store store").arg(skill).run().exits(0);
    let read = lab.read("store/hashes.json");
    assert!(read.contains("helper.sh") && !read.contains("credentials") && !read.contains("talk.jsonl"), "{read}");
}
