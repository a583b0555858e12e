//! The official Python SDK as our client and as our server. `MCP_PYTHON` names a Python that has it.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tool_core::mcp::{Remote, Server};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Runner, Toolset};

use crate::serve;
use crate::support::*;

fn python(script: &str) -> Command {
    let mut command = Command::new(std::env::var_os("MCP_PYTHON").expect("MCP_PYTHON is not set"));
    command.arg(format!("{}/tests/mcp/python/{script}", env!("CARGO_MANIFEST_DIR")));
    command
}

/// Starts a server that prints its address.
async fn spawn(command: Command) -> (Child, String) {
    let mut child = tokio::process::Command::from(command).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    (child, url)
}

/// What the Python client saw of a server, given as a program or a URL.
async fn visit(server: &str, revision: &str, calls: &Value) -> Value {
    let mut client = tokio::process::Command::from(python("client.py"));
    let output = client.args([server, revision, &calls.to_string()]).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(seen["revision"], revision);
    seen
}

#[tokio::test]
#[ignore = "needs the Python SDK and the built example: run .ci/mcp"]
async fn the_python_client_uses_the_example() {
    let example = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("mcp_server");
    let mut over_http = Command::new(&example);
    over_http.args(["--http", "0"]);
    let (_child, url) = spawn(over_http).await;
    let lookup = |number| json!(["lookup_order", { "number": number }]);
    let calls = json!([lookup("10231"), lookup("99999"), lookup("ten"), ["nothing", {}]]);
    for server in [example.to_str().unwrap(), &url] {
        for revision in [OLD, NEW] {
            let seen = visit(server, revision.as_str(), &calls).await;
            assert_eq!(seen["tools"][0]["annotations"]["readOnlyHint"], true);
            assert_eq!(seen["tools"][0]["outputSchema"]["required"], json!(["status", "date"]));
            assert_eq!(
                seen["results"][0]["structuredContent"],
                json!({ "status": "in transit", "date": "2026-10-02" })
            );
            assert_error(&seen["results"][1], "There is no order 99999.");
            assert_error(&seen["results"][2], "Invalid arguments");
            assert_eq!(seen["results"][3], json!({ "code": -32602 }));
        }
    }
}

#[tokio::test]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn the_python_client_approves_and_reads_every_kind_of_result() {
    let (tools, paid) = till();
    let tools = tools.with(serve::all()).unwrap().limits(|limits| limits.result_bytes = 100);
    let url = listen(mount(Server::new(tools))).await;
    let calls = json!([
        ["refund", { "cents": 5 }], ["refund", { "cents": 666 }], ["fail", { "how": "panic" }], ["fail", { "how": "hang" }],
        ["note", { "text": "a".repeat(200) }], ["count", { "to": 2 }], ["draw", {}],
    ]);
    for revision in [OLD, NEW] {
        let seen = visit(&url, revision.as_str(), &calls).await;
        for (place, words) in [(1, "Denied"), (2, "unexpectedly"), (3, "timed out"), (4, "Cut to fit")] {
            assert_error(&seen["results"][place], words);
        }
        assert_eq!(seen["progress"], json!(["at 1", "at 2"]));
        assert_eq!(seen["results"][6]["content"][2]["resource"]["mimeType"], "application/pdf");
    }
    assert_eq!(paid.lines(), ["5", "5"]);
}

/// The results that the model gets for one turn of calls.
async fn run(tools: Toolset, calls: &[(&str, Value)]) -> Vec<String> {
    let turn = calls.iter().fold(Reply::new(), |reply, (name, arguments)| reply.call(*name, arguments.clone()));
    let model = ScriptedModel::new(Api::Anthropic).then(turn).then(Reply::new().text("Done."));
    let runner = Runner::new(model.clone(), tools);
    let mut conversation = runner.conversation();
    conversation.user("Go.").unwrap();
    assert_eq!(runner.run(&mut conversation).await.into_text().unwrap(), "Done.");
    let results = model.requests()[1]["messages"][2]["content"].clone();
    results.as_array().unwrap().iter().map(|result| result["content"].as_str().unwrap().into()).collect()
}

#[tokio::test]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn the_loop_uses_a_python_server_that_hangs_and_dies() {
    let mut over_http = python("server.py");
    over_http.arg("--http");
    let (_child, url) = spawn(over_http).await;
    for remote in [Remote::command(python("server.py")), Remote::url(url)] {
        let tools = remote.trust_annotations().connect().await.unwrap().tools;
        let tools = tools.configure("hang", |tool| tool.timeout(Duration::from_millis(200))).unwrap();
        let tools = tools.limits(|limits| limits.timeout = Duration::from_secs(30));
        let tools = tools.limits(|limits| limits.hold_back_writes = false);
        let add = ("add", json!({ "a": 2, "b": 3 }));
        let results =
            run(tools, &[add.clone(), ("fail", json!({})), ("hang", json!({})), ("die", json!({})), add]).await;
        for (result, words) in results.iter().zip(["5", "Out of stock", "timed out", "unknown", "server"]) {
            assert!(result.contains(words), "{results:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn a_child_gets_only_the_variables_meant_for_it() {
    let mut command = python("server.py");
    command.env("GIVEN", "yes").env_remove("HOME");
    let tools = Remote::command(command).connect().await.unwrap().tools;
    // This process has `MCP_PYTHON`, as it might a provider's key.
    for (name, is_set) in [("GIVEN", "true"), ("PATH", "true"), ("HOME", "false"), ("MCP_PYTHON", "false")] {
        assert_eq!(tools.call("is_set", &json!({ "name": name }).to_string()).await.text(), is_set, "{name}");
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn a_child_ends_with_the_last_of_its_tools() {
    let tools = Remote::command(python("server.py")).connect().await.unwrap().tools.only(&["pid"]).unwrap();
    let process = std::path::Path::new("/proc").join(tools.call("pid", "{}").await.text());
    assert!(process.exists());
    drop(tools);
    eventually(|| !process.exists()).await;
}
