//! What loading finds in each layout, with no CLI.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use skilldelta::model::diagnostic::Code;
use skilldelta::model::plugin::Plugin;
use skilldelta::model::settings::Selection;
use skilldelta::model::suite::Suite;
use skilldelta::suite;

use super::{assorted_marketplace, assorted_project, case, manifest, marketplace, skill};
use crate::loading::load;
use crate::support::Lab;

fn skill_ids(suite: &Suite) -> Vec<&str> {
    suite.skills().map(|skill| skill.id.as_str()).collect()
}

/// Each case's name, with those of its plugins.
fn plugins_of_cases(suite: &Suite) -> Vec<String> {
    let names = |ids: &[_]| ids.iter().map(|id| suite.plugin(id).unwrap().name.as_str()).collect::<Vec<_>>().join(" ");
    suite.cases().map(|case| format!("{}: {}", case.name, names(&case.plugins))).collect()
}

fn checked_plugins(lab: &Lab, target: &str) -> Value {
    lab.skilldelta(&format!("check {target} --json")).run().json()["plugins"].take()
}

#[test]
fn each_local_entry_of_a_marketplace_is_a_plugin() {
    let lab = Lab::new();
    assorted_marketplace(&lab);

    let expected = json!([
        {"name": "garden", "dir": ".", "skills": ["garden:watering"]},
        {"name": "kitchen", "dir": ".", "skills": ["kitchen:baking", "kitchen:Boiling"]},
        {"name": "own-name", "dir": "plugins/plain", "skills": ["own-name:usual"]},
        {"name": "renamed", "dir": "plugins/loose", "skills": ["renamed:usual", "renamed:more"]},
        {"name": "added", "dir": "plugins/added", "skills": ["added:usual", "added:more"]},
        {"name": "unlisted", "dir": "skills/unlisted", "skills": ["unlisted:unlisted"]},
    ]);
    assert_eq!(checked_plugins(&lab, "market"), expected);
    lab.skilldelta("check market").run().says("6 plugins, 9 skills");
    assert_eq!(skill_ids(&load(&lab, "market/plugins/loose")), ["renamed:usual", "renamed:more"]);
}

#[test]
fn a_case_outside_any_plugin_loads_the_one_whose_skill_it_names_or_else_those_around_it() {
    let lab = Lab::new();
    assorted_marketplace(&lab);
    case(&lab, "market/evals/any", "");
    case(&lab, "market/evals/bake", "baking");
    case(&lab, "market/evals/deep", "own-name:usual");
    case(&lab, "market/plugins/loose/evals/inner", "");
    case(&lab, "market/skills/watering/evals/own", "");

    let suite = load(&lab, "market");
    let expected = ["any: garden kitchen", "bake: kitchen", "deep: own-name", "inner: renamed", "own: garden"];
    assert_eq!(plugins_of_cases(&suite), expected);
    assert_eq!(suite.problems.iter().map(|problem| problem.code).collect::<Vec<_>>(), [Code::ReferenceDiffers]);
    assert_eq!(plugins_of_cases(&load(&lab, "market/evals/bake")), ["bake: kitchen"]);

    let all = Selection { target: lab.path("market"), ..Selection::default() };
    let kitchen = Selection { plugin: Some(suite.plugins[1].id.clone()), ..all };
    let picked = suite::load(&kitchen).unwrap();
    assert_eq!(plugins_of_cases(&picked), ["any: kitchen", "bake: kitchen"]);
    assert_eq!(skill_ids(&picked), ["kitchen:baking", "kitchen:Boiling"]);

    let together = suite::load(&Selection { together: true, ..kitchen }).unwrap();
    assert_eq!(plugins_of_cases(&together)[1], "bake: garden kitchen own-name renamed added unlisted");
}

#[test]
fn a_project_is_the_same_target_by_any_of_its_folders() {
    let lab = Lab::new();
    assorted_project(&lab);
    case(&lab, "project/evals/ask", "watering");
    case(&lab, "project/.claude/skills/titled/evals/own", "");
    skill(lab.write("project/.venv/pyvenv.cfg", ""), "project/.venv/lib/package/skills/theirs");

    for target in ["project", "project/.claude", "project/.claude/skills"] {
        let suite = load(&lab, target);
        assert_eq!((&suite.root, &suite.eval_dir), (&lab.path("project"), &lab.path("project/evals")), "{target}");
        assert_eq!(plugins_of_cases(&suite), ["own: project", "ask: project"], "{target}");
        assert!(skill_ids(&suite).contains(&"watering"), "{target}");
        assert!(suite.eval_dirs.contains(&lab.path("project/.claude/skills/titled/evals")), "{target}");
        assert_eq!((suite.plugins.len(), &suite.plugins[0].problems[..]), (1, &[][..]), "{target}");
    }
    assert_eq!(plugins_of_cases(&load(&lab, "project/evals/ask/prompt.md")), ["ask: project"]);
}

