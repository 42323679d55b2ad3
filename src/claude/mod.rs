//! Drives the user's `claude`: agent runs and one-shot calls. It knows nothing of graders, budgets or the store.

mod agent;
mod cli;
mod confinement;
mod ending;
mod environment;
mod login;
mod oneshot;
mod preflight;
mod process;
mod scaffold;
mod servers;
mod stream;
mod touched;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use cli::Cli;
pub use preflight::LOGGED_OUT;

use crate::model::case::Case;
use crate::model::evidence::Evidence;
use crate::model::identity::Identity;
use crate::model::run::{Ending, Loss};
use crate::model::settings::Grants;
use crate::model::transcript::{Kind, Output};
use crate::model::usage::Usage;
use crate::os::relay::Connection;
use crate::workspace::{Inputs, Scratch, Snapshot};

/// The one way in which the engine reaches an agent or a model.
pub trait Runner: Oracle {
    /// Who would answer, or one message that says why nobody can and what to do. Cheap after the first success.
    fn identify(&self) -> BoxFuture<'_, Result<Identity, String>>;

    fn run(&self, job: Job) -> BoxFuture<'_, Played>;

    /// About this many calls like `ask` are coming. Whatever this prepares must cost no money.
    fn expect(&self, _ask: &Ask, _calls: usize) {}

    /// Ends whatever was kept ready, and waits until it is gone.
    fn rest(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// A model without tools, for judges, agent mocks and proposals.
pub trait Oracle: Send + Sync {
    fn ask<'a>(&'a self, ask: &'a Ask, cancel: &'a CancellationToken) -> BoxFuture<'a, Answer>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ask {
    /// `None` for the CLI's default.
    pub model: Option<String>,
    pub system: String,
    pub text: String,
    pub image: Option<Image>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub media_type: &'static str,
    pub bytes: Arc<[u8]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub text: Result<String, Loss>,
    pub usage: Usage,
}

impl From<Loss> for Answer {
    fn from(loss: Loss) -> Self {
        Self { text: Err(loss), usage: Usage::default() }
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
    pub stand_ins: Option<Arc<dyn StandIns>>,
    /// Makes the run a probe. Given the inputs of the Skill calls so far, it says whether they settle the matter.
    pub stop_rule: Option<StopRule>,
    pub scratch: Arc<Scratch>,
    pub keep_temp: bool,
    pub observer: Box<dyn Observer>,
    pub cancel: CancellationToken,
}

pub type StopRule = Arc<dyn Fn(&[Value]) -> bool + Send + Sync>;

/// Follows a run in flight.
pub trait Observer: Send + Sync {
    /// A piece of the stream, and for a line the events that it holds.
    fn heard(&self, output: Output, kinds: &mut dyn Iterator<Item = &Kind>);
}

/// The MCP servers that we play ourselves.
pub trait StandIns: Send + Sync {
    /// Each server's id, with the names of its tools.
    fn servers(&self) -> Vec<(String, Vec<String>)>;

    fn serve(self: Arc<Self>, server: String, connection: Connection) -> BoxFuture<'static, ()>;
}

pub struct Played {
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
impl From<Loss> for Played {
    fn from(loss: Loss) -> Self {
        let (evidence, opened) = Default::default();
        Self { ending: Ending::Lost(loss), evidence, usage: Some(Usage::default()), opened, kept: None }
    }
}
