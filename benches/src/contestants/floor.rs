//! What a person would write by hand, without checks and with them.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tool_core::Dialect;

use super::{Call, ours};
use crate::replay::Replay;
use crate::timing::Case;
use crate::workload::{MAX_TOKENS, MODEL, QUESTION};

include!(concat!(env!("OUT_DIR"), "/floor.rs"));

pub async fn text(name: &str, arguments: &str) -> String {
    dispatch(name, arguments).await.unwrap()
}

pub fn call(call: Call<'_>) -> Case<'_> {
    let work = async move || {
        let (name, arguments) = call.input();
        dispatch(name, arguments).await
    };
    Case::new(work, |text| assert_eq!(text.unwrap(), call.expected))
}

/// Validates against the schema that we list, so that both sides check the same things.
pub fn validated_call(call: Call<'_>) -> Case<'_> {
    let list = serde_json::to_value(ours::all_tools().only(&[call.name]).unwrap().definitions(Dialect::Mcp)).unwrap();
    let validator = jsonschema::validator_for(&list[0]["inputSchema"]).unwrap();
    let work = async move || {
        let (name, arguments) = call.input();
        let value: Value = serde_json::from_str(arguments).unwrap();
        assert!(validator.is_valid(&value));
        match name {
            "add" => add(serde_json::from_value(value).unwrap()).await,
            _ => place(serde_json::from_value(value).unwrap()).await,
        }
    };
    Case::new(work, |text| assert_eq!(text, call.expected))
}

#[derive(serde::Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
}

#[derive(serde::Deserialize)]
struct Block<'a> {
    id: Option<&'a str>,
    name: Option<&'a str>,
    input: Option<&'a RawValue>,
    text: Option<String>,
}

/// A loop that trusts each reply to hold one block.
pub fn agent(replay: Arc<Replay>) -> impl AsyncFn() -> String {
    let tools = ours::all_tools().only(&["fetch"]).unwrap().definitions(Dialect::Anthropic);
    let head = format!(r#"{{"model":"{MODEL}","max_tokens":{MAX_TOKENS},"tools":{},"messages":["#, tools.as_json());
    async move || {
        let mut body = format!(r#"{head}{{"role":"user","content":"{QUESTION}"}}"#);
        loop {
            let reply = replay.answer([&body, "]}"].concat().into());
            let Reply { content } = serde_json::from_str(&reply).unwrap();
            let [block]: [Block; 1] = serde_json::from_str(content.get()).unwrap();
            let (Some(id), Some(name), Some(input)) = (block.id, block.name, block.input) else {
                return block.text.unwrap();
            };
            let result = serde_json::to_string(&text(name, input.get()).await).unwrap();
            body.extend([r#",{"role":"assistant","content":"#, content.get(), r#"},{"role":"user","content":["#]);
            body.extend([r#"{"type":"tool_result","tool_use_id":""#, id, r#"","content":"#, &result, "}]}"]);
        }
    }
}
