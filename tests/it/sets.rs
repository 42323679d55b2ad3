//! Reading the sets of prompts that people keep, and making cases of them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;
use skilldelta::model::case::TriggerPrompt;
use skilldelta::model::grader::Check;
use skilldelta::model::plugin::PluginId;
use skilldelta::suite;

use crate::loading::load;
use crate::support::Lab;

fn garden() -> Lab {
    let lab = Lab::new();
    lab.plugin("garden").skill("watering", "Plans watering.", "").skill("pruning", "Plans cuts.", "");
    lab
}

/// `+skill: prompt` if the skill should fire and `-skill: prompt` if not, with `*` for any skill.
fn summary(trigger: &TriggerPrompt) -> String {
    let sign = if trigger.should_fire { '+' } else { '-' };
    format!("{sign}{}: {}", trigger.skill.as_deref().unwrap_or("*").trim_start_matches("garden:"), trigger.prompt)
}

fn read(lab: &Lab, name: &str, skill: Option<&str>) -> Result<Vec<String>, String> {
    let prompts =
        suite::read_set(&lab.path(name), skill, &load(lab, "plugin")).and_then(suite::PromptSet::into_prompts);
    prompts.map(|prompts| prompts.iter().map(summary).collect()).map_err(|error| error.to_string())
}

const MANY_SKILLS: [(&str, &str); 9] = [
    (
        "a.jsonl",
        r#"{"id": 1, "prompt": "Water, café?", "expected_skill": "watering"}

{"prompt": "A water table?", "expected_skill": ""}
{"prompt": "Cut it", "expected_skill": "garden:pruning"}
"#,
    ),
    (
        "b.JSON",
        r#"{"cases": [{"Prompt": " Water, cafe\u0301? ", "expectedSkill": ["watering"]},
{"prompt": "A water table?", "expected_skill": null},
{"query": "Cut it", "skill": "pruning", "should_trigger": true}]}"#,
    ),
    (
        "c.yaml",
        "---\n- prompt: Water, café?\n  expected_skill: watering # why\n- prompt: A water table?\n  expected_skill:\n\
         - query: Cut it\n  expected_skill: pruning\n  should_trigger: yes\n",
    ),
    ("d.csv", "prompt,expected_skill\n\"Water, café?\",watering\nA water table?,\nCut it,pruning\n"),
    (
        "excel.csv",
        "sep=;\nGarden prompts;;\n;;\nNotes;Expected Skill ;PROMPT\nx;Watering;Water, café?\n;;\n \n;none;A water table?\n\
         ;pruning;Cut it\n;;\n",
    ),
    ("typed.csv", "expected_skill, prompt,\nwatering, \"Water, café?\"\n, A water table?,\npruning, Cut it"),
    ("e.tsv", "prompt\texpected_skill\nWater, café?\twatering\nA water table?\nCut it\tpruning\n"),
    (
        "table.txt",
        "prompt\texpected_skill\twhy it is here\nWater, café?\twatering\nA water table?\t\nCut it\tpruning\n",
    ),
    ("no-extension", "prompt;expected_skill\nWater, café?;watering\nA water table?;\nCut it;pruning\n"),
];

fn ways_to_save(text: &str) -> [String; 6] {
    [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.trim_start_matches("---\n").replace('\n', "\r"),
        format!("```text\n{text}\n```\n"),
        format!("{text}\n\n  \n"),
        text.replace('é', "e\u{301}").replace("Cut it", "Cut\u{a0}it"),
    ]
}

