//! The providers' pairing rules, written apart from the library's own check.

use serde_json::Value;
use tool_core::Api;

pub fn blocks(message: &Value) -> Vec<&Value> {
    let lists = ["content", "parts", "tool_calls"].map(|key| message[key].as_array());
    lists.into_iter().flatten().flatten().collect()
}

/// The ids, or for Gemini the names, of a message's calls and of its results.
fn ids(api: Api, message: &Value) -> (Vec<&str>, Vec<&str>) {
    let (call, result) = match api {
        Api::Anthropic => ("/id", "/tool_use_id"),
        Api::OpenAiChat => ("/id", "/tool_call_id"),
        Api::OpenAiResponses => ("/call_id", "/call_id"),
        Api::Gemini => ("/functionCall/name", "/functionResponse/name"),
        _ => ("/toolUse/toolUseId", "/toolResult/toolUseId"),
    };
    let all: Vec<_> = blocks(message).into_iter().chain([message]).collect();
    let find = |pointer: &str, types: &[&str]| {
        let typed = all.iter().filter(|block| block["type"].as_str().is_none_or(|name| types.contains(&name)));
        typed.filter_map(|block| block.pointer(pointer)?.as_str()).collect()
    };
    (find(call, &["tool_use", "function", "function_call"]), find(result, &["tool_result", "function_call_output"]))
}

/// Whether every call has exactly one result, where the provider wants it, and no result lacks its call.
pub fn is_paired(api: Api, messages: &[Value]) -> bool {
    // Anthropic joins neighbouring messages of one role.
    let join = |run: &[Value]| match run {
        [only] => only.clone(),
        _ => {
            let content = |message: &Value| message["content"].as_array().cloned().unwrap_or(vec![Value::Null]);
            serde_json::json!({ "role": run[0]["role"], "content": run.iter().flat_map(content).collect::<Vec<_>>() })
        }
    };
    let messages: Vec<_> =
        messages.chunk_by(|a, b| api == Api::Anthropic && a["role"] == b["role"]).map(join).collect();
    let (mut open, mut seen): (Vec<&str>, Vec<&str>) = (Vec::new(), Vec::new());
    for message in &messages {
        let (calls, results) = ids(api, message);
        for result in &results {
            let Some(place) = open.iter().position(|call| call == result) else { return false };
            open.remove(place);
        }
        let is_result = |block: &&&Value| block["type"] == "tool_result" || block.get("toolResult").is_some();
        let leading = blocks(message).iter().take_while(is_result).count();
        let has_unique_ids = matches!(api, Api::Anthropic | Api::Bedrock);
        let may_wait = api == Api::OpenAiResponses || message["role"] == "tool";
        if (!open.is_empty() && !may_wait) || (has_unique_ids && leading != results.len()) {
            return false;
        }
        for call in calls {
            let is_legal = !call.is_empty() && call.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            if (has_unique_ids && seen.contains(&call)) || (api == Api::Anthropic && !is_legal) {
                return false;
            }
            seen.push(call);
            open.push(call);
        }
    }
    open.is_empty()
}

pub fn is_thinking(block: &Value) -> bool {
    matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking" | "reasoning"))
        || block.get("reasoningContent").is_some()
}

/// Every piece of text that a user, the model or a tool said, thinking aside.
pub fn said(value: &Value, found: &mut Vec<String>) {
    match value {
        _ if is_thinking(value) => {}
        Value::Array(items) => items.iter().for_each(|item| said(item, found)),
        Value::Object(members) => {
            for (key, member) in members {
                match member.as_str() {
                    Some(text) if ["text", "content", "output", "result"].contains(&key.as_str()) => {
                        found.push(text.trim().into())
                    }
                    _ => said(member, found),
                }
            }
        }
        _ => {}
    }
}
