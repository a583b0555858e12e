//! What is a fault, where it is said to be, and what is not a fault.

use serde_json::json;
use tool_core::{Api, Conversation, History};

use crate::shapes::{APIS, history, messages, of};

#[test]
fn a_missing_result_is_placed_as_each_provider_would_place_it() {
    let places =
        ["messages.1.content.1", "messages.1.tool_calls.1", "input.2", "contents.1.parts.1", "messages.1.content.1"];
    for (api, place) in APIS.into_iter().zip(places) {
        let history = history(api, "U[go] A[use:a,use:b] U[res:a,stop]");
        let [fault] = history.check() else { panic!("{api}: {:?}", history.check()) };
        assert_eq!((&*fault.place, fault.cause), (place, "a call has no result"));
        assert_eq!(fault.id.as_deref(), (api != Api::Gemini).then_some("b"));
    }
}

#[test]
fn every_fault_is_listed_in_order_with_its_fix() {
    let history = history(Api::Anthropic, "U[res:x] A[use:a] U[next] A[]");
    let faults: Vec<_> = history.check().iter().map(ToString::to_string).collect();
    assert_eq!(
        faults,
        [
            "messages.0.content.0: a result answers no call (id `x`). Fix: turn it into text.",
            "messages.1.content.0: a call has no result (id `a`). Fix: add an error result directly after its turn.",
            "messages.3: the message is empty. Fix: remove it.",
        ]
    );
}

#[test]
fn server_tools_and_unknown_blocks_pass() {
    for notation in [
        "U[go] A[server:s,found:s,done]",
        "U[go] A[server:s]",
        "U[go] A[server:s,use:a] U[res:a] A[found:s,done] U[more]",
    ] {
        assert_eq!(history(Api::Anthropic, notation).check(), [], "{notation}");
    }
    let unknown = [json!({ "role": "user", "content": [{ "type": "hologram", "data": 1 }], "new_field": true })];
    assert_eq!(of(Api::Anthropic, &unknown).check(), []);
    assert_eq!(history(Api::Anthropic, "U[go] A[server:s] U[stop]").check()[0].place, "messages.1.content.0");
}

#[test]
fn a_running_call_takes_more_results_until_one_is_final() {
    let mut running = messages(Api::Anthropic, "U[go] A[use:a] U[res:a] A[waiting] U[res:a] A[done] U[res:a]");
    running[2]["content"][0]["status"] = "running".into();
    running[4]["content"][0]["status"] = "completed".into();
    assert_eq!(of(Api::Anthropic, &running[..6]).check(), []);
    assert_eq!(of(Api::Anthropic, &running).check()[0].cause, "a call has more than one result");
}

#[test]
fn an_id_may_come_again_in_a_later_turn_where_the_provider_allows_it() {
    for api in APIS {
        let faults = history(api, "U[go] A[use:c0] U[res:c0] A[use:c0] U[res:c0]").check().len();
        assert_eq!(faults, usize::from(matches!(api, Api::Anthropic | Api::Bedrock)), "{api}");
    }
}

#[test]
fn responses_may_answer_a_call_that_the_provider_holds() {
    let input = messages(Api::OpenAiResponses, "U[res:a]");
    let faults = |body: serde_json::Value| History::detect(&body.to_string()).unwrap().check().len();
    assert_eq!(faults(json!({ "previous_response_id": "resp_1", "input": input })), 0);
    assert_eq!(faults(json!({ "input": input })), 1);
}

#[test]
fn loading_a_conversation_checks_it() {
    for api in APIS {
        let error = Conversation::from_json(api, &history(api, "U[go] A[use:a] U[next]").to_string()).unwrap_err();
        assert!(error.to_string().contains("a call has no result"), "{error}");
    }
}

#[test]
fn calls_to_one_tool_pair_by_id_in_linear_time() {
    let call = |id: usize| json!({ "functionCall": { "name": "f", "id": id.to_string() } });
    let result = |id: usize| json!({ "functionResponse": { "name": "f", "id": id.to_string(), "response": {} } });
    let mut wide = messages(Api::Gemini, "U[go] A[] U[]");
    wide[1]["parts"] = (0..50_000).map(call).collect();
    wide[2]["parts"] = (0..50_000).rev().filter(|id| *id != 7).map(result).collect();
    let start = std::time::Instant::now();
    let history = of(Api::Gemini, &wide);
    assert!(start.elapsed().as_secs() < 20);
    assert_eq!(history.check().iter().map(|fault| &*fault.place).collect::<Vec<_>>(), ["contents.1.parts.7"]);
}

