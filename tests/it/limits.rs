//! Input past a limit, odd files, and links that lead where they should not: each is refused in plain words.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::commands::RUN;
use crate::faults::fake_claude;
use crate::loading::OK;
use crate::support::{Lab, Outcome};

const CASE: &str = "schema_version: '1'\nname: a\n";

fn one_case() -> Lab {
    let lab = Lab::new();
    lab.plugin("p").case("a", "hi", OK);
    lab
}

/// With 2 GB of memory and 30 s of processor time.
fn capped(lab: &Lab, arguments: &str) -> Outcome {
    let script = r#"ulimit -d 2000000 -t 30; exec "$0" "$@""#;
    lab.command("bash", "-c").arg(script).arg(env!("CARGO_BIN_EXE_skilldelta")).args(arguments).run()
}

fn capped_check(lab: &Lab) -> Outcome {
    capped(lab, "check plugin")
}

#[test]
fn input_past_a_limit_is_refused() {
    let aliases: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let regex = |pattern: String| format!("---\ntype: regex\n---\n{pattern}");
    for (file, text, words) in [
        ("evals/a/prompt.md", "x".repeat(2 << 20), "larger than 1 MiB"),
        ("evals/a/case.yaml", format!("{CASE}a0: &a0 [x]\n{aliases}"), "more than 20000 values"),
        ("evals/a/case.yaml", format!("{CASE}x:\n{}", "- ".repeat(200)), "recursion limit"),
        ("evals/a/case.yaml", format!("{CASE}x: {}", "[".repeat(500_000)), "too many brackets"),
        ("evals/a/case.yaml", format!("{CASE}x: {}", r#"["]","#.repeat(150_000)), "too many brackets"),
        ("evals/a/case.yaml", format!("{CASE}x: {}{}", "[".repeat(1_000), "a,".repeat(400_000)), "too many brackets"),
        (".claude-plugin/plugin.json", "[".repeat(500_000), "recursion limit"),
        ("evals/a/graders/ok.md", regex("a|".repeat(400_000)), "longer than 10000 characters"),
        ("evals/a/graders/ok.md", regex("(".repeat(10_000)), "does not compile"),
        (&format!("evals/{}prompt.md", "d/".repeat(20)), "hi".to_owned(), "more than 16 levels"),
    ] {
        capped_check(one_case().write(format!("plugin/{file}"), text)).exits(1).says(words);
    }
}

#[test]
fn the_longest_pattern_compiles_on_a_threads_stack() {
    for pattern in ["|".repeat(10_000), "a|".repeat(5_000), "a?".repeat(5_000)] {
        let compile = move || skilldelta::model::js::Pattern::new(&pattern, "").map(|regex| regex.find("a", 1).count);
        assert_eq!(std::thread::spawn(compile).join().unwrap(), Ok(1));
    }
}

#[test]
fn too_many_cases_or_graders_are_refused() {
    let lab = one_case();
    (0..257).for_each(|number| _ = lab.write(format!("plugin/evals/a/graders/{number}.md"), ""));
    capped_check(&lab).exits(1).says("at most 256 grader files");

    (0..20_000).for_each(|number| _ = lab.write(format!("plugin/evals/{number}/prompt.md"), ""));
    capped_check(&lab).exits(1).says("more than 20000 cases");
}

#[test]
fn a_flood_of_findings_or_a_long_line_makes_short_output() {
    let keys = |separator: &str| (0..2_000).map(|n| format!("key{n}: 1{separator}")).collect::<String>();
    for (text, place) in [
        (format!("{CASE}{}", keys("\n")), "case.yaml:3:1"),
        (format!("{{schema_version: '1', name: a, {}}}", keys(", ")), "case.yaml:1:32"),
    ] {
        let outcome = capped_check(one_case().write("plugin/evals/a/case.yaml", text));
        assert!(outcome.exits(0).says(place).says("1999 more like this").stdout.len() < 20_000);
    }
}

#[test]
fn a_pipe_or_a_broken_link_is_never_passed_over() {
    let files = "evals/a/prompt.md evals/a/graders/ok.md evals/mocks/s/t.md .claude-plugin/plugin.json \
                 skills/s/SKILL.md commands/c.md hooks/hooks.json .mcp.json";
    for (file, is_in_suite) in
        files.split_whitespace().map(|file| (format!("plugin/{file}"), file.starts_with("evals")))
    {
        let lab = one_case();
        let clear = || fs::remove_file(lab.path(&file)).unwrap();
        lab.write(&file, "");
        clear();
        lab.command("mkfifo", &file).run().exits(0);
        capped_check(&lab).exits(1).says("not a regular file");
        for target in [lab.path("nowhere"), lab.path(&file)].into_iter().filter(|_| is_in_suite) {
            clear();
            symlink(target, lab.path(&file)).unwrap();
            capped_check(&lab).exits(1).says("cannot read");
        }
    }
}

#[test]
fn an_editors_lock_is_no_grader() {
    let lab = one_case();
    symlink("author@host.1234", lab.path("plugin/evals/a/graders/.#ok.md")).unwrap();
    capped_check(&lab).exits(0).says("0 warnings");
}

#[test]
fn a_link_reaches_a_shared_definition_and_no_secret() {
    const SECRET: &str = "token: hunter2\0";
    let link = |lab: &Lab, file: &str, target: &str| {
        let file = format!("plugin/{file}");
        fs::remove_file(lab.write(&file, "").path(&file)).unwrap();
        symlink(lab.path(target), lab.path(file)).unwrap();
        capped_check(lab)
    };
    for target in ["shared/prompt.md", "plugin/prompts/a.txt"] {
        link(one_case().write(target, "hi"), "evals/a/prompt.md", target).exits(0).says("1 of 1 case loaded");
    }
    for (file, target, code) in [
        ("evals/a/prompt.md", "home/id_rsa", "unsafe-link"),
        ("evals/a/prompt.md", "plugin/.git/config", "unsafe-link"),
        ("evals/a/case.yaml", "plugin/.env", "unsafe-link"),
        ("evals/a/graders/ok.md", "secret.txt", "unsafe-link"),
        ("evals/mocks/s/t.md", "secret.txt", "unsafe-link"),
        ("evals/mocks/s/_tools.json", "home/.credentials.json", "unsafe-link"),
        ("skills/s/SKILL.md", "secret.txt", "not-utf8"),
        (".claude-plugin/plugin.json", "secret.txt", "not-utf8"),
    ] {
        let outcome = link(one_case().write(target, SECRET), file, target).exits(1).says(code);
        assert!(!outcome.stdout.contains("hunter2"), "{outcome}");
    }
}

#[test]
fn any_name_that_is_text_is_a_case_and_any_other_is_refused() {
    let lab = one_case();
    for name in ["a b", "q\"'$(x)*[", "line\nbreak\u{1b}[31m", "đủ", "-rf"] {
        lab.case(name, "hi", OK);
    }
    capped_check(&lab).exits(0).says("6 of 6 cases loaded");

    fs::create_dir(lab.path("plugin/evals").join(OsStr::from_bytes(b"caf\xe9"))).unwrap();
    capped_check(&lab).exits(1).says("not valid UTF-8");
}

#[test]
fn a_file_past_its_limit_is_refused_unread() {
    for (file, command, words) in [
        ("plugin/evals/a/reference.jsonl", "check plugin --strict", "10 MiB"),
        ("plugin/evals/mocks/shop/fixtures/large.json", "check plugin", "32 MiB"),
        ("home/.config/skilldelta/config.yaml", "check plugin", "64 KiB"),
        ("shard.json", "merge shard.json", "1 GiB"),
    ] {
        let lab = one_case();
        fake_claude(&lab, "init; result");
        lab.case("a", "hi", &[("same", "type: baseline\nbaseline_file: reference.jsonl\ncriteria: Same.")]);
        lab.write("plugin/evals/a/reference.jsonl", "{}")
            .write("plugin/evals/mocks/shop/get.md", "{{file:fixtures/large.json}}");
        lab.write(file, "");
        fs::File::create(lab.path(file)).unwrap().set_len(3 << 29).unwrap();
        capped(&lab, command).exits(1).says(words);
    }
}

#[test]
fn a_runaway_regex_is_no_verdict() {
    let lab = one_case();
    fake_claude(&lab, &format!("init; say {}!; result", "a".repeat(60)));
    lab.case("a", "hi", &[("slow", "type: regex\npattern: ^(a|a)+$\nmatch: not_contains")]);
    capped(&lab, &format!("{RUN} --ablation none"))
        .exits(1)
        .says("slow is ungraded: the pattern ran for more than 10 s");
}

#[test]
fn a_new_grader_on_a_workspace_too_large_to_keep_reruns() {
    let lab = one_case();
    fake_claude(&lab, "init; touch {1..2001}; echo ripe | tee first second >/dev/null; result");
    for (path, pattern, reused) in [("first", "ripe", false), ("first", "rip", true), ("second", "ripe", false)] {
        lab.case(
            "a",
            "hi",
            &[("ok", &format!("type: regex\npattern: {pattern}\ntarget: {{source: file, path: {path}}}"))],
        );
        let result = lab.skilldelta(RUN).args("--ablation none --reuse --json").run().exits(0).json();
        assert_eq!(result["cases"][0]["arms"]["with"][0]["reused"], reused, "{pattern} in {path}");
    }
}
