//! Times skilldelta against `claude plugin eval` at its fastest, in one run on one machine. Both drive the real CLI
//! against the same scripted model, and a scenario counts only if their answers agree.

#[path = "../it/support/mod.rs"]
pub mod support;

mod desk;
mod duel;
mod latency;

use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use desk::{Desk, Edit};
use duel::{Duel, Owed, Question};

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench race --")]
struct Options {
    /// Without any, all run
    #[arg(value_parser = PossibleValuesParser::new(scenarios().map(|(name, _)| name)))]
    scenarios: Vec<String>,
    /// skilldelta's concurrency; the reference always gets 8, its maximum
    #[arg(short, long, default_value_t = OWED_AT_JOBS)]
    jobs: usize,
    /// Scales the model's latency; 0 checks answers and tokens alone
    #[arg(long, default_value_t = 1.0)]
    pace: f64,
    /// Runs a case, or repeats of `check` and `save`, in place of each scenario's own number
    #[arg(long)]
    runs: Option<usize>,
    /// Cargo passes this under `cargo bench`, and not under `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The concurrency for which the speed-ups are promised.
const OWED_AT_JOBS: usize = 24;

enum Scenario {
    Duel(Duel),
    Check,
    Save,
}

fn scenarios() -> [(&'static str, Scenario); 13] {
    let cold = Duel { desk: Desk::USUAL, runs: 3, jobs: None, edit: None, question: Question::Scores, owed: None };
    let owing = |speed, tokens, duel| Scenario::Duel(Duel { owed: Some(Owed { speed, tokens }), ..duel });
    let after = |edit| Duel { edit: Some(edit), ..cold };
    let shaped = |desk, runs| Scenario::Duel(Duel { desk, runs, ..cold });
    [
        ("cold-equal", owing(1.2, 0.95, Duel { jobs: Some(duel::REFERENCE_JOBS), ..cold })),
        ("cold", owing(2.2, 0.95, cold)),
        ("description", owing(4.0, 1.5, after(Edit::Description))),
        ("body", owing(4.5, 4.0, after(Edit::Body))),
        ("grader", owing(100.0, f64::INFINITY, after(Edit::Grader))),
        ("triggers", owing(3.5, 2.0, Duel { question: Question::Triggers, ..after(Edit::OtherDescription) })),
        ("one-case", shaped(Desk { cases: 1, ..Desk::USUAL }, 3)),
        ("many-cases", shaped(Desk { cases: 200, ..Desk::USUAL }, 1)),
        ("many-runs", shaped(Desk::USUAL, 10)),
        ("many-judges", shaped(Desk { judges: 4, ..Desk::USUAL }, 3)),
        ("long-transcripts", shaped(Desk { cases: 2, transcript_bytes: Some(5 << 20), ..Desk::USUAL }, 3)),
        ("check", Scenario::Check),
        ("save", Scenario::Save),
    ]
}

impl Options {
    /// Times mean nothing without the model's latency, or in an unoptimised build.
    fn judges_speed(&self) -> bool {
        self.pace >= 1.0 && !cfg!(debug_assertions)
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    if !options.bench {
        println!("The race runs under `cargo bench --bench race`.");
        return ExitCode::SUCCESS;
    }
    let version = support::Lab::with_claude().claude("--version").run().exits(0).stdout;
    let cores = std::thread::available_parallelism().unwrap();
    println!("{}, scripted model at pace {}, {cores} cores", version.trim(), options.pace);

    let mut short = Vec::new();
    for (name, scenario) in scenarios() {
        if options.scenarios.is_empty() || options.scenarios.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            let holds = match scenario {
                Scenario::Duel(duel) => duel.fight(&options),
                Scenario::Check => latency::check(&options),
                Scenario::Save => latency::save(&options),
            };
            short.extend((!holds).then_some(name));
        }
    }
    if !short.is_empty() {
        println!("\nshort: {}", short.join(", "));
        return ExitCode::FAILURE;
    }
    println!("\nevery scenario holds{}", if options.judges_speed() { "" } else { ", with speed not judged" });
    ExitCode::SUCCESS
}
