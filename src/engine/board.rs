//! The engine's events, folded into the state that every reader shows.

use std::sync::Arc;

use super::event::{Event, Question, Save, Status};
use super::results::Row;
use super::stop_reason::StopReason;
use crate::model::arm::Arm;
use crate::model::change::Change;
use crate::model::digest::Digest;
use crate::model::identity::{Identity, SetupError};
use crate::model::revision::Revision;
use crate::model::stats::{Delta, Rate};
use crate::model::suite::{Finding, Suite};

#[derive(Clone, Debug, Default)]
pub struct Board {
    pub suite: Arc<Suite>,
    pub rows: Vec<Arc<Row>>,
    pub findings: Arc<[Finding]>,
    /// `None` until the CLI has been asked.
    pub identity: Option<Result<Identity, SetupError>>,
    pub status: Status,
    pub last_save: Option<Save>,
    /// What has changed since the user last had results.
    pub outdated_by: Vec<Change>,
    pub history: Arc<[Revision]>,
    pub question: Option<Question>,
    /// Why the last batch ended early.
    pub stop_reason: Option<StopReason>,
}

impl Board {
    /// The suite before anything is planned, which is enough for a first frame.
    pub fn new(suite: Arc<Suite>) -> Self {
        let rows = suite.entries.iter().map(|entry| Arc::new(Row::empty(entry.clone()))).collect();
        Self { suite, rows, status: Status { is_loading: true, ..Status::default() }, ..Self::default() }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Planned { suite, rows } => {
                self.suite = suite.clone();
                self.rows.clone_from(rows);
            }
            Event::Row(index, row) => self.rows[*index] = row.clone(),
            Event::Findings(findings) => self.findings = findings.clone(),
            Event::Identified(identity) => self.identity = Some(identity.clone()),
            Event::Status(status) => self.status.clone_from(status),
            Event::Saved(save) => self.last_save = Some(save.clone()),
            Event::History(history) => self.history = history.clone(),
            Event::Question(question) => self.question.clone_from(question),
            Event::OutdatedBy(changes) => self.outdated_by.clone_from(changes),
            Event::Started(_) => self.stop_reason = None,
            Event::Finished(_, Some(reason)) => self.stop_reason = Some(reason.clone()),
            Event::Finished(_, None) | Event::Output(..) | Event::Notice(_) | Event::RestorePlanned(..) => {}
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().map(|row| &**row)
    }

    /// The arms that some case has, with and without first.
    pub fn arms(&self) -> Vec<Arm> {
        let arms: std::collections::BTreeSet<_> =
            self.rows().flat_map(|row| &row.cells).map(|cell| &cell.arm).collect();
        arms.into_iter().cloned().collect()
    }

    /// The mean over the cases that have a counted run in this arm.
    pub fn score(&self, arm: &Arm) -> Option<Rate> {
        Rate::across(self.rows().filter_map(|row| row.score(arm)))
    }

    /// The with-arm against another, over the cases that have both.
    pub fn delta(&self, against: &Arm) -> Option<Delta> {
        Delta::across(self.rows().filter_map(|row| row.delta(against)))
    }

    /// Dollars are then only a guess, so tokens are shown too.
    pub fn is_behind_gateway(&self) -> bool {
        matches!(&self.identity, Some(Ok(identity)) if identity.is_gateway)
    }

    pub fn revision(&self, id: Digest) -> Option<&Revision> {
        self.history.iter().find(|revision| revision.id == id)
    }
}
