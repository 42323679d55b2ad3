//! A `.claude` folder, which Claude Code reads by other rules than a plugin.

use std::collections::BTreeMap;
use std::path::{Component as PathPart, Path, PathBuf};

use super::document::{Document, Field, children};
use super::frontmatter::{Frontmatter, split_component};
use super::{SKILL_FILE, component};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::layout::{CLAUDE_DIR, PROJECT_PARTS};
use crate::model::plugin::{Component, ComponentKind, PluginId};
use crate::os::dirs;

const MEMORY_FILE: &str = "CLAUDE.md";
/// Claude Code follows `@path` imports this far.
const MAX_IMPORT_DEPTH: usize = 5;

/// Whether this is the user's own `.claude`, which also holds their login, and so is never read as a whole.
pub fn is_personal(claude_dir: &Path) -> bool {
    let Ok(real) = claude_dir.canonicalize() else { return false };
    let own = [dirs::claude_config(), dirs::home().map(|home| home.join(CLAUDE_DIR))];
    own.into_iter().flatten().any(|own| own.canonicalize().is_ok_and(|own| own == real))
}

/// Whether the folder has a `.claude` with skills, commands or agents.
pub fn is_project(folder: &Path) -> bool {
    let claude_dir = folder.join(CLAUDE_DIR);
    let has_files = |part: &&str| children(&claude_dir.join(part)).is_ok_and(|files| !files.is_empty());
    PROJECT_PARTS.iter().any(has_files) && !is_personal(&claude_dir)
}

/// That of the plugin in a project's `.claude`.
pub fn project_id(project: &Path) -> PluginId {
    let claude_dir = project.join(CLAUDE_DIR);
    PluginId::new(&claude_dir.canonicalize().unwrap_or(claude_dir), None)
}

/// Reads a component as a plugin's, and then applies the rules that differ: no description is needed, and a skill
/// with `paths` is not listed until such a file is touched.
pub fn read_component(kind: ComponentKind, file: &Path, problems: &mut Vec<Diagnostic>) -> Component {
    let mut own_problems = Vec::new();
    let mut component = component::read(kind, file, &mut own_problems);
    problems.extend(own_problems.into_iter().filter(|problem| problem.code != Code::MissingDescription));
    let Some(document) = Document::read(file, &mut Vec::new()) else { return component };
    if kind == ComponentKind::Agent {
        component.listed = component.name.is_some() && component.description.is_some();
        return component;
    }

    if component.description.is_none() {
        let placeholder = if file.ends_with(SKILL_FILE) { "Skill" } else { "Custom command" };
        let first_line = component::first_line(split_component(&document.text).1);
        component.description = Some(first_line.unwrap_or_else(|| placeholder.to_owned()));
    }
    let frontmatter = Frontmatter::read(&document).and_then(Result::ok);
    let paths = frontmatter.as_ref().and_then(|frontmatter| frontmatter.fields().get("paths")).map(Field::one_or_many);
    let is_narrow = |pattern: &Field<'_>| pattern.as_text().is_some_and(|pattern| !matches!(pattern.trim(), "" | "**"));
    let waits_for_files = kind == ComponentKind::Skill && paths.unwrap_or_default().iter().any(is_narrow);
    component.listed = !component.manual && !waits_for_files;
    component
}

/// The project's CLAUDE.md files, its rules and the project files that they import, by relative path. Nothing
/// is taken from the `hidden` folders.
pub fn read_claude_md(project: &Path, hidden: &[PathBuf], problems: &mut Vec<Diagnostic>) -> BTreeMap<String, String> {
    let claude_dir = Path::new(CLAUDE_DIR);
    let mut paths = vec![PathBuf::from(MEMORY_FILE), claude_dir.join(MEMORY_FILE)];
    let rules = walkdir::WalkDir::new(project.join(claude_dir).join("rules")).into_iter().flatten();
    let rules = rules.filter(|file| file.path().extension().is_some_and(|extension| extension == "md"));
    paths.extend(rules.filter_map(|file| Some(file.path().strip_prefix(project).ok()?.to_owned())));

    let mut files = BTreeMap::new();
    for _ in 0..MAX_IMPORT_DEPTH {
        for path in std::mem::take(&mut paths) {
            let name = path.to_string_lossy().into_owned();
            if files.contains_key(&name) || !is_project_text(project, &path, hidden) {
                continue;
            }
            let Some(document) = Document::read(&project.join(&path), problems) else { continue };
            let imports = document.text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
            paths.extend(imports.filter_map(|import| imported_path(&path, import)));
            files.insert(name, document.text);
        }
    }
    files
}

/// `None` for an import that leaves the project.
fn imported_path(importer: &Path, import: &str) -> Option<PathBuf> {
    let mut path = importer.parent()?.to_owned();
    for part in Path::new(import).components() {
        match part {
            PathPart::Normal(name) => path.push(name),
            PathPart::CurDir => {}
            PathPart::ParentDir if path.pop() => {}
            _ => return None,
        }
    }
    Some(path)
}

/// A file in the project that is safe to stage. A hidden one could be an `.env`, and in `.claude` all but Markdown
/// could be settings, as its other parts would be loaded as skills.
fn is_project_text(project: &Path, path: &Path, hidden: &[PathBuf]) -> bool {
    let Ok(real) = project.join(path).canonicalize() else { return false };
    let Ok(below) = real.strip_prefix(project) else { return false };
    let is_safe = |path: &Path| match path.strip_prefix(CLAUDE_DIR) {
        Ok(inside) => {
            inside.extension().is_some_and(|extension| extension == "md")
                && !PROJECT_PARTS.iter().any(|part| inside.starts_with(part))
        }
        Err(_) => !path.iter().any(|name| name.as_encoded_bytes().starts_with(b".")),
    };
    real.is_file() && is_safe(path) && is_safe(below) && !hidden.iter().any(|folder| real.starts_with(folder))
}
