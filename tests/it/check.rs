//! Each lint, on a plugin that has its fault and on near misses that do not.

use std::fs;
use std::sync::Arc;

use serde_json::{Value, json};
use skilldelta::check::{self, CheckContext};
use skilldelta::model::diagnostic::Code;
use skilldelta::model::diagnostic::Severity::{self, Error, Warning};
use skilldelta::model::settings::{Selection, Settings};
use skilldelta::model::suite::{Finding, Suite};
use skilldelta::os::Helper;
use skilldelta::os::matcher::Matcher;
use skilldelta::suite;
use strum::VariantArray;

use crate::loading::OK;
use crate::support::{Lab, repository};

const QUIET: &str = "type: tool_used\ntool: Skill\ninput_match: count\nmin: 0\nmax: 0\narm: both";
const FIRES: &str = "type: tool_used\ntool: Skill\ninput_match: count";

fn clean_plugin() -> Lab {
    let lab = Lab::new();
    lab.plugin("p").skill("count", "Counts words.", "").case("near-miss", "hi", &[("quiet", QUIET)]);
    lab.write_executable("plugin/bin/run.sh", "").write("plugin/bin/plain.py", "");
    lab
}

fn check_with(lab: &Lab, adjust: impl FnOnce(&mut Settings)) -> (Suite, Vec<Finding>) {
    let mut settings =
        Settings { selection: Selection { target: lab.path("plugin"), ..Default::default() }, ..Default::default() };
    adjust(&mut settings);
    let suite = suite::load(&settings.selection).unwrap();
    let matcher = Arc::new(Matcher::new(Helper { program: env!("CARGO_BIN_EXE_skilldelta").into() }));
    let findings =
        check::check(&suite, &CheckContext { settings, user_settings: Some(lab.path("settings.json")), matcher });
    (suite, findings)
}

#[track_caller]
fn assert_finds(lab: &Lab, expected: Option<(Severity, &str)>, about: &str) {
    let (_, findings) = check_with(lab, |_| {});
    let found: Vec<_> =
        findings.iter().map(|finding| (finding.diagnostic.severity, finding.diagnostic.code.as_str())).collect();
    assert_eq!(found, Vec::from_iter(expected), "{about}\n{findings:#?}");
}

fn hooks(event: &str, command: &str) -> Value {
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})
}

#[test]
fn graders() {
    for (yaml, expected) in [
        ("type: regex\npattern: (?i)a", Some((Error, "invalid-regex"))),
        ("type: tool_order\nbefore: Read\nafter: {tool: Read, input_match: (}", Some((Error, "invalid-regex"))),
        ("type: tool_used\ntool: Bash\nmax: 0", Some((Error, "never-passes"))),
        ("type: baseline\nbaseline_file: absent\ncriteria: x", Some((Error, "never-passes"))),
        ("type: regex\npattern: a\ntarget: mock_calls", Some((Error, "never-passes"))),
        ("type: file_exists\npath: ./a\nexists: false", Some((Warning, "never-fails"))),
        ("type: tool_used\ntool: Skill\nmin: 0\nmax: 0", Some((Warning, "unscored-near-miss"))),
        ("type: tool_used\ntool: Skill\ninput_match: cuont", Some((Warning, "unknown-skill"))),
        ("type: tool_used\ntool: Skill\ninput_match: code-review", None),
        ("type: tool_used\ntool: Skill\ninput_match: (?<=:)x", None),
        ("type: tool_used\ntool: Skill\ninput_match: args.*draft", None),
        ("type: tool_used\ntool: Task", Some((Warning, "unknown-tool"))),
        ("type: tool_used\ntool: Bash(rm *)\nmin: 0\nmax: 0", Some((Warning, "unknown-tool"))),
        ("type: tool_used\ntool: mcp__s__t", Some((Warning, "unknown-tool"))),
        ("type: tool_used\ntool: MultiEdit\nmin: 0\nmax: 0", None),
        ("type: tool_used\ntool: Bash", Some((Warning, "needs-grant"))),
        ("type: tool_used\ntool: Bash\nmin: 0\nmax: 0", None),
        ("type: file_exists\npath: a", Some((Warning, "needs-grant"))),
        ("type: regex\npattern: p:count\ntarget: trace", Some((Warning, "matches-init-event"))),
        ("type: regex\npattern: '\"skill\":\"p:count'\ntarget: trace", None),
        ("type: regex\npattern: ^(?![^]*done)\ntarget: trace", None),
    ] {
        let lab = clean_plugin();
        lab.case("a", "hi", &[OK[0], ("grader", yaml)]);
        assert_finds(&lab, expected, yaml);
    }
}

