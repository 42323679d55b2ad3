//! Runs authors' regexes in worker processes, because a thread that backtracks for ever cannot be stopped.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Helper;
use crate::model::js::{MatchList, Pattern};

const TIME_LIMIT: Duration = Duration::from_secs(10);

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
    idle: Mutex<Vec<Worker>>,
}

impl Matcher {
    pub fn new(helper: Helper) -> Self {
        Self { helper, idle: Mutex::default() }
    }

    /// Finds up to `limit` matches. Blocks until the worker answers or gives up.
    pub fn find(&self, pattern: &str, flags: &str, text: &str, limit: u64) -> Result<MatchList, MatchError> {
        let failed = |error: io::Error| MatchError::Worker(error.to_string());
        let request =
            MatchRequest { pattern: pattern.into(), flags: flags.into(), limit, text_bytes: text.len() as u64 };
        let idle = super::lock(&self.idle).pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker::start(&self.helper).map_err(failed)?,
        };
        let answer = worker.ask(&request, text).map_err(failed)?;
        if answer != Err(MatchError::Runaway) {
            super::lock(&self.idle).push(worker);
        }
        answer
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
    let mut requests = io::stdin().lock();
    let mut header = String::new();
    while requests.read_line(&mut header)? > 0 {
        let request: MatchRequest = serde_json::from_str(&std::mem::take(&mut header))?;
        let text = io::read_to_string(requests.by_ref().take(request.text_bytes))?;
        let (send, answer) = mpsc::channel();
        std::thread::spawn(move || send.send(search(&request, &text)));
        let answer = answer.recv_timeout(TIME_LIMIT).unwrap_or(Err(MatchError::Runaway));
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
