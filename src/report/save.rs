//! Where a report's files go.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::document::{Report, RunReport};
use super::evidence::EvidenceReader;
use super::triggers::TriggerReport;
use super::{html, junit, markdown, recordings, to_json};
use crate::engine::{Archive, Board};
use crate::model::settings::Settings;
use crate::model::transcript::Transcript;
use crate::os::files;

pub(super) const DOCUMENT: &str = "aggregate-result.json";
const RESULTS: &str = "results";
const PAGE: &str = "report.html";
const TRACES: &str = "traces";

/// Text that every results document has, and that every page of ours has.
const DOCUMENT_MARK: &str = "\"schemaVersion\"";
const PAGE_MARK: &str = "Written by skilldelta";

/// For a document, a page and a trace.
pub(super) const FILE_LIMIT: u64 = 1 << 30;

/// The folder for the document, the page, the traces and the recordings.
#[derive(Clone, Debug)]
pub enum ResultsFolder {
    /// A folder named after the time, in `results/` of this eval folder.
    Below(PathBuf),
    /// `--output-dir`.
    At(PathBuf),
    /// The folder of this command's last report, and the traces that it wrote there. The next report replaces them.
    Again { folder: PathBuf, traces: Vec<PathBuf> },
}

#[derive(Clone, Debug, Default)]
pub struct Destinations {
    /// By default, below the suite's eval folder.
    pub results: Option<ResultsFolder>,
    /// Moves the page.
    pub html: Option<PathBuf>,
    pub junit: Option<PathBuf>,
    pub markdown: Option<PathBuf>,
}

impl Destinations {
    /// All that is written outside an eval folder. A results folder that exists already may hold other files.
    pub fn paths(&self) -> Vec<PathBuf> {
        let inside = self.results.iter().flat_map(|results| match results {
            ResultsFolder::Below(eval_dir) => vec![eval_dir.join(RESULTS)],
            ResultsFolder::At(folder) if !folder.exists() => vec![folder.clone()],
            ResultsFolder::At(folder) | ResultsFolder::Again { folder, .. } => {
                let usual = [DOCUMENT, PAGE, TRACES, recordings::FOLDER].map(|name| folder.join(name));
                usual.into_iter().chain([DOCUMENT, PAGE].map(|name| folder.join(second_name(name)))).collect()
            }
        });
        inside.chain([&self.html, &self.junit, &self.markdown].into_iter().flatten().cloned()).collect()
    }
}

/// The runs are paid for, so one file that cannot be written holds back no other.
#[derive(Debug, Default)]
pub struct SavedFiles {
    pub folder: Option<PathBuf>,
    pub html: Option<PathBuf>,
    /// The list of new recordings.
    pub recordings: Option<PathBuf>,
    /// About files that nobody asked for by name, as in a read-only plugin.
    pub warnings: Vec<anyhow::Error>,
    pub errors: Vec<anyhow::Error>,
}

impl Report {
    /// The trace files that saving it wrote.
    pub fn traces(&self) -> Vec<PathBuf> {
        self.runs().map(|run| run.trace_path.clone()).filter(|path| !path.as_os_str().is_empty()).collect()
    }

    /// Completes the report from the stored runs and writes it.
    pub fn save(&mut self, board: &Board, archive: &Archive, settings: &Settings, to: &Destinations) -> SavedFiles {
        let mut saved = SavedFiles::default();
        let results = to.results.clone().unwrap_or_else(|| ResultsFolder::Below(board.suite.eval_dir.clone()));
        let folder = saved.open(&results, self);
        let attached = EvidenceReader { board, archive, settings }.attach(self, folder.as_deref());
        let (recorded, failed): (Vec<_>, Vec<_>) = attached.into_iter().partition(Result::is_ok);
        let failure = failed.into_iter().find_map(Result::err);
        saved.warnings.extend(failure.map(|error| anyhow::Error::new(error).context("some transcripts are missing")));
        if let Some(folder) = &folder {
            let guide = recordings::save(recorded.into_iter().flatten().flatten(), folder);
            saved.recordings = saved.keep(guide).flatten();
        }
        saved.write_all(self, folder.as_deref(), to);
        SavedFiles { folder, ..saved }
    }
}

