//! What a served toolset lists, and how its outcomes arrive.

use rmcp::ServiceError;
use rmcp::model::{ErrorCode, ProtocolVersion};
use serde_json::{Value, json};
use tool_core::{Call, Content, Context, Hook, Outcome, Toolset, async_trait, tool, tools};

use crate::support::*;

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Note {
    text: String,
}

type Answer<T> = Result<T, &'static str>;

/// Keep a note.
#[tool(idempotent)]
fn note(text: String) -> Answer<Note> {
    Ok(Note { text })
}

/// Count.
#[tool(read_only)]
async fn count(context: &Context, to: u8) -> Vec<u8> {
    (1..=to).inspect(|number| context.progress(format!("at {number}"))).collect()
}

/// Give text that looks like JSON.
#[tool]
async fn looks() -> String {
    "{}".into()
}

/// Give a type without a schema.
#[tool]
async fn unknown() -> impl serde::Serialize {
    json!({ "a": 1 })
}

/// Draw.
#[tool]
async fn draw() -> Content {
    Content::text("Here:").and(Content::media("image/png", "png")).and(Content::media("application/pdf", "pdf"))
}

/// Fail.
#[tool(read_only, timeout = "20ms")]
async fn fail(how: &str) -> anyhow::Result<()> {
    match how {
        "panic" => panic!("hunter2"),
        "hang" => std::future::pending().await,
        _ => Err(anyhow::anyhow!("hunter2").context("The ledger is away.")),
    }
}

pub fn all() -> Toolset {
    tools![note, count, looks, unknown, draw, fail]
}

#[tokio::test]
async fn a_revision_gets_the_schemas_and_structure_that_it_allows() {
    let revisions = [(ProtocolVersion::V_2025_03_26, vec![]), (OLD, vec!["note"]), (NEW, vec!["note", "count"])];
    for (revision, expected) in revisions {
        let client = connect(all(), &revision).await;
        let listed = client.list_all_tools().await.unwrap();
        let with_schema = listed.iter().filter(|tool| tool.output_schema.is_some());
        assert_eq!(with_schema.map(|tool| &*tool.name).collect::<Vec<_>>(), expected);
        assert_eq!(json!(listed[0].annotations), json!({ "idempotentHint": true }));
        assert_eq!(json!(listed[1].annotations), json!({ "readOnlyHint": true }));

        for (name, arguments, value) in
            [("note", json!({ "text": "a" }), json!({ "text": "a" })), ("count", json!({ "to": 2 }), json!([1, 2]))]
        {
            let result = call(&client, name, arguments).await;
            assert_eq!(result["content"][0]["text"], value.to_string());
            assert_eq!(result.get("structuredContent"), expected.contains(&name).then_some(&value));
        }
    }
}

#[tokio::test]
async fn only_a_serialized_value_is_structured() {
    let client = connect(all(), &NEW).await;
    assert_eq!(call(&client, "looks", json!({})).await.get("structuredContent"), None);
    assert_eq!(call(&client, "unknown", json!({})).await["structuredContent"], json!({ "a": 1 }));
    let drawn = call(&client, "draw", json!({})).await;
    assert_eq!(drawn["content"][1], json!({ "type": "image", "mimeType": "image/png", "data": "cG5n" }));
    assert_eq!(drawn["content"][2]["resource"]["blob"], "cGRm");
}

#[tokio::test]
async fn a_cut_result_is_never_structured() {
    let client = connect(all().limits(|limits| limits.result_bytes = 100), &OLD).await;
    assert_error(&call(&client, "note", json!({ "text": "é".repeat(100) })).await, "Cut to fit");
    let unpromised = call(&client, "count", json!({ "to": 100 })).await;
    assert!(unpromised["isError"] == false && unpromised.to_string().contains("Cut to fit"));
    assert_eq!(unpromised.get("structuredContent"), None);
}

#[tokio::test]
async fn a_hook_s_result_is_structured_if_it_fits_the_schema() {
    struct Redact;
    #[async_trait]
    impl Hook for Redact {
        async fn after(&self, _: &Call, _: &Context, outcome: Outcome) -> Outcome {
            Outcome::success(outcome.text().replace("hunter2", "***").replace("\"all\"", "0"))
        }
    }
    let client = connect(all().hook(Redact), &NEW).await;
    assert_eq!(
        call(&client, "note", json!({ "text": "hunter2" })).await["structuredContent"],
        json!({ "text": "***" })
    );
    assert_error(&call(&client, "note", json!({ "text": "all" })).await, "The tool ran");
}

#[tokio::test]
async fn failures_are_results_without_their_causes() {
    for revision in [OLD, NEW] {
        let client = connect(all(), &revision).await;
        let cases = [("error", "ledger is away"), ("panic", "unexpectedly"), ("hang", "timed out")];
        for (how, words) in cases {
            let result = call(&client, "fail", json!({ "how": how })).await;
            assert_error(&result, words);
            assert!(!result.to_string().contains("hunter2"));
        }
        assert_error(&call(&client, "count", json!({ "to": -1 })).await, "Invalid arguments");
    }
}

#[tokio::test]
async fn a_hidden_tool_is_a_protocol_error() {
    let client = connect(all().read_only(), &NEW).await;
    let refusal = client.call_tool(request("note", json!({ "text": "a" }))).await.unwrap_err();
    assert!(matches!(refusal, ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS));
}

#[tokio::test]
async fn progress_reaches_the_client() {
    for revision in [OLD, NEW] {
        let client = connect(all(), &revision).await;
        assert_eq!(call(&client, "count", json!({ "to": 2 })).await["isError"], Value::Bool(false));
        client.service().log.wait_for("1 at 1").await;
        client.service().log.wait_for("2 at 2").await;
    }
}
