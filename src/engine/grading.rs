//! Grades one run, fresh or stored, apart from any agent's slot.

use std::io;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::flight::{Crew, Fresh};
use super::message::Message;
use crate::grade::{self, Brief, Graded};
use crate::model::digest::Digest;
use crate::model::evidence::Evidence;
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
        let (crew, run, evidence) = (self.clone(), record.clone(), fresh.as_ref().map(|fresh| fresh.evidence.clone()));
        let briefs = spawn_blocking(move || crew.grade_unaided(&run, &checks, evidence))
            .await
            .map_err(io::Error::other)
            .flatten();
        let outcome = match briefs {
            Ok(briefs) => {
                let judge = async |(check, brief)| {
                    let verdict = grade::vote(brief, &self.judge, &*self.model_client, &cancel).await;
                    let (crew, record) = (self.clone(), record.clone());
                    let _ = spawn_blocking(move || crew.deliver(&record, check, verdict)).await;
                };
                join_all(briefs.into_iter().map(judge)).await;
                Ok(())
            }
            Err(unreadable) => Err(unreadable),
        };
        drop(fresh);
        let _ = self.inbox.send(Message::Graded(record, outcome));
    }

    /// Delivers the verdicts that need no model, and returns what judges are to be asked.
    fn grade_unaided(
        &self,
        record: &Arc<Record>,
        checks: &[(Digest, Check)],
        evidence: Option<Arc<Evidence>>,
    ) -> io::Result<Vec<(Digest, Brief)>> {
        let files: Vec<&str> = checks.iter().filter_map(|(_, check)| check.file()).collect();
        let evidence =
            evidence.map_or_else(|| self.archive.store.evidence(record.id, Some(&files)).map(Arc::new), Ok)?;
        let mut briefs = Vec::new();
        for (key, check) in checks {
            match grade::grade(check, &evidence, &self.archive.matcher) {
                Graded::Verdict(verdict) => self.deliver(record, *key, verdict),
                Graded::ForJudge(brief) => briefs.push((*key, brief)),
            }
        }
        Ok(briefs)
    }

    fn deliver(&self, record: &Arc<Record>, check: Digest, verdict: Verdict) {
        let verdict = Arc::new(verdict);
        if verdict.outcome != Outcome::Ungraded {
            // A verdict that could not be stored is made again when it is next needed.
            let _ = self.archive.store.put_verdict(record.id, check, verdict.clone());
        }
        let _ = self.inbox.send(Message::Verdict(record.clone(), check, verdict));
    }
}
