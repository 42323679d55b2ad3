//! Measures the explorer from outside, on a pseudo-terminal. The explorer is this program started again, with the real
//! engine and store and an agent that plays in process, so that no figure includes the CLI.

#[path = "../../it/explorer/actor.rs"]
pub mod actor;
#[path = "../../it/support/mod.rs"]
pub mod support;

mod stage;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use stage::{Stage, now_micros};
use support::key;

const OPENINGS: usize = 9;
const KEYS: usize = 500;
const IDLE: Duration = Duration::from_secs(10);
/// What the status line says once every run has ended well.
const ALL_PASS: &str = "Nothing fails";

/// Prints one row of the table, and remembers whether it met its target.
#[derive(Default)]
struct Table {
    missed: bool,
}

impl Table {
    fn row(&mut self, measure: &str, value: f64, limit: f64, unit: &str) {
        self.missed |= value >= limit;
        println!(
            "| {measure} | {value:.1} {unit} | under {limit} {unit} |{}",
            if value < limit { "" } else { " MISSED" }
        );
    }
}

type Measure = fn(&mut Table);

fn main() -> ExitCode {
    if let Some(code) = stage::explore_if_asked() {
        return code;
    }
    let mut table = Table::default();
    println!("| Measure | Result | Target |\n| --- | --- | --- |");
    let parts: [(&str, Measure); 6] = [
        ("opening", opening),
        ("marketplace", marketplace),
        ("streaming", streaming),
        ("long_transcript", long_transcript),
        ("all_day", all_day),
        ("repository", repository),
    ];
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (_, part) in parts.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name)) {
        part(&mut table);
    }
    ExitCode::from(u8::from(table.missed))
}

fn opening(table: &mut Table) {
    let median =
        |stage: &Stage, shown: &str| percentile((0..OPENINGS).map(|_| stage.open("brief", 5).time_until(shown)), 50);
    table.row("First frame, 20 cases", median(&Stage::new(20), "case-0000"), 50.0, "ms");
    let large = Stage::new(1000);
    table.row("First frame, 1,000 cases", median(&large, "case-0000"), 200.0, "ms");

    let mut explorer = large.open("brief", 5);
    explorer.time_until("10000 runs");
    explorer.terminal.press("r");
    explorer.time_until(ALL_PASS);
    table.row(
        "Key to frame, 99th percentile, 1,000 cases",
        explorer.keys(|index| (key::DOWN, format!("▸◉ case-{:04}", index + 1))),
        16.0,
        "ms",
    );
    drop(explorer);
    table.row("First frame, 10,000 stored runs", median(&large, "case-0"), 300.0, "ms");
    table.row("Results in view, 10,000 stored runs", median(&large, "✓✓✓✓✓"), 300.0, "ms");
}

fn repository(table: &mut Table) {
    for files in [2_000, 20_000] {
        let stage = Stage::new(20).with_source(files);
        let mut explorer = stage.open("brief", 1);
        explorer.time_until("40 runs");
        explorer.terminal.press("r");
        explorer.time_until(ALL_PASS);
        drop(explorer);

        let reopened = percentile((0..OPENINGS).map(|_| stage.open("brief", 1).time_until(ALL_PASS)), 50);
        table.row(&format!("Results in view, in a repository of {files} files"), reopened, 2000.0, "ms");
        table.row("Its store", stage.megabytes_in("data"), 10.0, "MB");
    }
}

fn marketplace(table: &mut Table) {
    let stage = Stage::marketplace();
    let first_frame = percentile((0..OPENINGS).map(|_| stage.open("together", 1).time_until("case-0000")), 50);
    table.row("First frame, 100 plugins and 1,500 prompts", first_frame, 200.0, "ms");

    let down = |index: usize| (key::DOWN, format!("▸◉ Prompt {:04}", index + 1));
    let mut explorer = stage.open("together", 1);
    explorer.terminal.wait_for("case-0000").press("2");
    explorer.time_until("1500 runs");
    explorer.terminal.press("r").wait_for("a sample of").press(" \r").wait_for("x stop");
    table.row("Key to frame, 99th percentile, while they are probed together", explorer.keys(down), 16.0, "ms");

    explorer.time_until("takes the most");
    explorer.terminal.press("g").wait_for("▸◉ Prompt 0000");
    table.row("Key to frame, 99th percentile, with their results", explorer.keys(down), 16.0, "ms");
}