#[test]
fn the_user_may_not_speak_between_a_server_call_and_its_result() {
    for notation in ["U[go] A[server:s] U[stop] A[found:s,done]", "U[go] A[server:s,use:a] U[res:a,stop] A[found:s]"] {
        let history = history(Api::Anthropic, notation);
        let places: Vec<_> = history.check().iter().map(|fault| &*fault.place).collect();
        assert_eq!(places, ["messages.1.content.0", "messages.3.content.0"], "{notation}");
    }
}

#[test]
fn each_update_of_a_large_call_has_to_name_its_toolset() {
    let mut long = messages(Api::Anthropic, "U[go] A[use:a] U[]");
    long[1]["content"][0]["input"]["text"] = "a".repeat(4_000_000).into();
    long[1]["content"][0]["toolset_name"] = "browser".into();
    let update = json!({ "type": "tool_result", "tool_use_id": "a", "status": "running", "toolset_name": "browser" });
    long[2]["content"] = vec![update; 20_000].into();
    long[2]["content"][7]["toolset_name"] = "other".into();
    let history = of(Api::Anthropic, &long);
    assert_eq!(history.check().iter().map(|fault| &*fault.place).collect::<Vec<_>>(), ["messages.2.content.7"]);
}

#[test]
fn a_users_message_is_added_after_a_system_message_only_where_the_provider_takes_it() {
    for api in [Api::Anthropic, Api::Bedrock, Api::OpenAiChat, Api::OpenAiResponses] {
        let mut conversation = history(api, "U[go] S[rules]").to_conversation().unwrap();
        assert_eq!(conversation.user("more").is_ok(), matches!(api, Api::OpenAiChat | Api::OpenAiResponses));
        assert_eq!(Conversation::from_json(api, &conversation.to_json()).unwrap(), conversation);
    }
}

#[test]
fn server_calls_that_share_an_id_each_need_a_result_before_the_user_goes_on() {
    for (turn, is_closed) in [("A[server:s,server:s,found:s]", false), ("A[server:s,server:s,found:s,found:s]", true)] {
        let mut conversation = history(Api::Anthropic, &format!("U[go] {turn}")).to_conversation().unwrap();
        assert_eq!(conversation.user("more").is_ok(), is_closed);
        assert_eq!(history(Api::Anthropic, &format!("U[go] {turn} U[more]")).check().is_empty(), is_closed);
    }
}

#[test]
fn a_users_message_is_added_after_results_for_code_only_once_the_model_has_answered() {
    let mut stored = messages(Api::Anthropic, "U[go] A[use:a] U[res:a] A[done]");
    stored[1]["content"][0]["caller"] = json!({ "type": "code_execution" });
    let add = |count| of(Api::Anthropic, &stored[..count]).to_conversation().unwrap().user("more");
    assert!(add(3).unwrap_err().to_string().contains("the model has to answer"));
    assert!(add(4).is_ok());
}

#[test]
fn only_anthropic_joins_neighbouring_messages_of_one_role() {
    for notation in ["U[go] A[use:a] A[use:b] U[res:a,res:b]", "U[go] A[use:a,use:b] A[wait] U[res:a] U[res:b,more]"] {
        assert!(history(Api::Anthropic, notation).to_conversation().is_ok(), "{notation}");
        assert!([Api::Bedrock, Api::Gemini].iter().all(|api| !history(*api, notation).check().is_empty()));
    }
    assert_eq!(history(Api::Anthropic, "U[go] A[use:a,use:b] U[res:a,note] U[res:b]").check().len(), 1);
    assert!(APIS.iter().all(|api| history(*api, "U[one] U[two] A[1] A[2]").check().is_empty()));
}

#[test]
fn an_illegal_name_is_reported_and_renamed() {
    for api in APIS {
        for name in ["", "read file", &"x".repeat(201)] {
            let (text, name) = (history(api, "U[go] A[use:a] U[res:a]").to_string(), json!(name).to_string());
            let mut history = History::parse(api, &text.replace("\"f\"", &name).replace("\"tool_a\"", &name)).unwrap();
            let [fault] = &history.repair().unwrap()[..] else { panic!("{api}: {history}") };
            assert!(fault.cause.starts_with("a call's name") && !history.to_string().contains(&name));
            assert!(history.to_conversation().is_ok());
        }
    }
}

#[test]
fn a_user_who_writes_about_a_calls_files_is_still_the_user() {
    for text in ["The files from tool call 3 look wrong", "The files from tool call 3:"] {
        let mut conversation = history(Api::OpenAiChat, "U[go] A[use:a] U[res:a]").to_conversation().unwrap();
        let image = json!({ "type": "image_url", "image_url": { "url": "https://example.com/a.png" } });
        conversation.user_blocks([json!({ "type": "text", "text": text }), image]).unwrap();
        assert_eq!(conversation.pop_round().len(), 1);
    }
}
