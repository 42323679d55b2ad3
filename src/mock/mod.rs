//! Plays one run's mocked MCP servers, and notes what they were asked.

mod expect;
mod protocol;
mod template;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::agent::{MockServers, ModelClient, ModelRequest};
use crate::model::case::Case;
use crate::model::js;
use crate::model::mock::{Abort, AnsweredBy, MockCall, MockServer, MockTool, Responder, tool_name};
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{ToolCall, Transcript};
use crate::model::usage::Usage;
use crate::os::lock;
use crate::os::matcher::Matcher;
use crate::os::relay::Connection;

/// The reference allows a run this many model-played answers for each of its turns.
const MODEL_CALLS_PER_TURN: u32 = 4;

pub struct Cast {
    case: Arc<Case>,
    /// The ids of the case's stand-ins that this run gets.
    servers: Vec<String>,
    backing: Backing,
    log: Mutex<Log>,
}

/// What stand-ins need from outside.
pub struct Backing {
    pub model_client: Arc<dyn ModelClient>,
    pub model: String,
    pub matcher: Arc<Matcher>,
    /// Stops the run.
    pub cancel: CancellationToken,
}

#[derive(Default)]
struct Log {
    answered: Vec<Answered>,
    model_calls: u32,
    usage: Usage,
    ending: Option<Ending>,
}

struct Answered {
    server: String,
    call: Call,
    output: String,
    by: AnsweredBy,
}

/// What the stand-ins did.
pub struct Performance {
    pub calls: Vec<MockCall>,
    pub usage: Usage,
    /// Set if a stand-in ended the run.
    pub ending: Option<Ending>,
}

struct Call {
    tool: String,
    input: Value,
    id: Option<String>,
}

/// `Err` is a tool error, which the agent sees and may recover from.
type Reply = Result<String, String>;

impl Cast {
    /// A stand-in for a plugin's server exists only where that plugin is loaded. `None` if that leaves none.
    pub fn new(case: Arc<Case>, loaded_plugins: &[&str], backing: Backing) -> Option<Arc<Self>> {
        let is_served =
            |server: &MockServer| server.declared_by.as_deref().is_none_or(|plugin| loaded_plugins.contains(&plugin));
        let servers: Vec<_> =
            case.mocks.servers.iter().filter(|(_, server)| is_served(server)).map(|(id, _)| id.clone()).collect();
        (!servers.is_empty()).then(|| Arc::new(Self { case, servers, backing, log: Mutex::default() }))
    }

    /// Graders must see each call as the model made it and its answer as the model got it, since hooks can refuse or
    /// rewrite either and the CLI adds hints. So the list comes from the transcript.
    pub fn performance(&self, transcript: &Transcript) -> Performance {
        let Log { answered, usage, ending, .. } = std::mem::take(&mut *lock(&self.log));
        let answerers: HashMap<_, _> =
            answered.iter().filter_map(|each| Some((each.call.id.as_ref()?, each.by))).collect();
        let tools =
            self.servers.iter().flat_map(|id| self.tools(id).map(move |(tool, _)| (tool_name(id, tool), (id, tool))));
        let (tools, results): (HashMap<_, _>, _) = (tools.collect(), transcript.results());
        let mocked = |call: &ToolCall| {
            let (&(id, tool), &(output, is_error)) = (tools.get(&call.tool)?, results.get(call.id.as_str())?);
            Some(MockCall {
                server: self.case.mocks.servers[id].folder.clone(),
                tool: tool.clone(),
                full_name: call.tool.clone(),
                input: call.input.clone(),
                output: output.to_owned(),
                is_error,
                answered_by: answerers.get(&call.id).copied().unwrap_or(AnsweredBy::Nobody),
            })
        };
        Performance { calls: transcript.calls().filter_map(mocked).collect(), usage, ending }
    }

    fn tools(&self, id: &str) -> impl Iterator<Item = (&String, &MockTool)> {
        self.case.mocks.servers.get(id).into_iter().flat_map(|server| &server.tools)
    }

