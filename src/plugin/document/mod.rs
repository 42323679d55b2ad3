//! An author's files and folders. Every refusal names the place and the remedy.

mod field;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

pub use field::Field;

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::yaml::{self, Node};
use crate::os::files;

/// The format's own limit for a definition file.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

pub type Checked<T> = Result<T, Diagnostic>;

/// Lets reading go on past a fault, so that one pass reports them all.
pub trait Keep {
    fn keep<T>(&mut self, checked: Checked<T>) -> Option<T>;

    /// For a key that may be absent.
    fn optional<'a, T>(&mut self, field: Option<Field<'a>>, read: impl FnOnce(Field<'a>) -> Checked<T>) -> Option<T> {
        self.keep(read(field?))
    }
}

impl Keep for Vec<Diagnostic> {
    fn keep<T>(&mut self, checked: Checked<T>) -> Option<T> {
        checked.map_err(|problem| self.push(problem)).ok()
    }
}

#[derive(Clone, Debug)]
pub struct Document {
    pub path: PathBuf,
    pub text: String,
    /// Where each line after the first starts.
    line_starts: OnceLock<Vec<usize>>,
}

impl Document {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), line_starts: OnceLock::new() }
    }

    pub fn read(path: &Path, problems: &mut Vec<Diagnostic>) -> Option<Self> {
        let bytes = problems.keep(files::read(path, MAX_FILE_BYTES).map_err(|error| unreadable(path, &error)))?;
        let document = Self::new(path, js::decode(&bytes));
        let help = "save it as UTF-8";
        if let Some(at) = document.text.find('\0') {
            let message = "the file holds NUL bytes, as UTF-16 text does";
            problems.push(Diagnostic::error(Code::NotUtf8, document.place(at), message, help));
            return None;
        }
        if str::from_utf8(&bytes).is_err() {
            let place = document.place(document.text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default());
            let message = "the file is not valid UTF-8, so some characters are read as �";
            problems.push(Diagnostic::warning(Code::NotUtf8, place, message, help));
        }
        if document.text.starts_with("---\r") && !document.text.contains('\n') {
            let message = "the lines end in CR alone, so the frontmatter is not seen";
            problems.push(Diagnostic::warning(
                Code::IgnoredFrontmatter,
                document.place(0),
                message,
                "save it with LF or CRLF",
            ));
        }
        Some(document)
    }

    pub fn place(&self, at: usize) -> Place {
        let at = self.text.floor_char_boundary(at);
        let starts = self.line_starts.get_or_init(|| self.text.match_indices('\n').map(|(end, _)| end + 1).collect());
        let passed = &starts[..starts.partition_point(|&start| start <= at)];
        let column = self.text[passed.last().copied().unwrap_or_default()..at].chars().count() + 1;
        Place { file: self.path.clone(), line: passed.len() + 1, column }
    }

    pub fn yaml(&self, range: Range<usize>) -> Checked<Node> {
        yaml::parse(&self.text[range.clone()], range.start).map_err(|error| {
            let place = self.place(error.at);
            let line = self.text.lines().nth(place.line - 1).unwrap_or_default();
            let help = pasting_remedy(&self.text[range]).unwrap_or_else(|| yaml_remedy(&error.message, line));
            Diagnostic::error(Code::InvalidYaml, place, format!("invalid YAML: {}", error.message), help)
        })
    }

    pub fn json(&self) -> Checked<Node> {
        yaml::parse_json(&self.text).map_err(|error| {
            let help = pasting_remedy(&self.text).unwrap_or(match self.text.trim() {
                "" => "the file is empty; write at least `{}`",
                _ => "JSON needs double quotes, and allows no comment and no comma before `}` or `]`",
            });
            Diagnostic::error(Code::InvalidJson, self.place(error.at), format!("invalid JSON: {}", error.message), help)
        })
    }

    /// `label` is what messages call the node.
    pub fn field<'a>(&'a self, label: &'a str, node: &'a Node) -> Field<'a> {
        Field { document: self, key: label, node }
    }
}

/// Text copied from a web page or a chat fails far from its cause, or for one that cannot be seen.
pub fn pasting_remedy(text: &str) -> Option<&'static str> {
    if text.trim_start().starts_with("```") {
        return Some("remove the ``` lines around the text");
    }
    if text.contains(":\u{a0}") || text.contains("\n\u{a0}") {
        return Some("replace the no-break spaces (U+00A0) with spaces");
    }
    None
}

fn yaml_remedy(message: &str, line: &str) -> &'static str {
    if ["more than", "too many", "limit"].iter().any(|words| message.contains(words)) {
        "use fewer aliases and less nesting, or move the data to a file of its own"
    } else if message.contains("second document") {
        "remove this `---`; a file holds one document"
    } else if message.contains("not indented") {
        "start the line with two spaces"
    } else if message.contains("escape") || message.contains("hexdecimal") {
        "use single quotes, inside which a backslash is only a backslash"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if message.contains("mapping values") {
        "put the value in quotes if it holds `: `; otherwise check the indentation"
    } else {
        "put the value in single quotes if it starts with a symbol; otherwise check quotes, brackets and indentation"
    }
}

pub fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let help = match error.kind() {
        io::ErrorKind::NotFound if path.is_symlink() => "the link leads nowhere; mend or remove it",
        io::ErrorKind::FileTooLarge => "shorten it, or move the bulk to a file of its own",
        _ => "make it a readable file or folder, or remove it",
    };
    Diagnostic::error(
        Code::Unreadable,
        Place::start_of(path),
        format!("cannot read {}: {error}", file_name(path)),
        help,
    )
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// One entry of a folder. A link counts as what it points to, and a dangling one as a file.
pub struct FolderEntry {
    pub name: String,
    pub path: PathBuf,
    pub is_dir: bool,
    pub is_link: bool,
}

/// A folder's entries in the format's order.
pub fn children(folder: &Path) -> io::Result<Vec<FolderEntry>> {
    let child = |entry: fs::DirEntry| {
        let (kind, path) = (entry.file_type().ok()?, entry.path());
        let is_dir = kind.is_dir() || (kind.is_symlink() && path.is_dir());
        Some(FolderEntry { name: file_name(&path), path, is_dir, is_link: kind.is_symlink() })
    };
    let mut children: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(child).collect();
    children.sort_by(|a, b| js::compare(&a.name, &b.name));
    Ok(children)
}
