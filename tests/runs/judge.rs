//! Pairs calls with results by each API's rules, using nothing of the library.

use serde_json::Value;

/// A call and its result.
#[derive(Debug)]
pub struct Pair {
    pub name: String,
    /// Without the mark that stands for an error flag in OpenAI's APIs.
    pub text: String,
    pub is_error: bool,
}

enum Item {
    Call { id: Value, name: String },
    Result { id: Value, text: String, is_error: bool },
    Assistant,
    User,
}

/// The history in a request's body.
pub fn history(request: &Value) -> &Value {
    ["messages", "input", "contents"].iter().find_map(|key| request.get(key)).expect("a history")
}

/// Every call of a history, in order. Panics unless each is answered once, at once and in call order.
pub fn pairs(history: &Value) -> Vec<Pair> {
    let (mut open, mut pairs, mut answering) = (std::collections::VecDeque::new(), Vec::new(), false);
    for message in list(history) {
        for item in items(message) {
            match item {
                Item::Call { .. } | Item::Assistant if answering => panic!("a turn is half answered in {history}"),
                Item::Call { id, name } => {
                    assert!(id.is_null() || open.iter().all(|(other, _)| *other != id), "{id} twice in {history}");
                    open.push_back((id, name));
                }
                Item::Assistant => {}
                Item::User => assert!(open.is_empty(), "the user speaks before a result in {history}"),
                Item::Result { id, text, is_error } => {
                    let (wanted, name) = open.pop_front().unwrap_or_else(|| panic!("a stray result in {history}"));
                    assert_eq!(id, wanted, "in {history}");
                    assert!(!text.trim().is_empty(), "a blank result in {history}");
                    pairs.push(Pair { name, text, is_error });
                    answering = !open.is_empty();
                }
            }
        }
        assert!(message["role"] != "user" || open.is_empty(), "results are split over messages in {history}");
    }
    assert!(open.is_empty(), "a call has no result in {history}");
    pairs
}

fn items(message: &Value) -> Vec<Item> {
    let marked = |id: &Value, content: &Value| {
        let text = text(content);
        let error = text.strip_prefix("Error: ");
        Item::Result { id: id.clone(), is_error: error.is_some(), text: error.unwrap_or(&text).into() }
    };
    let call = |id: &Value, call: &Value| Item::Call { id: id.clone(), name: text(&call["name"]) };
    let speaker = || if message["role"] == "user" { Item::User } else { Item::Assistant };
    if message["role"] == "tool" {
        return vec![marked(&message["tool_call_id"], &message["content"])];
    } else if message["type"] == "function_call_output" {
        return vec![marked(&message["call_id"], &message["output"])];
    } else if message["type"] == "function_call" {
        return vec![call(&message["call_id"], message)];
    }
    let blocks = list(&message["content"]).iter().chain(list(&message["parts"])).map(|block| {
        if block["type"] == "tool_use" {
            call(&block["id"], block)
        } else if block["type"] == "tool_result" {
            let is_error = block["is_error"] == true;
            Item::Result { id: block["tool_use_id"].clone(), text: text(&block["content"]), is_error }
        } else if let Some(inner) = block.get("functionCall") {
            call(&inner["id"], inner)
        } else if let Some(inner) = block.get("functionResponse") {
            let error = inner["response"].get("error");
            let text = text(error.unwrap_or(&inner["response"]["output"]));
            Item::Result { id: inner["id"].clone(), text, is_error: error.is_some() }
        } else {
            speaker()
        }
    });
    let calls = list(&message["tool_calls"]).iter().map(|entry| call(&entry["id"], &entry["function"]));
    let items: Vec<_> = blocks.chain(calls).collect();
    if items.is_empty() { vec![speaker()] } else { items }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    let blocks = || list(value).iter().filter_map(|block| block["text"].as_str()).collect();
    value.as_str().map_or_else(blocks, String::from)
}

mod tests {
    use serde_json::json;

    #[test]
    fn broken_histories_are_caught() {
        let calls = json!({ "role": "assistant", "tool_calls": [{ "id": "a" }, { "id": "b" }] });
        let [a, b] = ["a", "b"].map(|id| json!({ "role": "tool", "tool_call_id": id, "content": "ok" }));
        let user = json!({ "role": "user", "content": "hi" });
        assert_eq!(super::pairs(&json!([user, calls, a, b])).len(), 2);
        for broken in [json!([calls, a]), json!([calls, b, a]), json!([calls, a, user, b]), json!([calls, a, b, b])] {
            assert!(std::panic::catch_unwind(|| super::pairs(&broken)).is_err(), "{broken}");
        }
    }
}