#[test]
fn a_set_for_many_skills_reads_the_same_in_every_format_however_it_was_saved() {
    let lab = garden();
    let expected = ["+watering: Water, café?", "-*: A water table?", "+pruning: Cut it"];
    for (name, text) in MANY_SKILLS {
        for saved in ways_to_save(text) {
            lab.write(name, &saved);
            assert_eq!(read(&lab, name, None).unwrap(), expected, "{name}: {saved:?}");
        }
    }
    lab.write("folder/1.md", "---\nexpected_skill: watering\n---\n\nWater, café?\n")
        .write("folder/2.MD", "\u{feff}---\r\nprompt: A water table?\r\nexpected_skill: ''\r\n---\r\nA note.")
        .write("folder/more/3.md", "---\nskill: pruning\nshould_trigger: true\n---\nCut it")
        .write("folder/README.md", "# Our prompts");
    assert_eq!(read(&lab, "folder", None).unwrap(), expected);
}

#[test]
fn prompts_that_name_no_skill_take_the_given_one_or_that_of_their_place() {
    let lab = garden();
    for (name, text) in [
        ("a.json", r#"[{"query": "Wet it", "should_trigger": true}, {"query": "Dry it", "should_trigger": false}]"#),
        ("b.csv", "Query,Should Trigger\nWet it,TRUE\nDry it,0"),
        ("c.yml", "should_trigger: [Wet it]\nshould_not_trigger: [Dry it]"),
    ] {
        let beside = format!("plugin/skills/pruning/{name}");
        lab.write(name, text).write(&beside, text);
        assert_eq!(read(&lab, name, Some("watering")).unwrap(), ["+watering: Wet it", "-watering: Dry it"]);
        assert_eq!(read(&lab, &beside, None).unwrap(), ["+pruning: Wet it", "-pruning: Dry it"]);
        assert!(
            read(&lab, name, None)
                .unwrap_err()
                .ends_with("--skill or in the form; the skills are `pruning`, `watering`")
        );
    }
}

#[test]
fn plain_text_is_a_prompt_a_line() {
    let suite = load(&garden(), "plugin");
    for (text, expected) in [
        ("# Mine\n[Bug] no water\n\n - 3 roses \n", ["[Bug] no water", "- 3 roses"]),
        ("1. Wet it\r\n2) \x1b[1mSoak\x1b[0m it", ["Wet it", "Soak it"]),
        ("Query, if you can, the soil\n#2 is dry", ["Query, if you can, the soil", "#2 is dry"]),
    ] {
        let prompts = suite::parse_set(text, Some("watering"), &suite).unwrap().into_prompts().unwrap();
        assert_eq!(prompts.iter().map(|each| &each.prompt).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn what_cannot_be_read_gets_its_line_and_the_expected_shape() {
    let lab = garden();
    let good = r#"{"prompt": "a", "expected_skill": "watering"}"#;
    for (name, text, place, remedy) in [
        ("a.jsonl", format!("{good}\n{{\"prompt\": \"b\"}}"), ":2:", r#""expected_skill": "NAME""#),
        ("a.jsonl", format!("{good}\n\n{good},"), ":3:", "one a line"),
        ("a.jsonl", good.replace("watering", "waterin"), ":1:", "did you mean `watering`?"),
        ("a.json", r#"[{"query": "", "should_trigger": true}]"#.into(), ":1:", "the prompt is empty"),
        (
            "a.json",
            r#"{"prompt": "a", "expected_skill": "pruning", "should_trigger": false}"#.into(),
            ":1:",
            "may forbid",
        ),
        ("a.json", String::new(), ":1:", "should_trigger"),
        ("a.yaml", "- query: a\n  should_trigger:".into(), ":1:", "whose items have"),
        ("a.yaml", "- query: a: b".into(), ":1:", "whose items have"),
        ("a.csv", "text,label\na,b".into(), ":1:", "name the columns"),
        ("a.csv", "prompt,expected\na,watering".into(), ":2:", "name the columns"),
        ("a.csv", "query,should_trigger\n\"a\nb\",no\n\n\nc,maybe".into(), ":6:", "`true` or `false`"),
        ("a.csv", "prompt,expected_skill\nWater, please,watering".into(), ":2:", "double quotes"),
        ("a.csv", "prompt,expected_skill\na;watering".into(), ":2:", "a cell for each column"),
        ("a.tsv", "expected_skill\tprompt\n\t\"a\n\tb\n".into(), ":2:", "never closed"),
        ("a.txt", "Wet it\tTRUE\nDry it\tFALSE".into(), ":1:", "name the columns"),
        ("a.md", "Water it".into(), ":1:", "frontmatter that has"),
        ("a.txt", "a\0b\0".into(), ":1:", "UTF-8"),
    ] {
        lab.write(name, &text);
        let message = read(&lab, name, Some("watering")).expect_err(&text);
        assert!(message.contains(&format!("{name}{place}")) && message.contains(remedy), "{text:?}: {message}");
    }
}

#[test]
fn no_text_makes_a_reader_panic_and_what_is_read_can_be_probed() {
    let lab = garden();
    let suite = load(&lab, "plugin");
    let piece = r#"(prompt|query|expected_skill|should_trigger|watering|true|evals|---\n|```|: |- |\\ud83d|[,;\t\n\r"'\[\]{}:# é\u{301}\u{a0}\x1b\x00😀a])"#;
    let damaged =
        (0..MANY_SKILLS.len(), any::<prop::sample::Index>(), 0..40_usize, prop::collection::vec(piece, 0..12));
    let config = Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&damaged, |(sample, at, cut, pieces)| {
        let (name, text) = MANY_SKILLS[sample];
        let start = text.floor_char_boundary(at.index(text.len()));
        let text = format!("{}{}{}", &text[..start], pieces.concat(), &text[text.floor_char_boundary(start + cut)..]);
        lab.write(name, &text).write("a.md", format!("---\n{}", pieces.concat()));
        let from_files = [name, "a.md"].map(|name| suite::read_set(&lab.path(name), Some("watering"), &suite));
        let pasted = [text, pieces.concat()].map(|text| suite::parse_set(&text, Some("watering"), &suite));
        for case in from_files.into_iter().chain(pasted).flatten().flat_map(|set| set.cases) {
            prop_assert!(suite::trigger_case(&case.trigger, &suite).is_ok(), "{case:?}");
            prop_assert!(suite::CaseOnDisk::plan(&case, &suite).is_ok(), "{case:?}");
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn an_import_names_what_it_leaves_out_and_adds_nothing_the_second_time() {
    let lab = garden();
    lab.write(
        "plugin/prompts.csv",
        "prompt,expected_skill\nWet it,watering\nwet  IT!,watering\nWet it,pruning\nHello,\nHm,weeding",
    );
    assert_eq!(load(&lab, "plugin").importable, [lab.path("plugin/prompts.csv")]);
    let import = || lab.skilldelta("init plugin --from plugin/prompts.csv").run().exits(0);

    import()
        .says("3 new cases")
        .says("a repeat of an earlier prompt")
        .says("prompts.csv:6:")
        .says("no skill `weeding`");

    let suite = load(&lab, "plugin");
    let names: Vec<_> = suite.cases().map(|case| case.name.as_str()).collect();
    assert_eq!(names, ["near-miss-hello", "wet-it", "wet-it-2"]);
    let typed = TriggerPrompt { prompt: "Hello".into(), skill: None, should_fire: false };
    let (saved, typed) = (&suite.cases().next().unwrap().graders[0], suite::trigger_case(&typed, &suite).unwrap());
    assert_eq!((&saved.check, saved.role), (&typed.graders[0].check, typed.graders[0].role));
    import().says("0 new cases").says("already the case evals/near-miss-hello");
}

#[test]
fn a_prompt_can_forbid_more_skills_than_one_pattern_holds() {
    let lab = Lab::new();
    lab.plugin("a-plugin-with-a-long-name").write("set.csv", "prompt,expected_skill\nHello,");
    for number in 0..200 {
        lab.skill(&format!("a-skill-with-a-long-name-{number}"), "d", "");
    }
    let import = || lab.skilldelta("init plugin --from set.csv").run().exits(0);

    import().says("1 new case");

    assert_eq!(load(&lab, "plugin").cases().next().unwrap().graders.len(), 2);
    lab.skilldelta("check plugin").run().exits(0);
    import().says("0 new cases");
}

#[test]
fn skill_creator_evals_become_judged_cases_of_a_skill_that_has_no_plugin() {
    let lab = Lab::new();
    let assertions = json!([{"id": "a", "text": "Names the total"}, {"name": "Saves it", "path": "a.md"}, {"name": "Builds", "command": "make"}]);
    let evals = json!({"skill_name": "another-name", "evals": [
        {"id": 1, "name": "Objects", "prompt": "One", "assertions": assertions, "files": ["in.txt"]},
        {"id": 2, "prompt": "Two", "expectations": ["--- is kept"], "files": []},
        {"id": 3, "prompt": "Three", "expected_output": "A table:\n---"},
    ]});
    lab.write("repo/count/SKILL.md", "---\ndescription: d\n---\n")
        .write("repo/count/evals/evals.json", evals.to_string());

    lab.skilldelta("init repo --from repo/count/evals/evals.json").run().exits(0).says("Builds").says("`in.txt`");

    let suite = load(&lab, "repo");
    assert!(
        suite.cases().all(|case| case.plugins == [PluginId::new(&lab.path("repo/count"), None)]
            && case.trigger_graders().count() == 1)
    );
    let criteria = suite.cases().flat_map(|case| &case.graders).filter_map(|grader| match &grader.check {
        Check::Llm { criteria, .. } => Some(criteria.as_str()),
        _ => None,
    });
    let expected = ["Names the total", "Saves it\npath: \"a.md\"", "Expected: A table:\n---", "--- is kept"];
    assert_eq!(criteria.collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_prompt_that_expects_no_skill_fails_on_any_of_the_targets() {
    let lab = Lab::with_claude();
    lab.plugin("garden").skill("watering", "Plans watering.", "").skill("pruning", "Plans cuts.", "");
    lab.write("set.csv", "prompt,expected_skill\nAsk-cut,pruning\nAsk-cut wrongly,\nAsk-nothing,");
    let fire = json!({"tool": "Skill", "input": {"skill": "garden:pruning"}});
    lab.model.play(json!({"rules": [{"when": ["Ask-cut"], "steps": [fire, {"text": "Done."}]}]}));

    let result = lab.skilldelta("triggers plugin --set set.csv --trust-plugin --runs 1 --json").run().exits(1).json();

    assert_eq!([0, 1, 2].map(|index| &result["prompts"][index]["correct"]), [1, 0, 1]);
}

#[test]
fn a_prompt_about_one_skill_is_not_about_its_namesake_in_another_plugin() {
    let lab = Lab::new();
    let entries = ["a", "b"].map(|name| json!({"name": name, "source": format!("./{name}")}));
    let marketplace = json!({"name": "shed", "owner": {"name": "A"}, "plugins": entries});
    lab.write("plugin/.claude-plugin/marketplace.json", marketplace.to_string());
    for name in ["a", "b"] {
        lab.write(format!("plugin/{name}/skills/watering/SKILL.md"), "---\ndescription: Waters.\n---\n");
    }
    let suite = load(&lab, "plugin");
    let trigger = TriggerPrompt { prompt: "Pay it".into(), skill: Some("a:watering".into()), should_fire: false };

    let case = suite::trigger_case(&trigger, &suite).unwrap();

    let Check::ToolUsed { call, .. } = &case.graders[0].check else { panic!("it is no trigger grader") };
    let pattern = regex::Regex::new(call.input_match.as_ref().unwrap()).unwrap();
    let counted = ["a:watering", "b:watering"].map(|skill| pattern.is_match(&json!({"skill": skill}).to_string()));
    assert_eq!(counted, [true, false]);
    assert_eq!(suite.brief_id("a:watering"), "a:watering");
}
