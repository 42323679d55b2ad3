//! Makes sure that the CLI is new enough and logged in before anything is spent.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, io};

use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

use super::environment::Environment;
use super::login;
use super::program::Program;
use crate::model::digest::Digest;
use crate::model::identity::{Identity, Login, SetupError};
use crate::model::run::Loss;
use crate::model::text::one_line;
use crate::os::secrets::Secrets;
use crate::os::{Helper, dirs, mounts, supervisor};
use crate::workspace::{RunFolder, Scratch};

/// Keeps out every MCP server but those that we name. Under a company's managed MCP policy the CLI refuses the flag.
pub(super) const STRICT_MCP: &str = "--strict-mcp-config";

const MANAGED_POLICY: &str = "/etc/claude-code";

const OLDEST_VERSION: [u32; 3] = [2, 1, 269];
const PATIENCE: Duration = Duration::from_secs(15);

/// A CLI that is fit to run.
pub(super) struct Ready {
    pub program: Program,
    pub executable: PathBuf,
    pub environment: Environment,
    pub identity: Identity,
    pub secrets: Secrets,
    pub helper: Helper,
    pub scratch: Arc<Scratch>,
    /// Where a child with a stored login leaves a folder for its workspace.
    projects_dir: Option<PathBuf>,
    has_managed_mcp: AtomicBool,
}

impl Ready {
    pub async fn check(program: Program, environment: Environment, helper: Helper) -> Result<Self, SetupError> {
        let scratch = Arc::new(Scratch::create().map_err(|error| format!("cannot make a temporary folder: {error}"))?);
        let search_path: Vec<_> = environment.search_path().filter_map(|folder| folder.canonicalize().ok()).collect();
        let identity = Identity {
            host: environment.host(),
            is_gateway: environment.is_gateway(),
            environment: environment.digest(),
            search_path: Digest::of_bytes(format!("{search_path:?}")),
            ..Identity::default()
        };
        let secrets = environment.secrets();
        let executable = program.executable(&environment, &helper).await?;
        let projects_dir = match environment.key() {
            Some(_) => None,
            None => dirs::claude_config().ok().map(|dir| dir.join("projects")),
        };
        let mut ready = Self {
            program,
            executable,
            environment,
            identity,
            secrets,
            helper,
            scratch,
            projects_dir,
            has_managed_mcp: AtomicBool::new(false),
        };
        let (version, login) = tokio::join!(ready.version(), ready.login());
        ready.identity.cli_version = version?;
        let (login, email) = login?;
        ready.identity.login = login;
        ready.secrets = std::mem::take(&mut ready.secrets).and(email);
        Ok(ready)
    }

    /// The CLI in `folder`, blind to the user's settings but for those in `settings` and the login's.
    pub fn command(&self, folder: &RunFolder, mut settings: serde_json::Map<String, Value>) -> io::Result<Command> {
        settings.extend(self.environment.settings.clone());
        // After a refusal the CLI would go on with another model, and for a subagent it would not say so.
        settings.insert("switchModelsOnFlag".into(), false.into());
        let file = folder.root.join("settings.json");
        fs::write(folder.on_disk(&file), Value::from(settings).to_string())?;
        let mut command = self.bare_command(folder);
        let sources = if folder.is_project { "project" } else { "" };
        command.args(["--setting-sources", sources, "--settings"]).arg(file);
        if !self.has_managed_mcp.load(Ordering::Relaxed) {
            command.arg(STRICT_MCP);
        }
        Ok(command)
    }

    /// Whether a child failed only because the CLI refused `STRICT_MCP`. If so, later commands leave it out.
    pub fn adapt_to(&self, loss: Option<&Loss>) -> bool {
        let refused = matches!(loss, Some(Loss::Blocked(why)) if why.contains(STRICT_MCP));
        self.has_managed_mcp.fetch_or(refused, Ordering::Relaxed);
        refused
    }

    fn bare_command(&self, folder: &RunFolder) -> Command {
        let mut command = match folder.mount() {
            Some(mount) => mount.command(&self.helper, &self.executable, &folder.cwd),
            None => supervisor::command(&self.helper, &self.executable),
        };
        command.envs(self.environment.for_child(folder)).current_dir(folder.on_disk(&folder.cwd));
        command
    }

    /// Whether the CLI can be started with a private mount. The programs that fetch a login, and those of a managed
    /// policy, might not work in one. It may block.
    pub fn can_mount(&self) -> bool {
        !self.environment.has_login_program()
            && !Path::new(MANAGED_POLICY).exists()
            && mounts::are_allowed(&self.helper)
    }

    /// Removes what a child in `folder` left in the user's own config folder.
    pub fn tidy(&self, folder: &RunFolder) {
        let Some(projects) = &self.projects_dir else { return };
        folder.leave_cwd(|| {
            // The workspace and its git repository.
            for path in folder.cwd.ancestors().take(2) {
                let slug = path.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let _ = fs::remove_dir_all(projects.join(slug));
            }
        });
    }

    async fn version(&self) -> Result<String, String> {
        let printed = self.printed_version().await?;
        let version = printed.split_whitespace().next().unwrap_or_default();
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        let (path, [major, minor, patch]) = (self.executable.display(), OLDEST_VERSION);
        if numbers.len() < 3 {
            Err(format!(
                "{path} is not Claude Code: --version printed \"{}\"; pass --claude PATH",
                one_line(&printed, 80)
            ))
        } else if numbers[..] < OLDEST_VERSION[..] {
            Err(format!(
                "Claude Code {version} is too old: {major}.{minor}.{patch} or later is needed; run `claude update`"
            ))
        } else {
            Ok(version.to_owned())
        }
    }

    /// The login and its email address. The CLI is asked only about a login that it stores itself.
    async fn login(&self) -> Result<(Login, Option<String>), SetupError> {
        if let Some(login) = self.environment.configured_login() {
            return Ok((login, None));
        }
        let mut account = self.account().await;
        if self.adapt_to(account.as_ref().err()) {
            account = self.account().await;
        }
        let account = account.map_err(|loss| loss.to_string())?;
        Ok((account.login().ok_or(SetupError::LoggedOut)?, account.email))
    }

    async fn account(&self) -> Result<login::Account, Loss> {
        let unprepared = |error: io::Error| Loss::Setup(format!("cannot make a temporary folder: {error}"));
        let folder = RunFolder::bare(&self.scratch).map_err(unprepared)?;
        let command = self.command(&folder, serde_json::Map::new()).map_err(unprepared)?;
        let account = timeout(PATIENCE, login::account(command, self.secrets.clone())).await;
        self.tidy(&folder);
        account.map_err(|_| Loss::Blocked(format!("claude did not start in {} s", PATIENCE.as_secs())))?
    }

    /// What the CLI prints for `--version`.
    async fn printed_version(&self) -> Result<String, String> {
        let ask = async {
            let folder = RunFolder::bare(&self.scratch)?;
            supervisor::output(self.bare_command(&folder).arg("--version").stdin(Stdio::null()), PATIENCE).await
        };
        let why = match ask.await {
            Ok(output) if output.status.success() => return Ok(self.secrets.masked_text(output.stdout)),
            Ok(output) => {
                format!("{}: {}", output.status, self.secrets.masked_text([output.stderr, output.stdout].concat()))
            }
            Err(error) => error.to_string(),
        };
        let path = self.executable.display();
        Err(format!("`{path} --version` failed ({}); make sure that it runs in this shell", one_line(&why, 300)))
    }
}
