//! When the CLI, the model or the machine fails, no verdict is wrong, nothing is lost and nothing is left behind.

use std::fs;

use serde_json::{Value, json};

use crate::commands::{RUN, greeter};
use crate::support::{Lab, Outcome, Signal, wait_until};

const SAYS_AHOY: (&str, &str) = ("ahoy", "type: regex\npattern: Ahoy");

/// A `claude` that reads the prompt and then does `acts`, with `init`, `say TEXT` and `result` at hand.
pub fn fake_claude(lab: &Lab, acts: &str) {
    let script = r#"#!/bin/bash
        version=$(cat "$(dirname "$0")/version")
        if [ "$1" = --version ]; then echo "$version (Claude Code)"; exit; fi
        init() {
            echo '{"type":"system","subtype":"init","model":"fake","claude_code_version":"'$version'"}'
            echo '{"type":"system","subtype":"status","status":"requesting"}'
            echo '{"type":"stream_event","event":{"type":"message_start"}}'
        }
        say() { printf '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n' "$1"; }
        result() { echo '{"type":"result","is_error":false,"result":"","num_turns":1,"total_cost_usd":0.01}'; }
        read -r prompt"#;
    lab.write("bin/version", "2.1.358").write_executable("bin/claude", &format!("{script}\n{acts}\n"));
}

fn one_case(lab: &Lab) -> &Lab {
    lab.plugin("greeter").case("hello", "Greet me.", &[SAYS_AHOY])
}

fn run_once(lab: &Lab) -> Outcome {
    lab.skilldelta(RUN).args("--ablation none --json").run()
}

fn runs(outcome: &Outcome) -> Vec<Value> {
    let cases = outcome.json()["cases"].as_array().unwrap().clone();
    cases.iter().flat_map(|case| case["arms"]["with"].as_array().unwrap().clone()).collect()
}

#[track_caller]
fn assert_lost(outcome: &Outcome, why: &str) {
    let run = &runs(outcome)[0];
    assert!(run["counted"] == false && run["error"].as_str().unwrap().contains(why), "{run:#}");
}

#[test]
fn a_cli_that_cannot_run_is_one_message_before_any_batch() {
    for (script, message) in [
        ("echo '2.1.268 (Claude Code)'", "too old"),
        ("echo 'claude, the poetry generator'", "not Claude Code"),
        ("echo 'blocked by policy' >&2; exit 126", "blocked by policy"),
    ] {
        let mut lab = Lab::new();
        one_case(lab.remove_env("ANTHROPIC_API_KEY")).write_executable("bin/claude", &format!("#!/bin/sh\n{script}"));
        let outcome = lab.skilldelta(RUN).run().exits(1);
        assert_eq!(outcome.stderr.matches(message).count(), 1, "{outcome}");
        lab.assert_nothing_left();
    }
}

