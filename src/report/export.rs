//! Writes what the explorer shows to a new results folder.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::build::ReportOptions;
use super::document::Report;
use super::markdown;
use super::save::{self, Destinations, SavedFiles};
use super::triggers::TriggerReport;
use crate::engine::{Archive, Board};
use crate::model::label::CheckedLabel;
use crate::model::settings::Settings;

const SUMMARY: &str = "summary.md";

pub struct Export {
    /// There is none if only triggers were probed.
    pub page: Option<PathBuf>,
    pub summary: PathBuf,
    /// The summary's text.
    pub markdown: String,
}

/// It blocks.
pub fn export(
    board: &Board,
    archive: &Archive,
    settings: &Settings,
    options: &ReportOptions,
    labels: &[CheckedLabel],
) -> Result<Export> {
    let mut report = Report { is_export: true, ..Report::new(board, settings, options) };
    let (folder, page, markdown) = if report.cases.is_empty() {
        let probed = board.rows().filter(|row| row.cells.iter().any(|cell| cell.runs().next().is_some()));
        let probed: Vec<_> = probed.map(|row| row.entry.id.clone()).collect();
        ensure!(!probed.is_empty(), "there are no results to report yet");
        let markdown = markdown::render_triggers(&TriggerReport::new(board, &probed, options));
        (save::new_results_folder(&board.suite.eval_dir, options.started)?, None, markdown)
    } else {
        report.add_labels(labels);
        let SavedFiles { folder, html, warnings, errors, .. } =
            report.save(board, archive, settings, &Destinations::default());
        let (Some(folder), Some(page)) = (folder, html) else {
            return Err(errors.into_iter().chain(warnings).next().unwrap_or_else(|| anyhow!("no page was written")));
        };
        (folder, Some(page), markdown::render(&report))
    };
    let summary = folder.join(SUMMARY);
    save::write(&summary, &markdown)?;
    Ok(Export { page, summary, markdown })
}
