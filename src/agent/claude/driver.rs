//! Sends a run's prompt and reads the CLI to its end, metering the cost and stopping the run when it must stop.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::control::{self, Control, HookCall};
use super::process::{INTERRUPT_GRACE, Process};
use super::silence::Silence;
use super::stream::{OutputReader, Received};
use super::{ending, saved_output};
use crate::agent::Job;
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{Kind, Transcript};
use crate::model::usage::Usage;
use crate::plugin;
use crate::workspace::RunFolder;

const SECOND: Duration = Duration::from_secs(1);

pub(super) struct RunDriver<'a> {
    job: &'a Job,
    folder: &'a RunFolder,
    process: &'a mut Process,
    stream: OutputReader<'a>,
    phase: RunPhase,
    /// Whole seconds in this phase. Time that we spend suspended is not counted.
    seconds: u32,
    silence: Silence,
    cut_short: Option<Ending>,
    cost: Usage,
    /// One entry for each unanswered question about the cost, with the hook call that waits for the answer.
    cost_questions: VecDeque<Option<HookCall>>,
    may_have_spent: bool,
    changed_model: bool,
    /// We let the main agent go on to a request that it has yet to make.
    request_allowed: bool,
    /// The CLI said that it is at work, so it will also say when it is idle.
    reports_idle: bool,
    /// How many Skill calls the probe's stop rule has seen.
    skill_calls_seen: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum RunPhase {
    /// The CLI starts up, and the prompt waits for the job's signal.
    Holding,
    Running,
    /// The CLI was interrupted, and has yet to wind down.
    Interrupted,
    ReadingFinalCost,
    /// We stopped it and know what it cost.
    Stopped,
}

pub(super) struct DrivenRun {
    pub transcript: Transcript,
    /// `None` if the CLI ended by itself.
    pub cut_short: Option<Ending>,
    /// `None` if the run may have spent more than it reported.
    pub usage: Option<Usage>,
}

impl<'a> RunDriver<'a> {
    pub fn new(job: &'a Job, folder: &'a RunFolder, process: &'a mut Process, stream: OutputReader<'a>) -> Self {
        Self {
            job,
            folder,
            process,
            stream,
            phase: RunPhase::Holding,
            seconds: 0,
            silence: Silence::default(),
            cut_short: None,
            cost: Usage::default(),
            cost_questions: VecDeque::new(),
            may_have_spent: false,
            changed_model: false,
            request_allowed: false,
            reports_idle: false,
            skill_calls_seen: 0,
        }
    }

    pub async fn run(mut self) -> DrivenRun {
        let job = self.job;
        let mut clock = interval_at(Instant::now() + SECOND, SECOND);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.process.request(control::initialize_request());
        while self.phase != RunPhase::Stopped {
            let phase = self.phase;
            tokio::select! {
                biased;
                () = job.cancel.cancelled(), if self.cut_short.is_none() => self.stop(Ending::Lost(Loss::Interrupted)),
                () = job.start.wait(), if phase == RunPhase::Holding => self.send_prompt(),
                _ = clock.tick(), if phase != RunPhase::Holding => {
                    if phase != RunPhase::Running && SECOND * (self.seconds + 1) >= INTERRUPT_GRACE {
                        break;
                    }
                    self.count_second();
                }
                line = self.process.line() => {
                    let handled = match line {
                        Ok(None) => break,
                        Ok(Some(line)) => self.handle_line(line).await,
                        Err(loss) => Err(loss),
                    };
                    if let Err(loss) = handled {
                        self.cut_short.get_or_insert(Ending::Lost(loss));
                        break;
                    }
                }
            }
            if self.phase != phase {
                self.seconds = 0;
                clock.reset();
            }
        }
        let transcript = self.stream.transcript;
        let knows_cost = self.phase == RunPhase::Stopped || !self.may_have_spent || ending::is_finished(&transcript);
        DrivenRun { transcript, cut_short: self.cut_short, usage: knows_cost.then_some(self.cost) }
    }

    /// The CLI attaches the file behind an `@path` in a message's last block, from anywhere. An empty last block stops
    /// that and is not sent on. A slash command must be a plain string.
    fn send_prompt(&mut self) {
        let text = &self.job.case.task.prompt;
        if text.starts_with('/') {
            self.process.say(json!(text));
        } else {
            self.process.say(json!([{"type": "text", "text": text}, {"type": "text", "text": ""}]));
        }
        self.phase = RunPhase::Running;
    }

    fn count_second(&mut self) {
        self.seconds += 1;
        if self.phase != RunPhase::Running {
            return;
        }
        self.silence.count_second();
        let limit = self.job.case.task.timeout_seconds;
        if self.seconds >= limit {
            self.stop(ending::timeout(&self.stream.transcript, limit, self.silence.longest()));
        }
        // A slow hook of the plugin can hold up a request that we allowed.
        if self.request_allowed {
            self.stop_if_budget_is_spent();
        }
        // Nothing in the stream says when a subagent's response has ended.
        if self.may_have_spent && self.cost_questions.is_empty() {
            self.ask_cost(None);
        }
    }

    async fn handle_line(&mut self, json: String) -> Result<(), Loss> {
        let skills = || self.job.plugins.iter().flat_map(|snapshot| snapshot.plugin.skills());
        let json = plugin::with_original_allowed_tools(json, |called| skills().find(|skill| skill.answers_to(called)));
        match self.stream.feed(json)? {
            Received::Token => self.silence.note_token(),
            Received::Events(added) => {
                for index in added {
                    self.handle_event(index);
                }
            }
            Received::Control(control) => self.handle_control(control).await,
        }
        Ok(())
    }

