//! The waits that are not the model's: loading a large suite, and getting from a save to a request and a verdict.

use std::time::{Duration, Instant};

use crate::Options;
use crate::desk::Desk;
use crate::support::{Lab, wait_until};

const REPEATS: usize = 5;

/// `check` against the reference's nearest equivalent, a run with no money.
pub fn check(options: &Options) -> bool {
    const CASES: usize = 1000;
    const OWED: f64 = 20.0;
    let lab = Lab::with_claude();
    lab.plugin("desk").skill("changelog", "Drafts a changelog.", "Use the house format.");
    for number in 0..CASES {
        let pattern = format!("type: regex\npattern: 'ticket\\s+{number}\\b'\nflags: i");
        let graders = [
            ("fired", "type: tool_used\ntool: Skill\ninput_match: changelog"),
            ("names-the-ticket", &pattern),
            ("saved", "type: file_exists\npath: out.md"),
            ("helpful", "type: llm\ncriteria: PASS if the reply answers the request."),
        ];
        let prompt = format!("---\nallowed_tools: [Write, Skill]\n---\nA changelog for ticket {number}.");
        lab.case(&format!("case-{number}"), &prompt, &graders);
    }

    let theirs = median(options, |_| {
        let command = lab.claude("plugin eval plugin --trust-plugin --no-publish --max-cost-usd 0 --allow-tools Write");
        timed(|| command.run().exits(2)).1
    });
    let ours = median(options, |_| {
        let command = lab.skilldelta("check plugin --json --allow-tools Write");
        let (outcome, time) = timed(|| command.run().exits(0));
        let report = outcome.json();
        assert_eq!(report["cases"].as_array().unwrap().iter().filter(|case| case["loads"] == true).count(), CASES);
        time
    });
    assert!(lab.model.requests().is_empty());

    let speed = theirs / ours;
    println!("  reference  {theirs:7.3} s\n  skilldelta {ours:7.3} s\n  {speed:.1}x faster (owed {OWED}x)");
    speed >= OWED || !options.judges_speed()
}

/// From a save to the first request under `run --watch`, against the CLI's own start.
pub fn save(options: &Options) -> bool {
    const OWED_SECONDS: f64 = 0.6;
    let desk = || Desk { cases: 1, ..Desk::USUAL }.set_up(0.0);
    let lab = desk();
    let floor = median(options, |_| {
        let started = Instant::now();
        lab.claude("-p Hello --plugin-dir plugin").run().exits(0);
        lab.model.take_requests()[0].at - started
    });
    println!("  {:30} {floor:6.3} s", "the CLI's own start");

    let times = [0, 50_000].map(|files| {
        let lab = desk();
        for file in 0..files {
            lab.write(format!("plugin/node_modules/package-{}/{file}.js", file / 50), "export {};\n");
        }
        let seconds = save_to_request(&lab, options);
        let label = format!("{files} files in node_modules");
        println!("  {label:30} {seconds:6.3} s, {:.2}x that (owed under {OWED_SECONDS} s)", seconds / floor);
        seconds
    });
    times.iter().all(|&seconds| seconds < OWED_SECONDS) || !options.judges_speed()
}

fn save_to_request(lab: &Lab, options: &Options) -> f64 {
    let _watcher =
        lab.skilldelta("run plugin --watch --trust-plugin --runs 1 --json result.json --allow-tools Write").spawn();
    median(options, |save| {
        // A batch ends by writing its result. A save before that would also time the stopping of its runs.
        wait_until("the batch ends", || std::fs::remove_file(lab.path("result.json")).is_ok());
        let description = format!("Drafts a changelog, take {save}.");
        let saved = Instant::now();
        lab.skill("changelog", &description, "Use the house format.");
        lab.model.wait_for(|request| request.text.contains(&description)).at - saved
    })
}

/// From a save to the first verdict of the prompt in focus on the explorer's screen, against the model's own time.
pub fn verdict(options: &Options) -> bool {
    const OWED_SECONDS: f64 = 0.4;
    // Without latency the first verdict is not on the screen by itself for long enough to be seen.
    let lab = Desk::USUAL.set_up(1.0);
    let mut terminal = lab.skilldelta("plugin --trust-plugin --allow-tools Write").terminal(160, 45);
    terminal.wait_for("case-0").press("2r").wait_for("to fix");
    let added = median(options, |save| {
        let description = format!("Drafts a changelog, even casually, take {save}.");
        let saved = Instant::now();
        lab.skill("changelog", &description, "Use the house format.");
        terminal.wait_for_row(&["▸", "changelog 1/1"]);
        let waited = saved.elapsed();
        terminal.wait_for("to fix");
        let request = lab.model.wait_for(|request| request.text.contains(&description));
        waited - (*request.answered.wait() - request.at)
    });
    println!("  {added:.3} s more than the model takes (owed under {OWED_SECONDS} s)");
    added < OWED_SECONDS || !options.judges_speed()
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

/// In seconds.
fn median(options: &Options, measure: impl FnMut(usize) -> Duration) -> f64 {
    let mut times: Vec<_> = (0..options.runs.unwrap_or(REPEATS)).map(measure).collect();
    times.sort();
    times[times.len() / 2].as_secs_f64()
}
