//! Finds the plugin's own scripts in a command line, and says why one would not start.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::plugin::document::children;

const ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";
const SCRIPT_ENDINGS: [&str; 12] =
    [".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar"];

pub struct CommandLine {
    /// Without leading assignments, and with the plugin's root in one spelling.
    words: Vec<String>,
}

impl CommandLine {
    pub fn of_shell(command: &str) -> Option<Self> {
        let words = shlex::split(command)?;
        let is_assignment = |word: &&str| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        Some(Self::of_words(words.iter().map(|word| word.trim_end_matches(';')).skip_while(is_assignment)))
    }

    pub fn of_words<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        Self { words: words.map(|word| word.replace("$CLAUDE_PLUGIN_ROOT", ROOT)).collect() }
    }

    pub fn expanded(&self, root: &Path) -> Vec<String> {
        self.words.iter().map(|word| word.replace(ROOT, &root.to_string_lossy())).collect()
    }

    pub fn faults(&self, root: &Path, place: &Place) -> Vec<Diagnostic> {
        let has = |words: &[&str]| self.words.iter().any(|word| words.contains(&word.as_str()));
        // A line that looks for its script first, or changes folder, knows something that we do not.
        let is_guarded = has(&["[", "[[", "test", "if"]);
        let moves = has(&["cd", "--directory", "--cwd", "-C", "--prefix"]);
        let before_redirect = self.words.iter().take_while(|word| !word.contains('>'));
        let scripts = before_redirect.enumerate().filter(|(index, word)| {
            (*index == 0 && word.contains('/')) || SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending))
        });
        let fault =
            |(index, word): (usize, &String)| match word.strip_prefix(ROOT).and_then(|rest| rest.strip_prefix('/')) {
                Some(path) if is_guarded || path.contains(['$', '*', '?']) => None,
                Some(path) => {
                    missing(root, path, place).or_else(|| not_executable(root, path, place).filter(|_| index == 0))
                }
                None if moves => None,
                None => unanchored(root, word, place),
            };
        scripts.filter_map(fault).collect()
    }
}

/// A path inside the plugin as the disk spells it. Folders are listed, since macOS would open any spelling.
fn spelled_on_disk(root: &Path, path: &str) -> Option<PathBuf> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).try_fold(PathBuf::new(), |found, part| {
        if part == ".." {
            return Some(found.join(part));
        }
        let names: Vec<_> = children(&root.join(&found)).ok()?.into_iter().map(|child| child.name).collect();
        let exact = names.iter().find(|name| *name == part);
        Some(found.join(exact.or_else(|| names.iter().find(|name| name.to_lowercase() == part.to_lowercase()))?))
    })
}

pub fn missing(root: &Path, path: &str, place: &Place) -> Option<Diagnostic> {
    let Some(real) = spelled_on_disk(root, path).filter(|real| root.join(real).exists()) else {
        let message = format!("the plugin has no `{path}`");
        return Some(Diagnostic::error(
            Code::MissingScript,
            place.clone(),
            message,
            "add the file, or correct the path",
        ));
    };
    (root.join(&real) != root.join(path.trim_start_matches('/'))).then(|| {
        let message = format!("`{path}` is spelled `{}` on disk, and Linux tells the two apart", real.display());
        Diagnostic::error(Code::ScriptLetterCase, place.clone(), message, format!("write `{}`", real.display()))
    })
}

fn not_executable(root: &Path, path: &str, place: &Place) -> Option<Diagnostic> {
    (root.join(path).metadata().ok()?.permissions().mode() & 0o111 == 0).then(|| {
        let help = "run `chmod +x` on it, or put its interpreter before it";
        Diagnostic::error(Code::ScriptNotExecutable, place.clone(), format!("`{path}` is not executable"), help)
    })
}

/// A file of the plugin, named in a way that finds it only from the author's own folder or machine.
fn unanchored(root: &Path, word: &str, place: &Place) -> Option<Diagnostic> {
    let help = |path: &Path| format!("write `{ROOT}/{}`", path.display());
    if word.starts_with('/') {
        let message = format!("`{word}` exists only on this machine");
        return Some(Diagnostic::warning(
            Code::ScriptAbsolute,
            place.clone(),
            message,
            help(Path::new(word).strip_prefix(root).ok()?),
        ));
    }
    let real = spelled_on_disk(root, word).filter(|real| root.join(real).is_file())?;
    let message = format!("`{word}` is looked for in the user's working folder, not in the plugin");
    Some(Diagnostic::error(Code::ScriptRelative, place.clone(), message, help(&real)))
}
