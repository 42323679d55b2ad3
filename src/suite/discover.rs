//! One walk over the suite's root, which finds the plugins, the case folders and all that each inherits from above.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{CASE_FILE, GRADERS_DIR, PROMPT_FILE};
use super::foreign;
use super::scope::{DEFAULT_EVAL_DIR, RootKind, TargetScope};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::layout::CLAUDE_DIR;
use crate::os::parallel;
use crate::plugin::document::{FolderEntry, children, unreadable};
use crate::plugin::{self, MARKETPLACE, SKILL_FILE};

pub const SKIPPED: [&str; 5] = ["results", MOCKS_DIR, "node_modules", ".git", CLAUDE_DIR];
pub const MOCKS_DIR: &str = "mocks";
const MAX_DEPTH: usize = 16;
const MAX_CASES: usize = 20_000;
const MAX_FOLDERS: usize = 200_000;
const FOLDERS_PER_THREAD: usize = 64;

#[derive(Default)]
pub struct Discovered {
    /// In running order.
    pub cases: Vec<CaseFolder>,
    pub eval_dirs: Vec<PathBuf>,
    pub importable: Vec<PathBuf>,
    /// The folders with a manifest. These and the folders below are canonical, and in no other plugin or skill.
    pub plugins: Vec<PathBuf>,
    /// Those with a SKILL.md and no manifest.
    pub skills: Vec<PathBuf>,
    pub marketplaces: Vec<PathBuf>,
    pub projects: Vec<PathBuf>,
}

pub struct CaseFolder {
    pub dir: PathBuf,
    pub children: Vec<FolderEntry>,
    /// The nearest plugin, or failing that the nearest skill. Canonical.
    pub plugin: Option<Arc<Path>>,
    /// The `mocks` folders that serve it, outermost first.
    pub mock_layers: Arc<[PathBuf]>,
}

/// What a folder inherits.
#[derive(Clone, Default)]
struct Inherited {
    /// The eval folder around it, whether or not this load takes cases from there.
    eval_dir: Option<Arc<Path>>,
    takes_cases: bool,
    plugin: Option<Arc<Path>>,
    skill: Option<Arc<Path>>,
    mock_layers: Arc<[PathBuf]>,
    /// Below the target, or for a folder beside it, below their common parent.
    depth: usize,
}

struct Search<'a> {
    scope: &'a TargetScope,
    found: Discovered,
    problems: &'a mut Vec<Diagnostic>,
    /// Links wait until the real folders are done, so that a case is known by its real name. So do a project's skills,
    /// which are often links.
    links: VecDeque<(PathBuf, Inherited)>,
    /// Real paths, and whether the visit looked for cases. This is what ends a loop of links.
    visited: HashSet<(PathBuf, bool)>,
}

pub fn search(scope: &TargetScope, problems: &mut Vec<Diagnostic>) -> Discovered {
    let mut search =
        Search { scope, found: Discovered::default(), problems, links: VecDeque::new(), visited: HashSet::new() };
    search.found.eval_dirs.push(scope.eval_dir.clone());
    search.visit(&scope.root, &scope.root, children(&scope.root), search.root_context());
    while let Some((link, context)) = search.links.pop_front() {
        search.follow(&link, context);
    }
    if search.is_over_limit() {
        let message = format!("the target holds more than {MAX_CASES} cases or {MAX_FOLDERS} folders");
        let help = "name one plugin's folder, or split the suite";
        search.problems.push(Diagnostic::error(Code::TooLarge, Place::start_of(&scope.root), message, help));
        search.found.cases.clear();
    }
    search.found.cases.sort_by_cached_key(|case| js::sort_key(&case.dir.to_string_lossy()));
    search.found
}

