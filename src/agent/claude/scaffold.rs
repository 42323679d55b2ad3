//! Runs a case's `scaffold_script` in the empty workspace.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::preflight::CheckedCli;
use crate::model::run::Loss;
use crate::model::text::one_line;
use crate::os::supervisor::{self, Supervised};
use crate::workspace::RunFolder;

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Reports the script's exit code and then waits, so that a server which the script started lives as long as the run.
const WRAPPER: &str = r#"bash "$0" </dev/null >/dev/null; echo $?; read -r _"#;

/// Ending the returned child ends whatever the script left running.
pub(super) async fn run(
    ready: &CheckedCli,
    script: &Path,
    folder: &RunFolder,
    cancel: &CancellationToken,
) -> Result<Supervised, Loss> {
    let failed = |error: io::Error| Loss::Setup(format!("scaffold failed: {error}"));
    let log = folder.root.join("scaffold.log");
    let mut command = supervisor::command(&ready.helper, "bash");
    command.args(["-c", WRAPPER]).arg(script).current_dir(&folder.cwd);
    command
        .envs([("HOME", &folder.home), ("TMPDIR", &folder.tmp)])
        .envs(ready.environment.get("PATH").map(|path| ("PATH", path)));
    command.envs([("TERM", "dumb"), ("GIT_CONFIG_NOSYSTEM", "1"), ("NODE_ENV", "production")]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).map_err(failed)?);
    let mut child = Supervised::spawn(&mut command).map_err(failed)?;
    let mut lines =
        BufReader::new(child.0.stdout.take().ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?).lines();

    let loss = match cancel.run_until_cancelled(timeout(TIME_LIMIT, lines.next_line())).await {
        Some(Ok(Ok(Some(code)))) if code == "0" => return Ok(child),
        Some(Ok(code)) => {
            let stderr = ready.secrets.masked_text(supervisor::tail(tokio::fs::File::open(log).await.ok()).await);
            let code = code.ok().flatten().unwrap_or_else(|| "unknown".into());
            Loss::Setup(format!("scaffold failed (exit {code}): {}", one_line(&stderr, 500)))
        }
        Some(Err(_)) => Loss::Setup(format!("scaffold ran for more than {} s", TIME_LIMIT.as_secs())),
        None => Loss::Interrupted,
    };
    child.end().await.map_err(failed)?;
    Err(loss)
}
