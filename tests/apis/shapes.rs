//! Replies, streams and requests in each API's shape.

use serde_json::{Value, json};
use tool_core::Api::{self, Anthropic, Gemini, OpenAiChat, OpenAiResponses};

pub const APIS: [Api; 4] = [Anthropic, OpenAiChat, OpenAiResponses, Gemini];
pub const SUM: &str = r#"{"a":2,"b":3}"#;

/// Each API, without and with streaming.
pub fn ways() -> impl Iterator<Item = (Api, bool)> {
    APIS.into_iter().flat_map(|api| [(api, false), (api, true)])
}

/// The one for this API, of four in the order of `APIS`.
pub fn pick<T>(api: Api, four: [T; 4]) -> T {
    APIS.into_iter().zip(four).find(|(each, _)| *each == api).unwrap().1
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A finished reply with text and calls, each an id, a name and arguments. It used 10 tokens and 5.
pub fn reply(api: Api, text: &str, calls: &[(&str, &str, &str)]) -> Value {
    let calls = calls.iter().map(|(id, name, text)| {
        let object = serde_json::from_str(text).unwrap_or(json!(text));
        pick(
            api,
            [
                json!({ "type": "tool_use", "id": id, "name": name, "input": object }),
                json!({ "type": "function", "id": id, "function": { "name": name, "arguments": text } }),
                json!({ "type": "function_call", "call_id": id, "name": name, "arguments": text }),
                json!({ "functionCall": { "id": id, "name": name, "args": object } }),
            ],
        )
    });
    let calls: Vec<_> = calls.collect();
    let after = |first: Value| [&[first], &calls[..]].concat();
    let [stop, finish] = if calls.is_empty() { ["end_turn", "stop"] } else { ["tool_use", "tool_calls"] };
    let message =
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
    let usage = json!({ "input_tokens": 10, "output_tokens": 5 });
    pick(
        api,
        [
            json!({ "content": after(json!({ "type": "text", "text": text })), "stop_reason": stop, "usage": usage }),
            json!({
                "choices": [{ "message": { "role": "assistant", "content": text, "tool_calls": calls }, "finish_reason": finish }],
                "usage": { "prompt_tokens": 10, "completion_tokens": 5 },
            }),
            json!({ "output": after(message), "status": "completed", "usage": usage }),
            json!({
                "candidates": [{ "content": { "role": "model", "parts": after(json!({ "text": text })) }, "finishReason": "STOP" }],
                "usageMetadata": { "promptTokenCount": 10, "candidatesTokenCount": 5 },
            }),
        ],
    )
}

pub fn done(api: Api) -> Value {
    reply(api, "Done.", &[])
}

pub fn call(api: Api) -> Value {
    reply(api, "Adding.", &[("id1", "add", SUM)])
}

/// Where a reply holds the assistant's turn.
pub fn turn(api: Api, reply: &mut Value) -> &mut Value {
    reply.pointer_mut(pick(api, ["/content", "/choices/0/message", "/output", "/candidates/0/content/parts"])).unwrap()
}

/// The reply with another stop reason. For Responses that is a status, or why it is `incomplete`.
pub fn stopped(api: Api, mut reply: Value, reason: &str) -> Value {
    let place = pick(api, ["/stop_reason", "/choices/0/finish_reason", "/status", "/candidates/0/finishReason"]);
    *reply.pointer_mut(place).unwrap() = json!(reason);
    if api == OpenAiResponses && !["failed", "cancelled", "queued", "in_progress"].contains(&reason) {
        (reply["status"], reply["incomplete_details"]) = (json!("incomplete"), json!({ "reason": reason }));
    }
    reply
}

pub fn cut_off(api: Api, reply: Value) -> Value {
    stopped(api, reply, pick(api, ["max_tokens", "length", "max_output_tokens", "MAX_TOKENS"]))
}

/// The reply with signed thinking in front.
pub fn thoughtful(api: Api, mut reply: Value) -> Value {
    let thinking = pick(
        api,
        [
            json!({ "type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk" }),
            json!("Let me see."),
            json!({ "type": "reasoning", "id": "rs_1", "summary": [{ "text": "Let me see." }], "encrypted_content": "c2lnbmVk" }),
            json!({ "text": "Let me see.", "thought": true }),
        ],
    );
    match turn(api, &mut reply) {
        Value::Array(blocks) => blocks.insert(0, thinking),
        message => message["reasoning_content"] = thinking,
    }
    reply
}

pub fn messages(api: Api, request: &Value) -> &[Value] {
    list(&request[pick(api, ["messages", "messages", "input", "contents"])])
}

/// The id and the value of each member that is found at one of these places in a message or a block.
fn find(messages: &[Value], id: &str, values: &[&str]) -> Vec<(String, Value)> {
    let within = |message| {
        ["content", "parts", "tool_calls"]
            .into_iter()
            .flat_map(move |key| list(Value::get(message, key).unwrap_or(&Value::Null)))
    };
    let all = messages.iter().flat_map(|message| within(message).chain([message]));
    all.filter_map(|item| {
        Some((word(item.pointer(id)?).into(), values.iter().find_map(|place| item.pointer(place))?.clone()))
    })
    .collect()
}

/// Each call's id and name.
pub fn calls(api: Api, messages: &[Value]) -> Vec<(String, Value)> {
    find(
        messages,
        pick(api, ["/id", "/id", "/call_id", "/functionCall/id"]),
        &["/name", "/function/name", "/functionCall/name"],
    )
}

/// Each result's id and content.
pub fn results(api: Api, messages: &[Value]) -> Vec<(String, Value)> {
    let id = pick(api, ["/tool_use_id", "/tool_call_id", "/call_id", "/functionResponse/id"]);
    find(
        messages,
        id,
        &["/content", "/output", "/functionResponse/response/output", "/functionResponse/response/error"],
    )
}

/// The events in which a provider would stream this reply, with strings in pieces of three characters.
pub fn events(api: Api, reply: &Value) -> Vec<Value> {
    let mut rest = reply.clone();
    let turn = turn(api, &mut rest).take();
    pick(api, [anthropic, chat, responses, gemini])(&turn, rest)
}

fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(3).map(String::from_iter).collect()
}