#[test]
fn the_claude_folder_of_a_plugin_counts_only_if_it_is_asked_for() {
    let lab = Lab::new();
    lab.plugin("p").skill("shipped", "d", "");
    skill(&lab, "plugin/.claude/skills/release");
    case(&lab, "plugin/evals/ask", "shipped");

    assert_eq!(skill_ids(&load(&lab, "plugin")), ["p:shipped"]);
    let project = load(&lab, "plugin/.claude");
    assert_eq!((skill_ids(&project), project.entries.len()), (vec!["release"], 0));
}

#[test]
fn a_skill_that_a_project_links_to_is_found_once() {
    let lab = Lab::new();
    skill(&lab, "project/.agents/skills/watering");
    lab.write("project/.claude/skills/.keep", "");
    symlink("../../.agents/skills/watering", lab.path("project/.claude/skills/watering")).unwrap();
    assert_eq!(skill_ids(&load(&lab, "project")), ["watering"]);

    skill(&lab, "repo/skills/watering");
    lab.write("repo/.claude/settings.json", "{}");
    symlink("../skills", lab.path("repo/.claude/skills")).unwrap();
    assert_eq!(skill_ids(&load(&lab, "repo")), ["repo:watering"]);
    assert_eq!(skill_ids(&load(&lab, "repo/.claude")), ["watering"]);
}

#[test]
fn a_folder_of_skills_is_one_plugin_unless_they_have_cases_of_their_own() {
    let lab = Lab::new();
    skill(&lab, "repo/skills/baking");
    skill(&lab, "repo/skills/watering");
    case(&lab, "repo/evals/ask", "watering");
    let suite = load(&lab, "repo");
    assert_eq!(skill_ids(&suite), ["repo:baking", "repo:watering"]);
    assert_eq!(plugins_of_cases(&suite), ["ask: repo"]);

    case(&lab, "repo/skills/baking/evals/own", "");
    let suite = load(&lab, "repo");
    assert_eq!(skill_ids(&suite), ["baking:baking", "watering:watering"]);
    assert_eq!(plugins_of_cases(&suite), ["ask: watering", "own: baking"]);
}

#[test]
fn one_skill_is_a_plugin_unless_its_project_lists_it_differently() {
    let lab = Lab::new();
    assorted_project(&lab);
    for (target, id, listed) in [
        ("watering", "watering:watering", true),
        ("watering/SKILL.md", "watering:watering", true),
        ("titled", "titled", true),
        ("python", "python", false),
    ] {
        let suite = load(&lab, &format!("project/.claude/skills/{target}"));
        let skills: Vec<_> = suite.skills().map(|skill| (skill.id.as_str(), skill.listed)).collect();
        assert_eq!((skills, suite.siblings.len()), (vec![(id, listed)], 9), "{target}");
    }
}

#[test]
fn personal_skills_are_a_target_and_the_home_folder_is_no_project() {
    let lab = Lab::new();
    skill(&lab, "home/.claude/skills/watering");
    for target in ["home/.claude", "home/.claude/skills"] {
        assert_eq!(checked_plugins(&lab, target), json!([{"name": "personal", "dir": ".", "skills": ["watering"]}]));
    }
    lab.skilldelta("check home").run().exits(1).says("home/.claude/skills; open that folder");
}

#[test]
fn where_nothing_is_found_the_nearest_folder_that_works_is_named() {
    let lab = Lab::new();
    skill(&lab, "project/.claude/skills/watering");
    lab.write("project/src/deep/main.rs", "");
    let nearest = format!("{}; open that folder", lab.path("project").display());
    lab.skilldelta("check project/src/deep").run().exits(1).says(&nearest);
}

#[test]
fn an_installed_entry_is_found_by_name_where_its_folder_does_not_say_what_it_is() {
    let lab = Lab::new();
    let (cache, clone) = ("home/.claude/plugins/cache/shed", "home/.claude/plugins/marketplaces/shed");
    let entries = json!([
        {"name": "garden", "source": "./", "skills": ["./skills/watering"]},
        {"name": "kitchen", "source": "./", "skills": ["./skills/baking"]},
        {"name": "remote", "source": {"source": "github", "repo": "a/b"}, "strict": false, "skills": ["./more"]},
    ]);
    marketplace(&lab, clone, entries.clone());
    marketplace(&lab, &format!("{cache}/garden/1"), entries);
    for folder in ["garden/1/skills/watering", "garden/1/skills/baking", "remote/1/more/digging"] {
        skill(&lab, &format!("{cache}/{folder}"));
    }
    let install = |name: &str| json!([{"installPath": lab.path(format!("{cache}/{name}/1"))}]);
    let installed = json!({"plugins": {"garden@shed": install("garden"), "remote@shed": install("remote")}});
    lab.write("home/.claude/plugins/installed_plugins.json", installed.to_string());

    for (name, id) in [("garden", "garden:watering"), ("remote", "remote:digging")] {
        let expected = json!([{"name": name, "dir": ".", "skills": [id]}]);
        assert_eq!(checked_plugins(&lab, &format!("{name}@shed")), expected);
    }
}

