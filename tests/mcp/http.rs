//! Who may reach the HTTP service, and who the tool is told that it was.

use axum::extract::Request;
use rmcp::model::{ElicitationAction, ProtocolVersion};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::json;
use tool_core::mcp::Server;

use crate::support::*;

#[tokio::test]
async fn foreign_hosts_and_origins_are_refused() {
    let plain = listen(mount(Server::new(till().0))).await;
    let open = listen(mount(Server::new(till().0).allow_host("a.example").allow_origin("https://a.example:443"))).await;
    let params = json!({ "protocolVersion": OLD, "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }).to_string();
    for (url, header, value, status) in [
        (&plain, "host", "localhost", 200),
        (&plain, "host", "a.example", 403),
        (&plain, "origin", "https://a.example", 403),
        (&plain, "origin", "null", 403),
        (&open, "host", "a.example", 200),
        (&open, "origin", "https://a.example", 200),
        (&open, "origin", "https://b.example", 403),
    ] {
        let post = reqwest::Client::new().post(url).header(header, value).header("content-type", "application/json");
        let reply = post.header("accept", "application/json, text/event-stream").body(body.clone()).send().await;
        assert_eq!(reply.unwrap().status(), status, "{header}: {value}");
    }
}

async fn authenticate(mut request: Request) -> Request {
    let name = request.headers().get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer"));
    if let Some(name) = name.map(str::to_owned) {
        request.extensions_mut().insert(User(name));
    }
    request
}

async fn sign_in(url: &str, name: Option<&str>, revision: &ProtocolVersion) -> Client {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    config.auth_header = name.map(str::to_owned);
    Host::new(revision, Some(ElicitationAction::Accept)).open(StreamableHttpClientTransport::from_config(config)).await
}

#[tokio::test]
async fn the_caller_reaches_the_tool_and_owns_its_approval() {
    let (tools, paid) = till();
    let app = mount(Server::new(tools).caller::<User>()).layer(axum::middleware::map_request(authenticate));
    let url = listen(app).await;
    for revision in [OLD, NEW] {
        call(&sign_in(&url, Some("ana"), &revision).await, "refund", json!({ "cents": 5 })).await;
        assert_error(&call(&sign_in(&url, None, &revision).await, "refund", json!({ "cents": 6 })).await, "not known");
    }
    let yes = with_yes(&sign_in(&url, Some("ana"), &NEW).await, request("refund", json!({ "cents": 7 }))).await;
    assert_error(&json!(sign_in(&url, Some("bo"), &NEW).await.call_tool(yes).await.unwrap()), "another call");
    assert_eq!(paid.lines(), ["5 ana", "5 ana"]);
}
