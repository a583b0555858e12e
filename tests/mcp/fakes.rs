//! Servers that send what no SDK would: a script on standard input and output, and a function over HTTP.

use std::process::Command;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tool_core::mcp::Remote;
use tool_core::{Outcome, Toolset};

use crate::support::*;

/// `server.sh`, which runs these commands when it is called and when it is asked for its revisions.
pub fn script(on_call: &str, on_discover: &str) -> Command {
    let mut command = Command::new("sh");
    command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/server.sh"), on_call, on_discover]);
    command
}

pub async fn tools_of(command: Command) -> Toolset {
    Remote::command(command).connect().await.unwrap().tools
}

/// Calls the tool `act`, which must not time out.
pub async fn act(tools: &Toolset) -> Outcome {
    let tools = tools.clone().limits(|limits| limits.timeout = std::time::Duration::from_secs(60));
    let outcome = tools.call("act", "{}").await;
    assert!(!outcome.text().contains("timed out"), "{outcome:?}");
    outcome
}

pub fn reply(request: &Value, key: &str, value: Value) -> Response {
    Json(json!({ "jsonrpc": "2.0", "id": request["id"], key: value })).into_response()
}

/// The address of a server of the old revision. `answer` gets each request first.
pub async fn http_server(answer: impl Fn(&Value) -> Option<Response> + Clone + Send + Sync + 'static) -> String {
    let usual = |request: &Value| match request["method"].as_str().unwrap() {
        "initialize" => {
            let info = json!({ "name": "fake", "version": "1" });
            reply(request, "result", json!({ "protocolVersion": OLD, "capabilities": {}, "serverInfo": info }))
        }
        "tools/list" => reply(request, "result", json!({ "tools": [{ "name": "act", "inputSchema": {} }] })),
        "server/discover" => reply(request, "error", json!({ "code": -32601, "message": "Method not found" })),
        _ => StatusCode::ACCEPTED.into_response(),
    };
    let handle = move |Json(request): Json<Value>| async move { answer(&request).unwrap_or_else(|| usual(&request)) };
    listen(axum::Router::new().route("/mcp", axum::routing::post(handle))).await
}

/// The outcome of a call over HTTP that gets this response. It is given the call's id.
pub async fn act_over_http(respond: impl Fn(&str) -> Response + Clone + Send + Sync + 'static) -> Outcome {
    let answer =
        move |request: &Value| (request["method"] == "tools/call").then(|| respond(&request["id"].to_string()));
    act(&Remote::url(http_server(answer).await).connect().await.unwrap().tools).await
}

/// The outcomes of a call that is answered with this text: on stdio, as a body, and as an event.
///
/// In the text, `ID` stands for the call's id and `~` for a byte that is not UTF-8.
pub async fn act_everywhere(text: &str) -> [Outcome; 3] {
    let format = text.replace('\\', r"\\").replace('~', r"\377").replace("ID", "'$id'");
    let on_stdio = act(&tools_of(script(&format!(r"printf '{format}\n'"), "refuse")).await).await;
    let over_http = |content_type: &'static str, body: String| {
        act_over_http(move |id| {
            let body =
                body.replace("ID", id).bytes().map(|byte| if byte == b'~' { 0xff } else { byte }).collect::<Vec<_>>();
            ([("content-type", content_type)], body).into_response()
        })
    };
    // The first event has an id, so the client would try to resume this stream if it found no reply in it.
    let events = format!("id: 1\ndata:\n\ndata: {}\n\n", text.replace('\n', "\ndata: "));
    [on_stdio, over_http("application/json", text.into()).await, over_http("text/event-stream", events).await]
}
