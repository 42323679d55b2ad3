//! Both tools answer one question about one plugin. The figures are wall time, model calls, and the bill with
//! the prompt cache priced in.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Options;
use crate::desk::{Desk, Edit};
use crate::support::{Invocation, Lab, Request};

pub const REFERENCE_JOBS: usize = 8;
const FLAGS: &str = "plugin --trust-plugin --judge-model haiku --json result.json";
const GRANT: &str = "--allow-tools Write";
/// The price of a judge's token, as a share of the agent's.
const JUDGE_PRICE: f64 = 0.25;
/// Paths and dates in the prompts move the bill by a little.
const BILL_SLACK: f64 = 0.98;
/// As a share of what is then spent.
const MOST_FORECAST_ERROR: f64 = 0.25;

#[derive(Clone, Copy)]
pub struct Duel {
    pub desk: Desk,
    pub runs: usize,
    /// skilldelta's concurrency, where the scenario fixes it.
    pub jobs: Option<usize>,
    /// Made after skilldelta has run the suite once. Without one, its store is empty.
    pub edit: Option<Edit>,
    pub question: Question,
    /// Whether the agent is granted `Write`. If not, skilldelta has just answered the same question with it.
    pub writes: bool,
    pub owed: Option<Owed>,
}

/// The least ratios of the reference's figures to ours.
#[derive(Clone, Copy)]
pub struct Owed {
    pub speed: f64,
    pub bill: f64,
}

#[derive(Clone, Copy)]
pub enum Question {
    /// Each case's score and Δ.
    Scores,
    /// Per case, in how many runs the skill did as its grader expects.
    Triggers,
}

struct Measurement {
    seconds: f64,
    requests: Vec<Arc<Request>>,
    answers: BTreeMap<String, String>,
    /// What skilldelta announced, and what it then spent.
    forecast_and_cost: Option<(f64, f64)>,
}

impl Duel {
    /// Prints the figures, and says whether all that is owed holds.
    pub fn run(self, options: &Options) -> bool {
        let runs = options.runs.unwrap_or(self.runs);
        let our_jobs = self.jobs.or(options.jobs).map(|jobs| format!("-j {jobs}")).unwrap_or_default();
        let our_flags = format!("--runs {runs} {our_jobs}");
        let grant = if self.writes { GRANT } else { "" };
        let (our_command, their_arms) = match self.question {
            Question::Scores => ("run --reuse", ""),
            Question::Triggers => ("triggers", "--ablation none"),
        };
        let their_lab = self.desk.set_up(options.pace);
        let our_lab = self.desk.set_up(options.pace);
        if let Some(edit) = self.edit {
            let make = |edit: Edit| [&their_lab, &our_lab].map(|lab| edit.make(lab));
            for earlier in edit.earlier() {
                make(earlier);
            }
            Measurement::of(&our_lab, our_lab.skilldelta("run --reuse").args(&our_flags), GRANT, Question::Scores);
            make(edit);
        }
        if !self.writes {
            Measurement::of(&our_lab, our_lab.skilldelta(our_command).args(&our_flags), GRANT, self.question);
        }

        let reference = format!("plugin eval --no-publish --runs {runs} -j {REFERENCE_JOBS} {their_arms}");
        let theirs = Measurement::of(&their_lab, their_lab.claude(&reference), grant, self.question);
        theirs.print("reference");
        let ours = Measurement::of(&our_lab, our_lab.skilldelta(our_command).args(&our_flags), grant, self.question);
        ours.print("skilldelta");

        let speed = theirs.seconds / ours.seconds;
        let saving = theirs.bill() / ours.bill();
        let cheaper =
            if ours.requests.is_empty() { "no model call".to_owned() } else { format!("{saving:.2}x cheaper") };
        let owed = self.owed.map(|owed| format!(" (owed {}x and {}x)", owed.speed, owed.bill)).unwrap_or_default();
        println!("  {speed:.1}x faster, {cheaper}{owed}");
        if ours.answers != theirs.answers || ours.answers.len() != self.desk.cases {
            println!("  the answers DIFFER\n  reference  {:?}\n  skilldelta {:?}", theirs.answers, ours.answers);
            return false;
        }
        let mut forecast_error = f64::INFINITY;
        if let Some((forecast, cost)) = ours.forecast_and_cost {
            forecast_error = (forecast - cost).abs() / cost;
            println!("  forecast ${forecast:.2}, spent ${cost:.2}: {:.0}% off", 100.0 * forecast_error);
        }
        let Some(owed) = self.owed else { return true };
        let too_slow = options.judges_speed() && options.jobs.is_none() && speed < owed.speed;
        let too_dear = options.judges_bill() && saving < owed.bill * BILL_SLACK;
        let is_second_batch = self.edit == Some(Edit::Description);
        let misjudged = options.judges_bill() && is_second_batch && forecast_error > MOST_FORECAST_ERROR;
        !too_slow && !too_dear && !misjudged
    }
}

