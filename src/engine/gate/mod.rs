//! What stands between asking for a batch and spending on it: trust, grants and the budget. Requests pass in turn,
//! one question at a time.

mod answers;
mod proposal;
mod trust;

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::Path;

use tokio::sync::oneshot;

pub use self::answers::Answers;
pub use self::proposal::Proposal;
use super::batch::{Batch, BatchId, Mode};
use super::budget::Budget;
use super::event::{BatchResult, Grant, Question};
use super::plan::CellId;
use super::policy::Policy;
use super::project::CodeSource;
use super::stop_reason::StopReason;
use crate::model::settings::{Grants, Servers};

/// The budget question offers this much more than the forecast, so that the last runs are not held up.
const BUDGET_MARGIN: f64 = 1.25;

/// A batch that has not started yet.
pub struct BatchRequest {
    pub id: BatchId,
    pub batch: Batch,
    pub requester: Requester,
    /// The number of the first load that is new enough for it.
    needs_load: u64,
    is_confirmed: bool,
}

pub enum Requester {
    User,
    /// It reruns only these of the batch's cells.
    Save(BTreeSet<CellId>),
    Experiment(oneshot::Sender<BatchResult>),
    /// It only wants to know what the batch would take.
    Preview(oneshot::Sender<BatchResult>),
}

pub struct Gate {
    policy: Policy,
    answers: Answers,
    declined: BTreeSet<Grant>,
    /// The names of the sources that could not run unasked when the files were last read.
    untrusted: BTreeSet<String>,
    waiting: VecDeque<BatchRequest>,
    /// About the first waiting request. For trust it comes with the source as the user is being shown it.
    open: Option<(Question, Option<CodeSource>)>,
}

/// What an answer leads to, besides the next question.
#[derive(Default)]
pub struct AnswerOutcome {
    pub refused: Option<(BatchRequest, StopReason)>,
    /// Grants shape every run's key, so the suite has to be planned again.
    pub changed_grants: bool,
    pub not_remembered: Option<io::Error>,
}

impl BatchRequest {
    pub fn new(id: BatchId, batch: Batch, requester: Requester) -> Self {
        Self { id, batch, requester, needs_load: 0, is_confirmed: false }
    }
}

impl Gate {
    pub fn new(policy: Policy, answers: Answers) -> Self {
        Self {
            policy,
            answers,
            declined: BTreeSet::new(),
            untrusted: BTreeSet::new(),
            waiting: VecDeque::new(),
            open: None,
        }
    }

    pub fn question(&self) -> Option<&Question> {
        self.open.as_ref().map(|(question, _)| question)
    }

    pub fn waiting(&self) -> impl Iterator<Item = &BatchRequest> {
        self.waiting.iter()
    }

    pub fn push(&mut self, request: BatchRequest, needs_load: u64) {
        self.waiting.push_back(BatchRequest { needs_load, ..request });
    }

    /// The request whose turn it is, unless it waits for an answer or for the files to be read.
    pub fn pop_ready(&mut self, finished_loads: u64) -> Option<BatchRequest> {
        self.waiting.pop_front_if(|request| self.open.is_none() && request.needs_load <= finished_loads)
    }

    /// Removes requests, and the question about one of them.
    pub fn withdraw(&mut self, which: impl Fn(&BatchRequest) -> bool) -> Vec<BatchRequest> {
        if self.waiting.front().is_some_and(&which) {
            self.open = None;
        }
        let (withdrawn, kept): (Vec<_>, Vec<_>) = self.waiting.drain(..).partition(which);
        self.waiting = kept.into();
        withdrawn
    }

    /// Gives the request back if it may start. Otherwise it stays first in line, with a question open.
    pub fn pass(&mut self, request: BatchRequest, proposal: Proposal, budget: &Budget) -> Option<BatchRequest> {
        if !proposal.forecast.has_work() {
            return Some(request);
        }
        let mut sources = proposal.sources.iter();
        self.open = match sources.find_map(|source| Some((self.trust_question(source)?, *source))) {
            Some((question, source)) => Some((question, Some(source.clone()))),
            None => self.spending_question(&request, proposal, budget).map(|question| (question, None)),
        };
        if self.open.is_none() {
            return Some(request);
        }
        self.waiting.push_front(request);
        None
    }

    fn trust_question(&self, source: &CodeSource) -> Option<Question> {
        let trusted = self.answers.trusted(&source.name);
        let mut code = match &trusted {
            Some(trusted) => trusted.doubtful(source, |time| source.git_wrote_since(time)),
            None => source.code.keys().cloned().collect(),
        };
        let original = source.earlier_version_of.as_ref().and_then(|name| self.answers.trusted(name));
        if let Some(original) = &original {
            code.retain(|name| !original.covers(name, source.code[name]));
        }
        if code.is_empty() && (trusted.is_some() || original.is_some() || self.policy.trusts_folders_without_code) {
            return None;
        }
        Some(Question::Trust { subject: source.name.clone(), code, again: trusted.is_some() })
    }

