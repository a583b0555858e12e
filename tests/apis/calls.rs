//! Each call in a reply is answered exactly once, or the request fails.

use serde_json::{Value, json};
use tool_core::Api::{self, Anthropic, Bedrock, Gemini, OpenAiChat, OpenAiResponses};
use tool_core::{End, Error};

use crate::rig::{Log, Rig, adder, question};
use crate::server::Response;
use crate::shapes::{APIS, SUM, call, calls, chat_delta, done, events, list, reply, results, turn, ways};

const OTHER_SUM: &str = r#"{"a":2,"b":4}"#;

/// The sums that a reply leads to, or why the request failed, in which case nothing ran and nothing was stored.
async fn sums(api: Api, stream: bool, response: Response) -> Result<Vec<i64>, String> {
    let mut rig = Rig::new(api, stream).await;
    let report = rig.run_on([response, rig.response(&done(api))]).await;
    let sums = rig.sums.take();
    if let End::Failed(Error::Reply(why)) = report.end {
        assert_eq!((sums, &rig.conversation), (vec![], &question(api)));
        return Err(why);
    }
    report.into_text().unwrap();
    assert_eq!(results(api, &rig.sent()).len(), sums.len(), "a call was answered and did not run");
    Ok(sums)
}

async fn of_body(api: Api, stream: bool, body: &Value) -> Result<Vec<i64>, String> {
    sums(api, stream, if stream { Response::events(&events(api, body)) } else { Response::json(200, body) }).await
}

async fn of_stream(api: Api, events: &[Value]) -> Result<Vec<i64>, String> {
    sums(api, true, Response::events(events)).await
}

fn piece(index: u8, id: &str, name: &str, arguments: &str) -> Value {
    json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } })
}

async fn of_pieces(pieces: &[Value]) -> Result<Vec<i64>, String> {
    let chunks = pieces.iter().map(|piece| chat_delta(json!({ "tool_calls": [piece] })));
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] });
    of_stream(OpenAiChat, &chunks.chain([end]).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn one_id_and_name_is_one_call() {
    for (api, stream) in ways() {
        for [first, second] in [[SUM, SUM], [SUM, r#"{ "b": 3, "a": 2 }"#], ["{}", SUM], [SUM, "{}"]] {
            let body = reply(api, "Adding.", &[("a", "add", first), ("b", "add", OTHER_SUM), ("a", "add", second)]);
            assert_eq!(of_body(api, stream, &body).await, Ok(vec![5, 6]), "{api} {stream} {first} {second}");
        }
    }
    let (sums, block) =
        (Log::new(), json!({ "toolUse": { "toolUseId": "a", "name": "add", "input": { "a": 2, "b": 3 } } }));
    adder(&sums).answer(Bedrock, &json!({ "role": "assistant", "content": [block, block] })).await.unwrap();
    assert_eq!(sums.take(), [5]);
}

#[tokio::test]
async fn one_id_and_name_with_different_arguments_fails_the_request() {
    for (api, stream) in ways() {
        let body = reply(api, "Adding.", &[("a", "add", SUM), ("a", "add", OTHER_SUM)]);
        assert!(of_body(api, stream, &body).await.unwrap_err().contains("different arguments"), "{api} {stream}");
    }
    assert!(of_pieces(&[piece(0, "a", "add", SUM), piece(0, "a", "add", OTHER_SUM)]).await.is_err());
}

#[tokio::test]
async fn a_chat_call_that_is_stated_again_runs_once() {
    let (start, end) = SUM.split_at(7);
    let in_pieces = [piece(0, "a", "add", ""), piece(0, "", "", start), piece(0, "", "", end)];
    for (index, id, name) in [(0, "a", "add"), (1, "a", "add"), (0, "", "add"), (0, "a", ""), (0, "", "")] {
        let again = [piece(index, id, name, SUM)];
        assert_eq!(of_pieces(&[&in_pieces[..], &again].concat()).await, Ok(vec![5]), "{again:?}");
        assert_eq!(of_pieces(&[&[piece(0, "a", "add", "{}")], &again[..]].concat()).await, Ok(vec![5]), "{again:?}");
    }
    assert_eq!(of_pieces(&[&in_pieces[..], &in_pieces].concat()).await, Ok(vec![5]));
    let mut stream = events(OpenAiChat, &call(OpenAiChat));
    *stream.last_mut().unwrap() = call(OpenAiChat);
    assert_eq!(of_stream(OpenAiChat, &stream).await, Ok(vec![5]));
    assert_eq!(of_stream(OpenAiChat, &[call(OpenAiChat)]).await, Ok(vec![5]));
}

#[tokio::test]
async fn a_chat_call_whose_id_comes_only_with_its_restatement_runs_once() {
    for first in [SUM, "{}"] {
        assert_eq!(of_pieces(&[piece(0, "", "add", first), piece(0, "a", "add", SUM)]).await, Ok(vec![5]), "{first}");
    }
    let why = of_pieces(&[piece(0, "", "add", SUM), piece(0, "a", "add", OTHER_SUM)]).await.unwrap_err();
    assert!(why.contains("different arguments"), "{why}");
}

#[tokio::test]
async fn streamed_chat_calls_that_are_not_a_list_fail_the_request() {
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] });
    let stream = [chat_delta(json!({ "tool_calls": piece(0, "", "add", SUM) })), end];
    let why = of_stream(OpenAiChat, &stream).await.unwrap_err();
    assert!(why.contains("`tool_calls` is not a list"), "{why}");
}

