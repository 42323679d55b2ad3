//! Finds the plugin's own scripts in a command line, and says why one would not start.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::text::one_line;
use crate::os::files;
use crate::plugin::document::{MAX_FILE_BYTES, children};

const ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";
/// What authors write for `ROOT`. Nothing sets these.
const WRONG_ROOTS: [&str; 5] =
    ["CLAUDE_PLUGIN_DIR", "CLAUDE_PLUGIN_PATH", "CLAUDE_PLUGINS_ROOT", "CLAUDE_PLUGIN_HOME", "PLUGIN_DIR"];
const SHELLS: [&str; 3] = ["sh", "bash", "zsh"];
/// The endings of scripts that a shell cannot run itself.
const OTHER_LANGUAGES: [&str; 9] = ["py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "jar"];

pub struct CommandLine {
    /// Without leading assignments, and with the plugin's root in one spelling.
    words: Vec<String>,
    /// The line as a shell gets it, if it goes through one.
    text: String,
}

impl CommandLine {
    pub fn of_shell(command: &str) -> Option<Self> {
        let words = shlex::split(command)?;
        let is_assignment = |word: &&str| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let words = words.iter().map(|word| word.trim_end_matches(';')).skip_while(is_assignment);
        Some(Self { words: words.map(one_spelling).collect(), text: one_spelling(command) })
    }

    /// From the `command` and `args` of a server or a hook.
    pub fn of_program(config: &Value) -> Option<Self> {
        let arguments = config["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words = [config["command"].as_str()?].into_iter().chain(arguments);
        Some(Self { words: words.map(one_spelling).collect(), text: String::new() })
    }

    pub fn expanded(&self, root: &Path) -> Vec<String> {
        self.words.iter().map(|word| word.replace(ROOT, &root.to_string_lossy())).collect()
    }

    pub fn faults(&self, root: &Path, place: &Place) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for (index, word) in self.words.iter().take_while(|word| !word.contains('>')).enumerate() {
            let is_script = has_ending(word, &SHELLS) || has_ending(word, &OTHER_LANGUAGES);
            if is_script || (index == 0 && word.contains('/')) {
                found.extend(self.fault(index, root, place));
            }
        }
        found
    }

    /// A line that looks for its script first, or changes folder, knows something that we do not.
    fn fault(&self, index: usize, root: &Path, place: &Place) -> Option<Diagnostic> {
        let has = |words: &[&str]| self.words.iter().any(|word| words.contains(&word.as_str()));
        let word = &self.words[index];
        if let Some(fault) = self.unexpanded_root(word, place) {
            return Some(fault);
        }
        let Some(path) = word.strip_prefix(ROOT).and_then(|rest| rest.strip_prefix('/')) else {
            let changes_folder = has(&["cd", "--directory", "--cwd", "-C", "--prefix"]);
            return if changes_folder { None } else { unanchored(root, word, place) };
        };
        if has(&["[", "[[", "test", "if"]) || path.contains(['$', '*', '?']) {
            return None;
        }
        missing(root, path, place).or_else(|| match index {
            0 => not_executable(root, path, place).or_else(|| bad_first_line(root, path, place)),
            1 if SHELLS.contains(&self.words[0].as_str()) => crlf_in_shell_script(root, path, place),
            _ => None,
        })
    }

    fn unexpanded_root(&self, word: &str, place: &Place) -> Option<Diagnostic> {
        let variable = word.strip_prefix('$')?.split('/').next()?.trim_matches(['{', '}']);
        let starts_another_shell = self.words.iter().any(|word| word == "-c");
        let (message, help) = if WRONG_ROOTS.contains(&variable) && !self.text.contains(&format!("{variable}=")) {
            (format!("nothing sets `{variable}`, so the script is not found"), format!("write `{ROOT}`"))
        } else if self.text.contains(&format!("'{word}'")) && word.starts_with(ROOT) && !starts_another_shell {
            (format!("`{ROOT}` is not expanded in single quotes"), "use double quotes".to_owned())
        } else {
            return None;
        };
        Some(Diagnostic::error(Code::ScriptCannotStart, place.clone(), message, help))
    }
}

fn one_spelling(text: &str) -> String {
    text.replace("$CLAUDE_PLUGIN_ROOT", ROOT)
}

fn has_ending(path: &str, endings: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}

/// A path inside the plugin as the disk spells it. Folders are listed, since macOS would open any spelling.
pub fn spelled_on_disk(root: &Path, path: &str) -> Option<PathBuf> {
    let mut found = PathBuf::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            found.push(part);
            continue;
        }
        let names: Vec<_> = children(&root.join(&found)).ok()?.into_iter().map(|child| child.name).collect();
        let exact = names.iter().find(|name| *name == part);
        found.push(exact.or_else(|| names.iter().find(|name| name.to_lowercase() == part.to_lowercase()))?);
    }
    Some(found)
}

