//! Agent mocks: what the model that plays a server is asked, and what its reply means.

use std::fmt::Write;

use super::{AnsweredCall, IncomingCall};
use crate::agent::ModelRequest;
use crate::model::js;

pub(super) struct AgentMock<'a> {
    pub server: &'a str,
    pub instructions: &'a str,
    pub abort_when: Option<&'a str>,
}

pub(super) enum AgentReply {
    Output(String),
    ToolError(String),
    Abort(String),
}

impl AgentMock<'_> {
    pub fn request(&self, model: &str, earlier: &[AnsweredCall], call: &IncomingCall) -> ModelRequest {
        let Self { server, instructions, abort_when } = self;
        let mut system = format!(
            "You play the MCP server \"{server}\" in a test. Reply with only the text that the tool would return. To \
             make the call fail, reply `ERROR: ` and the message.\n\n"
        );
        if let Some(conditions) = abort_when {
            system += "If the call meets one of these conditions, reply `ABORT: ` and the reason instead:\n";
            system.extend([conditions, "\n\n"]);
        }
        system += instructions;

        let mut text = String::new();
        for AnsweredCall { call, output, .. } in earlier {
            let _ =
                write!(text, "Earlier call: {} {}\nYour answer: {output}\n\n", call.tool, js::stringify(&call.input));
        }
        let _ = write!(text, "Answer this call: {} {}", call.tool, js::stringify(&call.input));
        ModelRequest { model: Some(model.to_owned()), system, text, image: None, unmasked: true }
    }

    pub fn read(&self, reply: &str) -> AgentReply {
        let reply = reply.trim();
        match reply.split_once(':') {
            Some(("ABORT", why)) if self.abort_when.is_some() => AgentReply::Abort(why.trim().to_owned()),
            Some(("ABORT" | "ERROR", why)) => AgentReply::ToolError(why.trim().to_owned()),
            _ => AgentReply::Output(reply.to_owned()),
        }
    }
}
