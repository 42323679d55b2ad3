//! One look at all the files that a suite's runs depend on.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::watch;

use super::freeze::{Contents, freeze_plugin};
use super::hashes::FileHashes;
use super::inputs::ScaffoldReach;
use super::programs::Programs;
use super::scratch::Scratch;
use super::snapshot::Snapshot;
use super::surroundings::Surroundings;
use super::walk::{WalkRules, Walked, walk};
use super::watched::Watched;
use crate::model::layout::Layout;
use crate::model::plugin::Plugin;
use crate::model::suite::Suite;
use crate::os::dirs;
use crate::os::git::Repository;
use crate::plugin;

const AUTHORED_IN_CLAUDE_CONFIG: [&str; 7] = ["skills", "commands", "agents", "hooks", "scripts", "bin", "evals"];

/// What lasts from one scan to the next.
pub struct Scanner {
    pub scratch: Arc<Scratch>,
    hashes: FileHashes,
    hashes_file: PathBuf,
    pub(super) contents: Contents,
    watched: watch::Sender<Arc<Watched>>,
    has_scanned: bool,
}

impl Scanner {
    /// The files' hashes are kept in `hashes_file` for the next process.
    pub fn new(scratch: Arc<Scratch>, hashes_file: PathBuf) -> Self {
        Self {
            hashes: FileHashes::load(&hashes_file, scratch.clock.clone()),
            hashes_file,
            scratch,
            contents: Contents::new(),
            watched: watch::Sender::default(),
            has_scanned: false,
        }
    }

    /// What the latest scan looked at. The channel closes with the scanner.
    pub fn watched(&self) -> watch::Receiver<Arc<Watched>> {
        self.watched.subscribe()
    }

    /// `ours` are the store and our outputs, which may lie inside the plugin. The scan ends when it is dropped.
    pub fn scan<'a>(&'a mut self, suite: &'a Suite, ours: &BTreeSet<PathBuf>) -> Scan<'a> {
        self.scratch.clock.note_scan();
        let no_input = Rc::new(NoInput::new(suite, ours));
        // A lone case file may lie outside any eval folder.
        let case_dirs = suite.cases().map(|case| &case.dir);
        let hidden: BTreeSet<PathBuf> = suite.eval_dirs.iter().chain(case_dirs).cloned().collect();

        let mut watched = Watched::default();
        watched.add_tree(&suite.root, false, &|path| no_input.covers(path) || hidden.contains(path));
        for dir in hidden.iter().filter(|dir| !dir.ancestors().skip(1).any(|above| hidden.contains(above))) {
            watched.add_tree(dir, true, &|path| no_input.covers(path));
        }
        let hidden = Rc::new(hidden);
        Scan {
            scanner: self,
            suite,
            no_input,
            hidden,
            watched,
            git_dirs: BTreeSet::new(),
            beside: HashMap::new(),
            scaffold_reach: None,
        }
    }

    /// Without them the next process hashes again, and takes what runs wrote for the author's.
    fn try_to_save_hashes(&mut self) {
        let _ = self.hashes.save(&self.hashes_file);
    }
}

impl Drop for Scanner {
    fn drop(&mut self) {
        self.try_to_save_hashes();
    }
}

/// What lies among the files but is no input of any run: stores, reports, the user's home, and Claude Code's
/// login and records.
pub(super) struct NoInput {
    paths: BTreeSet<PathBuf>,
    eval_dirs: Vec<PathBuf>,
    claude_config: Option<PathBuf>,
}

impl NoInput {
    fn new(suite: &Suite, ours: &BTreeSet<PathBuf>) -> Self {
        let mut paths = ours.clone();
        paths.extend(suite.eval_dirs.iter().chain([&suite.eval_dir]).map(|dir| dir.join("results")));
        paths.extend(dirs::home().and_then(|home| home.canonicalize()));
        let claude_config = dirs::claude_config().and_then(|dir| dir.canonicalize()).ok();
        Self { paths, eval_dirs: suite.eval_dirs.clone(), claude_config }
    }

    pub fn covers(&self, path: &Path) -> bool {
        let of_another_suite =
            path.ends_with("evals/results") && !self.eval_dirs.iter().any(|dir| path.starts_with(dir));
        let is_claudes_own = path.parent() == self.claude_config.as_deref()
            && !AUTHORED_IN_CLAUDE_CONFIG.iter().any(|name| path.ends_with(name));
        of_another_suite || is_claudes_own || path.ends_with(".credentials.json") || self.paths.contains(path)
    }
}

pub struct Scan<'a> {
    pub(super) scanner: &'a mut Scanner,
    pub(super) suite: &'a Suite,
    pub(super) no_input: Rc<NoInput>,
    /// The suite's folders.
    hidden: Rc<BTreeSet<PathBuf>>,
    watched: Watched,
    git_dirs: BTreeSet<PathBuf>,
    /// The plugins of one repository share their surroundings.
    beside: HashMap<PathBuf, Option<Rc<Walked>>>,
    pub(super) scaffold_reach: Option<ScaffoldReach>,
}

