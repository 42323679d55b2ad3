//! Runs authors' regexes in worker processes, because a thread that backtracks for ever cannot be stopped.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Helper, lock, parallel};
use crate::model::js::{MatchList, Pattern};

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// With a worker on each core, a search waits this long for one of them. Most searches are far quicker than a start.
const WAIT_FOR_WORKER: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum MatchError {
    #[error("the pattern does not compile: {0}")]
    Invalid(String),
    #[error("the pattern ran for more than {} s; anchor it or remove nested repeats", TIME_LIMIT.as_secs())]
    Runaway,
    #[error("the regex worker failed: {0}")]
    Worker(String),
}

/// One line of JSON, followed by `text_bytes` of text.
#[derive(Serialize, Deserialize)]
struct MatchRequest {
    pattern: String,
    flags: String,
    limit: u64,
    text_bytes: u64,
}

/// A pool of workers, started on first use.
pub struct Matcher {
    helper: Helper,
    workers: Mutex<Workers>,
    worker_is_idle: Condvar,
}

#[derive(Default)]
struct Workers {
    idle: Vec<Worker>,
    started: usize,
}

impl Matcher {
    pub fn new(helper: Helper) -> Self {
        Self { helper, workers: Mutex::default(), worker_is_idle: Condvar::new() }
    }

    /// Finds up to `limit` matches. Blocks until the worker answers or gives up.
    pub fn find(&self, pattern: &str, flags: &str, text: &str, limit: u64) -> Result<MatchList, MatchError> {
        let failed = |error: io::Error| MatchError::Worker(error.to_string());
        let request =
            MatchRequest { pattern: pattern.into(), flags: flags.into(), limit, text_bytes: text.len() as u64 };
        let mut worker = self.take_worker().map_err(failed)?;
        let answer = worker.ask(&request, text).map_err(failed)?;
        if answer != Err(MatchError::Runaway) {
            lock(&self.workers).idle.push(worker);
            self.worker_is_idle.notify_one();
        }
        answer
    }

    fn take_worker(&self) -> io::Result<Worker> {
        let must_wait = |workers: &mut Workers| workers.idle.is_empty() && workers.started >= parallel::cores();
        let waited = self.worker_is_idle.wait_timeout_while(lock(&self.workers), WAIT_FOR_WORKER, must_wait);
        let (mut workers, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(worker) = workers.idle.pop() {
            return Ok(worker);
        }
        workers.started += 1;
        drop(workers);
        Worker::start(&self.helper)
    }
}

struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    fn start(helper: &Helper) -> io::Result<Self> {
        let mut child =
            helper.command("match").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { child, answers })
    }

    fn ask(&mut self, request: &MatchRequest, text: &str) -> io::Result<Result<MatchList, MatchError>> {
        let requests = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        requests.write_all(text.as_bytes())?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        Ok(serde_json::from_str(&answer)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The worker's side. It keeps its own deadline, so it ends even if its parent was killed.
pub(super) fn serve() -> io::Result<()> {
    let (to_search, searches) = mpsc::channel::<(MatchRequest, String)>();
    let (found, answers) = mpsc::channel();
    std::thread::spawn(move || searches.iter().try_for_each(|(request, text)| found.send(search(&request, &text))));

    let mut requests = io::stdin().lock();
    let mut header = String::new();
    while requests.read_line(&mut header)? > 0 {
        let request: MatchRequest = serde_json::from_str(&std::mem::take(&mut header))?;
        let text = io::read_to_string(requests.by_ref().take(request.text_bytes))?;
        to_search.send((request, text)).map_err(io::Error::other)?;
        let answer = answers.recv_timeout(TIME_LIMIT).unwrap_or(Err(MatchError::Runaway));
        writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?;
        if answer == Err(MatchError::Runaway) {
            break;
        }
    }
    Ok(())
}

fn search(request: &MatchRequest, text: &str) -> Result<MatchList, MatchError> {
    let compile = |source| Pattern::new(source, &request.flags).map_err(MatchError::Invalid);
    let whole = compile(&request.pattern)?;
    // A leading "anything" cannot change whether there is a match, but it makes a miss take quadratic time.
    let rest = [r"[\s\S]*?", r"[\s\S]*", ".*?", ".*"].iter().find_map(|lead| request.pattern.strip_prefix(lead));
    let pattern = match rest {
        Some(rest) if request.limit == 1 && !request.flags.contains('y') => compile(rest)?,
        _ => whole,
    };
    Ok(pattern.find(text, request.limit))
}
