//! Plays one run's mocked MCP servers, and notes what they were asked.

mod expect;
mod protocol;
mod template;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::claude::{Ask, Oracle, StandIns};
use crate::model::case::Case;
use crate::model::js;
use crate::model::mock::{Abort, AnsweredBy, MockCall, MockTool, Responder, server_id, tool_name};
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{Kind, Transcript};
use crate::model::usage::Usage;
use crate::os::lock;
use crate::os::matcher::Matcher;
use crate::os::relay::Connection;

/// The reference allows a run this many model-played answers for each of its turns.
const MODEL_CALLS_PER_TURN: u32 = 4;

pub struct Cast {
    case: Arc<Case>,
    /// The names in the case's mocks, by the id under which the CLI knows each server.
    servers: BTreeMap<String, String>,
    backing: Backing,
    log: Mutex<Log>,
}

/// What stand-ins need from outside.
pub struct Backing {
    pub oracle: Arc<dyn Oracle>,
    pub model: String,
    pub matcher: Arc<Matcher>,
    /// Stops the run.
    pub cancel: CancellationToken,
}

#[derive(Default)]
struct Log {
    /// Each with the id of the tool call that made it.
    calls: Vec<(Option<String>, MockCall)>,
    model_calls: u32,
    usage: Usage,
    ending: Option<Ending>,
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
        let servers = case.mocks.servers.iter().filter_map(|(name, server)| {
            let plugin = server.declared_by.as_deref();
            plugin
                .is_none_or(|plugin| loaded_plugins.contains(&plugin))
                .then(|| (server_id(plugin, name), name.clone()))
        });
        let servers: BTreeMap<_, _> = servers.collect();
        (!servers.is_empty()).then(|| Arc::new(Self { case, servers, backing, log: Mutex::default() }))
    }

    /// The CLI may add a hint to an error, and graders must see what the model saw.
    pub fn performance(&self, transcript: &Transcript) -> Performance {
        let Log { calls, usage, ending, .. } = std::mem::take(&mut *lock(&self.log));
        let as_received = |(id, mut call): (Option<String>, MockCall)| {
            let received = transcript.kinds().find_map(|kind| match kind {
                Kind::ToolResult { call: answered, text, .. } if call.is_error && Some(answered) == id.as_ref() => {
                    Some(text)
                }
                _ => None,
            });
            call.output = received.cloned().unwrap_or(call.output);
            call
        };
        Performance { calls: calls.into_iter().map(as_received).collect(), usage, ending }
    }

    fn tools(&self, id: &str) -> impl Iterator<Item = (&String, &MockTool)> {
        self.servers.get(id).into_iter().flat_map(|name| &self.case.mocks.servers[name].tools)
    }

    /// `None` if the call ended the run, which then gets no answer to go on with.
    async fn answer(&self, id: &str, call: Call) -> Option<Reply> {
        let Some((_, mock)) = self.tools(id).find(|(name, _)| **name == call.tool) else {
            return Some(Err(format!("no mock for the tool {}", call.tool)));
        };
        let server = &self.servers[id];
        match self.respond(server, mock, &call).await {
            Ok((reply, answered_by)) => {
                let Call { tool, input, id: call_id } = call;
                let (Ok(output) | Err(output)) = reply.clone();
                let (full_name, is_error) = (tool_name(id, &tool), reply.is_err());
                let call = MockCall { server: server.clone(), tool, full_name, input, output, is_error, answered_by };
                lock(&self.log).calls.push((call_id, call));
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
        let answer = self.backing.oracle.ask(&ask, &self.backing.cancel).await;
        lock(&self.log).usage += answer.usage;
        let text = answer.text.map_err(|loss| match loss {
            Loss::Api(why) | Loss::Crash(why) => Ending::Lost(Loss::Api(format!("the mock of {server} failed: {why}"))),
            other => Ending::Lost(other),
        })?;
        let text = text.trim();
        match text.strip_prefix("ABORT:").filter(|_| abort_when.is_some()) {
            Some(reason) => Err(abort(reason.trim().to_owned())),
            None => Ok((
                text.strip_prefix("ERROR:").map_or(Ok(text.to_owned()), |why| Err(why.trim().to_owned())),
                AnsweredBy::Model,
            )),
        }
    }

    /// The request to the model that plays the server; `None` once the run has made too many.
    fn script(&self, server: &str, instructions: &str, abort_when: Option<&str>, call: &Call) -> Option<Ask> {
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
        let earlier = log.calls.iter().filter(|(_, earlier)| earlier.server == server).map(|(_, earlier)| {
            format!(
                "Earlier call: {} {}\nYour answer: {}\n\n",
                earlier.tool,
                js::stringify(&earlier.input),
                earlier.output
            )
        });
        let text =
            format!("{}Answer this call: {} {}", earlier.collect::<String>(), call.tool, js::stringify(&call.input));
        let allowed = log.model_calls <= MODEL_CALLS_PER_TURN * self.case.task.max_turns;
        allowed.then(|| Ask { model: Some(self.backing.model.clone()), system, text, image: None })
    }
}

impl StandIns for Cast {
    fn servers(&self) -> Vec<(String, Vec<String>)> {
        self.servers.keys().map(|id| (id.clone(), self.tools(id).map(|(name, _)| name.clone()).collect())).collect()
    }

    fn serve(self: Arc<Self>, server: String, connection: Connection) -> BoxFuture<'static, ()> {
        // An error here is the CLI hanging up.
        Box::pin(async move { drop(protocol::serve(&self, &server, connection).await) })
    }
}
