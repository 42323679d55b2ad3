//! What the loaders make of plugins and suites, against what the real CLI made of the same files.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use skilldelta::model::case::{Origin, TriggerPrompt};
use skilldelta::model::diagnostic::Diagnostic;
use skilldelta::model::digest::Digest;
use skilldelta::model::grader::Check;
use skilldelta::model::mock::{Expectation, Responder};
use skilldelta::model::settings::{Ablation, Selection};
use skilldelta::model::suite::Suite;
use skilldelta::model::trigger::SkillNames;
use skilldelta::{plugin, suite};

use crate::support::Lab;

pub const OK: &[(&str, &str)] = &[("ok", "type: regex\npattern: OK")];

pub fn load(lab: &Lab, target: &str) -> Suite {
    suite::load(&Selection { target: lab.path(target), ..Selection::default() }).unwrap()
}

fn ids(suite: &Suite) -> Vec<&str> {
    suite.entries.iter().map(|entry| entry.id.as_str()).collect()
}

fn problems(suite: &Suite) -> Vec<&Diagnostic> {
    suite.problems.iter().chain(suite.entries.iter().flat_map(|entry| &entry.problems)).collect()
}

fn codes(suite: &Suite) -> Vec<&str> {
    problems(suite).iter().map(|problem| problem.code.as_str()).collect()
}

/// `file:line:column`, from the case's folder.
fn place(problem: &Diagnostic) -> String {
    problem.place.to_string().rsplit_once("/evals/a/").unwrap().1.to_owned()
}

#[test]
fn every_topic_loads_the_cases_that_the_reference_ran() {
    let topics = "bare-skill context eval-dir files filters isolation judge length-guard load-errors loading misreads \
                  mock-calls mocks no-plugin regex run-errors scoring tools";
    for topic in topics.split_whitespace() {
        let lab = Lab::new();
        lab.topic(topic);
        let mut selection = Selection { target: lab.path("plugin"), ..Selection::default() };
        if topic == "filters" {
            (selection.name, selection.tags) = (Some("a?c*".into()), vec!["red".into(), "blue".into()]);
        }
        let suite = suite::load(&selection).unwrap();

        let loaded: BTreeSet<_> = suite.cases().map(|case| format!("{} ({})", case.id, case.name)).collect();
        let recorded = lab.json("expected.json")["cases"].as_object().unwrap().keys().cloned().collect();
        assert_eq!(loaded, recorded, "{topic}");
        assert_eq!(suite.has_load_errors(), topic == "load-errors", "{topic}: {:#?}", problems(&suite));
    }
}

#[test]
fn a_refusal_names_the_place_and_the_remedy() {
    let yaml = |rest: &str| format!("schema_version: \"1.1\"\nname: a\n{rest}");
    for (file, text, at, words) in [
        ("prompt.md", "---\nmax_turn: 3\n---\nhi".into(), "prompt.md:2:1", "did you mean `max_turns`?"),
        ("prompt.md", "---\n\nadd_dirs: []\n---\nhi".into(), "prompt.md:3:1", "in case.yaml, under `context:`"),
        ("prompt.md", "---\r\ntags: smoke\r\n---\r\nhi".into(), "prompt.md:2:1", "write `tags: [smoke]`"),
        ("prompt.md", "\u{feff}---\nname: đủ: x\n---\nhi".into(), "prompt.md:2:9", "in quotes"),
        ("prompt.md", "---\nruns:\u{a0}1\nname: a\n---\nhi".into(), "prompt.md:3:5", "no-break spaces"),
        ("prompt.md", "---\nruns: 1\nhi".into(), "prompt.md:1:1", "never closed"),
        ("prompt.md", "h\0i\0".into(), "prompt.md:1:2", "save it as UTF-8"),
        ("prompt.md", "x".repeat((1 << 20) + 1), "prompt.md:1:1", "larger than 1 MiB"),
        ("case.yaml", "name: a".into(), "case.yaml:1:1", "add `schema_version: \"1.1\"`"),
        ("case.yaml", yaml("graders:\n  - type: llm\n    criteria: x"), "case.yaml:4:5", "add `name:"),
        ("graders/ok.md", "---\ntype: regex\npattern: \"\\d\"\n---".into(), "graders/ok.md:3:11", "single quotes"),
        ("graders/ok.md", "---\ntype: llm\ntarget: trace\n---\nx".into(), "graders/ok.md:3:1", "called `focus`"),
        ("graders/ok.md", "---\ntype: Regex\n---\nx".into(), "graders/ok.md:2:1", "did you mean `regex`?"),
    ] {
        let lab = Lab::new();
        lab.case("a", "hi", OK).case("b", "hi", OK).write(format!("plugin/evals/a/{file}"), text);
        let suite = load(&lab, "plugin");

        let [problem] = problems(&suite)[..] else { panic!("{words}: {:#?}", problems(&suite)) };
        assert_eq!((place(problem).as_str(), problem.is_error()), (at, true), "{problem}");
        assert!(problem.to_string().contains(words), "{problem}");
        assert_eq!(suite.cases().map(|case| case.name.as_str()).collect::<Vec<_>>(), ["b"]);
    }
}

