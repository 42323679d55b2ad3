//! An agent that plays recordings at about a model's pace. It starts no process and asks no model.

mod overlap;
mod recorded;

use std::collections::BTreeSet;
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
    recordings: Vec<RecordedRun>,
}

impl Replay {
    pub fn new(recordings: Vec<RecordedRun>) -> Self {
        Self { recordings }
    }

    /// The recording of the most similar prompt with the same skill fired, or else a made-up one.
    fn recording_for(&self, prompt: &str, has_plugin: bool, fired: Option<&str>) -> Option<RecordedRun> {
        let mut of_arm = self.recordings.iter().filter(|recording| recording.has_plugin == has_plugin);
        let likeness = |recording: &&RecordedRun| overlap::likeness(&recording.prompt, prompt);
        let nearest = of_arm.clone().max_by_key(likeness).filter(|recording| likeness(recording) > LIGHT_EDIT);
        let fits = |recording: &&RecordedRun| {
            nearest.is_some_and(|nearest| nearest.prompt == recording.prompt) && recording.fired.as_deref() == fired
        };
        of_arm.clone().find(fits).cloned().or_else(|| Some(of_arm.next()?.made_up(fired)))
    }

    async fn play(&self, job: Job) -> RunOutput {
        let (prompt, has_plugin) = (&job.case.task.prompt, !job.plugins.is_empty());
        let choice = overlap::choose(prompt, job.plugins.iter().flat_map(|snapshot| snapshot.plugin.skills()));
        let Some(recording) =
            self.recording_for(prompt, has_plugin, choice.as_ref().map(|choice| choice.skill.id.as_str()))
        else {
            return Loss::Setup("the demo has no recording of this arm".into()).into();
        };
        let mut playback = Playback { job: &job, transcript: Transcript::default(), started: Instant::now() };
        if has_plugin {
            playback.print(
                json!({"type": "system", "subtype": "informational", "content": explain(choice.as_ref())}).to_string(),
            );
        }
        let ending =
            job.cancel.run_until_cancelled(playback.play(&recording)).await.unwrap_or(Ending::Lost(Loss::Interrupted));
        let mut evidence = Evidence { transcript: playback.transcript, ..Evidence::default() };
        if ending == Ending::Completed {
            evidence.files = recording.workspace();
            evidence.mock_calls = recording.mock_calls;
        }
        RunOutput { ending, evidence, usage: Some(Usage::default()), opened: BTreeSet::new(), kept: None }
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
    async fn play(&mut self, recording: &RecordedRun) -> Ending {
        self.job.observer.on_ready();
        self.job.start.wait().await;
        for json in recording.lines.iter().map(|line| line.get().to_owned()) {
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
        let opening = self.recordings.iter().flat_map(|recording| &recording.lines).take(1);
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
        let mut judged = self.recordings.iter().flat_map(|recording| &recording.judgement);
        let is_asked = |criteria: &str| ask.text.contains(&format!(">\n{criteria}\n<"));
        let judgement = judged.find(|judgement| is_asked(&judgement.criteria) && ask.text.contains(&judgement.reply));
        let text = judgement.map(|judgement| {
            format!("{}\nScripted: {}", if judgement.vote.passed { "PASS" } else { "FAIL" }, judgement.vote.reason)
        });
        Box::pin(async { ModelReply::new(text.ok_or_else(|| Loss::Api(NO_MODEL.into())), Usage::default()) })
    }
}
