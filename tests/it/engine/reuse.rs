//! What an edit reruns, and that what is kept is as good as a fresh run.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;
use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Command, Mode, SkillFiring};
use skilldelta::model::arm::Arm;
use skilldelta::model::digest::Digest;
use skilldelta::model::settings::Settings;

use super::rig::{APPLES, Bill, Rig, fired, orchard};
use crate::explorer::actor::{Script, calls, says, turn};
use crate::support::Lab;

const WITH: &str = "apple pear plain";
const BOTH: &str = "apple apple- pear pear- plain plain-";
const HOOKS: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;

#[test]
fn a_save_reruns_only_what_it_can_have_changed() {
    let grader = "plugin/evals/apple/graders/says.md";
    for (file, text, rerun, votes) in [
        ("plugin/evals/plain/prompt.md", "Say hello\n", "", 0),
        ("plugin/evals/plain/prompt.md", "---\ntags: [a]\ndescription: Mine.\n---\nSay hello\n", "", 0),
        ("plugin/skills/apples/.SKILL.md.swp", "draft", "", 0),
        ("plugin/skills/apples/SKILL.md~", "backup", "", 0),
        ("plugin/skills/apples/SKILL.md.orig", "backup", "", 0),
        ("plugin/skills/apples/._SKILL.md", "attributes", "", 0),
        ("plugin/skills/apples/sample.orig", "no backup", "apple plain", 0),
        ("plugin/evals/results/1/report.html", "ours", "", 0),
        (grader, "---\ntype: regex\npattern: Mealy\n---\n", "", 0),
        (grader, "---\ntype: regex\npattern: Crisp\nweight: 3\narm: both\n---\n", "", 0),
        ("plugin/evals/pear/graders/kind.md", "---\ntype: llm\ncriteria: It is short.\n---\n", "", 4),
        ("plugin/evals/plain/prompt.md", "Say hello again\n", "plain plain-", 0),
        ("plugin/evals/plain/prompt.md", "---\nmax_turns: 2\n---\nSay hello\n", "plain plain-", 0),
        (APPLES, "---\nname: apples\ndescription: Knows all apples.\n---\nCrisp.\n", WITH, 2),
        (APPLES, "---\nname: apples\ndescription: Knows apples.\n---\nTart.\n", "apple plain", 0),
        ("plugin/skills/apples/kinds.md", "Gala", "apple plain", 0),
        ("plugin/commands/pick.md", "---\ndescription: Picks.\n---\nPick.", WITH, 2),
        ("plugin/.claude-plugin/plugin.json", r#"{"name": "orchard", "version": "0.2.0"}"#, WITH, 2),
        ("plugin/hooks/hooks.json", HOOKS, WITH, 2),
    ] {
        let lab = orchard();
        let mut rig = Rig::open(&lab);
        assert_eq!(rig.run().cells(), BOTH);
        lab.write(file, text);
        let bill = rig.save();
        assert_eq!((bill.cells().as_str(), bill.votes), (rerun, votes), "{file}: {text}");
        assert_eq!(rig.run(), Bill::default(), "{file}: {text}");
    }
}

#[test]
fn settings_outdate_what_they_can_shape() {
    type Change = fn(&mut Settings);
    let changes: [(Change, &str, usize); 5] = [
        (|settings| settings.jobs = Some(3), "", 0),
        (|settings| settings.judge_model = Some("sonnet".into()), "", 4),
        (|settings| settings.model = Some("opus".into()), BOTH, 4),
        (|settings| settings.grants.tools = vec!["Write".into()], BOTH, 4),
        (|settings| settings.comparisons = vec![Arm::on_model("opus")], WITH, 2),
    ];
    for (change, rerun, votes) in changes {
        let lab = orchard();
        let mut rig = Rig::open(&lab);
        rig.run();
        assert_eq!(rig.configure(change).bill(), Bill::default());
        let bill = rig.run();
        assert_eq!((bill.cells().as_str(), bill.votes), (rerun, votes));
    }
}

#[test]
fn a_body_reaches_every_case_once_code_can_read_it() {
    for (file, text) in [("plugin/hooks/hooks.json", HOOKS), ("plugin/.lsp.json", "{}")] {
        let lab = orchard();
        let mut rig = Rig::open(lab.write(file, text));
        rig.run();
        lab.replace(APPLES, "Crisp.", "Tart.");
        assert_eq!(rig.save().cells(), WITH);
    }
}

#[test]
fn a_case_that_a_skill_once_stole_follows_that_skills_body() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    lab.replace(APPLES, "Knows apples.", "Knows apples and pears.");
    rig.run();
    lab.replace(APPLES, " and pears", "");
    rig.save();
    drop(rig);

    lab.replace(APPLES, "Crisp.", "Tart.");
    assert_eq!(Rig::open(&lab).run().cells(), WITH);
}

#[test]
fn another_file_only_marks_results_stale() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    lab.write("plugin/notes.txt", "Ripe in May.");
    assert_eq!(rig.save(), Bill::default());
    assert_eq!((rig.cell("apple").score(), rig.cell("apple").stale.len()), (None, 1));
    assert_eq!(rig.run().cells(), WITH);
}