#[test]
fn a_cli_that_dies_or_hangs_gives_an_error_and_no_verdict() {
    for (acts, why) in [
        ("init; say Ahoy; echo 'out of memory' >&2; exit 3", "exited with 3 and no result: out of memory"),
        ("init; say Ahoy; kill -SEGV $$", "exited with 139"),
        (r#"init; printf '{"type":"result","is_err'"#, "no result"),
        ("trap '' TERM; sleep 600", "printed nothing in 1s"),
        ("init; head -c 70000000 /dev/zero", "a line of over 64 MiB"),
    ] {
        let lab = Lab::new();
        let seconds = if acts.contains("sleep") { 1 } else { 300 };
        one_case(&lab).case("hello", &format!("---\ntimeout_seconds: {seconds}\n---\nGreet me."), &[]);
        fake_claude(&lab, acts);
        assert_lost(&run_once(&lab).exits(1), why);
        lab.assert_nothing_left();
    }
}

#[test]
fn odd_output_changes_no_verdict() {
    for acts in [
        "head -c 30000000 /dev/zero >&2; init; say Ahoy; result",
        r"echo 'Warning: update available'; init; printf '\xff\xfe\n\n[1]\nnull\n'; say Ahoy; result",
        r#"init; echo '{"type":"novel","message":7}'; echo '{"type":"assistant","message":[]}'; say Ahoy; result"#,
        r"init; say 'Ahoy \ud83d'; result",
        r#"init; say Ahoy; result; echo '{"type":"system","subtype":"task_notification"}'"#,
        r#"init; printf '{"type":"user","x":"'; head -c 50000000 /dev/zero | tr '\0' x; echo '"}'; say Ahoy; result"#,
        "init; setsid sh -c 'trap \"\" TERM; sleep 600' & say Ahoy; result",
    ] {
        let lab = Lab::new();
        fake_claude(one_case(&lab), acts);
        assert_eq!(runs(&run_once(&lab).exits(0))[0]["score"], 1.0, "{acts}");
        lab.assert_nothing_left();
    }
}

#[test]
fn runs_of_two_cli_versions_are_never_mixed() {
    let lab = Lab::new();
    fake_claude(one_case(&lab), r#"init; echo 2.1.359 > "$(dirname "$0")/version"; say Ahoy; result"#);
    let run = || lab.skilldelta("run plugin --trust-plugin --ablation none --runs 2 -j 1 --reuse --json").run();
    let interrupted = run().exits(1).says("changed from 2.1.358 to 2.1.359");
    assert_eq!(runs(&interrupted).iter().filter(|run| run["counted"] == true).count(), 1);
    assert!(runs(&run().exits(0)).iter().all(|run| run["reused"] != true));
}

#[test]
fn only_a_large_unchanged_program_is_not_asked_for_its_version_again() {
    const LARGE: u64 = 100 << 20;
    let resize = |lab: &Lab, bytes| {
        fs::File::options().write(true).open(lab.path("bin/claude")).unwrap().set_len(bytes).unwrap();
    };
    for (first_size, later_size, is_asked) in [(4096, None, true), (LARGE, None, false), (LARGE, Some(LARGE + 1), true)]
    {
        let lab = Lab::new();
        fake_claude(one_case(&lab), "init; say Ahoy; result; exit");
        resize(&lab, first_size);
        let run = || lab.skilldelta(RUN).args("--ablation none --reuse --json").run().exits(0);
        run();

        lab.write("bin/version", "2.1.359");
        if let Some(bytes) = later_size {
            resize(&lab, bytes);
        }
        assert_eq!(runs(&run())[0]["reused"] != true, is_asked, "{first_size} {later_size:?}");
    }
}

#[test]
fn a_remembered_version_is_forgotten_once_a_run_shows_another() {
    let lab = Lab::new();
    fake_claude(one_case(&lab), "init; say Ahoy; result; exit");
    fs::File::options().write(true).open(lab.path("bin/claude")).unwrap().set_len(100 << 20).unwrap();
    lab.write("bin/version", "");
    run_once(&lab).exits(1).says("is not Claude Code");
    lab.write("bin/version", "2.1.358");
    run_once(&lab).exits(0);

    lab.write("bin/version", "2.1.359");
    assert_lost(&run_once(&lab), "changed from 2.1.358 to 2.1.359");
    run_once(&lab).exits(0);
}

#[test]
fn each_signal_ends_every_child() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let lab = Lab::new();
        fake_claude(one_case(&lab), &format!("init; setsid sleep 600 & touch {}; cat", lab.path("began").display()));
        let process = lab.skilldelta(RUN).arg("--json").spawn();
        wait_until("a run begins", || lab.path("began").exists());
        process.signal(signal);
        assert_eq!(process.wait().exits(code).json()["partial"], true);
        lab.assert_nothing_left();
    }
}

#[test]
fn a_signal_ends_a_watch_while_saves_keep_coming() {
    let lab = Lab::new();
    let prompt = lab.path("plugin/evals/hello/prompt.md");
    fake_claude(one_case(&lab), &format!("init; while :; do echo More. >> {}; sleep 0.2; done", prompt.display()));
    let process = lab.skilldelta(RUN).arg("--watch").spawn();
    process.wait_for("prompt changed").signal(Signal::INT);
    process.wait().exits(130);
}

