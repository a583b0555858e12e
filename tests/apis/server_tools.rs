//! Replies from what the provider runs itself: compaction, code execution and programs.

use serde_json::{Value, json};
use tool_core::Api::{Anthropic, OpenAiResponses};
use tool_core::{Budget, Conversation, Event, Journal};

use crate::rig::{Rig, adder, question, refusal};
use crate::shapes::{call, done};

fn compacted(block: &Value) -> Value {
    json!({ "content": [block], "stop_reason": "compaction", "usage": { "output_tokens": 0 } })
}

#[tokio::test]
async fn the_tokens_of_compaction_are_counted() {
    let mut body = done(Anthropic);
    body["usage"]["iterations"] = json!([
        { "type": "compaction", "input_tokens": 100, "cache_read_input_tokens": 50, "output_tokens": 20 },
        { "type": "message", "input_tokens": 10, "output_tokens": 5 },
    ]);
    for stream in [false, true] {
        let usage = Rig::new(Anthropic, stream).await.run(&[body.clone()]).await.usage;
        assert_eq!([usage.input_tokens, usage.cached_tokens, usage.output_tokens], [160, 50, 25]);
    }
}

#[test]
fn trim_keeps_a_compaction_block_only_if_it_holds_a_summary() {
    let user = |text| json!({ "role": "user", "content": text });
    let block =
        |content: Value| json!({ "role": "assistant", "content": [{ "type": "compaction", "content": content }] });
    let (summary, failed) = (block(json!("So far.")), block(Value::Null));
    let messages = json!([user("One."), summary, user("Two."), failed, user("Three.")]);
    let mut conversation = Conversation::from_json(Anthropic, &messages.to_string()).unwrap();
    conversation.trim(&Budget::messages(3)).unwrap();
    assert_eq!(conversation.to_json(), json!([user("One."), summary, user("Three.")]).to_string());
}

#[tokio::test]
async fn a_summary_made_on_demand_replaces_the_messages_before_it() {
    let block = json!({ "type": "compaction", "content": "So far.", "signature": "c2lnbmVk" });
    for stream in [false, true] {
        let rig = Rig::new(Anthropic, stream).await;
        let mut rig = rig.set(|runner| runner.field("compaction", json!({ "type": "summarize" })));
        let replies = [compacted(&block), done(Anthropic)];
        rig.run(&replies).await.into_text().unwrap();
        let bodies = rig.bodies();
        assert_eq!(bodies[1]["messages"], json!([{ "role": "assistant", "content": [block] }]));
        assert!(bodies[0].get("compaction").is_some() && bodies[1].get("compaction").is_none());
        let removed = question(Anthropic).messages().map(String::from).collect();
        assert!(rig.events.take().contains(&Event::Trimmed(removed)));

        let path = format!("{}/summary-{}.jsonl", env!("CARGO_TARGET_TMPDIR"), fastrand::u64(..));
        let open = || Journal::open(&path, Conversation::new(Anthropic)).unwrap();
        rig.server.give(replies.iter().map(|reply| rig.response(reply)));
        open().run(&rig.runner, "Hi.").unwrap().await.into_text().unwrap();
        assert_eq!(open().conversation().to_json(), rig.conversation.to_json());
        std::fs::remove_file(path).unwrap();
    }
}

async fn with_server_tool(stream: bool, kind: &str) -> Rig {
    let rig = Rig::new(Anthropic, stream).await;
    let tools = adder(&rig.sums).with_server_tool(Anthropic.dialect(), json!({ "type": kind, "name": "server" }));
    rig.tools(tools.unwrap())
}

fn call_with_container() -> Value {
    let mut body = call(Anthropic);
    body["container"] = json!({ "id": "box_1" });
    body
}

fn containers(rig: &Rig) -> Value {
    rig.bodies().iter().map(|body| body["container"].clone()).collect()
}

#[tokio::test]
async fn a_container_is_kept_for_the_run_beside_the_applications_skills() {
    let replies = [call_with_container(), call(Anthropic), done(Anthropic)];
    for stream in [false, true] {
        let mut rig = with_server_tool(stream, "code_execution_20260120").await;
        rig.run(&replies).await.into_text().unwrap();
        assert_eq!(containers(&rig), json!([null, "box_1", "box_1"]));

        let (own, both) = (json!({ "skills": ["pdf"] }), json!({ "skills": ["pdf"], "id": "box_1" }));
        let mut rig = rig.set(|runner| runner.field("container", own.clone()));
        rig.reset();
        rig.run(&replies).await.into_text().unwrap();
        assert_eq!(containers(&rig), json!([own, both, both]));
    }
}

#[tokio::test]
async fn a_container_is_left_out_if_it_is_web_searchs_or_has_expired() {
    let mut rig = with_server_tool(false, "web_search_20260209").await;
    rig.run(&[call_with_container(), done(Anthropic)]).await.into_text().unwrap();
    assert_eq!(containers(&rig), json!([null, null]));

    let mut rig = with_server_tool(false, "code_execution_20260120").await;
    let responses =
        [rig.response(&call_with_container()), refusal(404, "No container."), rig.response(&done(Anthropic))];
    rig.run_on(responses).await.into_text().unwrap();
    assert_eq!(containers(&rig), json!([null, "box_1", null]));
}

#[tokio::test]
async fn a_programs_call_is_answered_with_its_caller_and_the_run_goes_on() {
    let caller = json!({ "type": "program", "caller_id": "p" });
    let mut first = call(OpenAiResponses);
    first["output"][0] = json!({ "type": "program", "id": "pr", "call_id": "p", "code": "add()", "fingerprint": "f" });
    first["output"][1]["caller"] = caller.clone();
    let output = json!({ "type": "program_output", "id": "po", "call_id": "p", "result": "5", "status": "completed" });
    let replies = [first, json!({ "status": "completed", "output": [output] }), done(OpenAiResponses)];
    for stream in [false, true] {
        let mut rig = Rig::new(OpenAiResponses, stream).await;
        assert_eq!(rig.run(&replies).await.into_text().unwrap(), "Done.");
        let sent = rig.sent();
        assert_eq!((&sent[3]["caller"], &sent[4], rig.sums.take()), (&caller, &output, vec![5]));
    }
}
