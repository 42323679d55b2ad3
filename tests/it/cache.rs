//! Runs send equal requests, so that they share the provider's prompt cache, and yet none sees another's files.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::{API_KEY, Lab, Request};

const RUN: &str = "run plugin --trust-plugin";
const ANY: (&str, &str) = ("any", "type: regex\npattern: .");

#[derive(Clone, Copy, Debug)]
enum Paths {
    Mounted,
    /// As on macOS. A key helper rules out a private mount.
    Plain,
}

impl Paths {
    fn can_be_had(self) -> bool {
        cfg!(target_os = "linux") || matches!(self, Self::Plain)
    }
}

fn lab(paths: Paths) -> Lab {
    let mut lab = Lab::with_claude();
    if let Paths::Plain = paths {
        let settings = json!({"apiKeyHelper": format!("echo {API_KEY}")});
        lab.remove_env("ANTHROPIC_API_KEY").write("home/.claude/settings.json", settings.to_string());
    }
    lab
}

fn with_case(lab: &Lab) -> &Lab {
    lab.plugin("notes").skill("jot", "Jots notes.", "Jot.").case(
        "jot",
        "---\nallowed_tools: [Read]\n---\nJot it.",
        &[ANY],
    )
}

/// All that the cache goes by.
fn prompt(request: &Arc<Request>) -> String {
    ["model", "tools", "system", "messages"].map(|part| request.body[part].to_string()).concat()
}

/// The first requests of two batches of two runs, each in a process of its own.
fn first_requests(lab: &Lab, flags: &str) -> Vec<Arc<Request>> {
    for _ in 0..2 {
        lab.skilldelta(RUN).args("--ablation none --runs 2").args(flags).run().exits(0);
        lab.assert_nothing_left();
    }
    let requests = lab.model.take_requests();
    assert_eq!(requests.len(), 4);
    requests
}

#[test]
#[ignore = "drives the real CLI"]
fn the_first_requests_of_runs_are_equal_across_restarts_on_the_pinned_cli() {
    let setups = [
        (Paths::Mounted, ""),
        (Paths::Mounted, "--allow-tools Write"),
        (Paths::Mounted, "--allow-tools Bash"),
        (Paths::Plain, ""),
        (Paths::Plain, "--allow-tools Write -j 1"),
    ];
    for (paths, flags) in setups.into_iter().filter(|(paths, _)| paths.can_be_had()) {
        let lab = lab(paths);
        let requests = first_requests(with_case(&lab), flags);
        assert!(requests.iter().all(|request| prompt(request) == prompt(&requests[0])), "{paths:?} {flags}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn runs_that_write_at_once_share_the_system_prompt_without_a_mount() {
    let lab = lab(Paths::Plain);
    let requests = first_requests(with_case(&lab), "--allow-tools Write");
    assert!(requests.iter().all(|request| request.body["system"] == requests[0].body["system"]));
}

#[test]
#[ignore = "drives the real CLI"]
fn a_projects_skills_are_loaded_in_a_shared_workspace_on_the_pinned_cli() {
    let setups = [(Paths::Mounted, ""), (Paths::Mounted, "--allow-tools Bash"), (Paths::Plain, "")];
    for (paths, flags) in setups.into_iter().filter(|(paths, _)| paths.can_be_had()) {
        let lab = lab(paths);
        lab.write("set.json", json!([{"query": "Jot it.", "should_trigger": true}]).to_string());
        lab.write("plugin/.claude/skills/jot/SKILL.md", "---\ndescription: Jots notes.\n---\nJot.");
        lab.skilldelta("triggers plugin --trust-plugin --runs 2 --skill jot --set set.json").args(flags).run();
        let requests = lab.model.take_requests();
        assert!(requests[0].text.contains("- jot: Jots notes."), "{paths:?}");
        assert_eq!(prompt(&requests[0]), prompt(&requests[1]), "{paths:?}");
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_run_can_neither_read_nor_write_what_another_left() {
    let call = |tool: &str, input: Value| json!({"tool": tool, "input": input});
    for paths in [Paths::Mounted, Paths::Plain].into_iter().filter(|paths| paths.can_be_had()) {
        for flags in ["-j 1", "-j 3"] {
            let lab = lab(paths);
            with_case(&lab).case(
                "jot",
                "---\nallowed_tools: [Read]\n---\nJot it.",
                &[("new", "type: file_exists\npath: note.md")],
            );
            // The first run only shows where the memory is.
            lab.skilldelta(RUN).args("--ablation none --allow-tools Write --runs 1").run();
            let text = lab.model.take_requests()[0].text.clone();
            let memory = text.split_once("file-based memory at `").unwrap().1.split('`').next().unwrap();

            let files = ["$CWD/note.md".to_owned(), "$CWD/../../tmp/note.md".to_owned(), format!("{memory}MEMORY.md")];
            let reads = files.iter().map(|file| call("Read", json!({"file_path": file})));
            let writes = files.iter().map(|file| call("Write", json!({"file_path": file, "content": "LEFT BEHIND"})));
            let steps = [
                json!({"calls": Vec::from_iter(reads)}),
                json!({"calls": Vec::from_iter(writes)}),
                json!({"text": "Done."}),
            ];
            lab.model.play(json!({"rules": [{"steps": steps}]}));
            lab.skilldelta(RUN).args("--ablation none --allow-tools Write --runs 3").args(flags).run().exits(0);

            let requests = lab.model.requests();
            let (after_writing, before): (Vec<_>, Vec<_>) =
                requests.iter().partition(|request| request.text.contains("File created successfully"));
            assert_eq!((after_writing.len(), before.len()), (3, 6), "{paths:?} {flags}");
            assert!(before.iter().all(|request| !request.text.contains("LEFT BEHIND")), "{paths:?} {flags}");
            let own_files = if let Paths::Mounted = paths { 3 } else { 2 };
            for request in after_writing {
                assert_eq!(request.text.matches("File created successfully").count(), own_files, "{paths:?} {flags}");
            }
        }
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn a_link_made_in_the_bash_sandbox_under_a_private_mount_leads_where_the_run_meant() {
    let lab = lab(Paths::Mounted);
    with_case(&lab).case(
        "jot",
        "Jot it.",
        &[("linked", "type: regex\npattern: ripe\ntarget: {source: file, path: link}")],
    );
    let link = json!({"tool": "Bash", "input": {"command": "echo ripe > note; ln -s $CWD/note link"}});
    lab.model.play(json!({"rules": [{"steps": [link, {"text": "Done."}]}]}));
    lab.skilldelta(RUN).args("--ablation none --allow-tools Bash").run().exits(0);
}
