//! How the engine reaches an agent and a model. `claude` drives the real CLI, and `replay` plays recordings.

pub mod claude;
pub mod replay;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use crate::model::allowance::Allowance;
use crate::model::case::Case;
use crate::model::evidence::Evidence;
use crate::model::identity::{Identity, SetupError};
use crate::model::run::{Ending, Loss};
use crate::model::settings::Grants;
use crate::model::transcript::{Kind, Output};
use crate::model::usage::Usage;
use crate::os::relay::Connection;
use crate::os::secrets::Secrets;
use crate::workspace::{Inputs, Scratch, Snapshot};

/// Runs cases.
pub trait Agent: Send + Sync {
    /// Who would answer, or why nobody can and what to do. Cheap after the first success.
    fn identify(&self) -> BoxFuture<'_, Result<Identity, SetupError>>;

    fn run(&self, job: Job) -> BoxFuture<'_, RunOutput>;

    /// What must be masked in a run's output before it is stored, shown or sent to a judge.
    fn secrets(&self) -> Secrets {
        Secrets::default()
    }
}

/// A model without tools, for judges, agent mocks and proposals.
pub trait ModelClient: Send + Sync {
    fn ask<'a>(&'a self, request: &'a ModelRequest, cancel: &'a CancellationToken) -> BoxFuture<'a, ModelReply>;

    /// Gets ready for about this many calls like `request`, without spending anything.
    fn prewarm(&self, _request: &ModelRequest, _calls: usize) {}

    /// Ends whatever was kept ready, and waits until it is gone.
    fn shutdown(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelRequest {
    /// `None` for the CLI's default.
    pub model: Option<String>,
    pub system: String,
    pub text: String,
    pub image: Option<Image>,
    /// Secrets are masked in a request and its reply, unless the reply goes back into a run, as a mock's does.
    pub unmasked: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub media_type: &'static str,
    pub bytes: Arc<[u8]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelReply {
    pub text: Result<String, Loss>,
    pub usage: Usage,
    /// The model that answered, if that is known.
    pub model: Option<String>,
    /// What the provider said of a subscription's limits.
    pub allowance: Option<Allowance>,
}

impl ModelReply {
    pub fn new(text: Result<String, Loss>, usage: Usage) -> Self {
        Self { text, usage, model: None, allowance: None }
    }
}

impl From<Loss> for ModelReply {
    fn from(loss: Loss) -> Self {
        Self::new(Err(loss), Usage::default())
    }
}

/// One run of one case in one arm.
pub struct Job {
    pub case: Arc<Case>,
    pub inputs: Arc<Inputs>,
    pub plugins: Vec<Arc<Snapshot>>,
    pub model: Option<String>,
    pub grants: Grants,
    /// Folders that the agent must not read: the suite, the store and the plugin's original.
    pub hidden: Vec<PathBuf>,
    pub mocks: Option<Arc<dyn MockServers>>,
    /// Makes the run a probe. Given the inputs of the Skill calls so far, it says whether they settle the matter.
    pub stop_rule: Option<StopRule>,
    pub scratch: Arc<Scratch>,
    pub keep_temp: bool,
    pub observer: Box<dyn Observer>,
    pub meter: Arc<dyn Meter>,
    pub start: StartSignal,
    pub priority: Priority,
    pub cancel: CancellationToken,
}

/// A run's claim on the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Normal,
    Low,
}

pub type StopRule = Arc<dyn Fn(&[Value]) -> bool + Send + Sync>;

/// Follows a run while it streams.
pub trait Observer: Send + Sync {
    /// A piece of the stream with its secrets masked, and for a line the events that it holds.
    fn on_output(&self, output: Output, kinds: &mut dyn Iterator<Item = &Kind>);

    /// The agent has started up, so it can send its prompt as soon as the job's `start` is given.
    fn on_ready(&self) {}

    /// Whether anybody reads `Output::Delta`s.
    fn wants_tokens(&self) -> bool {
        true
    }
}

/// A run's link to the budget.
pub trait Meter: Send + Sync {
    /// Takes what the run has cost in all so far.
    fn record_cost(&self, total: Usage);

    /// Once this holds, the run makes no further request.
    fn is_spent(&self) -> bool;

    /// Fails if the run is billed beyond the user's plan, and they have not agreed to that.
    fn record_allowance(&self, allowance: Allowance) -> Result<(), Loss>;
}

/// Lets an agent start up at once and send its prompt later. The case's time limit runs from then. Clones share it.
#[derive(Clone, Debug)]
pub struct StartSignal(Arc<SetOnce<Instant>>);

impl StartSignal {
    pub fn pending() -> Self {
        Self(Arc::default())
    }

    pub fn give(&self) {
        let _ = self.0.set(Instant::now());
    }

    pub fn is_given(&self) -> bool {
        self.0.initialized()
    }

    pub fn given_at(&self) -> Option<Instant> {
        self.0.get().copied()
    }

    pub async fn wait(&self) {
        self.0.wait().await;
    }
}

/// The MCP servers that we answer ourselves.
pub trait MockServers: Send + Sync {
    /// Each server's id, with the names of its tools.
    fn servers(&self) -> Vec<(String, Vec<String>)>;

    fn serve(self: Arc<Self>, server: String, connection: Connection) -> BoxFuture<'static, ()>;
}

/// Unmasked, since free graders judge what the agent really wrote.
pub struct RunOutput {
    pub ending: Ending,
    pub evidence: Evidence,
    /// `None` if the run may have spent and did not say how much.
    pub usage: Option<Usage>,
    /// The ids of the skills whose files the agent read or searched.
    pub opened: BTreeSet<String>,
    /// The run's folder, if it was to be kept.
    pub kept: Option<PathBuf>,
}

/// A run that never reached the model.
impl From<Loss> for RunOutput {
    fn from(loss: Loss) -> Self {
        Self {
            ending: Ending::Lost(loss),
            evidence: Evidence::default(),
            usage: Some(Usage::default()),
            opened: BTreeSet::new(),
            kept: None,
        }
    }
}
