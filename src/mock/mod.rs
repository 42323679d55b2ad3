//! Answers one run's calls of mocked MCP servers, and notes what they were asked.

mod agent;
mod expect;
mod protocol;
mod template;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::agent::{AgentMock, AgentReply};
use crate::agent::{MockServers, ModelClient};
use crate::model::case::Case;
use crate::model::mock::{Abort, AnsweredBy, MockCall, MockServer, MockTool, Recording, Responder, tool_name};
use crate::model::run::{Ending, Loss};
use crate::model::transcript::{ToolCall, Transcript};
use crate::model::usage::Usage;
use crate::os::lock;
use crate::os::matcher::Matcher;
use crate::os::relay::Connection;

/// The reference allows a run this many answers of agent mocks for each of its turns.
const MODEL_CALLS_PER_TURN: u32 = 4;

/// The mocks of one run.
pub struct MockSession {
    case: Arc<Case>,
    /// The ids of the case's mocked servers that this run gets.
    servers: Vec<String>,
    services: MockServices,
    state: Mutex<SessionState>,
}

/// What mocks need from outside.
pub struct MockServices {
    pub model_client: Arc<dyn ModelClient>,
    /// The model that answers for agent mocks.
    pub model: String,
    pub matcher: Arc<Matcher>,
    /// Stops the run.
    pub cancel: CancellationToken,
}

/// What the mocks of a finished run did.
pub struct MockLog {
    pub calls: Vec<MockCall>,
    pub usage: Usage,
    /// Set if a mock ended the run.
    pub ending: Option<Ending>,
}

#[derive(Default)]
struct SessionState {
    /// By server id.
    answered: HashMap<String, Vec<AnsweredCall>>,
    model_calls: u32,
    usage: Usage,
    ending: Option<Ending>,
}

#[derive(Clone)]
struct IncomingCall {
    tool: String,
    input: Value,
    /// The id of the model's `tool_use` block.
    id: Option<String>,
}

#[derive(Clone)]
struct AnsweredCall {
    call: IncomingCall,
    output: String,
    by: AnsweredBy,
}

/// `Err` is a tool error, which the agent sees and may recover from.
type ToolReply = Result<String, String>;

impl MockSession {
    /// A mock of a plugin's server exists only where that plugin is loaded. `None` if that leaves none.
    pub fn new(case: Arc<Case>, loaded_plugins: &[&str], services: MockServices) -> Option<Arc<Self>> {
        let is_served =
            |server: &MockServer| server.declared_by.as_deref().is_none_or(|plugin| loaded_plugins.contains(&plugin));
        let servers: Vec<_> =
            case.mocks.servers.iter().filter(|(_, server)| is_served(server)).map(|(id, _)| id.clone()).collect();
        if servers.is_empty() {
            return None;
        }
        Some(Arc::new(Self { case, servers, services, state: Mutex::default() }))
    }

    /// Ends the session. The calls come from the transcript: graders must see each as the model made it and its answer
    /// as the model got it, since hooks can refuse or rewrite either and the CLI adds hints.
    pub fn finish(&self, transcript: &Transcript) -> MockLog {
        let SessionState { answered, usage, ending, .. } = std::mem::take(&mut *lock(&self.state));
        let answered_by: HashMap<_, _> =
            answered.values().flatten().filter_map(|each| Some((each.call.id.as_ref()?, each.by))).collect();
        let mut by_full_name = HashMap::new();
        for id in &self.servers {
            by_full_name.extend(self.tools(id).map(|(tool, _)| (tool_name(id, tool), (id, tool))));
        }
        let results = transcript.results();
        let mocked = |call: &ToolCall| {
            let &(id, tool) = by_full_name.get(&call.tool)?;
            let &(output, is_error) = results.get(call.id.as_str())?;
            Some(MockCall {
                server: self.case.mocks.servers[id].folder.clone(),
                tool: tool.clone(),
                full_name: call.tool.clone(),
                input: call.input.clone(),
                output: output.to_owned(),
                is_error,
                answered_by: answered_by.get(&call.id).copied().unwrap_or(AnsweredBy::Nobody),
            })
        };
        MockLog { calls: transcript.calls().filter_map(mocked).collect(), usage, ending }
    }