impl Search<'_> {
    /// With `evals` anywhere in the target's own path, all of the target counts.
    fn root_context(&self) -> Inherited {
        let TargetScope { root, kind, enclosing_evals, .. } = self.scope;
        let eval_dir = if *kind == RootKind::Plugin { None } else { enclosing_evals.as_deref() };
        let groups =
            root.ancestors().skip(1).take_while(|group| eval_dir.is_some_and(|evals| group.starts_with(evals)));
        let mut layers: Vec<_> = groups.map(|group| group.join(MOCKS_DIR)).filter(|mocks| mocks.is_dir()).collect();
        layers.reverse();
        let takes_cases = enclosing_evals.is_some();
        Inherited { eval_dir: eval_dir.map(Arc::from), takes_cases, mock_layers: layers.into(), ..Inherited::default() }
    }

    fn is_over_limit(&self) -> bool {
        self.found.cases.len() > MAX_CASES || self.visited.len() > MAX_FOLDERS
    }

    fn visit(&mut self, dir: &Path, real: &Path, listing: io::Result<Vec<FolderEntry>>, mut context: Inherited) {
        let scope = self.scope;
        let is_targeted = if scope.single_case { dir == scope.target } else { dir.starts_with(&scope.target) };
        if dir == scope.eval_dir || (context.eval_dir.is_none() && dir.ends_with(DEFAULT_EVAL_DIR)) {
            context.eval_dir = Some(dir.into());
            context.takes_cases |= scope.every_evals || dir == scope.eval_dir;
        }
        let is_searched = is_targeted && (context.takes_cases || scope.single_case);
        if !self.visited.insert((real.to_owned(), is_searched)) && !scope.target.starts_with(dir) {
            return;
        }
        if context.depth > MAX_DEPTH || self.is_over_limit() {
            if is_searched && context.depth > MAX_DEPTH {
                let message = format!("this folder is more than {MAX_DEPTH} levels below the target");
                let help = "move it up, or out of the eval folder";
                self.problems.push(Diagnostic::error(Code::TooDeep, Place::start_of(dir), message, help));
            }
            return;
        }
        let children = match listing {
            Ok(children) => children,
            Err(error) if is_searched => return self.problems.push(unreadable(dir, &error)),
            Err(_) => return,
        };
        let is_outside = context.plugin.is_none() && context.skill.is_none() && context.eval_dir.is_none();
        if is_outside && context.depth > 0 && is_generated(&children) {
            return;
        }
        inherit(&mut context, dir, real, &children, is_searched);
        if is_outside {
            self.note_plugins(dir, real, &children, &context);
        }

        let is_case = holds_case(&children) && (is_searched || context.eval_dir.is_some());
        if is_case {
            self.hide(dir, &context);
            if real != dir {
                self.found.eval_dirs.push(real.to_owned());
            }
        }
        if is_case && is_searched {
            let plugin = context.plugin.or(context.skill);
            return self.found.cases.push(CaseFolder {
                dir: dir.to_owned(),
                children,
                plugin,
                mock_layers: context.mock_layers,
            });
        }
        if is_case && !scope.target.starts_with(dir) && !scope.eval_dir.starts_with(dir) {
            return;
        }
        self.look_at_files(dir, &children, &context, is_targeted);
        self.descend(children, real, &context, is_searched);
    }

    /// Notes what a folder is, given that it lies in no plugin, skill or eval folder.
    fn note_plugins(&mut self, dir: &Path, real: &Path, children: &[FolderEntry], context: &Inherited) {
        let has = |name: &str| children.iter().any(|child| child.name == name);
        // Below the root, a plugin.json alone may be some other program's.
        if context.plugin.is_some() && (dir == self.scope.root || dir.join(plugin::MANIFEST).exists()) {
            self.found.plugins.push(real.to_owned());
        } else if context.skill.is_some() {
            self.found.skills.push(real.to_owned());
        }
        if has(".claude-plugin") && dir.join(MARKETPLACE).exists() {
            self.found.marketplaces.push(real.to_owned());
        }
        if !has(CLAUDE_DIR) {
            return;
        }
        // In a plugin, `.claude` holds the tools with which it is written, and counts only if it is asked for.
        let is_picked = self.scope.picked == Some(plugin::project_id(real));
        let is_plugin = context.plugin.is_some() || context.skill.is_some();
        if (is_picked || !is_plugin) && plugin::is_project(dir) {
            self.found.projects.push(real.to_owned());
            let claude_dir = dir.join(CLAUDE_DIR).canonicalize().unwrap_or_default();
            let inside = Inherited { plugin: Some(claude_dir.into()), ..context.clone() };
            self.links.push_back((dir.join(CLAUDE_DIR).join("skills"), inside));
        }
    }

    fn descend(&mut self, entries: Vec<FolderEntry>, real: &Path, context: &Inherited, is_searched: bool) {
        let mut folders = Vec::new();
        for child in entries.into_iter().filter(|child| child.is_dir) {
            let depth = if self.scope.target.starts_with(&child.path) { 0 } else { context.depth + 1 };
            if depth > 0 && SKIPPED.contains(&child.name.as_str()) {
                if is_searched && child.name == MOCKS_DIR {
                    self.problems.extend(case_in_mocks(&child.path));
                }
            } else if child.path.to_str().is_none() {
                if is_searched {
                    self.problems.push(unnameable(&child.path));
                }
            } else if child.is_link {
                self.links.push_back((child.path, Inherited { depth, ..context.clone() }));
            } else {
                folders.push((child, depth));
            }
        }
        let listed = parallel::map(folders, FOLDERS_PER_THREAD, |(child, depth)| (children(&child.path), child, depth));
        for (listing, child, depth) in listed {
            self.visit(&child.path, &real.join(&child.name), listing, Inherited { depth, ..context.clone() });
        }
    }

    fn follow(&mut self, link: &Path, context: Inherited) {
        let Ok(real) = link.canonicalize() else { return };
        if context.takes_cases && link.starts_with(&self.scope.target) && link.is_symlink() {
            self.problems.push(folder_link(link));
        }
        if !self.scope.root.starts_with(&real) {
            self.visit(link, &real, children(link), context);
        }
    }

    /// A folder named `evals` is hidden only once it proves to hold answers: it could be a skill, or source code.
    fn hide(&mut self, path: &Path, context: &Inherited) {
        let eval_dir = context.eval_dir.as_deref().filter(|&folder| context.skill.as_deref() != Some(folder));
        let hidden = eval_dir.unwrap_or(path);
        if self.found.eval_dirs.last().is_none_or(|last| last != hidden) {
            self.found.eval_dirs.push(hidden.to_owned());
        }
    }

    fn look_at_files(&mut self, dir: &Path, children: &[FolderEntry], context: &Inherited, is_targeted: bool) {
        let is_searched = is_targeted && context.takes_cases;
        let problems_before = self.problems.len();
        for file in children.iter().filter(|child| !child.is_dir) {
            if foreign::is_importable(file, context.eval_dir.is_some()) {
                if context.eval_dir.is_some() {
                    self.hide(dir, context);
                }
                if is_targeted {
                    self.found.importable.push(file.path.clone());
                }
            } else if is_searched {
                self.problems.extend(misnamed(file).or_else(|| foreign::other_harness(file)));
            }
        }
        let has_graders = children.iter().any(|child| child.is_dir && child.name == GRADERS_DIR);
        if is_searched && has_graders && self.problems.len() == problems_before {
            let message = "this folder has graders but is no case, so they are never used";
            let help = format!("add a {PROMPT_FILE} beside the folder; graders are not shared between cases");
            self.problems.push(Diagnostic::warning(
                Code::IgnoredFile,
                Place::start_of(dir.join(GRADERS_DIR)),
                message,
                help,
            ));
        }
    }
}

