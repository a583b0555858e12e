//! The end of a server on standard input and output.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use tool_core::mcp::Server;
use tool_core::{Context, tool, tools};

use crate::support::*;

/// Write until some time after the client has gone.
#[tool]
async fn linger(context: &Context) {
    context.cancelled().await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    context.get::<Log>().unwrap().add("written");
}

/// It runs itself as the server, which needs a standard input of its own.
#[tokio::test]
async fn a_write_outlasts_the_input() {
    if std::env::var_os("IS_SERVER").is_some() {
        let log = Log::default();
        Server::new(tools![linger]).with(log.clone()).stdio().await.unwrap();
        return assert_eq!(log.lines(), ["written"]);
    }
    let mut server = Command::new(std::env::current_exe().unwrap());
    server.arg("a_write_outlasts_the_input").env("IS_SERVER", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let meta =
        json!({ "io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {} });
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "linger", "_meta": meta } });
    writeln!(server.stdin.take().unwrap(), "{call}").unwrap();
    let output = String::from_utf8(server.wait_with_output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
}
