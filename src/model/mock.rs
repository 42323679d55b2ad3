//! Mocks of MCP servers, as the `mocks` folders define them, and what they did in a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest::Digest;

/// One case's mocks by [`server_id`], with the group's and the case's overrides applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Mocks {
    pub servers: BTreeMap<String, MockServer>,
}

impl Mocks {
    /// There are mocks, and each stands in for a server of the plugin, so a baseline run gets none.
    pub fn all_declared(&self) -> bool {
        !self.servers.is_empty() && self.servers.values().all(|server| server.declared_by.is_some())
    }

    pub fn stand_in_for(&self, plugin: &str, server: &str) -> bool {
        self.servers.contains_key(&server_id(Some(plugin), server))
    }

    /// Each tool under the name that the model calls it by.
    pub fn tools(&self) -> impl Iterator<Item = (String, &MockTool)> {
        self.servers.iter().flat_map(|(id, server)| server.tools.iter().map(|(name, tool)| (tool_name(id, name), tool)))
    }

    pub fn asks_a_model(&self) -> bool {
        self.tools().any(|(_, tool)| matches!(tool.responder, Responder::Agent { .. }))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct MockServer {
    /// The name of its folder in `mocks`.
    pub folder: String,
    /// The name of the plugin that declares this server. Without one, every arm is served.
    pub declared_by: Option<String>,
    pub tools: BTreeMap<String, MockTool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MockTool {
    /// From `_tools.json`; empty without an entry.
    pub description: String,
    pub input_schema: Option<Value>,
    /// Dotted input paths and what each must hold. A call that breaks one aborts the run.
    pub expect: Vec<(String, Expectation)>,
    /// The file's trimmed body: the answer of a fixed mock, the instructions of an agent mock.
    pub template: String,
    /// What `{{file:…}}` may insert, by path relative to the mock's own folder.
    pub fixtures: Arc<BTreeMap<String, String>>,
    pub responder: Responder,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Responder {
    Fixed { error: bool },
    Agent { abort_when: Option<String>, recordings: Vec<Recording> },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Expectation {
    /// `string`, `number`, `boolean`, `array` or `object`.
    Type(String),
    Pattern {
        pattern: String,
        flags: String,
    },
    /// A literal is a list of one.
    OneOf(Vec<Value>),
}

/// An agent mock's earlier answer, from a `.replay` folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    pub input: Value,
    pub output: String,
    /// See [`MockTool::recording_context`]. A recording that lacks it answers its input at any point of a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Digest>,
}

impl MockTool {
    /// What an agent mock's answer depends on besides its instructions and the call: when it is to abort, and the
    /// server's earlier calls in the run, as tool and input.
    pub fn recording_context<'a>(&self, earlier: impl Iterator<Item = (&'a str, &'a Value)>) -> Digest {
        let abort_when = match &self.responder {
            Responder::Agent { abort_when, .. } => abort_when.as_deref(),
            Responder::Fixed { .. } => None,
        };
        let in_any_key_order = |(tool, input): (&'a str, &Value)| {
            let mut input = input.clone();
            input.sort_all_objects();
            (tool, input)
        };
        Digest::of(&(abort_when, earlier.map(in_any_key_order).collect::<Vec<_>>()))
    }
}

impl Recording {
    pub fn find<'a>(recordings: &'a [Self], input: &Value, context: Digest) -> Option<&'a Self> {
        let made_in = |context| recordings.iter().find(|each| each.input == *input && each.context == context);
        made_in(Some(context)).or_else(|| made_in(None))
    }

    /// The 64 digits in its file's name: half for the mock and half for the call.
    pub fn hash(&self, mock: &MockTool) -> String {
        let with_lf = |text: &String| text.replace("\r\n", "\n");
        let fixtures: BTreeMap<_, _> = mock.fixtures.iter().map(|(path, text)| (path, with_lf(text))).collect();
        format!("{}{}", Digest::of(&(with_lf(&mock.template), fixtures)), self.call_digest())
    }

    pub fn call_digest(&self) -> Digest {
        match self.context {
            Some(context) => Digest::of(&(&self.input, context)),
            None => Digest::of(&self.input),
        }
    }
}

/// One call of a mocked tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MockCall {
    pub server: String,
    /// The name that the server knows.
    pub tool: String,
    /// The name that the model called.
    pub full_name: String,
    pub input: Value,
    pub output: String,
    pub is_error: bool,
    pub answered_by: AnsweredBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnsweredBy {
    Template,
    Recording,
    Model,
    /// A hook or the CLI refused the call before it reached the mock.
    Nobody,
}

/// A mock ended the run on purpose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abort {
    pub server: String,
    pub tool: String,
    pub reason: String,
}

/// The name under which Claude Code knows a server.
pub fn server_id(plugin: Option<&str>, server: &str) -> String {
    plugin.map_or_else(|| server.to_owned(), |plugin| format!("plugin:{plugin}:{server}"))
}

/// The name under which the model sees one of a server's tools.
pub fn tool_name(server_id: &str, tool: &str) -> String {
    format!("mcp__{}__{}", name_segment(server_id), name_segment(tool))
}

/// A server or tool as it is spelled inside a tool's name.
pub fn name_segment(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
