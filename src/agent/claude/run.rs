//! One agent run, from an empty folder to the evidence that it leaves.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::confinement::Confinement;
use super::preflight::Ready;
use super::process::{INTERRUPT_GRACE, Process};
use super::servers::ServerSet;
use super::stream::Stream;
use super::{ending, scaffold, touched};
use crate::agent::{Job, RunOutput, StopRule};
use crate::model::evidence::Evidence;
use crate::model::grader::SKILL_TOOL;
use crate::model::js;
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{Kind, Transcript};
use crate::model::usage::Usage;
use crate::os::lock;
use crate::os::relay::{Connection, Relay};
use crate::suite;
use crate::workspace::RunFolder;

/// The relay name of a probe's hook. No server id is empty.
const PROBE_HOOK: &str = "";

pub(super) async fn run(ready: Arc<Ready>, job: Job) -> Result<RunOutput, Loss> {
    if let Some(Err(why)) = suite::scaffold_script(&job.case).filter(|_| job.grants.scaffold) {
        return Err(Loss::Setup(format!("scaffold failed: {why}")));
    }
    let job = Arc::new(job);
    let folder = blocking(&job, |job| {
        let mut folder = RunFolder::bare(&job.scratch, job.keep_temp)?;
        folder.stage(&job.case, &job.inputs, &job.plugins, job.grants.servers, &job.scratch)?;
        Ok(folder)
    })
    .await?;
    let scaffold = match job.case.task.scaffold_script.as_ref().filter(|_| job.grants.scaffold) {
        Some(script) => Some(scaffold::run(&ready, &folder.case.join(script), &folder, &job.cancel).await?),
        None => None,
    };
    let (folder, before) = blocking(&job, |_| folder.listing().map(|listing| (folder, listing))).await?;

    let relay = Relay::listen(folder.root.join("relay"), ready.helper.clone()).map_err(setup)?;
    let servers = ServerSet::new(&job, &folder, &relay);
    let command = command(&ready, &job, &folder, &servers, &relay).map_err(setup)?;
    let mut process = Process::spawn(command, ready.secrets.clone())
        .map_err(|error| Loss::Blocked(format!("claude could not be started: {error}")))?;
    let decided = CancellationToken::new();
    let mut stream = Stream::new(&*job.observer, &ready.secrets);
    let cut_short = tokio::select! {
        cut_short = converse(&job, &mut process, &mut stream, &decided) => cut_short,
        never = answer_relays(&job, &relay, &decided) => match never {},
    };
    let transcript = stream.transcript;
    let exit = process.end().await;
    if let Some(mut scaffold) = scaffold {
        scaffold.end().await.map_err(setup)?;
    }

    let ending = match cut_short.unwrap_or_else(|| ending::natural(&transcript, &exit)) {
        Ending::Completed if decided.is_cancelled() => Ending::Decided,
        other => other,
    };
    blocking(&job, move |job| {
        let logs = servers.logs(&ready.secrets).chain([("claude".to_owned(), exit.stderr)]);
        let logs = logs.filter(|(_, text)| !text.trim().is_empty()).collect();
        Ok(gather(&ready, job, &folder, &before, ending, Evidence { transcript, logs, ..Evidence::default() }))
    })
    .await
}

fn setup(error: io::Error) -> Loss {
    Loss::Setup(format!("cannot prepare the run: {error}"))
}

async fn blocking<T: Send + 'static>(
    job: &Arc<Job>,
    work: impl FnOnce(&Job) -> io::Result<T> + Send + 'static,
) -> Result<T, Loss> {
    let job = job.clone();
    spawn_blocking(move || work(&job)).await.map_err(io::Error::other).flatten().map_err(setup)
}

fn command(ready: &Ready, job: &Job, folder: &RunFolder, servers: &ServerSet, relay: &Relay) -> io::Result<Command> {
    let task = &job.case.task;
    let confinement = Confinement::new(job, folder);
    let mut settings = confinement.settings(&ready.environment);
    if job.stop_rule.is_some() {
        let hook = shlex::try_join(relay.argv(PROBE_HOOK).iter().map(String::as_str)).map_err(io::Error::other)?;
        let on_skill = json!([{"matcher": SKILL_TOOL, "hooks": [{"type": "command", "command": hook}]}]);
        settings.insert("hooks".into(), json!({"PostToolUse": on_skill, "PostToolUseFailure": on_skill}));
    }
    let mut command = ready.command(folder, settings)?;
    command.envs(&task.env).env("CLAUDE_CODE_SHELL_PREFIX", folder.shell_prefix());
    command.args(["--include-partial-messages", "--include-hook-events", "--permission-mode", "dontAsk"]);
    command.args(["--max-turns", &task.max_turns.to_string(), "--tools", &confinement.tools()]);
    for plugin in &folder.plugins {
        command.arg("--plugin-dir").arg(plugin);
    }
    // Texts go in files: an argument has a size limit, and other users can read it.
    let mut pass_file = |flag: &str, name: &str, contents: &[u8]| {
        command.arg(flag).arg(folder.root.join(name));
        fs::write(folder.root.join(name), contents)
    };
    if !servers.config.is_empty() {
        pass_file("--mcp-config", "mcp.json", json!({"mcpServers": servers.config}).to_string().as_bytes())?;
    }
    if let Some(text) = &task.append_system_prompt {
        pass_file("--append-system-prompt-file", "system.txt", text.as_bytes())?;
    }
    if let Some(history) = &task.history_file {
        pass_file("--resume", "history.jsonl", &fs::read(folder.case.join(history))?)?;
    }
    command.args(job.model.iter().map(|model| format!("--model={model}")));
    Ok(command)
}