impl Scan<'_> {
    pub fn scratch(&self) -> &Scratch {
        &self.scanner.scratch
    }

    /// The places that have been looked at so far.
    pub fn places(&self) -> &Watched {
        &self.watched
    }

    pub fn note_writable_by_runs(&mut self) {
        self.watched.is_writable_by_runs = true;
    }

    /// The git repositories that hold those places. What git does in them is watched too.
    pub fn repositories(&mut self) -> Vec<Repository> {
        let repositories = self.watched.repositories();
        self.git_dirs.extend(repositories.iter().map(|repository| repository.git_dir.clone()));
        repositories
    }

    pub fn snapshot(&mut self, plugin: Arc<Plugin>) -> io::Result<Snapshot> {
        let hidden = self.hidden.clone();
        self.snapshot_without(plugin, &|path| hidden.contains(path))
    }

    /// A plugin from outside the suite. Its own suite is not loaded, so that goes by its usual name.
    pub fn neighbour(&mut self, plugin: Arc<Plugin>) -> io::Result<Snapshot> {
        let hidden = self.hidden.clone();
        self.snapshot_without(plugin, &|path| hidden.contains(path) || path.ends_with("evals"))
    }

    fn snapshot_without(&mut self, plugin: Arc<Plugin>, hidden: &dyn Fn(&Path) -> bool) -> io::Result<Snapshot> {
        let no_input = self.no_input.clone();
        let needed: Vec<&Path> = plugin.components.iter().map(|each| each.place.file.as_path()).collect();
        let skipped = |path: &Path| no_input.covers(path) || plugin::leaves_out(&plugin, path);
        if let Layout::Entry(entry) = &plugin.layout {
            self.watched.paths.insert(entry.file.clone());
        }
        let rules = WalkRules { hidden, skipped: &skipped, needed: &needed, ..WalkRules::PLAIN };
        let found = self.walk(&plugin.root, rules)?.ok_or(io::ErrorKind::NotFound)?;

        let (tree, roles) = freeze_plugin(&plugin, &found, &mut self.scanner.contents)?;

        let programs = Programs::of(&plugin, &tree, &roles);
        if programs.start_unasked {
            self.note_writable_by_runs();
        }
        let mut surroundings = Surroundings::unread(&plugin.root);
        if !programs.code.is_empty()
            && let Ok(read) = self.surroundings(&plugin.root, &programs.configuration)
        {
            surroundings = read;
        }
        Ok(Snapshot::new(plugin, tree, roles, programs, Arc::new(surroundings)))
    }

    pub(super) fn walk(&mut self, path: &Path, rules: WalkRules) -> io::Result<Option<Walked>> {
        if rules.needed.is_empty() && self.no_input.paths.contains(path) {
            return Ok(None);
        }
        walk(path, rules, &mut self.scanner.hashes, &mut self.watched)
    }

    /// A file or folder beside a plugin.
    pub(super) fn walk_beside(&mut self, path: &Path) -> io::Result<Option<Rc<Walked>>> {
        if let Some(found) = self.beside.get(path) {
            return Ok(found.clone());
        }
        let hidden = self.hidden.clone();
        let no_input = self.no_input.clone();
        let rules = WalkRules {
            hidden: &|path| hidden.contains(path),
            skipped: &|path| no_input.covers(path),
            ..WalkRules::PLAIN
        };
        let found = self.walk(path, rules)?.map(Rc::new);
        self.beside.insert(path.to_owned(), found.clone());
        Ok(found)
    }
}

impl Drop for Scan<'_> {
    fn drop(&mut self) {
        for git_dir in &self.git_dirs {
            self.watched.paths.extend(["HEAD", "logs/HEAD", "index"].map(|file| git_dir.join(file)));
        }
        let scanner = &mut *self.scanner;
        scanner.hashes.end_scan();
        scanner.contents.end_scan();
        if **scanner.watched.borrow() != self.watched {
            scanner.watched.send_replace(Arc::new(std::mem::take(&mut self.watched)));
        }
        // The first scan's hashes are the ones that take long to make.
        if !scanner.has_scanned {
            scanner.has_scanned = true;
            scanner.try_to_save_hashes();
        }
    }
}

/// The files that belong in a release, as relative path, absolute path and executable bit.
pub fn shippable(root: &Path, eval_dirs: &[PathBuf]) -> io::Result<Vec<(String, PathBuf, bool)>> {
    let is_results = |path: &Path| eval_dirs.iter().any(|dir| path == dir.join("results"));
    let rules = WalkRules { skipped: &is_results, counts_backups: true, ..WalkRules::PLAIN };
    let found =
        walk(root, rules, &mut FileHashes::default(), &mut Watched::default())?.ok_or(io::ErrorKind::NotFound)?;
    let mut contents = Contents::new();
    let mut files = Vec::new();
    for (path, leaf) in found.leaves() {
        if let Walked::File(file) = leaf
            && !contents.read(file)?.private
        {
            files.push((path.clone(), root.join(path), file.executable));
        }
    }
    Ok(files)
}
