//! The arguments, results and replies that every contestant gets.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub const MODEL: &str = "claude-sonnet-5-6";
pub const MAX_TOKENS: u32 = 16_000;
pub const QUESTION: &str = "Read every page.";
pub const ANSWER: &str = "I have read them all.";

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    customer: String,
    lines: Vec<Line>,
}

#[derive(Deserialize, JsonSchema)]
struct Line {
    sku: String,
    quantity: u32,
    price: f64,
    speed: Speed,
    tags: Vec<String>,
    note: Option<String>,
    to: Address,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Speed {
    Standard,
    Express,
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    city: String,
    floor: u8,
}

impl Order {
    /// Depends on every field, so that equal results mean equal decoding.
    pub fn total(&self) -> String {
        let weigh = |line: &Line| {
            let texts = line.sku.len() + line.to.city.len() + line.note.as_ref().map_or(0, String::len);
            let numbers = line.quantity as usize * line.price as usize + line.speed as usize + line.to.floor as usize;
            texts + numbers + line.tags.len()
        };
        (self.customer.len() + self.lines.iter().map(weigh).sum::<usize>()).to_string()
    }
}

/// The arguments of `place`, of about this size. `quantity` is the JSON of each line's quantity.
pub fn order(bytes: usize, quantity: &str) -> String {
    let line = |index: usize| {
        let (speed, floor) = (["standard", "express"][index % 2], index % 10);
        format!(
            r#"{{"sku":"KT-{index:05}","quantity":{quantity},"price":19.95,"speed":"{speed}","tags":["kitchen","gift"],"note":"Ring twice, then leave it by the door","to":{{"city":"Lisbon","floor":{floor}}}}}"#
        )
    };
    let lines: Vec<_> = (0..bytes / line(0).len()).map(line).collect();
    format!(r#"{{"order":{{"customer":"Ada Lovelace","lines":[{}]}}}}"#, lines.join(","))
}

/// A result of 1 KB.
pub fn page(number: u32) -> String {
    format!("Page {number:04}.\n") + &"The kettle left the depot on Monday, and should arrive on Friday.\n".repeat(15)
}

pub fn tool_use(id: usize, name: &str, input: Value) -> Value {
    json!({ "type": "tool_use", "id": format!("toolu_{id:06}"), "name": name, "input": input })
}

/// An Anthropic reply with these calls, or with the final answer if there are none.
pub fn reply(calls: &[Value]) -> String {
    let (content, stop_reason) = match calls {
        [] => (json!([{ "type": "text", "text": ANSWER }]), "end_turn"),
        _ => (json!(calls), "tool_use"),
    };
    let usage = json!({ "input_tokens": 100, "output_tokens": 20 });
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": MODEL,
        "content": content, "stop_reason": stop_reason, "stop_sequence": null, "usage": usage,
    })
    .to_string()
}

/// The replies of a run: a call to `fetch` in each turn but the last.
pub fn replies(turns: usize) -> Vec<String> {
    let calls = (1..turns).map(|turn| reply(&[tool_use(turn, "fetch", json!({ "number": turn }))]));
    calls.chain([reply(&[])]).collect()
}

/// The text of each result among Anthropic messages.
pub fn results(messages: &Value) -> Vec<&str> {
    let blocks = messages.as_array().into_iter().flatten().filter_map(|message| message["content"].as_array());
    let contents = blocks.flatten().filter(|block| block["type"] == "tool_result").map(|block| &block["content"]);
    contents.filter_map(|content| content.as_str().or(content[0]["text"].as_str())).collect()
}

/// Whether these messages hold every result of a run of `replies(turns)`, in order.
pub fn has_every_page(messages: &Value, turns: usize) -> bool {
    results(messages).into_iter().eq((1..turns as u32).map(page))
}
