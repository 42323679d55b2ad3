//! `doctor` names what is wrong with a setup, and its remedy.

use std::net::{Ipv4Addr, TcpListener};

use serde_json::{Value, json};

use crate::faults::fake_claude;
use crate::support::{API_KEY, EMAIL, Lab, Outcome, TOKEN};

/// Stand-ins for the CLI and the sandbox, so that every check passes on any machine.
fn healthy() -> Lab {
    let lab = Lab::new();
    fake_claude(
        &lab,
        r#"echo '{"type":"control_response","response":{"response":{"account":{"tokenSource":"none"}}}}'"#,
    );
    with_sandbox(lab)
}

fn with_sandbox(lab: Lab) -> Lab {
    for program in ["bwrap", "socat", "sandbox-exec"] {
        lab.write_executable(format!("bin/{program}"), "#!/bin/sh\n");
    }
    lab
}

/// Each failed check as `name: found → remedy`.
fn failures(outcome: &Outcome) -> Vec<String> {
    let report = outcome.json();
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    failed
        .map(|check| format!("{}: {} → {}", text(&check["name"]), text(&check["found"]), text(&check["remedy"])))
        .collect()
}

#[track_caller]
fn assert_fails(outcome: Outcome, name: &str, words: &str) {
    let failures = failures(&outcome.exits(1));
    assert!(matches!(&failures[..], [only] if only.starts_with(name) && only.contains(words)), "{failures:#?}");
}

#[test]
fn a_healthy_machine_passes_and_is_left_as_it_was() {
    let lab = healthy();
    lab.skilldelta("doctor").run().exits(0).says("2.1.358").says("API key").says("~/.local/share/skilldelta");
    assert!(lab.files("home").is_empty() && lab.model.requests().is_empty());
    lab.assert_nothing_left();
}

#[test]
fn what_was_not_tried_says_so() {
    let lab = healthy();
    lab.write("home/.claude/settings.json", r#"{"apiKeyHelper": "exit 3"}"#);
    lab.skilldelta("doctor --model nonsense").run().exits(0).says("helper, not tried").says("nonsense (not tried");
}

#[test]
fn each_broken_setup_fails_its_own_check() {
    type Fault = fn(&mut Lab) -> &Lab;
    let faults: [(Fault, &str, &str); 9] = [
        (|lab| lab.write("bin/version", "2.1.100"), "claude:", "claude update"),
        (|lab| lab.write("home/.config/skilldelta/config.yaml", "claude: /nowhere"), "claude:", "--claude"),
        (|lab| lab.write("home/.config/skilldelta/config.yaml", "modle: x"), "config:", "config.yaml:1"),
        (|lab| lab.write("home/.claude/settings.json", "{"), "claude settings:", "~/.claude/settings.json"),
        (|lab| lab.remove_env("ANTHROPIC_API_KEY"), "login:", "claude auth login"),
        (|lab| lab.write("home/.local/share", "a file"), "store:", "--store"),
        (
            |lab| {
                fake_claude(lab, "echo 'refused by policy' >&2; exit 1");
                lab
            },
            "start-up:",
            "refused by policy",
        ),
        (
            |lab| {
                let refuses = "#!/bin/sh\necho 'no namespaces' >&2; exit 1";
                lab.write_executable("bin/bwrap", refuses).write_executable("bin/sandbox-exec", refuses)
            },
            "sandbox:",
            "no namespaces",
        ),
        (
            |lab| {
                let closed = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
                lab.set_env("ANTHROPIC_BASE_URL", format!("http://{closed}"))
            },
            "host:",
            "ANTHROPIC_BASE_URL",
        ),
    ];
    for (fault, name, words) in faults {
        assert_fails(fault(&mut healthy()).skilldelta("doctor --json").run(), name, words);
    }
}

#[test]
fn a_missing_cli_a_missing_temp_folder_and_a_low_file_limit_are_named() {
    assert_fails(with_sandbox(Lab::new()).skilldelta("doctor --json").run(), "claude:", "not on PATH");

    let lab = healthy();
    let limited =
        lab.command("sh", "-c 'ulimit -n 100; exec \"$0\" doctor --json'").arg(env!("CARGO_BIN_EXE_skilldelta"));
    assert_fails(limited.run(), "file limit:", "only 100");

    let outcome = lab.skilldelta("doctor --json").env("TMPDIR", lab.path("gone")).run().exits(1);
    assert!(failures(&outcome).iter().any(|failure| failure.starts_with("temp folder:")), "{outcome}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_watcher_that_the_system_refuses_is_named() {
    let lab = healthy();
    // The limit is that of the new user namespace alone.
    let script = r#"echo 0 > /proc/sys/user/max_inotify_instances && exec "$0" doctor --json"#;
    let limited = lab.command("unshare", "--map-root-user sh -c").arg(script).arg(env!("CARGO_BIN_EXE_skilldelta"));
    assert_fails(limited.run(), "watcher:", "fs.inotify");
}

#[test]
fn a_failed_setup_points_to_doctor() {
    let lab = Lab::new();
    lab.plugin("p").case("work", "Work.", &[("any", "type: regex\npattern: .")]);
    lab.skilldelta("run plugin --trust-plugin").run().exits(1).says("skilldelta doctor");
}

fn script(fires: bool, has_cache: bool, vote: Value) -> Value {
    let fire = json!({"tool": "Skill", "input": {"skill": "doctor:check-word"}});
    let steps = if fires { json!([fire, {"text": "marmalade"}]) } else { json!([{"text": "No idea."}]) };
    json!({"cache": has_cache, "rules": [{"tools": false, "steps": [vote]}, {"steps": steps}]})
}

#[test]
#[ignore = "drives the real CLI"]
fn live_asks_first_and_its_output_is_safe_to_paste() {
    for lab in Lab::with_each_login().map(with_sandbox) {
        lab.write("home/.claude/skills/mine/SKILL.md", "---\ndescription: Mine.\n---\nMine.");
        lab.model.play(script(true, true, json!({"text": "PASS"})));
        lab.skilldelta("doctor --live").run().exits(1).says("--yes");
        assert!(lab.model.requests().is_empty());

        let outcome = lab.skilldelta("doctor --live --yes --json").run().exits(0).says("prompt cache");

        let home = lab.path("home").display().to_string();
        assert!(
            ![API_KEY, TOKEN, EMAIL, &home].iter().any(|private| outcome.to_string().contains(private)),
            "{outcome}"
        );
        assert!(!lab.path("home/.local/share/skilldelta").exists());
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn live_names_the_step_that_fails() {
    let lab = with_sandbox(Lab::with_claude());
    let no_credit = json!({"rules": [{"steps": [{"status": 400, "text": "Your credit balance is too low."}]}]});
    for (script, name, words) in [
        (no_credit, "run:", "add credit"),
        (json!({"rules": [{"steps": [{"status": 401}]}]}), "run:", "claude auth login"),
        (script(false, true, json!({"text": "FAIL"})), "skill fired:", "--model"),
        (script(true, false, json!({"text": "PASS"})), "prompt cache:", "cache_control"),
        (script(true, true, json!({"status": 404})), "judge:", "--judge-model"),
    ] {
        lab.model.play(script);
        assert_fails(lab.skilldelta("doctor --live --yes --json").run(), name, words);
    }
}