#[test]
fn what_the_reference_ignores_or_misreads_is_a_warning() {
    for (file, text, words) in [
        ("a/case.yaml", "schema_version: '1'\nname: a\nmax_turns: 3", "write `max_turns` under `execution:`"),
        ("a/case.yml", "name: a", "rename it to `case.yaml`"),
        ("b/PROMPT.md", "hi", "rename it to `prompt.md`"),
        ("a/graders/rubric.md", "It is polite.", "without frontmatter is skipped"),
        ("a/graders/late.md", "\n---\ntype: llm\n---\nx", "misses frontmatter"),
        ("a/graders/cut.md", "---\ntype: regex\npattern: a---b\n---", "ends the frontmatter at this `---`"),
        ("a/prompt.md", "---\rmax_turns: 3\r---\rhi", "CR alone"),
        ("promptfooconfig.yaml", "prompts: []", "belongs to promptfoo"),
    ] {
        let lab = Lab::new();
        lab.case("a", "hi", OK).write(format!("plugin/evals/{file}"), text);
        let suite = load(&lab, "plugin");

        let [problem] = problems(&suite)[..] else { panic!("{words}: {:#?}", problems(&suite)) };
        assert!(!problem.is_error() && problem.to_string().contains(words), "{problem}");
        assert_eq!(suite.cases().next().unwrap().task.max_turns, 10);
    }
}

#[test]
fn each_kind_of_target_has_the_root_that_the_reference_reports() {
    let lab = Lab::new();
    lab.plugin("p").skill("s", "d", "").case("g/a", "hi", OK).case("../skills/s/evals/b", "hi", OK);
    lab.case("../loose/c", "hi", OK).case("../../none/evals/d", "hi", OK);
    for (target, root, cases, plugin) in [
        ("", "", &["none/evals/d", "plugin/evals/g/a", "plugin/skills/s/evals/b"][..], Some("p")),
        ("plugin", "plugin", &["evals/g/a", "skills/s/evals/b"], Some("p")),
        ("plugin/evals/g", "plugin", &["evals/g/a"], Some("p")),
        ("plugin/evals/g/a/prompt.md", "plugin", &["evals/g/a"], Some("p")),
        ("plugin/skills", "plugin", &["skills/s/evals/b"], Some("p")),
        ("plugin/skills/s/evals", "plugin/skills/s", &["evals/b"], Some("s")),
        ("plugin/loose", "plugin", &[], Some("p")),
        ("plugin/loose/c/prompt.md", "plugin", &["loose/c"], Some("p")),
        ("none/evals/d", "none/evals/d", &["."], None),
    ] {
        let suite = load(&lab, target);
        assert_eq!((&suite.root, ids(&suite)), (&lab.path(root), cases.to_vec()), "{target}");
        assert_eq!(suite.plugins.first().map(|plugin| plugin.name.as_str()), plugin, "{target}");
        assert!(
            suite.cases().all(|case| suite.eval_dirs.iter().any(|hidden| case.dir.starts_with(hidden))),
            "{target}"
        );
    }
    let refused = |target: &str, eval_dir: Option<&str>| {
        suite::load(&Selection { target: lab.path(target), eval_dir: eval_dir.map(Into::into), ..Selection::default() })
            .is_err()
    };
    assert!(refused("absent", None) && refused("plugin/.claude-plugin/plugin.json", None));
    assert!(["..", ".", "/a", "results", "skills/a", "a b", "-a"].into_iter().all(|dir| refused("plugin", Some(dir))));
    assert!(!refused("plugin", Some("./a/b/")));

    let selection =
        Selection { target: lab.path("none"), ablation: Some(Ablation::WithWithout), ..Selection::default() };
    assert_eq!(codes(&suite::load(&selection).unwrap()), ["no-plugin"]);
}

