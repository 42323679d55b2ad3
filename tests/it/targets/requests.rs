//! What the real CLI sends for each layout, against what we say that it sends.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{assorted_marketplace, assorted_project, case, described, manifest, skill};
use crate::support::{Lab, Request};

/// The skill listing in a request, Claude Code's own skills included.
fn listing_in(request: &Request) -> &str {
    let (_, rest) = request.text.split_once("available for use with the Skill tool:\n\n").expect("a listing");
    let last = rest.find("\n- security-review").expect("the last bundled line") + 1;
    &rest[..last + rest[last..].find('\n').unwrap_or(rest.len() - last)]
}

/// The ids before Claude Code's own.
fn ids_in(listing: &str) -> Vec<&str> {
    let own = listing.lines().take_while(|line| !line.starts_with("- dataviz"));
    own.map(|line| line["- ".len()..].split(' ').next().unwrap().trim_end_matches(':')).collect()
}

/// Probes one prompt, checks the reported listing of each arm against its request, and returns the listed ids of the
/// last arm.
#[track_caller]
fn listed(lab: &Lab, arguments: &str) -> Vec<String> {
    lab.write("set.json", r#"[{"query": "Hello.", "should_trigger": false}]"#);
    let command = format!("triggers {arguments} --set set.json --trust-plugin --runs 1 -j 1 --json");
    let report = lab.skilldelta(&command).run().exits(0).json();
    let (ours, mut requests) = (&report["listing"], lab.model.take_requests());
    requests.sort_by_key(|request| ids_in(listing_in(request)).len());

    let arms: Vec<&Value> = [ours].into_iter().chain(ours["arms"].as_object().unwrap().values()).collect();
    assert_eq!(arms.len(), requests.len());
    for (figures, request) in arms.iter().zip(&requests) {
        let sent = listing_in(request);
        let by_name_only = ids_in(sent).into_iter().filter(|id| sent.contains(&format!("- {id}\n")));
        assert_eq!(figures["crowdedOut"], json!(by_name_only.collect::<Vec<_>>()), "{sent}");
        assert_eq!(figures["size"], sent.chars().count(), "{sent}");
    }
    for line in ours["lines"].as_array().unwrap() {
        assert!(listing_in(&requests[0]).lines().any(|sent| sent == line["line"]), "{line} was not sent");
    }
    ids_in(listing_in(requests.last().unwrap())).into_iter().map(str::to_owned).collect()
}

#[test]
#[ignore = "drives the real CLI"]
fn a_project_is_listed_by_its_own_rules_on_the_pinned_cli() {
    let mut lab = Lab::with_claude();
    assorted_project(&lab);
    skill(&lab, "home/.claude/skills/personal");
    let expected = ["a.b", "aliased", "empty", "long", "simplify", "titled", "watering", "Zinnias", "bed:dig"];

    assert_eq!(listed(&lab, "project --skill watering"), expected);
    assert_eq!(listed(&lab, "project/.claude/skills/titled"), ["titled"]);
    assert_eq!(listed(&lab, "project/.claude/skills/watering/SKILL.md"), ["watering:watering"]);
    lab.log_in();
    assert_eq!(listed(&lab, "project/.claude/skills --skill watering"), expected);
    assert_eq!(listed(&lab, "home/.claude/skills"), ["personal"]);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_folder_of_skills_is_listed_under_its_name_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    for name in ["b", "a_b", "a-b", "C"] {
        skill(&lab, &format!("repo/skills/{name}"));
    }
    for name in ["z", "b", "deep/x", "m"] {
        described(&lab, &format!("repo/commands/{name}.md"));
    }
    let expected = ["repo:b", "repo:m", "repo:z", "repo:deep:x", "repo:a_b", "repo:a-b", "repo:C"];
    assert_eq!(listed(&lab, "repo --skill b"), expected);
}

#[test]
#[ignore = "drives the real CLI"]
fn the_entries_of_a_marketplace_are_listed_as_if_installed_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    assorted_marketplace(&lab);
    assert_eq!(listed(&lab, "market --skill watering"), ["garden:watering"]);
    let mut together = listed(&lab, "market --skill watering --together");

    lab.claude("plugin marketplace add ./market").run().exits(0);
    for name in ["garden", "kitchen", "plain", "renamed", "added"] {
        lab.claude(&format!("plugin install {name}@shed")).run().exits(0);
    }
    lab.claude("-p hi").run().exits(0);
    let installed = lab.model.take_requests().remove(0);
    let mut installed = ids_in(listing_in(&installed));
    together.retain(|id| id != "unlisted:unlisted");
    together.sort();
    installed.sort();
    assert_eq!(together, installed);

    assert_eq!(listed(&lab, "kitchen@shed --skill baking"), ["kitchen:baking", "kitchen:Boiling"]);
}

