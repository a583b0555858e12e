//! What a recorded reply says, worked out with `serde_json` alone.

use serde_json::{Value, json};
use tool_core::Api;

use crate::shapes::{list, pick, word};

pub struct Expected {
    /// Each call's name and arguments.
    pub calls: Vec<(String, Value)>,
    pub text: String,
    pub is_cut: bool,
    /// Input, output and cached tokens.
    pub usage: [u64; 3],
    /// The blocks, items or parts to be sent back; for Chat, the one message.
    pub turn: Vec<Value>,
}

pub fn events(record: &Value) -> Vec<Value> {
    let Some(stream) = record["stream"].as_str() else { return vec![record["reply"].clone()] };
    let data = stream.lines().filter_map(|line| line.strip_prefix("data:")).filter(|data| data.trim() != "[DONE]");
    data.map(|data| serde_json::from_str(data).unwrap()).collect()
}

pub fn expected(api: Api, record: &Value) -> Expected {
    pick(api, [anthropic, chat, responses, gemini])(&events(record))
}

/// The words with which a Chat reply refuses, if it does.
pub fn refusal(record: &Value) -> String {
    let words = |choice: &Value| word(&choice.get("delta").unwrap_or(&choice["message"])["refusal"]).to_owned();
    events(record).iter().map(|event| words(&event["choices"][0])).collect()
}

/// Arguments as a value. Those that do not parse stay text.
pub fn arguments(text: &str) -> Value {
    serde_json::from_str(if text.is_empty() { "{}" } else { text }).unwrap_or(json!(text))
}

/// A turn with neighbouring pieces of the same text joined, since where a stream cuts text means nothing.
pub fn joined(pieces: &[Value]) -> Vec<Value> {
    let kind = |piece: &Value| {
        let mut rest = piece.as_object()?.clone();
        rest.remove("text").filter(|_| rest.keys().all(|key| key == "thought")).map(|_| rest)
    };
    let mut all: Vec<Value> = Vec::new();
    for piece in pieces.iter().filter(|piece| **piece != json!({ "text": "" })) {
        match all.last_mut() {
            Some(last) if kind(piece).is_some() && kind(piece) == kind(last) => {
                append(&mut last["text"], &piece["text"])
            }
            _ => all.push(piece.clone()),
        }
    }
    all
}

fn append(text: &mut Value, more: &Value) {
    *text = json!(format!("{}{}", word(text), word(more)));
}

fn push(items: &mut Value, item: &Value) {
    *items = json!([list(items), std::slice::from_ref(item)].concat());
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}

/// The sum of the last counts that the events give at these places.
fn count(events: &[Value], places: &[&str]) -> u64 {
    let last = |place: &&str| {
        let bodies = events.iter().flat_map(|event| [event, &event["message"], &event["response"]]);
        bodies.rev().find_map(|body| body.pointer(place)?.as_u64())
    };
    places.iter().filter_map(last).sum()
}

fn anthropic(events: &[Value]) -> Expected {
    let mut turn = list(&events[0]["content"]).to_vec();
    for event in events {
        turn.extend(event.get("content_block").cloned());
        let Some(index) = event["index"].as_u64() else { continue };
        let block = &mut turn[index as usize];
        for (key, piece) in members(&event["delta"]).filter(|(key, _)| *key != "type") {
            if key == "citation" { push(&mut block["citations"], piece) } else { append(&mut block[key], piece) }
        }
        if event["type"] == "content_block_stop"
            && let Some(input) = block.as_object_mut().unwrap().remove("partial_json")
        {
            block["input"] = arguments(word(&input));
        }
    }
    let of_type = |name: &'static str| turn.iter().filter(move |block| block["type"] == name);
    let cached = "/usage/cache_read_input_tokens";
    Expected {
        calls: of_type("tool_use").map(|call| (word(&call["name"]).into(), call["input"].clone())).collect(),
        text: of_type("text").map(|block| word(&block["text"])).collect(),
        is_cut: events.iter().any(|event| event.get("delta").unwrap_or(event)["stop_reason"] == "max_tokens"),
        usage: [
            count(events, &["/usage/input_tokens", cached, "/usage/cache_creation_input_tokens"]),
            count(events, &["/usage/output_tokens"]),
            count(events, &[cached]),
        ],
        turn: turn
            .iter()
            .filter(|block| block["type"] != "text" || !word(&block["text"]).trim().is_empty())
            .cloned()
            .collect(),
    }
}

