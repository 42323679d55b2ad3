//! A case's `judge-labels.jsonl`: one label a line, in a file that `claude plugin eval` does not read.

use std::io;
use std::path::Path;

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::model::label::{LABELS_FILE, Label};
use crate::os::files;

const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Debug, Default)]
pub struct LabelFile {
    pub labels: Vec<Label>,
    /// A line that is not a label is passed over with a warning.
    pub problems: Vec<Diagnostic>,
}

/// Empty if the case has no such file. Of two labels for one verdict, as a merge may leave, the later counts.
pub fn read(case_dir: &Path) -> LabelFile {
    let path = case_dir.join(LABELS_FILE);
    let mut file = LabelFile::default();
    let text = match text_of(&path) {
        Ok(text) => text,
        Err(error) => {
            let message = format!("the labels cannot be read: {error}");
            file.problems.push(Diagnostic::warning(
                Code::InvalidLabel,
                Place::start_of(path),
                message,
                "mend or remove the file",
            ));
            return file;
        }
    };
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        match serde_json::from_str::<Label>(line) {
            Ok(label) => {
                file.labels.retain(|earlier| !is_for_same_verdict(earlier, &label));
                file.labels.push(label);
            }
            Err(_) => {
                let place = Place { line: number, ..Place::start_of(&path) };
                let help = "each label is one line of JSON; mend or delete this line";
                file.problems.push(Diagnostic::warning(Code::InvalidLabel, place, "this line is not a label", help));
            }
        }
    }
    file
}

/// Adds a label in place of any earlier one for the same verdict. Every other line stays as it is.
pub fn save(case_dir: &Path, label: &Label) -> io::Result<()> {
    let path = case_dir.join(LABELS_FILE);
    let old = text_of(&path)?;
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let is_replaced =
        |line: &&str| serde_json::from_str(line).is_ok_and(|earlier| is_for_same_verdict(&earlier, label));
    let added = serde_json::to_string(label)?;
    let lines = old.lines().filter(|line| !is_replaced(line)).chain([added.as_str()]);
    let new: String = lines.flat_map(|line| [line, line_end]).collect();
    if new.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "{LABELS_FILE} would pass {}; delete old labels",
            files::size(MAX_FILE_BYTES)
        )));
    }
    files::write(&path, new)
}

fn is_for_same_verdict(a: &Label, b: &Label) -> bool {
    a.run == b.run && a.grader == b.grader
}

fn text_of(path: &Path) -> io::Result<String> {
    match files::read(path, MAX_FILE_BYTES) {
        // Saving would garble what a lossy reading had replaced.
        Ok(bytes) if str::from_utf8(&bytes).is_err() => Err(io::Error::other(format!("{LABELS_FILE} is not UTF-8"))),
        Ok(bytes) => Ok(js::decode(&bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::digest::Digest;
    use crate::model::label::JudgedText;
    use crate::model::run::RunId;

    fn label(run: &str, should_pass: bool) -> Label {
        Label {
            grader: "kind".into(),
            should_pass,
            note: "đủ dài".into(),
            judge_passed: false,
            judged_by: Digest::of_bytes("rubric"),
            run: RunId(Digest::of_bytes(run)),
            evidence: Some(JudgedText { title: "the last message".into(), text: "one\ntwo\r\nthree\u{2028}".into() }),
        }
    }

    #[test]
    fn labels_read_back_the_same_however_the_file_was_saved() {
        let edits: [fn(&str) -> String; 4] = [
            |text| text.replace('\n', "\r\n"),
            |text| format!("\u{feff}{text}"),
            |text| text.trim_end().to_owned(),
            |text| text.replace('\n', "\n\n  \n"),
        ];
        for edit in edits {
            let case = tempfile::tempdir().unwrap();
            let path = case.path().join(LABELS_FILE);
            save(case.path(), &label("a", true)).unwrap();
            save(case.path(), &label("b", true)).unwrap();
            fs::write(&path, edit(&fs::read_to_string(&path).unwrap())).unwrap();
            assert_eq!(read(case.path()).labels, [label("a", true), label("b", true)]);

            save(case.path(), &label("a", false)).unwrap();
            let file = read(case.path());
            assert_eq!(file.labels, [label("b", true), label("a", false)]);
            assert_eq!(file.problems, []);
        }
    }

    #[test]
    fn a_line_that_is_no_label_is_named_and_kept() {
        let case = tempfile::tempdir().unwrap();
        let path = case.path().join(LABELS_FILE);
        fs::write(&path, "\n<<<<<<< HEAD\n").unwrap();
        save(case.path(), &label("a", true)).unwrap();

        let file = read(case.path());
        assert_eq!((file.labels.len(), file.problems[0].place.line), (1, 2));
        assert!(fs::read_to_string(path).unwrap().starts_with("\n<<<<<<< HEAD\n"));
    }
}