/// The CLI attaches the file behind an `@path` in a message's last block, from anywhere. An empty last block stops
/// that and is not sent on. A slash command must be a plain string.
fn prompt(text: &str) -> Value {
    if text.starts_with('/') {
        json!(text)
    } else {
        json!([{"type": "text", "text": text}, {"type": "text", "text": ""}])
    }
}

/// Reads the child to its end. Returns the ending if we cut the run short.
async fn converse(
    job: &Job,
    process: &mut Process,
    stream: &mut Stream<'_>,
    decided: &CancellationToken,
) -> Option<Ending> {
    let seconds = job.case.task.timeout_seconds;
    let mut deadline = pin!(awake_for(seconds));
    let mut cut_short = None;
    let mut requested = false;
    process.say(prompt(&job.case.task.prompt));
    loop {
        let mut reason = None;
        tokio::select! {
            line = process.line() => match line.and_then(|line| line.map(|line| stream.feed(line)).transpose()) {
                Ok(None) => return cut_short,
                Err(loss) => return cut_short.or(Some(Ending::Lost(loss))),
                Ok(Some(events)) => {
                    for event in events {
                        match &event.kind {
                            // Background subagents may still be at work; the CLI exits when they are done.
                            Kind::Finish(_) => process.close(),
                            // Our hook could not stop the agent, as when a subagent fired the skill.
                            Kind::Requesting if decided.is_cancelled() => reason = Some(Ending::Decided),
                            Kind::Requesting => requested = true,
                            other => reason = reason.or(ending::hopeless(other).map(Ending::Lost)),
                        }
                    }
                }
            },
            () = job.cancel.cancelled(), if cut_short.is_none() => reason = Some(Ending::Lost(Loss::Interrupted)),
            () = &mut deadline => match cut_short {
                Some(_) => return cut_short,
                None => reason = Some(ending::timeout(&stream.transcript, seconds)),
            },
        }
        if reason.is_some() && cut_short.is_none() {
            cut_short = reason;
            deadline.set(awake_for(INTERRUPT_GRACE.as_secs() as u32));
            // Before its first request a run has no cost to report, and must not get to make one.
            if requested { process.interrupt() } else { process.terminate() }
        }
    }
}

/// Time that we spend suspended, with the child held up by its unread output, is not the run's.
async fn awake_for(seconds: u32) {
    for _ in 0..seconds {
        sleep(Duration::from_secs(1)).await;
    }
}

/// Serves the mocks, and a probe's hook, for as long as it is polled.
async fn answer_relays(job: &Job, relay: &Relay, decided: &CancellationToken) -> Infallible {
    let mut sessions = JoinSet::new();
    let skill_calls = Arc::default();
    while let Ok((name, connection)) = relay.accept().await {
        match (&job.stop_rule, &job.mocks) {
            (Some(rule), _) if name == PROBE_HOOK => {
                sessions.spawn(answer_hook(connection, rule.clone(), Arc::clone(&skill_calls), decided.clone()));
            }
            (_, Some(mocks)) => drop(sessions.spawn(mocks.clone().serve(name, connection))),
            _ => {}
        }
    }
    std::future::pending().await
}

/// Only a hook stops the agent for sure before its next request; an interrupt can lose that race.
async fn answer_hook(mut hook: Connection, rule: StopRule, calls: Arc<Mutex<Vec<Value>>>, decided: CancellationToken) {
    let mut payload = String::new();
    let _ = hook.read_to_string(&mut payload).await;
    lock(&calls).extend(js::parse_json::<Value>(&payload).ok().and_then(|event| event.get("tool_input").cloned()));
    let calls = lock(&calls).clone();
    if spawn_blocking(move || rule(&calls)).await.unwrap_or_default() {
        decided.cancel();
        let _ = hook.write_all(b"{\"continue\":false}\n").await;
    }
}

fn gather(
    ready: &Ready,
    job: &Job,
    folder: &RunFolder,
    before: &BTreeSet<String>,
    mut ending: Ending,
    mut evidence: Evidence,
) -> RunOutput {
    let asked: Vec<&str> = job.case.graders.iter().filter_map(|grader| grader.check.file()).collect();
    match folder.collect(before, &asked) {
        Ok(files) => evidence.files = files,
        Err(error) => ending = Ending::Lost(Loss::Setup(format!("cannot read the run's workspace: {error}"))),
    }
    ready.tidy(folder);
    RunOutput {
        ending,
        usage: usage(&evidence.transcript),
        opened: touched::opened(&evidence.transcript, &job.plugins, folder),
        kept: job.keep_temp.then(|| folder.root.clone()),
        evidence,
    }
}

fn usage(transcript: &Transcript) -> Option<Usage> {
    if ending::is_finished(transcript) {
        transcript.finish().map(|finish| finish.usage)
    } else {
        (!transcript.kinds().any(|kind| *kind == Kind::Requesting)).then(Usage::default)
    }
}
