//! Every reason for which a reply stops.

use serde_json::{Value, json};
use tool_core::Api::{Anthropic, Gemini, OpenAiChat, OpenAiResponses};
use tool_core::{End, Event};

use crate::rig::{Rig, api_error, question, refusal};
use crate::server::Response;
use crate::shapes::{APIS, SUM, call, calls, done, pick, reply, results, stopped, turn, word};

#[tokio::test]
async fn no_call_runs_unless_the_reply_is_finished() {
    // The reasons, the end that they give, and whether the turn is stored.
    let cases = [
        (Anthropic, "max_tokens", "MaxTokens", true),
        (Anthropic, "model_context_window_exceeded", "ContextFull", true),
        (Anthropic, "refusal", "Refused", false),
        (Anthropic, "schema_enforcement_failed", "Stopped", false),
        (Anthropic, "end_turn stop_sequence pause_turn server_timeout novel", "Stopped", true),
        (OpenAiChat, "length", "MaxTokens", true),
        (OpenAiChat, "model_length", "ContextFull", true),
        (OpenAiChat, "content_filter", "Refused", false),
        (OpenAiChat, "function_call novel", "Stopped", true),
        (OpenAiResponses, "max_output_tokens", "MaxTokens", true),
        (OpenAiResponses, "content_filter", "Refused", false),
        (OpenAiResponses, "max_messages steered reasoning_deadline_exceeded", "Stopped", true),
        (OpenAiResponses, "cancelled queued in_progress", "Stopped", false),
        (Gemini, "MAX_TOKENS CONTINUATION", "MaxTokens", true),
        (Gemini, "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR", "Refused", false),
        (Gemini, "ESCALATION PUP_LIMITED_DISABLED IMAGE_SAFETY", "Refused", false),
        (Gemini, "UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS", "Stopped", false),
        (Gemini, "MISSING_THOUGHT_SIGNATURE MALFORMED_RESPONSE", "Stopped", false),
        (Gemini, "OTHER NO_IMAGE NOVEL", "Stopped", true),
    ];
    for (api, reasons, name, is_stored) in cases {
        for stream in [false, true] {
            let mut rig = Rig::new(api, stream).await;
            for reason in reasons.split(' ') {
                rig.reset();
                let report = rig.run(&[stopped(api, call(api), reason)]).await;
                let end = format!("{:?}", report.end);
                assert!(end == name || end == format!("{name}({reason:?})"), "{api} {reason}: {end}");
                assert_eq!((rig.sums.take(), report.usage.total(), &*report.text), (vec![], 15, "Adding."));
                let sent = rig.sent_back().await;
                let answers: Vec<_> =
                    results(api, &sent).iter().map(|(_, text)| word(text).contains("Not run")).collect();
                assert_eq!((answers, sent.is_empty()), (vec![true; is_stored.into()], !is_stored), "{api} {reason}");
            }
        }
    }
}

#[tokio::test]
async fn what_a_finished_reply_holds_decides_whether_the_run_goes_on() {
    for stream in [false, true] {
        for (api, reason) in [(OpenAiChat, "stop"), (Gemini, "STOP")] {
            let mut rig = Rig::new(api, stream).await;
            let report = rig.run(&[call(api), done(api)].map(|reply| stopped(api, reply, reason))).await;
            assert_eq!((report.into_text().unwrap(), rig.sums.take()), ("Done.".into(), vec![5]));
        }
        let mut rig = Rig::new(Anthropic, stream).await;
        assert!(matches!(rig.run(&[stopped(Anthropic, done(Anthropic), "stop_sequence")]).await.end, End::Done));
        for (api, reason) in [(Anthropic, "tool_use"), (OpenAiChat, "tool_calls")] {
            let report = Rig::new(api, stream).await.run(&[stopped(api, done(api), reason)]).await;
            assert!(matches!(&report.end, End::Stopped(said) if said == reason) && report.text == "Done.", "{api}");
        }
    }
}

#[tokio::test]
async fn a_refusal_carries_its_explanation() {
    let mut anthropic = stopped(Anthropic, done(Anthropic), "refusal");
    anthropic["stop_details"] = json!({ "type": "refusal", "explanation": "Not that." });
    let mut chat = done(OpenAiChat);
    turn(OpenAiChat, &mut chat)["refusal"] = json!("Not that.");
    let mut responses = done(OpenAiResponses);
    responses["output"][0]["content"] = json!([{ "type": "refusal", "refusal": "Not that." }]);
    let gemini = json!({ "promptFeedback": { "blockReason": "Not that." } });
    for (api, body) in APIS.into_iter().zip([anthropic, chat, responses, gemini]) {
        for stream in [false, true] {
            let mut rig = Rig::new(api, stream).await;
            let response = if stream && api == Gemini { Response::events(&[&body]) } else { rig.response(&body) };
            assert!(matches!(rig.run_on([response]).await.end, End::Refused(reason) if reason == "Not that."));
            assert_eq!(rig.conversation, question(api));
        }
    }
}

