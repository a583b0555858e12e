//! The right repair for each way that a history arrives broken.

use serde_json::{Value, json};
use tool_core::{Api, History};

use crate::judge::is_paired;
use crate::shapes::{APIS, history, messages, of, values};

fn repaired(mut history: History) -> Vec<Value> {
    assert!(!history.repair().unwrap().is_empty());
    let messages = values(&history);
    assert_eq!(of(history.api(), &messages).check(), []);
    assert!(is_paired(history.api(), &messages), "{history}");
    messages
}

fn anthropic(notation: &str) -> Vec<Value> {
    repaired(history(Api::Anthropic, notation))
}

fn unknown(id: &str) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id, "is_error": true, "content": "No result was recorded for this call. Its outcome is unknown." })
}

#[test]
fn a_missing_result_is_added_and_the_real_one_kept() {
    let mut expected = messages(Api::Anthropic, "U[go] A[use:a,use:b] U[res:a,res:b,stop]");
    expected[2]["content"][1] = unknown("b");
    assert_eq!(anthropic("U[go] A[use:a,use:b] U[res:a,stop]"), expected);
    for api in APIS {
        let text = json!(repaired(history(api, "U[go] A[use:a,use:b] U[res:a,stop]"))).to_string();
        assert_eq!((text.matches("result-a").count(), text.matches("outcome is unknown").count()), (1, 1), "{text}");
    }
}

#[test]
fn real_results_are_moved_into_place_before_any_is_invented() {
    let cases = [
        ("U[go] A[use:a,use:b] U[res:a,note,res:b]", "U[go] A[use:a,use:b] U[res:a,res:b,note]"),
        ("U[go] A[use:a] U[wait] A[ok] U[res:a,next]", "U[go] A[use:a] U[res:a,wait] A[ok] U[next]"),
        ("U[go,res:a] A[use:a] A[done]", "U[go] A[use:a] U[res:a] A[done]"),
    ];
    for (broken, mended) in cases {
        for api in [Api::Anthropic, Api::OpenAiChat, Api::Bedrock] {
            assert_eq!(repaired(history(api, broken)), messages(api, mended), "{api}: {broken}");
        }
    }
    for api in [Api::Gemini, Api::Bedrock] {
        assert_eq!(
            repaired(history(api, "U[go] A[use:a,use:b] U[res:a] U[res:b]")),
            messages(api, "U[go] A[use:a,use:b] U[res:a,res:b]")
        );
    }
}

#[test]
fn a_result_without_a_call_becomes_text() {
    for api in APIS {
        let text = json!(repaired(history(api, "U[res:x,also]"))).to_string();
        assert!(text.contains("not the user's words.]\\nresult-x") && text.contains("also"), "{text}");
    }
}

#[test]
fn an_orphans_image_stays_an_image() {
    let image = json!({ "type": "image", "source": { "type": "url", "url": "https://example.com/a.png" } });
    let broken =
        [json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "x", "content": [image] }] })];
    assert_eq!(repaired(of(Api::Anthropic, &broken))[0]["content"][1], image);
}

#[test]
fn only_refused_ids_are_renamed_on_both_sides_without_collisions() {
    let mended = anthropic(
        "U[go] A[use:c0] U[res:c0=one] A[use:c0] U[res:c0=two] A[use:,use:functions.add:0,use:c00000004] U[res:=three,res:functions.add:0=four,res:c00000004=five]",
    );
    assert_eq!((&mended[1]["content"][0]["id"], &mended[5]["content"][2]["id"]), (&json!("c0"), &json!("c00000004")));
    for (message, block, text) in [(1, 0, "one"), (3, 0, "two"), (5, 0, "three"), (5, 1, "four"), (5, 2, "five")] {
        let result = &mended[message + 1]["content"][block];
        assert_eq!(
            (&result["tool_use_id"], &result["content"]),
            (&mended[message]["content"][block]["id"], &json!(text))
        );
    }
    for api in [Api::OpenAiChat, Api::Bedrock] {
        assert_eq!(history(api, "U[go] A[use:functions.add:0] U[res:functions.add:0]").check(), []);
    }
}

#[test]
fn repeated_results_become_one_and_lose_nothing() {
    for api in APIS {
        assert_eq!(repaired(history(api, "U[go] A[use:a] U[res:a,res:a]")), messages(api, "U[go] A[use:a] U[res:a]"));
        let text = json!(repaired(history(api, "U[go] A[use:a] U[res:a=one,res:a=two]"))).to_string();
        assert!(text.contains("one\\ntwo"), "{text}");
    }
}

#[test]
fn a_call_after_thinking_gets_a_result_and_is_not_deleted() {
    let mut expected = messages(Api::Anthropic, "U[go] A[think:1,use:a] U[res:a,next]");
    expected[2]["content"][0] = unknown("a");
    assert_eq!(anthropic("U[go] A[think:1,use:a] U[next]"), expected);
}