    fn tools(&self, id: &str) -> impl Iterator<Item = (&String, &MockTool)> {
        self.case.mocks.servers.get(id).into_iter().flat_map(|server| &server.tools)
    }

    /// `None` if the call ended the run, which then gets no answer to go on with.
    async fn answer(&self, id: &str, call: IncomingCall) -> Option<ToolReply> {
        let Some((_, mock)) = self.tools(id).find(|(name, _)| **name == call.tool) else {
            return Some(Err(format!("no mock for the tool {}", call.tool)));
        };
        match self.respond(id, mock, &call).await {
            Ok((reply, by)) => {
                let (Ok(output) | Err(output)) = reply.clone();
                lock(&self.state).answered.entry(id.to_owned()).or_default().push(AnsweredCall { call, output, by });
                Some(reply)
            }
            Err(ending) => {
                lock(&self.state).ending.get_or_insert(ending);
                self.services.cancel.cancel();
                None
            }
        }
    }

    async fn respond(&self, id: &str, mock: &MockTool, call: &IncomingCall) -> Result<(ToolReply, AnsweredBy), Ending> {
        let server = &self.case.mocks.servers[id].folder;
        let broken = expect::broken(&mock.expect, &call.input, &self.services.matcher).await.map_err(Ending::Lost)?;
        if let Some(reason) = broken {
            return Err(aborted(server, call, reason));
        }
        let rendered = template::render(&mock.template, &call.input, &mock.fixtures);
        let (instructions, abort_when, recordings) = match (&mock.responder, rendered) {
            (Responder::Agent { abort_when, recordings }, Ok(text)) => (text, abort_when.as_deref(), recordings),
            (Responder::Fixed { error: true }, Ok(text)) => return Ok((Err(text), AnsweredBy::Template)),
            (_, reply) => return Ok((reply, AnsweredBy::Template)),
        };
        let earlier = lock(&self.state).answered.get(id).cloned().unwrap_or_default();
        let context = mock.recording_context(earlier.iter().map(|each| (each.call.tool.as_str(), &each.call.input)));
        if let Some(recording) = Recording::find(recordings, &call.input, context) {
            return Ok((Ok(recording.output.clone()), AnsweredBy::Recording));
        }
        let agent = AgentMock { server, instructions: &instructions, abort_when };
        Ok((self.ask_model(&agent, &earlier, call).await?, AnsweredBy::Model))
    }

    async fn ask_model(
        &self,
        mock: &AgentMock<'_>,
        earlier: &[AnsweredCall],
        call: &IncomingCall,
    ) -> Result<ToolReply, Ending> {
        let model_calls = {
            let mut state = lock(&self.state);
            state.model_calls += 1;
            state.model_calls
        };
        if model_calls > MODEL_CALLS_PER_TURN * self.case.task.max_turns {
            let reason = format!("more than {MODEL_CALLS_PER_TURN} calls of agent mocks for each turn");
            return Err(aborted(mock.server, call, reason));
        }
        let request = mock.request(&self.services.model, earlier, call);
        let reply = self.services.model_client.ask(&request, &self.services.cancel).await;
        lock(&self.state).usage += reply.usage;
        match reply.text.map(|text| mock.read(&text)) {
            Ok(AgentReply::Output(text)) => Ok(Ok(text)),
            Ok(AgentReply::ToolError(text)) => Ok(Err(text)),
            Ok(AgentReply::Abort(reason)) => Err(aborted(mock.server, call, reason)),
            Err(Loss::Api(why) | Loss::Crash(why)) => {
                Err(Ending::Lost(Loss::Api(format!("the mock of {} failed: {why}", mock.server))))
            }
            Err(other) => Err(Ending::Lost(other)),
        }
    }
}

fn aborted(server: &str, call: &IncomingCall, reason: String) -> Ending {
    Ending::Aborted(Abort { server: server.to_owned(), tool: call.tool.clone(), reason })
}

impl MockServers for MockSession {
    fn servers(&self) -> Vec<(String, Vec<String>)> {
        self.servers.iter().map(|id| (id.clone(), self.tools(id).map(|(name, _)| name.clone()).collect())).collect()
    }

    fn serve(self: Arc<Self>, server: String, connection: Connection) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            // An error here is the CLI hanging up.
            let _ = protocol::serve(&self, &server, connection).await;
        })
    }
}