#[test]
fn a_grant_or_a_mock_mends_what_needs_one() {
    let lab = clean_plugin();
    lab.write("plugin/.mcp.json", r#"{"s": {"command": "serve"}}"#);
    lab.case(
        "a",
        "hi",
        &[("file", "type: file_exists\npath: a"), ("tool", "type: tool_used\ntool: mcp__plugin_p_s__t")],
    );
    let helps = |tools: &[&str]| -> Vec<_> {
        let (_, findings) =
            check_with(&lab, |settings| settings.grants.tools = tools.iter().map(ToString::to_string).collect());
        findings.into_iter().map(|finding| finding.diagnostic.help).collect()
    };
    assert_eq!(helps(&[]), ["pass `--allow-tools Write`", "add mocks/s/t.md, or pass `--allow-real-servers`"]);
    lab.write("plugin/evals/mocks/s/t.md", "answer");
    assert_eq!(helps(&["Edit"]), [""; 0]);
}

#[test]
fn prompts_and_coverage() {
    for (prompt, grader, expected) in [
        ("/p:count draft.md", OK[0].1, Some((Warning, "slash-prompt"))),
        ("/count", FIRES, Some((Warning, "slash-prompt"))),
        ("/p:escalate 7", OK[0].1, None),
        ("/etc/hosts is long", FIRES, None),
        ("Use the `count` skill on this.", FIRES, Some((Warning, "prompt-names-skill"))),
        ("Try p:count.", FIRES, Some((Warning, "prompt-names-skill"))),
        ("Now /count it", FIRES, Some((Warning, "prompt-names-skill"))),
        ("Count the words, and use count marks in src/count.", FIRES, None),
        ("Leave the count skill out of it.", QUIET, None),
        ("hi", "type: regex\npattern: secret\nmatch: not_contains", Some((Warning, "passes-doing-nothing"))),
        ("hi", "type: regex\npattern: done|", Some((Warning, "passes-doing-nothing"))),
        ("hi", "type: tool_used\ntool: Read\nmin: 0\nmax: 2", Some((Warning, "passes-doing-nothing"))),
        ("hi", "type: regex\npattern: ^$\nmatch: not_contains", None),
    ] {
        let lab = clean_plugin();
        lab.write("plugin/commands/escalate.md", "Escalate.").case("a", prompt, &[("grader", grader)]);
        assert_finds(&lab, expected, prompt);
    }
    let lab = clean_plugin();
    lab.skill("unguarded", "d", "");
    assert_finds(&lab, Some((Warning, "no-near-miss")), "all cases");
    assert_eq!(check_with(&lab, |settings| settings.selection.name = Some("near*".into())).1, []);
}

#[test]
fn skills_and_commands() {
    let skill = "skills/count/SKILL.md";
    let long = format!("---\ndescription: {}\nwhen_to_use: {0}\n---", "a".repeat(800));
    let unportable = format!("---\ndescription: {}\n---", "é".repeat(1025));
    for (file, text, expected) in [
        (skill, "---\ndescription: Fixes\n  issue #7 too\n---", Some((Warning, "description-cut"))),
        (skill, "---\ndescription: 'Fixes issue #7' # why\n---", None),
        (skill, "---\ndescription: Use when: issue #7 is open\n---", None),
        (skill, "---\ndescription: For C# code\n# why\n---", None),
        (skill, "---\ndescription: a --- b\n---", Some((Warning, "frontmatter-cut"))),
        (skill, &long, Some((Warning, "description-too-long"))),
        (skill, &unportable, Some((Warning, "description-not-portable"))),
        (skill, "<!-- generated -->\n---\nname: n\ndescription: d\n---", Some((Warning, "ignored-frontmatter"))),
        (skill, "```md\r\n---\r\ndescription: d\r\n---\r\n```", Some((Warning, "ignored-frontmatter"))),
        ("commands/new.md", "Write this:\n```\n---\ndescription: d\n---\n```", None),
        (skill, "---\nname: count\n---", Some((Warning, "missing-description"))),
        (skill, "---\ndisable-model-invocation: true\n---", None),
        (skill, "---\ndescription: \"a\" b\n---", Some((Error, "frontmatter-dropped"))),
        (skill, "\n---\ndescription: d\n---", Some((Error, "frontmatter-dropped"))),
        ("skills/flat.md", "---\ndescription: d\n---", Some((Warning, "misplaced-skill"))),
        ("skills/lower/skill.md", "", Some((Warning, "misplaced-skill"))),
        ("skills/group/deep/SKILL.md", "", Some((Warning, "misplaced-skill"))),
        ("skills/count/template/SKILL.md", "", None),
        ("skills/README.md", "# Skills", None),
        ("commands/count.md", "Count.", Some((Warning, "duplicate-name"))),
        ("commands/go.md", "Go to $1.", Some((Warning, "missing-argument-hint"))),
        ("commands/go.md", "---\nargument-hint: [a] [b]\n---\n$ARGUMENTS", None),
        ("commands/go.md", "Run `awk '{print $1}' beds.txt`.", Some((Warning, "argument-expanded"))),
        ("agents/a.md", "---\nhooks: {}\n---", Some((Warning, "misplaced-hooks"))),
        ("commands/go.md", "It costs $1.50 or $20.", None),
    ] {
        let lab = clean_plugin();
        lab.write(format!("plugin/{file}"), text);
        assert_finds(&lab, expected, text);
    }
}

#[test]
fn an_ignored_key_comes_with_the_key_that_was_meant() {
    let (skill, agent) = ("skills/count/SKILL.md", "agents/scout.md");
    for (file, key, meant) in [
        (skill, "when-to-use", Some("when_to_use")),
        (skill, "use-when", Some("when_to_use")),
        (skill, "triggers", Some("when_to_use")),
        (skill, "allowedTools", Some("allowed-tools")),
        (skill, "tools", Some("allowed-tools")),
        (skill, "user-invokable", Some("user-invocable")),
        (skill, "disable_model_invocation", Some("disable-model-invocation")),
        (skill, "author", None),
        (skill, "tags", None),
        (skill, "mode", None),
        (skill, "skill", None),
        (skill, "description_zh", None),
        (skill, "argument-hints", Some("argument-hint")),
        (agent, "tools", None),
        (agent, "allowed-tools", Some("tools")),
        (agent, "when_to_use", Some("description")),
    ] {
        let lab = clean_plugin();
        lab.write(format!("plugin/{file}"), format!("---\ndescription: d\n{key}: x\n---"));
        let (_, findings) = check_with(&lab, |_| {});
        let advised: Vec<_> = findings.iter().filter_map(|finding| finding.diagnostic.help.split('`').nth(1)).collect();
        assert_eq!(advised, Vec::from_iter(meant), "{file} {key}");
    }
}

#[test]
fn bodies() {
    let (hint, bash) = ("argument-hint: <n>", "allowed-tools: [Bash(gauge *)]");
    for (key, body, expected) in [
        ("", "Sum with `awk '{s+=$2}'`.", Some("argument-expanded")),
        ("", "It costs $5 a month.", Some("argument-expanded")),
        ("", r"$1.50, $1,000, $1k, $20, \$1, ${1} and $ARGUMENTS", None),
        (hint, "Fix issue $0 with `gh issue view $0 | awk '{print}' > $1`", None),
        (hint, "```sh\nawk -F'\\t' '\n{print $1}'\n```", Some("argument-expanded")),
        (hint, "```sh\nlog() {\n  echo $1\n}\nlog $0\n```", Some("argument-expanded")),
        ("", "```markdown\nRain: !`gauge`\n```", Some("shell-expanded")),
        ("", "Rain: !`gauge`", Some("shell-expanded")),
        ("", "```!\ngauge\n```", Some("shell-expanded")),
        (bash, "Write `` !`gauge` `` there.", Some("shell-expanded")),
        (bash, "<!-- !`gauge` -->", Some("shell-expanded")),
        (bash, "Rain: !`gauge`\n```\n!`gauge`\n```\n```!\ngauge\n```", Some("needs-grant")),
        (bash, "Rain: !`barometer`", Some("shell-expanded")),
        ("", "Today is !`date`.", Some("needs-grant")),
        ("", "Use `a !` or `b`, (!`c`), \\!`d` and `#REF!` or `e`.", None),
        ("", "Follow @${CLAUDE_SKILL_DIR}/rules.txt.", Some("reference-differs")),
        ("", "Install @types/node, and ask @ada or ada@example.md.", None),
        ("allowed-tools: Read, Skill(p:manual)", "", Some("uncallable-skill")),
        ("", "First call the Skill tool with \"p:manual\".", Some("uncallable-skill")),
        ("", "Then use the `manual` skill.", Some("uncallable-skill")),
        ("", "Tell the user to run the manual skill.\nRead the manual. Use the count skill.", None),
    ] {
        let lab = clean_plugin();
        lab.write("plugin/skills/manual/SKILL.md", "---\ndisable-model-invocation: true\n---");
        lab.write("plugin/skills/count/SKILL.md", format!("---\ndescription: d\n{key}\n---\n{body}"));
        assert_finds(&lab, expected.map(|code| (Warning, code)), body);
    }
}

#[test]
fn hook_matchers() {
    let dead = [
        "bash",
        "Read|bash",
        "Bas",
        "Bash Read",
        "Bash(echo *)",
        "Write|Bash(git:*)",
        "Bash|(",
        "*.py",
        "^bash$",
        "tool == \"Bash\"",
        "mcp__plugin_p_db",
        "mcp__db__.*",
    ];
    let live =
        ["", "*", "Bash, Read", "Edit|MultiEdit", "Task", "^Task$", "Bash(.*)", ".*get", "mcp__plugin_p_db__get"];
    let on_tools = dead.map(|matcher| (matcher, true)).into_iter().chain(live.map(|matcher| (matcher, false)));
    let others = [("SessionStart", "start", true), ("SessionStart", "startup|clear", false), ("Stop", "*", false)];
    for (event, matcher, is_dead) in on_tools.map(|(matcher, is_dead)| ("PreToolUse", matcher, is_dead)).chain(others) {
        let lab = clean_plugin();
        let mut file = hooks(event, "true");
        file["hooks"][event][0]["matcher"] = json!(matcher);
        lab.write("plugin/hooks/hooks.json", file.to_string()).write("plugin/.mcp.json", r#"{"db": {"command": "x"}}"#);
        assert_finds(&lab, is_dead.then_some((Warning, "hook-never-fires")), matcher);
    }
}

#[test]
fn many_hints_fold_into_one_and_the_error_comes_last() {
    let lab = clean_plugin();
    for number in 0..48 {
        lab.write(format!("plugin/commands/go-{number}.md"), "Go to $ARGUMENTS.");
    }
    lab.write("plugin/agents/a.md", "\0");
    insta::assert_snapshot!(anstream::adapter::strip_str(&rendered(&lab)).to_string());
}

#[test]
fn the_listing_budget_depends_on_the_model() {
    let lab = clean_plugin();
    lab.skill("count-1", &"a".repeat(1000), "").skill("count-2", &"a".repeat(1000), "");
    assert_finds(&lab, None, "the default model");
    lab.case("a", "---\nmodel: claude-haiku-4-5\n---\nhi", OK);
    assert_finds(&lab, Some((Warning, "crowded-out")), "a small context");
}

#[test]
fn hook_commands() {
    for (command, expected) in [
        ("\"$CLAUDE_PLUGIN_ROOT\"/bin/run.sh --log ${CLAUDE_PLUGIN_ROOT}/new.log", None),
        ("A=b python3 \"${CLAUDE_PLUGIN_ROOT}/bin/plain.py\"; true", None),
        ("${CLAUDE_PLUGIN_ROOT}/bin/plain.py", Some((Error, "script-not-executable"))),
        ("node ${CLAUDE_PLUGIN_ROOT}/absent.js", Some((Error, "missing-script"))),
        ("[ -f ${CLAUDE_PLUGIN_ROOT}/absent.js ] && node ${CLAUDE_PLUGIN_ROOT}/absent.js", None),
        ("${CLAUDE_PLUGIN_ROOT}/Bin/run.sh", Some((Error, "script-letter-case"))),
        ("python3 ./bin/plain.py", Some((Error, "script-relative"))),
        ("cd ${CLAUDE_PLUGIN_ROOT} && python3 bin/plain.py", None),
        ("${CLAUDE_PLUGIN_ROOT}/bin/crlf.sh", Some((Error, "script-cannot-start"))),
        ("bash ${CLAUDE_PLUGIN_ROOT}/bin/crlf.sh", Some((Warning, "script-cannot-start"))),
        ("${CLAUDE_PLUGIN_ROOT}/bin/bom.py", Some((Error, "script-cannot-start"))),
        ("python3 ${CLAUDE_PLUGIN_ROOT}/bin/bom.py", None),
        ("${CLAUDE_PLUGIN_ROOT}/bin/bare.js", Some((Error, "script-cannot-start"))),
        ("${CLAUDE_PLUGIN_ROOT}/bin/foreign", Some((Warning, "script-cannot-start"))),
        ("'${CLAUDE_PLUGIN_ROOT}/bin/run.sh'", Some((Error, "script-cannot-start"))),
        ("sh -c '${CLAUDE_PLUGIN_ROOT}/bin/run.sh'", None),
        ("${CLAUDE_PLUGIN_DIR}/bin/run.sh", Some((Error, "script-cannot-start"))),
        ("./scripts/of-the-project.sh", None),
    ] {
        let lab = clean_plugin();
        lab.write_executable("plugin/bin/crlf.sh", "#!/bin/sh\r\ntrue\r\n");
        lab.write_executable("plugin/bin/bom.py", "\u{feff}#!/usr/bin/env python3\n");
        lab.write_executable("plugin/bin/bare.js", "").write_executable("plugin/bin/foreign", "#!/no/such/shell\n");
        lab.write("plugin/hooks/hooks.json", hooks("Stop", command).to_string());
        assert_finds(&lab, expected, command);
    }
}

#[test]
fn hooks_and_servers() {
    let mut manifest = hooks("Stop", "${CLAUDE_PLUGIN_ROOT}/bin/run.sh");
    manifest["name"] = json!("p");
    let server = json!({"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/bin/run.sh"]});
    for (file, json, expected) in [
        ("plugin/hooks/hooks.json", hooks("Stop", "$CLAUDE_PLUGIN_ROOT/bin/run.sh"), Some((Warning, "duplicate-hook"))),
        ("plugin/hooks/hooks.json", hooks("SessionEnd", "$CLAUDE_PLUGIN_ROOT/bin/run.sh"), None),
        ("settings.json", hooks("Stop", "LAB/plugin/bin/run.sh"), Some((Warning, "duplicate-hook"))),
        ("plugin/hooks/hooks.json", hooks("pre_tool_call", "true"), Some((Warning, "unknown-hook-event"))),
        ("plugin/hooks/hooks.json", json!({"Stop": []}), Some((Error, "invalid-hook"))),
        (
            "plugin/hooks/hooks.json",
            json!({"hooks": {"PreToolUse": [{"command": "x"}]}}),
            Some((Error, "invalid-hook")),
        ),
        ("plugin/hooks.json", hooks("Stop", "true"), Some((Warning, "misplaced-hooks"))),
        ("plugin/.claude-plugin/hooks.json", hooks("Stop", "true"), Some((Warning, "misplaced-hooks"))),
        ("plugin/hooks.json", hooks("Stop", "${CLAUDE_PLUGIN_ROOT}/bin/run.sh"), None),
        ("plugin/.mcp.json", json!({"a": server, "b": server}), Some((Warning, "duplicate-server"))),
        (
            "plugin/.mcp.json",
            json!({"a": {"command": "python3", "args": ["bin/plain.py"]}}),
            Some((Warning, "script-relative")),
        ),
        ("plugin/.mcp.json", json!({"mcpServers": {"a": {"args": []}}}), Some((Error, "invalid-server"))),
    ] {
        let lab = clean_plugin();
        let text = json.to_string().replace("LAB", lab.root().to_str().unwrap());
        lab.write("plugin/.claude-plugin/plugin.json", manifest.to_string()).write(file, &text);
        assert_finds(&lab, expected, &text);
    }
}

#[test]
fn marketplaces() {
    let invalid = Some((Error, "invalid-marketplace"));
    let with_entry = |more: Value| {
        let mut entry = json!({"name": "p", "source": "./"});
        entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"name": "m", "owner": {"name": "o"}, "plugins": [entry]})
    };
    let twice = json!({"name": "p", "source": "./"});
    for (marketplace, expected) in [
        (with_entry(json!({"strict": false})), None),
        (with_entry(json!({"source": {"source": "github", "repo": "o/r"}})), None),
        (with_entry(json!({"strict": false, "skills": ["./skills/count"]})), invalid),
        (with_entry(json!({"strict": "false"})), invalid),
        (with_entry(json!({"source": "./absent"})), invalid),
        (with_entry(json!({"source": "./../"})), invalid),
        (with_entry(json!({"source": "skills"})), invalid),
        (with_entry(json!({"source": {"source": "github"}})), invalid),
        (with_entry(json!({"hooks": "./hooks/hooks.json"})), Some((Warning, "ignored-field"))),
        (json!({"name": "m", "owner": {"name": "o"}, "plugins": [twice, twice]}), invalid),
        (json!({"name": "m", "owner": "o", "plugins": []}), invalid),
        (json!({"name": "m n", "owner": {"name": "o"}, "plugins": []}), invalid),
        (json!({"name": "m", "owner": {"name": "o"}}), invalid),
    ] {
        let lab = clean_plugin();
        lab.write("plugin/.claude-plugin/marketplace.json", marketplace.to_string());
        assert_finds(&lab, expected, &marketplace.to_string());
    }
}

