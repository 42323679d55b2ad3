//! Work that is done off the task that draws: a blocking call, or an async task that reports as it goes.
//!
//! Whoever starts a job keeps its [`JobHandle`], and reads the job's messages from that when it is next refreshed. So
//! results need no routing, and a result that comes after its handle was dropped reaches nobody.

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::engine::{Archive, Client};

/// The owner's end of a job. Dropping it asks the job to stop.
#[derive(Debug)]
pub struct JobHandle<M> {
    messages: UnboundedReceiver<M>,
    stop: CancellationToken,
}

impl<M> JobHandle<M> {
    /// The oldest message that has not been read yet.
    pub fn receive(&mut self) -> Option<M> {
        self.messages.try_recv().ok()
    }

    /// Asks the job to stop. It may still send what it has learned.
    pub fn stop(&self) {
        self.stop.cancel();
    }
}

impl<M> Drop for JobHandle<M> {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A task's way to its owner. To ask the owner something, send a message that holds a `oneshot::Sender`.
pub struct JobSender<M> {
    messages: UnboundedSender<M>,
    stop: CancellationToken,
    wake: Arc<Notify>,
}

impl<M> JobSender<M> {
    pub fn send(&self, message: M) {
        if self.messages.send(message).is_ok() {
            self.wake.notify_one();
        }
    }

    /// Cancelled when the owner, the stop key or quitting has asked the task to end.
    pub fn cancel(&self) -> &CancellationToken {
        &self.stop
    }
}

impl<M> Clone for JobSender<M> {
    fn clone(&self) -> Self {
        Self { messages: self.messages.clone(), stop: self.stop.clone(), wake: self.wake.clone() }
    }
}

/// What a task may use.
#[derive(Clone)]
pub struct JobContext {
    pub client: Client,
    pub archive: Archive,
}

type BlockingCall = Box<dyn FnOnce(&Archive) + Send>;
type TaskStart = Box<dyn FnOnce(JobContext, Arc<Notify>) -> BoxFuture<'static, ()> + Send>;

/// A job on its way to the [`JobRunner`].
pub enum JobStart {
    Blocking(BlockingCall),
    Task(TaskStart, CancellationToken),
}

impl JobStart {
    /// A call that reads or writes files. Its result is its only message.
    pub fn blocking<T: Send + 'static>(call: impl FnOnce(&Archive) -> T + Send + 'static) -> (Self, JobHandle<T>) {
        let (sender, messages) = unbounded_channel();
        let start = Self::Blocking(Box::new(move |archive| {
            sender.send(call(archive)).ok();
        }));
        (start, JobHandle { messages, stop: CancellationToken::new() })
    }

    pub fn task<M: Send + 'static, F: Future<Output = ()> + Send + 'static>(
        task: impl FnOnce(JobContext, JobSender<M>) -> F + Send + 'static,
    ) -> (Self, JobHandle<M>) {
        let (sender, messages) = unbounded_channel();
        let stop = CancellationToken::new();
        let handle = JobHandle { messages, stop: stop.clone() };
        let for_runner = stop.clone();
        let start = move |context, wake| task(context, JobSender { messages: sender, stop, wake }).boxed();
        (Self::Task(Box::new(start), for_runner), handle)
    }
}

impl fmt::Debug for JobStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocking(_) => "a blocking job",
            Self::Task(..) => "a task",
        })
    }
}

/// The shell's side of all jobs.
pub struct JobRunner {
    context: JobContext,
    running: JoinSet<()>,
    /// Of the tasks that have not been asked to stop.
    stops: Vec<CancellationToken>,
    wake: Arc<Notify>,
}

impl JobRunner {
    pub fn new(client: Client, archive: Archive) -> Self {
        let context = JobContext { client, archive };
        Self { context, running: JoinSet::new(), stops: Vec::new(), wake: Arc::default() }
    }

    /// Call it inside a tokio runtime.
    pub fn start(&mut self, job: JobStart) {
        let context = self.context.clone();
        match job {
            JobStart::Blocking(call) => {
                self.running.spawn_blocking(move || call(&context.archive));
            }
            JobStart::Task(start, stop) => {
                self.stops.retain(|stop| !stop.is_cancelled());
                self.stops.push(stop);
                let wake = self.wake.clone();
                self.running.spawn(async move { start(context, wake).await });
            }
        }
    }

    /// Resolves when some job has sent a message or has ended.
    pub async fn progressed(&mut self) {
        tokio::select! {
            () = self.wake.notified() => {}
            Some(_) = self.running.join_next() => {}
        }
    }

    pub fn stop_all(&mut self) {
        for stop in self.stops.drain(..) {
            stop.cancel();
        }
    }

    /// Stops all tasks and waits for every job. Call it before the engine quits, since tasks use that.
    pub async fn end(&mut self) {
        self.stop_all();
        while self.running.join_next().await.is_some() {}
    }
}
