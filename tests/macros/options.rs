//! The keys of `#[tool(...)]` and `#[arg(...)]`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tool_core::{Context, Dialect, StrictBudget, tool, tools};

use crate::{answer, names, refusal, schema};

/// For the programmer.
#[tool(name = "pay-back", description = "For the model.", idempotent, confirm, read_only = false)]
fn refund() {}

#[test]
fn options_reach_the_tool() {
    let tools = tools![refund];
    let tool = tools.get("pay-back").unwrap();
    assert_eq!((names(&tools), tool.description()), (vec!["pay-back"], "For the model."));
    assert!(tool.is_idempotent() && tool.needs_confirmation() && !tool.is_read_only());
}

#[tokio::test]
async fn a_confirm_tool_runs_only_once_approved() {
    assert!(refusal(&tools![refund], "pay-back", json!({})).await.contains("approval"));
    assert_eq!(tools![refund].call_approved("pay-back", "{}", Context::new()).await.text(), "Done.");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_ends_the_call() {
    /// Hang.
    #[tool(read_only, timeout = "1s 500ms")]
    async fn hang() {
        std::future::pending().await
    }
    assert!(refusal(&tools![hang], "hang", json!({})).await.contains("timed out after 1.5s"));
}

#[test]
fn strict_claims_the_budget_first_and_false_never() {
    /// Never strict.
    #[tool(strict = false)]
    fn loose() {}
    /// Always strict.
    #[tool(strict, read_only)]
    fn tight() {}
    let mut budget = StrictBudget::default();
    budget.tools = 1;
    let list = json!(tools![loose, refund, tight].strict_budget(budget).definitions(Dialect::Anthropic));
    assert_eq!([0, 1, 2].map(|place| list[place]["strict"] == true), [false, false, true]);
}

#[tokio::test]
async fn defaults_are_in_the_schema_and_fill_what_is_left_out() {
    /// Show.
    #[tool]
    fn show(
        #[arg(default = 2 * 5)] count: u64,
        #[arg(default = 0.1)] ratio: f32,
        #[arg(default = "en")] owned: String,
        #[arg(default = "pt")] lent: &str,
        #[arg(default = vec![1])] ids: &[u8],
        #[arg(default)] flag: bool,
    ) -> String {
        format!("{count} {ratio} {owned} {lent} {ids:?} {flag}")
    }
    let tools = tools![show];
    let properties = &schema(&tools)["properties"];
    let defaults = ["count", "ratio", "owned", "lent", "ids", "flag"].map(|name| &properties[name]["default"]);
    assert_eq!(json!(defaults), json!([10, 0.1, "en", "pt", [1], false]));
    assert_eq!(answer(&tools, "show", json!({})).await, "10 0.1 en pt [1] false");
    assert_eq!(answer(&tools, "show", json!({ "count": null, "lent": "x" })).await, "10 0.1 en x [1] false");
}

#[tokio::test]
async fn null_overrides_an_options_default() {
    /// Show.
    #[tool]
    fn show(
        #[arg(default = Some(3))] limit: Option<u8>,
        #[arg(default = "a")] bare: Option<&str>,
        #[arg(default = Some("b"))] wrapped: Option<String>,
    ) -> String {
        format!("{limit:?} {bare:?} {wrapped:?}")
    }
    assert_eq!(answer(&tools![show], "show", json!({})).await, r#"Some(3) Some("a") Some("b")"#);
    assert_eq!(answer(&tools![show], "show", json!({ "limit": null, "bare": null })).await, r#"None None Some("b")"#);
}

#[tokio::test]
async fn a_default_without_serialize_is_shown_as_written() {
    #[derive(Debug, Deserialize, JsonSchema)]
    enum Size {
        Small,
        Large,
    }
    /// Order.
    #[tool]
    fn order(#[arg(default = Size::Large)] size: Size) -> String {
        format!("{size:?}")
    }
    let tools = tools![order];
    assert_eq!(schema(&tools)["properties"]["size"]["description"], "(default: Size::Large)");
    assert_eq!(answer(&tools, "order", json!({})).await, "Large");
}

#[tokio::test]
async fn a_renamed_parameter_answers_to_its_new_name_only() {
    /// Echo.
    #[tool]
    fn echo(#[arg(rename = "orderId")] id: u8) -> u8 {
        id
    }
    assert_eq!(answer(&tools![echo], "echo", json!({ "orderId": 1 })).await, "1");
    assert!(refusal(&tools![echo], "echo", json!({ "id": 1 })).await.contains("orderId"));
}

const LONGEST: usize = 3;

#[derive(Deserialize, JsonSchema)]
struct Cents(u32);

/// Take limited values.
#[tool]
fn limited(
    #[arg(min = -5, max = 10_000_000_000)] number: Option<i64>,
    #[arg(min = 0, max = 0.5)] ratio: Option<f64>,
    #[arg(min_len = 2, max_len = LONGEST, pattern = "^[a-z]+$")] code: Option<&str>,
    #[arg(min_len = 1)] ids: Option<Vec<u8>>,
    #[arg(max_len = 1)] map: Option<BTreeMap<String, u8>>,
    #[arg(max = LONGEST)] cents: Option<Cents>,
) -> String {
    format!("{:?}", (number, ratio, code, ids, map, cents.map(|cents| cents.0)))
}

#[test]
fn limits_are_in_the_schema() {
    let expected = json!({
        "number": { "type": "integer", "minimum": -5, "maximum": 10_000_000_000_i64 },
        "ratio": { "type": "number", "minimum": 0, "maximum": 0.5 },
        "code": { "type": "string", "minLength": 2, "maxLength": 3, "pattern": "^[a-z]+$" },
        "ids": { "minItems": 1 },
        "map": { "maxProperties": 1 },
        "cents": { "maximum": 3 },
    });
    let properties = &schema(&tools![limited])["properties"];
    for (name, keywords) in expected.as_object().unwrap() {
        for (keyword, value) in keywords.as_object().unwrap() {
            assert_eq!(&properties[name][keyword], value, "{name}: {}", properties[name]);
        }
    }
}

#[tokio::test]
async fn limits_are_inclusive_and_enforced() {
    let tools = tools![limited];
    let edge = json!({ "number": -5, "ratio": 0.5, "code": "abc", "cents": 3 });
    assert_eq!(answer(&tools, "limited", edge).await, r#"(Some(-5), Some(0.5), Some("abc"), None, None, Some(3))"#);
    let past = json!([
        ["number", -6], ["ratio", 0.6], ["code", "a"], ["code", "abcd"], ["code", "AB"],
        ["ids", []], ["map", { "a": 1, "b": 2 }], ["cents", 4],
    ]);
    for (name, value) in Vec::<(String, serde_json::Value)>::deserialize(past).unwrap() {
        assert!(refusal(&tools, "limited", json!({ &name: value })).await.contains(&name));
    }
}

#[test]
fn arithmetic_in_a_limit_does_not_wrap() {
    const BITS: u32 = 31;
    /// Reserve space.
    #[tool]
    fn reserve(
        #[arg(min = -(1 << BITS) - 1, max = 1 << 31)] offset: i64,
        #[arg(max = 8 * 1024 * 1024 * 1024)] bytes: u64,
    ) -> String {
        format!("{offset} {bytes}")
    }
    let properties = &schema(&tools![reserve])["properties"];
    assert_eq!(properties["offset"]["minimum"], -2_147_483_649_i64);
    assert_eq!(properties["offset"]["maximum"], 2_147_483_648_i64);
    assert_eq!(properties["bytes"]["maximum"], 8_589_934_592_i64);
}