#[test]
fn signed_thinking_after_an_edit_is_removed_and_reported() {
    for api in [Api::Anthropic, Api::Bedrock] {
        let mut broken = history(api, "U[go] A[think:1,use:a] U[note,res:a] A[think:2,use:b] U[res:b] A[think:3,done]");
        let places: Vec<_> = broken.repair().unwrap().into_iter().map(|fault| fault.place).collect();
        assert_eq!(places, ["messages.2.content.1", "messages.3.content.0", "messages.5.content.0"]);
        assert_eq!(values(&broken), messages(api, "U[go] A[think:1,use:a] U[res:a,note] A[use:b] U[res:b] A[done]"));
    }
}

#[test]
fn reasoning_stays_with_its_call_and_goes_when_it_leads_nowhere() {
    let mended =
        repaired(history(Api::OpenAiResponses, "U[go] A[think:1,use:a,use:b] U[next] A[think:2,think:3] U[again]"));
    let types: Vec<_> = mended.iter().map(|item| item["type"].as_str().unwrap_or("user")).collect();
    assert_eq!(
        types,
        [
            "user",
            "reasoning",
            "function_call",
            "function_call",
            "function_call_output",
            "function_call_output",
            "user",
            "user"
        ]
    );
}

#[test]
fn half_a_surrogate_pair_loads_and_is_mended() {
    for api in [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses] {
        let mut history = History::parse(api, r#"[{"role":"user","content":"x\ud83d \ud83d\ude00 \\ud83d"}]"#).unwrap();
        assert_eq!(history.check()[0].cause, "a string holds half of a surrogate pair");
        history.repair().unwrap();
        assert_eq!(values(&history)[0]["content"], "x\u{fffd} 😀 \\ud83d");
    }
}

#[test]
fn an_error_result_becomes_text_that_is_not_empty_with_its_files_after_it() {
    let image = json!({ "type": "image", "source": { "type": "file", "file_id": "f" } });
    let mut broken = messages(Api::Anthropic, "U[go] A[use:a,use:b] U[res:a,res:b]");
    broken[2]["content"] = json!([
        { "type": "tool_result", "tool_use_id": "a", "is_error": true, "content": [{ "type": "text", "text": "see" }, image] },
        { "type": "tool_result", "tool_use_id": "b", "is_error": true, "content": "" },
    ]);
    let expected = json!([
        { "type": "tool_result", "tool_use_id": "a", "is_error": true, "content": "see" },
        { "type": "tool_result", "tool_use_id": "b", "is_error": true, "content": "The tool failed without a message." },
        image,
    ]);
    assert_eq!(repaired(of(Api::Anthropic, &broken))[2]["content"], expected);
}

#[test]
fn a_whole_reply_stored_as_a_message_loses_its_extra_fields_and_blank_text() {
    let mut broken = messages(Api::Anthropic, "U[go]");
    let content = json!([{ "type": "text", "text": "\n" }, { "type": "text", "text": "hi" }]);
    broken.push(
        json!({ "id": "msg_1", "type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn" }),
    );
    assert_eq!(repaired(of(Api::Anthropic, &broken)), messages(Api::Anthropic, "U[go] A[hi]"));
}

#[test]
fn arguments_are_put_in_the_form_that_the_api_takes() {
    let mut chat = messages(Api::OpenAiChat, "U[go] A[use:a] U[res:a]");
    chat[1]["tool_calls"][0]["function"]["arguments"] = json!({ "n": 1 });
    assert_eq!(repaired(of(Api::OpenAiChat, &chat))[1]["tool_calls"][0]["function"]["arguments"], r#"{"n":1}"#);

    let mut broken = messages(Api::Anthropic, "U[go] A[use:a,use:b] U[res:a,res:b]");
    (broken[1]["content"][0]["input"], broken[1]["content"][1]["input"]) = (json!(r#"{"n":1}"#), json!("{\"n\":"));
    let calls = &repaired(of(Api::Anthropic, &broken))[1]["content"];
    assert_eq!((&calls[0]["input"], &calls[1]["input"]), (&json!({ "n": 1 }), &json!({ "input": "{\"n\":" })));
}

#[test]
fn a_gemini_call_turn_is_made_to_follow_a_user_turn() {
    let mended = repaired(history(Api::Gemini, "U[go] A[one] A[use:a] A[use:b] U[res:a,res:b]"));
    assert_eq!(mended, messages(Api::Gemini, "U[go] A[one,use:a,use:b] U[res:a,res:b]"));
    assert_eq!(repaired(history(Api::Gemini, "A[use:a] U[res:a]"))[0]["role"], "user");
}

#[test]
fn a_result_is_made_to_repeat_its_calls_toolset() {
    let mut broken = messages(Api::Anthropic, "U[go] A[use:a] U[res:a]");
    broken[1]["content"][0]["toolset_name"] = "files".into();
    assert_eq!(repaired(of(Api::Anthropic, &broken))[2]["content"][0]["toolset_name"], "files");
}

#[test]
fn a_value_stored_as_the_tool_returned_it_becomes_its_whole_json_text() {
    let row = json!({ "file": "a.md", "source": "wiki", "text": "found", "score": 3 });
    let places =
        [(Api::Anthropic, "/content/0/content"), (Api::OpenAiChat, "/content"), (Api::OpenAiResponses, "/output")];
    for (api, place) in places {
        for (value, text) in [(row.clone(), row.to_string()), (json!([row]), row.to_string()), (json!(7), "7".into())] {
            let mut broken = messages(api, "U[go] A[use:a] U[res:a]");
            *broken[2].pointer_mut(place).unwrap() = value;
            assert_eq!(repaired(of(api, &broken))[2].pointer(place).unwrap(), &text, "{api}");
        }
    }
}

#[test]
fn an_image_in_a_tool_message_goes_after_the_turns_results() {
    let image = json!({ "type": "image_url", "image_url": { "url": "https://example.com/a.png" } });
    let mut broken = messages(Api::OpenAiChat, "U[go] A[use:a,use:b] U[res:a,res:b]");
    broken[2]["content"] = json!([{ "type": "text", "text": "see" }, image]);
    let mut expected = messages(Api::OpenAiChat, "U[go] A[use:a,use:b] U[res:a=see,res:b]");
    expected.push(json!({ "role": "user", "content": [image] }));
    assert_eq!(repaired(of(Api::OpenAiChat, &broken)), expected);
}

#[test]
fn each_change_to_gemini_turns_is_reported_once() {
    let mended = history(Api::Gemini, "A[use:a] U[res:a] A[one] A[use:b] U[res:b]").repair().unwrap();
    assert_eq!(mended.iter().map(|fault| &*fault.place).collect::<Vec<_>>(), ["contents.0", "contents.3"]);
}

#[test]
fn a_call_from_code_becomes_direct_when_its_reply_holds_more_than_results() {
    let from_code = |notation| {
        let mut messages = messages(Api::Anthropic, notation);
        messages[1]["content"][0]["caller"] = json!({ "type": "code_execution_20260120", "tool_id": "s" });
        of(Api::Anthropic, &messages)
    };
    assert_eq!(from_code("U[go] A[use:a] U[res:a] A[done] U[more]").check(), []);
    for notation in ["U[go] A[use:a] U[res:a,also]", "U[go] A[use:a] U[res:a] U[also]"] {
        assert_eq!(repaired(from_code(notation)), messages(Api::Anthropic, notation));
    }
}

#[test]
fn an_empty_list_of_calls_is_named_and_removed() {
    let mut broken = messages(Api::OpenAiChat, "U[go] A[hi]");
    broken[1]["tool_calls"] = json!([]);
    assert_eq!(of(Api::OpenAiChat, &broken).check()[0].cause, "`tool_calls` is an empty list");
    assert_eq!(repaired(of(Api::OpenAiChat, &broken)), messages(Api::OpenAiChat, "U[go] A[hi]"));
}

#[test]
fn a_server_call_that_the_user_spoke_over_becomes_text_with_its_late_result() {
    let before = messages(Api::Anthropic, "U[go] A[server:s] U[stop] A[found:s,done]");
    let after = repaired(of(Api::Anthropic, &before));
    for index in [1, 3] {
        let text = after[index]["content"][0]["text"].as_str().unwrap();
        assert_eq!(text.split_once('\n').unwrap().1, before[index]["content"][0].to_string());
    }
    assert_eq!((&after[2], &after[3]["content"][1]), (&before[2], &before[3]["content"][1]));
}

#[test]
fn a_stray_result_in_an_assistants_turn_keeps_each_of_many_files() {
    let mut before = messages(Api::Anthropic, "U[go] A[res:x]");
    before[1]["content"][0]["content"] = vec![json!({ "type": "image", "source": {} }); 100_000].into();
    let after = repaired(of(Api::Anthropic, &before));
    assert_eq!(after[1]["content"][0]["text"].as_str().unwrap().matches("image").count(), 100_000);
}

#[test]
fn a_key_that_only_looks_like_the_one_to_mend_is_left_alone() {
    let mut chat = messages(Api::OpenAiChat, "U[go] A[use:a] U[res:a]");
    chat[1]["tool_calls"][0]["function"] = json!({ "name": "f", "Arguments": "x" });
    let function = &repaired(of(Api::OpenAiChat, &chat))[1]["tool_calls"][0]["function"];
    assert_eq!(function, &json!({ "name": "f", "Arguments": "x", "arguments": "{}" }));

    let mut bedrock = messages(Api::Bedrock, "U[go] A[use:a]");
    bedrock[1]["content"][0]["toolUse"] = json!({ "name": "f", "input": {}, "tool_use_id": "x" });
    let call = &repaired(of(Api::Bedrock, &bedrock))[1]["content"][0]["toolUse"];
    assert_eq!((&call["tool_use_id"], &call["toolUseId"]), (&json!("x"), &json!("c00000001")));
}
