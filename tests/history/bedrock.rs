//! Bedrock Converse in a run, against the shapes of its service model.

use serde_json::json;
use tool_core::http::Client;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Runner, ToolChoice, tool, tools};

/// Halve an even number.
#[tool]
async fn halve(n: i32) -> Result<i32, &'static str> {
    if n % 2 == 0 { Ok(n / 2) } else { Err("odd") }
}

#[tokio::test]
async fn a_run_writes_converse_requests() {
    let calls = Reply::new().call("halve", json!({ "n": 4 })).call("halve", json!({ "n": 3 }));
    let model = ScriptedModel::new(Api::Bedrock).then(calls).then(Reply::new().text("2"));
    let runner = Runner::new(model.clone(), tools![halve]).system("Be brief.").tool_choice(ToolChoice::Any);
    let mut conversation = runner.conversation();
    conversation.user("Halve 4 and 3.").unwrap();
    assert_eq!(runner.run(&mut conversation).await.into_text().unwrap(), "2");

    let requests = model.requests();
    let expected = json!({
        "inferenceConfig": { "maxTokens": 16000 },
        "system": [{ "text": "Be brief." }],
        "toolConfig": { "tools": tools![halve].definitions(Api::Bedrock.dialect()), "toolChoice": { "any": {} } },
        "messages": [{ "role": "user", "content": [{ "text": "Halve 4 and 3." }] }],
    });
    assert_eq!(requests[0], expected);
    let results = json!([
        { "toolResult": { "toolUseId": "tooluse_1_0", "content": [{ "text": "2" }] } },
        { "toolResult": { "toolUseId": "tooluse_1_1", "content": [{ "text": "odd" }], "status": "error" } },
    ]);
    assert_eq!(requests[1]["messages"][2], json!({ "role": "user", "content": results }));
}

#[tokio::test]
async fn a_bare_turn_is_answered() {
    let turn = json!({ "role": "assistant", "content": [{ "toolUse": { "toolUseId": "t", "name": "halve", "input": { "n": 8 } } }] });
    let answer = tools![halve].answer(Api::Bedrock, &turn).await.unwrap();
    assert_eq!(answer.turn, [turn]);
    assert_eq!(answer.results[0]["content"][0]["toolResult"]["content"], json!([{ "text": "4" }]));
}

#[tokio::test]
async fn what_is_not_supported_is_an_error_before_anything_is_sent() {
    let model = ScriptedModel::new(Api::Bedrock);
    let runner = Runner::new(model.clone(), tools![halve]).stream(true);
    let mut conversation = runner.conversation();
    conversation.user("Hello").unwrap();
    assert!(runner.run(&mut conversation).await.into_text().unwrap_err().to_string().contains("streaming"));
    assert!(model.requests().is_empty());
    assert!(Client::new(Api::Bedrock, "m").unwrap_err().to_string().contains("no client for Bedrock"));
}
