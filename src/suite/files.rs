//! A case's files, parsed and merged but not yet validated: which key is written where, and which is ignored.

use std::path::Path;

use super::discover::{self, CaseFolder};
use super::markdown::MarkdownFile;
use super::paths;
use crate::model::case::{Case, Origin};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::text::closest;
use crate::model::yaml::{Node, Value};
use crate::plugin::document::{Document, Field, FolderEntry, Keep, children, unreadable};

pub const PROMPT_FILE: &str = "prompt.md";
pub const CASE_FILE: &str = "case.yaml";
pub const GRADERS_DIR: &str = "graders";
pub const MAX_GRADER_FILES: usize = 256;

/// Whether a file, given from its eval folder, is a prompt, a grader or a mock.
pub fn is_definition(path: &Path) -> bool {
    let folders = path.parent().unwrap_or(path);
    let is_mock =
        folders.iter().any(|name| name == discover::MOCKS_DIR) && !folders.iter().any(|name| name == ".replay");
    let is_markdown = path.extension().is_some_and(|ending| ending == "md");
    path.ends_with(PROMPT_FILE)
        || path.ends_with(CASE_FILE)
        || (is_markdown && (is_mock || folders.ends_with(GRADERS_DIR)))
}

/// Where a key goes in `case.yaml`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum YamlSection {
    Top,
    Execution,
    Context,
}

/// Each key, its section, and whether `prompt.md` takes it too.
const KEYS: [(&str, YamlSection, bool); 23] = [
    ("schema_version", YamlSection::Top, true),
    ("name", YamlSection::Top, true),
    ("description", YamlSection::Top, true),
    ("expected_outcome", YamlSection::Top, true),
    ("tags", YamlSection::Top, true),
    ("plugins", YamlSection::Top, true),
    ("runs", YamlSection::Top, true),
    ("execution", YamlSection::Top, false),
    ("context", YamlSection::Top, false),
    ("graders", YamlSection::Top, false),
    ("prompt", YamlSection::Execution, false),
    ("model", YamlSection::Execution, true),
    ("append_system_prompt", YamlSection::Execution, true),
    ("max_turns", YamlSection::Execution, true),
    ("timeout_seconds", YamlSection::Execution, true),
    ("allowed_tools", YamlSection::Execution, true),
    ("disallowed_tools", YamlSection::Execution, true),
    ("env", YamlSection::Execution, true),
    ("artifact_publish", YamlSection::Execution, true),
    ("growthbook_overrides", YamlSection::Execution, true),
    ("scaffold_script", YamlSection::Context, false),
    ("history_file", YamlSection::Context, false),
    ("add_dirs", YamlSection::Context, false),
];

/// Keys that authors guess, too far from the real ones to pass for a slip.
const GUESSES: [(&str, &str); 6] = [
    ("system", "append_system_prompt"),
    ("system_prompt", "append_system_prompt"),
    ("timeout", "timeout_seconds"),
    ("tools", "allowed_tools"),
    ("scaffold", "scaffold_script"),
    ("version", "schema_version"),
];

impl YamlSection {
    fn key(self) -> Option<&'static str> {
        match self {
            Self::Top => None,
            Self::Execution => Some("execution"),
            Self::Context => Some("context"),
        }
    }

    fn position(self) -> String {
        self.key().map_or_else(|| "at the top level".to_owned(), |key| format!("under `{key}:`"))
    }
}

#[derive(Default)]
pub struct CaseFiles {
    pub prompt: Option<MarkdownFile>,
    /// Absent too if the file holds no value.
    yaml: Option<(Document, Node)>,
    pub graders: Vec<MarkdownFile>,
}

impl CaseFiles {
    /// `None` if a file could not be parsed, so that nothing else about the case is certain.
    pub fn read(folder: &CaseFolder, problems: &mut Vec<Diagnostic>) -> Option<Self> {
        let mut files = Self::default();
        for child in &folder.children {
            match (child.name.as_str(), child.is_dir) {
                (PROMPT_FILE, false) => files.prompt = MarkdownFile::read(child, problems),
                (CASE_FILE, false) => {
                    files.yaml = paths::definition(child, problems).and_then(|file| parse_yaml(file, problems))
                }
                (GRADERS_DIR, true) => files.graders = read_graders(&child.path, problems),
                _ => problems.extend(discover::misnamed(child)),
            }
            if child.is_dir && child.is_link {
                problems.push(discover::folder_link(&child.path));
            }
        }
        if problems.iter().any(Diagnostic::is_error) { None } else { Some(files) }
    }

