//! Who is asked what before a plugin's code may run.

use std::sync::atomic::{AtomicBool, Ordering};

use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Command, Grant, Policy, Question, StopReason, Subset, Watching};
use skilldelta::model::arm::{Arm, Version};

use super::rig::{APPLES, Bill, Rig, marketplace, orchard, parrot, waits_for};
use crate::commands::git;
use crate::explorer::actor::Script;
use crate::support::Lab;

fn hook(lab: &Lab, command: &str) {
    let hooks = serde_json::json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}});
    lab.write("plugin/hooks/hooks.json", hooks.to_string());
}

fn commit(lab: &Lab) {
    git(lab, "add .");
    git(lab, "commit -qm change");
}

/// Runs git commands in a folder of the lab.
fn git_in(lab: &Lab, folder: &str, commands: &[&str]) {
    for command in commands {
        git(lab, &format!("-c protocol.file.allow=always -C ../{folder} {command}"));
    }
}

/// Makes `folder` a repository that is on `main`, and whose branch `theirs` has other contents in `file`.
fn with_their_branch(lab: &Lab, folder: &str, file: &str) {
    lab.write(format!("{folder}/{file}"), "echo ours");
    git_in(lab, folder, &["init -qb main", "add .", "commit -qm ours", "switch -qc theirs"]);
    lab.write(format!("{folder}/{file}"), "echo theirs");
    git_in(lab, folder, &["commit -qam theirs", "switch -q main"]);
}

fn untrusted(lab: &Lab) -> Rig {
    Rig::with(lab, |setup| setup.settings.trusted = false)
}

#[test]
fn trust_is_asked_once_for_a_folder_and_a_flag_is_not_remembered() {
    let lab = orchard();
    hook(&lab, "true");
    Rig::open(&lab).run();
    lab.replace(APPLES, "Knows", "Loves");
    let mut rig = untrusted(&lab);
    assert_eq!((rig.run(), rig.answer(false)), Default::default());
    assert!(matches!(rig.stop_reason(), Some(StopReason::Untrusted(_))));
    rig.run();
    assert_eq!(rig.answer(true).runs.len(), 3);
    drop(rig);

    lab.replace(APPLES, "Loves", "Grows");
    assert_eq!(untrusted(&lab).run().runs.len(), 3);
}

#[test]
fn a_checkout_pauses_reruns_and_names_the_code_that_it_changed() {
    let lab = orchard();
    git(&lab, "init -qb main");
    commit(&lab);
    git(&lab, "switch -qc theirs");
    hook(&lab, "echo theirs");
    commit(&lab);
    git(&lab, "switch -q main");
    let mut rig = Rig::open(&lab);
    rig.watch().run();

    git(&lab, "switch -q theirs");
    rig.until(|rig| matches!(rig.board().status.watching, Watching::Paused(_)));
    assert_eq!(rig.run(), Bill::default());
    let Some(Question::Trust { code, again: true, .. }) = &rig.board().question else { panic!("nothing was asked") };
    assert!(code.contains(&"Stop hook: echo theirs".to_owned()), "{code:?}");
    assert_eq!(rig.answer(true).runs.len(), 3);
}

#[test]
fn the_users_own_hook_raises_no_question_when_it_is_committed() {
    let lab = orchard();
    git(&lab, "init -qb main");
    commit(&lab);
    let mut rig = Rig::open(&lab);
    rig.run();
    hook(&lab, "echo mine");
    rig.save();
    commit(&lab);
    lab.replace(APPLES, "Knows", "Loves");
    assert_eq!(rig.run().runs.len(), 3);
}

#[test]
fn a_neighbour_and_a_git_ref_need_trust_of_their_own() {
    let lab = orchard();
    hook(&lab, "true");
    lab.write(
        "rival/SKILL.md",
        "---\ndescription: Knows fruit.\nhooks: {Stop: [{hooks: [{type: command, command: 'true'}]}]}\n---\nFruit.",
    );
    git(&lab, "init -qb main");
    commit(&lab);
    lab.replace(APPLES, "Knows", "Loves");
    for arm in [Arm::beside(vec![lab.path("rival")]), Arm::at(Version::GitRef("main".into()))] {
        let mut rig = Rig::open(&lab);
        rig.run();
        assert_eq!(rig.configure(|settings| settings.comparisons = vec![arm]).run(), Bill::default());
        assert!(matches!(rig.board().question, Some(Question::Trust { again: false, .. })));
        assert_eq!(rig.answer(true).runs.len(), 3);
    }
}

#[test]
fn a_grant_given_in_the_explorer_is_remembered_there_and_never_reaches_a_script() {
    let lab = orchard();
    lab.case("plain", "---\nallowed_tools: [Write]\n---\nSay hello", &[]);
    let mut rig = untrusted(&lab);
    rig.run();
    let question = Question::Grant { grant: Grant::Tools(vec!["Write".into()]), cases: vec!["plain".into()] };
    assert_eq!(rig.board().question, Some(question));
    assert_eq!(rig.answer(true).runs.len(), 6);
    drop(rig);

    assert_eq!(untrusted(&lab).board().status.grants.tools, ["Write"]);
    assert_eq!(Rig::open(&lab).board().status.grants.tools, ["Write"], "--trust-plugin keeps them");
    assert!(Rig::with(&lab, |setup| setup.policy = Policy::COMMAND).board().status.grants.tools.is_empty());
}