#[tokio::test]
async fn a_chat_list_without_ids_may_not_be_longer_than_what_was_streamed() {
    let listed = [piece(0, "", "add", SUM), piece(1, "", "add", OTHER_SUM)];
    let end = |calls: &[Value]| json!({ "choices": [{ "message": { "tool_calls": calls }, "finish_reason": "stop" }] });
    for statements in [1, 2] {
        let streamed = chat_delta(json!({ "tool_calls": vec![piece(0, "a", "add", SUM); statements] }));
        assert_eq!(of_stream(OpenAiChat, &[streamed.clone(), end(&listed[..1])]).await, Ok(vec![5]));
        let why = of_stream(OpenAiChat, &[streamed, end(&listed)]).await.unwrap_err();
        assert!(why.contains("more calls than it streamed"), "{why}");
    }
}

#[tokio::test]
async fn a_chat_name_may_come_in_pieces() {
    for [id, again] in [["a", ""], ["a", "a"], ["", ""]] {
        for rest in ["d", "add"] {
            assert_eq!(of_pieces(&[piece(0, id, "ad", ""), piece(0, again, rest, SUM)]).await, Ok(vec![5]), "{rest}");
        }
    }
}

#[tokio::test]
async fn chat_arguments_under_another_index_need_their_id() {
    assert_eq!(of_pieces(&[piece(0, "a", "add", ""), piece(1, "a", "", SUM)]).await, Ok(vec![5]));
    assert!(of_pieces(&[piece(0, "a", "add", ""), piece(1, "", "", SUM)]).await.is_err());
}

#[tokio::test]
async fn calls_in_a_later_choice_run_unless_another_has_calls_too() {
    let choice = |index: u8, mut body: Value| {
        body["choices"][0]["index"] = json!(index);
        body["choices"][0].take()
    };
    let rival = reply(OpenAiChat, "", &[("b", "add", SUM)]);
    for (first, expected) in [(done(OpenAiChat), Some(vec![5])), (rival, None)] {
        let body = json!({ "choices": [choice(0, first.clone()), choice(1, call(OpenAiChat))] });
        assert_eq!(of_body(OpenAiChat, false, &body).await.ok(), expected);
        let second =
            events(OpenAiChat, &call(OpenAiChat)).into_iter().map(|chunk| json!({ "choices": [choice(1, chunk)] }));
        let mut stream: Vec<_> = events(OpenAiChat, &first).into_iter().chain(second).collect();
        assert_eq!(of_stream(OpenAiChat, &stream).await.ok(), expected);
        stream.pop();
        assert!(of_stream(OpenAiChat, &stream).await.is_err(), "the first choice's reason does not end the second");
    }
}

