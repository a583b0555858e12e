//! Lists of tools as servers really send them.

use axum::response::IntoResponse;
use serde_json::{Value, json};
use tool_core::mcp::{Imported, Remote};
use tool_core::{Dialect, Tool, Toolset};

use crate::fakes::*;

/// Imports from a server that has these pages, by cursor, and refuses any other.
async fn import(pages: Value) -> Imported {
    let answer = move |request: &Value| {
        let page = match pages.get(request["params"]["cursor"].as_str().unwrap_or("first")) {
            Some(page) => reply(request, "result", page.clone()),
            None => reply(request, "error", json!({ "code": -32602, "message": "Invalid cursor" })),
        };
        (request["method"] == "tools/list").then_some(page)
    };
    Remote::url(http_server(answer).await).connect().await.unwrap()
}

#[tokio::test]
async fn an_empty_cursor_is_followed_until_it_leads_to_nothing_new() {
    let page = |name, next: Option<&str>| json!({ "tools": [{ "name": name, "inputSchema": {} }], "nextCursor": next });
    let blank = |next| json!({ "tools": [], "nextCursor": next });
    for (pages, names) in [
        (json!({ "first": page("a", Some("")), "": page("b", None) }), "ab"),
        (json!({ "first": page("a", Some("")), "": blank("2"), "2": page("b", None) }), "ab"),
        (json!({ "first": page("a", Some("2")), "2": page("b", Some("")), "": page("a", Some("2")) }), "ab"),
        (json!({ "first": page("a", Some("")), "": page("a", Some("")) }), "a"),
        (json!({ "first": page("a", Some("")), "": blank("") }), "a"),
        (json!({ "first": page("a", Some("")) }), "a"),
    ] {
        let imported = import(pages.clone()).await;
        assert_eq!(imported.tools.iter().map(Tool::name).collect::<String>(), names, "{pages}");
        assert!(imported.skipped.is_empty(), "{imported:?}");
    }
}

async fn assert_loaded_as(sloppy: Value, proper: Value) {
    let entry = json!({ "name": "act", "inputSchema": sloppy, "outputSchema": [], "annotations": [], "icons": 1 });
    let imported = import(json!({ "first": { "tools": [entry] } })).await;
    let expected = Tool::from_schema("act", "", proper, |_| async { Ok::<_, String>(()) }).unwrap();
    let listed = |tools: &Toolset| json!(tools.definitions(Dialect::Mcp));
    assert_eq!(listed(&imported.tools), listed(&Toolset::new().with(expected).unwrap()), "{:?}", imported.skipped);
}

#[tokio::test]
async fn a_sloppy_schema_is_loaded() {
    assert_loaded_as(json!([]), json!({})).await;
    assert_loaded_as(json!({ "properties": [], "required": null }), json!({ "properties": {} })).await;
    let object = |property: Value| json!({ "properties": { "p": property }, "required": {} });
    for (sloppy, proper) in [
        (json!({ "type": "bool" }), json!({ "type": "boolean" })),
        (json!({ "type": ["Int", null], "minimum": "1" }), json!({ "type": ["integer", "null"], "minimum": 1 })),
        (json!({ "type": "any", "enum": null }), json!({})),
        (json!({ "type": "list", "items": "str" }), json!({ "type": "array", "items": { "type": "string" } })),
        (json!({ "anyOf": [{ "type": "float", "maximum": "Infinity" }] }), json!({ "type": "number" })),
        (
            json!({ "type": "dict", "additionalProperties": [] }),
            json!({ "type": "object", "additionalProperties": {} }),
        ),
        (
            json!({ "properties": { "a": { "required": true }, "b": { "required": false }, "c": [] } }),
            json!({ "properties": { "a": {}, "b": {}, "c": {} }, "required": ["a"] }),
        ),
    ] {
        assert_loaded_as(object(sloppy), json!({ "properties": { "p": proper } })).await;
    }
}

#[tokio::test]
async fn repair_leaves_names_and_data_alone() {
    let data = json!({ "type": "bool", "properties": [], "required": null });
    let schema = json!({ "required": ["bool"], "properties": {
        "type": { "default": data },
        "required": { "enum": [data, "bool", null] },
        "properties": { "const": data },
        "default": { "const": null },
        "bool": { "default": null, "examples": [data] },
    } });
    assert_loaded_as(schema.clone(), schema).await;
}

#[tokio::test]
async fn an_unknown_type_is_reported_and_not_guessed() {
    let entry = json!({ "name": "act", "inputSchema": { "properties": { "p": { "type": "Customer" } } } });
    assert!(import(json!({ "first": { "tools": [entry] } })).await.skipped[0].to_string().contains("Customer"));
}

#[tokio::test]
async fn half_an_emoji_in_a_description_does_not_cost_the_list() {
    let result = r#"{"tools":[{"name":"act","description":"cut \ud83d","inputSchema":{}}]}"#;
    let answer = move |request: &Value| {
        let body = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request["id"]);
        (request["method"] == "tools/list").then(|| ([("content-type", "application/json")], body).into_response())
    };
    let tools = Remote::url(http_server(answer).await).connect().await.unwrap().tools;
    assert_eq!(json!(tools.definitions(Dialect::Mcp))[0]["description"], "cut \u{fffd}");
}
