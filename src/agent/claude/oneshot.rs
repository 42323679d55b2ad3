//! Calls without tools. A child is cleared and used again, which costs a tenth of starting one.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::preflight::CheckedCli;
use super::process::{INTERRUPT_GRACE, Process};
use super::{control, ending};
use crate::agent::{ModelReply, ModelRequest};
use crate::model::identity::Login;
use crate::model::run::Loss;
use crate::model::transcript::{Finish, Kind, Line, Transcript};
use crate::os::{lock, memory, parallel};
use crate::workspace::RunFolder;

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// An idle child holds about 130 MB.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const MAX_IDLE: usize = 16;

/// With less free memory than this, no child is started ahead of its call, since runs need it more.
const MEMORY_FOR_RUNS: u64 = 1 << 30;

/// About how long a child's start-up keeps a core busy.
const START_UP: Duration = Duration::from_millis(250);

const VARIABLES: [(&str, &str); 4] = [
    // An `@path` in graded text would attach that file.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    // Votes go out together and are not repeated, so each would pay extra for a cache entry that nobody reads.
    ("DISABLE_PROMPT_CACHING", "1"),
    ("MAX_THINKING_TOKENS", "0"),
];

#[derive(Default)]
pub(super) struct Pool {
    idle: Mutex<Vec<IdleChild>>,
    /// Counts the calls under way: each holds a clone.
    calls: Arc<()>,
}

struct IdleChild {
    child: PooledChild,
    since: Instant,
}

struct PooledChild {
    process: Process,
    ready: Arc<CheckedCli>,
    model: Option<String>,
    system: String,
    /// It remembers a call. It is cleared only if it is needed again, which the last ones of a batch are not.
    is_used: bool,
    folder: RunFolder,
}

impl Pool {
    pub async fn ask(
        self: &Arc<Self>,
        ready: &Arc<CheckedCli>,
        request: &ModelRequest,
        cancel: &CancellationToken,
    ) -> ModelReply {
        let _call = self.calls.clone();
        let mut child = match self.take(ready, request).await.map_or_else(|| PooledChild::start(ready, request), Ok) {
            Ok(child) => child,
            Err(error) => return Loss::Blocked(format!("claude could not be started: {error}")).into(),
        };
        let image = request.image.iter().map(|image| {
            let source =
                json!({"type": "base64", "media_type": image.media_type, "data": BASE64_STANDARD.encode(&image.bytes)});
            json!({"type": "image", "source": source})
        });
        let mask = |text: &str| if request.unmasked { text.to_owned() } else { ready.secrets.masked_text(text) };
        child.process.say(image.chain([json!({"type": "text", "text": mask(&request.text)})]).collect());

        let mut transcript = Transcript::default();
        let loss = match cancel.run_until_cancelled(timeout(TIME_LIMIT, child.result(&mut transcript))).await {
            Some(Ok(Ok(Some(finish)))) => {
                self.keep(PooledChild { is_used: true, ..child });
                let loss = if finish.is_error {
                    Some(ending::loss(&finish, &transcript))
                } else {
                    ending::model_change(&transcript)
                };
                let text = loss.map_or_else(|| Ok(mask(&finish.text)), Err);
                let model = transcript.model().map(str::to_owned);
                return ModelReply { text, usage: finish.usage, model, allowance: transcript.allowance() };
            }
            Some(Ok(Ok(None))) if transcript.init().is_none() => {
                return child.process.end().await.loss_at_start().into();
            }
            Some(Ok(Ok(None))) => return child.process.end().await.loss().into(),
            Some(Ok(Err(loss))) => loss,
            Some(Err(_)) => Loss::Api(format!("no answer in {} s", TIME_LIMIT.as_secs())),
            None => Loss::Interrupted,
        };
        child.process.interrupt();
        let _ = timeout(INTERRUPT_GRACE, child.result(&mut transcript)).await;
        child.end().await;
        ModelReply::new(Err(loss), transcript.finish().map(|finish| finish.usage).unwrap_or_default())
    }

