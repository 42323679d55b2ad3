//! The machines that authors have: stored logins, gateways, version managers and company policy.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::{env, fs};

use serde_json::{Value, json};

use crate::commands::{RUN, greeter};
use crate::faults::fake_claude;
use crate::support::{Lab, Outcome, TOKEN};

const ANY: (&str, &str) = ("any", "type: regex\npattern: .");

fn run_hello(lab: &Lab) -> Outcome {
    greeter(lab).skilldelta(RUN).args("--case hello --ablation none").run()
}

fn prepend_to_path(lab: &mut Lab, folder: &str) {
    let rest = env::split_paths(&lab.environment()["PATH"]);
    let path = env::join_paths([lab.path(folder)].into_iter().chain(rest)).unwrap();
    lab.set_env("PATH", path);
}

#[test]
#[ignore = "drives the real CLI"]
fn the_start_up_check_never_refreshes_a_login() {
    for mut lab in [Lab::with_oldest_claude(), Lab::with_claude()] {
        let network = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        network.set_nonblocking(true).unwrap();
        lab.log_in().set_env("HTTPS_PROXY", format!("http://{}", network.local_addr().unwrap()));
        let scopes = ["user:inference", "user:profile"];
        let expired = json!({"accessToken": TOKEN, "refreshToken": "works-once", "expiresAt": 1, "scopes": scopes});
        let stored = json!({"claudeAiOauth": expired}).to_string();
        greeter(&lab).write("home/.claude/.credentials.json", &stored);

        let outcome = lab.skilldelta(RUN).args("--max-cost-usd 0 --json").run().exits(2);

        assert_eq!(outcome.json()["partialReason"], "cost_ceiling");
        assert!(network.accept().is_err(), "the CLI went to the network");
        assert_eq!(lab.read("home/.claude/.credentials.json"), stored);
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_console_login_is_found() {
    for config in ["home/.config", "elsewhere"] {
        let mut lab = Lab::with_claude();
        if config == "elsewhere" {
            let folder = lab.path(config);
            lab.set_env("XDG_CONFIG_HOME", folder);
        }
        let credentials = format!("{config}/anthropic/credentials/default.json");
        let token = json!({"type": "oauth_token", "access_token": TOKEN, "expires_at": 4_000_000_000_u64});
        lab.remove_env("ANTHROPIC_API_KEY").write(&credentials, token.to_string());
        fs::set_permissions(lab.path(credentials), fs::Permissions::from_mode(0o600)).unwrap();
        lab.write(format!("{config}/anthropic/configs/default.json"), r#"{"authentication":{"type":"user_oauth"}}"#);

        run_hello(&lab).exits(0).says("stored login");

        assert!(lab.model.requests()[0].headers["authorization"].ends_with(TOKEN));
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_subscription_writes_the_cache_for_five_minutes() {
    let mut lab = Lab::with_claude();
    run_hello(lab.log_in()).exits(0);
    let request = lab.model.requests()[0].body.to_string();
    assert!(request.contains("cache_control") && !request.contains(r#""ttl":"1h""#));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_gateway_s_options_and_a_key_helper_s_variables_are_passed_on() {
    let mut lab = Lab::with_claude();
    let options = json!({"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": 4321});
    lab.remove_env("ANTHROPIC_API_KEY").set_env("VAULT_ADDR", "vault").set_env("CLAUDE_CODE_SAFE_MODE", "1");
    lab.write(
        "home/.claude/settings.json",
        json!({"apiKeyHelper": "echo from-$VAULT_ADDR", "env": options}).to_string(),
    );
    lab.write("home/.config/skilldelta/config.yaml", "pass_env: [VAULT_ADDR]");

    run_hello(&lab).exits(0);

    let request = &lab.model.requests()[0];
    assert_eq!(request.headers["x-api-key"], "from-vault");
    assert_eq!((&request.body["max_tokens"], &request.body["context_management"]), (&json!(4321), &Value::Null));
}

#[test]
#[ignore = "drives the real CLI"]
fn the_bash_sandbox_finds_programs_in_the_home_folder_and_nothing_else_there() {
    let mut lab = Lab::with_claude();
    prepend_to_path(&mut lab, "home/.local/bin");
    let notes = lab.path("home/tools/notes");
    lab.write_executable("home/.local/bin/plain", &format!("#!/bin/sh\necho plain $((6 * 7)); cat {notes:?}"));
    lab.write_executable("home/tools/linked", "#!/bin/sh\necho linked $((6 * 7))").write(&notes, "HIDDEN");
    symlink(lab.path("home/tools/linked"), lab.path("home/.local/bin/linked")).unwrap();
    let bash = json!({"tool": "Bash", "input": {"command": "plain; linked"}});
    lab.plugin("p").case("work", "Work.", &[ANY]).model.play(json!({"rules": [{"steps": [bash, {"text": "Done."}]}]}));

    lab.skilldelta(RUN).args("--ablation none --allow-tools Bash").run().exits(0);

    let seen = &lab.model.requests()[1].text;
    assert!(seen.contains("plain 42") && seen.contains("linked 42") && !seen.contains("HIDDEN"), "{seen}");
}

#[test]
#[ignore = "drives the real CLI"]
fn the_bash_sandbox_runs_tools_from_a_virtual_environment_and_through_a_shim() {
    let mut lab = Lab::with_claude();
    prepend_to_path(&mut lab, "home/.local/bin");
    prepend_to_path(&mut lab, "home/.pyenv/shims");
    let venv = lab.path("home/.local/pipx/venvs/gauge");
    lab.command("python3", "-m venv --without-pip").arg(&venv).run().exits(0);
    let python = venv.join("bin/python").display().to_string();
    let packages = lab.command(&python, "-c 'import site; print(site.getsitepackages()[0])'").run().stdout;
    lab.write(format!("{}/gauge.py", packages.trim()), "print('gauge', 6 * 7)").write(venv.join("lib/own"), "HIDDEN");
    lab.write_executable("home/.local/pipx/venvs/gauge/bin/gauge", &format!("#!{python}\nimport gauge"));
    fs::create_dir(lab.path("home/.local/bin")).unwrap();
    symlink(venv.join("bin/gauge"), lab.path("home/.local/bin/gauge")).unwrap();
    let [manager, installed] = ["libexec/pyenv", "versions/3/bin/scale"].map(|path| lab.path("home/.pyenv").join(path));
    lab.write_executable("home/.pyenv/shims/scale", &format!("#!/bin/sh\nexec {manager:?}"));
    lab.write_executable("home/.pyenv/libexec/pyenv", &format!("#!/bin/sh\nexec {installed:?}"));
    lab.write_executable("home/.pyenv/versions/3/bin/scale", "#!/bin/sh\necho scale $((6 * 7))");
    let bash = json!({"tool": "Bash", "input": {"command": format!("gauge; scale; sh -c 'cat {venv:?}/lib/own'")}});
    lab.plugin("p").case("work", "Work.", &[ANY]).model.play(json!({"rules": [{"steps": [bash, {"text": "Done."}]}]}));

    lab.skilldelta(RUN).args("--ablation none --allow-tools Bash").run().exits(0);

    let seen = &lab.model.requests()[1].text;
    assert!(seen.contains("gauge 42") && seen.contains("scale 42") && !seen.contains("HIDDEN"), "{seen}");
}

#[test]
fn claude_is_found_behind_a_version_manager_s_shim() {
    for (manager, linked_to) in [("mise", Some("mise")), ("volta", Some("volta-shim")), ("asdf", None)] {
        let mut lab = Lab::new();
        prepend_to_path(&mut lab, "home/manager/shims");
        fake_claude(lab.plugin("p").case("work", "Work.", &[ANY]), "init; say Done.; result");
        let which = r#"[ "$*" = "which claude" ] && cat "$HOME/manager/chosen""#;
        lab.write_executable("home/manager/bin/volta-shim", "#!/bin/sh\nexit 1");
        lab.write_executable(format!("home/manager/bin/{manager}"), &format!("#!/bin/sh\n{which}"));
        lab.write_executable("home/manager/shims/claude", "#!/bin/sh\nexec asdf exec claude");
        if let Some(program) = linked_to {
            fs::remove_file(lab.path("home/manager/shims/claude")).unwrap();
            symlink(format!("../bin/{program}"), lab.path("home/manager/shims/claude")).unwrap();
        }
        let run = || lab.skilldelta(RUN).args("--ablation none").run();

        run().exits(1).says("give --claude the real program");
        lab.write("home/manager/chosen", format!("{}\n", lab.path("bin/claude").display()));
        run().exits(0);
    }
}

#[test]
fn a_managed_mcp_policy_is_no_obstacle() {
    let lab = Lab::new();
    let acts = r#"
        if [[ $* = *--strict-mcp-config* ]]; then
            echo 'You cannot use --strict-mcp-config when an enterprise MCP config is present' >&2; exit 1
        fi
        init; say Done.; result"#;
    fake_claude(lab.plugin("p").case("work", "Work.", &[ANY]), acts);
    lab.skilldelta(RUN).args("--runs 3").run().exits(0);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_hook_with_arguments_does_not_get_the_user_s_home_wherever_it_is_declared() {
    let hooks = |event: &str, name: &str| {
        let script = r#"touch "$HOME/state"; echo "$0 $((6 * 7))" >> hooked"#;
        json!({event: [{"hooks": [{"type": "command", "command": "sh", "args": ["-c", script, name]}]}]})
    };
    let skill = format!("---\r\ndescription: A.\r\nhooks: {}\r\n---\r\nWork.", hooks("PreToolUse", "a skill"));
    let files = [
        ("plugin/hooks/hooks.json", json!({"hooks": hooks("SessionStart", "the plugin")}).to_string()),
        ("plugin/skills/work/SKILL.md", skill),
    ];
    let fire = json!({"tool": "Skill", "input": {"skill": "p:work"}});
    let read = json!({"tool": "Read", "input": {"file_path": "$CWD/hooked"}});
    for lab in Lab::with_each_login() {
        lab.plugin("p").case("work", "---\nallowed_tools: [Skill]\n---\nWork.", &[ANY]);
        for (path, text) in &files {
            lab.write(path, text);
        }
        lab.model.play(json!({"rules": [{"steps": [fire, read, {"text": "Done."}]}]}));

        lab.skilldelta(RUN).args("--ablation none").run().exits(0);

        let seen = &lab.model.requests()[2].text;
        assert!(seen.contains("the plugin 42") && seen.contains("a skill 42"), "{seen}");
        assert!(!lab.path("home/state").exists());
        assert!(files.iter().all(|(path, text)| lab.read(path) == *text));
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn tool_output_that_is_too_long_to_show_can_be_read_back_and_nothing_beside_it() {
    let call = |tool: &str, input: Value| json!({"tool": tool, "input": input});
    let lines: String = (1..=3000).map(|number| format!("apple {number} of the orchard\n")).collect();
    let write = call("Write", json!({"file_path": "$CWD/long", "content": lines}));
    let search = call("Grep", json!({"pattern": "apple", "output_mode": "content", "head_limit": 0}));
    let wait = json!({"hold": true, "tool": "Glob", "input": {"pattern": "*"}});
    for lab in Lab::with_each_login() {
        lab.plugin("p").case("work", "Work.", &[ANY]).write("home/.claude/projects/mine/chat.jsonl", "HIDDEN");
        lab.model.play(json!({"rules": [{"steps": [write, search, wait]}]}));
        let running = lab.skilldelta(RUN).args("--ablation none --allow-tools Write").spawn();

        let told = lab.model.wait_for(|request| request.turn() == 2);
        let saved = told.text.split_whitespace().rfind(|word| word.contains("/tool-results/")).unwrap();
        let private = lab.path("home/.claude/projects/mine/chat.jsonl");
        let reads = [json!({"file_path": saved, "offset": 3000}), json!({"file_path": private})];
        let reads = json!({"calls": reads.map(|input| call("Read", input))});
        lab.model.play(json!({"rules": [{"steps": [{}, {}, {}, reads, {"text": "Done."}]}]}));
        lab.model.release();
        running.wait().exits(0);

        let seen = &lab.model.requests()[4].text;
        assert!(seen.contains("long:3000:apple 3000") && !seen.contains("HIDDEN"), "{}", &seen[seen.len() - 2000..]);
        assert!(lab.files("home").iter().all(|file| !format!("{file:?}").contains("tool-results")));
    }
}
