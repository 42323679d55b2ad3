//! `skilldelta pack`.

use std::fs::{self, File};

use serde_json::json;
use zip::ZipArchive;

use crate::commands::{RUN, git, greeter};
use crate::support::{API_KEY, Lab};

const PACK: &str = "pack plugin --trust-plugin --runs 1";
const ARCHIVE: &str = "greeter-0.1.0.zip";

#[test]
#[ignore = "drives the real CLI"]
fn the_archive_holds_the_plugin_and_no_secret() {
    let lab = Lab::with_claude();
    let private_key = format!("{} PRIVATE KEY-----\n{}\n", "-----BEGIN", "A".repeat(64));
    greeter(&lab).write_executable("plugin/bin/tool", "#!/bin/sh\n").write("plugin/.gitignore", "*.log\n");
    for (path, text) in [
        (".env", "A=1"),
        ("bin/.env.local", "A=1"),
        ("deploy.pem", &private_key),
        (".npmrc", "_authToken=1"),
        ("notes.txt", API_KEY),
        ("debug.log", ""),
        ("greeter-0.0.9.zip", ""),
    ] {
        lab.write(format!("plugin/{path}"), text);
    }
    git(&lab, "init -q");

    lab.skilldelta(PACK).run().exits(0).says(ARCHIVE).says("deploy.pem").says("notes.txt");

    let mut zip = ZipArchive::new(File::open(lab.path(ARCHIVE)).unwrap()).unwrap();
    let names: Vec<_> =
        zip.file_names().filter(|name| !name.starts_with("evals/hello") && !name.starts_with("evals/sums")).collect();
    assert_eq!(names, [".claude-plugin/plugin.json", ".gitignore", "bin/tool", "skills/greet/SKILL.md"]);
    assert_eq!(zip.by_name("bin/tool").unwrap().unix_mode(), Some(0o100_755));

    lab.claude(&format!("-p 'Greet me.' --plugin-dir {ARCHIVE}")).run().exits(0).says("Ahoy there.");
}

#[test]
#[ignore = "drives the real CLI"]
fn stored_runs_count_and_the_bytes_repeat() {
    let [first, mut second] = [(); 2].map(|()| Lab::with_claude());
    second.set_env("TZ", "Asia/Ho_Chi_Minh");
    greeter(&first).skilldelta(PACK).run().exits(0);
    greeter(&second).skilldelta(RUN).args("--json plugin/result.json").run().exits(0);
    second.model.take_requests();

    for _ in 0..2 {
        second.skilldelta("pack --trust-plugin --runs 1").within("plugin").run().exits(0);
    }

    assert!(second.model.requests().is_empty());
    let inside = second.path("plugin").join(ARCHIVE);
    assert_eq!(fs::read(first.path(ARCHIVE)).unwrap(), fs::read(inside).unwrap());
}

#[test]
#[ignore = "drives the real CLI"]
fn only_the_revision_that_passed_is_packed() {
    let lab = Lab::with_claude();
    greeter(&lab).skilldelta(RUN).run().exits(0);
    lab.replace("plugin/skills/greet/SKILL.md", "warmly", "coldly");
    lab.skilldelta("pack plugin/evals/sums --trust-plugin --runs 1").run().exits(1).says("the suite did not pass");

    lab.model.play(json!({"rules": [{"steps": [{"text": "Ahoy", "hold": true}]}]}));
    lab.replace("plugin/skills/greet/SKILL.md", "coldly", "briefly").model.take_requests();
    let process = lab.skilldelta(PACK).spawn();
    lab.model.wait_for_count(1);
    lab.write("plugin/README.md", "New.").model.release();
    process.wait().exits(1).says("the plugin changed");
    assert!(!lab.path(ARCHIVE).exists());
}

#[test]
fn a_faulty_plugin_is_refused_before_any_run() {
    for (path, text, why) in [
        (".claude-plugin/plugin.json", r#"{"name": "greeter"}"#, r#"add "version""#),
        (".claude-plugin/plugin.json", r#"{"name": "greeter", "version": "../1"}"#, "cannot be a file's name"),
        ("evals/hello/prompt.md", "---\nmax_trns: 3\n---\nHello.", "mend the faults"),
        ("skills/greet/SKILL.md", &format!("---\ndescription: Greets.\n---\n{API_KEY}"), "holds a secret"),
    ] {
        let lab = Lab::new();
        greeter(&lab).write(format!("plugin/{path}"), text).skilldelta(PACK).run().exits(1).says(why);
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_file_that_has_the_archives_name_is_kept_and_nothing_is_spent() {
    let lab = Lab::with_claude();
    greeter(&lab).write(ARCHIVE, "Made by hand.");

    lab.skilldelta(PACK).run().exits(1).says("did not write it");

    assert_eq!(lab.read(ARCHIVE), "Made by hand.");
    assert!(lab.model.requests().is_empty());
}
