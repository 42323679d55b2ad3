//! An agent that plays a script in process, in the CLI's stream format, so that the engine and the store are real and
//! nothing depends on a child process or a clock.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use skilldelta::agent::{Agent, Job, ModelClient, ModelReply, ModelRequest, RunOutput};
use skilldelta::engine::{Budget, Services};
use skilldelta::model::evidence::{Evidence, File};
use skilldelta::model::identity::{Identity, Login, SetupError};
use skilldelta::model::run::{Ending, Loss};
use skilldelta::model::transcript::{Draft, Line, Output};
use skilldelta::model::usage::Usage;
use skilldelta::os::Helper;
use tokio_util::sync::CancellationToken;

const VERSION: &str = "2.1.358";
const COST: Usage = Usage { usd: 0.03, tokens: 9000, cache_read: 0, cache_write: 0 };

pub enum Step {
    Line(Value),
    /// Streams more of a reply.
    Token(String),
    Wait(Duration),
    /// Until the run is stopped.
    Hold,
    Lose(Loss),
    /// As the first step: the model that the run reports.
    AnswerAs(&'static str),
}

pub type Script = Box<dyn Iterator<Item = Step> + Send>;

pub struct Actor(pub fn(&Job) -> Script);

impl Actor {
    pub fn services(self, data_dir: std::path::PathBuf, budget_usd: f64) -> Services {
        let actor = Arc::new(self);
        Services {
            agent: actor.clone(),
            model_client: actor,
            helper: Helper { program: env!("CARGO_BIN_EXE_skilldelta").into() },
            budget: Budget::new(Some(budget_usd)),
            data_dir,
            store_dir: None,
            store_limit: skilldelta::store::DEFAULT_LIMIT,
        }
    }

    async fn play(&self, job: Job) -> RunOutput {
        job.observer.on_ready();
        if job.cancel.run_until_cancelled(job.start.wait()).await.is_none() {
            return Loss::Interrupted.into();
        }
        let plugins = || job.plugins.iter().map(|snapshot| &snapshot.plugin);
        let mut steps = self.0(&job).peekable();
        let model = if let Some(Step::AnswerAs(model)) = steps.peek() { Some(*model) } else { job.model.as_deref() };
        let init = json!({
            "type": "system", "subtype": "init", "model": model.unwrap_or("claude-test"),
            "claude_code_version": VERSION, "cwd": "/run/cwd",
            "plugins": plugins().map(|plugin| json!({"name": plugin.name})).collect::<Vec<_>>(),
            "skills": plugins().flat_map(|plugin| plugin.skills()).map(|skill| &skill.id).collect::<Vec<_>>(),
        });
        let result = json!({"type": "result", "total_cost_usd": COST.usd});
        let (mut evidence, mut ending) = (Evidence::default(), Ending::Completed);
        for step in [Step::Line(init)].into_iter().chain(steps).chain([Step::Line(result)]) {
            match step {
                Step::Line(value) => {
                    let line = Line { at_ms: 100 * evidence.transcript.lines().len() as u32, json: value.to_string() };
                    let events = evidence.transcript.push(line.clone());
                    job.observer.on_output(Output::Line(line), &mut events.iter().map(|event| &event.kind));
                }
                Step::Token(text) => job.observer.on_output(Output::Delta(Draft::Text, text), &mut std::iter::empty()),
                Step::Wait(time) => tokio::time::sleep(time).await,
                Step::Hold => job.cancel.cancelled().await,
                Step::AnswerAs(_) => {}
                Step::Lose(loss) => ending = Ending::Lost(loss),
            }
            if job.cancel.is_cancelled() {
                ending = Ending::Lost(Loss::Interrupted);
                break;
            }
        }
        for call in evidence.transcript.calls().filter(|call| call.tool == "Write") {
            let [path, content] = ["file_path", "content"].map(|key| call.input[key].as_str().unwrap());
            let path = path.trim_start_matches("/run/cwd/").to_owned();
            evidence.files.entries.insert(path.clone(), File::Contents(content.as_bytes().into()));
            evidence.files.created.push(path);
        }
        RunOutput { ending, evidence, usage: Some(COST), opened: Default::default(), kept: None }
    }
}

impl Agent for Actor {
    fn identify(&self) -> BoxFuture<'_, Result<Identity, SetupError>> {
        let (cli_version, login, host) = (VERSION.into(), Login::ApiKey, "api.example".into());
        Box::pin(async move { Ok(Identity { cli_version, login, host, ..Identity::default() }) })
    }

    fn run(&self, job: Job) -> BoxFuture<'_, RunOutput> {
        Box::pin(self.play(job))
    }
}

impl ModelClient for Actor {
    /// Answers with what the question holds between « and », and without that as a judge who is not pleased.
    fn ask<'a>(&'a self, ask: &'a ModelRequest, _: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        let dictated = ask.text.split(['«', '»']).nth(1).map(|text| text.replace('\'', "\""));
        let text = Ok(dictated.unwrap_or("FAIL\nIt never thanks the author.".into()));
        Box::pin(async { ModelReply::new(text, Usage::default()) })
    }
}

/// One call of the model, which answers with these lines.
pub fn turn(said: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let event = |event: Value| Step::Line(json!({"type": "stream_event", "event": event}));
    let opening = [system("status", json!({"status": "requesting"})), event(json!({"type": "message_start"}))];
    let closing = event(json!({"type": "message_delta", "usage": {"input_tokens": 2900, "output_tokens": 100}}));
    opening.into_iter().chain(said).chain([closing]).collect()
}

pub fn system(subtype: &str, mut fields: Value) -> Step {
    (fields["type"], fields["subtype"]) = (json!("system"), json!(subtype));
    Step::Line(fields)
}

pub fn message(role: &str, block: Value, parent: Option<&str>) -> Step {
    Step::Line(json!({"type": role, "parent_tool_use_id": parent, "message": {"content": [block]}}))
}

pub fn says(text: &str) -> Step {
    message("assistant", json!({"type": "text", "text": text}), None)
}

pub fn calls(id: &str, tool: &str, input: Value) -> Step {
    message("assistant", json!({"type": "tool_use", "id": id, "name": tool, "input": input}), None)
}

pub fn returns(id: &str, text: &str, is_error: bool) -> Step {
    message("user", json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}), None)
}

/// Fires the first skill whose description holds the prompt's last word, and then writes a proper report.
pub fn author(job: &Job) -> Script {
    let word = job.case.task.prompt.rsplit(' ').next().unwrap().trim_matches(|c: char| !c.is_alphanumeric());
    let mut skills = job.plugins.iter().flat_map(|snapshot| snapshot.plugin.skills());
    let skill = skills.find(|skill| skill.listed && skill.description.as_ref().is_some_and(|text| text.contains(word)));
    let (report, reply) = match skill {
        Some(_) => ("WORDS: 6\nRESULT: FAIL\n", "The draft has **6 words**, well short of the minimum."),
        None => ("Looks fine.\n", "I have put some notes in `report.md`."),
    };
    let mut steps = Vec::new();
    if let Some(skill) = skill {
        steps.extend(turn([calls("s", "Skill", json!({"skill": skill.id}))]));
        steps.push(returns("s", "Launching skill", false));
    }
    steps.extend(turn([calls("w", "Write", json!({"file_path": "/run/cwd/report.md", "content": report}))]));
    steps.push(returns("w", "File created", false));
    steps.extend(turn([says(reply)]));
    Box::new(steps.into_iter())
}
