//! Tools to try the workflow with, and a script that stands in for a model.

use serde_json::{Value, json};
use tool_core::testing::Reply;
use tool_core::{Context, tool};

/// Look up what was paid for an order, in cents.
#[tool(read_only)]
pub async fn amount_paid(number: &str) -> Result<u32, String> {
    if number == "10231" { Ok(2_500) } else { Err(format!("There is no order {number}.")) }
}

/// Pay money back. Use it once the customer has asked for a refund and named the order.
#[tool(confirm)]
pub async fn refund(context: &Context, number: &str, #[arg(min = 1, max = 50_000)] cents: u32) -> String {
    let customer = context.get::<Value>().and_then(|value| value["customer"].as_str()).unwrap_or("the customer");
    format!("Paid {cents} cents back to {customer} for order {number}.")
}

/// Refunds order 10231 and repeats the result. It keeps no state, as any worker may get any request.
pub fn clerk(request: &Value) -> Reply {
    let last = request["messages"].as_array().and_then(|messages| messages.last());
    let result = last.and_then(|message| message["content"][0]["content"].as_str());
    match result.map(|text| (text, text.parse::<u32>())) {
        None => Reply::new().call("amount_paid", json!({ "number": "10231" })),
        Some((_, Ok(cents))) => Reply::new().call("refund", json!({ "number": "10231", "cents": cents })),
        Some((text, Err(_))) => Reply::new().text(text),
    }
}
