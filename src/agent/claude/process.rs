//! One `claude -p` child that speaks `stream-json` both ways.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use crate::model::run::Loss;
use crate::model::text::one_line;
use crate::os::files;
use crate::os::secrets::Secrets;
use crate::os::supervisor::{self, Supervised};

const MAX_LINE_BYTES: usize = 64 << 20;

/// How long an interrupted child gets to report its cost.
pub(super) const INTERRUPT_GRACE: Duration = Duration::from_secs(2);

pub(super) struct Process {
    child: Supervised,
    /// Written by a task of its own, so that a long prompt cannot deadlock against unread output.
    input: Option<mpsc::UnboundedSender<String>>,
    lines: FramedRead<ChildStdout, AnyDelimiterCodec>,
    stderr: JoinHandle<Vec<u8>>,
    secrets: Secrets,
}

/// How a child ended.
pub(super) struct ChildExit {
    pub code: Option<i32>,
    pub stderr: String,
}

impl ChildExit {
    /// For a child that ended without a result.
    pub fn loss(&self) -> Loss {
        match self.code {
            Some(code) => Loss::Crash(format!("claude exited with {code} and no result{}", self.last_words())),
            None => Loss::Crash(format!("claude was killed{}", self.last_words())),
        }
    }

    /// For a child that ended before it began to work. Unless a signal ended it, the next one would end the same way.
    pub fn loss_at_start(&self) -> Loss {
        match self.code {
            Some(code) if code < 128 => {
                Loss::Blocked(format!("claude exited with {code} at start-up{}", self.last_words()))
            }
            _ => self.loss(),
        }
    }

    fn last_words(&self) -> String {
        let line = self.stderr.lines().rfind(|line| !line.trim().is_empty());
        line.map(|line| format!(": {}", one_line(line, 300))).unwrap_or_default()
    }
}

impl Process {
    pub fn spawn(mut command: Command, secrets: Secrets) -> io::Result<Self> {
        command.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        command.arg("--no-session-persistence");
        let mut child = Supervised::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let (mut stdin, stdout) = child.0.stdin.take().zip(child.0.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (input, mut pending) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(line) = pending.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_LINE_BYTES);
        let stderr = tokio::spawn(supervisor::tail(child.0.stderr.take()));
        Ok(Self { child, input: Some(input), lines: FramedRead::new(stdout, codec), stderr, secrets })
    }

    pub fn lower_priority(&self) {
        self.child.lower_priority();
    }

    /// A string may be a slash command; a list of blocks never is.
    pub fn say(&self, content: Value) {
        self.send(&json!({"type": "user", "message": {"role": "user", "content": content}}));
    }

    /// Stops the child in the way that still reports the cost.
    pub fn interrupt(&self) {
        self.request(json!({"subtype": "interrupt"}));
    }

    /// Sends a control request, which is for the CLI and not for the model.
    pub fn request(&self, request: Value) {
        self.send(&json!({"type": "control_request", "request_id": request["subtype"], "request": request}));
    }

    /// Answers one of the CLI's control requests.
    pub fn reply(&self, id: &str, response: Value) {
        let response = json!({"subtype": "success", "request_id": id, "response": response});
        self.send(&json!({"type": "control_response", "response": response}));
    }

    /// The child exits once it has finished what it was asked.
    pub fn close(&mut self) {
        self.input = None;
    }

    fn send(&self, message: &Value) {
        if let Some(input) = &self.input {
            // A child that no longer reads has exited, which its output will show.
            let _ = input.send(format!("{message}\n"));
        }
    }

    /// The next line, unmasked, or `None` at the end. Safe to cancel.
    pub async fn line(&mut self) -> Result<Option<String>, Loss> {
        let too_long = |_| Loss::Crash(format!("claude printed a line of over {}", files::size(MAX_LINE_BYTES as u64)));
        let line = self.lines.next().await.transpose().map_err(too_long)?;
        Ok(line.map(|line| String::from_utf8_lossy(&line).into_owned()))
    }

    /// Ends the child's process tree, if it is still there.
    pub async fn end(mut self) -> ChildExit {
        let code = self.child.end().await.ok().and_then(|status| status.code());
        let stderr = timeout(INTERRUPT_GRACE, self.stderr).await.ok().and_then(Result::ok).unwrap_or_default();
        ChildExit { code, stderr: self.secrets.masked_text(stderr) }
    }
}
