//! Grades one run, fresh or stored, apart from any agent's slot.

use std::io;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::flight::{Crew, Fresh};
use super::message::Message;
use crate::grade::{self, Graded, JudgeInput};
use crate::model::digest::Digest;
use crate::model::grader::Check;
use crate::model::run::Record;
use crate::model::verdict::{Outcome, Verdict};

pub(super) struct Grading {
    pub record: Arc<Record>,
    /// Each with the name of its verdict.
    pub checks: Vec<(Digest, Check)>,
    pub fresh: Option<Fresh>,
    pub cancel: CancellationToken,
}

impl Crew {
    pub async fn grade(self, grading: Grading) {
        let Grading { record, checks, fresh, cancel } = grading;
        let (crew, run) = (self.clone(), record.clone());
        let free_grading = spawn_blocking(move || {
            let for_judges = crew.grade_without_judges(&run, &checks, fresh.as_ref())?;
            Ok((for_judges, fresh))
        });
        let outcome = match free_grading.await.map_err(io::Error::other).flatten() {
            // A fresh run holds room in the budget for its judges until they are done.
            Ok((for_judges, _fresh)) => {
                join_all(for_judges.into_iter().map(|(check, input)| self.ask_judge(&record, check, input, &cancel)))
                    .await;
                Ok(())
            }
            Err(unreadable) => Err(unreadable),
        };
        let _ = self.inbox.send(Message::Graded(record, outcome));
    }

    /// Delivers the verdicts that need no model, and returns what judges are to be asked.
    fn grade_without_judges(
        &self,
        record: &Arc<Record>,
        checks: &[(Digest, Check)],
        fresh: Option<&Fresh>,
    ) -> io::Result<Vec<(Digest, JudgeInput)>> {
        let masked = match fresh {
            Some(fresh) => fresh.evidence.clone(),
            None => {
                let files: Vec<&str> = checks.iter().filter_map(|(_, check)| check.file()).collect();
                Arc::new(self.archive.store.evidence(record.id, Some(&files))?)
            }
        };
        // A stored run gets only the checks that `Record::can_regrade` allows, and masking changed nothing for those.
        let unmasked = fresh.map_or(&masked, |fresh| &fresh.unmasked);
        let mut for_judges = Vec::new();
        for (key, check) in checks {
            let evidence = if check.is_judged() { &masked } else { unmasked };
            match grade::grade(check, evidence, &self.archive.matcher) {
                Graded::Verdict(verdict) => self.deliver(record, *key, verdict),
                Graded::ForJudge(input) => for_judges.push((*key, input)),
            }
        }
        Ok(for_judges)
    }

    async fn ask_judge(&self, record: &Arc<Record>, check: Digest, input: JudgeInput, cancel: &CancellationToken) {
        let verdict = grade::vote(input, &self.judge, &*self.model_client, cancel).await;
        let (crew, record) = (self.clone(), record.clone());
        let _ = spawn_blocking(move || crew.deliver(&record, check, verdict)).await;
    }

    fn deliver(&self, record: &Arc<Record>, check: Digest, verdict: Verdict) {
        let verdict = Arc::new(Verdict { reason: self.agent.secrets().masked_message(&verdict.reason), ..verdict });
        if verdict.outcome != Outcome::Ungraded {
            // A verdict that could not be stored is made again when it is next needed.
            let _ = self.archive.store.put_verdict(record.id, check, verdict.clone());
        }
        let _ = self.inbox.send(Message::Verdict(record.clone(), check, verdict));
    }
}