    /// Starts one more child if there are too few for `calls`. Start-ups must not slow the runs that are under way, so
    /// they get a low priority and at most half of the cores.
    pub fn prepare(self: &Arc<Self>, ready: &Arc<CheckedCli>, request: &ModelRequest, calls: usize) {
        let idle = lock(&self.idle);
        let waiting = idle.iter().filter(|idle| idle.child.suits(ready, request)).count();
        let starting = idle.iter().filter(|idle| !idle.child.is_used && idle.since.elapsed() < START_UP).count();
        let busy = Arc::strong_count(&self.calls) - 1;
        // One more than can be kept would only push out another.
        let is_needed = waiting < calls && idle.len() + busy < MAX_IDLE;
        drop(idle);
        if is_needed
            && starting < parallel::cores().div_ceil(2)
            && memory::available().is_none_or(|free| free >= MEMORY_FOR_RUNS)
            && let Ok(child) = PooledChild::start(ready, request)
        {
            child.process.lower_priority();
            // The CLI puts off some of its start-up until the first message. This one adds nothing to the prompt.
            child.process.request(control::greeting_request());
            self.keep(child);
        }
    }

    pub async fn drain(&self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        join_all(idle.into_iter().map(|idle| idle.child.end())).await;
    }

    /// A waiting child that remembers nothing of its last call.
    async fn take(&self, ready: &Arc<CheckedCli>, request: &ModelRequest) -> Option<PooledChild> {
        loop {
            let mut child = lock(&self.idle).extract_if(.., |idle| idle.child.suits(ready, request)).next()?.child;
            if !std::mem::take(&mut child.is_used) {
                return Some(child);
            }
            child.process.say(json!("/clear"));
            let cleared = timeout(5 * INTERRUPT_GRACE, child.result(&mut Transcript::default())).await;
            if matches!(cleared, Ok(Ok(Some(Finish { is_error: false, .. })))) {
                return Some(child);
            }
            child.end().await;
        }
    }

    fn keep(self: &Arc<Self>, child: PooledChild) {
        let mut idle = lock(&self.idle);
        idle.push(IdleChild { child, since: Instant::now() });
        if idle.len() > MAX_IDLE {
            tokio::spawn(idle.remove(0).child.end());
        }
        let pool = Arc::downgrade(self);
        tokio::spawn(async move {
            sleep(IDLE_LIMIT).await;
            let Some(pool) = pool.upgrade() else { return };
            for idle in lock(&pool.idle).extract_if(.., |idle| idle.since.elapsed() >= IDLE_LIMIT) {
                tokio::spawn(idle.child.end());
            }
        });
    }
}

impl PooledChild {
    fn start(ready: &Arc<CheckedCli>, request: &ModelRequest) -> io::Result<Self> {
        let folder = RunFolder::bare(&ready.scratch)?;
        let system = folder.root.join("system.txt");
        fs::write(&system, &request.system)?;
        let mut command = ready.command(&folder, serde_json::Map::new())?;
        command.envs(VARIABLES).args(["--tools", "", "--max-turns", "1", "--system-prompt-file"]).arg(system);
        // It spares each call some 280 tokens about the machine, and takes no other kind of login.
        if ready.identity.login == Login::ApiKey {
            command.arg("--bare");
        }
        command.args(request.model.iter().map(|model| format!("--model={model}")));
        let process = Process::spawn(command, ready.secrets.clone())?;
        Ok(Self {
            process,
            ready: ready.clone(),
            model: request.model.clone(),
            system: request.system.clone(),
            is_used: false,
            folder,
        })
    }

    fn suits(&self, ready: &Arc<CheckedCli>, request: &ModelRequest) -> bool {
        Arc::ptr_eq(&self.ready, ready) && self.model == request.model && self.system == request.system
    }

    /// Reads up to the next result; `None` if the child exits first.
    async fn result(&mut self, transcript: &mut Transcript) -> Result<Option<Finish>, Loss> {
        while let Some(json) = self.process.line().await? {
            // A transcript would take the reply to a greeting for that to an interrupt.
            if control::reply_in(&json).is_some() {
                continue;
            }
            for event in transcript.push(Line { at_ms: 0, json }) {
                match &event.kind {
                    Kind::Finish(finish) => return Ok(Some(finish.clone())),
                    other => ending::hopeless(other).map_or(Ok(()), Err)?,
                }
            }
        }
        Ok(None)
    }

    async fn end(self) {
        self.process.end().await;
        self.ready.tidy(&self.folder);
    }
}