#[test]
fn time_spent_suspended_is_no_timeout() {
    let lab = Lab::new();
    let [began, done, go] = ["began", "done", "go"].map(|name| lab.path(name).display().to_string());
    one_case(&lab).case("hello", "---\ntimeout_seconds: 3\n---\nGreet me.", &[]);
    let wait = format!("touch {began}; sleep 3; touch {done}; until [ -e {go} ]; do sleep 0.01; done");
    fake_claude(&lab, &format!("init; {wait}; say Ahoy; result"));
    let process = lab.skilldelta(RUN).args("--ablation none --json").spawn();
    wait_until("the run begins", || lab.path("began").exists());
    process.signal(Signal::STOP);
    wait_until("its time is up", || lab.path("done").exists());
    lab.write("go", "");
    process.signal(Signal::CONT);
    assert_eq!(runs(&process.wait().exits(0))[0]["error"], Value::Null);
}

#[test]
fn a_kill_at_any_moment_loses_only_the_runs_in_flight() {
    let lab = Lab::new();
    one_case(&lab).write("begun", "");
    fake_claude(&lab, &format!("echo >> {}; init; setsid sleep 600 & say Ahoy; result", lab.path("begun").display()));
    let command = || lab.skilldelta("run plugin --trust-plugin --ablation none --runs 60 -j 4 --reuse --json");
    let kills = [0, 1, 3, 7, 12, 18, 27, 41];
    for begun in kills {
        let process = command().spawn();
        wait_until("enough runs begin", || lab.read("begun").len() >= begun);
        process.signal(Signal::KILL);
        process.wait();
        wait_until("the orphans end by themselves", || lab.processes().is_empty());
    }
    let runs = runs(&command().run().exits(0));
    assert_eq!(runs.iter().filter(|run| run["score"] == 1.0).count(), 60);
    assert!(lab.read("begun").len() <= 60 + 4 * kills.len());
    lab.assert_nothing_left();
}