impl TriggerReport {
    /// Writes the JUnit and Markdown files that are asked for, and returns what went wrong.
    pub fn save(&self, to: &Destinations) -> Vec<anyhow::Error> {
        let junit = to.junit.as_ref().map(|path| write(path, junit::render_triggers(self)?));
        let markdown = to.markdown.as_ref().map(|path| write(path, markdown::render_triggers(self)));
        junit.into_iter().chain(markdown).filter_map(Result::err).collect()
    }
}

impl SavedFiles {
    /// Makes the results folder, unless it would be an unasked one for an empty report.
    pub(super) fn open(&mut self, results: &ResultsFolder, report: &Report) -> Option<PathBuf> {
        match results {
            ResultsFolder::At(folder) => self.keep(create(folder)),
            ResultsFolder::Again { folder, traces } => {
                for trace in traces {
                    fs::remove_file(trace).ok();
                }
                self.keep(create(folder))
            }
            ResultsFolder::Below(_) if report.cases.is_empty() => None,
            ResultsFolder::Below(eval_dir) => {
                let made = new_results_folder(eval_dir, report.started_at);
                made.map_err(|error| self.warnings.push(error.context("no report is kept; use --output-dir"))).ok()
            }
        }
    }

    pub(super) fn write_all(&mut self, report: &Report, folder: Option<&Path>, to: &Destinations) {
        if let Some(folder) = folder {
            let path = self.free_path(folder, DOCUMENT, DOCUMENT_MARK);
            self.keep(to_json(report).map_err(Into::into).and_then(|json| write(&path, json)));
        }
        if let Some(path) = to.html.clone().or_else(|| Some(self.free_path(folder?, PAGE, PAGE_MARK))) {
            self.html = self.keep(html::render(report).and_then(|page| write(&path, page))).map(|()| path);
        }
        if let Some(path) = &to.junit {
            self.keep(junit::render(report).and_then(|xml| write(path, xml)));
        }
        if let Some(path) = &to.markdown {
            self.keep(write(path, markdown::render(report)));
        }
    }

    /// Where to write `name`. It replaces an earlier report, known by its `mark`, and no other file.
    fn free_path(&mut self, folder: &Path, name: &str, mark: &str) -> PathBuf {
        let path = folder.join(name);
        let is_report = |contents: Vec<u8>| String::from_utf8_lossy(&contents).contains(mark);
        if !path.exists() || files::read(&path, FILE_LIMIT).is_ok_and(is_report) {
            return path;
        }
        let second = second_name(name);
        self.warnings.push(anyhow::anyhow!("{} is not a report of ours, so it stays; see {second}", path.display()));
        folder.join(second)
    }

    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }
}

pub(super) fn new_results_folder(eval_dir: &Path, started: Timestamp) -> Result<PathBuf> {
    create(&create(&eval_dir.join(RESULTS))?.join(stamp(started)))
}

/// Transcripts can hold private text, so a folder that we make is kept out of git. One that exists is left as it is.
fn create(folder: &Path) -> Result<PathBuf> {
    let context = || format!("cannot create {}", folder.display());
    if !folder.is_dir() {
        files::write(&folder.join(".gitignore"), "*\n").with_context(context)?;
    }
    std::path::absolute(folder).with_context(context)
}

/// For a file whose usual name is taken.
fn second_name(name: &str) -> String {
    format!("skilldelta-{name}")
}

/// `2027-01-01T07-23-12-782Z`.
fn stamp(time: Timestamp) -> String {
    format!("{time:.3}").replace([':', '.'], "-")
}

pub(super) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    files::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Relative to the results folder.
pub(super) fn trace_file(run: &RunReport) -> PathBuf {
    Path::new(TRACES).join(format!("{}.jsonl", run.id))
}

pub(super) fn write_trace(run: &mut RunReport, folder: &Path, transcript: &Transcript) -> io::Result<()> {
    let trace = transcript.trace();
    if !trace.is_empty() {
        let path = folder.join(trace_file(run));
        files::write(&path, trace + "\n")?;
        run.trace_path = path;
    }
    Ok(())
}