fn anthropic(blocks: &Value, mut rest: Value) -> Vec<Value> {
    let usage = rest["usage"].take();
    let mut first = usage.clone();
    first["output_tokens"] = json!(1);
    let start = json!({ "type": "message_start", "message": { "role": "assistant", "content": [], "usage": first } });
    let mut events = vec![start, json!({ "type": "ping" })];
    for (index, block) in list(blocks).iter().enumerate() {
        let (mut block, mut deltas) = (block.clone(), Vec::new());
        for key in ["text", "thinking", "signature", "input"] {
            let Some(value) = block.get_mut(key) else { continue };
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let (kind, key, empty) =
                if key == "input" { ("input_json", "partial_json", json!({})) } else { (key, key, json!("")) };
            deltas.extend(pieces(&text).iter().map(|piece| json!({ "type": format!("{kind}_delta"), key: piece })));
            *value = empty;
        }
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "output_tokens": usage["output_tokens"] });
    events
        .extend([json!({ "type": "message_delta", "delta": rest, "usage": usage }), json!({ "type": "message_stop" })]);
    events
}

pub fn chat_delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })
}

fn chat(message: &Value, rest: Value) -> Vec<Value> {
    let mut deltas = Vec::new();
    for (key, value) in message.as_object().unwrap().iter().filter(|(key, _)| *key != "tool_calls") {
        match value.as_str().filter(|_| key != "role") {
            Some(text) => deltas.extend(pieces(text).iter().map(|piece| json!({ key: piece }))),
            None => deltas.push(json!({ key: value })),
        }
    }
    for (index, call) in list(&message["tool_calls"]).iter().enumerate() {
        let mut call = call.clone();
        let arguments = std::mem::replace(&mut call["function"]["arguments"], json!(""));
        call["index"] = json!(index);
        let more = pieces(word(&arguments))
            .into_iter()
            .map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        deltas.extend([call].into_iter().chain(more).map(|call| json!({ "tool_calls": [call] })));
    }
    deltas.into_iter().map(chat_delta).chain([rest]).collect()
}

fn responses(items: &Value, rest: Value) -> Vec<Value> {
    let mut events =
        vec![json!({ "type": "response.created", "response": { "status": "in_progress", "error": null } })];
    for (index, item) in list(items).iter().enumerate() {
        for (key, kind) in
            [("summary", "response.reasoning_summary_text.delta"), ("content", "response.output_text.delta")]
        {
            events.extend(
                pieces(word(&item[key][0]["text"])).iter().map(|piece| json!({ "type": kind, "delta": piece })),
            );
        }
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let status = Some(word(&rest["status"])).filter(|status| ["completed", "failed"].contains(status));
    events.push(json!({ "type": format!("response.{}", status.unwrap_or("incomplete")), "response": rest }));
    events
}

fn gemini(parts: &Value, rest: Value) -> Vec<Value> {
    let split = list(parts).iter().flat_map(|part| match part["text"].as_str() {
        Some(text) if part.get("thoughtSignature").is_none() => {
            let with_text = |piece| {
                let mut part = part.clone();
                part["text"] = json!(piece);
                part
            };
            pieces(text).into_iter().map(with_text).collect()
        }
        _ => vec![part.clone()],
    });
    split
        .map(|part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] }))
        .chain([rest])
        .collect()
}
