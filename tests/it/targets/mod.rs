//! Every home of a skill is a target: what is found there, and what a run of it shows the model.

mod found;
mod requests;

use serde_json::{Value, json};

use crate::support::Lab;

/// Writes `FOLDER/SKILL.md`, with the folder's path as its description.
pub fn skill(lab: &Lab, folder: &str) {
    lab.write(format!("{folder}/SKILL.md"), format!("---\ndescription: About {folder}\n---\nThe body of {folder}.\n"));
}

fn described(lab: &Lab, file: &str) {
    lab.write(file, format!("---\ndescription: About {file}\n---\nDo it.\n"));
}

fn manifest(lab: &Lab, folder: &str, name: &str) {
    lab.write(format!("{folder}/.claude-plugin/plugin.json"), json!({"name": name}).to_string());
}

fn marketplace(lab: &Lab, folder: &str, entries: Value) {
    let metadata = json!({"pluginRoot": "./plugins"});
    let marketplace = json!({"name": "shed", "owner": {"name": "Test"}, "metadata": metadata, "plugins": entries});
    lab.write(format!("{folder}/.claude-plugin/marketplace.json"), marketplace.to_string());
}

/// Writes a case that wants some skill to fire: the one that `input_match` names, if it is not empty.
pub fn case(lab: &Lab, folder: &str, input_match: &str) {
    let pattern = if input_match.is_empty() { String::new() } else { format!("input_match: {input_match}\n") };
    lab.write(format!("{folder}/graders/fires.md"), format!("---\ntype: tool_used\ntool: Skill\n{pattern}---\n"));
    lab.write(format!("{folder}/prompt.md"), "---\nallowed_tools: [Read, Skill]\n---\nWater my tomatoes.\n");
}

/// `market/`, with an entry of each kind.
pub fn assorted_marketplace(lab: &Lab) {
    for folder in ["skills/watering", "skills/baking", "skills/Boiling", "skills/unlisted"] {
        skill(lab, &format!("market/{folder}"));
    }
    for plugin in ["plain", "loose", "added"] {
        skill(lab, &format!("market/plugins/{plugin}/skills/usual"));
        skill(lab, &format!("market/plugins/{plugin}/extra/more"));
        described(lab, &format!("market/plugins/{plugin}/commands/go.md"));
        described(lab, &format!("market/plugins/{plugin}/other/stop.md"));
    }
    manifest(lab, "market/plugins/plain", "own-name");
    manifest(lab, "market/plugins/added", "added");
    let inline = json!({"wait": {"content": "Wait.", "description": "Waits"}});
    marketplace(
        lab,
        "market",
        json!([
            {"name": "garden", "source": "./", "strict": false, "skills": ["./skills/watering"]},
            {"name": "kitchen", "source": "./", "skills": ["./skills/baking", "./skills/Boiling"]},
            {"name": "plain", "source": "./plugins/plain"},
            {"name": "renamed", "source": "loose", "strict": false, "skills": "./extra", "commands": inline},
            {"name": "added", "source": "./plugins/added", "skills": ["./extra/more"], "commands": ["./other"]},
            {"name": "remote", "source": {"source": "github", "repo": "a/b"}},
            {"name": "missing", "source": "./plugins/missing"},
        ]),
    );
}

/// `project/`, with each of the rules that only a project has.
fn assorted_project(lab: &Lab) {
    let write = |path: &str, text: &str| lab.write(format!("project/.claude/{path}"), text);
    for name in ["watering", "Zinnias", "a.b", "simplify"] {
        skill(lab, &format!("project/.claude/skills/{name}"));
    }
    write("skills/titled/SKILL.md", "\n## Plans <when> to water\nMore.");
    write("skills/long/SKILL.md", &"word ".repeat(30));
    write("skills/empty/SKILL.md", "");
    write("skills/aliased/SKILL.md", "---\nname: other\ndescription: d\nwhen_to_use: now\n---\n");
    write("skills/python/SKILL.md", "---\ndescription: d\npaths: '*.py'\n---\n");
    write("skills/manual/SKILL.md", "---\ndescription: d\ndisable-model-invocation: true\n---\n");
    write("commands/watering.md", "The skill of this name wins.");
    write("commands/bed/dig.md", "---\nname: spade\n---\nDig the bed.");
    write("agents/gardener.md", "---\nname: gardener\ndescription: Knows gardens\n---\n");
}
