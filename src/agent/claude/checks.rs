//! What `doctor` finds out about the CLI, its login, its host and its sandbox.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;

use super::ending::SANDBOX_REMEDY;
use super::environment::Environment;
use super::login::Greeting;
use super::preflight::CheckedCli;
use super::program::Program;
use crate::model::identity::{Login, SetupCheck, SetupError};
use crate::model::text::one_line;
use crate::os::{Helper, supervisor};

const PATIENCE: Duration = Duration::from_secs(5);

const NOT_TRIED: &str = "not tried without --live";

/// The programs that the sandbox needs, and arguments with which the first one does nothing in a sandbox.
const SANDBOX: (&[&str], &[&str]) = if cfg!(target_os = "macos") {
    (&["sandbox-exec"], &["-p", "(version 1)(allow default)", "/usr/bin/true"])
} else {
    (&["bwrap", "socat"], &["--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "/bin/sh", "-c", ":"])
};

/// The login and the models are left out if there is no CLI to ask.
pub(super) async fn all(
    chosen: Option<&Path>,
    environment: &Environment,
    helper: &Helper,
    model: Option<&str>,
    judge: &str,
) -> Vec<SetupCheck> {
    let mut checks = Vec::new();
    match working_cli(chosen, environment, helper).await {
        Ok((ready, version)) => {
            checks.push(SetupCheck::new("claude", Ok(format!("{version} at {}", ready.executable.display()))));
            checks.extend(login_and_models(&ready, model, judge).await);
        }
        Err(error) => checks.push(SetupCheck::new("claude", Err(error))),
    }
    checks.push(SetupCheck::new("host", host(environment).await));
    checks.push(SetupCheck::new("sandbox", sandbox(environment, helper).await));
    let secrets = environment.secrets();
    for check in &mut checks {
        check.found = secrets.masked_text(&check.found);
    }
    checks
}

async fn working_cli(
    chosen: Option<&Path>,
    environment: &Environment,
    helper: &Helper,
) -> Result<(CheckedCli, String), SetupError> {
    let ready = CheckedCli::unchecked(Program::find(chosen, environment)?, environment.clone(), helper.clone()).await?;
    let version = ready.version(None).await?;
    Ok((ready, version))
}

async fn login_and_models(ready: &CheckedCli, model: Option<&str>, judge: &str) -> Vec<SetupCheck> {
    let configured = ready.environment.configured_login();
    // A CLI that starts with one of these runs the user's own sign-in commands, which may open a browser.
    let may_start = !matches!(configured, Some(Login::Cloud | Login::KeyHelper));
    // A company's policy may forbid this flag. The folder is empty.
    let greeting = if may_start { ready.greeting(&["--plugin-dir", "."]).await } else { Ok(Greeting::default()) };
    let greeting = match greeting {
        Ok(greeting) => greeting,
        Err(error) => return vec![SetupCheck::new("start-up", Err(error))],
    };
    let login = configured.or(greeting.account.login()).ok_or(SetupError::LoggedOut);
    let login = login.map(|login| if may_start { login.to_string() } else { format!("{login}, {NOT_TRIED}") });
    let named = |alias: &str| format!("{alias} ({})", greeting.resolve(alias).unwrap_or(NOT_TRIED));
    let model = model.or(ready.environment.get("ANTHROPIC_MODEL")).unwrap_or("default");
    vec![
        SetupCheck::new("login", login),
        SetupCheck::new("models", Ok(format!("{}, judged by {}", named(model), named(judge)))),
    ]
}

/// Opens a connection and sends nothing.
async fn host(environment: &Environment) -> Result<String, SetupError> {
    let host = environment.host();
    if environment.provider().is_some() {
        return Ok(format!("{host}, {NOT_TRIED}"));
    }
    let address = environment.first_hop();
    let route = if address.starts_with(&host) { host } else { format!("the proxy {address} for {host}") };
    let why = match timeout(PATIENCE, TcpStream::connect(&address)).await {
        Ok(Ok(_)) => return Ok(format!("{route} takes connections")),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer in {} s", PATIENCE.as_secs()),
    };
    Err(SetupError::new(
        format!("cannot reach {route}: {why}"),
        "check your network, ANTHROPIC_BASE_URL and HTTPS_PROXY",
    ))
}

async fn sandbox(environment: &Environment, helper: &Helper) -> Result<String, SetupError> {
    let broken = |problem: String| SetupError::new(format!("{problem}, so runs cannot use Bash"), SANDBOX_REMEDY);
    let find = |name: &&str| {
        let mut paths = environment.search_path().map(|folder| folder.join(name));
        paths.find(|path| path.is_file()).ok_or_else(|| broken(format!("{name} is not on PATH")))
    };
    let (names, arguments) = SANDBOX;
    let programs = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let mut command = supervisor::command(helper, &programs[0]);
    let why = match supervisor::output(command.args(arguments).stdin(Stdio::null()), PATIENCE).await {
        Ok(output) if output.status.success() => return Ok(format!("{} starts", names[0])),
        Ok(output) => one_line(&String::from_utf8_lossy(&output.stderr), 200),
        Err(error) => error.to_string(),
    };
    Err(broken(format!("{} fails ({why})", names[0])))
}