#[test]
fn in_a_project_the_skill_wins_and_the_settings_hold_the_hooks() {
    let lab = Lab::new();
    let mut settings = hooks("PreToolUse", "true");
    settings["hooks"]["PreToolUse"][0]["matcher"] = json!("bash");
    lab.write("plugin/.claude/settings.json", settings.to_string());
    lab.write("plugin/.claude/skills/a/SKILL.md", "Skill.").write("plugin/.claude/commands/a.md", "Command.");
    let text = rendered(&lab);
    assert!(
        text.contains("the skill wins: commands/a.md is never loaded") && text.contains("hook-never-fires"),
        "{text}"
    );
}

fn rendered(lab: &Lab) -> String {
    let (suite, findings) = check_with(lab, |_| {});
    check::render(findings.iter().map(|finding| &finding.diagnostic), &suite.root)
}

#[test]
fn a_plugin_written_from_a_tutorial_is_explained() {
    let lab = Lab::new();
    lab.copy("tests/samples/tutorial-layout", "plugin");
    insta::assert_snapshot!(anstream::adapter::strip_str(&rendered(&lab)).to_string());
}

#[test]
fn the_manual_explains_every_code() {
    let manual = fs::read_to_string(repository("docs/check.md")).unwrap();
    assert_eq!(Code::VARIANTS.iter().find(|code| !manual.contains(&format!("`{code}`"))), None);
}