    pub fn yaml(&self) -> Option<Field<'_>> {
        self.yaml.as_ref().map(|(document, node)| document.field(CASE_FILE, node))
    }

    pub fn origin(&self) -> Origin {
        match (&self.yaml, &self.prompt) {
            (None, _) => Origin::Prose,
            (Some(_), None) if self.graders.is_empty() => Origin::CaseYaml,
            _ => Origin::Mixed,
        }
    }

    /// A key's value: that of `prompt.md`, which replaces the YAML value whole.
    pub fn get(&self, key: &'static str) -> Option<Field<'_>> {
        let &(_, section, in_prompt) = KEYS.iter().find(|(known, ..)| *known == key)?;
        if in_prompt && let Some(field) = self.prompt.as_ref().and_then(|prompt| prompt.fields().get(key)) {
            return Some(field);
        }
        self.section(section)?.get(key)
    }

    fn section(&self, section: YamlSection) -> Option<Field<'_>> {
        section.key().map_or(self.yaml(), |key| self.yaml()?.get(key))
    }

    /// The keys that `prompt.md` does not take, which are errors.
    pub fn refused_keys(&self) -> Vec<Diagnostic> {
        let known = || KEYS.iter().filter(|(.., in_prompt)| *in_prompt).map(|(key, ..)| *key);
        let fields = self.prompt.iter().flat_map(|prompt| prompt.fields().fields());
        let refuse = |field: Field<'_>| {
            let help = match meant_by(field.key) {
                None => return field.unknown(&known().collect::<Vec<_>>()),
                Some((key, _, true)) => format!("did you mean `{key}`?"),
                Some(("prompt", ..)) => "write the prompt below the closing `---`".to_owned(),
                Some(("execution", ..)) => "write its keys directly in the frontmatter".to_owned(),
                Some(("graders", ..)) => {
                    format!("put each grader in {GRADERS_DIR}/NAME.md, or list them in {CASE_FILE}")
                }
                Some((key, section, _)) => format!("`{key}` belongs in {CASE_FILE}, {}", section.position()),
            };
            field.error(Code::UnknownKey, format!("{PROMPT_FILE} takes no `{}` key", field.key), help)
        };
        fields.filter(|field| !known().any(|key| key == field.key)).map(refuse).collect()
    }

    /// The keys that `case.yaml` ignores. One that only holds an anchor has its use.
    pub fn ignored_keys(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for section in [YamlSection::Top, YamlSection::Execution, YamlSection::Context] {
            for field in self.section(section).map(Field::fields).unwrap_or_default() {
                let help = match meant_by(field.key) {
                    Some((key, home, _)) if home == section && key == field.key => continue,
                    Some((key, home, _)) if home == section => format!("did you mean `{key}`?"),
                    Some((key, home, _)) => format!("write `{key}` {}", home.position()),
                    None if defines_anchor(field) => continue,
                    None => "remove it, or turn it into a comment".to_owned(),
                };
                let message = format!("`{}` is ignored {}", field.key, section.position());
                warnings.push(field.warning(Code::IgnoredKey, message, help));
            }
        }
        warnings
    }
}

/// Where a case names its scaffold. It reads the file again, so it is for reporting a fault.
pub fn scaffold_place(case: &Case) -> Place {
    let problems = &mut Vec::new();
    let yaml = Document::read(&case.dir.join(CASE_FILE), problems).and_then(|file| parse_yaml(file, problems));
    let files = CaseFiles { yaml, ..CaseFiles::default() };
    files.get("scaffold_script").map_or_else(|| case.place.clone(), Field::place)
}

fn meant_by(written: &str) -> Option<(&'static str, YamlSection, bool)> {
    let entry = |key: &str| KEYS.into_iter().find(|(known, ..)| *known == key);
    let guessed = || GUESSES.iter().find(|(guess, _)| *guess == written).map(|(_, key)| *key);
    entry(written).or_else(|| entry(guessed().or_else(|| closest(written, KEYS.map(|(key, ..)| key)))?))
}

fn defines_anchor(field: Field<'_>) -> bool {
    const NEAR_BYTES: usize = 4_096;
    let rest = field.document.text.get(field.node.at..).unwrap_or_default();
    let mut lines = rest[..rest.floor_char_boundary(NEAR_BYTES)].lines();
    let first = lines.next();
    first.into_iter().chain(lines.take_while(|line| line.starts_with([' ', '-']))).any(|line| line.contains(" &"))
}

fn parse_yaml(document: Document, problems: &mut Vec<Diagnostic>) -> Option<(Document, Node)> {
    let node = problems.keep(document.yaml(0..document.text.len())).filter(|node| node.value != Value::Null)?;
    problems.keep(document.field(CASE_FILE, &node).mapping())?;
    Some((document, node))
}

fn read_graders(folder: &Path, problems: &mut Vec<Diagnostic>) -> Vec<MarkdownFile> {
    let listed = problems.keep(children(folder).map_err(|error| unreadable(folder, &error))).unwrap_or_default();
    let (files, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|child| !child.is_dir && child.name.ends_with(".md"));
    if files.len() > MAX_GRADER_FILES {
        let message = format!("a case may have at most {MAX_GRADER_FILES} grader files");
        problems.push(Diagnostic::error(Code::TooLarge, Place::start_of(folder), message, "split the case"));
        return Vec::new();
    }
    for other in others.into_iter().filter(|other| looks_like_grader(other)) {
        problems.push(skipped(
            other,
            "only files named *.md, directly in this folder, are graders",
            "rename or move it",
        ));
    }
    let mut graders = Vec::new();
    // macOS leaves a binary `._name.md` on foreign disks, and Emacs a dangling `.#name.md` while it edits.
    for file in files.into_iter().filter(|file| !file.name.starts_with("._") && !file.name.starts_with(".#")) {
        match MarkdownFile::read(file, problems) {
            Some(grader) if grader.has_frontmatter() => graders.push(grader),
            Some(_) if !file.name.eq_ignore_ascii_case("README.md") => {
                let help = "start it with the lines `---`, `type: llm` and `---`, or with another type";
                problems.push(skipped(file, "a grader file without frontmatter is skipped", help));
            }
            _ => {}
        }
    }
    graders
}

fn looks_like_grader(child: &FolderEntry) -> bool {
    let name = child.name.to_ascii_lowercase();
    !name.starts_with('.')
        && (child.is_dir || [".md", ".md.txt", ".yaml", ".yml"].iter().any(|end| name.ends_with(end)))
}

fn skipped(child: &FolderEntry, message: &str, help: &str) -> Diagnostic {
    Diagnostic::warning(Code::IgnoredFile, Place::start_of(&child.path), message, help)
}
