//! Histories in each API's shape, from a short notation.
//!
//! `U[go] A[think,use:a] U[res:a,also]` is three messages. `res:a=text` gives a result its text.

use serde_json::{Value, json};
use tool_core::{Api, History};

pub const APIS: [Api; 5] = [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini, Api::Bedrock];

pub fn messages(api: Api, notation: &str) -> Vec<Value> {
    let each = notation.split_whitespace().flat_map(|message| {
        let role = match &message[..1] {
            "U" => "user",
            "A" => "assistant",
            _ => "system",
        };
        let pieces = message[2..message.len() - 1].split(',').filter(|piece| !piece.is_empty());
        assemble(api, role, pieces.map(|piece| block(api, role, piece)).collect())
    });
    each.collect()
}

pub fn history(api: Api, notation: &str) -> History {
    of(api, &messages(api, notation))
}

pub fn of(api: Api, messages: &[Value]) -> History {
    History::parse(api, &serde_json::to_string(messages).unwrap()).unwrap()
}

pub fn values(history: &History) -> Vec<Value> {
    history.messages().iter().map(|json| serde_json::from_str(json).unwrap()).collect()
}

fn block(api: Api, role: &str, piece: &str) -> Value {
    let (kind, rest) = piece.split_once(':').unwrap_or((piece, ""));
    let (id, text) = rest.split_once('=').map_or((rest, format!("result-{rest}")), |(id, text)| (id, text.into()));
    let name = format!("tool_{id}");
    match (kind, api) {
        ("use", Api::Anthropic) => json!({ "type": "tool_use", "id": id, "name": "f", "input": {} }),
        ("use", Api::OpenAiChat) => {
            json!({ "type": "function", "id": id, "function": { "name": "f", "arguments": "{}" } })
        }
        ("use", Api::OpenAiResponses) => {
            json!({ "type": "function_call", "call_id": id, "name": "f", "arguments": "{}" })
        }
        ("use", Api::Gemini) => json!({ "functionCall": { "name": name, "args": {} } }),
        ("use", _) => json!({ "toolUse": { "toolUseId": id, "name": "f", "input": {} } }),
        ("res", Api::Anthropic) => json!({ "type": "tool_result", "tool_use_id": id, "content": text }),
        ("res", Api::OpenAiChat) => json!({ "role": "tool", "tool_call_id": id, "content": text }),
        ("res", Api::OpenAiResponses) => json!({ "type": "function_call_output", "call_id": id, "output": text }),
        ("res", Api::Gemini) => json!({ "functionResponse": { "name": name, "response": { "output": text } } }),
        ("res", _) => json!({ "toolResult": { "toolUseId": id, "content": [{ "text": text }] } }),
        ("think", Api::Anthropic) => json!({ "type": "thinking", "thinking": "hmm", "signature": id }),
        ("think", Api::OpenAiResponses) => json!({ "type": "reasoning", "id": id, "summary": [] }),
        ("think", Api::Gemini) => json!({ "text": "hmm", "thought": true }),
        ("think", Api::Bedrock) => {
            json!({ "reasoningContent": { "reasoningText": { "text": "hmm", "signature": id } } })
        }
        ("server", _) => json!({ "type": "server_tool_use", "id": id, "name": "web_search", "input": {} }),
        ("found", _) => json!({ "type": "web_search_tool_result", "tool_use_id": id, "content": [] }),
        ("compaction", _) => json!({ "type": "compaction", "content": "so far" }),
        (_, Api::Anthropic | Api::OpenAiChat) => json!({ "type": "text", "text": piece }),
        (_, Api::OpenAiResponses) => {
            json!({ "role": role, "content": [{ "type": if role == "assistant" { "output_text" } else { "input_text" }, "text": piece }] })
        }
        _ => json!({ "text": piece }),
    }
}

fn assemble(api: Api, role: &str, blocks: Vec<Value>) -> Vec<Value> {
    match api {
        Api::OpenAiResponses => blocks,
        Api::Gemini => vec![json!({ "role": if role == "assistant" { "model" } else { "user" }, "parts": blocks })],
        Api::OpenAiChat if role == "assistant" => {
            let (calls, texts): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|block| block["type"] == "function");
            let mut message = json!({ "role": role, "content": (!texts.is_empty()).then_some(texts) });
            if !calls.is_empty() {
                message["tool_calls"] = calls.into();
            }
            vec![message]
        }
        Api::OpenAiChat => {
            let message = |block: Value| {
                if block["role"] == "tool" { block } else { json!({ "role": role, "content": [block] }) }
            };
            blocks.into_iter().map(message).collect()
        }
        _ => vec![json!({ "role": role, "content": blocks })],
    }
}
