//! What stands between asking for a batch and spending on it: trust, grants and the budget. Requests pass in turn,
//! one question at a time.

pub mod answers;
mod proposal;
mod trust;

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::Path;

use tokio::sync::oneshot;

pub use self::answers::AnswerFolder;
use self::answers::{AnswerStore, Answers};
pub use self::proposal::Proposal;
use super::batch::{Batch, BatchId, Mode};
use super::budget::Budget;
use super::event::{BatchResult, Grant, Question};
use super::plan::{CasePlan, CellId, Planner};
use super::policy::Policy;
use super::project::{CodeSource, Project};
use super::stop_reason::StopReason;
use crate::model::arm::Arm;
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
    /// About the first waiting request.
    open: Option<OpenQuestion>,
}

struct OpenQuestion {
    question: Question,
    /// For trust, the source as the user is being shown it.
    source: Option<CodeSource>,
}

/// What an answer leads to, besides the next question.
#[derive(Default)]
pub struct AnswerOutcome {
    pub refused: Option<(BatchRequest, StopReason)>,
    /// Grants shape every run's key, so the suite has to be planned again.
    pub changed_grants: bool,
    pub not_remembered: Option<io::Error>,
}

impl Requester {
    pub fn is_experiment(&self) -> bool {
        matches!(self, Self::Experiment(_) | Self::Preview(_))
    }
}

impl BatchRequest {
    pub fn new(id: BatchId, batch: Batch, requester: Requester) -> Self {
        Self { id, batch, requester, needs_load: 0, is_confirmed: false }
    }

    /// The cells that it asks for, by the files as the planner has them.
    pub fn plan(&self, planner: &mut Planner) -> Result<Vec<CasePlan>, StopReason> {
        let mut plans = planner.batch(&self.batch)?;
        if let Requester::Save(owed) = &self.requester {
            for case in &mut plans {
                case.cells.retain(|cell| owed.contains(&cell.id));
            }
        }
        Ok(plans)
    }
}

impl Gate {
    pub fn new(policy: Policy, store: impl AnswerStore + 'static) -> Self {
        Self {
            policy,
            answers: Answers::new(Box::new(store)),
            declined: BTreeSet::new(),
            untrusted: BTreeSet::new(),
            waiting: VecDeque::new(),
            open: None,
        }
    }

    pub fn question(&self) -> Option<&Question> {
        self.open.as_ref().map(|open| &open.question)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The arms that waiting requests name, which have to be prepared before they can start.
    pub fn named_arms(&self) -> impl Iterator<Item = &Arm> {
        self.waiting.iter().flat_map(|request| request.batch.named_arms())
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

    /// Gives the request back if it may start. Otherwise it stays first in line, with a question open. Nothing is
    /// asked about a batch that has nothing to pay for, so that one may be untrusted.
    pub fn pass(&mut self, request: BatchRequest, proposal: &Proposal, budget: &Budget) -> Option<BatchRequest> {
        if !proposal.forecast.has_work() {
            return Some(request);
        }
        self.open = self.first_question(&request, proposal, budget);
        if self.open.is_none() {
            return Some(request);
        }
        self.waiting.push_front(request);
        None
    }

    fn first_question(&self, request: &BatchRequest, proposal: &Proposal, budget: &Budget) -> Option<OpenQuestion> {
        for &source in &proposal.sources {
            if let Some(question) = self.trust_question(source) {
                return Some(OpenQuestion { question, source: Some(source.clone()) });
            }
        }
        Some(OpenQuestion { question: self.spending_question(request, proposal, budget)?, source: None })
    }

    fn trust_question(&self, source: &CodeSource) -> Option<Question> {
        let trusted = self.answers.trusted(&source.name);
        let mut code = match &trusted {
            Some(trusted) => trusted.changed_by_git(source, |time| source.repositories.wrote_files_since(time)),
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

    fn spending_question(&self, request: &BatchRequest, proposal: &Proposal, budget: &Budget) -> Option<Question> {
        if !self.policy.asks_before_spending {
            return None;
        }
        if let Some((grant, cases)) = proposal.missing_grants.iter().find(|(grant, _)| !self.declined.contains(grant)) {
            return Some(Question::Grant { grant: grant.clone(), cases: cases.clone() });
        }
        let forecast = proposal.forecast;
        if request.batch.mode == Mode::Confirm && !request.is_confirmed {
            return Some(Question::Confirm(forecast));
        }
        let left_usd = budget.left_usd()?;
        let usd = forecast.usd?;
        if usd <= left_usd {
            return None;
        }
        Some(Question::Budget { forecast, left_usd, raise_to_usd: (budget.spent().usd + BUDGET_MARGIN * usd).ceil() })
    }

    /// `folder` is the suite's root, and `next_load` the number of the load that would follow this answer.
    pub fn answer(&mut self, yes: bool, folder: &Path, budget: &Budget, next_load: u64) -> AnswerOutcome {
        let mut outcome = AnswerOutcome::default();
        let Some(OpenQuestion { question, source }) = self.open.take() else { return outcome };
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

    /// Takes in a new load. `--trust-plugin` covers what the first one has.
    pub fn note_project(&mut self, project: &Project, is_first: bool) {
        self.note_sources(project.sources(), is_first && project.settings.trusted);
    }

    /// Lets trust follow the user's own edits, so that committing them later raises no question.
    pub fn note_sources<'a>(&mut self, sources: impl IntoIterator<Item = &'a CodeSource>, are_trusted_by_flag: bool) {
        self.untrusted.clear();
        for source in sources {
            if are_trusted_by_flag {
                self.answers.trust_by_flag(source);
            } else if self.trust_question(source).is_some() {
                self.untrusted.insert(source.name.clone());
            } else if self.answers.trusted(&source.name).is_some() {
                // If this cannot be written, the user is asked once more than needed.
                let _ = self.answers.trust(source);
            }
        }
    }

    /// Whether these sources of the latest load could run unasked.
    pub fn trusts(&self, sources: &[&CodeSource]) -> bool {
        sources.iter().all(|source| !self.untrusted.contains(&source.name))
    }

    pub fn trusts_all(&self) -> bool {
        self.untrusted.is_empty()
    }
}
