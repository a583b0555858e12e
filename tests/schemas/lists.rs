//! Whole lists: their bytes, their names and what they leave out.

use serde_json::json;
use tool_core::Dialect::*;
use tool_core::{Toolset, tool, tools};

use crate::judge::broken_rules;
use crate::support::*;
use crate::types::Colour;

/// Paint a wall.
#[tool(idempotent)]
async fn paint(
    /// Which wall.
    wall: &str,
    #[arg(default = 2, max = 5)] coats: i32,
    colour: Colour,
) -> String {
    format!("{wall} {coats} {colour:?}")
}

#[test]
fn a_list_is_the_same_bytes_in_every_build() {
    let flag = json!({ "type": "boolean", "title": "Flag" });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Arguments",
        "properties": {
            "z": { "properties": { "y": flag, "x": flag }, "default": { "y": true, "x": false } },
            "b": flag,
            "m": flag,
        },
        "required": ["m"],
    });
    let cached = echo("db.get", schema).field(Anthropic, "cache_control", json!({ "type": "ephemeral", "ttl": "1h" }));
    let tools = tools![paint].with(cached.read_only(true)).unwrap();
    let lists = DIALECTS.map(|dialect| format!("{dialect:?} {}\n", tools.definitions(dialect).as_json())).concat();
    assert_eq!(lists, include_str!("lists.txt"));
    assert_eq!(serde_json::to_string(&tools.definitions(Mcp)).unwrap(), tools.definitions(Mcp).as_json());
}

#[test]
fn a_list_is_worked_out_once() {
    let tools = tools![paint];
    assert!(std::ptr::eq(tools.definitions(Gemini).as_json(), tools.clone().definitions(Gemini).as_json()));
}

#[test]
fn no_tools_is_an_empty_list_without_notes() {
    for dialect in DIALECTS {
        assert!(Toolset::new().definitions(dialect).require_strict().unwrap().is_empty());
        assert!(!tools![paint].definitions(dialect).is_empty());
    }
}

#[test]
fn names_are_legal_distinct_and_dispatched_to_the_right_tool() {
    let long = "n".repeat(200);
    let names =
        ["db.get", "db_get", "db get", "7up", "año", &format!("{long}a"), &format!("{long}b")].map(String::from);
    let tools = toolset(names.iter().map(|name| echo(name, holding(json!({ "const": name })))));
    for dialect in DIALECTS {
        for (entry, name) in listed(&tools, dialect).iter().zip(&names) {
            let arguments = json!({ "value": name }).to_string();
            assert_eq!(call(&tools, &entry.name, &arguments), Ok(arguments));
        }
    }
    assert_eq!(only(&tools, Mcp).name, "db.get");
}

#[test]
fn the_judge_refuses_what_providers_refuse() {
    let cases = [
        (Anthropic, json!({ "type": "integer", "minimum": 0 }), "minimum is not supported"),
        (Anthropic, json!({ "type": ["string", "null"], "enum": ["a"] }), "a type list beside enum"),
        (Anthropic, json!({ "type": "string", "pattern": r"\ba" }), "a word boundary or backreference"),
        (OpenAiResponses, json!({ "oneOf": [{ "type": "null" }] }), "oneOf is not supported"),
        (OpenAiResponses, json!({ "type": "string", "format": "uri" }), "format uri"),
        (OpenAiResponses, json!({ "$ref": "#", "description": "a" }), "siblings of $ref"),
        (OpenAiResponses, json!({ "properties": { "a": { "type": "null" } } }), "a is missing from required"),
        (OpenAiResponses, json!({ "type": "object" }), "additionalProperties must be false"),
        (Gemini, json!({ "const": 1 }), "const is not supported"),
        (Gemini, json!({ "$ref": "#" }), "recursion through required properties"),
    ];
    for (dialect, schema, rule) in cases {
        let mut schema = holding(schema);
        schema["additionalProperties"] = false.into();
        let list = match dialect {
            Anthropic => json!([{ "name": "t", "strict": true, "input_schema": schema }]),
            Gemini => json!([{ "functionDeclarations": [{ "name": "t", "parametersJsonSchema": schema }] }]),
            _ => json!([{ "type": "function", "name": "t", "strict": true, "parameters": schema }]),
        };
        assert!(broken_rules(dialect, &list).contains(&format!("t: {rule}")), "{rule}");
    }
}
