//! CSV and TSV. The header is the first row that names the prompts' column, so titles above it do no harm.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use csv::{ReaderBuilder, StringRecord, Trim};
use regex::Regex;

use super::entry::{PROMPT_KEYS, is_key, is_label_key};
use super::format::SetFormat;
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::text::counted;
use crate::model::yaml::{Node, Value};
use crate::plugin::document::{Checked, Document, Keep};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
const MAX_ROWS_ABOVE_HEADER: usize = 30;

/// A row whose last cell says whether the skill should fire.
static ENDS_IN_A_LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?im)[\t,;](true|false)$").expect("valid"));

struct Header {
    separator: u8,
    names: StringRecord,
    /// Where the rows below it start.
    end: usize,
}

impl Header {
    /// Tries each separator, and takes the one that gives the most columns.
    fn find(text: &str) -> Option<Self> {
        let mut end = 0;
        for line in text.split_inclusive('\n').take(MAX_ROWS_ABOVE_HEADER) {
            end += line.len();
            let split = |separator| Some(Self { separator, names: records(line, separator).next()?, end });
            let headers = SEPARATORS.into_iter().filter_map(split).filter(Self::names_prompts);
            if let Some(header) = headers.max_by_key(|header| header.names.len()) {
                return Some(header);
            }
        }
        None
    }

    fn names_prompts(&self) -> bool {
        self.names.len() > 1 && self.names.iter().any(|name| is_key(name, &PROMPT_KEYS))
    }
}

/// Whether text of no known format is a table, which must not be taken for a prompt a line.
pub fn is_table(text: &str) -> bool {
    let Some(Header { names, .. }) = Header::find(text) else {
        return ENDS_IN_A_LABEL.is_match(text);
    };
    // A prompt in plain text may well start with "Query,".
    names.iter().any(is_label_key) || names.iter().all(|name| name.split(' ').count() <= 2)
}

/// Each row as a mapping from its columns' names.
pub fn rows(document: &Document, problems: &mut Vec<Diagnostic>) -> Checked<Vec<Node>> {
    let header = Header::find(&document.text).ok_or_else(|| {
        Diagnostic::error(Code::MissingKey, document.place(0), "no row names the columns", SetFormat::Table.shape())
    })?;
    let body = without_space_before_quotes(&document.text[header.end..], header.separator);
    let line_starts: Vec<_> =
        document.text[header.end - 1..].match_indices('\n').map(|(at, _)| header.end + at).collect();

    let records: Vec<_> = records(&body, header.separator).collect();
    let start_of = |record: &StringRecord| record.position().map_or(0, |position| position.byte() as usize);
    let ends = records.iter().skip(1).map(start_of).chain([body.len()]);
    let mut rows = Vec::new();
    let mut line = 0;
    for (record, end) in records.iter().zip(ends) {
        // A record's text starts with the empty lines above it.
        let written = &body[start_of(record)..end];
        let empty_lines = written.len() - written.trim_start_matches('\n').len();
        let at = line_starts.get(line + empty_lines).copied().unwrap_or(header.end);
        line += written.matches('\n').count();
        if record.iter().all(str::is_empty) || *record == header.names {
            continue;
        }
        let row = row(record, written.trim_matches('\n'), &header, at);
        let fault = |(message, help)| Diagnostic::error(Code::InvalidValue, document.place(at), message, help);
        rows.extend(problems.keep(row.map_err(fault)));
    }
    Ok(rows)
}

/// Fails with a message and its remedy.
fn row(cells: &StringRecord, written: &str, header: &Header, at: usize) -> Result<Node, (String, &'static str)> {
    if written.contains('\n') && !written.matches('"').count().is_multiple_of(2) {
        return Err(("a quote in this row is never closed".to_owned(), "close it, and double any quote inside a cell"));
    }
    let columns = filled(&header.names);
    let mismatch = format!("this row has {} under {}", counted(cells.len(), "cell"), counted(columns, "column"));
    if filled(cells) > header.names.len() {
        return Err((mismatch, "put a prompt that holds the separator in double quotes"));
    }
    // Editors trim the tabs at the end of a line.
    if cells.len() < columns && header.separator != b'\t' {
        return Err((mismatch, "give it a cell for each column, even an empty one"));
    }
    let mut fields = BTreeMap::new();
    for (index, name) in header.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        let value = Value::Text(cells.get(index).unwrap_or_default().to_owned());
        fields.entry(name.to_owned()).or_insert(Node { at, value });
    }
    Ok(Node { at, value: Value::Map(fields) })
}

/// How many cells there are, up to the last that is not empty.
fn filled(cells: &StringRecord) -> usize {
    cells.len() - cells.iter().rev().take_while(|cell| cell.is_empty()).count()
}

/// People type `true, "a, b"`, but in CSV a quote counts only straight after the separator.
fn without_space_before_quotes(text: &str, separator: u8) -> String {
    let spaced = Regex::new(&format!(r#"({}) +("[^"])"#, char::from(separator))).expect("valid");
    spaced.replace_all(text, "$1$2").into_owned()
}

/// Reading cannot fail: the text is in memory and is UTF-8, and rows may have any length.
fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    reader.from_reader(text.as_bytes()).into_records().flatten()
}
