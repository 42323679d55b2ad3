//! Which files define a plugin, as against those that merely share its folder, such as a repository's source.
//!
//! Only these are kept in the history and restored. Reuse does not depend on the answer: any file can outdate a run.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::names::is_script;
use crate::model::plugin::{ComponentKind, Plugin};

/// What Claude Code reads or runs without being told to, besides components.
const CONFIGURATION: [&str; 8] = [
    ".claude-plugin",
    "plugin.json",
    "hooks/hooks.json",
    ".mcp.json",
    ".lsp.json",
    "settings.json",
    "monitors",
    "output-styles",
];

/// Any project may have folders of these names, so they are the plugin's only if it has a manifest.
const PROGRAM_FOLDERS: [&str; 2] = ["hooks", "bin"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileRole {
    Configuration,
    /// A skill, command or agent.
    Component,
    InSkillFolder,
    NamedByConfiguration,
    /// By a component or a script, such as a module that a hook's script imports.
    Named,
}

impl FileRole {
    /// Whether the file is the plugin's because of where it lies. One that is only named may be older than the mention.
    pub fn is_by_place(self) -> bool {
        matches!(self, Self::Configuration | Self::Component | Self::InSkillFolder)
    }
}

pub(super) type FileRoles = BTreeMap<String, FileRole>;

pub(super) fn relative(plugin: &Plugin, file: &Path) -> String {
    file.strip_prefix(&plugin.root).unwrap_or(file).to_string_lossy().into_owned()
}

/// The role of each of `paths` that has one. `read` gives a file's text.
pub(super) fn roles(plugin: &Plugin, paths: &[&str], mut read: impl FnMut(&str) -> Option<String>) -> FileRoles {
    let mut roles = by_place(plugin, paths);
    let others = FilesByWord::new(paths.iter().copied().filter(|path| !roles.contains_key(*path)));
    let is_bare_skill = has_skill_at_top(plugin);

    let mut pending: Vec<(String, FileRole)> = roles.iter().map(|(path, role)| (path.clone(), *role)).collect();
    // Last in, first out: the configuration has the first say.
    pending.sort_by_key(|(_, role)| *role == FileRole::Configuration);
    while let Some((path, role)) = pending.pop() {
        let is_wiring = role == FileRole::Configuration && path.ends_with(".json");
        let is_code = is_script(&path) || Path::new(&path).extension().is_none();
        let is_prose = role == FileRole::Component || path.ends_with(".md");
        if !(is_wiring || is_code || is_prose) {
            continue;
        }
        let Some(mut text) = read(&path) else { continue };
        if !(is_wiring || is_script(&path) || text.starts_with("#!") || (is_prose && is_bare_skill)) {
            // A skill that speaks of `README.md` means its user's.
            let leaves_folder = |word: &&str| word.contains("CLAUDE_PLUGIN_ROOT") || word.contains("../");
            text = text.split_whitespace().filter(leaves_folder).collect::<Vec<_>>().join(" ");
        }
        let new_role = if is_wiring { FileRole::NamedByConfiguration } else { FileRole::Named };
        for held in others.in_folders_named_in(&text) {
            if !roles.contains_key(held) {
                roles.insert(held.to_owned(), FileRole::Named);
                pending.insert(0, (held.to_owned(), FileRole::Named));
            }
        }
        for named in others.named_in(&text, &path) {
            match roles.get(named) {
                None => pending.insert(0, (named.to_owned(), new_role)),
                Some(_) if !is_wiring => continue,
                Some(_) => {}
            }
            roles.insert(named.to_owned(), new_role);
        }
    }
    roles
}

fn has_skill_at_top(plugin: &Plugin) -> bool {
    plugin.skills().any(|skill| skill.place.file.parent() == Some(&plugin.root))
}

/// Whether the text of a plugin's components has a path to `folder`, which lies at the top of the plugin.
pub(super) fn speaks_of(plugin: &Plugin, text: &str, folder: &str) -> bool {
    let from_elsewhere = ["_ROOT}/", "_ROOT/", "../"].iter().any(|start| text.contains(&format!("{start}{folder}")));
    from_elsewhere || (has_skill_at_top(plugin) && text.contains(&format!("{folder}/")))
}

fn by_place(plugin: &Plugin, paths: &[&str]) -> FileRoles {
    let mut places: HashMap<String, FileRole> = HashMap::new();
    for component in &plugin.components {
        let file = relative(plugin, &component.place.file);
        if component.kind == ComponentKind::Skill {
            // A skill at the top may share its folder with a whole project.
            let folder = file.rsplit_once('/').map_or("references", |(folder, _)| folder);
            places.insert(folder.to_owned(), FileRole::InSkillFolder);
        }
        places.insert(file, FileRole::Component);
    }
    let wiring = plugin.hooks.iter().map(|hook| &hook.place).chain(plugin.servers.iter().map(|server| &server.place));
    let mut configuration: Vec<String> = wiring.map(|place| relative(plugin, &place.file)).collect();
    configuration.extend(CONFIGURATION.map(str::to_owned));
    if plugin.manifest.is_some() {
        configuration.extend(PROGRAM_FOLDERS.map(str::to_owned));
    }
    places.extend(configuration.into_iter().map(|path| (path, FileRole::Configuration)));

    let mut roles = FileRoles::new();
    for &path in paths {
        let folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
        let found: Vec<FileRole> =
            [path].into_iter().chain(folders).filter_map(|place| places.get(place)).copied().collect();
        if found.contains(&FileRole::Configuration) {
            roles.insert(path.to_owned(), FileRole::Configuration);
        } else if let Some(&nearest) = found.first() {
            roles.insert(path.to_owned(), nearest);
        }
    }
    roles
}

/// Files by the word that a text would have to hold to name them.
struct FilesByWord<'a> {
    all: BTreeSet<&'a str>,
    by_name: HashMap<&'a str, Vec<&'a str>>,
    by_module: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> FilesByWord<'a> {
    fn new(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut files = Self { all: BTreeSet::new(), by_name: HashMap::new(), by_module: HashMap::new() };
        for path in paths {
            files.all.insert(path);
            files.by_name.entry(words(path).last().unwrap_or(path)).or_default().push(path);
            if is_script(path) {
                files.by_module.entry(module(path).rsplit('/').next().unwrap_or(path)).or_default().push(path);
            }
        }
        files
    }

    /// Those in a folder such as `${CLAUDE_PLUGIN_ROOT}/templates/`, unless they are so many as to be a project's source.
    fn in_folders_named_in(&self, text: &str) -> Vec<&'a str> {
        const MAX_FILES: usize = 100;
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"CLAUDE_PLUGIN_ROOT[}\\"']*/([\w./-]+)"#).expect("valid"));
        let mut files = Vec::new();
        for found in PATH.captures_iter(text) {
            let folder = format!("{}/", found[1].trim_end_matches(['/', '.']));
            let inside = self.all.range::<str, _>((Bound::Included(folder.as_str()), Bound::Unbounded));
            let inside: Vec<&str> = inside.copied().take_while(|path| path.starts_with(&folder)).collect();
            if inside.len() <= MAX_FILES {
                files.extend(inside);
            }
        }
        files
    }

    /// A text names a file if it holds each word of the way there from its own folder. An import leaves out the ending.
    fn named_in(&self, text: &str, from: &str) -> BTreeSet<&'a str> {
        let imports = text.lines().filter(|line| ["import", "require", "from "].iter().any(|verb| line.contains(verb)));
        let modules: HashSet<&str> = imports.flat_map(words).flat_map(|word| word.split('.')).collect();
        let held: HashSet<&str> = words(text).chain(modules.iter().copied()).collect();
        let holds_way_to = |path: &str| {
            let shared = path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
            path.split('/').skip(shared).flat_map(words).all(|word| held.contains(word))
        };
        let by_name = held.iter().filter_map(|word| self.by_name.get(word)).flatten();
        let by_module = modules.iter().filter_map(|word| self.by_module.get(word)).flatten();
        by_name
            .filter(|path| holds_way_to(path))
            .chain(by_module.filter(|path| holds_way_to(module(path))))
            .copied()
            .collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '.'));
    parts.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty())
}

/// `lib/rules` for `lib/rules.py`, and `lib` for `lib/index.js`.
fn module(path: &str) -> &str {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    stem.strip_suffix("/index").or(stem.strip_suffix("/__init__")).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_names_the_files_that_it_spells_out_or_imports() {
        let paths = ["lib/rules.py", "lib/__init__.py", "src/rules.py", "hooks/util.js", "my notes.md", "setup.py"];
        let files = FilesByWord::new(paths.into_iter());
        for (text, named) in [
            ("from lib.rules import check", &["lib/__init__.py", "lib/rules.py"][..]),
            ("const util = require('./util')", &["hooks/util.js"]),
            (r#"cat "$ROOT/my notes.md"."#, &["my notes.md"]),
            ("python3 ../src/rules.py", &["src/rules.py"]),
            ("# setup the rules in src", &[]),
        ] {
            assert_eq!(Vec::from_iter(files.named_in(text, "hooks/guard.py")), named, "{text}");
        }
        let text = "Use one of ${CLAUDE_PLUGIN_ROOT}/lib/*.py, and run ${CLAUDE_PLUGIN_ROOT}/src/other.py.";
        assert_eq!(files.in_folders_named_in(text), ["lib/__init__.py", "lib/rules.py"]);
    }
}