#[tokio::test]
async fn a_responses_call_runs_on_any_one_statement_of_its_arguments() {
    let item = |arguments| json!({ "type": "function_call", "id": "fc", "call_id": "a", "name": "add", "arguments": arguments });
    let event = |kind: &str, key: &str, value: Value| json!({ "type": format!("response.{kind}"), "output_index": 0, "item_id": "fc", key: value });
    let added = event("output_item.added", "item", item(""));
    let [start, end] =
        <[_; 2]>::from(SUM.split_at(7)).map(|text| event("function_call_arguments.delta", "delta", json!(text)));
    let whole = event("function_call_arguments.done", "arguments", json!(SUM));
    let finished = |arguments| event("output_item.done", "item", item(arguments));
    let completed = |output: &[Value]| json!({ "type": "response.completed", "response": { "output": output } });
    let cases = [
        vec![added.clone(), start.clone(), end.clone(), whole.clone(), completed(&[])],
        vec![added.clone(), start.clone(), end.clone(), completed(&[])],
        vec![added.clone(), whole.clone(), finished(""), completed(&[item("")])],
        vec![added.clone(), whole.clone(), finished("{}"), completed(&[])],
        vec![added.clone(), whole.clone(), completed(&[item("")])],
        vec![added.clone(), finished(""), completed(&[item(SUM)])],
        vec![start, end, completed(&[item("")])],
        vec![finished(SUM), finished(SUM), completed(&[item(SUM)])],
    ];
    for stream in cases {
        assert_eq!(of_stream(OpenAiResponses, &stream).await, Ok(vec![5]), "{stream:?}");
    }
    assert!(of_stream(OpenAiResponses, &[whole.clone(), completed(&[])]).await.is_err());
    assert!(of_stream(OpenAiResponses, &[added, whole, finished(OTHER_SUM), completed(&[])]).await.is_err());
}

#[tokio::test]
async fn two_anthropic_calls_at_one_index_both_run() {
    let mut stream = events(Anthropic, &reply(Anthropic, "Adding.", &[("a", "add", SUM), ("b", "add", OTHER_SUM)]));
    stream.iter_mut().filter(|event| event["index"] == 2).for_each(|event| event["index"] = json!(1));
    assert_eq!(of_stream(Anthropic, &stream).await, Ok(vec![5, 6]));

    let start = |id| stream.iter().position(|event| event["content_block"]["id"] == id).unwrap();
    let (first, second) = (start("a"), start("b"));
    stream[first + 1..=second].rotate_right(1);
    assert!(of_stream(Anthropic, &stream).await.is_err(), "nothing says whose the pieces are");
}

#[tokio::test]
async fn an_item_that_waits_for_the_client_fails_the_run_by_name() {
    let with_call_id = ["apply_patch_call", "shell_call", "local_shell_call", "computer_call", "novel_call"];
    let others = [
        json!({ "type": "tool_search_call", "execution": "client", "arguments": {} }),
        json!({ "type": "mcp_approval_request", "id": "m", "name": "drop", "arguments": "{}" }),
    ];
    for item in with_call_id.map(|kind| json!({ "type": kind, "call_id": "x" })).into_iter().chain(others) {
        for stream in [false, true] {
            let mut body = call(OpenAiResponses);
            body["output"].as_array_mut().unwrap().push(item.clone());
            let why = of_body(OpenAiResponses, stream, &body).await.unwrap_err();
            assert!(why.contains(item["type"].as_str().unwrap()), "{why}");
        }
    }
}

