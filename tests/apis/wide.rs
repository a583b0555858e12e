//! Replies with very many keys or blocks. A test that fails here may hang.

use serde_json::{Value, json};
use tool_core::{Api, End, Toolset};

use crate::rig::{Rig, question};
use crate::server::Response;
use crate::shapes::{chat_delta, done, events, list};

fn keys(value: &str) -> Value {
    (0..100_000).map(|index| (format!("k{index}"), value)).collect()
}

#[tokio::test]
async fn a_reply_with_too_many_blocks_is_refused_naming_the_limit() {
    let many = vec![json!({}); 100_001];
    let parts = json!({ "candidates": [{ "content": { "parts": many }, "finishReason": "STOP" }] });
    let calls: Vec<_> = (0..100_001).map(|index| json!({ "index": index })).collect();
    let pieces = |size| calls.chunks(size).map(|calls| chat_delta(json!({ "tool_calls": calls }))).collect::<Vec<_>>();
    let cases = [
        (Api::Anthropic, false, Response::json(200, json!({ "content": many }))),
        (Api::OpenAiChat, false, Response::json(200, json!({ "choices": [{ "message": { "tool_calls": many } }] }))),
        (Api::OpenAiResponses, false, Response::json(200, json!({ "output": many }))),
        (Api::Gemini, false, Response::json(200, &parts)),
        (Api::Gemini, true, Response::events(&[parts])),
        (Api::OpenAiChat, true, Response::events(&pieces(200_000))),
        (Api::OpenAiChat, true, Response::events(&pieces(1_000))),
    ];
    for (api, stream, response) in cases {
        let mut rig = Rig::new(api, stream).await;
        let error = rig.run_on([response]).await.into_text().unwrap_err().to_string();
        assert_eq!(error, "the reply cannot be read: it is over the limit of 100000 blocks or calls");
        assert_eq!(rig.conversation, question(api));
    }
    let most = json!({ "content": many[1..], "stop_reason": "end_turn" });
    let answer = Toolset::new().answer(Api::Anthropic, &most).await.unwrap();
    assert_eq!(list(&answer.turn[0]["content"]).len(), 100_000);
}

#[tokio::test]
async fn each_key_of_a_wide_delta_joins_its_own_in_the_block() {
    let mut rig = Rig::new(Api::Anthropic, true).await;
    let stream = [
        json!({ "type": "message_start", "message": keys("a") }),
        json!({ "type": "content_block_start", "content_block": keys("a") }),
        json!({ "type": "content_block_delta", "delta": keys("b") }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": keys("a") }),
        json!({ "type": "message_stop" }),
    ];
    assert!(matches!(rig.run_on([Response::events(&stream)]).await.end, End::Done));
    let stored: Value = serde_json::from_str(&rig.conversation.to_json()).unwrap();
    assert!(stored[1]["content"] == json!([keys("ab")]));
}

#[tokio::test]
async fn a_wide_candidate_is_answered() {
    let mut candidate = keys("a");
    candidate["content"] = json!({ "parts": [{ "text": "Hi." }] });
    let answer = Toolset::new().answer(Api::Gemini, &candidate).await.unwrap();
    assert_eq!(answer.turn, [json!({ "role": "model", "parts": [{ "text": "Hi." }] })]);
}

#[tokio::test]
async fn a_long_list_keeps_its_items_and_only_the_last_grows() {
    let mut rig = Rig::new(Api::OpenAiChat, true).await;
    let mut items: Vec<_> = (0..200_000).map(Value::from).chain([json!({ "index": 0, "text": "a" })]).collect();
    let mut stream = events(Api::OpenAiChat, &done(Api::OpenAiChat));
    let pieces = [json!({ "notes": items }), json!({ "notes": [{ "index": 0, "text": "b" }, null, "c"] })];
    stream.splice(..0, pieces.map(chat_delta));
    rig.run_on([Response::events(&stream)]).await.into_text().unwrap();
    items.splice(200_000.., [json!({ "index": 0, "text": "ab" }), json!(null), json!("c")]);
    assert!(list(&rig.sent_back().await[0]["notes"]) == items);
}