/// Adds a piece to the last of a list if it has the same index and type, and starts an item otherwise.
fn extend(items: &mut Value, piece: &Value) {
    let is_same = |last: &&mut Value| {
        last["index"] == piece["index"] && piece.get("type").is_none_or(|kind| last["type"] == *kind)
    };
    let Some(last) = items.as_array_mut().and_then(|items| items.last_mut()).filter(is_same) else {
        return push(items, piece);
    };
    for place in ["/text", "/function/arguments"] {
        piece.pointer(place).into_iter().for_each(|more| append(last.pointer_mut(place).unwrap(), more));
    }
    piece.get("signature").into_iter().for_each(|signature| last["signature"] = signature.clone());
}

fn chat(events: &[Value]) -> Expected {
    let mut message = events[0]["choices"][0].get("message").cloned().unwrap_or(json!({}));
    for (key, piece) in events.iter().flat_map(|event| members(&event["choices"][0]["delta"])) {
        match piece {
            _ if key == "role" || key == "channel" => {}
            Value::Array(pieces) => pieces.iter().for_each(|piece| extend(&mut message[key], piece)),
            _ => append(&mut message[key], piece),
        }
    }
    message["role"] = json!("assistant");
    let mut calls = Vec::new();
    for call in message["tool_calls"].as_array_mut().into_iter().flatten() {
        let sent = word(&call["function"]["arguments"]).to_owned();
        calls.push((word(&call["function"]["name"]).into(), arguments(&sent)));
        call["type"] = json!("function");
        if !serde_json::from_str::<Value>(&sent).is_ok_and(|sent| sent.is_object()) {
            call["function"]["arguments"] = json!("{}");
        }
        if events[0]["choices"][0].get("message").is_none() {
            call.as_object_mut().unwrap().remove("index");
        }
    }
    if calls.is_empty() {
        message.as_object_mut().unwrap().remove("tool_calls");
    }
    let text = word(&message["content"]).to_owned();
    Expected {
        turn: if calls.is_empty() && text.trim().is_empty() { vec![] } else { vec![without_nulls(&message)] },
        is_cut: events.iter().any(|event| event["choices"][0]["finish_reason"] == "length"),
        usage: ["/usage/prompt_tokens", "/usage/completion_tokens", "/usage/prompt_tokens_details/cached_tokens"]
            .map(|place| count(events, &[place])),
        calls,
        text,
    }
}

/// A Chat message without the members that say nothing.
pub fn without_nulls(message: &Value) -> Value {
    members(message)
        .filter(|(_, value)| **value != json!([]))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn responses(events: &[Value]) -> Expected {
    let finished =
        events.iter().filter(|event| event["type"] == "response.output_item.done").map(|event| &event["item"]);
    let mut turn: Vec<_> = list(&events[0]["output"]).iter().chain(finished).cloned().collect();
    while turn.pop_if(|item| item["type"] == "reasoning").is_some() {}
    let mut calls = Vec::new();
    for call in turn.iter_mut().filter(|item| item["type"] == "function_call") {
        let sent = arguments(word(&call["arguments"]));
        if !sent.is_object() {
            call["arguments"] = json!("{}");
        }
        calls.push((word(&call["name"]).into(), sent));
    }
    let messages = turn.iter().filter(|item| item["type"] == "message");
    Expected {
        text: messages.flat_map(|message| list(&message["content"])).map(|part| word(&part["text"])).collect(),
        is_cut: events.iter().any(|event| event.get("response").unwrap_or(event)["status"] == "incomplete"),
        usage: ["/usage/input_tokens", "/usage/output_tokens", "/usage/input_tokens_details/cached_tokens"]
            .map(|place| count(events, &[place])),
        calls,
        turn,
    }
}

fn gemini(events: &[Value]) -> Expected {
    let parts: Vec<_> =
        events.iter().flat_map(|event| list(&event["candidates"][0]["content"]["parts"])).cloned().collect();
    let calls = parts.iter().filter_map(|part| part.get("functionCall"));
    let last = &events[events.len() - 1..];
    let total = count(last, &["/usageMetadata/totalTokenCount"]);
    let input = count(last, &["/usageMetadata/promptTokenCount", "/usageMetadata/toolUsePromptTokenCount"]);
    let says_something = parts.iter().any(|part| part["thought"] != true && part["text"] != "");
    Expected {
        calls: calls.map(|call| (word(&call["name"]).into(), call["args"].clone())).collect(),
        text: parts.iter().filter(|part| part["thought"] != true).map(|part| word(&part["text"])).collect(),
        is_cut: last[0]["candidates"][0]["finishReason"] == "MAX_TOKENS",
        usage: [input, total - input, count(last, &["/usageMetadata/cachedContentTokenCount"])],
        turn: if says_something { joined(&parts) } else { vec![] },
    }
}