#[test]
fn undoing_an_edit_or_reopening_costs_nothing() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    let first = rig.results();
    lab.replace(APPLES, "Knows apples.", "Knows fruit.");
    rig.save();
    assert_ne!(rig.results(), first);

    lab.replace(APPLES, "Knows fruit.", "Knows apples.");
    assert_eq!((rig.save(), rig.results()), (Bill::default(), first.clone()));
    drop(rig);
    let reopened = Rig::open(&lab);
    assert_eq!((reopened.bill(), reopened.results()), (Bill::default(), first));
    assert!(reopened.cell("apple").runs().all(|run| run.reused));
}

#[test]
fn more_runs_fill_the_series_and_running_afresh_replaces_it() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    assert_eq!(rig.configure(|settings| settings.runs = Some(3)).run().runs.len(), 2 * 6);
    let afresh = Batch { mode: Mode::Afresh, ..Batch::default() };
    assert_eq!(rig.send(Command::Run(afresh)).rest().bill().runs.len(), 3 * 6);
    assert!(rig.cell("apple").runs().all(|run| !run.reused));
}

#[test]
fn a_week_old_run_is_not_reused() {
    let lab = orchard();
    let mut rig = Rig::open(&lab);
    rig.run();
    let journal = rig.session.archive.dir().join("journal.jsonl");
    drop(rig);
    let time = regex::Regex::new(r#""started":"\d{4}"#).unwrap();
    lab.write(&journal, &*time.replace_all(&lab.read(&journal), r#""started":"2020"#));
    assert_eq!(Rig::open(&lab).run().cells(), BOTH);
}

/// Rerolling only the runs that fired would give 0.3²¹, and only the batches that did, about 0.
#[test]
fn twenty_body_edits_leave_the_rate_unbiased() {
    fn three_in_ten(_: &Job) -> Script {
        static DRAWS: AtomicU64 = AtomicU64::new(0);
        let draw = u32::from_str_radix(&Digest::of(&DRAWS.fetch_add(1, Ordering::Relaxed)).short(), 16).unwrap();
        let said = if draw % 10 < 3 { calls("s", "Skill", json!({"skill": "orchard:apples"})) } else { says("No.") };
        Box::new(turn([said]).into_iter())
    }
    let lab = Lab::new();
    lab.plugin("orchard").skill("apples", "Knows apples.", "Draft 0.");
    for case in 0..20 {
        lab.case(&format!("case-{case}"), "Describe apples", &[("fired", &fired("apples"))]);
    }
    let mut rig = Rig::with(&lab, |setup| {
        (setup.script, setup.settings.runs) = (three_in_ten, Some(3));
        setup.settings.selection.ablation = Some(skilldelta::model::settings::Ablation::None);
    });
    rig.run();
    let (mut fires, mut runs) = (0, 0);
    for draft in 1..=20 {
        lab.skill("apples", "Knows apples.", &format!("Draft {draft}."));
        rig.save();
        let recall = SkillFiring::of("orchard:apples", &Arm::WITH, rig.board().rows()).recall;
        (fires, runs) = (fires + recall.fired, runs + recall.runs);
    }
    assert_eq!(runs, 20 * 60);
    assert!((0.27..0.33).contains(&(fires as f64 / runs as f64)), "{fires} of {runs}");
}

#[test]
fn whatever_a_scaffold_or_a_hook_reads_outdates_its_runs() {
    let in_case = "plugin/one/evals/case";
    let copies = |from: &str| (format!("{in_case}/setup.sh"), format!(r#"cp -R "$(dirname "$0")/{from}" ."#));
    let runs = |program: &str| {
        ("plugin/one/hooks/hooks.json".to_owned(), HOOKS.replace("true", &format!("${{CLAUDE_PLUGIN_ROOT}}/{program}")))
    };
    for ((reader, text), read, rerun) in [
        (copies("../fixtures"), "plugin/one/evals/fixtures/app/mocks/data", "case case-"),
        (copies("../fixtures"), "plugin/linked", "case case-"),
        (copies("../../samples"), "plugin/one/samples/data", "case case-"),
        (copies("files"), "plugin/far/away", "case case-"),
        (copies("files"), "outside/the/repository", ""),
        (runs("target/release/guard"), "plugin/one/target/release/guard", "case"),
        (runs("../common/start.sh"), "plugin/common/start.sh", "case"),
    ] {
        let lab = Lab::new();
        let yaml = "schema_version: '1.1'\nname: case\nexecution: {prompt: Hi}\ncontext: {scaffold_script: setup.sh}\n\
                    graders: [{name: any, type: regex, pattern: .}]";
        let yaml =
            if reader.ends_with(".sh") { yaml.to_owned() } else { yaml.replace("scaffold_script: setup.sh", "") };
        lab.write("plugin/one/.claude-plugin/plugin.json", r#"{"name": "one"}"#).write("plugin/.git/HEAD", "");
        lab.write(format!("{in_case}/case.yaml"), yaml).write(format!("{in_case}/setup.sh"), "").write(reader, text);
        lab.write("plugin/one/target/CACHEDIR.TAG", "").write("plugin/one/evals/fixtures/other", "");
        std::os::unix::fs::symlink("../../../linked", lab.path("plugin/one/evals/fixtures/link")).unwrap();
        let open = || Rig::with(&lab, |setup| setup.settings.grants.scaffold = true);
        lab.write_executable(read, "good");
        open().run();
        lab.write_executable(read, "broken");
        assert_eq!(open().run().cells(), rerun, "{read}");
    }
}