#[test]
fn hostile_text_stays_text() {
    let lab = clean_plugin();
    lab.case("\x1b]0;title\x07\nerror: forged", "---\n\"\\e[2J\u{202e}\":\t1 # \u{202e}\n---\nhi\x1b[2J", OK);
    let text = rendered(&lab);
    assert!(text.contains("unknown-key"), "{text}");
    assert!(
        ["\x1b]", "\x1b[2J", "\x07", "\u{202e}", "\nerror: forged"].iter().all(|hostile| !text.contains(hostile)),
        "{text:?}"
    );
}

#[test]
fn json_gives_each_case_and_a_shared_fault_once() {
    let lab = clean_plugin();
    lab.case("a", "hi", OK).case("broken", "hi", &[]).write("plugin/evals/mocks/s/t.md", "---\neror: true\n---");
    let (suite, findings) = check_with(&lab, |_| {});
    let json = check::to_json(&suite, &findings);

    assert_eq!(json["cases"][1], json!({"name": "broken", "dir": "evals/broken", "loads": false}));
    assert_eq!(json["problems"].as_array().unwrap().len(), 2);
    let shared = json!({
        "severity": "error", "code": "unknown-key", "file": "evals/mocks/s/t.md", "line": 2, "column": 1,
        "message": "unknown key `eror`", "help": "did you mean `error`?", "case": "evals/a",
    });
    assert_eq!(json["problems"][0], shared);
}

#[test]
fn a_body_of_nothing_but_faults_gives_a_bounded_number_of_findings() {
    let lab = clean_plugin();
    let body = format!("```\n{}{}\n```\n{}", "é a\n".repeat(50_000), "$1 ".repeat(1000), " !`x`".repeat(1000));
    lab.skill("count", "Counts words.", &body);
    assert_eq!(check_with(&lab, |_| {}).1.len(), 200);
}
