//! The few JSON-RPC methods of an MCP server that has only tools.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::{IncomingCall, MockSession};
use crate::model::js;
use crate::os::relay::Connection;

const METHOD_NOT_FOUND: i32 = -32601;

/// Answers one call at a time, so that an agent mock knows all its earlier answers.
pub(super) async fn serve(session: &MockSession, server: &str, mut connection: Connection) -> io::Result<()> {
    let mut line = String::new();
    while connection.read_line(&mut line).await? > 0 {
        let request: Value = js::parse_json(&std::mem::take(&mut line)).unwrap_or_default();
        // A notification has no id and gets no answer.
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else { continue };
        let params = &request["params"];
        let (key, body) = match method {
            "initialize" => {
                let info = json!({"name": server, "version": env!("CARGO_PKG_VERSION")});
                (
                    "result",
                    json!({"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}),
                )
            }
            "ping" => ("result", json!({})),
            "tools/list" => ("result", json!({"tools": tools(session, server)})),
            "tools/call" => {
                let Some(reply) = session.answer(server, call(params)).await else { continue };
                let (Ok(text) | Err(text)) = &reply;
                ("result", json!({"content": [{"type": "text", "text": text}], "isError": reply.is_err()}))
            }
            // For `server/discover`, this makes a newer client fall back to `initialize`.
            _ => ("error", json!({"code": METHOD_NOT_FOUND, "message": "method not found"})),
        };
        connection.write_all(format!("{}\n", json!({"jsonrpc": "2.0", "id": id, key: body})).as_bytes()).await?;
    }
    Ok(())
}

fn tools(session: &MockSession, server: &str) -> Vec<Value> {
    let any_object = || json!({"type": "object", "additionalProperties": true});
    let listed = session.tools(server).map(|(name, tool)| {
        let schema = tool.input_schema.clone().unwrap_or_else(any_object);
        json!({"name": name, "description": tool.description, "inputSchema": schema})
    });
    listed.collect()
}

fn call(params: &Value) -> IncomingCall {
    IncomingCall {
        tool: params["name"].as_str().unwrap_or_default().to_owned(),
        input: params.get("arguments").cloned().unwrap_or_else(|| json!({})),
        id: params["_meta"]["claudecode/toolUseId"].as_str().map(str::to_owned),
    }
}
