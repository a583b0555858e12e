//! A provider's own fields and tools.

use serde_json::{Value, json};
use tool_core::Dialect::*;
use tool_core::{Tool, Toolset};

use crate::support::*;

fn counts(name: &str) -> Tool {
    echo(name, holding(json!({ "type": "object", "additionalProperties": { "type": "integer" } })))
}

fn cached(name: &str, ttl: &str) -> Tool {
    counts(name).field(Anthropic, "cache_control", json!({ "type": "ephemeral", "ttl": ttl }))
}

fn deferred(name: &str) -> Tool {
    counts(name).field(Anthropic, "defer_loading", true)
}

#[test]
fn a_field_is_written_in_its_own_dialect_only_and_null_removes_it() {
    let tools = toolset([cached("a", "1h").field(OpenAiResponses, "defer_loading", true)]);
    assert_eq!(only(&tools, Anthropic).fields["cache_control"], json!({ "type": "ephemeral", "ttl": "1h" }));
    assert_eq!(only(&tools, OpenAiResponses).fields["defer_loading"], true);
    assert_eq!(only(&tools, Bedrock).fields.get("cache_control"), None);
    let tools = tools.configure("a", |tool| tool.field(Anthropic, "cache_control", Value::Null)).unwrap();
    assert_eq!(only(&tools, Anthropic).fields.get("cache_control"), None);
}

#[test]
fn fields_that_clash_are_an_error_when_the_tool_is_added() {
    let error = |tool| Toolset::new().with(tool).unwrap_err().to_string();
    assert_eq!(
        error(cached("a", "5m").field(Anthropic, "defer_loading", true)),
        "tool `a`: Anthropic refuses `cache_control` on a tool with `defer_loading`"
    );
    assert_eq!(
        error(counts("a").field(OpenAiChat, "strict", true)),
        "tool `a`: `strict` comes from the tool's declaration and cannot be set as a field"
    );
}

#[test]
fn a_list_whose_fields_anthropic_refuses_is_noted() {
    let cases = [
        (toolset([deferred("a")]), "every tool has `defer_loading`; add a tool search tool, or load one at once"),
        (toolset(["a", "b", "c", "d", "e"].map(|name| cached(name, "5m"))), "more than 4 tools have `cache_control`"),
        (toolset([cached("a", "5m"), cached("b", "1h")]), "a `cache_control` of one hour follows one of five minutes"),
    ];
    for (tools, reason) in cases {
        assert_eq!(notes(&tools, Anthropic), [format!("the provider will refuse this tool list: {reason}")]);
    }
    assert_eq!(notes(&toolset([cached("a", "1h"), cached("b", "5m"), deferred("c")]), Anthropic), [""; 0]);
}

#[test]
fn examples_are_sent_only_with_a_schema_that_they_fit() {
    let with = |value: Value| {
        let tools = toolset([counts("a").field(Anthropic, "input_examples", json!([{ "value": value }]))]);
        let entry = only(&tools, Anthropic);
        (entry.strict, entry.fields.get("input_examples").is_some(), notes(&tools, Anthropic))
    };
    let relaxed = "`a` is not strict: its `input_examples` do not fit its strict schema";
    let dropped = "in `a`, `input_examples` is left out, as an example does not fit the schema";
    assert_eq!(with(json!([{ "key": "k", "value": 1 }])), (true, true, vec![]));
    assert_eq!(with(json!({ "k": 1 })), (false, true, vec![relaxed.into()]));
    assert_eq!(with(json!({ "k": "1" })), (true, false, vec![dropped.into()]));
}

#[test]
fn a_tool_that_code_may_call_is_not_strict() {
    let tools = toolset([counts("a").field(Anthropic, "allowed_callers", json!(["code_execution_20260120"]))]);
    assert_eq!(notes(&tools, Anthropic), ["`a` is not strict: code execution may call it"]);
}

#[test]
fn a_server_tool_is_listed_last_in_its_own_dialect_and_never_dispatched() {
    let search = json!({ "type": "tool_search_tool_regex_20251119", "name": "search" });
    let tools = toolset([deferred("a")]).with_server_tool(Anthropic, search.clone()).unwrap();
    let tools = tools.with_server_tool(Gemini, json!({ "googleSearch": {} })).unwrap();
    let second = |dialect| serde_json::to_value(tools.definitions(dialect)).unwrap().get(1).cloned();
    assert_eq!([Anthropic, Gemini, Mcp].map(second), [Some(search), Some(json!({ "googleSearch": {} })), None]);
    assert_eq!(notes(&tools, Anthropic), [""; 0]);
    assert!(call(&tools, "search", "{}").unwrap_err().starts_with("Unknown tool"));
    assert!(tools.clone().with(counts("search")).unwrap_err().to_string().starts_with("two tools are named `search`"));
    assert_eq!(tools.with_server_tool(Mcp, json!([])).unwrap_err().to_string(), "a server tool must be a JSON object");
}
