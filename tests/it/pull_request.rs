//! The evidence for a pull request: what changed since the branch began, and what that did.

use serde_json::json;
use skilldelta::engine::{Batch, Command};
use skilldelta::model::arm::{Arm, Version};
use skilldelta::model::run::Purpose;
use skilldelta::report::{self, ChangeBasis, Export, ReportOptions};

use crate::commands::git;
use crate::engine::rig::{APPLES, Rig, fired, orchard};
use crate::support::Lab;

/// Committed on `main`, with a prompt that no skill takes, and now on a branch.
fn on_a_branch() -> Lab {
    let lab = orchard();
    lab.case("cider", "Describe cider", &[("fired", &fired("apples")), ("says", "type: regex\npattern: Crisp")]);
    for command in ["init -q -b main", "add .", "commit -qm First", "checkout -qb cider"] {
        git(&lab, command);
    }
    lab
}

fn widen_the_description(lab: &Lab) {
    lab.replace(APPLES, "Knows apples.", "Knows apples. Also <b>cider</b> and pears.");
}

fn export(rig: &Rig) -> Export {
    let basis = rig.block_on(ChangeBasis::gather(rig.board(), &rig.settings, &rig.session.client));
    let options = ReportOptions { basis, ..ReportOptions::strict() };
    report::export(rig.board(), &rig.session.archive, &rig.settings, &options, &[]).unwrap()
}

fn steady(markdown: &str) -> String {
    let varying = regex::Regex::new(r"\$[\d.]+|[\d.]+(k tokens|M tokens| s\b)|\b[0-9a-f]{7}\b").unwrap();
    varying.replace_all(markdown, "…").into_owned()
}

#[test]
fn runs_from_before_the_edit_show_what_it_fixed_and_broke() {
    let lab = on_a_branch();
    lab.case("pear", "Describe pears", &[("fired", &fired("pears")), ("kind", "type: regex\npattern: Soft")]);
    let mut rig = Rig::open(&lab);
    rig.run();
    widen_the_description(&lab);
    git(&lab, "commit -qam Widen");
    rig.save();
    rig.run();

    let Export { page, summary, markdown } = export(&rig);

    assert_eq!(rig.rest().bill().runs, [""; 0]);
    insta::assert_snapshot!("scored", steady(&markdown));
    assert_eq!(lab.read(summary), markdown);
    let page = lab.read(page.unwrap());
    for expected in ["<ins>Also &#60;b&#62;cider", "✓ fixed", "✗ broken", "1/2 → 2/2", "evals/pear/graders/kind.md"]
    {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn probes_alone_give_evidence_against_the_arm_that_was_picked() {
    let lab = on_a_branch();
    git(&lab, "checkout -q main");
    lab.case("later", "Not on the branch", &[("fired", &fired("apples"))]);
    for command in ["add .", "commit -qm Later", "checkout -q cider"] {
        git(&lab, command);
    }
    widen_the_description(&lab);
    let main = Arm::at(Version::GitRef("main".into()));
    let mut rig = Rig::with(&lab, |setup| setup.settings.comparisons = vec![main]);
    rig.send(Command::Run(Batch { purpose: Purpose::Probe, ..Batch::default() })).rest();

    let Export { page, markdown, .. } = export(&rig);

    assert_eq!(page, None);
    insta::assert_snapshot!("probed", steady(&markdown));
}

#[test]
fn it_says_when_the_earlier_version_was_never_measured_and_ignores_line_ends() {
    let lab = on_a_branch();
    widen_the_description(&lab);
    let prompt = "plugin/evals/cider/graders/says.md";
    lab.write(prompt, lab.read(prompt).replace('\n', "\r\n"));
    let mut rig = Rig::open(&lab);
    rig.run();

    let markdown = export(&rig).markdown;

    for expected in ["+ Also <b>cider", "has no results", "No prompt, grader or mock changed", "with uncommitted edits"]
    {
        assert!(markdown.contains(expected), "{expected}: {markdown}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn triggers_writes_markdown_and_junit() {
    let lab = Lab::with_claude();
    lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.");
    lab.case("apple", "Describe apples", &[("fired", &fired("apples"))]);
    lab.case("cider", "Describe cider", &[("fired", &fired("apples"))]);
    let fire = json!({"tool": "Skill", "input": {"skill": "orchard:apples"}});
    lab.model.play(json!({"rules": [{"when": ["Describe apples"], "steps": [fire, {"text": "OK"}]}]}));

    lab.skilldelta("triggers plugin --trust-plugin --runs 1 --markdown plugin/t.md --junit plugin/t.xml")
        .run()
        .exits(1);

    assert!(lab.read("plugin/t.md").contains("| `orchard:apples` | 1/2 |"));
    let junit = lab.read("plugin/t.xml");
    assert!(
        junit.contains(r#"tests="2""#) && junit.contains(r#"<failure message="fired as expected in 0 of 1 run"#),
        "{junit}"
    );
}
