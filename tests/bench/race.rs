//! Times and prices skilldelta under its default settings against `claude plugin eval` at its fastest, in one run on
//! one machine. Both drive the real CLI against the same scripted model, and a scenario counts only if their answers agree.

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
    #[arg(value_parser = PossibleValuesParser::new(scenarios(Desk::USUAL).map(|(name, _)| name)))]
    scenarios: Vec<String>,
    /// Fixes skilldelta's concurrency, and then no speed is owed; the reference always gets 8, its maximum
    #[arg(short, long)]
    jobs: Option<usize>,
    /// Skills in the usual plugin, with three cases for each but the first
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(3..=6))]
    skills: u8,
    /// Scales the model's latency; 0 checks answers alone
    #[arg(long, default_value_t = 1.0)]
    pace: f64,
    /// Runs a case, or repeats of `check`, `save` and `verdict`, in place of each scenario's own number
    #[arg(long)]
    runs: Option<usize>,
    /// Cargo passes this under `cargo bench`, and not under `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
}

enum Scenario {
    Duel(Duel),
    Throttled(Desk),
    Check,
    Save,
    Verdict,
}

fn scenarios(usual: Desk) -> [(&'static str, Scenario); 16] {
    let cold =
        Duel { desk: usual, runs: 3, jobs: None, edit: None, question: Question::Scores, writes: true, owed: None };
    let owing = |speed, bill, duel| Scenario::Duel(Duel { owed: Some(Owed { speed, bill }), ..duel });
    let after = |edit| Duel { edit: Some(edit), ..cold };
    let triggers = Duel { question: Question::Triggers, ..after(Edit::OtherDescription) };
    let shaped = |desk, runs| Duel { desk, runs, ..cold };
    [
        ("cold-equal", owing(1.2, 1.3, Duel { jobs: Some(duel::REFERENCE_JOBS), ..cold })),
        ("cold", owing(2.8, 1.3, cold)),
        ("description", owing(4.5, 2.3, after(Edit::Description))),
        ("body", owing(4.8, 7.0, after(Edit::Body))),
        ("grader", owing(1000.0, f64::INFINITY, after(Edit::Grader))),
        ("triggers", owing(4.7, 2.2, triggers)),
        ("read-only", owing(4.3, 3.6, Duel { writes: false, ..triggers })),
        ("throttled", Scenario::Throttled(usual)),
        ("one-case", owing(1.0, 1.3, shaped(Desk { cases: 1, ..usual }, 3))),
        ("many-cases", Scenario::Duel(shaped(Desk { cases: 200, ..usual }, 1))),
        ("many-runs", Scenario::Duel(shaped(usual, 10))),
        ("many-judges", owing(1.0, 1.0, shaped(Desk { judges: 4, ..usual }, 3))),
        ("long-transcripts", owing(0.9, 1.0, shaped(Desk { cases: 2, transcript_bytes: Some(5 << 20), ..usual }, 3))),
        ("check", Scenario::Check),
        ("save", Scenario::Save),
        ("verdict", Scenario::Verdict),
    ]
}

impl Options {
    /// Without the model's latency, a run's repeats find its cache entries by luck.
    fn judges_bill(&self) -> bool {
        self.pace > 0.0
    }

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
    for (name, scenario) in scenarios(Desk::with_skills(options.skills.into())) {
        if options.scenarios.is_empty() || options.scenarios.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            let holds = match scenario {
                Scenario::Duel(duel) => duel.run(&options),
                Scenario::Throttled(desk) => duel::throttled(desk, &options),
                Scenario::Check => latency::check(&options),
                Scenario::Save => latency::save(&options),
                Scenario::Verdict => latency::verdict(&options),
            };
            if !holds {
                short.push(name);
            }
        }
    }
    if !short.is_empty() {
        println!("\nshort: {}", short.join(", "));
        return ExitCode::FAILURE;
    }
    println!("\nevery scenario holds{}", if options.judges_speed() { "" } else { ", with speed not judged" });
    ExitCode::SUCCESS
}