#[tokio::test]
async fn an_item_that_the_server_answers_needs_no_result() {
    let output = json!([
        { "type": "shell_call", "call_id": "s", "action": { "commands": ["ls"] } },
        { "type": "shell_call_output", "call_id": "s", "output": [] },
        { "type": "tool_search_call", "execution": "server", "call_id": null },
        { "type": "mcp_call", "id": "m", "name": "add", "arguments": SUM },
        done(OpenAiResponses)["output"][0],
    ]);
    for stream in [false, true] {
        let mut rig = Rig::new(OpenAiResponses, stream).await;
        rig.run(&[json!({ "status": "completed", "output": output })]).await.into_text().unwrap();
        assert_eq!(rig.sent_back().await, list(&output));
    }
}

#[tokio::test]
async fn a_hosted_shell_call_without_its_output_is_not_stored() {
    let call = json!({ "type": "shell_call", "call_id": "s", "environment": { "type": "container_reference" } });
    let body = json!({ "status": "completed", "output": [call] });
    assert!(of_body(OpenAiResponses, false, &body).await.unwrap_err().contains("shell_call"));
}

#[tokio::test]
async fn a_call_where_its_api_has_none_fails_the_request() {
    let strays = [
        json!({ "type": "tool_call", "id": "x", "name": "add" }),
        json!({ "tool_calls": [{ "id": "x", "function": { "name": "add", "arguments": SUM } }] }),
        json!({ "toolUse": { "toolUseId": "x", "name": "add" } }),
    ];
    for (api, stream) in ways() {
        for stray in &strays {
            let mut body = done(api);
            match turn(api, &mut body) {
                Value::Array(blocks) => blocks.push(stray.clone()),
                message => message["content"] = json!([stray]),
            }
            assert!(of_body(api, stream, &body).await.unwrap_err().contains("add x"), "{api} {stream} {stray}");
        }
    }
    for api in APIS {
        let mut stream = events(api, &done(api));
        stream.insert(1, json!({ "type": "novel", "item": strays[0] }));
        assert!(of_stream(api, &stream).await.unwrap_err().contains("add x"), "{api}");
    }
    let mut legacy = done(OpenAiChat);
    turn(OpenAiChat, &mut legacy)["function_call"] = json!({ "name": "add", "arguments": SUM });
    let candidates = json!({ "candidates": [done(Gemini)["candidates"][0], call(Gemini)["candidates"][0]] });
    assert!(of_body(OpenAiChat, false, &legacy).await.is_err() && of_body(Gemini, false, &candidates).await.is_err());
}

#[tokio::test]
async fn only_what_follows_the_last_fallback_runs() {
    let mut body = reply(Anthropic, "Adding.", &[("a", "add", SUM), ("b", "add", SUM), ("c", "add", OTHER_SUM)]);
    let (blocks, fallback) = (body["content"].as_array_mut().unwrap(), json!({ "type": "fallback" }));
    let kept = json!([blocks[0], fallback, fallback, blocks[3]]);
    blocks.insert(3, fallback.clone());
    blocks.insert(2, fallback);
    blocks.insert(1, json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} }));
    blocks.insert(0, json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2ln" }));
    for stream in [false, true] {
        let mut rig = Rig::new(Anthropic, stream).await;
        rig.run(&[body.clone(), done(Anthropic)]).await.into_text().unwrap();
        assert_eq!((rig.sums.take(), &rig.sent()[1]["content"]), (vec![6], &kept));
    }
}

#[tokio::test]
async fn answer_replaces_illegal_ids_with_different_ones_each_time() {
    let (tools, body) = (adder(&Log::new()), reply(Anthropic, "Adding.", &[("odd id", "add", SUM)]));
    let mut ids = Vec::new();
    for _ in 0..2 {
        let answer = tools.answer(Anthropic, &body).await.unwrap();
        let id = calls(Anthropic, &answer.turn).remove(0).0;
        assert!(id == results(Anthropic, &answer.results)[0].0 && id.len() == 9, "{id}");
        ids.push(id);
    }
    assert_ne!(ids[0], ids[1]);
}
