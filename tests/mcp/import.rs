//! A server's tools as a toolset.

use std::io::ErrorKind;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tool_core::mcp::{ConnectError, Remote, Server};
use tool_core::{Context, Dialect, Error};

use crate::fakes::{http_server, reply};
use crate::scheduling::gate;
use crate::serve;
use crate::support::*;

/// A server of the old revision that sends what no SDK would. It logs the calls that it gets.
async fn scripted(page: fn(Option<&str>) -> Value) -> (String, Log) {
    let log = Log::default();
    let calls = log.clone();
    let answer = move |request: &Value| {
        let result = |value| Some(reply(request, "result", value));
        match (request["method"].as_str()?, request["params"]["name"].as_str()) {
            ("tools/list", _) => result(page(request["params"]["cursor"].as_str())),
            ("tools/call", Some(name)) => {
                calls.add(name);
                match name {
                    "lost" => Some((StatusCode::BAD_GATEWAY, "hunter2").into_response()),
                    "huge" => result(json!({ "content": [{ "type": "text", "text": "x".repeat(17 << 20) }] })),
                    _ => result(json!({ "content": [], "structuredContent": request["params"]["arguments"] })),
                }
            }
            _ => None,
        }
    };
    (http_server(answer).await, log)
}

fn two_pages(cursor: Option<&str>) -> Value {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let tool = |name| json!({ "name": name, "inputSchema": schema });
    let broken = json!({ "name": "broken", "inputSchema": { "$ref": "#/nowhere" } });
    match cursor {
        None => json!({ "tools": [tool("files/read"), { "name": "bare" }, broken], "nextCursor": "2" }),
        Some(_) => json!({ "tools": [tool("lost"), tool("lost")] }),
    }
}

#[tokio::test]
async fn pages_are_followed_and_unreadable_tools_reported() {
    let imported = Remote::url(scripted(two_pages).await.0).connect().await.unwrap();
    assert_eq!(imported.tools.iter().map(|tool| tool.name()).collect::<Vec<_>>(), ["files/read", "lost"]);
    assert_eq!(imported.skipped.len(), 3);
    for (reason, name) in imported.skipped.iter().zip(["`bare`", "`broken`", "`lost`"]) {
        assert!(reason.to_string().contains(name), "{reason}");
    }
}

#[tokio::test]
async fn what_cannot_be_enforced_is_noted_and_left_to_the_server() {
    let (url, _) = scripted(|_| {
        let scope = json!({ "oneOf": [{ "type": "string", "not": { "const": "all" } }, { "const": "all" }] });
        let keys = json!({ "patternProperties": { "(?~)": { "type": "null" } }, "additionalProperties": true });
        let schema = json!({
            "properties": { "scope": scope, "keys": keys },
            "if": { "required": ["scope"] },
            "then": { "required": ["reason"] },
        });
        json!({ "tools": [{ "name": "purge", "inputSchema": schema }] })
    })
    .await;
    let tools = Remote::url(url).connect().await.unwrap().tools;
    let notes: Vec<_> = tools.definitions(Dialect::Mcp).notes().iter().map(ToString::to_string).collect();
    let gaps = ["the pattern `(?~)` on `keys`", "`not` on `scope`", "`if`", "`then`"];
    assert_eq!(notes, gaps.map(|gap| format!("in `purge`, {gap} is not enforced")));
    let sent = json!({ "scope": "all", "keys": { "a": 1 }, "reason": "old" });
    let outcome = tools.call("purge", &sent.to_string()).await;
    assert_eq!(serde_json::from_str::<Value>(outcome.text()).ok(), Some(sent), "{}", outcome.text());
}

#[tokio::test]
async fn a_list_without_end_is_an_error() {
    let (url, _) = scripted(|_| json!({ "tools": [], "nextCursor": "again" })).await;
    assert!(Remote::url(url).connect().await.unwrap_err().to_string().contains("1000 pages"));
}

