//! Combining, narrowing and changing toolsets.

use std::time::Duration;

use serde_json::{Value, json};
use tool_core::{Context, Dialect, Fatal, Tool, Toolset, tool, tools};

use crate::{answer, names, refusal};

/// Read.
#[tool(read_only)]
fn read() -> &'static str {
    "read"
}

/// Write.
#[tool]
async fn write() -> &'static str {
    tokio::time::sleep(Duration::from_secs(5)).await;
    "written"
}

fn echo(name: &str) -> Tool {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer", "maximum": 9 } } });
    Tool::from_schema(name, "Say it back.", schema, |arguments: Value| async move { Ok::<_, String>(arguments) })
        .unwrap()
}

#[tokio::test]
async fn toolsets_merge_in_order_and_a_prefix_keeps_names_apart() {
    let tools = tools![write, read,].with(tools![read].prefix("db_").unwrap()).unwrap().with(tools![]).unwrap();
    assert_eq!(names(&tools), ["write", "read", "db_read"]);
    assert_eq!(answer(&tools, "db_read", json!({})).await, "read");
}

#[test]
fn a_taken_name_is_an_error_in_with() {
    for taken in [tools![read].with(tools![read]), tools![read].with(echo("read"))] {
        assert!(taken.unwrap_err().to_string().starts_with("two tools are named `read`"));
    }
}

#[tokio::test]
async fn a_tool_that_is_filtered_out_is_neither_listed_nor_callable() {
    let all = tools![write, read];
    assert!(all.definitions(Dialect::Anthropic).as_json().contains("write"));
    let by_name = all.clone().filter(|tool| tool.name() != "write");
    for tools in [by_name, all.clone().only(&["read"]).unwrap(), all.clone().read_only()] {
        assert!(!tools.definitions(Dialect::Anthropic).as_json().contains("write"));
        assert!(refusal(&tools, "write", json!({})).await.starts_with("Unknown tool"));
        assert_eq!(answer(&tools, "read", json!({})).await, "read");
    }
    assert_eq!(names(&all), ["write", "read"]);
}

#[test]
fn naming_a_tool_that_is_not_there_is_an_error() {
    for missing in [tools![read].only(&["raed"]), tools![read].configure("raed", |tool| tool)] {
        assert_eq!(missing.unwrap_err().to_string(), "there is no tool named `raed`");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_in_a_toolset_can_be_configured() {
    let change = |tool: Tool| tool.read_only(true).idempotent(true).confirm(true).timeout(Duration::from_secs(1));
    let tools = tools![write, read].configure("write", change).unwrap();
    let tool = tools.get("write").unwrap();
    assert!(tool.is_read_only() && tool.is_idempotent() && tool.needs_confirmation());
    assert!(!tools.get("read").unwrap().needs_confirmation());
    assert!(tools.call_approved("write", "{}", Context::new()).await.text().contains("timed out after 1s"));
}

#[tokio::test]
async fn a_run_time_tool_is_checked_like_any_other() {
    let tools = Toolset::new().with(echo("echo")).unwrap();
    assert_eq!(answer(&tools, "echo", json!({ "n": "7" })).await, r#"{"n":7}"#);
    assert!(refusal(&tools, "echo", json!({ "n": 10 })).await.contains('9'));
}

#[tokio::test]
async fn a_run_time_tool_takes_the_context_sends_text_and_may_be_fatal() {
    let handler = |_, context: Context| async move { context.get::<String>().cloned().ok_or(Fatal::new("no user")) };
    let tools = Toolset::new().with(Tool::from_schema_with("user", "Name.", json!({}), handler).unwrap()).unwrap();
    assert_eq!(tools.call_with("user", "{}", Context::new().with(String::from("ana"))).await.text(), "ana");
    assert!(tools.call("user", "{}").await.is_fatal());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_toolset_is_send_and_sync_and_its_clones_share_their_tools() {
    let tools = tools![read];
    let clone = tools.clone();
    assert!(std::ptr::eq(tools.get("read").unwrap(), clone.get("read").unwrap()));
    assert_eq!(tokio::spawn(async move { answer(&clone, "read", json!({})).await }).await.unwrap(), "read");
}