/// A first run against a provider that takes few requests at once must lose no run, and keep the provider busy.
pub fn throttled(desk: Desk, options: &Options) -> bool {
    const AT_ONCE: usize = 4;
    const MOST_OVER_LEAST: f64 = 1.5;
    let command = format!("run --runs {}", options.runs.unwrap_or(3));
    let measure = |desk: Desk, pace| {
        let lab = desk.set_up(pace);
        Measurement::of(&lab, lab.skilldelta(&command), GRANT, Question::Scores)
    };
    let unhindered = measure(desk, 0.0);
    let ours = measure(Desk { at_once: Some(AT_ONCE), ..desk }, options.pace);
    ours.print("skilldelta");

    let model_seconds: f64 = unhindered.requests.iter().map(|request| Desk::model_seconds(request)).sum();
    let least = model_seconds * options.pace / AT_ONCE as f64;
    let refused = ours.requests.iter().filter(|request| request.bill.is_none()).count();
    println!(
        "  the least possible is {least:.1} s (owed {MOST_OVER_LEAST}x that); {refused} requests were turned away"
    );
    ours.answers == unhindered.answers && (!options.judges_speed() || ours.seconds <= MOST_OVER_LEAST * least)
}

impl Measurement {
    /// The prompt cache starts empty, as it does after the minutes that an edit takes.
    fn of(lab: &Lab, command: Invocation, grant: &str, question: Question) -> Self {
        lab.model.expire_cache();
        let command = command.args(FLAGS).args(grant).patience(Duration::from_hours(1));
        let started = Instant::now();
        let outcome = command.run();
        let seconds = started.elapsed().as_secs_f64();
        assert!(lab.path("result.json").exists(), "no result was written: {outcome}");
        let result = lab.json("result.json");
        let forecast =
            outcome.stderr.split_once(" runs, about $").and_then(|(_, rest)| rest.split_once(',')?.0.parse().ok());
        let forecast_and_cost = forecast.zip(result["costUsd"].as_f64());
        let answers = question.answers(&result);
        fs::remove_file(lab.path("result.json")).unwrap();
        Self { seconds, requests: lab.model.take_requests(), answers, forecast_and_cost }
    }

    /// In uncached input tokens of the agent's model.
    fn bill(&self) -> f64 {
        let mut total = 0.0;
        for request in &self.requests {
            let rate = if request.tools().is_empty() { JUDGE_PRICE } else { 1.0 };
            total += request.bill.map_or(0.0, |bill| rate * bill.price());
        }
        total
    }

    fn print(&self, tool: &str) {
        println!(
            "  {tool:10} {:7.2} s {:5} calls {:10.0} billed tokens",
            self.seconds,
            self.requests.len(),
            self.bill()
        );
    }
}

impl Question {
    fn answers(self, result: &Value) -> BTreeMap<String, String> {
        let named = |name: &Value, answer: String| (name.as_str().unwrap().to_owned(), answer);
        if let Some(prompts) = result["prompts"].as_array() {
            return prompts.iter().map(|prompt| named(&prompt["case"], prompt["correct"].to_string())).collect();
        }
        let answer = |case: &Value| match self {
            Self::Scores => format!("{:.6?}", ["score", "delta"].map(|figure| case["aggregates"][figure].as_f64())),
            Self::Triggers => {
                let verdicts = items(&case["arms"]["with"]).iter().flat_map(|run| items(&run["graders"]));
                let triggers = verdicts.filter(|grader| grader["name"] == "fired" || grader["name"] == "quiet");
                triggers.filter(|grader| grader["passed"] == true).count().to_string()
            }
        };
        items(&result["cases"]).iter().map(|case| named(&case["name"], answer(case))).collect()
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
