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
use super::known_version::KnownVersion;
use super::login::{self, Greeting};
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
const TRY_IT: &str = "make sure that `claude -p` runs in this shell, and that no company policy forbids it";
const PATIENCE: Duration = Duration::from_secs(15);

/// A CLI that is fit to run.
pub(super) struct CheckedCli {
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

impl CheckedCli {
    pub async fn check(
        program: Program,
        environment: Environment,
        helper: Helper,
        version_file: Option<&Path>,
    ) -> Result<Self, SetupError> {
        let mut ready = Self::unchecked(program, environment, helper).await?;
        let known = version_file.and_then(|file| KnownVersion::of(&ready.executable, file));
        let (version, login) = tokio::join!(ready.version(known), ready.login());
        ready.identity.cli_version = version?;
        let (login, email) = login?;
        ready.identity.login = login;
        ready.secrets = std::mem::take(&mut ready.secrets).and(email);
        Ok(ready)
    }

    /// Able to start the CLI, but without its version and login.
    pub async fn unchecked(program: Program, environment: Environment, helper: Helper) -> Result<Self, SetupError> {
        let scratch = Arc::new(Scratch::create().map_err(no_temporary_folder)?);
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
        Ok(Self {
            program,
            executable,
            environment,
            identity,
            secrets,
            helper,
            scratch,
            projects_dir,
            has_managed_mcp: AtomicBool::new(false),
        })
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

    pub async fn version(&self, known: Option<KnownVersion>) -> Result<String, SetupError> {
        let remembered = known.as_ref().and_then(KnownVersion::read);
        let printed = match &remembered {
            Some(printed) => printed.clone(),
            None => self.printed_version().await?,
        };
        let version = printed.split_whitespace().next().unwrap_or_default();
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        let (path, [major, minor, patch]) = (self.executable.display(), OLDEST_VERSION);
        if numbers.len() < 3 {
            let problem = format!("{path} is not Claude Code: --version printed \"{}\"", one_line(&printed, 80));
            Err(SetupError::new(problem, "pass --claude PATH"))
        } else if numbers[..] < OLDEST_VERSION[..] {
            let problem = format!("Claude Code {version} is too old: {major}.{minor}.{patch} or later is needed");
            Err(SetupError::new(problem, "run `claude update`"))
        } else {
            if let (Some(known), None) = (known, remembered) {
                known.write(&printed);
            }
            Ok(version.to_owned())
        }
    }

    /// The login and its email address. The CLI is asked only about a login that it stores itself.
    async fn login(&self) -> Result<(Login, Option<String>), SetupError> {
        if let Some(login) = self.environment.configured_login() {
            return Ok((login, None));
        }
        let account = self.greeting(&[]).await?.account;
        Ok((account.login().ok_or(SetupError::LoggedOut)?, account.email))
    }

    /// Starts the CLI with these further `arguments`, and sends it no prompt.
    pub async fn greeting(&self, arguments: &[&str]) -> Result<Greeting, SetupError> {
        let folder = RunFolder::bare(&self.scratch).map_err(no_temporary_folder)?;
        let ask = || async {
            let mut command =
                self.command(&folder, serde_json::Map::new()).map_err(|error| Loss::Setup(error.to_string()))?;
            command.args(arguments);
            let greeting = timeout(PATIENCE, login::greeting(command, self.secrets.clone())).await;
            greeting.map_err(|_| Loss::Blocked(format!("claude did not start in {} s", PATIENCE.as_secs())))?
        };
        let mut greeting = ask().await;
        if self.adapt_to(greeting.as_ref().err()) {
            greeting = ask().await;
        }
        self.tidy(&folder);
        greeting.map_err(|loss| SetupError::new(loss.to_string(), TRY_IT))
    }

    /// What the CLI prints for `--version`.
    async fn printed_version(&self) -> Result<String, SetupError> {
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
        Err(SetupError::new(format!("`{path} --version` failed ({})", one_line(&why, 300)), TRY_IT))
    }
}

fn no_temporary_folder(error: io::Error) -> SetupError {
    SetupError::new(format!("cannot make a temporary folder: {error}"), "set TMPDIR to a folder that you can write")
}