    fn handle_event(&mut self, index: usize) {
        let transcript = &self.stream.transcript;
        let kind = &transcript.events()[index].kind;
        self.silence.note_event(kind);
        match kind {
            Kind::Requesting => {
                self.may_have_spent = true;
                // No hook comes before the CLI continues a response that was cut off.
                if !std::mem::take(&mut self.request_allowed) {
                    self.stop_if_budget_is_spent();
                }
            }
            // A fallback that nobody answers ends as the error that caused it, which says more.
            Kind::ModelChanged { .. } => self.changed_model = true,
            Kind::Responding if self.changed_model => self.stop_for(ending::model_change(transcript)),
            Kind::ToolResult { call, text, is_error: true } if is_bash_call(transcript, call) => {
                self.stop_for(ending::sandbox_failure(text));
            }
            Kind::Allowance(allowance) => self.stop_for(self.job.meter.record_allowance(*allowance).err()),
            Kind::Responded(_) => self.ask_cost(None),
            retry @ Kind::Retry { .. } => match ending::hopeless(retry) {
                Some(loss) => self.stop(Ending::Lost(loss)),
                None => self.stop_if_budget_is_spent(),
            },
            Kind::Finish(finish) => {
                self.record_cost(finish.usage);
                // Background subagents may still be at work, and their hooks need our replies.
                if !self.reports_idle {
                    self.wind_down();
                }
            }
            _ => {}
        }
    }

    async fn handle_control(&mut self, control: Control) {
        match control {
            Control::Initialized => self.job.observer.on_ready(),
            Control::Working => self.reports_idle = true,
            Control::Idle if self.reports_idle => self.wind_down(),
            Control::Hook(call) => {
                self.silence.note_hook(&call);
                self.ask_cost(Some(*call));
            }
            Control::Cost(cost) => {
                self.record_cost(cost.unwrap_or_default());
                if let Some(call) = self.cost_questions.pop_front().flatten() {
                    self.answer_hook(&call).await;
                }
                if self.phase == RunPhase::ReadingFinalCost && self.cost_questions.is_empty() {
                    self.phase = RunPhase::Stopped;
                }
            }
            Control::Idle | Control::Other => {}
        }
    }

    fn ask_cost(&mut self, waiting: Option<HookCall>) {
        self.process.request(control::cost_request());
        self.cost_questions.push_back(waiting);
    }

    fn record_cost(&mut self, total: Usage) {
        self.cost = self.cost.max(total);
        self.job.meter.record_cost(self.cost);
    }

    /// Lets the CLI go on, or stops the run. A stopped run gets no reply, so it cannot reach its next request.
    async fn answer_hook(&mut self, call: &HookCall) {
        if self.is_decided().await {
            self.stop(Ending::Decided);
        }
        if self.job.cancel.is_cancelled() {
            self.stop(Ending::Lost(Loss::Interrupted));
        }
        if call.is_failure() && call.agent_id.is_some() {
            self.stop_for(ending::subagent_failure(call, &self.stream.transcript));
        }
        let leads_to_request = !call.is_failure() && (!call.is_stop() || self.has_plugin_hook(&call.event));
        if leads_to_request {
            self.stop_if_budget_is_spent();
        }
        if self.phase == RunPhase::Running {
            self.may_have_spent = true;
            self.request_allowed |= leads_to_request && call.agent_id.is_none();
            self.process.reply(&call.id, call.reply(saved_output::copy_for_agent(call, self.folder)));
        }
    }

    /// Whether a hook of the plugin has run for this event.
    fn has_plugin_hook(&self, event: &str) -> bool {
        let is_for_event = |kind: &Kind| matches!(kind, Kind::HookStarted { name, .. } if name.starts_with(event));
        self.stream.transcript.kinds().any(is_for_event)
    }

    /// Whether this is a probe that has its answer.
    async fn is_decided(&mut self) -> bool {
        let Some(rule) = self.job.stop_rule.clone() else { return false };
        let skill_calls = self.stream.transcript.calls().filter(|call| call.skill().is_some());
        let inputs: Vec<Value> = skill_calls.map(|call| call.input.clone()).collect();
        if inputs.len() == self.skill_calls_seen {
            return false;
        }
        self.skill_calls_seen = inputs.len();
        spawn_blocking(move || rule(&inputs)).await.unwrap_or_default()
    }

    fn stop_if_budget_is_spent(&mut self) {
        if self.job.meter.is_spent() {
            self.stop(Ending::Lost(Loss::Budget));
        }
    }

    fn stop_for(&mut self, loss: Option<Loss>) {
        if let Some(loss) = loss {
            self.stop(Ending::Lost(loss));
        }
    }

    /// The first reason to stop stands.
    fn stop(&mut self, ending: Ending) {
        if self.cut_short.is_some() {
            return;
        }
        self.cut_short = Some(ending);
        if self.may_have_spent {
            self.process.interrupt();
            self.phase = RunPhase::Interrupted;
        } else {
            self.phase = RunPhase::Stopped;
        }
    }

    /// The CLI has nothing more to do. Closing its input would release the hooks that a stopped run waits for.
    fn wind_down(&mut self) {
        match self.phase {
            RunPhase::Running => self.process.close(),
            RunPhase::Interrupted => {
                self.ask_cost(None);
                self.phase = RunPhase::ReadingFinalCost;
            }
            RunPhase::Holding | RunPhase::ReadingFinalCost | RunPhase::Stopped => {}
        }
    }
}

fn is_bash_call(transcript: &Transcript, id: &str) -> bool {
    transcript.calls().any(|call| call.id == id && call.tool == "Bash")
}
