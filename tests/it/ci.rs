//! `skilldelta init --ci`.

use serde_json::{Value, json};
use skilldelta::model::yaml;

use crate::loading::OK;
use crate::support::Lab;

const WORKFLOW: &str = ".github/workflows/evals.yml";
const ARCHIVE: &str = "https://example.invalid/skilldelta.tar.gz";

fn repository() -> Lab {
    let lab = Lab::new();
    lab.command("git", "init -q").run().exits(0);
    lab.plugin("p").case("a", "---\nallowed_tools: [Read, Write, 'Bash(echo #: *)']\n---\nhi", OK);
    lab
}

/// The commands of the last two steps, which install skilldelta and run it.
fn last_steps(lab: &Lab) -> [String; 2] {
    let workflow: Value = yaml::parse(&lab.read(WORKFLOW), 0).unwrap().to_json();
    let steps = workflow["jobs"]["evals"]["steps"].as_array().unwrap();
    steps.last_chunk::<2>().unwrap().clone().map(|step| step["run"].as_str().unwrap().to_owned())
}

#[test]
fn the_workflow_has_the_grants_and_a_budget_and_is_never_overwritten() {
    let lab = repository();
    let init = || lab.skilldelta(&format!("init --ci plugin --install-from {ARCHIVE}")).run();
    init().exits(0).says("--allow-tools Write");
    insta::assert_snapshot!(lab.read(WORKFLOW));
    lab.write(WORKFLOW, "mine");
    init().exits(1).says("exists already");
    assert_eq!(lab.read(WORKFLOW), "mine");
}

#[test]
fn each_source_gives_a_binary_and_any_other_is_refused() {
    let version = env!("CARGO_PKG_VERSION");
    let release = format!("https://github.com/o/r/releases/download/v{version}/skilldelta-{version}-linux-x64.tar.gz");
    for (source, expected) in [
        ("https://github.com/o/r.git", Ok(format!("curl -fsSL {release} |"))),
        ("'tools/a b.tar.gz'", Ok("sudo tar -xzf './tools/a b.tar.gz' ".to_owned())),
        ("@team/skilldelta", Ok(format!("npm install --global @team/skilldelta@{version}"))),
        (
            "'https://example.invalid/a.tar.gz?sig=1'",
            Ok("curl -fsSL 'https://example.invalid/a.tar.gz?sig=1' |".to_owned()),
        ),
        ("https://example.invalid/skilldelta-1.0.0-darwin-arm64.tar.gz", Err("give the linux-x64 archive")),
        ("dist/a.tar.gz", Err("git ignores")),
        ("absent.tar.gz", Err("cannot find")),
        ("https://example.invalid/r.git", Err("cannot install from")),
        ("'https://example.invalid/${{ secrets.KEY }}.tar.gz'", Err("cannot go into a workflow")),
    ] {
        let lab = repository();
        lab.write(".gitignore", "dist").write("dist/a.tar.gz", "");
        let outcome =
            lab.write("tools/a b.tar.gz", "").skilldelta(&format!("init --ci plugin --install-from {source}")).run();
        match expected {
            Ok(start) => assert!(last_steps(&lab)[0].starts_with(&start), "{}", lab.read(WORKFLOW)),
            Err(why) => {
                outcome.exits(1).says(why);
                assert!(!lab.path(WORKFLOW).exists());
            }
        }
    }
}

#[test]
fn an_unknown_source_is_asked_for() {
    let lab = repository();
    lab.skilldelta("init --ci plugin").run().exits(1).says("--install-from");
    let mut terminal = lab.skilldelta("init --ci plugin").terminal(120, 24);
    terminal.wait_for("Where can CI get skilldelta?");
    terminal.press(&format!("{ARCHIVE}\r"));
    terminal.wait_for("Created");
    assert!(last_steps(&lab)[0].contains(ARCHIVE));
}

#[test]
#[ignore = "drives the real CLI"]
fn its_last_step_runs_the_suite_and_writes_the_summary() {
    let mut lab = Lab::with_claude();
    lab.command("git", "init -q").run().exits(0);
    lab.plugin("p").case(
        "a",
        "---\nallowed_tools: [Write]\nruns: 1\n---\nhi",
        &[("says", "type: regex\npattern: Hello")],
    );
    lab.model.play(json!({"rules": [{"steps": [{"text": "Hello."}]}]}));
    lab.skilldelta(&format!("init --ci plugin --install-from {ARCHIVE}")).run().exits(0);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_skilldelta"), lab.path("bin/skilldelta")).unwrap();
    lab.write("step.sh", &last_steps(&lab)[1]);
    lab.set_env("GITHUB_STEP_SUMMARY", "summary.md");

    lab.command("bash", "-e step.sh").run().exits(0);
    assert!(lab.read("summary.md").contains("1 of 1 case passed"));
}
