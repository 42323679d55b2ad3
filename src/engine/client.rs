//! The handle by which readers and experiments talk to an engine.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use futures_util::future::BoxFuture;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, BatchId};
use super::budget::{Budget, BudgetedModel};
use super::command::Command;
use super::event::BatchResult;
use super::gate::{BatchRequest, Requester};
use super::message::EngineMessage;
use super::stop_reason::StopReason;
use crate::agent::{ModelClient, ModelReply, ModelRequest};
use crate::model::suite::Suite;
use crate::workspace::Watched;

#[derive(Clone)]
pub struct Client {
    pub(super) inbox: mpsc::Sender<EngineMessage>,
    pub(super) suite: watch::Receiver<Arc<Suite>>,
    pub(super) watched: watch::Receiver<Arc<Watched>>,
    pub(super) model: Arc<BudgetedModel>,
    pub(super) budget: Budget,
    pub(super) ids: BatchIds,
}

/// Clones count on together.
#[derive(Clone, Default)]
pub(super) struct BatchIds(Arc<AtomicU64>);

impl BatchIds {
    pub fn next(&self) -> BatchId {
        BatchId(self.0.fetch_add(1, Ordering::Relaxed))
    }
}

impl Client {
    /// An engine that has ended ignores commands.
    pub fn send(&self, command: Command) {
        let _ = self.inbox.send(EngineMessage::Command(command));
    }

    /// Runs a batch for an experiment, which gets its cells in place of an `Event::Finished`. Cancelling stops this
    /// batch alone, and so does dropping the future. The engine's questions go to its reader as ever.
    pub async fn run(&self, batch: Batch, cancel: &CancellationToken) -> BatchResult {
        let (sender, mut result) = oneshot::channel();
        let stop = StopOnDrop { client: self, batch: self.request(batch, Requester::Experiment(sender)) };
        let result = match cancel.run_until_cancelled(&mut result).await {
            Some(result) => result,
            None => {
                drop(stop);
                result.await
            }
        };
        result.unwrap_or_else(|_| StopReason::Stopped.into())
    }

    /// What a batch would take, and what is stored for it, by the files as they are now. It spends and asks nothing.
    pub async fn preview(&self, batch: Batch) -> BatchResult {
        let (sender, result) = oneshot::channel();
        self.request(batch, Requester::Preview(sender));
        result.await.unwrap_or_else(|_| StopReason::Stopped.into())
    }

    fn request(&self, batch: Batch, requester: Requester) -> BatchId {
        let id = self.ids.next();
        let _ = self.inbox.send(EngineMessage::Request(BatchRequest::new(id, batch, requester)));
        id
    }

    /// As last loaded.
    pub fn suite(&self) -> Arc<Suite> {
        self.suite.borrow().clone()
    }

    /// Where a change can matter. The channel closes with the engine.
    pub fn watched(&self) -> watch::Receiver<Arc<Watched>> {
        self.watched.clone()
    }

    /// One call without tools, under the engine's budget.
    pub async fn ask(&self, request: &ModelRequest, cancel: &CancellationToken) -> ModelReply {
        let reply = self.model.ask(request, cancel).await;
        let _ = self.inbox.send(EngineMessage::Spent);
        reply
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }
}

impl ModelClient for Client {
    fn ask<'a>(&'a self, request: &'a ModelRequest, cancel: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        Box::pin(Self::ask(self, request, cancel))
    }
}

/// Stopping a batch that has ended does nothing.
struct StopOnDrop<'a> {
    client: &'a Client,
    batch: BatchId,
}

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.client.send(Command::StopBatch(self.batch));
    }
}
