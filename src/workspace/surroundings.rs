//! The folders around a plugin. In a monorepo its hooks and servers may use scripts or packages that lie there.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;

use super::scan::deep_stamp;
use crate::model::digest::Digest;
use crate::os::git::Repository;

/// A folder with more entries is no part of a project.
const MAX_LINKS: usize = 1_000;

/// Each path above the plugin that its configuration names, with a stamp of what is there.
pub(super) fn named_in(configuration: &str, origin: &Path) -> BTreeMap<String, Digest> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"CLAUDE_PLUGIN_ROOT[}\\"]*/((?:\.\./)+[^\s\\"';&|]+)"#).expect("valid"));
    PATH.captures_iter(configuration).map(|found| (found[1].to_owned(), deep_stamp(&origin.join(&found[1])))).collect()
}

/// Rebuilds in `folder`, out of links, the way down to the plugin from the top of its repository, or else from its
/// parent. Returns the place for its copy.
pub(super) fn mirror(origin: &Path, folder: &Path) -> io::Result<PathBuf> {
    let repository = Repository::around(origin);
    let project = repository.as_ref().and_then(Repository::project);
    let top = project.or(origin.parent()).unwrap_or(origin);
    let mut real = top.to_owned();
    let mut place = folder.join(top.file_name().unwrap_or("plugin".as_ref()));
    for step in origin.strip_prefix(top).unwrap_or(origin) {
        fs::create_dir_all(&place)?;
        let names = fs::read_dir(&real).into_iter().flatten().flatten().map(|entry| entry.file_name());
        for name in names.filter(|name| name != step && name != ".git").take(MAX_LINKS) {
            symlink(real.join(&name), place.join(&name))?;
        }
        real.push(step);
        place.push(step);
    }
    Ok(place)
}
