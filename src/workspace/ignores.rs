//! Git's ignore rules, read without running git.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::model::js;
use crate::os::files;
use crate::os::git::Repository;

/// The rules in force in one folder, outermost first.
pub(super) struct Ignores(Vec<Gitignore>);

impl Ignores {
    /// The user's rules, the repository's, and those of the folders between it and `root`.
    pub fn above(root: &Path, repository: Option<&Repository>) -> Self {
        let mut ignores = Self(Vec::new());
        if let Some(Repository { work_tree, common_dir, .. }) = repository {
            ignores.0.push(GitignoreBuilder::new(work_tree).build_global().0);
            ignores.0.push(rules(work_tree, &common_dir.join("info/exclude")));
            let between: Vec<_> = root.ancestors().skip(1).take_while(|folder| folder.starts_with(work_tree)).collect();
            for folder in between.into_iter().rev() {
                ignores.enter(folder);
            }
        }
        ignores
    }

    pub fn enter(&mut self, folder: &Path) {
        self.0.push(rules(folder, &folder.join(".gitignore")));
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }

    pub fn cover(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules(folder: &Path, file: &Path) -> Gitignore {
    let Ok(bytes) = files::read(file, 1 << 20) else { return Gitignore::empty() };
    let mut builder = GitignoreBuilder::new(folder);
    for line in js::decode(&bytes).lines() {
        // Git passes over a line that it cannot read.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
