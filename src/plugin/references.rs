//! The bundled files that a skill's body tells the model about.

use std::sync::LazyLock;

use regex::Regex;

use super::SKILL_FILE;
use super::document::Document;
use crate::model::plugin::Reference;

/// Each costs a look at the disk, on every save.
const MAX_PATHS: usize = 500;

/// The files in the skill's own folder that are named from `body_start` on, each where it is first named.
pub fn find(document: &Document, body_start: usize) -> Vec<Reference> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(@)?(?:\$\{CLAUDE_SKILL_DIR\}/|\./)?([\w-]+(?:[./][\w-]+)*\.[a-zA-Z]\w*)").expect("valid")
    });
    let Some(folder) = document.path.parent() else { return Vec::new() };
    let mut references: Vec<Reference> = Vec::new();
    for named in PATH.captures_iter(&document.text[body_start..]).take(MAX_PATHS) {
        let path = &named[2];
        // Claude Code itself attaches a file that is named with `@`.
        let is_attached = named.get(1).is_some();
        let is_known = path == SKILL_FILE || references.iter().any(|earlier| earlier.path == path);
        if !is_attached && !is_known && folder.join(path).is_file() {
            let place = document.place(body_start + named.get_match().start());
            references.push(Reference { path: path.to_owned(), place });
        }
    }
    references
}
