//! A reply as the events of a stream. Only the last one says that it is complete.

use serde_json::{Value, json};
use tool_core::Api;

use crate::judge::list;

pub fn events(api: Api, body: &Value) -> Vec<Value> {
    match api {
        Api::Anthropic => anthropic(body),
        Api::OpenAiChat => chat(body),
        Api::OpenAiResponses => responses(body),
        _ => gemini(body),
    }
}

/// The input and output tokens that a body or an event reports for its reply so far.
pub fn tokens(value: &Value) -> Option<[u64; 2]> {
    let usage =
        ["/usage", "/message/usage", "/response/usage", "/usageMetadata"].iter().find_map(|at| value.pointer(at))?;
    let names = [
        ["input_tokens", "prompt_tokens", "promptTokenCount"],
        ["output_tokens", "completion_tokens", "candidatesTokenCount"],
    ];
    Some(names.map(|names| names.iter().find_map(|name| usage[name].as_u64()).unwrap()))
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.len() / 2).into()
}

fn anthropic(body: &Value) -> Vec<Value> {
    let usage = json!({ "input_tokens": body["usage"]["input_tokens"], "output_tokens": 0 });
    let message = json!({ "role": "assistant", "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, block) in list(&body["content"]).iter().enumerate() {
        let mut start = block.clone();
        let input = start.get_mut("input").map(|input| std::mem::replace(input, json!({})));
        let text = start.get_mut("text").map(|text| std::mem::replace(text, json!("")));
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        if let Some(text) = text {
            events.extend(halves(text.as_str().unwrap()).map(|half| {
                json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta", "text": half } })
            }));
        }
        if let Some(input) = input {
            events.extend(halves(&input.as_str().map_or_else(|| input.to_string(), String::from)).map(|half| {
                let delta = json!({ "type": "input_json_delta", "partial_json": half });
                json!({ "type": "content_block_delta", "index": index, "delta": delta })
            }));
        }
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = json!({ "stop_reason": body["stop_reason"] });
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": body["usage"] }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn chat(body: &Value) -> Vec<Value> {
    let choice = &body["choices"][0];
    let mut deltas = vec![json!({ "role": "assistant", "content": choice["message"]["content"] })];
    for (index, call) in list(&choice["message"]["tool_calls"]).iter().enumerate() {
        let [first, second] = halves(call["function"]["arguments"].as_str().unwrap());
        let function = json!({ "name": call["function"]["name"], "arguments": first });
        let pieces = [
            json!({ "index": index, "id": call["id"], "type": "function", "function": function }),
            json!({ "index": index, "function": { "arguments": second } }),
        ];
        deltas.extend(pieces.map(|piece| json!({ "tool_calls": [piece] })));
    }
    let last =
        json!({ "choices": [{ "delta": {}, "finish_reason": choice["finish_reason"] }], "usage": body["usage"] });
    deltas.iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).chain([last]).collect()
}

fn responses(body: &Value) -> Vec<Value> {
    let done = |(index, item)| json!({ "type": "response.output_item.done", "output_index": index, "item": item });
    let last = json!({ "type": format!("response.{}", body["status"].as_str().unwrap()), "response": body });
    list(&body["output"]).iter().enumerate().map(done).chain([last]).collect()
}

fn gemini(body: &Value) -> Vec<Value> {
    let candidate = &body["candidates"][0];
    let event = |part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] });
    let end = json!({ "finishReason": candidate["finishReason"] });
    let last = json!({ "candidates": [end], "usageMetadata": body["usageMetadata"] });
    list(&candidate["content"]["parts"]).iter().map(event).chain([last]).collect()
}