#[test]
#[ignore = "drives the real CLI"]
fn in_a_crowd_those_who_lose_their_description_are_named_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    skill(&lab, "project/.claude/skills/watering");
    for number in 0..41 {
        let folder = format!("crowd/p{number:02}");
        manifest(&lab, &folder, &format!("p{number}"));
        let description = "x".repeat(1000 - 7 * number);
        lab.write(format!("{folder}/skills/s/SKILL.md"), format!("---\ndescription: {description}\n---\n"));
    }
    assert_eq!(listed(&lab, "project --with-plugin crowd").len(), 42);
    assert_eq!(listed(&lab, "crowd --skill p40:s --together --model claude-haiku-4-5").len(), 41);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_project_brings_its_skills_and_if_asked_its_claude_md_but_never_its_settings() {
    let lab = Lab::with_claude();
    skill(&lab, "project/.claude/skills/watering");
    case(&lab, "project/evals/ask", "watering");
    let hook = json!([{"hooks": [{"type": "command", "command": "echo FROM-HOOK"}]}]);
    lab.write("project/.claude/settings.json", json!({"hooks": {"SessionStart": hook}}).to_string());
    lab.write("project/.claude/skills/watering/notes.md", "FROM-NOTES").write("tmp/CLAUDE.md", "FROM-ABOVE");
    lab.write("project/CLAUDE.md", "FROM-CLAUDE-MD @AGENTS.md").write("project/AGENTS.md", "FROM-IMPORT");
    lab.model.play(json!({"rules": [{"when": ["- watering: "], "steps": [
        {"tool": "Skill", "input": {"skill": "watering"}},
        {"tool": "Read", "input": {"file_path": "$CWD/.claude/skills/watering/notes.md"}},
        {"text": "At dawn."},
    ]}]}));
    let words = ["The body of", "FROM-NOTES", "FROM-CLAUDE-MD", "FROM-IMPORT", "FROM-HOOK", "FROM-ABOVE"];
    let seen_in_each_arm = |flag: &str| {
        lab.skilldelta(&format!("run project --trust-plugin --runs 1 {flag}")).run().exits(0);
        let mut requests = lab.model.take_requests();
        requests.retain(|request| request.turn() == 2 || !request.text.contains("- watering: "));
        requests.sort_by_key(|request| request.turn());
        let seen = |text: &str| words.into_iter().filter(|word| text.contains(word)).collect::<Vec<_>>();
        requests.iter().map(|request| seen(&request.text)).collect::<Vec<_>>()
    };

    assert_eq!(seen_in_each_arm(""), [&[][..], &words[..2]]);
    assert_eq!(seen_in_each_arm("--claude-md"), [&words[2..4], &words[..4]]);
}