    fn spending_question(&self, request: &BatchRequest, proposal: Proposal, budget: &Budget) -> Option<Question> {
        if !self.policy.asks_before_spending {
            return None;
        }
        let Proposal { forecast, missing_grants, .. } = proposal;
        if let Some((grant, cases)) = missing_grants.into_iter().find(|(grant, _)| !self.declined.contains(grant)) {
            return Some(Question::Grant { grant, cases });
        }
        if request.batch.mode == Mode::Confirm && !request.is_confirmed {
            return Some(Question::Confirm(forecast));
        }
        let (left_usd, usd) = (budget.left_usd()?, forecast.usd?);
        let raise_to_usd = (budget.spent().usd + BUDGET_MARGIN * usd).ceil();
        (usd > left_usd).then_some(Question::Budget { forecast, left_usd, raise_to_usd })
    }

    /// `folder` is the suite's root, and `next_load` the number of the load that would follow this answer.
    pub fn answer(&mut self, yes: bool, folder: &Path, budget: &Budget, next_load: u64) -> AnswerOutcome {
        let mut outcome = AnswerOutcome::default();
        let Some((question, source)) = self.open.take() else { return outcome };
        let Some(mut request) = self.waiting.pop_front() else { return outcome };
        let mut refusal = None;
        match (question, yes) {
            (Question::Trust { .. }, true) => {
                if let Some(source) = source {
                    self.untrusted.remove(&source.name);
                    outcome.not_remembered = self.answers.trust(&source).err();
                }
            }
            (Question::Trust { subject, .. }, false) => refusal = Some(StopReason::Untrusted(subject)),
            (Question::Grant { grant, .. }, true) => {
                outcome.not_remembered = self.remember(folder, grant).err();
                outcome.changed_grants = true;
                request.needs_load = next_load;
            }
            (Question::Grant { grant, .. }, false) => {
                self.declined.insert(grant);
            }
            (Question::Confirm(_), true) => request.is_confirmed = true,
            (Question::Confirm(_), false) => refusal = Some(StopReason::Stopped),
            (Question::Budget { raise_to_usd, .. }, true) => budget.set_limit(raise_to_usd),
            (Question::Budget { .. }, false) => refusal = Some(StopReason::Budget),
        }
        match refusal {
            Some(reason) => outcome.refused = Some((request, reason)),
            None => self.waiting.push_front(request),
        }
        outcome
    }

    fn remember(&mut self, folder: &Path, grant: Grant) -> io::Result<()> {
        let mut grants = self.answers.grants(folder);
        match grant {
            Grant::Tools(rules) => grants.tools.extend(rules),
            Grant::Scaffolds => grants.scaffold = true,
            Grant::RealServers(_) => grants.servers = Servers::RealWhereUnmocked,
        }
        self.answers.set_grants(folder, grants)
    }

    pub fn forget_grants(&mut self, folder: &Path, except: &Grants) -> io::Result<()> {
        self.answers.set_grants(folder, self.answers.grants(folder).within(except))
    }

    /// `given`, and where the policy allows, what the user granted this folder when asked.
    pub fn grants(&self, folder: &Path, given: &Grants) -> Grants {
        if !self.policy.asks_before_spending {
            return given.clone();
        }
        let remembered = self.answers.grants(folder);
        Grants {
            tools: given.tools.iter().cloned().chain(remembered.tools).collect(),
            withheld: given.withheld.clone(),
            scaffold: given.scaffold || remembered.scaffold,
            servers: given.servers.max(remembered.servers),
        }
    }

    pub fn trust_by_flag<'a>(&mut self, sources: impl Iterator<Item = &'a CodeSource>) {
        for source in sources {
            self.answers.trust_by_flag(source);
        }
    }

    /// Lets trust follow the user's own edits, so that committing them later raises no question. Returns the names
    /// of the sources that could not run unasked.
    pub fn follow_edits<'a>(&mut self, sources: impl Iterator<Item = &'a CodeSource>) -> BTreeSet<String> {
        let mut untrusted = BTreeSet::new();
        for source in sources {
            if self.trust_question(source).is_some() {
                untrusted.insert(source.name.clone());
            } else if self.answers.trusted(&source.name).is_some() {
                // If this cannot be written, the user is asked once more than needed.
                let _ = self.answers.trust(source);
            }
        }
        self.untrusted.clone_from(&untrusted);
        untrusted
    }

    pub fn trusts_all(&self) -> bool {
        self.untrusted.is_empty()
    }
}
