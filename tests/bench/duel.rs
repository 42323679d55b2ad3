//! Both tools answer one question about one plugin. The figures are wall time, model calls and input tokens.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::desk::{Desk, Edit};
use crate::support::{Invocation, Lab};
use crate::{OWED_AT_JOBS, Options};

pub const REFERENCE_JOBS: usize = 8;
const FLAGS: &str = "plugin --trust-plugin --judge-model haiku --json result.json --allow-tools Write";
/// Paths and dates in the prompts move the token count by a little.
const TOKEN_SLACK: f64 = 0.98;

#[derive(Clone, Copy)]
pub struct Duel {
    pub desk: Desk,
    pub runs: usize,
    /// skilldelta's concurrency, where the scenario fixes it.
    pub jobs: Option<usize>,
    /// Made after skilldelta has run the suite once. Without one, its store is empty.
    pub edit: Option<Edit>,
    pub question: Question,
    pub owed: Option<Owed>,
}

/// The least ratios of the reference's figures to ours.
#[derive(Clone, Copy)]
pub struct Owed {
    pub speed: f64,
    pub tokens: f64,
}

#[derive(Clone, Copy)]
pub enum Question {
    /// Each case's score and Δ.
    Scores,
    /// Per case, in how many runs the skill did as its grader expects.
    Triggers,
}

struct Lap {
    seconds: f64,
    calls: usize,
    tokens: usize,
    answers: BTreeMap<String, String>,
}

impl Duel {
    /// Prints the figures, and says whether all that is owed holds.
    pub fn fight(self, options: &Options) -> bool {
        let runs = options.runs.unwrap_or(self.runs);
        let our_flags = format!("--runs {runs} -j {}", self.jobs.unwrap_or(options.jobs));
        let (our_command, their_arms) = match self.question {
            Question::Scores => ("run --reuse", ""),
            Question::Triggers => ("triggers", "--ablation none"),
        };
        let [their_lab, our_lab] = [(); 2].map(|()| self.desk.set_up(options.pace));
        if let Some(edit) = self.edit {
            let make = |edit: Edit| [&their_lab, &our_lab].map(|lab| edit.make(lab));
            for earlier in edit.earlier() {
                make(earlier);
            }
            Lap::time(&our_lab, our_lab.skilldelta("run --reuse").args(&our_flags), Question::Scores);
            make(edit);
        }

        let reference = format!("plugin eval --no-publish --runs {runs} -j {REFERENCE_JOBS} {their_arms}");
        let theirs = Lap::time(&their_lab, their_lab.claude(&reference), self.question);
        theirs.print("reference");
        let ours = Lap::time(&our_lab, our_lab.skilldelta(our_command).args(&our_flags), self.question);
        ours.print("skilldelta");

        let (speed, tokens) = (theirs.seconds / ours.seconds, theirs.tokens as f64 / ours.tokens as f64);
        let saving = if ours.calls == 0 { "no model call".to_owned() } else { format!("{tokens:.2}x fewer tokens") };
        let owed = self.owed.map(|owed| format!(" (owed {}x and {}x)", owed.speed, owed.tokens)).unwrap_or_default();
        println!("  {speed:.1}x faster, {saving}{owed}");
        let agree = ours.answers == theirs.answers && ours.answers.len() == self.desk.cases;
        if !agree {
            println!("  the answers DIFFER\n  reference  {:?}\n  skilldelta {:?}", theirs.answers, ours.answers);
        }
        let speed_is_owed = options.judges_speed() && (self.jobs.is_some() || options.jobs >= OWED_AT_JOBS);
        let met = |owed: Owed| tokens >= owed.tokens * TOKEN_SLACK && (!speed_is_owed || speed >= owed.speed);
        agree && self.owed.is_none_or(met)
    }
}

impl Lap {
    fn time(lab: &Lab, command: Invocation, question: Question) -> Self {
        let command = command.args(FLAGS).patience(Duration::from_hours(1));
        let started = Instant::now();
        let outcome = command.run();
        let seconds = started.elapsed().as_secs_f64();
        assert!(lab.path("result.json").exists(), "no result was written: {outcome}");
        let answers = question.answers(&lab.json("result.json"));
        fs::remove_file(lab.path("result.json")).unwrap();
        let requests = lab.model.take_requests();
        Self { seconds, calls: requests.len(), tokens: requests.iter().map(|each| each.input_tokens).sum(), answers }
    }

    fn print(&self, tool: &str) {
        println!("  {tool:10} {:7.2} s {:5} calls {:10} tokens", self.seconds, self.calls, self.tokens);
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