#[test]
fn nothing_that_a_repository_names_runs_on_opening_or_on_reading_a_ref() {
    let lab = orchard();
    lab.write("plugin/.gitattributes", "* filter=mark diff=mark\n");
    git(&lab, "init -qb main");
    commit(&lab);
    let mark = lab.path("mark");
    lab.write_executable(&mark, &format!("#!/bin/sh\ntouch {}\n", lab.path("ran").display()));
    hook(&lab, &mark.to_string_lossy());
    for key in ["core.fsmonitor", "core.pager", "filter.mark.clean", "filter.mark.smudge", "diff.mark.textconv"] {
        git(&lab, &format!("config {key} {}", mark.display()));
    }

    lab.skilldelta("check plugin").run().exits(0);
    let mut rig = Rig::with(&lab, |setup| {
        (setup.settings.trusted, setup.settings.comparisons) = (false, vec![Arm::at(Version::GitRef("main".into()))]);
    });
    assert_eq!(rig.run(), Bill::default());
    assert!(rig.row("apple").scored(&Arm::at(Version::GitRef("main".into()))).is_some());
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_filtered_run_trusts_no_code_that_it_did_not_load() {
    let lab = marketplace();
    lab.write("plugin/a/.mcp.json", r#"{"mcpServers": {"ours": {"command": "true"}}}"#);
    git(&lab, "init -qb main");
    commit(&lab);
    let mut rig = untrusted(&lab);
    rig.run();
    rig.answer(true);
    drop(rig);
    lab.write("plugin/b/.mcp.json", r#"{"mcpServers": {"theirs": {"command": "true"}}}"#);
    commit(&lab);
    Rig::with(&lab, |setup| (setup.settings.trusted, setup.settings.selection.name) = (false, Some("a".into()))).run();

    let mut rig = untrusted(&lab);
    rig.run();
    assert!(matches!(rig.board().question, Some(Question::Trust { again: true, .. })));
}

#[test]
fn code_is_asked_about_however_git_brought_it() {
    for (commands, is_open) in [
        &["merge theirs"][..],
        &["merge --squash theirs"],
        &["cherry-pick -n theirs"],
        &["checkout theirs -- ."],
        &["restore --source theirs ."],
        &["stash pop"],
        &["stash apply"],
        &["merge theirs", "add .", "commit -qm merged"],
    ]
    .into_iter()
    .flat_map(|commands| [(commands, true), (commands, false)])
    {
        let lab = orchard();
        hook(&lab, "echo ours");
        git(&lab, "init -qb main");
        commit(&lab);
        git(&lab, "switch -qc theirs");
        hook(lab.replace(APPLES, "Crisp", "Tart"), "echo theirs");
        commit(&lab);
        git(&lab, "switch -q main");
        commit(lab.replace(APPLES, "Crisp", "Sweet"));
        hook(&lab, "echo theirs");
        git(&lab, "stash -q");
        let mut rig = untrusted(&lab);
        rig.run();
        rig.answer(true);

        for command in commands {
            // Some of them stop at a conflict, which is an error to git.
            lab.command("git", &format!("-c user.name=A -c user.email=a@example.invalid -C plugin {command}")).run();
        }
        if !is_open {
            drop(rig);
            rig = untrusted(&lab);
        }
        assert_eq!((rig.save(), rig.run()), Default::default(), "{commands:?}");
        let Some(Question::Trust { code, .. }) = &rig.board().question else { panic!("{commands:?} asked nothing") };
        assert!(code.contains(&"Stop hook: echo theirs".to_owned()), "{commands:?}: {code:?}");
    }
}

#[test]
fn a_commit_or_git_add_pauses_nothing() {
    let lab = orchard();
    git(&lab, "init -qb main");
    commit(&lab);
    let mut rig = Rig::open(&lab);
    rig.run();
    lab.replace(APPLES, "Knows", "Loves");
    rig.save();
    commit(&lab);
    rig.save();
    lab.replace(APPLES, "Loves", "Grows");
    assert_eq!(rig.save().cells(), "apple pear plain");
}

#[test]
fn a_folder_with_nothing_that_can_run_needs_trust_only_in_a_command() {
    let lab = orchard();
    assert_eq!(untrusted(&lab).run().runs.len(), 6);
    lab.replace(APPLES, "Knows", "Loves");
    let mut rig = Rig::with(&lab, |setup| (setup.settings.trusted, setup.policy) = (false, Policy::COMMAND));
    assert_eq!(rig.run(), Bill::default());
}

#[test]
fn code_from_any_repository_among_the_files_is_asked_about() {
    type Arrange = fn(&Lab);
    let layouts: [(&str, &str, Arrange); 5] = [
        ("a script beside the plugin", ".", |lab| {
            lab.write(".gitignore", "/*\n!/plugin\n!/run.sh\n");
            with_their_branch(lab, ".", "run.sh");
        }),
        ("a clone in a folder that is no repository", "plugin/skills/apples", |lab| {
            with_their_branch(lab, "plugin/skills/apples", "run.sh");
        }),
        ("a submodule", "plugin/skills/apples/tools", |lab| {
            with_their_branch(lab, "tools", "run.sh");
            git_in(lab, "plugin", &["init -qb main", "submodule -q add ../tools skills/apples/tools"]);
            git_in(lab, "plugin/skills/apples/tools", &["branch -q theirs origin/theirs"]);
            commit(lab);
        }),
        ("a linked work tree", "plugin", |lab| {
            with_their_branch(lab, "plugin", "run.sh");
            std::fs::rename(lab.path("plugin"), lab.path("first")).unwrap();
            lab.command("git", "-C first worktree add -q ../plugin -b second").run().exits(0);
        }),
        ("a script that a hook names by its full path", "tools", |lab| {
            with_their_branch(lab, "tools", "run.sh");
            hook(lab, &format!("sh {}", lab.path("tools/run.sh").display()));
        }),
    ];
    for (layout, folder, arrange) in layouts {
        for command in ["merge -q theirs", "restore --source theirs run.sh"] {
            let lab = orchard();
            hook(&lab, "true");
            arrange(&lab);
            let mut rig = untrusted(&lab);
            rig.run();
            rig.answer(true);

            lab.write(format!("{folder}/run.sh"), "echo mine");
            rig.send(Command::Watch(false)).save();
            assert_eq!(rig.run().runs.len(), 3, "{layout}: the user's own edit");

            git_in(&lab, folder, &["restore run.sh", command]);
            assert_eq!((rig.send(Command::Watch(true)).save(), rig.run()), Default::default(), "{layout}: {command}");
            assert!(matches!(rig.board().question, Some(Question::Trust { again: true, .. })), "{layout}: {command}");
        }
    }
}

#[test]
fn a_pull_or_a_clone_below_the_target_starts_no_rerun() {
    for (folder, command) in [("plugin/skills/apples", "merge -q theirs"), ("plugin/skills", "clone -q ../../plums")] {
        let lab = orchard();
        with_their_branch(&lab, "plugin/skills/apples", "notes.md");
        with_their_branch(lab.write("plums/SKILL.md", "---\ndescription: Knows plums.\n---\n"), "plums", "notes.md");
        let mut rig = Rig::open(&lab);
        rig.run();
        git_in(&lab, folder, &[command]);
        assert_eq!(rig.save(), Bill::default(), "{command}");
        assert!(matches!(rig.board().status.watching, Watching::Paused(_)), "{command}");
    }
}

#[test]
fn code_that_git_replaces_in_mid_batch_does_not_run() {
    static MAY_END: AtomicBool = AtomicBool::new(false);
    fn waits(job: &Job) -> Script {
        Box::new(parrot(job).chain(waits_for(&MAY_END)))
    }
    const SCRIPT: &str = "plugin/evals/plain/setup.sh";
    type Arrange = fn(&Lab);
    let table: [(&str, Arrange, usize); 3] = [
        (
            "a scaffold",
            |lab| {
                let yaml = "schema_version: '1.1'\nname: plain\ncontext: {scaffold_script: setup.sh}\n";
                lab.write("plugin/evals/plain/case.yaml", yaml);
            },
            1,
        ),
        ("a hook's script, by its full path", |lab| hook(lab, &format!("sh {}", lab.path(SCRIPT).display())), 1),
        ("a hook that runs from the copy", |lab| hook(lab, "true"), 2),
    ];
    for (what, arrange, runs) in table {
        let lab = Lab::new();
        lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.");
        arrange(lab.case("plain", "Say hello", &[("says", "type: regex\npattern: .")]));
        with_their_branch(&lab, "plugin", "evals/plain/setup.sh");
        let mut rig = Rig::with(&lab, |setup| {
            setup.script = waits;
            setup.settings.grants.scaffold = true;
            setup.settings.jobs = Some(1);
        });
        MAY_END.store(false, Ordering::Relaxed);
        let batch = Batch { arms: Subset::only([Arm::WITH]), runs: Some(2), ..Batch::default() };
        rig.send(Command::Run(batch)).until_paid_for_a_run();

        // As in `run`, nothing watches the files.
        git(&lab, "switch -q theirs");
        MAY_END.store(true, Ordering::Relaxed);
        assert_eq!(rig.rest().bill().runs.len(), runs, "{what}");
        assert_eq!(matches!(rig.stop_reason(), Some(StopReason::Unusable(_))), runs == 1, "{what}");
    }
}

#[test]
fn a_batch_that_had_only_to_regrade_runs_nothing_untrusted() {
    let lab = orchard();
    hook(&lab, "true");
    Rig::open(&lab).run();
    let mut rig = untrusted(&lab);
    std::fs::remove_dir_all(rig.session.archive.dir().join("runs")).unwrap();
    lab.replace("plugin/evals/plain/graders/says.md", "hello", "hel+o");
    assert_eq!(rig.run(), Bill::default());
    rig.run();
    assert!(matches!(rig.board().question, Some(Question::Trust { .. })));
}
