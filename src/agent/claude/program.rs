//! Finds the `claude` program, also behind a version manager's shim.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use super::environment::Environment;
use crate::model::identity::SetupError;
use crate::model::text::one_line;
use crate::os::{Helper, dirs, files, supervisor};

const PATIENCE: Duration = Duration::from_secs(15);

/// A program as it is on disk. An upgrade changes its real path or its time.
#[derive(Clone, PartialEq)]
pub(super) struct Program {
    pub path: PathBuf,
    real: PathBuf,
    modified: Option<SystemTime>,
}

impl Program {
    pub fn find(chosen: Option<&Path>, environment: &Environment) -> Result<Self, SetupError> {
        let runnable = |path: PathBuf| {
            let file = path.metadata().ok().filter(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)?;
            Some(Self {
                real: path.canonicalize().ok()?,
                path: std::path::absolute(path).ok()?,
                modified: file.modified().ok(),
            })
        };
        match chosen {
            Some(path) => runnable(path.to_owned()).ok_or_else(|| {
                SetupError::new(format!("{} is not a program", path.display()), "give --claude the path of Claude Code")
            }),
            None => environment.search_path().find_map(|folder| runnable(folder.join("claude"))).ok_or_else(|| {
                let remedy = "install Claude Code, pass --claude PATH, or try `skilldelta demo`";
                SetupError::new("claude is not on PATH", remedy)
            }),
        }
    }

    /// The file to start. A shim needs the user's home and settings to choose a version, and a run has neither, so its
    /// manager is asked once, here. It is asked in the home folder, since a plugin's folder could name any program.
    pub async fn executable(&self, environment: &Environment, helper: &Helper) -> Result<PathBuf, SetupError> {
        let Some(manager) = self.version_manager(environment) else { return Ok(self.path.clone()) };
        let mut command = supervisor::command(helper, &manager);
        command.arg("which").args(self.path.file_name()).envs(std::env::vars_os()).stdin(Stdio::null());
        command.current_dir(dirs::home().unwrap_or_else(|_| "/".into()));
        let why = match supervisor::output(&mut command, PATIENCE).await {
            Ok(output) => {
                let path = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
                if output.status.success() && path.is_absolute() {
                    return Ok(path);
                }
                one_line(&String::from_utf8_lossy(&output.stderr), 200)
            }
            Err(error) => error.to_string(),
        };
        let (shim, manager) = (self.path.display(), manager.display());
        let problem = format!("{shim} is a shim that `{manager} which` cannot resolve ({why})");
        Err(SetupError::new(problem, "give --claude the real program"))
    }

    /// The program that manages this one, if this is a shim of mise, Volta or asdf.
    fn version_manager(&self, environment: &Environment) -> Option<PathBuf> {
        let folder = self.path.parent()?;
        match self.real.file_name()?.to_str()? {
            "mise" => Some(self.real.clone()),
            "volta-shim" => Some(self.real.with_file_name("volta")),
            _ if folder.ends_with("shims") => {
                let script = files::read(&self.path, 4 << 10).ok()?;
                if !String::from_utf8_lossy(&script).contains("asdf") {
                    return None;
                }
                let folders = environment.search_path().chain([folder.with_file_name("bin")]);
                folders.map(|folder| folder.join("asdf")).find(|asdf| asdf.is_file())
            }
            _ => None,
        }
    }
}