    /// `None` if the call ended the run, which then gets no answer to go on with.
    async fn answer(&self, id: &str, call: Call) -> Option<Reply> {
        let Some((_, mock)) = self.tools(id).find(|(name, _)| **name == call.tool) else {
            return Some(Err(format!("no mock for the tool {}", call.tool)));
        };
        let server = &self.case.mocks.servers[id].folder;
        match self.respond(server, mock, &call).await {
            Ok((reply, by)) => {
                let (Ok(output) | Err(output)) = reply.clone();
                lock(&self.log).answered.push(Answered { server: server.clone(), call, output, by });
                Some(reply)
            }
            Err(ending) => {
                lock(&self.log).ending.get_or_insert(ending);
                self.backing.cancel.cancel();
                None
            }
        }
    }

    async fn respond(&self, server: &str, mock: &MockTool, call: &Call) -> Result<(Reply, AnsweredBy), Ending> {
        let abort =
            |reason: String| Ending::Aborted(Abort { server: server.to_owned(), tool: call.tool.clone(), reason });
        if let Some(broken) =
            expect::broken(&mock.expect, &call.input, &self.backing.matcher).await.map_err(Ending::Lost)?
        {
            return Err(abort(broken));
        }
        let rendered = template::render(&mock.template, &call.input, &mock.fixtures);
        let (instructions, abort_when, recordings) = match (&mock.responder, rendered) {
            (Responder::Agent { abort_when, recordings }, Ok(instructions)) => (instructions, abort_when, recordings),
            (Responder::Fixed { error: true }, Ok(text)) => return Ok((Err(text), AnsweredBy::Template)),
            (_, reply) => return Ok((reply, AnsweredBy::Template)),
        };
        if let Some(recording) = recordings.iter().find(|recording| recording.input == call.input) {
            return Ok((Ok(recording.output.clone()), AnsweredBy::Recording));
        }
        let Some(ask) = self.script(server, &instructions, abort_when.as_deref(), call) else {
            return Err(abort(format!("more than {MODEL_CALLS_PER_TURN} calls of agent mocks for each turn")));
        };
        let answer = self.backing.model_client.ask(&ask, &self.backing.cancel).await;
        lock(&self.log).usage += answer.usage;
        let text = answer.text.map_err(|loss| match loss {
            Loss::Api(why) | Loss::Crash(why) => Ending::Lost(Loss::Api(format!("the mock of {server} failed: {why}"))),
            other => Ending::Lost(other),
        })?;
        let text = text.trim();
        let reply = match text.split_once(':') {
            Some(("ABORT", reason)) if abort_when.is_some() => return Err(abort(reason.trim().to_owned())),
            Some(("ABORT" | "ERROR", why)) => Err(why.trim().to_owned()),
            _ => Ok(text.to_owned()),
        };
        Ok((reply, AnsweredBy::Model))
    }

    /// The request to the model that plays the server; `None` once the run has made too many.
    fn script(&self, server: &str, instructions: &str, abort_when: Option<&str>, call: &Call) -> Option<ModelRequest> {
        let mut log = lock(&self.log);
        log.model_calls += 1;
        let abort_rule = abort_when.map(|conditions| {
            format!(
                "If the call meets one of these conditions, reply `ABORT: ` and the reason instead:\n{conditions}\n\n"
            )
        });
        let system = format!(
            "You play the MCP server \"{server}\" in a test. Reply with only the text that the tool would return. To \
             make the call fail, reply `ERROR: ` and the message.\n\n{}{instructions}",
            abort_rule.unwrap_or_default()
        );
        let earlier = log.answered.iter().filter(|earlier| earlier.server == server).map(|earlier| {
            format!(
                "Earlier call: {} {}\nYour answer: {}\n\n",
                earlier.call.tool,
                js::stringify(&earlier.call.input),
                earlier.output
            )
        });
        let text =
            format!("{}Answer this call: {} {}", earlier.collect::<String>(), call.tool, js::stringify(&call.input));
        let allowed = log.model_calls <= MODEL_CALLS_PER_TURN * self.case.task.max_turns;
        allowed.then(|| ModelRequest { model: Some(self.backing.model.clone()), system, text, image: None })
    }
}

impl MockServers for Cast {
    fn servers(&self) -> Vec<(String, Vec<String>)> {
        self.servers.iter().map(|id| (id.clone(), self.tools(id).map(|(name, _)| name.clone()).collect())).collect()
    }

    fn serve(self: Arc<Self>, server: String, connection: Connection) -> BoxFuture<'static, ()> {
        // An error here is the CLI hanging up.
        Box::pin(async move { drop(protocol::serve(&self, &server, connection).await) })
    }
}
