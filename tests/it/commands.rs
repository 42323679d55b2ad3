//! Flags, the config file, exit codes and what the headless commands print.

use std::io::pipe;

use serde_json::json;

use crate::support::{Lab, Signal, key};

pub const RUN: &str = "run plugin --trust-plugin --runs 1";
const FIRED: &str = "type: tool_used\ntool: Skill\ninput_match: greet";
const QUIET: &str = "type: tool_used\ntool: Skill\ninput_match: greet\nmin: 0\nmax: 0\narm: both";

/// A plugin whose skill fires on `hello` and says what its grader wants, and stays quiet on `sums`.
pub fn greeter(lab: &Lab) -> &Lab {
    lab.plugin("greeter").skill("greet", "Greets warmly.", "Say Ahoy.");
    lab.case("hello", "Greet me.", &[("ahoy", "type: regex\npattern: Ahoy"), ("fired", FIRED)]);
    lab.case("sums", "Add 2 and 2.", &[("quiet", QUIET)]);
    let fires = json!([{"tool": "Skill", "input": {"skill": "greeter:greet"}}, {"text": "Ahoy there."}]);
    lab.model.play(json!({"rules": [{"when": ["Greet me", "Greets warmly"], "steps": fires}]}));
    lab
}

pub fn git(lab: &Lab, arguments: &str) {
    lab.command("git", "-C plugin -c user.name=Author -c user.email=author@example.invalid")
        .args(arguments)
        .run()
        .exits(0);
}

#[test]
fn bad_usage_exits_1_and_says_what_is_wanted() {
    let lab = Lab::new();
    greeter(&lab);
    for (arguments, advice) in [
        ("run plugin --nope", "unexpected argument"),
        ("run --json plugin", "put it before --json"),
        ("run plugin --runs 0", "from 1 to 1000"),
        ("run plugin -j 65", "from 1 to 64"),
        ("run plugin --threshold 0,8", "from 0 to 1"),
        ("run plugin --mocks on", "record, off"),
        ("run plugin --allow-tools 'Bash('", "is no rule"),
        ("run plugin --disallow-tools 'Bash(rm *)'", "no built-in tool"),
        ("run plugin --disallow-tools Workflow Task --claude nowhere", "nowhere is not a program"),
        ("run plugin --no-publish --publish-report", "cannot be used with"),
        ("run plugin --min-delta 0", "--against"),
        ("run plugin --shard 3/2", "K from 1 to N"),
        ("run plugin --eval-dir ../up", "--eval-dir"),
        ("run plugin --with-plugin nowhere", "no folder nowhere"),
        ("run plugin --against-revision abc", "no revision"),
        ("run nowhere", "no folder `nowhere`"),
        ("triggers plugin --skill greet", "--set"),
        ("init", "--bare"),
        ("plugin", "skilldelta run"),
    ] {
        lab.skilldelta(arguments).run().exits(1).says(advice);
    }
}