pub fn missing(root: &Path, path: &str, place: &Place) -> Option<Diagnostic> {
    let Some(real) = spelled_on_disk(root, path).filter(|real| root.join(real).exists()) else {
        let message = format!("the plugin has no `{path}`");
        let help = "add the file, or correct the path";
        return Some(Diagnostic::error(Code::MissingScript, place.clone(), message, help));
    };
    if root.join(&real) == root.join(path.trim_start_matches('/')) {
        return None;
    }
    let message = format!("`{path}` is spelled `{}` on disk, and Linux tells the two apart", real.display());
    Some(Diagnostic::error(Code::ScriptLetterCase, place.clone(), message, format!("write `{}`", real.display())))
}

fn not_executable(root: &Path, path: &str, place: &Place) -> Option<Diagnostic> {
    if root.join(path).metadata().ok()?.permissions().mode() & 0o111 != 0 {
        return None;
    }
    let help = "run `chmod +x` on it, or put its interpreter before it";
    Some(Diagnostic::error(Code::ScriptNotExecutable, place.clone(), format!("`{path}` is not executable"), help))
}

/// With its byte order mark, which the kernel does not skip.
fn script_text(root: &Path, path: &str) -> Option<String> {
    String::from_utf8(files::read(&root.join(path), MAX_FILE_BYTES).ok()?).ok()
}

/// For a script that is started by its own name. Without a `#!` line the shell takes it for a shell script.
fn bad_first_line(root: &Path, path: &str, place: &Place) -> Option<Diagnostic> {
    let text = script_text(root, path)?;
    let error = |fault: &str, help: &str| {
        Diagnostic::error(Code::ScriptCannotStart, place.clone(), format!("`{path}` cannot start: {fault}"), help)
    };
    let Some(line) = text.split('\n').next()?.strip_prefix("#!") else {
        return if !has_ending(path, &OTHER_LANGUAGES) {
            crlf_in_shell_script(root, path, place)
        } else if text.starts_with("\u{feff}#!") {
            Some(error("a byte order mark hides its `#!` line", "save it as UTF-8 without the mark"))
        } else {
            Some(error("its first line is no `#!` line", "add one, or put its interpreter before it"))
        };
    };
    if line.ends_with('\r') {
        return Some(error("its `#!` line ends in CR, as lines saved on Windows do", "save it with LF line endings"));
    }
    let interpreter = line.split_whitespace().next()?;
    if Path::new(interpreter).is_absolute() && Path::new(interpreter).exists() {
        return None;
    }
    // A warning, since the plugin may be meant for other machines.
    let message = format!("`{path}` cannot start here: this machine has no `{}`", one_line(interpreter, 60));
    let help = "write `#!/usr/bin/env` and the interpreter's name";
    Some(Diagnostic::warning(Code::ScriptCannotStart, place.clone(), message, help))
}

/// A warning, since the simplest scripts survive it.
fn crlf_in_shell_script(root: &Path, path: &str, place: &Place) -> Option<Diagnostic> {
    if !has_ending(path, &SHELLS) || !script_text(root, path)?.contains("\r\n") {
        return None;
    }
    let message = format!("the lines of `{path}` end in CR, which a shell takes for part of each command");
    Some(Diagnostic::warning(Code::ScriptCannotStart, place.clone(), message, "save it with LF line endings"))
}

/// A file of the plugin, named in a way that finds it only from the author's own folder or machine.
fn unanchored(root: &Path, word: &str, place: &Place) -> Option<Diagnostic> {
    let help = |path: &Path| format!("write `{ROOT}/{}`", path.display());
    if word.starts_with('/') {
        let path = Path::new(word).strip_prefix(root).ok()?;
        let message = format!("`{word}` exists only on this machine");
        return Some(Diagnostic::warning(Code::ScriptAbsolute, place.clone(), message, help(path)));
    }
    let real = spelled_on_disk(root, word).filter(|real| root.join(real).is_file())?;
    let message = format!("`{word}` is looked for in the user's working folder, not in the plugin");
    Some(Diagnostic::error(Code::ScriptRelative, place.clone(), message, help(&real)))
}
