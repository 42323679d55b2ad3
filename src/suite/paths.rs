//! Where a case's files may lie. No path that it names may lead out of its folder, by `..` or by a link.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::discover::MOCKS_DIR;
use super::files::{CaseFiles, GRADERS_DIR};
use crate::model::case::Case;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::os::files;
use crate::plugin;
use crate::plugin::document::{Checked, Document, Field, FolderEntry, Keep};

const MAX_BASELINE_BYTES: u64 = 10 << 20;

/// A prompt, a grader, a mock or a `case.yaml`.
pub fn definition(file: &FolderEntry, problems: &mut Vec<Diagnostic>) -> Option<Document> {
    if file.is_link {
        problems.keep(check_link(&file.path))?;
    }
    Document::read(&file.path, problems)
}

/// The format lets suites share a definition by a link, even across plugins. A link to any other file could send a
/// key to the model, or quote it in a finding.
fn check_link(link: &Path) -> Checked<()> {
    let Ok(real) = link.canonicalize() else { return Ok(()) };
    let is_hidden = |part: &OsStr| part.as_encoded_bytes().starts_with(b".");
    let is_shared = real.extension() == link.extension() && !real.file_name().is_some_and(is_hidden);
    let is_plugins_own = || {
        let root = link.ancestors().find(|folder| plugin::is_root(folder))?.canonicalize().ok()?;
        Some(!real.strip_prefix(root).ok()?.iter().any(is_hidden))
    };
    if is_shared || is_plugins_own() == Some(true) {
        return Ok(());
    }
    let message = format!("this link leads to {}, which is no part of a suite, and is not followed", real.display());
    Err(Diagnostic::error(Code::UnsafeLink, Place::start_of(link), message, "replace the link with a copy"))
}

/// The real path of something inside `folder`, or why there is none.
fn inside(folder: &Path, written: &str) -> Result<PathBuf, String> {
    let real = folder.join(written).canonicalize().map_err(|_| format!("`{written}` does not exist"))?;
    let is_inside =
        Path::new(written).is_relative() && folder.canonicalize().is_ok_and(|folder| real.starts_with(folder));
    if is_inside { Ok(real) } else { Err(format!("`{written}` is outside the case's folder")) }
}

fn file_inside(folder: &Path, written: &str) -> Result<PathBuf, String> {
    Some(inside(folder, written)?).filter(|real| real.is_file()).ok_or_else(|| format!("`{written}` is not a file"))
}

/// A case's scaffold, or why it cannot run. That is a setup fault only if scaffolds are granted, which the loader
/// does not know.
pub fn scaffold_script(case: &Case) -> Option<Result<PathBuf, String>> {
    case.task.scaffold_script.as_ref().map(|script| file_inside(&case.dir, script))
}

pub fn baseline(case_dir: &Path, written: &str) -> Result<Arc<str>, String> {
    let bytes = files::read(&file_inside(case_dir, written)?, MAX_BASELINE_BYTES);
    bytes.map(|bytes| js::decode(&bytes).into()).map_err(|error| format!("cannot read `{written}`: {error}"))
}

/// The real roots of the plugins that a case lists.
pub fn plugins(list: Field<'_>, case_dir: &Path, root: &Path) -> Checked<Vec<PathBuf>> {
    let mut roots = Vec::new();
    for written in list.texts()? {
        let fault = match case_dir.join(&written).canonicalize() {
            Ok(real) if !real.starts_with(root) => format!("is outside {}", root.display()),
            Ok(real) if real.is_dir() => {
                if !roots.contains(&real) {
                    roots.push(real);
                }
                continue;
            }
            _ => "is not a folder".to_owned(),
        };
        let help = "give the plugin's path from the case's folder, as in `../..`, or remove `plugins`";
        return Err(list.error(Code::InvalidPath, format!("the plugin `{written}` {fault}"), help));
    }
    Ok(roots)
}

pub fn setup_faults(files: &CaseFiles, dir: &Path, plugins: &[PathBuf], prompt: &Place) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let mut check = |key, resolve: fn(&Path, &str) -> Result<PathBuf, String>, help: &str| {
        for field in files.get(key).map(Field::one_or_many).unwrap_or_default() {
            let fault = resolve(dir, field.as_text().unwrap_or_default()).err();
            faults.extend(fault.map(|fault| field.error(Code::InvalidPath, fault, help)));
        }
    };
    check("history_file", file_inside, "name a transcript inside the case's folder");
    check("add_dirs", fixture_folder, "name a folder of fixtures inside the case's folder");
    if plugins.iter().any(|plugin| shows_answers(dir, plugin)) {
        let message = "the case's folder is the plugin itself, so the agent could read its graders";
        let help = "move the case to evals/NAME/, or the plugin to a folder of its own inside the case";
        faults.push(Diagnostic::error(Code::CaseIsPlugin, prompt.clone(), message, help));
    }
    faults
}

fn fixture_folder(case_dir: &Path, written: &str) -> Result<PathBuf, String> {
    match inside(case_dir, written)? {
        real if !real.is_dir() => Err(format!("`{written}` is not a folder")),
        real if case_dir.canonicalize().is_ok_and(|case_dir| shows_answers(&case_dir, &real)) => {
            Err(format!("`{written}` would show the agent the case's own graders or mocks"))
        }
        real => Ok(real),
    }
}

fn shows_answers(case_dir: &Path, folder: &Path) -> bool {
    let below = folder.strip_prefix(case_dir);
    below.is_ok_and(|below| {
        below.as_os_str().is_empty() || below.starts_with(GRADERS_DIR) || below.starts_with(MOCKS_DIR)
    })
}