/// Bubblewrap gives the command mounts and limits of its own.
#[test]
#[ignore = "needs bubblewrap"]
fn a_full_disk_or_a_read_only_plugin_costs_no_verdict() {
    for (mounts, message) in [
        ("--size 16384 --tmpfs ROOT/store", "No space left"),
        ("--size 4096 --tmpfs ROOT/plugin/evals/results", "No space left"),
        ("--ro-bind ROOT/plugin ROOT/plugin", "Read-only"),
    ] {
        let lab = Lab::new();
        fake_claude(one_case(&lab), "init; say \"Ahoy $(printf %20000s)\"; result");
        let mounts = mounts.replace("ROOT", &lab.root().to_string_lossy());
        let command = lab.command("bwrap", &format!("--dev-bind / / {mounts}")).arg(env!("CARGO_BIN_EXE_skilldelta"));
        let outcome = command.args(RUN).args("--store store --json").run().says(message);
        assert_eq!(runs(&outcome)[0]["score"], 1.0, "{outcome}");
        lab.assert_nothing_left();
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_temporary_folder_that_fills_before_or_during_a_run_is_an_error() {
    for (words, acts) in [(8000, "true"), (1, "cat /dev/zero > large")] {
        let lab = Lab::new();
        fake_claude(
            one_case(&lab).skill("greet", "Greets.", &"Ahoy. ".repeat(words)),
            &format!("init; {acts}; result"),
        );
        let small = format!("--dev-bind / / --size 81920 --tmpfs {}", lab.path("tmp").display());
        let command = lab.command("bwrap", &small).arg(env!("CARGO_BIN_EXE_skilldelta"));
        assert_lost(&command.args(RUN).args("--ablation none --json").run().exits(1), "No space left");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_no_watches_left_saves_are_still_noticed() {
    let lab = Lab::new();
    fake_claude(one_case(&lab), "init; say Ahoy; result");
    let starved = r#"sh -c 'echo 0 > /proc/sys/user/max_inotify_watches && exec "$@"' sh"#;
    let command =
        lab.command("bwrap", "--unshare-user --uid 0 --cap-add ALL --die-with-parent --dev-bind / /").args(starved);
    let process = command.arg(env!("CARGO_BIN_EXE_skilldelta")).args(RUN).arg("--watch").spawn();
    process.wait_for("checked every second").wait_for("Watching for saves");
    lab.case("hello", "Greet me twice.", &[]);
    process.wait_for("hello prompt changed");
}

#[test]
#[ignore = "drives the real CLI"]
fn an_outage_is_an_error_and_no_verdict() {
    for (step, code, why) in [
        (json!({"status": 401}), 2, "login was refused"),
        (json!({"status": 429, "headers": {"retry-after": "0"}}), 1, "429"),
        (json!({"status": 529}), 1, "529"),
        (json!({"text": "Ahoy there, and a long way further on, until the line goes dead.", "cut": true}), 1, ""),
    ] {
        let mut lab = Lab::with_claude();
        one_case(lab.set_env("CLAUDE_CODE_MAX_RETRIES", "1")).model.play(json!({"rules": [{"steps": [step]}]}));
        assert_lost(&run_once(&lab).exits(code), why);
        lab.assert_nothing_left();
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_passing_rate_limit_is_waited_out() {
    let lab = Lab::with_claude();
    let refusal = json!({"times": 2, "steps": [{"status": 429, "headers": {"retry-after": "1"}}]});
    one_case(&lab).model.play(json!({"rules": [refusal, {"steps": [{"text": "Ahoy"}]}]}));
    assert_eq!(runs(&run_once(&lab).exits(0))[0]["score"], 1.0);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_usage_limit_ends_the_batch_as_partial_and_says_when_it_resets() {
    let mut lab = Lab::with_claude();
    lab.log_in();
    let headers = json!({
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": "4102488000",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    });
    greeter(&lab).model.play(json!({"rules": [{"steps": [{"status": 429, "headers": headers}]}]}));
    let outcome = lab.skilldelta(RUN).arg("--json").run().exits(2).says("usage limit is reached; it resets Fri 12:00");
    assert_eq!((&outcome.json()["partial"], lab.model.requests().len()), (&json!(true), 1));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_judge_with_no_verdict_is_asked_again_about_the_stored_run() {
    let lab = Lab::with_claude();
    one_case(&lab).case("hello", "Greet me.", &[("warm", "type: llm\ncriteria: It is warm.")]);
    let play = |vote| {
        lab.model.play(json!({"rules": [{"tools": false, "steps": [{"text": vote}]}, {"steps": [{"text": "Ahoy"}]}]}))
    };
    let run = || lab.skilldelta(RUN).args("--ablation none --reuse --json").run();
    play("It depends.");
    assert_lost(&run().exits(1), "no clear verdict");

    lab.model.take_requests();
    play("PASS\nIt is.");
    run().exits(0);
    let requests = lab.model.requests();
    assert!(requests.len() == 2 && requests.iter().all(|request| request.tools().is_empty()));
    lab.assert_nothing_left();
}

#[test]
#[ignore = "drives the real CLI"]
fn a_hook_does_not_outlive_a_kill() {
    let lab = Lab::with_claude();
    let hook = json!({"type": "command", "command": format!("touch {}; sleep 600", lab.path("began").display())});
    one_case(&lab).write("plugin/hooks/hooks.json", json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string());
    let process = lab.skilldelta(RUN).args("--ablation none").spawn();
    wait_until("the hook runs", || lab.path("began").exists());
    process.signal(Signal::KILL);
    wait_until("the orphans end by themselves", || lab.processes().is_empty());

    fs::remove_dir_all(lab.path("plugin/hooks")).unwrap();
    run_once(&lab);
    lab.assert_nothing_left();
}

#[test]
fn a_low_limit_on_open_files_is_raised() {
    let lab = Lab::new();
    fake_claude(one_case(&lab), "init; sleep 1; say Ahoy; result");
    let run = format!("ulimit -Sn 32; exec \"$0\" {RUN} --ablation none --runs 12 -j 12");
    lab.command("sh", "-c").arg(run).arg(env!("CARGO_BIN_EXE_skilldelta")).run().exits(0);
}
