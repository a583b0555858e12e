//! Telling when a damaged stream is one that a sound server sends for other calls.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tool_core::Api;

use super::edits::piece_place;
use crate::judge;
use crate::shapes::{list, word};

/// Why no client could see the damage, if none could.
pub fn reason(api: Api, original: &[Value], damaged: &[Value]) -> Option<&'static str> {
    let (before, after) = (calls(api, original)?, calls(api, damaged)?);
    let names = |calls: &[(String, Value)]| calls.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    let changed = before.iter().zip(&after).any(|(old, new)| old != new && new.1.is_object());
    let announces_calls = |event: &Value| {
        event["delta"]["stop_reason"] == "tool_use" || event["choices"][0]["finish_reason"] == "tool_calls"
    };
    if after.is_empty() && damaged.iter().any(announces_calls) {
        None
    } else if after.len() < before.len() && after.iter().all(|call| before.contains(call)) {
        Some("left out: a call without a trace")
    } else {
        (names(&before) == names(&after) && changed).then_some("left out: other valid arguments")
    }
}

/// The arguments that a tool gets, where `null` stands for none.
pub fn as_run(arguments: Value) -> Value {
    if arguments.is_null() { json!({}) } else { arguments }
}

/// The calls of a stream, read by index alone. `None` if it breaks its API's rules, which a client can see.
fn calls(api: Api, events: &[Value]) -> Option<Vec<(String, Value)>> {
    let mut calls = BTreeMap::<u64, (String, String)>::new();
    match api {
        Api::Anthropic => {
            let (mut count, mut open) = (0, None);
            for event in events.iter().filter(|event| event["index"].is_u64()) {
                let index = event["index"].as_u64()?;
                if event["type"] == "content_block_start" {
                    (index == count && open.replace(index).is_none()).then_some(())?;
                    count += 1;
                }
                (open == Some(index)).then_some(())?;
                if event["content_block"]["type"] == "tool_use" {
                    calls.insert(index, (word(&event["content_block"]["name"]).into(), String::new()));
                } else if event["type"] == "content_block_stop" {
                    open = None;
                } else if let Some((call, piece)) = calls.get_mut(&index).zip(event.pointer(piece_place(api))) {
                    call.1 += word(piece);
                }
            }
        }
        Api::OpenAiChat => {
            for piece in events.iter().flat_map(|event| list(&event["choices"][0]["delta"]["tool_calls"])) {
                let (index, name) = (piece["index"].as_u64()?, word(&piece["function"]["name"]));
                if !name.is_empty() && calls.insert(index, (name.into(), String::new())).is_some() {
                    return None;
                }
                calls.get_mut(&index)?.1 += word(&piece["function"]["arguments"]);
            }
        }
        Api::Gemini => {
            let parts = events.iter().flat_map(|event| list(&event["candidates"][0]["content"]["parts"]));
            let calls = parts.filter_map(|part| part.get("functionCall"));
            return Some(calls.map(|call| (word(&call["name"]).into(), call["args"].clone())).collect());
        }
        // Responses numbers its events and states each call several times.
        _ => return None,
    }
    Some(calls.into_values().map(|(name, arguments)| (name, as_run(judge::arguments(&arguments)))).collect())
}
