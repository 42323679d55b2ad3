//! Runs one bundled case on the user's account, to show the whole path from the skill listing to a judge's vote.

use std::fs;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use crate::engine::{Batch, Run, Services, StopReason};
use crate::headless::{CommandSetup, Driver, Exit, Logging};
use crate::model::identity::{SetupCheck, SetupError};
use crate::model::run::Loss;
use crate::model::settings::{Ablation, Settings};
use crate::model::transcript::{Init, Kind, Transcript};
use crate::model::usage::{Usage, dollars};
use crate::model::verdict::Outcome;
use crate::os::dirs;
use crate::workspace::Scratch;

pub const BUDGET_USD: f64 = 0.5;

static PLUGIN: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/doctor");
const SKILL: &str = "doctor:check-word";
const REPORT_IT: &str = "unless your company's policy explains it, report this with the output of `skilldelta doctor`";

/// The exit is that of a signal, if one stopped the run. Nothing is kept in the user's stores.
pub async fn live_checks(mut services: Services, mut settings: Settings) -> Result<(Vec<SetupCheck>, Exit)> {
    let scratch = Scratch::create().context("cannot make a temporary folder")?;
    let copy = scratch.dir().join("doctor");
    fs::create_dir(&copy).and_then(|()| PLUGIN.extract(&copy)).context("cannot copy the bundled case")?;
    services.data_dir = scratch.dir().join("data");
    settings.selection.target = copy;
    settings.selection.ablation = Some(Ablation::None);
    settings.runs = Some(1);
    settings.trusted = true;

    let mut driver = Driver::start(CommandSetup { services, settings, logging: Logging::default() })?;
    let checks = run_case(&mut driver).await;
    let exit = driver.close(Ok(Exit::Success)).await?;
    Ok((checks?, exit))
}

async fn run_case(driver: &mut Driver) -> Result<Vec<SetupCheck>> {
    driver.run(Batch::default()).await?;
    let board = driver.board();
    let run = board.rows().flat_map(|row| &row.cells).flat_map(|cell| cell.runs()).next();
    let loss = run.and_then(|run| run.record.ending.loss());
    let Some(run) = run.filter(|_| loss.is_none()) else {
        return Ok(vec![SetupCheck::new("run", Err(failure(board.stop_reason.as_ref(), loss)))]);
    };
    let transcript = driver.session.archive.transcript(run.record.id)?;
    let init = transcript.init().cloned().unwrap_or_default();
    let answered = format!("{} answered; {} with the judge", init.model, dollars(run.usage().usd));
    Ok(vec![
        SetupCheck::new("run", Ok(answered)),
        SetupCheck::new("skill listed", listed(&init)),
        SetupCheck::new("skill fired", fired(run)),
        SetupCheck::new("isolation", isolation(&init, &transcript)),
        SetupCheck::new("judge", judge(run)),
        SetupCheck::new("prompt cache", cache(run.record.usage, run.record.activity.turns)),
    ])
}

fn failure(stop_reason: Option<&StopReason>, loss: Option<&Loss>) -> SetupError {
    let remedy = match stop_reason {
        Some(StopReason::Auth(_)) => "check the key, or run `claude auth login`",
        Some(StopReason::Overage | StopReason::UsageLimit(_)) => "try again when your plan's allowance is renewed",
        _ => "make sure that `claude -p hello` answers in this shell",
    };
    let problem = loss.map(ToString::to_string).or(stop_reason.map(ToString::to_string));
    SetupError::new(problem.as_deref().unwrap_or("no run started"), remedy)
}

fn listed(init: &Init) -> Result<String, SetupError> {
    if init.skills.iter().any(|skill| skill == SKILL) {
        Ok(SKILL.to_owned())
    } else {
        Err(SetupError::new(format!("Claude Code did not load {SKILL}"), REPORT_IT))
    }
}

fn fired(run: &Run) -> Result<String, SetupError> {
    if run.record.activity.fired.iter().any(|(skill, _)| skill == SKILL) {
        Ok("the model called it".to_owned())
    } else {
        Err(SetupError::new("the model did not call it", "try another --model; a gateway must pass tool calls on"))
    }
}

fn isolation(init: &Init, transcript: &Transcript) -> Result<String, SetupError> {
    let own_skills = own_skills();
    // One of them may share its name with a skill that Claude Code bundles.
    let has_own_skills = !own_skills.is_empty() && own_skills.iter().all(|skill| init.commands.contains(skill));
    let signs = [
        ("skills", has_own_skills),
        ("plugins", init.skills.iter().any(|skill| skill.contains(':') && skill != SKILL)),
        ("MCP servers", !init.servers.is_empty()),
        ("hooks", transcript.kinds().any(|kind| matches!(kind, Kind::HookStarted { .. }))),
    ];
    let leaked: Vec<&str> = signs.into_iter().filter(|(_, is_seen)| *is_seen).map(|(what, _)| what).collect();
    if leaked.is_empty() {
        Ok("none of your skills, plugins, MCP servers or hooks was loaded".to_owned())
    } else {
        Err(SetupError::new(format!("other {} were loaded", leaked.join(", ")), REPORT_IT))
    }
}

/// The names of the user's personal skills.
fn own_skills() -> Vec<String> {
    let folders = dirs::claude_config().and_then(|config| config.join("skills").read_dir()).into_iter().flatten();
    let skills = folders.flatten().filter(|folder| folder.path().join("SKILL.md").exists());
    skills.map(|folder| folder.file_name().to_string_lossy().into_owned()).collect()
}

/// Either vote will do: it is the judge that is being tried.
fn judge(run: &Run) -> Result<String, SetupError> {
    let remedy = "name a model that your account can use with --judge-model";
    match run.grades.first().and_then(|grade| grade.verdict.as_ref()) {
        Some(verdict) if verdict.outcome != Outcome::Ungraded => Ok("it voted".to_owned()),
        Some(verdict) => Err(SetupError::new(&verdict.reason, remedy)),
        None => Err(SetupError::new("it gave no vote", remedy)),
    }
}

fn cache(usage: Usage, turns: u64) -> Result<String, SetupError> {
    if usage.cache_read > 0 {
        Ok(format!("{}% of the tokens were read from it", 100 * usage.cache_read / usage.tokens))
    } else if turns < 2 {
        Ok("not tried, since the run made only one request".to_owned())
    } else {
        let remedy = "unset DISABLE_PROMPT_CACHING, and have a gateway pass cache_control on";
        Err(SetupError::new("nothing was read from it, so runs cost several times more", remedy))
    }
}