#[test]
fn answers_are_hidden_whatever_is_selected_and_a_skill_named_evals_is_not() {
    let lab = Lab::new();
    lab.plugin("p").skill("evals", "d", "").case("a", "hi", OK).case("../docs/evals/b", "hi", OK);
    lab.write("plugin/src/evals/run.py", "")
        .write("plugin/skills/s/evals/evals.json", r#"{"evals": [{"prompt": "x"}]}"#);

    let hidden = ["docs/evals", "evals", "skills/s/evals"].map(|folder| lab.path("plugin").join(folder));
    assert_eq!(load(&lab, "plugin/evals/a").eval_dirs, hidden);
    assert_eq!(load(&lab, "plugin").importable, [lab.path("plugin/skills/s/evals/evals.json")]);
}

#[test]
fn a_plugin_inside_a_folder_named_evals_hides_only_its_own_cases() {
    let lab = Lab::new();
    lab.case("evals/a", "hi", OK).write("plugin/evals/.claude-plugin/plugin.json", r#"{"name": "p"}"#);
    assert_eq!(load(&lab, "plugin/evals").eval_dirs, [lab.path("plugin/evals/evals")]);
    assert!(load(&lab, "plugin").eval_dirs.contains(&lab.path("plugin/evals/evals")));
}

#[test]
fn links_loops_and_pipes_neither_hang_nor_repeat_a_case() {
    let lab = Lab::new();
    lab.plugin("p").case("../../elsewhere/a", "hi", OK).case("../../elsewhere/b", "hi", OK);
    std::fs::remove_dir(lab.path("plugin/evals")).unwrap();
    for (link, to) in
        [("plugin/evals", "../elsewhere"), ("elsewhere/loop", "."), ("elsewhere/0", "a"), ("plugin/up", "..")]
    {
        symlink(to, lab.path(link)).unwrap();
    }
    lab.command("mkfifo", "elsewhere/b/case.yaml").run().exits(0);

    let suite = load(&lab, "plugin");
    assert_eq!(ids(&suite), ["evals/a", "evals/b"]);
    assert_eq!(suite.entries[1].problems[0].code.as_str(), "unreadable");
    assert!(suite.eval_dirs.contains(&lab.path("elsewhere")));
    assert_eq!(ids(&load(&lab, "plugin/evals/a")), ["evals/a"]);
}

#[test]
fn a_case_that_cannot_be_set_up_loads_with_its_fault() {
    let context = |line: &str| format!("schema_version: '1'\nname: a\ncontext: {{{line}}}");
    for (file, text, words) in [
        ("prompt.md", "---\nenv: {PATH: x}\n---\nhi".into(), "may not set `PATH`"),
        ("case.yaml", context("history_file: absent.jsonl"), "does not exist"),
        ("case.yaml", context("history_file: ../secret"), "outside the case's folder"),
        ("case.yaml", context("history_file: link"), "outside the case's folder"),
        ("case.yaml", context("add_dirs: [.]"), "own graders"),
        ("case.yaml", context("add_dirs: [prompt.md]"), "not a folder"),
        ("plugin.json", "{}".into(), "is the plugin itself"),
        ("../../.claude-plugin/plugin.json", r#"{"name": "p", "skills": "skills"}"#.into(), "./skills"),
        ("mocks/s/t.md", "---\nabort_when: x\n---".into(), "add `type: agent`"),
        ("mocks/s/t.md", "---\nexpect: {a: /a|b/}\n---".into(), "no groups, alternatives"),
        ("mocks/s/a.b.md", "x".into(), "cannot be part of a tool's name"),
        ("../mocks/s/_server.md", "---\ntype: agent\n---\nx".into(), "`tools` is missing"),
        ("../mocks/s/_tools.json", "[]".into(), "`tools/list`"),
    ] {
        let lab = Lab::new();
        lab.plugin("p")
            .case("a", "hi", OK)
            .write("plugin/evals/secret", "")
            .write(format!("plugin/evals/a/{file}"), text);
        symlink("../secret", lab.path("plugin/evals/a/link")).unwrap();
        let suite = load(&lab, "plugin");

        let fault = suite.cases().next().and_then(|case| case.setup_fault.clone()).unwrap_or_default();
        assert!(fault.contains(words) && !suite.has_load_errors(), "{words}: {fault}");
    }
}

#[test]
fn mocks_are_layered_shared_and_kept_to_their_folder() {
    let lab = Lab::new();
    lab.plugin("p").write("plugin/.mcp.json", r#"{"mcpServers": {"a.b": {"command": "x"}}}"#).write("secret", "s");
    lab.case("a", "hi", OK).case("b", "hi", OK).case(
        "c",
        "hi",
        &[("old", "type: baseline\nbaseline_file: ../../../secret\ncriteria: x")],
    );
    let write = |path: &str, text: &str| lab.write(Path::new("plugin/evals").join(path), text);
    write("mocks/a_b/get.md", "---\nexpect: {id: string, meta: {key: /^A/i}, n: [1, x]}\n---\n{{file:f/{input.id}}}\n");
    write("mocks/a_b/f/7", "seven\n");
    write("mocks/a_b/_server.md", "---\ntype: agent\ntools: [outer]\n---\nx");
    write("mocks/a_b/_tools.json", r#"{"tools": [{"name": "get", "description": "Gets."}]}"#);
    write("c/mocks/.replay/plugin_p_a_b/inner-0f.json", r#"{"input": {}, "output": "recorded"}"#);
    write("c/mocks/plugin_p_a_b/_server.md", "---\ntype: agent\ntools: [get, inner]\n---\nx");
    symlink(lab.path("secret"), lab.path("plugin/evals/mocks/a_b/f/link")).unwrap();

    let suite = load(&lab, "plugin");
    let [a, b, c] = suite.cases().collect::<Vec<_>>()[..] else { panic!("{:#?}", problems(&suite)) };
    assert!(Arc::ptr_eq(&a.mocks, &b.mocks) && c.mocks.all_declared());
    let tools = &c.mocks.servers.values().find(|server| server.declared_by.is_some()).unwrap().tools;
    assert_eq!(tools.keys().collect::<Vec<_>>(), ["get", "inner"]);
    let get = &tools["get"];
    assert_eq!((get.description.as_str(), &get.responder), ("Gets.", &Responder::Fixed { error: false }));
    assert_eq!((get.fixtures["f/7"].as_str(), get.fixtures.get("f/link")), ("seven\n", None));
    let guards = [
        ("id".into(), Expectation::Type("string".into())),
        ("meta.key".into(), Expectation::Pattern { pattern: "^A".into(), flags: "i".into() }),
        ("n".into(), Expectation::OneOf(vec![json!(1), json!("x")])),
    ];
    assert_eq!(get.expect, guards);
    assert!(
        matches!(&tools["inner"].responder, Responder::Agent { recordings, .. } if recordings[0].output == "recorded")
    );
    assert!(matches!(&c.graders[0].check, Check::Baseline { reference: Err(why), .. } if why.contains("outside")));
}

#[test]
fn a_typed_prompt_becomes_a_case_for_exactly_its_skill() {
    let lab = Lab::new();
    lab.plugin("p").skill("count", "d", "").skill("word-count", "d", "");
    let suite = load(&lab, "plugin");
    let prompt = |skill: &str| TriggerPrompt {
        prompt: "How long\nis it?".into(),
        skill: Some(skill.into()),
        should_fire: false,
    };

    let case = suite::trigger_case(&prompt("p:count"), &suite).unwrap();
    assert_eq!(
        (case.name.as_str(), case.origin, case.graders[0].forbids_firing()),
        ("How long is it?", Origin::Trigger, true)
    );
    let counted: Vec<_> = suite.skills().map(|skill| SkillNames::default().counts(&case.graders[0], skill)).collect();
    assert_eq!(counted, [Some(true), Some(false)]);
    assert!(suite::trigger_case(&prompt("nope"), &suite).unwrap_err().ends_with("`count`, `word-count`"));
}

/// Frontmatter as authors write it, and the description that Claude Code lists for it.
const SKILLS: [(&str, &str, Option<&str>); 15] = [
    ("colon", "---\ndescription: a: b # c\n---", Some("a: b # c")),
    ("comment", "---\ndescription: a # c\n---", Some("a")),
    ("crlf", "\u{feff}---\r\ndescription: a: b\r\nname: other\r\n---\r\n", Some("a: b")),
    ("dashes", "---\ndescription: a --- b\n---", Some("a")),
    ("hint", "---\ndescription: d\nargument-hint: [a] [b]\n---", Some("d")),
    ("number", "---\ndescription: 42\n---", Some("42")),
    ("sp ace", "---\ndescription: `a` b\nname: Not Valid\n---", Some("`a` b")),
    ("tab", "---\ndescription: d\nmetadata:\n\ta: b\n---", Some("d")),
    ("when", "---\nwhen_to_use: w\n---\n# Title", Some("Title")),
    ("blank", "\n---\ndescription: d\n---", None),
    ("list", "---\ndescription: [a]\n---", None),
    ("manual", "---\ndescription: d\ndisable-model-invocation: yes\n---", None),
    ("none", "# Title", None),
    ("quoted", "---\ndescription: \"a\" b\n---", None),
    ("two-lines", "---\ndescription: a: b\n  c\n---", None),
];

fn write_assorted_plugin(lab: &Lab, manifest: serde_json::Value) {
    lab.write("plugin/.claude-plugin/plugin.json", manifest.to_string());
    for (folder, text, _) in SKILLS {
        lab.write(format!("plugin/skills/{folder}/SKILL.md"), text);
    }
    let parts = "commands/c.md commands/sub/d.md commands/e/SKILL.md commands/e/o.md agents/a.md agents/sub/b.md \
                 more/f/SKILL.md one/SKILL.md other/g.md skills/flat.md";
    for part in parts.split_whitespace() {
        let name = if part.contains("sub") || part.contains("one") { "name: named\n" } else { "" };
        lab.write(format!("plugin/{part}"), format!("---\n{name}description: <b> & \"c\"\n---\n"));
    }
    lab.write("plugin/.mcp.json", r#"{"flat": {"command": "true"}, "broken": {}}"#);
}

fn manifests() -> [serde_json::Value; 3] {
    let server = json!({"inline": {"command": "false"}});
    [
        json!({"name": "p"}),
        json!({"name": "p", "skills": ["./more", "./one"], "commands": "./other", "agents": ["./other/g.md"]}),
        json!({"name": "p", "commands": {"k": {"source": "./other/g.md"}, "i": {"content": "x"}}, "mcpServers": server}),
    ]
}

#[test]
fn skill_frontmatter_is_read_as_leniently_as_claude_code_reads_it() {
    let lab = Lab::new();
    write_assorted_plugin(&lab, json!({"name": "p"}));
    let plugin = plugin::load(&lab.path("plugin"));
    for (folder, _, listed) in SKILLS {
        let skill = plugin.skills().find(|skill| skill.short_id() == folder.replace(' ', "-")).unwrap();
        assert_eq!(skill.description.as_deref().filter(|_| skill.listed), listed, "{folder}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_plugin_has_the_parts_that_claude_code_loads() {
    for manifest in manifests() {
        let lab = Lab::with_claude();
        write_assorted_plugin(&lab, manifest);
        let plugin = plugin::load(&lab.path("plugin"));

        let events = lab.claude("-p hi --plugin-dir plugin --output-format json --verbose").run().exits(0).json();
        let init = events.as_array().unwrap().iter().find(|event| event["subtype"] == "init").unwrap();
        let names =
            ["slash_commands", "agents", "mcp_servers"].into_iter().flat_map(|key| init[key].as_array().unwrap());
        let names = names.map(|part| part.get("name").unwrap_or(part).as_str().unwrap().to_owned());
        let theirs: BTreeSet<_> = names.filter(|name| name.contains("p:")).collect();
        let servers = plugin.servers.iter().map(|server| format!("plugin:p:{}", server.name));
        assert_eq!(
            plugin.components.iter().map(|part| part.id.clone()).chain(servers).collect::<BTreeSet<_>>(),
            theirs
        );
    }
}

#[test]
fn a_recording_is_replayed_until_its_mock_changes() {
    let mock = "---\ntype: agent\n---\nSay that it is\nin stock";
    let ours = format!("{}{}", Digest::of(&("Say that it is\nin stock", json!({}))), Digest::of(&json!({"id": "1"})));
    for (hash, edit, is_replayed) in [
        (ours.as_str(), None, true),
        (&ours, Some(mock.replace('\n', "\r\n")), true),
        (&ours, Some(mock.replace("in stock", "gone")), false),
        (&"f".repeat(64), None, true),
        (&"f".repeat(64), Some(mock.replace("in stock", "gone")), false),
    ] {
        let lab = Lab::new();
        lab.plugin("p").case("a", "hi", OK).write("plugin/evals/mocks/shop/get.md", mock);
        let now = jiff::Timestamp::now();
        let recording = json!({"input": {"id": "1"}, "output": "In stock.", "recordedAt": now});
        lab.write(format!("plugin/evals/mocks/.replay/shop/get-{hash}.json"), recording.to_string());
        if let Some(text) = &edit {
            lab.write("plugin/evals/mocks/shop/get.md", text);
            let file = std::fs::File::open(lab.path("plugin/evals/mocks/shop/get.md")).unwrap();
            file.set_modified(std::time::SystemTime::now() + std::time::Duration::from_secs(1)).unwrap();
        }

        let suite = load(&lab, "plugin");
        let (_, tool) = suite.cases().next().unwrap().mocks.tools().next().unwrap();
        let Responder::Agent { recordings, .. } = &tool.responder else { panic!() };
        assert_eq!(!recordings.is_empty(), is_replayed, "{hash} {edit:?}");
        assert_eq!(lab.skilldelta("check plugin").run().to_string().contains("stale-recording"), !is_replayed);
    }
}
