//! The files that a case brings to its runs: its scaffold, history and added folders.

use std::io;
use std::path::Path;

use super::freeze::Freezer;
use super::scan::Scan;
use super::stamps;
use super::surroundings::repository_top;
use super::tree::{Item, Tree};
use super::walk::{WalkRules, Walked, joined};
use super::watched::normalized;
use crate::model::case::Case;
use crate::model::digest::Digest;
use crate::os::git::Repository;

#[derive(Debug, Default, PartialEq)]
pub struct Inputs {
    /// Of the files that the case names.
    pub digest: Digest,
    /// All that its scaffold could read.
    pub readable: Digest,
    /// Its scaffold and all that it could run. `None` without a scaffold.
    pub code: Option<Digest>,
    /// The named files as they were. `None` where runs use the author's own folder: for a scaffold, which can read
    /// anything from there, and where a copy would not be the same.
    pub frozen: Option<Tree>,
}

/// What any scaffold of a suite can read.
#[derive(Clone, Copy)]
pub(super) struct ScaffoldReach {
    everything: Digest,
    scripts: Digest,
}

impl Scan<'_> {
    pub fn inputs(&mut self, case: &Case) -> io::Result<Inputs> {
        let task = &case.task;
        let named: Vec<&String> = task.scaffold_script.iter().chain(&task.history_file).chain(&task.add_dirs).collect();
        if named.is_empty() || case.setup_fault.is_some() {
            return Ok(Inputs::default());
        }
        let dir = case.dir.canonicalize()?;
        let mut fixtures = Vec::new();
        for name in named {
            let path = normalized(&dir.join(name));
            // A scaffold outside its case is refused when it is about to run.
            let Ok(relative) = path.strip_prefix(&dir) else { continue };
            let rules = WalkRules { counts_backups: true, counts_what_runs_wrote: true, ..WalkRules::PLAIN };
            if let Some(found) = self.walk(&path, rules)? {
                let is_plain = !name.contains("..") && path.canonicalize()? == path;
                fixtures.push((relative.to_string_lossy().into_owned(), found, is_plain));
            }
        }

        let mut copy_will_do = true;
        let mut freezer = Freezer::new(&dir, &mut self.scanner.contents);
        for (path, found, is_plain) in &fixtures {
            copy_will_do &= *is_plain && !matches!(found, Walked::Folder(folder) if folder.is_lossy);
            freezer.essential.insert(path.clone());
            freezer.essential.extend(found.leaves().keys().map(|leaf| joined(path, leaf)));
            freezer.add(path, found)?;
        }
        let tree = freezer.tree;
        copy_will_do &= tree.items.values().all(|item| matches!(item, Item::File(_) | Item::EmptyFolder));

        let digest = tree.digest();
        if task.scaffold_script.is_none() {
            return Ok(Inputs { digest, frozen: copy_will_do.then_some(tree), ..Inputs::default() });
        }
        let reach = self.scaffold_reach();
        let script = fixtures.first().map(|(_, found, _)| found.digest());
        Ok(Inputs {
            digest,
            readable: reach.everything,
            code: Some(Digest::of(&(script, reach.scripts))),
            frozen: None,
        })
    }

    fn scaffold_reach(&mut self) -> ScaffoldReach {
        if let Some(reach) = self.scaffold_reach {
            return reach;
        }
        let too_large = |_| ScaffoldReach { everything: stamps::unrepeatable(), scripts: Digest::default() };
        let reach = self.read_scaffold_reach().unwrap_or_else(too_large);
        *self.scaffold_reach.insert(reach)
    }

    /// The git repository with its present commit, or without one the target.
    fn read_scaffold_reach(&mut self) -> io::Result<ScaffoldReach> {
        let suite = self.suite;
        let top = repository_top(&suite.root).unwrap_or_else(|| suite.root.clone());
        let mut places = vec![&top];
        places.extend(suite.eval_dirs.iter().filter(|dir| !dir.starts_with(&top)));

        let no_input = self.no_input.clone();
        let skipped = |path: &Path| no_input.covers(path) || holds_graders(path);
        let mut everything = Vec::new();
        let mut scripts = Vec::new();
        for place in places {
            let rules = WalkRules { skipped: &skipped, counts_backups: true, ..WalkRules::PLAIN };
            let Some(found) = self.walk(place, rules)? else { continue };
            everything.push(found.digest());
            let leaves = found.leaves().into_iter().filter(|(path, _)| !path.ends_with(".md"));
            scripts.extend(leaves.map(|(path, leaf)| (path, leaf.digest())));
        }
        let commit = Repository::around(&top).and_then(|repository| repository.head());
        Ok(ScaffoldReach { everything: Digest::of(&(everything, commit)), scripts: Digest::of(&scripts) })
    }
}

/// A grader is the answer key, and so no input of a run. Editing one must stay free. What else a `case.yaml` says is in
/// the keys of that case's runs.
fn holds_graders(path: &Path) -> bool {
    let is_in_case = |path: &Path| ["prompt.md", "case.yaml"].iter().any(|file| path.with_file_name(file).exists());
    let is_grader = path.extension().is_some_and(|ending| ending == "md")
        && path.parent().is_some_and(|folder| folder.ends_with("graders") && is_in_case(folder));
    is_grader || path.ends_with("case.yaml")
}
