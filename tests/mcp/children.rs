//! The start and the end of a server that is a child process.

use std::io::Read;
use std::process::{Command, Stdio};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use tool_core::mcp::Remote;

use crate::fakes::*;

#[tokio::test]
async fn a_server_that_takes_only_the_handshake_first_is_started_again() {
    for on_discover in ["exit 1", "refuse; exit", r#"send '"result":{}'"#] {
        assert_eq!(act(&tools_of(script("say ok", on_discover)).await).await.text(), "ok", "{on_discover}");
    }
    let crash = StatusCode::INTERNAL_SERVER_ERROR;
    let url = http_server(move |request| (request["method"] == "server/discover").then(|| crash.into_response())).await;
    assert!(Remote::url(url).connect().await.unwrap().tools.get("act").is_some());
}

/// All that is written to a pipe, once every process that holds it has ended.
async fn read_to_end(pipe: std::io::PipeReader) -> String {
    let (sender, text) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::read_to_string(pipe.take(1_000)).unwrap()));
    tokio::time::timeout(std::time::Duration::from_secs(60), text).await.expect("a process lives on").unwrap()
}

#[tokio::test]
async fn a_server_that_always_exits_is_started_twice() {
    let (errors, writer) = std::io::pipe().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", "echo started >&2"]).stderr(writer);
    Remote::command(command).connect().await.unwrap_err();
    assert_eq!(read_to_end(errors).await, "started\nstarted\n");
}

#[tokio::test]
async fn a_piped_standard_error_never_blocks_the_child() {
    let mut command = script(r#"x=x; while [ ${#x} -lt 1000000 ]; do x=$x$x; done; echo "$x" >&2; say ok"#, "refuse");
    command.stderr(Stdio::piped());
    assert_eq!(act(&tools_of(command).await).await.text(), "ok");
}

#[tokio::test]
async fn a_hung_child_under_a_shell_ends_with_its_tools() {
    let (errors, writer) = std::io::pipe().unwrap();
    let server = script("trap '' TERM; echo hanging >&2; sleep 120", "refuse");
    let mut launcher = Command::new("sh");
    launcher.args(["-c", r#"sh "$@"; exit"#, "launcher"]).args(server.get_args()).stderr(writer);
    let tools = tools_of(launcher).await.limits(|limits| limits.timeout = std::time::Duration::from_millis(200));
    assert!(tools.call("act", "{}").await.text().contains("timed out"));
    drop(tools);
    assert!(read_to_end(errors).await.starts_with("hanging\n"));
}
