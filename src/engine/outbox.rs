//! Tells the reader what happened, and each experiment how its batch ended.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};

use super::batch::BatchId;
use super::event::{BatchResult, Event, Question, Save, Status};
use super::gate::{BatchRequest, Requester};
use super::policy::Policy;
use super::project::Project;
use crate::model::change::Change;
use crate::model::suite::{Finding, Suite};

pub struct Outbox {
    events: UnboundedSender<Event>,
    suite: watch::Sender<Arc<Suite>>,
    experiments: HashMap<BatchId, oneshot::Sender<BatchResult>>,
    /// As last told.
    status: Status,
    question: Option<Question>,
    outdated_by: Vec<Change>,
}

impl Outbox {
    pub fn new(events: UnboundedSender<Event>, suite: watch::Sender<Arc<Suite>>) -> Self {
        Self {
            events,
            suite,
            experiments: HashMap::new(),
            status: Status::default(),
            question: None,
            outdated_by: Vec::new(),
        }
    }

    /// A reader that has gone needs no events, and its going is a `Quit`.
    pub fn emit(&self, event: Event) {
        let _ = self.events.send(event);
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice(text.into()));
    }

    pub fn report_failure(&self, what: &str, outcome: Result<(), impl fmt::Display>) {
        if let Err(error) = outcome {
            self.notice(format!("{what}: {error}"));
        }
    }

    /// Tells what is new in a project, but for its rows.
    pub fn tell_of_project(&self, project: &Project, earlier: &Project, policy: Policy) {
        self.suite.send_replace(project.suite.clone());
        if project.findings != earlier.findings {
            self.emit(Event::Findings(project.findings.clone()));
        }
        if let Some(identity) = &project.identity
            && project.identity != earlier.identity
        {
            self.emit(Event::Identified(identity.clone()));
        }
        if policy.has_screen {
            let known = earlier.faults();
            for fault in project.faults().into_iter().filter(|fault| !known.contains(fault)) {
                self.notice(fault);
            }
        }
    }

    /// Tells what a save or a setting changed, and of an error that holds its reruns.
    pub fn tell_of_save(&self, save: Save, holding: Option<&Finding>) {
        self.emit(Event::Saved(save));
        if let Some(error) = holding {
            let why = &error.diagnostic.message;
            self.notice(format!("reruns are held until you fix this or start them yourself: {why}"));
        }
    }

    pub fn set_outdated_by(&mut self, changes: Vec<Change>) {
        if changes != self.outdated_by {
            self.outdated_by.clone_from(&changes);
            self.emit(Event::OutdatedBy(changes));
        }
    }

    pub fn set_status(&mut self, status: Status) {
        if status != self.status {
            self.status = status.clone();
            self.emit(Event::Status(Box::new(status)));
        }
    }

    pub fn set_question(&mut self, question: Option<&Question>) {
        if question != self.question.as_ref() {
            self.question = question.cloned();
            self.emit(Event::Question(self.question.clone()));
        }
    }

    pub fn start_batch(&mut self, request: BatchRequest) {
        match request.requester {
            Requester::User | Requester::Save(_) => self.emit(Event::Started(request.id)),
            Requester::Experiment(reply) | Requester::Preview(reply) => {
                self.experiments.insert(request.id, reply);
            }
        }
    }

    pub fn end_batch(&mut self, id: BatchId, result: BatchResult) {
        match self.experiments.remove(&id) {
            Some(reply) => {
                let _ = reply.send(result);
            }
            None => self.emit(Event::Finished(id, result.stop_reason)),
        }
    }

    /// Ends a request that does not start.
    pub fn reply(&mut self, request: BatchRequest, result: BatchResult) {
        let id = request.id;
        self.start_batch(request);
        self.end_batch(id, result);
    }
}
