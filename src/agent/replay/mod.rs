//! An agent that plays recordings at about a model's pace. It starts no process and asks no model.

mod overlap;
mod recorded;

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub use self::overlap::RULE;
pub use self::recorded::{RecordedRun, RecordedVote};

use self::overlap::Choice;
use crate::agent::{Agent, Job, ModelClient, ModelReply, ModelRequest, RunOutput};
use crate::model::evidence::Evidence;
use crate::model::identity::{Identity, SetupError};
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{Draft, Kind, Line, Output, Transcript};
use crate::model::usage::Usage;

const FIRST_TOKEN: Duration = Duration::from_millis(300);
const NEXT_TOKEN: Duration = Duration::from_millis(35);
/// A prompt that shares more than this percentage of its words with a recorded one gets that one's replies.
const LIGHT_EDIT: usize = 60;
const NO_MODEL: &str = "the demo has no model, and no answer to this request was recorded";

pub struct Replay {
    takes: Vec<RecordedRun>,
}

impl Replay {
    pub fn new(takes: Vec<RecordedRun>) -> Self {
        Self { takes }
    }

    fn take(&self, prompt: &str, has_plugin: bool, fired: Option<&str>) -> Option<RecordedRun> {
        let mut of_arm = self.takes.iter().filter(|take| take.has_plugin == has_plugin);
        let likeness = |take: &&RecordedRun| overlap::likeness(&take.prompt, prompt);
        let nearest = of_arm.clone().max_by_key(likeness).filter(|take| likeness(take) > LIGHT_EDIT);
        let fits = |take: &&RecordedRun| {
            nearest.is_some_and(|nearest| nearest.prompt == take.prompt) && take.fired.as_deref() == fired
        };
        of_arm.clone().find(fits).cloned().or_else(|| Some(of_arm.next()?.improvised(fired)))
    }

    async fn play(&self, job: Job) -> RunOutput {
        let (prompt, has_plugin) = (&job.case.task.prompt, !job.plugins.is_empty());
        let choice = overlap::choose(prompt, job.plugins.iter().flat_map(|snapshot| snapshot.plugin.skills()));
        let Some(take) = self.take(prompt, has_plugin, choice.as_ref().map(|choice| choice.skill.id.as_str())) else {
            return Loss::Setup("the demo has no recording of this arm".into()).into();
        };
        let mut playback = Playback { job: &job, transcript: Transcript::default(), started: Instant::now() };
        if has_plugin {
            playback.print(
                json!({"type": "system", "subtype": "informational", "content": explain(choice.as_ref())}).to_string(),
            );
        }
        let ending =
            job.cancel.run_until_cancelled(playback.play(&take)).await.unwrap_or(Ending::Lost(Loss::Interrupted));
        let mut evidence = Evidence { transcript: playback.transcript, ..Evidence::default() };
        if ending == Ending::Completed {
            (evidence.files, evidence.mock_calls) = (take.workspace(), take.mock_calls);
        }
        RunOutput { ending, evidence, usage: Some(Usage::default()), opened: Default::default(), kept: None }
    }
}

fn explain(choice: Option<&Choice>) -> String {
    match choice {
        Some(choice) => format!("Replay: shares {}", choice.shared.join(", ")),
        None => "Replay: no two words shared".to_owned(),
    }
}

struct Playback<'a> {
    job: &'a Job,
    transcript: Transcript,
    started: Instant,
}

impl Playback<'_> {
    async fn play(&mut self, take: &RecordedRun) -> Ending {
        self.job.observer.on_ready();
        self.job.start.wait().await;
        for json in take.lines.iter().map(|line| line.get().to_owned()) {
            let coming = Transcript::from_iter([Line { at_ms: 0, json: json.clone() }]);
            for event in coming.events().iter().filter(|event| event.parent.is_none()) {
                match &event.kind {
                    Kind::Responding => sleep(FIRST_TOKEN).await,
                    Kind::Text(text) => self.stream(text).await,
                    _ => {}
                }
            }
            self.print(json);
            if coming.kinds().any(|kind| matches!(kind, Kind::ToolResult { .. })) && self.is_decided().await {
                return Ending::Decided;
            }
        }
        Ending::Completed
    }

    async fn stream(&self, text: &str) {
        for token in text.split_inclusive(' ') {
            self.job.observer.on_output(Output::Delta(Draft::Text, token.to_owned()), &mut std::iter::empty());
            sleep(NEXT_TOKEN).await;
        }
    }

    fn print(&mut self, json: String) {
        let line = Line { at_ms: self.started.elapsed().as_millis() as u32, json };
        let events = self.transcript.push(line.clone());
        self.job.observer.on_output(Output::Line(line), &mut events.iter().map(|event| &event.kind));
    }

    /// Whether this is a probe that has its answer.
    async fn is_decided(&self) -> bool {
        let Some(rule) = self.job.stop_rule.clone() else { return false };
        let skill_calls = self.transcript.calls().filter(|call| call.skill().is_some());
        let inputs: Vec<Value> = skill_calls.map(|call| call.input.clone()).collect();
        !inputs.is_empty() && spawn_blocking(move || rule(&inputs)).await.unwrap_or_default()
    }
}

impl Agent for Replay {
    fn identify(&self) -> BoxFuture<'_, Result<Identity, SetupError>> {
        let opening = self.takes.iter().flat_map(|take| &take.lines).take(1);
        let opening: Transcript = opening.map(|line| Line { at_ms: 0, json: line.get().to_owned() }).collect();
        let cli_version = opening.init().map(|init| init.version.clone()).unwrap_or_default();
        Box::pin(async { Ok(Identity { cli_version, host: "offline".into(), ..Identity::default() }) })
    }

    fn run(&self, job: Job) -> BoxFuture<'_, RunOutput> {
        Box::pin(self.play(job))
    }
}

impl ModelClient for Replay {
    /// Only repeats a recorded verdict. Anything else is left ungraded, as when a judge is down.
    fn ask<'a>(&'a self, ask: &'a ModelRequest, _: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        let mut rulings = self.takes.iter().flat_map(|take| &take.ruling);
        let is_asked = |criteria: &str| ask.text.contains(&format!(">\n{criteria}\n<"));
        let ruling = rulings.find(|ruling| is_asked(&ruling.criteria) && ask.text.contains(&ruling.reply));
        let text = ruling.map(|ruling| {
            format!("{}\nScripted: {}", if ruling.vote.passed { "PASS" } else { "FAIL" }, ruling.vote.reason)
        });
        Box::pin(async { ModelReply { text: text.ok_or_else(|| Loss::Api(NO_MODEL.into())), usage: Usage::default() } })
    }
}
