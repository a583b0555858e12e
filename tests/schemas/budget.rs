//! Which tools are strict when not all can be.

use serde_json::{Value, json};
use tool_core::Dialect::*;
use tool_core::{Note, StrictBudget, Tool, Toolset, tool, tools};

use crate::support::*;

fn numbered(count: usize, schema: &Value) -> Toolset {
    toolset((0..count).map(|index| echo(&format!("t{index}"), schema.clone())))
}

fn bare(name: &str) -> Tool {
    echo(name, json!({ "properties": {} }))
}

#[test]
fn tools_optionals_and_unions_are_counted_over_the_whole_list() {
    let text = json!({ "type": "string" });
    let five = json!({ "properties": { "a": text, "b": text, "c": text, "d": text, "e": text } });
    let cases = [
        (21, json!({ "properties": {} }), "20 strict tools"),
        (5, holding(five), "24 optional parameters"),
        (17, holding(json!({ "type": ["string", "null"] })), "16 union parameters"),
    ];
    for (count, schema, limit) in cases {
        let tools = numbered(count, &schema);
        for dialect in [Anthropic, Bedrock] {
            assert_eq!(listed(&tools, dialect).iter().position(|entry| !entry.strict), Some(count - 1));
            let note = format!("`t{}` is not strict: the request would pass its budget of {limit}", count - 1);
            assert_eq!(notes(&tools, dialect), [note]);
        }
        assert_eq!(notes(&tools, OpenAiChat), [""; 0]);
        assert_eq!(notes(&tools.strict_budget(StrictBudget::LARGE), Anthropic), [""; 0]);
    }
}

/// Insist.
#[tool(read_only, strict)]
async fn insists() {}

/// Decline.
#[tool(strict = false)]
async fn declines(_level: u8) {}

#[test]
fn declared_strict_claims_first_then_writes_and_the_list_keeps_its_order() {
    let tools =
        toolset([bare("reads").read_only(true), bare("writes"), bare("writes_too")]).with(tools![insists]).unwrap();
    let strict = |room| {
        let mut budget = StrictBudget::STANDARD;
        budget.tools = room;
        let tools = tools.clone().strict_budget(budget);
        listed(&tools, Anthropic).into_iter().filter(|entry| entry.strict).map(|entry| entry.name).collect::<Vec<_>>()
    };
    assert_eq!(strict(1), ["insists"]);
    assert_eq!(strict(2), ["writes", "insists"]);
    assert_eq!(strict(3), ["writes", "writes_too", "insists"]);
    assert_eq!(strict(4), ["reads", "writes", "writes_too", "insists"]);
}

#[test]
fn a_tool_that_is_not_strict_spends_nothing() {
    let costly = echo("costly", json!({ "properties": { "a": { "type": "string" } } }));
    let tools = toolset([costly, echo("open", json!({})), bare("out").strict(false), bare("cheap")]);
    let mut budget = StrictBudget::STANDARD;
    (budget.tools, budget.optionals, budget.unions) = (1, 0, 0);
    let tools = tools.strict_budget(budget);
    assert_eq!(listed(&tools, Anthropic).iter().position(|entry| entry.strict), Some(3));
}

#[test]
fn opting_out_is_written_for_responses_and_arguments_are_still_checked() {
    let tools = tools![declines];
    assert_eq!(only(&tools, OpenAiResponses).fields["strict"], false);
    assert_eq!(only(&tools, Anthropic).fields.get("strict"), None);
    let name = only(&tools, Anthropic).schema["required"][0].as_str().unwrap().to_owned();
    let sent = json!({ &name: 256 }).to_string();
    assert_eq!(faults(call(&tools, "declines", &sent)), format!("{name}: expected at most 255, got 256"));
}

#[test]
fn require_strict_turns_notes_into_an_error() {
    let list = tools![insists, declines].definitions(Anthropic);
    let reason = "it is declared with `strict = false`";
    assert_eq!(list.notes(), [Note::NotStrict { tool: "declines".into(), reason: reason.into() }]);
    assert_eq!(list.require_strict().unwrap_err().to_string(), format!("`declines` is not strict: {reason}"));
    let list = tools![insists].definitions(Anthropic);
    assert_eq!(list.require_strict().unwrap().as_json(), list.as_json());
}

#[test]
fn a_list_over_the_count_limit_is_noted() {
    let schema = json!({ "properties": {} });
    for (dialect, limit) in [(OpenAiChat, 128), (Gemini, 512)] {
        assert_eq!(notes(&numbered(limit, &schema), dialect), [""; 0]);
        let list = numbered(limit + 1, &schema).definitions(dialect);
        assert_eq!(
            list.notes(),
            [Note::Refused { reason: format!("it has {} tools, and the limit is {limit}", limit + 1) }]
        );
        assert!(list.require_strict().is_err());
    }
}

#[test]
fn a_schema_is_strict_for_openai_up_to_each_size_limit_and_no_further() {
    let flag = || json!({ "type": "boolean" });
    let words = |count, width: usize| json!({ "enum": Value::from_iter((0..count).map(|n| format!("{n:0width$}"))) });
    let wide = |count: usize| json!({ "properties": (1..count).map(|n| (format!("p{n}"), flag())).collect::<Value>() });
    let deep = |levels| (1..levels).fold(flag(), |inner, _| holding(inner));
    let cases = [
        (wide(5000), wide(5001), "more than 5,000 properties"),
        (deep(10), deep(11), "more than 10 levels of nesting"),
        (words(1000, 4), words(1001, 4), "more than 1,000 enum values"),
        (words(300, 50), words(300, 51), "an enum of more than 250 values and 15,000 characters"),
        (words(5, 23_999), words(5, 24_000), "more than 120,000 characters of names and enum values"),
    ];
    for (within, beyond, limit) in cases {
        assert!(only(&Echo::new(holding(within)).0, OpenAiChat).strict, "{limit}");
        assert_eq!(
            notes(&Echo::new(holding(beyond)).0, OpenAiChat),
            [format!("`take` is not strict: its schema has {limit}")]
        );
    }
}