fn streaming(table: &mut Table) {
    let stage = Stage::new(4);
    let mut explorer = stage.open("streams", 3);
    explorer.time_until("24 runs");
    explorer.terminal.press("r").wait_until("24 runs stream", |screen| !screen.contains(['∘']) && screen.contains('@'));
    let back_and_forth = |index: usize| ([key::DOWN, key::UP][index % 2], format!("▸◉ case-{:04}", (index + 1) % 2));
    table.row("Key to frame, 99th percentile, 24 runs streaming", explorer.keys(back_and_forth), 16.0, "ms");

    // Each token is the time at which it was sent.
    let stamp = regex::Regex::new(r"@(\d{16});").unwrap();
    let (mut newest, mut delays) = (now_micros(), Vec::new());
    while delays.len() < KEYS {
        let (screen, now) = (explorer.terminal.screen(), now_micros());
        let fresh: Vec<u64> = stamp
            .captures_iter(&screen)
            .filter_map(|found| found[1].parse().ok())
            .filter(|&sent| sent > newest)
            .collect();
        delays.extend(fresh.iter().map(|sent| now.saturating_sub(*sent) as f64 / 1e3));
        newest = fresh.into_iter().fold(newest, u64::max);
        thread::sleep(stage::GLANCE);
    }
    table.row("Token to screen, 99th percentile", percentile(delays, 99), 50.0, "ms");
}

fn long_transcript(table: &mut Table) {
    let stage = Stage::new(1);
    let mut explorer = stage.open("long", 1);
    explorer.time_until("2 runs");
    explorer.terminal.press("r").wait_for("1 case to fix").press("\rzG").wait_for("line 100000.");
    let ends = |index: usize| [("g", "line 1.".to_owned()), ("G", "line 100000.".to_owned())][index % 2].clone();
    table.row("Key to frame, 99th percentile, 100,000 lines open", explorer.keys(ends), 16.0, "ms");
}

fn all_day(table: &mut Table) {
    let stage = Stage::new(20);
    let mut explorer = stage.open("brief", 3);
    explorer.time_until("120 runs");
    explorer.terminal.press("r").wait_for(ALL_PASS);
    thread::sleep(Duration::from_secs(1));
    let before = explorer.usage();
    thread::sleep(IDLE);
    let after = explorer.usage();
    table.row("Idle, written to the terminal", (after.written - before.written) as f64, 1.0, "bytes");
    table.row("Idle, of one core", 100.0 * (after.cpu_seconds - before.cpu_seconds) / IDLE.as_secs_f64(), 0.5, "%");
    table.row("Memory, 20 cases with results", after.megabytes, 40.0, "MB");

    // Each rerun is of one case: 6 runs at $0.03.
    let mut spent_cents = 120 * 3;
    let mut rerun = |times: usize| {
        for _ in 0..times {
            spent_cents += 6 * 3;
            let spent = format!("${}.{:02} of", spent_cents / 100, spent_cents % 100);
            explorer
                .terminal
                .press(".")
                .wait_until("the rerun ends", |screen| screen.contains(&spent) && screen.contains(ALL_PASS));
        }
        explorer.usage().megabytes
    };
    let warm = rerun(100);
    table.row("Memory, growth over 1,000 more reruns", rerun(1000) - warm, 4.0, "MB");
}

impl stage::Explorer {
    /// Presses each key, waits for the text that it should bring, and returns the 99th percentile in milliseconds.
    fn keys(&mut self, step: impl Fn(usize) -> (&'static str, String)) -> f64 {
        let times = (0..KEYS).map(|index| {
            let (key, expected) = step(index);
            thread::sleep(Duration::from_millis(5));
            self.since = Instant::now();
            self.terminal.press(key);
            self.time_until(&expected)
        });
        percentile(times, 99)
    }
}

fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
