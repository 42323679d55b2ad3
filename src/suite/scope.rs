//! What a target means: the suite's root, the part of it to search, and which folders are eval folders.

use std::io;
use std::path::{self, Component, Path, PathBuf};

use super::files::{CASE_FILE, PROMPT_FILE};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::settings::Selection;
use crate::plugin;

pub const DEFAULT_EVAL_DIR: &str = "evals";

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot open {}: {cause}", .target.display())]
    Target { target: PathBuf, cause: io::Error },
    #[error("{} is not a folder, a {PROMPT_FILE} or a {CASE_FILE}; name the plugin's folder or one case", .0.display())]
    NotACase(PathBuf),
    #[error("--eval-dir {written:?} {reason}")]
    EvalDir { written: String, reason: &'static str },
}

pub struct Scope {
    /// The plugin or skill around the target, or else the target's folder. Canonical.
    pub root: PathBuf,
    pub in_plugin: bool,
    /// The target's folder, spelled from `root`.
    pub target: PathBuf,
    /// The target is one case's file.
    pub single_case: bool,
    pub eval_dir: PathBuf,
    /// Cases come from every folder named `evals`, not from `eval_dir` alone.
    pub every_evals: bool,
    /// The folder named `evals` that `root` is, or is inside.
    pub enclosing_evals: Option<PathBuf>,
}

impl Scope {
    pub fn of(selection: &Selection, problems: &mut Vec<Diagnostic>) -> Result<Self, LoadError> {
        let typed = if selection.target.as_os_str().is_empty() { Path::new(".") } else { &selection.target };
        let unusable = |cause| LoadError::Target { target: typed.to_owned(), cause };
        let mut folder = path::absolute(typed).map_err(unusable)?;
        let single_case = !folder.metadata().map_err(unusable)?.is_dir();
        if single_case && !(folder.ends_with(PROMPT_FILE) || folder.ends_with(CASE_FILE)) {
            return Err(LoadError::NotACase(typed.to_owned()));
        }
        if single_case {
            folder.pop();
        }
        let real = folder.canonicalize().map_err(unusable)?;
        real.to_str().ok_or_else(|| unusable(io::Error::other("its path is not valid UTF-8; rename the folder")))?;
        // As typed first: an eval folder may be a link that leads out of its plugin.
        let as_typed = Some(&folder).filter(|folder| !folder.components().any(|part| part == Component::ParentDir));
        let enclosed = as_typed.and_then(|folder| enclosing_plugin(folder)).or_else(|| enclosing_plugin(&real));
        let in_plugin = enclosed.is_some();
        let (root, target) = enclosed.unwrap_or_else(|| (real.clone(), real));

        let name = eval_dir_name(selection, &root, problems)?;
        let every_evals = name == DEFAULT_EVAL_DIR;
        let enclosing_evals =
            root.ancestors().find(|folder| every_evals && folder.ends_with(&name)).map(Path::to_owned);
        let eval_dir = enclosing_evals.clone().filter(|_| !in_plugin).unwrap_or_else(|| root.join(name));
        Ok(Self { root, in_plugin, target, single_case, eval_dir, every_evals, enclosing_evals })
    }
}

fn enclosing_plugin(folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let plugin = folder.ancestors().find(|ancestor| plugin::is_root(ancestor))?;
    let root = plugin.canonicalize().ok()?;
    let target = root.components().chain(folder.strip_prefix(plugin).ok()?.components()).collect();
    Some((root, target))
}

fn eval_dir_name(selection: &Selection, root: &Path, problems: &mut Vec<Diagnostic>) -> Result<String, LoadError> {
    if let Some(written) = &selection.eval_dir {
        return tidy_eval_dir(written).map_err(|reason| LoadError::EvalDir { written: written.clone(), reason });
    }
    let declared = plugin::declared_eval_dir(root).and_then(|(written, place)| {
        let warn = |reason| {
            let message = format!("`experimental.evals` {reason}, so `{DEFAULT_EVAL_DIR}` is used");
            problems.push(Diagnostic::warning(
                Code::InvalidEvalDir,
                place,
                message,
                "name a folder such as `qa/evals`",
            ));
        };
        tidy_eval_dir(&written).map_err(warn).ok()
    });
    Ok(declared.unwrap_or_else(|| DEFAULT_EVAL_DIR.to_owned()))
}

pub fn tidy_eval_dir(written: &str) -> Result<String, &'static str> {
    let parts: Vec<_> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let is_plain = |part: &&str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-@+".contains(c))
    };
    match parts[..] {
        _ if written.starts_with('/') || parts.contains(&"..") => Err("must be a relative path inside the plugin"),
        [] => Err("must name a folder below the plugin's root"),
        _ if !parts.iter().all(is_plain) => Err("must use only letters, digits and `._-@+`, and start with no symbol"),
        ["skills" | "commands" | "agents" | "hooks", ..] => {
            Err("must not be where Claude Code loads the plugin's parts")
        }
        _ if parts.iter().any(|part| super::discover::SKIPPED.contains(part)) => {
            Err("must not use a name that is never searched")
        }
        _ => Ok(parts.join("/")),
    }
}
