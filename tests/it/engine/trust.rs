//! Who is asked what before a plugin's code may run.

use skilldelta::engine::{Grant, Policy, Question, StopReason, Watching};
use skilldelta::model::arm::{Arm, Version};

use super::rig::{APPLES, Bill, Rig, marketplace, orchard};
use crate::commands::git;
use crate::support::Lab;

fn hook(lab: &Lab, command: &str) {
    let hooks = serde_json::json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}});
    lab.write("plugin/hooks/hooks.json", hooks.to_string());
}

fn commit(lab: &Lab) {
    git(lab, "add .");
    git(lab, "commit -qm change");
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