#[tokio::test]
async fn names_and_arguments_are_mapped_back_and_checked() {
    let (url, calls) = scripted(two_pages).await;
    let tools = Remote::url(url).connect().await.unwrap().tools.prefix("x_").unwrap();
    let list = json!(tools.definitions(Dialect::OpenAiResponses));
    let name = list[0]["name"].as_str().unwrap();
    assert!(name.starts_with("x_files_read") && list[0]["strict"] == true, "{list}");
    assert_eq!(tools.call(name, r#"{"n":null}"#).await.text(), "{}");
    assert!(tools.call(name, r#"{"n":"many"}"#).await.text().starts_with("Invalid arguments"));
    assert_eq!(calls.lines(), ["files/read"]);
}

#[tokio::test]
async fn a_reply_over_16_mib_is_lost_and_the_next_call_works() {
    let tool = |_: Option<&str>| json!({ "tools": (["huge", "small"].map(|name| json!({ "name": name, "inputSchema": {} }))) });
    let tools = Remote::url(scripted(tool).await.0).connect().await.unwrap().tools;
    let huge = tools.call("huge", "{}").await;
    assert!(huge.is_error() && huge.text().contains("outcome is unknown"), "{}", &huge.text()[..80]);
    assert!(huge.causes()[0].contains("16777216"), "{huge:?}");
    assert_eq!(tools.call("small", "{}").await.text(), "{}");
}

#[tokio::test]
async fn a_lost_call_is_unknown_and_sent_once() {
    let (url, calls) = scripted(two_pages).await;
    let tools = Remote::url(url).header("Authorization", "Bearer hunter2").connect().await.unwrap().tools;
    let lost = tools.call("lost", "{}").await;
    assert!(lost.is_error() && lost.text().contains("outcome is unknown"), "{lost:?}");
    assert!(!format!("{lost:?}").contains("hunter2"));
    assert!(!tools.call("files/read", "{}").await.is_error());
    assert_eq!(calls.lines(), ["lost", "files/read"]);
}

#[tokio::test]
async fn a_failure_to_connect_names_no_key() {
    async fn quote(headers: HeaderMap, uri: axum::http::Uri) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, format!("{uri} {headers:?}")).into_response()
    }
    let url = listen(axum::Router::new().fallback(quote)).await;
    let remote = Remote::url(format!("{url}?key=hunter2")).header("x-api-key", "hunter3");
    let seen = format!("{remote:?}") + &format!("{:?}", remote.connect().await.unwrap_err());
    assert!(seen.contains("500") && !seen.contains("hunter"), "{seen}");
}

#[tokio::test]
async fn a_tool_s_error_names_no_key_and_keeps_its_other_words() {
    /// Fail with these words.
    #[tool_core::tool]
    async fn quote(words: String) -> Result<(), String> {
        Err(words)
    }
    let url = listen(axum::Router::new().fallback_service(Server::new(tool_core::tools![quote]).http())).await;
    let remote = Remote::url(format!("{url}/in-path?v=3&key=in%2Bquery"))
        .header("x-version", "2")
        .header("authorization", "Bearer token-2-token")
        .header("cookie", "id=in-cookie; theme=dark");
    let tools = remote.connect().await.unwrap().tools;
    for key in ["in-path", "in+query", "token-2-token", "in-cookie", "2"] {
        let failed = tools.call("quote", &json!({ "words": format!("No order 10231 for {key}.") }).to_string()).await;
        assert_eq!(failed.text(), "No order 10231 for [hidden].");
    }
}

#[tokio::test]
async fn a_server_that_is_silent_or_missing_is_an_error() {
    let url = listen(axum::Router::new().fallback(std::future::pending::<()>)).await;
    let silent = Remote::url(url).connect_timeout(Duration::from_millis(50));
    assert!(silent.connect().await.unwrap_err().to_string().contains("no list within"));
    let missing = Remote::command(std::process::Command::new("./no-such-server")).connect().await.unwrap_err();
    assert!(missing.to_string().contains("`./no-such-server` does not start"), "{missing}");
}

#[tokio::test]
async fn a_failure_to_connect_can_be_matched_and_its_sources_hold_no_secret() {
    async fn failure(remote: Remote) -> ConnectError {
        let error = remote.connect().await.unwrap_err();
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        let Error::Transport(cause) = error else { panic!("{error}") };
        *cause.downcast().unwrap()
    }
    let missing = failure(Remote::command(std::process::Command::new("./no-such-server"))).await;
    assert!(std::error::Error::source(&missing).is_some());
    assert!(matches!(missing, ConnectError::Spawn(error) if error.kind() == ErrorKind::NotFound));

    let url = listen(axum::Router::new().fallback(async || (StatusCode::FORBIDDEN, "hunter2 is revoked"))).await;
    assert!(matches!(failure(Remote::url(format!("{url}?key=hunter2"))).await, ConnectError::Handshake(_)));

    let (url, _) = scripted(|_| json!({ "tools": [], "nextCursor": "again" })).await;
    assert!(matches!(failure(Remote::url(url)).await, ConnectError::ToolList(_)));

    let url = listen(axum::Router::new().fallback(std::future::pending::<()>)).await;
    let silent = Remote::url(url).connect_timeout(Duration::from_millis(50));
    assert!(matches!(failure(silent).await, ConnectError::Timeout(_)));
}

#[tokio::test]
async fn annotations_count_only_when_trusted_and_content_arrives_whole() {
    let url = listen(mount(Server::new(serve::all()))).await;
    let doubted = Remote::url(&url).connect().await.unwrap().tools;
    assert!(doubted.iter().all(|tool| !tool.is_read_only() && !tool.is_idempotent()));
    let trusted = Remote::url(url).trust_annotations().connect().await.unwrap().tools;
    assert!(trusted.get("count").unwrap().is_read_only() && trusted.get("note").unwrap().is_idempotent());
    assert_eq!(trusted.call("draw", "{}").await, serve::all().call("draw", "{}").await);
    assert_eq!(trusted.call("fail", r#"{"how":""}"#).await, tool_core::Outcome::error("The ledger is away."));
}

#[tokio::test]
async fn progress_arrives_and_only_a_read_is_cancelled_on_the_server() {
    let (served, gate) = gate(2);
    let tools =
        Remote::url(listen(mount(Server::new(served))).await).trust_annotations().connect().await.unwrap().tools;
    for (name, arguments) in [("write", r#"{"n":1}"#), ("read", r#"{"n":2}"#)] {
        let progress = Log::default();
        let listener = progress.clone();
        tokio::select! {
            outcome = tools.call_with(name, arguments, Context::new().on_progress(move |text| listener.add(text))) => {
                panic!("{outcome:?}")
            }
            () = progress.wait_for("waiting") => {}
        }
    }
    gate.log.wait_for("told 2").await;
    gate.open.add_permits(1);
    gate.log.wait_for("end 1").await;
    assert_eq!(gate.log.lines(), ["start 1", "start 2", "told 2", "end 1"]);
}
