//! The agent and the model client behind a real `claude`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::checks;
use super::environment::Environment;
use super::oneshot::Pool;
use super::preflight::CheckedCli;
use super::program::Program;
use super::run;
use crate::agent::{Agent, Job, ModelClient, ModelReply, ModelRequest, RunOutput};
use crate::model::identity::{Identity, SetupCheck, SetupError};
use crate::model::run::Loss;
use crate::os::secrets::Secrets;
use crate::os::{Helper, lock};

pub struct ClaudeCli {
    /// `None` to look on `PATH`.
    chosen: Option<PathBuf>,
    /// The names of further variables that the CLI gets.
    pass_env: Vec<String>,
    helper: Helper,
    /// Where the CLI's version is remembered. Without it, the CLI is asked.
    version_file: Option<PathBuf>,
    ready: Mutex<Option<Arc<CheckedCli>>>,
    /// Those of the latest check. They outlive it, for the runs that it started.
    secrets: Mutex<Secrets>,
    pool: Arc<Pool>,
}

impl ClaudeCli {
    pub fn new(chosen: Option<PathBuf>, pass_env: Vec<String>, helper: Helper, version_file: Option<PathBuf>) -> Self {
        Self {
            chosen,
            pass_env,
            helper,
            version_file,
            ready: Mutex::default(),
            secrets: Mutex::default(),
            pool: Arc::default(),
        }
    }

    /// Looks at all that runs need of the CLI, without a model call. `model` and `judge` are the names that would be used.
    pub async fn setup_checks(&self, model: Option<&str>, judge: &str) -> Vec<SetupCheck> {
        match Environment::of_this_process(&self.pass_env) {
            Ok(environment) => checks::all(self.chosen.as_deref(), &environment, &self.helper, model, judge).await,
            Err(error) => vec![SetupCheck::new("claude settings", Err(error))],
        }
    }

    /// Checks again only if the program or the user's settings changed.
    async fn check(&self) -> Result<Arc<CheckedCli>, SetupError> {
        let environment = Environment::of_this_process(&self.pass_env)?;
        let program = Program::find(self.chosen.as_deref(), &environment)?;
        if let Some(ready) = self.checked().filter(|ready| ready.program == program && ready.environment == environment)
        {
            return Ok(ready);
        }
        let ready =
            Arc::new(CheckedCli::check(program, environment, self.helper.clone(), self.version_file.as_deref()).await?);
        *lock(&self.secrets) = ready.secrets.clone();
        *lock(&self.ready) = Some(ready.clone());
        Ok(ready)
    }

    fn checked(&self) -> Option<Arc<CheckedCli>> {
        lock(&self.ready).clone()
    }

    /// As last checked, so that a batch keeps the environment that its runs are keyed by.
    async fn ready(&self) -> Result<Arc<CheckedCli>, Loss> {
        match self.checked() {
            Some(ready) => Ok(ready),
            None => self.check().await.map_err(|error| Loss::Blocked(error.to_string())),
        }
    }
}

impl Agent for ClaudeCli {
    fn identify(&self) -> BoxFuture<'_, Result<Identity, SetupError>> {
        Box::pin(async { Ok(self.check().await?.identity.clone()) })
    }

    fn run(&self, job: Job) -> BoxFuture<'_, RunOutput> {
        Box::pin(async {
            let ready = match self.ready().await {
                Ok(ready) => ready,
                Err(loss) => return loss.into(),
            };
            let job = Arc::new(job);
            let mut output = run::run(ready.clone(), job.clone()).await.unwrap_or_else(RunOutput::from);
            if ready.adapt_to(output.ending.loss()) {
                output = run::run(ready.clone(), job).await.unwrap_or_else(RunOutput::from);
            }
            // A version manager's shim can hide an upgrade from the file's time.
            if output.evidence.transcript.cli_version().is_some_and(|version| version != ready.identity.cli_version) {
                if let Some(file) = &self.version_file {
                    let _ = tokio::fs::remove_file(file).await;
                }
                lock(&self.ready).take();
            }
            output
        })
    }

    fn secrets(&self) -> Secrets {
        lock(&self.secrets).clone()
    }
}

impl ModelClient for ClaudeCli {
    fn ask<'a>(&'a self, ask: &'a ModelRequest, cancel: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        Box::pin(async move {
            let ready = match self.ready().await {
                Ok(ready) => ready,
                Err(loss) => return loss.into(),
            };
            let reply = self.pool.ask(&ready, ask, cancel).await;
            if ready.adapt_to(reply.text.as_ref().err()) {
                self.pool.drain().await;
                return self.pool.ask(&ready, ask, cancel).await;
            }
            reply
        })
    }

    fn prewarm(&self, ask: &ModelRequest, calls: usize) {
        if let Some(ready) = self.checked() {
            self.pool.prepare(&ready, ask, calls);
        }
    }

    fn shutdown(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.pool.drain().await;
            lock(&self.ready).take();
        })
    }
}