#[test]
fn neighbours_are_read_as_targets_are_and_never_repeat_what_is_under_test() {
    let lab = Lab::new();
    assorted_marketplace(&lab);
    for name in ["watering", "weeding"] {
        skill(&lab, &format!("project/.claude/skills/{name}"));
    }
    manifest(&lab, "broken", "two words");
    lab.write("empty/README.md", "");
    let neighbours = |target: &str, folder: &str| {
        let plugins = suite::neighbours(&lab.path(folder), &load(&lab, target))?;
        let skills = plugins.iter().flat_map(|plugin| Plugin::skills(plugin));
        Ok::<_, String>(skills.map(|skill| skill.id.as_str()).collect::<Vec<_>>().join(" "))
    };

    let others = "garden:watering kitchen:baking kitchen:Boiling renamed:usual renamed:more added:usual added:more \
                  unlisted:unlisted";
    assert_eq!(neighbours("market/plugins/plain", "market").unwrap(), others);
    assert_eq!(neighbours("market/plugins/plain", "project").unwrap(), "watering weeding");
    assert_eq!(neighbours("project/.claude/skills/watering", "project").unwrap(), "weeding:weeding");
    assert_eq!(neighbours("project", "project").unwrap(), "");
    assert!(neighbours("project", "empty").unwrap_err().contains("holds no plugin"));
    assert!(neighbours("project", "broken").unwrap_err().contains("free of spaces"));
}

#[test]
fn claude_md_brings_the_project_files_that_it_imports_and_nothing_hidden() {
    let lab = Lab::new();
    skill(&lab, "project/.claude/skills/watering");
    case(&lab, "project/evals/ask", "");
    let imports = "@AGENTS.md @.env @../outside.md @.claude/settings.json @link.md @evals/ask/graders/fires.md @absent";
    lab.write("project/CLAUDE.md", imports).write("project/AGENTS.md", "See @docs/style.md");
    lab.write("project/docs/style.md", "@../CLAUDE.md").write("project/.claude/rules/a/b.md", "");
    lab.write("project/.env", "").write("outside.md", "").write("project/.claude/settings.json", "{}");
    symlink("../outside.md", lab.path("project/link.md")).unwrap();

    let selection = Selection { target: lab.path("project"), claude_md: true, ..Selection::default() };
    let suite = suite::load(&selection).unwrap();
    let files: Vec<_> = suite.cases().next().unwrap().task.claude_md.keys().collect();
    assert_eq!(files, [".claude/rules/a/b.md", "AGENTS.md", "CLAUDE.md", "docs/style.md"]);
    assert!(load(&lab, "project").cases().all(|case| case.task.claude_md.is_empty()));
}

#[test]
fn a_glob_of_neighbours_takes_the_folders_that_hold_skills() {
    let lab = Lab::new();
    for folder in ["all/a", "all/b/skills/x", "all/.hidden"] {
        skill(&lab, folder);
    }
    lab.write("all/README.md", "").write("all/docs/index.md", "");
    let folders = |word: &str| suite::neighbour_folders(lab.path(word).to_str().unwrap());

    assert_eq!(folders("all/*"), Ok(vec![lab.path("all/a"), lab.path("all/b")]));
    assert!(folders("all/d*").unwrap_err().contains("matches no folder"));
    assert!(folders("absent").unwrap_err().contains("there is no folder"));
}

#[test]
fn beside_a_real_plugin_a_folder_of_skills_is_loaded_only_by_a_case_that_names_it() {
    let lab = Lab::new();
    skill(&lab, "repo/skills/watering");
    manifest(&lab, "repo/vendor", "vendor");
    case(&lab, "repo/evals/any", "");
    case(&lab, "repo/evals/water", "watering");
    assert_eq!(plugins_of_cases(&load(&lab, "repo")), ["any: ", "water: repo"]);
    lab.skilldelta("check repo").run().says("add `plugins: [../..]`");
    lab.skilldelta("run repo --trust-plugin").run().says("add `plugins: [../..]`");
}
