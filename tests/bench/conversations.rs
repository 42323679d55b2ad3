//! Times `skilldelta conversations` on 1 GB in 2,000 files, and prints the table of `docs/performance.md`.

#[path = "../it/support/mod.rs"]
pub mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use serde_json::json;
use support::{Lab, PastChat};

const FILES: usize = 2_000;
const TURNS: usize = 20;
/// With these, a file has 400 lines and a little over 500 kB.
const CALLS_PER_TURN: usize = 9;
const OUTPUT_LINES: usize = 52;

fn main() -> ExitCode {
    // Cargo passes this under `cargo bench`, and not under `cargo test --all-targets`.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let lab = Lab::new();
    lab.plugin("docs").skill("release-notes", "Drafts a changelog from commits.", "");
    let template = conversation();
    for number in 0..FILES {
        let file = format!("home/.claude/projects/-work-{}/{number}.jsonl", number % 40);
        lab.write(file, template.replace("/work", &format!("/work/{number}")));
    }

    let started = Instant::now();
    let mut child = lab.skilldelta("conversations plugin").into_command().stdout(Stdio::piped()).spawn().unwrap();
    let mut first_seconds = None;
    let mut peak_mb = 0.0;
    let mut totals = String::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        first_seconds.get_or_insert_with(|| started.elapsed().as_secs_f64());
        if line.contains(".jsonl") {
            peak_mb = peak_memory_mb(child.id()).unwrap_or(peak_mb);
        } else if line.contains(" conversations ") {
            totals = line;
        }
    }
    assert!(child.wait().unwrap().success());
    let all_seconds = started.elapsed().as_secs_f64();
    assert!(totals.starts_with(&format!("{} turns in {FILES} conversations", FILES * TURNS / 4)), "{totals}");

    println!(
        "| {:.2} GB in {FILES} files | Measured | Target |\n| --- | --- | --- |",
        (template.len() * FILES) as f64 / 1e9
    );
    let mut exit = ExitCode::SUCCESS;
    for (measure, value, limit, unit) in [
        ("First results", first_seconds.unwrap(), 1.0, "s"),
        ("All results", all_seconds, 10.0, "s"),
        ("Peak memory", peak_mb, 100.0, "MB"),
    ] {
        println!(
            "| {measure} | {value:.2} {unit} | under {limit} {unit} |{}",
            if value < limit { "" } else { " MISSED" }
        );
        if value >= limit {
            exit = ExitCode::FAILURE;
        }
    }
    exit
}

/// The skill fires on one turn in four.
fn conversation() -> String {
    let output = "    let greeting = format!(\"Hello, {é}\");\n".repeat(OUTPUT_LINES);
    let mut chat = PastChat::new("/work").listing(&["docs:release-notes"]);
    for turn in 0..TURNS {
        chat = chat
            .user(&format!("Please look at why test {turn} fails since the last merge, and tell me what you would do"));
        if turn % 4 == 0 {
            chat = chat.fires("docs:release-notes");
        }
        for _ in 0..CALLS_PER_TURN {
            chat = chat.tool("Read", json!({"file_path": "src/main.rs"}), &output);
        }
        chat = chat.says("It fails because the greeting changed.");
    }
    chat.text()
}

/// The most that a process has held so far, while it lives. This needs Linux.
fn peak_memory_mb(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
