//! What a target means: the suite's root, the part of it to search, and which folders are eval folders.

use std::io;
use std::path::{self, Component, Path, PathBuf};

use super::files::{CASE_FILE, PROMPT_FILE};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::layout::{CLAUDE_DIR, PROJECT_PARTS};
use crate::model::plugin::PluginId;
use crate::model::settings::Selection;
use crate::plugin::document::children;
use crate::plugin::{self, MARKETPLACE, SKILL_FILE};

pub const DEFAULT_EVAL_DIR: &str = "evals";

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("cannot open {}: {cause}", .target.display())]
    Target { target: PathBuf, cause: io::Error },
    #[error("{} is not a folder, a {SKILL_FILE}, a {PROMPT_FILE} or a {CASE_FILE}; name one of those", .0.display())]
    NotACase(PathBuf),
    #[error("--eval-dir {written:?} {reason}")]
    EvalDir { written: String, reason: &'static str },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RootKind {
    /// The root has a manifest or a SKILL.md.
    Plugin,
    /// The root is `~/.claude/skills`.
    Personal,
    /// The root may hold any number of plugins.
    Folder,
}

pub struct TargetScope {
    /// The plugin, skill, project or marketplace that the target is part of, or else the target's folder. Canonical.
    pub root: PathBuf,
    pub kind: RootKind,
    /// The one plugin of the root that is asked for.
    pub picked: Option<PluginId>,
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

impl TargetScope {
    pub fn of(selection: &Selection, problems: &mut Vec<Diagnostic>) -> Result<Self, TargetError> {
        let typed = if selection.target.as_os_str().is_empty() { Path::new(".") } else { &selection.target };
        let unusable = |cause| TargetError::Target { target: typed.to_owned(), cause };
        let mut folder = path::absolute(typed).map_err(unusable)?;
        let is_file = !folder.metadata().map_err(unusable)?.is_dir();
        let single_case = is_file && (folder.ends_with(PROMPT_FILE) || folder.ends_with(CASE_FILE));
        if is_file && !single_case && !folder.ends_with(SKILL_FILE) {
            return Err(TargetError::NotACase(typed.to_owned()));
        }
        if is_file {
            folder.pop();
        }
        if plugin::is_personal(&folder) {
            folder.push("skills");
        }
        let real = folder.canonicalize().map_err(unusable)?;
        real.to_str().ok_or_else(|| unusable(io::Error::other("its path is not valid UTF-8; rename the folder")))?;

        // As typed first: an eval folder may be a link that leads out of its plugin.
        let has_parent_step = folder.components().any(|part| part == Component::ParentDir);
        let spellings = if has_parent_step { vec![&real] } else { vec![&folder, &real] };
        let enclosing = |is_root: &dyn Fn(&Path, &Path) -> bool| {
            spellings.iter().find_map(|spelling| root_and_target(spelling, is_root))
        };
        let eval_dir = selection.eval_dir.as_deref().unwrap_or(DEFAULT_EVAL_DIR).trim_start_matches("./");

        let mut picked = selection.plugin.clone();
        let (kind, (root, target)) = if let Some((project, _)) = enclosing(&holds_in_claude_dir) {
            picked.get_or_insert_with(|| plugin::project_id(&project));
            (RootKind::Folder, (project.clone(), project))
        } else if let Some(found) = enclosing(&|root, _| plugin::is_root(root)) {
            (RootKind::Plugin, found)
        } else if let Some(found) = enclosing(&|root, _| is_personal_skills(root)) {
            (RootKind::Personal, found)
        } else if let Some(found) = enclosing(&|root, below| below.starts_with(eval_dir) && is_home(root)) {
            (RootKind::Folder, found)
        } else {
            (RootKind::Folder, (real.clone(), real.clone()))
        };

        let name = eval_dir_name(selection, &root, problems)?;
        let every_evals = name == DEFAULT_EVAL_DIR;
        let enclosing_evals =
            root.ancestors().find(|folder| every_evals && folder.ends_with(&name)).map(Path::to_owned);
        let eval_dir = match &enclosing_evals {
            Some(evals) if kind != RootKind::Plugin => evals.clone(),
            _ => root.join(name),
        };
        Ok(Self { root, kind, picked, target, single_case, eval_dir, every_evals, enclosing_evals })
    }
}

/// The nearest root at or above a folder, canonical, and the folder spelled from there. `is_root` is also given the
/// way down from the candidate.
fn root_and_target(folder: &Path, is_root: &dyn Fn(&Path, &Path) -> bool) -> Option<(PathBuf, PathBuf)> {
    for ancestor in folder.ancestors() {
        let below = folder.strip_prefix(ancestor).ok()?;
        if is_root(ancestor, below) {
            let root = ancestor.canonicalize().ok()?;
            let target = root.components().chain(below.components()).collect();
            return Some((root, target));
        }
    }
    None
}

/// Whether `below` is the project's `.claude`, or one of the parts in it.
fn holds_in_claude_dir(project: &Path, below: &Path) -> bool {
    let Ok(part) = below.strip_prefix(CLAUDE_DIR) else { return false };
    let is_part = part.as_os_str().is_empty() || PROJECT_PARTS.iter().any(|name| part == Path::new(name));
    is_part && plugin::is_project(project) && !plugin::has_manifest(&project.join(CLAUDE_DIR))
}

fn is_personal_skills(folder: &Path) -> bool {
    folder.ends_with("skills") && folder.parent().is_some_and(plugin::is_personal)
}

/// Whether skills are found at once in this folder: it is a plugin, a project or a marketplace, or has `skills/`.
pub fn is_home(folder: &Path) -> bool {
    plugin::is_root(folder) || plugin::is_project(folder) || folder.join(MARKETPLACE).exists() || has_skills(folder)
}

pub fn has_skills(folder: &Path) -> bool {
    children(&folder.join("skills")).is_ok_and(|skills| skills.iter().any(|skill| skill.path.join(SKILL_FILE).exists()))
}

fn eval_dir_name(selection: &Selection, root: &Path, problems: &mut Vec<Diagnostic>) -> Result<String, TargetError> {
    if let Some(written) = &selection.eval_dir {
        return tidy_eval_dir(written).map_err(|reason| TargetError::EvalDir { written: written.clone(), reason });
    }
    if let Some((written, place)) = plugin::declared_eval_dir(root) {
        match tidy_eval_dir(&written) {
            Ok(name) => return Ok(name),
            Err(reason) => {
                let message = format!("`experimental.evals` {reason}, so `{DEFAULT_EVAL_DIR}` is used");
                let help = "name a folder such as `qa/evals`";
                problems.push(Diagnostic::warning(Code::InvalidEvalDir, place, message, help));
            }
        }
    }
    Ok(DEFAULT_EVAL_DIR.to_owned())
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