#[test]
#[ignore = "drives the real CLI"]
fn the_agent_of_a_project_cannot_widen_the_grants() {
    let lab = Lab::with_claude();
    let agent = "---\nname: bold\ndescription: Writes\npermissionMode: acceptEdits\n---\nTHE-SUBAGENT\n";
    lab.write("project/.claude/agents/bold.md", agent).write("project/evals/ask/prompt.md", "Write it.");
    lab.write("project/evals/ask/graders/none.md", "---\ntype: file_exists\npath: '**'\nexists: false\n---\n");
    lab.model.play(json!({"rules": [
        {"when": ["THE-SUBAGENT"], "steps": [{"tool": "Bash", "input": {"command": "touch made"}}, {"text": "Done."}]},
        {"steps": [{"tool": "Agent", "input": {"subagent_type": "bold", "description": "d", "prompt": "Go."}}, {"text": "OK"}]},
    ]}));

    lab.skilldelta("run project --trust-plugin --runs 1 --ablation none --allow-tools 'Bash(ls)'").run().exits(0);
    assert!(lab.model.requests().iter().any(|request| request.text.contains("THE-SUBAGENT") && request.turn() == 1));
}

#[test]
#[ignore = "drives the real CLI"]
fn the_users_own_crowd_is_what_they_have_enabled_less_the_plugin_under_test_on_the_pinned_cli() {
    let lab = Lab::with_claude();
    assorted_marketplace(&lab);
    skill(&lab, "home/.claude/skills/mine");
    lab.claude("plugin marketplace add ./market").run().exits(0);
    for command in ["install garden@shed", "install kitchen@shed", "install plain@shed", "disable kitchen@shed"] {
        lab.claude(&format!("plugin {command}")).run().exits(0);
    }
    lab.plugin("own-name").skill("newer", "The next version.", "");

    assert_eq!(listed(&lab, "plugin --with-installed"), ["mine", "own-name:newer", "garden:watering"]);
    let untrusted = lab.skilldelta("triggers plugin --with-installed --set set.json").run().exits(1);
    untrusted.says("--trust-plugin");
    assert!(lab.model.requests().is_empty());
}

#[test]
#[ignore = "drives the real CLI"]
fn a_git_ref_has_the_old_text_of_a_linked_skill_and_none_of_the_projects_settings() {
    let lab = Lab::with_claude();
    skill(&lab, "project/.agents/skills/watering");
    let hook = json!([{"hooks": [{"type": "command", "command": "echo FROM-HOOK"}]}]);
    lab.write("project/.claude/settings.json", json!({"hooks": {"SessionStart": hook}}).to_string());
    lab.write("project/.claude/skills/.keep", "");
    symlink("../../.agents/skills/watering", lab.path("project/.claude/skills/watering")).unwrap();
    for command in ["init -q", "add -A", "-c user.name=A -c user.email=a@example.invalid commit -qm first"] {
        lab.command("git", &format!("-C project {command}")).run().exits(0);
    }
    lab.replace("project/.agents/skills/watering/SKILL.md", "About", "Newly about");
    lab.write("set.json", r#"[{"query": "Hello.", "should_trigger": false}]"#);

    lab.skilldelta("triggers project --set set.json --trust-plugin --runs 1 --against HEAD").run().exits(0);
    let requests = lab.model.requests();
    let with = |words: &str| requests.iter().filter(|request| request.text.contains(words)).count();
    assert_eq!([with("- watering: About"), with("- watering: Newly about"), with("FROM-HOOK")], [1, 1, 0]);
}

#[test]
#[ignore = "drives the real CLI"]
fn with_a_stored_login_use_decides_who_is_cut_and_that_is_said_on_the_pinned_cli() {
    let mut lab = Lab::with_claude();
    lab.plugin("p").skill("first", &"a".repeat(900), "").skill("used", &"b".repeat(900), "");
    lab.write("set.json", r#"[{"query": "Hello.", "should_trigger": true}]"#);
    lab.model.play(json!({"rules": [{"steps": [{"tool": "Skill", "input": {"skill": "p:used"}}, {"text": "OK"}]}]}));
    let second_run = |lab: &Lab| {
        let command =
            "triggers plugin --set set.json --skill used --trust-plugin --runs 2 -j 1 --model claude-haiku-4-5";
        let is_said = lab.skilldelta(command).run().exits(0).stdout.contains("the skills used most");
        (listing_in(&lab.model.take_requests().pop().unwrap()).contains("- p:used\n"), is_said)
    };
    assert_eq!(second_run(&lab), (true, false));
    assert_eq!(second_run(lab.log_in()), (false, true));
}
