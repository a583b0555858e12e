//! Combining, narrowing and changing toolsets.

use std::time::Duration;

use serde_json::{Value, json};
use tool_core::{Context, Dialect, Error, Fatal, Note, Tool, ToolError, Toolset, tool, tools};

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

#[test]
fn errors_say_which_tool_and_why() {
    let cause = |result: Result<Toolset, Error>| match result {
        Err(Error::Tool(cause)) => cause,
        other => panic!("{other:?}"),
    };
    assert_eq!(cause(tools![read].with(echo("read"))), ToolError::DuplicateName("read".into()));
    assert_eq!(cause(tools![read].only(&["raed"])), ToolError::UnknownName("raed".into()));
    assert_eq!(cause(tools![].with_server_tool(Dialect::Anthropic, json!(1))), ToolError::InvalidServerTool);
    let renamed = tools![].with(echo("echo").field(Dialect::Mcp, "name", "other"));
    assert!(matches!(cause(renamed), ToolError::Invalid { tool, .. } if tool == "echo"));
    let loose = tools![].with(echo("echo").strict(false)).unwrap().definitions(Dialect::Anthropic);
    assert!(matches!(loose.require_strict(), Err(Error::Tool(ToolError::NotStrict(notes))) if notes == loose.notes()));
}

#[tokio::test]
async fn the_source_of_a_transport_error_is_a_cause_and_adds_nothing_to_the_text() {
    /// Ask another model.
    #[tool]
    async fn ask() -> Result<(), Error> {
        Err(Error::Transport(anyhow::anyhow!("root").context("middle").context("outer").into()))
    }
    let outcome = tools![ask].call("ask", "{}").await;
    assert_eq!(outcome.text(), "the request failed: outer: root");
    assert_eq!(outcome.causes(), ["outer", "middle", "root"]);
}

#[test]
fn collecting_keeps_the_first_tool_of_a_name_and_notes_the_others() {
    let tools: Toolset = [echo("b"), echo("a").read_only(true), echo("a")].into_iter().collect();
    assert_eq!(names(&tools), ["b", "a"]);
    assert!(tools.get("a").unwrap().is_read_only());
    for tools in [tools.clone(), tools![read].with(tools).unwrap()] {
        let list = tools.definitions(Dialect::Mcp);
        assert_eq!(list.notes(), [Note::Skipped(ToolError::DuplicateName("a".into()))]);
        assert!(list.require_strict().is_err());
    }
}

#[test]
fn a_tool_gives_its_schema_without_any_rewriting() {
    let properties = json!({ "n": { "type": "integer", "maximum": 9 } });
    let schema = json!({ "type": "object", "properties": properties, "additionalProperties": false });
    assert_eq!(echo("echo").schema(), schema);
}

#[test]
fn a_schema_nested_deeper_than_serde_json_reads_is_given_whole() {
    let nest = |inner, _| json!({ "type": ["object", "null"], "properties": { "a": inner } });
    let schema = (0..60).fold(json!({ "const": "leaf" }), nest);
    let tool = Tool::from_schema("deep", "Deep.", schema, |_| async { Ok::<_, String>(()) }).unwrap();
    assert!(tool.schema().to_string().contains("leaf"));
}
