//! After any edits, the results that are shown as current are those that fresh runs would give.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::model::mock::{Recording, Responder};

use super::files::staged;
use super::rig::{Bill, Rig, fired, orchard, parrot_after};
use crate::explorer::actor::Script;
use crate::support::Lab;

const KINDS_OF_EDIT: usize = 24;
const HOOK: &str =
    r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh $CLAUDE_PLUGIN_ROOT/hooks/start.sh"}]}]}}"#;

/// The orchard in a git repository, beside files that it links to and that its scripts read.
fn repository() -> Lab {
    let lab = orchard();
    for file in ["linked.md", "words.txt", "lib.sh"] {
        lab.write(format!("repo/shared/{file}"), "# nothing yet");
    }
    fs::rename(lab.path("plugin"), lab.path("repo/plugin")).unwrap();
    symlink("repo/plugin", lab.path("plugin")).unwrap();
    symlink("../../../shared/linked.md", lab.path("plugin/skills/apples/linked.md")).unwrap();
    lab.write("plugin/hooks/start.sh", r#"cd "$(dirname "$0")"; . ../../shared/lib.sh; cat ../skills/*/facts.md"#);
    lab.write(
        "plugin/evals/helper.sh",
        r#"cd "$(dirname "$0")"; cat ../../shared/words.txt ../skills/*/facts.md; git log -1 --format=%s"#,
    );
    with_scaffold(&lab, "pear", "context: {scaffold_script: setup.sh}");
    lab.write("plugin/hooks/hooks.json", HOOK);
    git(&lab, "init -q && git add -A && git commit -qm First");
    lab
}

fn with_scaffold<'a>(lab: &'a Lab, case: &str, context: &str) -> &'a Lab {
    lab.write(format!("plugin/evals/{case}/setup.sh"), r#"exec sh "$(dirname "$0")/../helper.sh""#);
    lab.write(format!("plugin/evals/{case}/case.yaml"), format!("schema_version: '1.1'\nname: {case}\n{context}\n"))
}

/// Some commands have nothing to do, such as a stash with no changes, and fail.
fn git<'a>(lab: &'a Lab, arguments: &str) -> &'a Lab {
    lab.write("home/.gitconfig", "[user]\nname = Author\nemail = author@example.invalid\n");
    lab.command("sh", "-c").arg(format!("git {arguments}")).within("repo").run();
    lab
}

