//! Every recorded reply and stream, through the HTTP client.

use serde_json::Value;
use tool_core::{Api, End, Event, Runner, Toolset};

use crate::judge;
use crate::rig::{Rig, api_error, shared};
use crate::server::Response;
use crate::shapes::{APIS, list, word};

#[tokio::test]
#[ignore = "reads ../shared"]
async fn each_recording_is_read_and_sent_back() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        let client = rig.server.client(api, "m").retries(0).build().unwrap();
        let mut records = shared(&format!("recordings/{api}.jsonl"));
        records.iter_mut().for_each(pair_server_results);
        assert!(records.len() > 100);
        for (line, record) in records.iter().enumerate() {
            rig.stream = record["stream"].is_string();
            rig.runner = Runner::new(client.clone(), Toolset::new()).stream(rig.stream).max_turns(1);
            for seed in 0..if rig.stream { 3 } else { 1 } {
                rig.reset();
                replay(&mut rig, record, (line * 3 + seed) as u64).await;
            }
        }
    }
}

/// The recordings have some ids redacted in a server tool's result and not in its call, which no server sends.
pub fn pair_server_results(record: &mut Value) {
    let text = record["stream"].as_str().map_or_else(|| record["reply"].to_string(), String::from);
    let (mut tokens, mut open): (Vec<_>, Vec<_>) = (text.split('"').collect(), Vec::new());
    for index in 2..tokens.len() {
        match tokens[index - 2] {
            "id" if tokens[index].starts_with("srvtoolu_") => open.push(tokens[index]),
            "tool_use_id" => tokens[index] = open.pop().unwrap_or(tokens[index]),
            _ => {}
        }
    }
    match record.get_mut("stream") {
        Some(stream) => *stream = tokens.join("\"").into(),
        None => record["reply"] = serde_json::from_str(&tokens.join("\"")).unwrap(),
    }
}

async fn replay(rig: &mut Rig, record: &Value, seed: u64) {
    let case = format!("{} {} step {}, seed {seed}", rig.api, record["case"], record["step"]);
    let status = record["status"].as_u64().unwrap() as u16;
    let response = record["stream"].as_str().map_or_else(|| Response::json(status, &record["reply"]), Response::sse);
    let report = rig.run_on([response.seed(seed)]).await;
    if status != 200 {
        let (error, body) = (api_error(report), &record["reply"]);
        assert_eq!((error.status, &*error.message), (status, word(&body["error"]["message"])), "{case}");
        assert_eq!(error.request_id.as_deref(), body["request_id"].as_str(), "{case}");
        return assert_eq!(rig.conversation.len(), 1, "{case}");
    }

    let (expected, refusal) = (judge::expected(rig.api, record), judge::refusal(record));
    match (&report.end, expected.is_cut, expected.calls.is_empty()) {
        (End::Refused(reason), ..) => assert_eq!(*reason, refusal, "{case}"),
        (End::MaxTokens, true, _) | (End::Done, false, true) | (End::TurnLimit, false, false) if refusal.is_empty() => {
        }
        (end, ..) => panic!("{case}: {end:?}"),
    }
    let (mut calls, mut shown) = (Vec::new(), String::new());
    for event in rig.events.take() {
        match event {
            Event::Text(text) => shown += &text,
            Event::CallFinished { call, outcome, .. } => {
                assert_eq!(outcome.text().starts_with("Not run"), expected.is_cut, "{case}");
                calls.push((call.name().to_owned(), judge::arguments(call.arguments())));
            }
            _ => {}
        }
    }
    assert_eq!(calls, expected.calls, "{case}");
    assert_eq!([&report.text, &shown], [&expected.text; 2], "{case}");
    let usage = report.usage;
    assert_eq!([usage.input_tokens, usage.output_tokens, usage.cached_tokens], expected.usage, "{case}");
    assert_eq!(turn(rig.api, &rig.sent_back().await), expected.turn, "{case}");
}

/// The assistant's turn among these messages, in the judge's form.
fn turn(api: Api, messages: &[Value]) -> Vec<Value> {
    let is_result = |message: &&Value| {
        message["role"] == "user" || message["role"] == "tool" || message["type"] == "function_call_output"
    };
    let form = |message: &Value| match api {
        Api::Anthropic => list(&message["content"]).into(),
        Api::OpenAiChat => vec![judge::without_nulls(message)],
        Api::Gemini => judge::joined(list(&message["parts"])),
        _ => vec![message.clone()],
    };
    messages.iter().filter(|message| !is_result(message)).flat_map(form).collect()
}