fn inherit(context: &mut Inherited, dir: &Path, real: &Path, children: &[FolderEntry], is_searched: bool) {
    let has = |name: &str| children.iter().any(|child| child.name == name);
    if (has(".claude-plugin") || has(plugin::ROOT_MANIFEST)) && plugin::has_manifest(dir) {
        // A plugin is never its own eval folder, whatever it or a folder above it is called.
        context.plugin = Some(real.into());
        context.eval_dir = None;
    }
    if has(SKILL_FILE) {
        context.skill = Some(real.into());
    }
    if (is_searched || context.eval_dir.is_some())
        && children.iter().any(|child| child.is_dir && child.name == MOCKS_DIR)
    {
        context.mock_layers = context.mock_layers.iter().cloned().chain([dir.join(MOCKS_DIR)]).collect();
    }
}

/// A build folder or a Python environment. It can be most of a project, and its packages may ship skills of their own.
fn is_generated(children: &[FolderEntry]) -> bool {
    children.iter().any(|child| child.name == "CACHEDIR.TAG" || child.name == "pyvenv.cfg")
}

fn holds_case(children: &[FolderEntry]) -> bool {
    children.iter().any(|child| !child.is_dir && (child.name == PROMPT_FILE || child.name == CASE_FILE))
}

fn case_in_mocks(mocks: &Path) -> Option<Diagnostic> {
    let file = [PROMPT_FILE, CASE_FILE].iter().map(|name| mocks.join(name)).find(|file| file.is_file())?;
    let message = format!("`{MOCKS_DIR}` is reserved for mocks, so this case never runs");
    Some(Diagnostic::error(Code::CaseInMocks, Place::start_of(file), message, "rename the folder"))
}

/// Reports and the store know a case by its path as text.
fn unnameable(folder: &Path) -> Diagnostic {
    let message = "this folder's name is not valid UTF-8, so it is not searched for cases";
    Diagnostic::error(Code::NotUtf8, Place::start_of(folder), message, "rename it")
}

pub fn folder_link(link: &Path) -> Diagnostic {
    let message = "`claude plugin eval` scores every run 0 while the eval folder holds a link to a folder";
    Diagnostic::warning(Code::ReferenceDiffers, Place::start_of(link), message, "replace the link with a copy")
}

/// A file or folder whose name just misses one that the format reads.
pub fn misnamed(child: &FolderEntry) -> Option<Diagnostic> {
    let meant = match child.name.to_ascii_lowercase().as_str() {
        "case.yaml" | "case.yml" => CASE_FILE,
        "prompt.md" | "prompt.md.txt" | "prompt.markdown" => PROMPT_FILE,
        "graders" | "grader" if child.is_dir => GRADERS_DIR,
        "mocks" if child.is_dir => MOCKS_DIR,
        _ => return None,
    };
    if child.name == meant {
        return None;
    }
    let message = format!("`{}` is not read", child.name);
    Some(Diagnostic::warning(
        Code::IgnoredFile,
        Place::start_of(&child.path),
        message,
        format!("rename it to `{meant}`"),
    ))
}