/// Each has few variants, so that sequences often undo themselves.
fn edit(lab: &Lab, kind: usize, subject: usize, variant: usize) {
    let skill = ["apples", "pears"][subject % 2];
    let case = ["apple", "pear", "plain"][subject];
    let word = ["apples", "pears", "hello"][variant];
    let grader = |name: &str, yaml: String| {
        lab.write(format!("plugin/evals/{case}/graders/{name}.md"), format!("---\n{yaml}\n---\n"))
    };
    let skill_file = format!("plugin/skills/{skill}/SKILL.md");
    let text = lab.read(&skill_file);
    let (frontmatter, body) = text.rsplit_once("---\n").unwrap();
    let mocks = format!("plugin/evals/{case}/mocks");
    let mock = |text: &str| lab.write(format!("{mocks}/shop/find.md"), format!("---\ntype: agent\n---\n{text}\n"));
    match kind {
        0 => lab.skill(skill, &format!("Knows {word}."), body.trim()),
        1 => lab.write(skill_file, format!("{frontmatter}---\nAll about {word}.\n")),
        2 => lab.write(format!("plugin/skills/{skill}/facts.md"), word),
        3 => lab.write("plugin/notes.txt", word),
        4 => lab.case(case, &format!("Describe {word}"), &[]),
        5 => with_scaffold(lab, case, "context: {add_dirs: [data]}")
            .write(format!("plugin/evals/{case}/data/a.txt"), word),
        6 => grader("says", format!("type: regex\npattern: {word}\nweight: {}", variant + 1)),
        7 => grader("kind", format!("type: llm\ncriteria: It is about {word}.")),
        8 => grader("fired", fired(word)),
        9 => lab.case(case, &format!("---\nmodel: {word}\n---\nDescribe {skill}"), &[]),
        10 => with_scaffold(lab, case, "context: {scaffold_script: setup.sh}"),
        11 => lab.write("plugin/evals/helper.sh", format!("{}\necho {word}", lab.read("plugin/evals/helper.sh"))),
        12 => lab.write("repo/shared/words.txt", word),
        13 | 14 => lab.write("plugin/hooks/hooks.json", if variant == 0 { HOOK } else { r#"{"hooks": {}}"# }),
        15 => lab.write("repo/shared/lib.sh", format!("echo {word}")),
        16 => lab.write("repo/shared/linked.md", word),
        17 => mock(word),
        18 => {
            let recording = json!({"input": {}, "output": format!("recorded {word}"), "verdict": "ok"});
            mock("apples").write(format!("{mocks}/.replay/shop/find-{}.json", "0".repeat(64)), recording.to_string())
        }
        19 => git(lab, &format!("add -A && git commit -q --allow-empty -m {word}")),
        20 => git(lab, "stash -u"),
        21 => git(lab, "stash pop || git reset --hard"),
        22 => git(lab, "checkout HEAD~ -- ."),
        _ => git(lab, "reset --hard HEAD~"),
    };
}

/// Runs the scaffold and the hooks where the real agent would, and repeats what they and the mocks say.
fn obey(job: &Job) -> Script {
    let folder = staged(job);
    let output =
        |command: &mut Command| String::from_utf8(command.current_dir(&folder.cwd).output().unwrap().stdout).unwrap();
    let mut seen = Vec::new();
    if let Some(script) = &job.case.task.scaffold_script {
        seen.push(output(Command::new("sh").arg(folder.case.join(script))));
    }
    for (snapshot, copy) in job.plugins.iter().zip(&folder.plugins) {
        for hook in &snapshot.plugin.hooks {
            seen.push(output(Command::new("sh").args(["-c", hook.command().unwrap()]).env("CLAUDE_PLUGIN_ROOT", copy)));
        }
    }
    for (_, tool) in job.case.mocks.tools() {
        let Responder::Agent { recordings, .. } = &tool.responder else { continue };
        let recorded = Recording::find(recordings, &json!({}), tool.recording_context([].into_iter()));
        seen.push(recorded.map_or(&tool.template, |recording| &recording.output).clone());
    }
    parrot_after(job, seen)
}

fn open(lab: &Lab, reuse: bool) -> Rig {
    Rig::with(lab, |setup| {
        setup.script = obey;
        setup.settings.grants.scaffold = true;
        setup.settings.reuse = reuse;
        setup.services.store_dir = Some(lab.path(if reuse { "kept" } else { "fresh" }));
    })
}

/// Trusts whatever git brought.
fn run(rig: &mut Rig) {
    for _ in 0..2 {
        while rig.board().question.is_some() {
            rig.answer(true);
        }
        rig.run();
    }
}

/// After an edit the engine may see the save, or be closed and reopened, or hear nothing before the next edit.
fn holds_for_seed(seed: u64) {
    let config = Config { cases: 3, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let edits = prop::collection::vec((0..KINDS_OF_EDIT, 0..3_usize, 0..3_usize, 0..4), 6..16);
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let lab = repository();
        let mut rig = open(&lab, true);
        run(&mut rig);
        for (kind, subject, variant, then) in edits {
            edit(&lab, kind, subject, variant);
            match then {
                0 => continue,
                1 => {
                    drop(rig);
                    rig = open(&lab, true);
                }
                _ => _ = rig.save(),
            }
            run(&mut rig);
            let mut fresh = open(&lab, false);
            prop_assert_eq!(fresh.run().cells(), "apple apple- pear pear- plain plain-");
            prop_assert_eq!(rig.results(), fresh.results());
            prop_assert_eq!(rig.run(), Bill::default());
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn with_the_first_seeds() {
    [1, 2].into_iter().for_each(holds_for_seed);
}

#[test]
fn with_more_seeds() {
    [3, 4].into_iter().for_each(holds_for_seed);
}

/// Or the property would hold of an agent that reads nothing.
#[test]
fn each_kind_of_input_reaches_the_results() {
    let lab = repository();
    let mut rig = open(&lab, true);
    run(&mut rig);
    for kind in [11, 12, 15, 16, 17, 18, 19] {
        let before = rig.results();
        edit(&lab, kind, 0, 2);
        run(&mut rig);
        assert_ne!(rig.results(), before, "edit {kind}");
    }
}