#[tokio::test]
async fn a_failed_response_is_an_error_and_an_incomplete_call_does_not_run() {
    for stream in [false, true] {
        let mut rig = Rig::new(OpenAiResponses, stream).await;
        let mut failed = stopped(rig.api, call(rig.api), "failed");
        failed["error"] = json!({ "code": "server_error", "message": "It broke." });
        assert_eq!(api_error(rig.run(&[failed]).await).message, "It broke.");
        let mut cut = call(rig.api);
        cut["output"][1]["status"] = json!("incomplete");
        assert!(matches!(rig.run(&[cut]).await.end, End::MaxTokens) && rig.sums.take().is_empty());
    }
}

#[tokio::test]
async fn a_prompt_that_does_not_fit_is_an_end_of_its_own() {
    for api in APIS {
        let message = pick(
            api,
            [
                "prompt is too long: 300000 tokens > 200000 maximum",
                "This model's maximum context length is 128000 tokens.",
                "Your input exceeds the context window of this model.",
                "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            ],
        );
        let mut rig = Rig::new(api, false).await;
        assert!(matches!(rig.run_on([refusal(400, message)]).await.end, End::ContextFull));
        assert_eq!(rig.conversation, question(api));
    }
}

fn anthropic(content: Value, reason: &str) -> Value {
    json!({ "content": content, "stop_reason": reason, "container": { "id": "box_1" }, "usage": { "output_tokens": 1 } })
}

#[tokio::test]
async fn a_paused_turn_goes_back_as_it_is_and_counts() {
    let search = json!([{ "type": "text", "text": "One. " }, { "type": "server_tool_use", "id": "srv_1", "name": "add", "input": { "a": 2, "b": 3 } }]);
    let found = json!([{ "type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [] }, { "type": "text", "text": "Two." }]);
    let summary = json!([{ "type": "text", "text": "One. " }, { "type": "compaction", "content": "So far." }]);
    for stream in [false, true] {
        for (first, reason, second) in [(&search, "pause_turn", &found), (&summary, "compaction", &json!([found[1]]))] {
            let mut rig = Rig::new(Anthropic, stream).await;
            let report = rig.run(&[anthropic(first.clone(), reason), anthropic(second.clone(), "end_turn")]).await;
            assert_eq!((report.turns, report.into_text().unwrap(), rig.sums.take()), (2, "One. Two.".into(), vec![]));
            let request = rig.bodies().pop().unwrap();
            assert_eq!(
                request["messages"].as_array().unwrap()[1..],
                [json!({ "role": "assistant", "content": first })]
            );
            assert_eq!(request["container"], "box_1");
        }
        let mut rig = Rig::new(Anthropic, stream).await.set(|runner| runner.max_turns(1));
        assert!(matches!(rig.run(&[anthropic(search.clone(), "pause_turn")]).await.end, End::TurnLimit));
        assert!(rig.conversation.user("Hello?").is_err());
        assert_eq!(rig.run(&[anthropic(found.clone(), "end_turn")]).await.into_text().unwrap(), "Two.");

        rig.reset();
        assert!(matches!(rig.run(&[anthropic(search.clone(), "max_tokens")]).await.end, End::MaxTokens));
        assert_eq!(calls(Anthropic, &rig.sent_back().await), []);
    }
}

#[tokio::test]
async fn a_call_from_code_is_answered_with_its_container_and_toolset() {
    for stream in [false, true] {
        let content = json!([
            { "type": "server_tool_use", "id": "srv_1", "name": "code_execution", "input": { "code": "add()" } },
            {
                "type": "tool_use", "id": "id1", "name": "add", "input": { "a": 2, "b": 3 }, "toolset_name": "sums",
                "caller": { "type": "code_execution_20260120", "tool_id": "srv_1" },
            },
        ]);
        let mut rig = Rig::new(Anthropic, stream).await;
        rig.run(&[anthropic(content.clone(), "tool_use"), done(Anthropic)]).await.into_text().unwrap();
        let request = rig.bodies().pop().unwrap();
        let result = json!([{ "type": "tool_result", "tool_use_id": "id1", "content": "5", "toolset_name": "sums" }]);
        assert_eq!([&request["messages"][1]["content"], &request["messages"][2]["content"]], [&content, &result]);
        assert_eq!(request["container"], "box_1");
    }
}

#[tokio::test]
async fn gemini_continues_with_its_token_and_the_pieces_make_one_turn() {
    for stream in [false, true] {
        let mut first = stopped(Gemini, reply(Gemini, "One, ", &[]), "CONTINUATION");
        first["candidates"][0]["continuationToken"] = json!("more");
        let mut rig = Rig::new(Gemini, stream).await;
        let report = rig.run(&[first, reply(Gemini, "two.", &[("id1", "add", SUM)]), done(Gemini)]).await;
        assert_eq!((report.usage.total(), rig.sums.take()), (45, vec![5]));
        let bodies = rig.bodies();
        let tokens: Vec<_> = bodies.iter().map(|body| body["continuationToken"].as_str()).collect();
        assert_eq!((tokens, &bodies[1]["contents"]), (vec![None, Some("more"), None], &bodies[0]["contents"]));
        assert_eq!(bodies[2]["contents"][1]["parts"][0], json!({ "text": "One, two." }));
        let text = |event| if let Event::Text(text) = event { text } else { String::new() };
        assert_eq!(rig.events.take().into_iter().map(text).collect::<String>(), "One, two.Done.");
    }
}
