//! Work that reads or writes files, and so is done off the task that draws.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::action::View;
use super::dialogs::reader::file_blocks;
use super::screens::cases::evidence;
use super::screens::history::changes::Comparison;
use super::transcript::Reading;
use super::widgets::block::Block;
use super::widgets::theme;
use crate::engine::{Archive, Board};
use crate::model::case::{Case, CaseId, TriggerPrompt};
use crate::model::digest::Digest;
use crate::model::plugin::Component;
use crate::model::run::{Record, RunId};
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::model::transcript::Init;
use crate::plugin::{self, DescriptionError};
use crate::{report, suite, tune};

#[derive(Debug)]
pub enum Job {
    Transcript {
        run: RunId,
        record: Option<Arc<Record>>,
        case: Arc<Case>,
        suite: Arc<Suite>,
        view: View,
    },
    Evidence(evidence::Request),
    Files(RunId),
    Changes(Box<Comparison>),
    /// What Claude Code loaded in this run.
    Loaded(RunId),
    Describe {
        skill: Box<Component>,
        opened_as: Digest,
        text: String,
    },
    NewCase(Arc<Suite>, TriggerPrompt),
    /// Prompts that a model proposed.
    Keep(Arc<Suite>, Vec<TriggerPrompt>),
    Import {
        file: PathBuf,
        skill: Option<String>,
        suite: Arc<Suite>,
    },
    Export(Box<(Board, Settings)>),
}

#[derive(Debug)]
pub enum Done {
    Transcript(RunId, Box<Reading>),
    Evidence(Vec<Block>),
    Files(Vec<Block>),
    Changes(Vec<Block>),
    Loaded(Option<Arc<Init>>),
    Described,
    NotDescribed { skill: Box<Component>, text: String, why: DescriptionError },
    Created(CaseId, TriggerPrompt),
    Kept(usize),
    Imported(suite::Imported),
    Exported(PathBuf),
    Failed(anyhow::Error),
}

impl Job {
    /// Blocks.
    pub fn run(self, archive: &Archive) -> Done {
        self.attempt(archive).unwrap_or_else(Done::Failed)
    }

    fn attempt(self, archive: &Archive) -> Result<Done> {
        Ok(match self {
            Self::Transcript { run, record, case, suite, view } => {
                let mut reading = Reading::stored(record.as_deref(), archive.evidence(run));
                reading.page(view, &case, &suite);
                Done::Transcript(run, Box::new(reading))
            }
            Self::Evidence(request) => {
                Done::Evidence(request.page(archive).unwrap_or_else(|error| {
                    Block::text(&format!("The stored run cannot be read: {error}"), theme::BAD)
                }))
            }
            Self::Files(run) => {
                Done::Files(file_blocks(&archive.evidence(run).context("The stored run cannot be read")?.files))
            }
            Self::Changes(comparison) => Done::Changes(comparison.page(archive)),
            Self::Loaded(run) => Done::Loaded(
                archive.transcript(run).ok().and_then(|transcript| transcript.init().cloned().map(Arc::new)),
            ),
            Self::Describe { skill, opened_as, text } => {
                match plugin::write_description(&skill.place.file, opened_as, &text) {
                    Ok(()) => Done::Described,
                    Err(why) => Done::NotDescribed { skill, text, why },
                }
            }
            Self::NewCase(suite, prompt) => {
                let dir = suite::create_trigger_case(&suite, &prompt, &[]).context("The case was not made")?;
                Done::Created(CaseId::new(dir.strip_prefix(&suite.root).unwrap_or(&dir).to_string_lossy()), prompt)
            }
            Self::Keep(suite, prompts) => {
                Done::Kept(tune::keep(&suite, &prompts).context("Not all cases were made")?.len())
            }
            Self::Import { file, skill, suite } => {
                Done::Imported(suite::import(&file, skill.as_deref(), &suite).context("Nothing was imported")?)
            }
            Self::Export(results) => {
                Done::Exported(report::export(&results.0, archive, &results.1).context("Nothing was exported")?)
            }
        })
    }
}