#[test]
fn help_and_completions_go_to_stdout() {
    let lab = Lab::new();
    for command in ["", "demo", "run", "triggers", "check", "init", "merge", "pack", "store", "completions"] {
        assert!(lab.skilldelta(command).arg("--help").run().exits(0).stdout.contains("Example"), "{command}");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(lab.skilldelta("completions").arg(shell).run().exits(0).stdout.contains("max-cost-usd"));
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn run_has_every_flag_of_the_reference() {
    let lab = Lab::with_claude();
    let ours = lab.skilldelta("run --help").run().stdout;
    let theirs = lab.claude("plugin eval --help").run().exits(0).stdout;
    let flags: Vec<_> = regex::Regex::new("--[a-z-]+").unwrap().find_iter(&theirs).map(|flag| flag.as_str()).collect();
    let missing = flags.iter().filter(|flag| !ours.contains(*flag));
    // The help mentions these two in passing: one belongs to `claude`, the other to `init`.
    assert_eq!(missing.copied().collect::<Vec<_>>(), ["--dangerously-skip-permissions", "--bare"]);
}

#[test]
fn the_last_case_flag_wins_and_tags_add_up() {
    let lab = Lab::new();
    for (name, tag) in [("a", "red"), ("b", "blue"), ("c", "green")] {
        lab.case(name, &format!("---\ntags: [{tag}]\n---\nHello."), &[("any", "type: regex\npattern: .")]);
    }
    for (flags, names) in [("--case a --case b", "b"), ("--case ''", "abc"), ("--tag red --tag green x", "ac")] {
        let cases = lab.skilldelta("check plugin --json").args(flags).run().json()["cases"].take();
        assert_eq!(
            cases.as_array().unwrap().iter().filter_map(|case| case["name"].as_str()).collect::<String>(),
            names
        );
    }
}

#[test]
fn check_fails_on_errors_and_strictly_on_warnings() {
    let lab = Lab::new();
    greeter(&lab).skilldelta("check plugin --strict").run().exits(0).says("2 of 2 cases loaded");

    lab.case("writes", "Write it.", &[("file", "type: file_exists\npath: out.md")]);
    lab.skilldelta("check plugin").run().exits(0).says("needs-grant");
    lab.skilldelta("check plugin --strict").run().exits(1);
    lab.skilldelta("check plugin --strict --allow-tools Write").run().exits(0);

    lab.case("broken", "---\nmax_trns: 3\n---\nHello.", &[("any", "type: regex\npattern: .")]);
    lab.skilldelta("check plugin --json found.json").run().exits(1).says("plugin/evals/broken/prompt.md:2:1");
    assert_eq!(lab.json("found.json")["cases"][0], json!({"name": "broken", "dir": "evals/broken", "loads": false}));
}

#[test]
fn check_covers_every_plugin_of_a_repository_and_fails_where_there_is_none() {
    let lab = Lab::new();
    lab.write("repo/dashboard/plugin.json", r#"{"id": "another program's"}"#);
    lab.skilldelta("check repo").run().exits(1).says("nothing-found");

    lab.write("repo/a/.claude-plugin/plugin.json", r#"{"name": "a"}"#);
    lab.write("repo/a/tests/broken/.claude-plugin/plugin.json", "{").write("repo/a/commands/go.md", "$ARGUMENTS");
    lab.write("repo/skills/b/SKILL.md", "No description.");
    let problems = lab.skilldelta("check repo --json").run().exits(0).json()["problems"].take();
    let files: Vec<_> = problems.as_array().unwrap().iter().map(|problem| &problem["file"]).collect();
    assert_eq!(files, ["a/commands/go.md", "skills/b/SKILL.md"]);
}

#[test]
fn grants_come_from_the_users_config_and_never_from_the_plugin() {
    let lab = Lab::new();
    greeter(&lab).case("writes", "Write it.", &[("file", "type: file_exists\npath: out.md")]);
    let check = || lab.skilldelta("check --strict").within("plugin");
    for place in ["plugin/config.yaml", "plugin/skilldelta/config.yaml", "plugin/.config/skilldelta/config.yaml"] {
        lab.write(place, "grants: {allow_tools: [Write]}");
    }
    check().env("XDG_CONFIG_HOME", ".config").run().exits(1);

    let config = "home/.config/skilldelta/config.yaml";
    lab.write(config, format!("\u{feff}plugins:\r\n  {:?}:\r\n    allow_tools: [Write]\r\n", lab.path("plugin")));
    check().run().exits(0);

    lab.write(config, "model: haiku\nbudget: 5\n");
    check().run().exits(1).says("config.yaml:2:1: unknown field `budget`");
}

#[test]
fn init_starts_a_case_and_overwrites_nothing() {
    let lab = Lab::new();
    greeter(&lab).skilldelta("init --bare first").run().exits(1).says("no plugin or skill");
    lab.skilldelta("run init --bare first").within("plugin").run().exits(0).says("evals/first");
    assert!(lab.read("plugin/evals/first/prompt.md").contains("TODO"));
    lab.skilldelta("init first --bare").within("plugin").run().exits(1).says("already exists");

    lab.write("set.json", json!([{"query": "Say hi", "should_trigger": true}]).to_string());
    lab.skilldelta("init plugin --from set.json --skill greet").run().exits(0).says("1 new case");
    assert!(lab.read("plugin/evals/say-hi/prompt.md").contains("Say hi"));
}

#[test]
fn a_missing_cli_is_one_message() {
    let lab = Lab::new();
    let outcome = greeter(&lab).skilldelta(RUN).run().exits(1).says("--claude PATH");
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("", 1), "{outcome}");
}

#[test]
#[ignore = "drives the real CLI"]
fn run_prints_each_run_and_the_summary() {
    let lab = Lab::with_claude();
    let prompt = "---\nallowed_tools: [Write]\n---\nWrite it.";
    greeter(&lab).case("writes", prompt, &[("file", "type: file_exists\npath: out.md")]);

    let outcome = lab.skilldelta("run plugin --trust-plugin").run().exits(1);

    let varying = regex::Regex::new(r"\$[\d.]+|[\d.]+(k tokens|M tokens| s)").unwrap();
    insta::assert_snapshot!(varying.replace_all(&outcome.stdout, "…"));
    outcome.says("✓ hello (with) 1.00").says("Write is not granted; pass --allow-tools Write (for writes)");
}

#[test]
#[ignore = "drives the real CLI"]
fn exit_codes_are_those_of_the_reference() {
    let lab = Lab::with_claude();
    let run = |flags: &str| lab.skilldelta(RUN).args("--ablation none --json").args(flags).run();
    greeter(&lab);
    assert_eq!(run("--case nothing").exits(1).says("no case").json()["cases"], json!([]));
    assert_eq!(run("--max-cost-usd 0").exits(2).json()["partialReason"], "cost_ceiling");
    assert!(lab.model.requests().is_empty() && !lab.path("plugin/evals/results").exists());
    run("").exits(0);

    lab.model.play(json!({"rules": []}));
    run("").exits(1).says("1 case below the threshold of 1");
    run("--threshold 0").exits(0);

    lab.model.play(json!({"rules": [{"steps": [{"status": 400, "text": "no"}]}]}));
    assert_eq!(run("--threshold 0").exits(1).json()["cases"][0]["arms"]["with"][0]["counted"], false);

    let logged_out = lab.skilldelta(RUN).arg("--json").env("ANTHROPIC_API_KEY", "").run();
    assert_eq!(logged_out.exits(2).says("claude auth login").json()["partialReason"], "auth_failed");

    greeter(&lab).case("broken", "---\nmax_trns: 3\n---\nHello.", &[("any", "type: regex\npattern: .")]);
    let result = run("").exits(1).says("max_turns").json();
    assert_eq!((&result["aggregates"]["casesPassed"], &result["loadErrors"][0]["line"]), (&json!(2), &json!(2)));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_signal_leaves_partial_results() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let lab = Lab::with_claude();
        greeter(&lab).model.play(json!({"rules": [{"when": ["Add 2"], "steps": [{"text": "4", "hold": true}]}]}));
        let process = lab.skilldelta(RUN).args("--ablation none -j 1 --json result.json").spawn();
        process.wait_for("hello (with)");
        lab.model.wait_for(|request| request.text.contains("Add 2"));

        process.signal(signal);

        process.wait().exits(code);
        let result = lab.json("result.json");
        assert_eq!(result["partialReason"], "interrupted");
        assert_eq!([0, 1].map(|case| result["cases"][case]["arms"]["with"][0]["counted"] == true), [true, false]);
        assert_eq!(lab.files("tmp"), [""; 0].map(std::path::PathBuf::from));
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_closed_pipe_changes_nothing() {
    let lab = Lab::with_claude();
    let (_, closed) = pipe().unwrap();
    let mut command = greeter(&lab).skilldelta(RUN).args("--output-dir out --json").into_command();
    let status = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
    assert_eq!(status.code(), Some(0));
    assert_eq!(lab.json("out/aggregate-result.json")["aggregates"]["casesPassed"], 2);
}

#[test]
#[ignore = "drives the real CLI"]
fn trust_is_asked_once_and_only_on_a_terminal() {
    let lab = Lab::with_claude();
    let run = || greeter(&lab).skilldelta("run plugin --runs 1 --ablation none");
    run().run().exits(1).says("--trust-plugin");
    assert_eq!(run().terminal(120, 30).wait_for("[y/N]").press(key::ENTER).wait_for_exit(), 1);
    assert_eq!(run().terminal(120, 30).wait_for("[y/N]").press(&key::ctrl('c')).wait_for_exit(), 130);
    assert!(lab.model.requests().is_empty());

    assert_eq!(run().terminal(120, 30).wait_for("[y/N]").press("y\r").wait_for_exit(), 0);
    run().run().exits(0);
}

#[test]
#[ignore = "drives the real CLI"]
fn an_installed_plugin_runs_by_name_and_keeps_its_folder_clean() {
    let lab = Lab::with_claude();
    let market =
        json!({"name": "shop", "owner": {"name": "A"}, "plugins": [{"name": "greeter", "source": "./plugin"}]});
    greeter(&lab).write(".claude-plugin/marketplace.json", market.to_string());
    lab.claude("plugin marketplace add ./").run().exits(0);
    lab.claude("plugin install greeter@shop").run().exits(0);
    lab.write("rival/SKILL.md", "---\ndescription: Waves.\n---");
    let run = || lab.skilldelta("run greeter --runs 1 --ablation none --case hello");

    run().run().exits(0).says("Report: evals/results/");

    assert!(!lab.path("plugin/evals/results").exists());
    run().args("--with-plugin rival").run().exits(1).says("is not trusted");
}

#[test]
#[ignore = "drives the real CLI"]
fn a_neighbour_can_steal_a_prompt() {
    let lab = Lab::with_claude();
    greeter(&lab).write("rival/SKILL.md", "---\ndescription: Waves hello.\n---\nWave.");
    let calls = |skill| json!([{"tool": "Skill", "input": {"skill": skill}}, {"text": "Done."}]);
    let rules =
        [json!({"when": ["Waves hello"], "steps": calls("rival:rival")}), json!({"steps": calls("greeter:greet")})];
    lab.model.play(json!({"rules": rules}));

    let triggers = lab.skilldelta("triggers plugin --trust-plugin --runs 1 --case hello --with-plugin rival --json");
    let prompt = triggers.run().exits(0).json()["prompts"][0].take();

    let beside = &prompt["arms"]["beside rival"];
    assert_eq!(json!([prompt["correct"], beside["correct"], beside["fired"]]), json!([1, 0, {"rival:rival": 1}]));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_terminal_gets_a_bar_with_the_spend() {
    let lab = Lab::with_claude();
    greeter(&lab).model.play(json!({"rules": [{"when": ["Add 2"], "steps": [{"text": "4", "hold": true}]}]}));
    let mut terminal = lab.skilldelta(RUN).args("-j 1 --ablation none --max-cost-usd 5").terminal(120, 30);
    terminal.wait_for_row(&["1/2", "of $5.00", "tokens", "left"]);
    lab.model.release();
    assert_eq!(terminal.wait_for_exit(), 1);
    assert!(!terminal.screen().contains("running"), "{}", terminal.screen());
    terminal.assert_restored();
}

#[test]
#[ignore = "drives the real CLI"]
fn watch_reports_after_each_save() {
    let lab = Lab::with_claude();
    let process = greeter(&lab).skilldelta(RUN).arg("--watch").spawn();
    process.wait_for("2 of 2 cases passed").wait_for("Watching");
    lab.model.take_requests();

    lab.replace("plugin/evals/hello/graders/ahoy.md", "Ahoy", "Howdy");
    process.wait_for("fires but fails ahoy");
    assert!(lab.model.requests().is_empty());

    lab.replace("plugin/skills/greet/SKILL.md", "warmly", "coldly");
    process.wait_for("greet fired in 0 of 1 run");
    process.signal(Signal::INT);
    process.wait().exits(130);
    assert_eq!(lab.files("plugin/evals/results").len(), 4 + 4, "one report with its four traces");
}

#[test]
#[ignore = "drives the real CLI"]
fn reports_written_into_the_plugin_outdate_no_run() {
    let lab = Lab::with_claude();
    greeter(&lab);
    let flags = "--trust-plugin --runs 1 --reuse --output-dir out --json a.json --junit a.xml --debug-file a.log";
    for spends in [true, false] {
        lab.skilldelta("run").args(flags).within("plugin").run().exits(0);
        assert_eq!(!lab.model.take_requests().is_empty(), spends);
    }
    assert_eq!(lab.json("plugin/a.json")["costUsd"], 0);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_git_ref_gates_a_change() {
    let lab = Lab::with_claude();
    greeter(&lab);
    ["init -qb main", "add .", "commit -qm first"].into_iter().for_each(|command| git(&lab, command));
    lab.replace("plugin/skills/greet/SKILL.md", "warmly", "coldly");
    let gate =
        |least| lab.skilldelta(RUN).args("--reuse --threshold 0 --against main --json --min-delta").arg(least).run();

    let result = gate("-0.1").exits(1).says("Δ against git main is -0.50").json();
    assert_eq!(result["cases"][0]["arms"]["git main"][0]["score"], 1);
    gate("-0.5").exits(0);
}

#[test]
#[ignore = "drives the real CLI"]
fn an_earlier_revision_and_another_model_stand_beside_the_plugin() {
    let lab = Lab::with_claude();
    let first = greeter(&lab).skilldelta(RUN).args("--case hello --json").run().exits(0).json();
    let revision = &first["suite"]["revision"].as_str().unwrap()[..7];
    lab.replace("plugin/skills/greet/SKILL.md", "warmly", "coldly");
    lab.skilldelta("store plugin").run().exits(0).says(revision);

    let arms = format!("--case hello --json --against-model haiku --against-revision {revision}");
    let result = lab.skilldelta(RUN).args(&arms).run().exits(1).says("model haiku").json();

    let figures = result["aggregates"]["byArm"].as_array().unwrap().iter();
    let figures: Vec<_> =
        figures.map(|arm| format!("{} {}", arm["arm"].as_str().unwrap(), arm["score"]["mean"])).collect();
    assert_eq!(figures, ["with 0", "without 0", "model haiku 0", &format!("revision {revision} 1")]);
    assert!(result["cases"][0]["arms"]["model haiku"][0]["model"].as_str().unwrap().contains("haiku"));

    lab.skilldelta("store plugin --clear").run().exits(0);
    lab.skilldelta("store plugin").run().exits(0).says("0 runs");
}

#[test]
#[ignore = "drives the real CLI"]
fn triggers_says_which_skill_fired_and_what_happened_instead() {
    let lab = Lab::with_claude();
    let triggers = |flags: &str| lab.skilldelta("triggers plugin --trust-plugin --runs 2 --json").args(flags).run();
    greeter(&lab);
    let result = triggers("").exits(0).says("greeter:greet: Greets warmly.").json();
    let fixed = ["case", "prompt", "runs", "errors", "fired", "correct"].map(|key| &result["prompts"][0][key]);
    assert_eq!(json!(fixed), json!(["hello", "Greet me.", 2, 0, {"greeter:greet": 2}, 2]));

    let set = json!([{"query": "Greet me now", "should_trigger": true}, {"query": "Hi", "should_trigger": true}]);
    lab.write("set.json", set.to_string());
    let result =
        triggers("--set set.json").exits(1).says("fired in 0 of 2 runs; instead Claude answered directly").json();
    assert_eq!(result["prompts"].as_array().unwrap().len(), 2);
    assert_eq!([&result["skills"][0]["recall"]["fired"], &result["skills"][0]["recall"]["runs"]], [2, 4]);
    triggers("--set set.json --reuse --threshold 0").exits(0);
    triggers("--set set.json --skill nope").exits(1).says("no skill `nope`");
}
