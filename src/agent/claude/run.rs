//! One agent run, from an empty folder to the evidence that it leaves.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use serde_json::json;
use tokio::process::Command;
use tokio::task::{JoinSet, spawn_blocking};

use super::confinement::Confinement;
use super::control::REPORT_STATE;
use super::driver::{DrivenRun, RunDriver};
use super::preflight::{CheckedCli, STRICT_MCP};
use super::process::Process;
use super::servers::ServerSet;
use super::stream::OutputReader;
use super::{ending, exec_hooks, scaffold, touched};
use crate::agent::{Job, Priority, RunOutput};
use crate::model::evidence::Evidence;
use crate::model::run::{Ending, Loss};
use crate::model::usage::Usage;
use crate::os::relay::Relay;
use crate::suite;
use crate::workspace::{RunFolder, Staging};

pub(super) async fn run(ready: Arc<CheckedCli>, job: Arc<Job>) -> Result<RunOutput, Loss> {
    if job.grants.scaffold
        && let Some(Err(why)) = suite::scaffold_script(&job.case)
    {
        return Err(Loss::Setup(format!("scaffold failed: {why}")));
    }
    let for_staging = ready.clone();
    let mut folder = blocking(&job, move |job| {
        let Job { case, inputs, plugins, grants, keep_temp, scratch, .. } = job;
        let can_mount = for_staging.can_mount();
        let folder =
            RunFolder::stage(&Staging { case, inputs, plugins, grants, keep: *keep_temp, can_mount }, scratch)?;
        if for_staging.environment.key().is_none() {
            exec_hooks::give_run_home(plugins, &folder)?;
        }
        Ok(folder)
    })
    .await?;
    let scaffold = match &job.case.task.scaffold_script {
        Some(script) if job.grants.scaffold => {
            Some(scaffold::run(&ready, &folder.case.join(script), &folder, &job.cancel).await?)
        }
        _ => None,
    };
    let (folder, before) = blocking(&job, |job| {
        folder.stage_project(&job.plugins, &job.case.task.claude_md)?;
        let before = folder.listing()?;
        Ok((folder, before))
    })
    .await?;

    let relay = Relay::listen(folder.on_disk(&folder.root).join("relay"), ready.helper.clone()).map_err(setup)?;
    let servers = ServerSet::new(&job, &folder, &relay);
    let command = command(&ready, &job, &folder, &servers).map_err(setup)?;
    let mut process = Process::spawn(command, ready.secrets.clone())
        .map_err(|error| Loss::Blocked(format!("claude could not be started: {error}")))?;
    if job.priority == Priority::Low {
        process.lower_priority();
    }
    let driver = RunDriver::new(&job, &folder, &mut process, OutputReader::new(&*job.observer, &ready.secrets));
    let DrivenRun { transcript, cut_short, usage } = tokio::select! {
        end = driver.run() => end,
        never = serve_mocks(&job, &relay) => match never {},
    };
    let exit = process.end().await;
    if let Some(mut scaffold) = scaffold {
        scaffold.end().await.map_err(setup)?;
    }

    let ending = match cut_short.unwrap_or_else(|| ending::natural(&transcript, &exit)) {
        // A conversation that the CLI cannot resume is this case's fault, and must not end the batch.
        Ending::Lost(Loss::Blocked(why))
            if job.case.task.history_file.is_some() && transcript.init().is_none() && !why.contains(STRICT_MCP) =>
        {
            Ending::Lost(Loss::Setup(why))
        }
        lost @ Ending::Lost(_) => lost,
        other => ending::model_change(&transcript).map_or(other, Ending::Lost),
    };
    blocking(&job, move |job| {
        let logs = servers.logs(&ready.secrets).chain([("claude".to_owned(), exit.stderr)]);
        let logs = logs.filter(|(_, text)| !text.trim().is_empty()).collect();
        Ok(gather(&ready, job, &folder, &before, ending, usage, Evidence { transcript, logs, ..Evidence::default() }))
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

fn command(ready: &CheckedCli, job: &Job, folder: &RunFolder, servers: &ServerSet) -> io::Result<Command> {
    let task = &job.case.task;
    let confinement = Confinement::new(job, folder);
    let mut settings = confinement.settings(&ready.environment);
    if !task.claude_md.is_empty() {
        settings.insert("claudeMdExcludes".into(), json!(memory_above(&folder.cwd)));
    }
    let mut command = ready.command(folder, settings)?;
    if !task.claude_md.is_empty() {
        command.env_remove("CLAUDE_CODE_DISABLE_CLAUDE_MDS");
    }
    command.envs(&task.env).envs([REPORT_STATE]).env("CLAUDE_CODE_SHELL_PREFIX", folder.shell_prefix());
    command.args(["--include-partial-messages", "--include-hook-events", "--permission-mode", "dontAsk"]);
    command.args(["--max-turns", &task.max_turns.to_string(), "--tools", &confinement.tools()]);
    for (snapshot, copy) in job.plugins.iter().zip(&folder.plugins) {
        if snapshot.plugin.layout.has_prefix() {
            command.arg("--plugin-dir").arg(copy);
        }
    }
    // Texts go in files: an argument has a size limit, and other users can read it.
    let mut pass_file = |flag: &str, name: &str, contents: &[u8]| {
        command.arg(flag).arg(folder.root.join(name));
        fs::write(folder.on_disk(&folder.root).join(name), contents)
    };
    if !servers.config.is_empty() {
        pass_file("--mcp-config", "mcp.json", json!({"mcpServers": servers.config}).to_string().as_bytes())?;
    }
    if let Some(text) = &task.append_system_prompt {
        pass_file("--append-system-prompt-file", "system.txt", text.as_bytes())?;
    }
    if let Some(history) = &task.history_file {
        pass_file("--resume", "history.jsonl", &fs::read(folder.on_disk(&folder.case).join(history))?)?;
    }
    command.args(job.model.iter().map(|model| format!("--model={model}")));
    Ok(command)
}

/// Claude Code looks for instructions in every folder above the workspace too, and anybody can write to `/tmp`.
fn memory_above(workspace: &Path) -> Vec<String> {
    let names = ["*.md", ".claude/*.md", ".claude/rules/**"];
    let patterns = workspace.ancestors().skip(1).flat_map(|folder| names.map(|name| folder.join(name)));
    patterns.map(|pattern| pattern.to_string_lossy().into_owned()).collect()
}

/// Serves the mocks for as long as it is polled.
async fn serve_mocks(job: &Job, relay: &Relay) -> Infallible {
    let mut sessions = JoinSet::new();
    while let Some(mocks) = &job.mocks
        && let Ok((name, connection)) = relay.accept().await
    {
        sessions.spawn(mocks.clone().serve(name, connection));
    }
    std::future::pending().await
}

fn gather(
    ready: &CheckedCli,
    job: &Job,
    folder: &RunFolder,
    before: &BTreeSet<String>,
    mut ending: Ending,
    usage: Option<Usage>,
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
        usage,
        opened: touched::opened(&evidence.transcript, &job.plugins, folder),
        kept: job.keep_temp.then(|| folder.root.clone()),
        evidence,
    }
}
